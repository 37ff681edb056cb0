import hashlib
import json
import re
import subprocess
import threading

import jsonschema
import psycopg
import pytest
from django.db import DatabaseError, connection, transaction
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from accounts.errors import Conflict, Forbidden
from annotation.actions.adjudication import accept_agreed, decide
from annotation.actions.editing import archive_pack
from annotation.actions.schemes import switch_scheme
from annotation.agreement.project import Scope, overview
from annotation.models import Pack, Pdf, Scheme, Subject
from benchmark import building, snapshot, tasks
from benchmark.actions.publishing import cancel_publication, request_release, withdraw_release
from benchmark.format import Splits, json_schema
from benchmark.models import Release, ReleaseFile, ReleasePiece, Withdrawal
from benchmark.options import Options
from benchmark.readiness import readiness
from tests.fixtures.releases import label_and_settle
from tests.fixtures.server import GOLDPACK, wait_for
from tests.fixtures.team import Team, jsonl, pack_record, set_record


def test_the_file_is_canonical_json_that_follows_its_schema(study, publish):
    release = publish(notes="First.", licence="CC0-1.0", citation="Lab, 2027")
    data = release.file().read()
    raw = json.loads(data)
    assert hashlib.sha256(data).hexdigest() == release.sha256
    assert data.decode() == json.dumps(raw, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    jsonschema.Draft202012Validator.check_schema(json_schema())
    jsonschema.validate(raw, json_schema())
    assert (raw["version"], raw["notes"], raw["licence"]) == (1, "First.", "CC0-1.0")
    assert raw["notice"] == study.project.notice != ""
    assert raw["packs"][0]["origin"] == "model-written"


def test_gold_says_what_it_rests_on(study, publish):
    content = publish().content()
    kinds = {labeller.id: labeller.kind for labeller in content.labellers}
    first, _, imported = content.packs
    agreed, adjudicated = (conclusion.gold["strength"] for conclusion in first.conclusions)
    assert (agreed.basis, adjudicated.basis, adjudicated.label) == ("agreed", "adjudicated", "weak")
    assert kinds[adjudicated.decider] == "person"
    assert {(kinds[each.annotator], each.label) for each in first.conclusions[1].labels} == {
        ("person", "weak"),
        ("model", "moderate"),
    }
    assert not first.gaps[0].gold
    assert first.gaps[0].excluded["relevance"].reason == "Unclear wording."
    assert None in {label.label for label in first.gaps[0].labels}
    assert imported.conclusions[0].gold["strength"].source == "A review"
    assert kinds[imported.conclusions[0].labels[0].annotator] == "imported"


def test_it_holds_every_wording_that_a_label_was_given_under(study, publish):
    content = publish().content()
    scheme = content.scheme("strength")
    [(version, earlier)] = scheme.earlier.items()
    assert scheme.guideline == "Read twice." != earlier.guideline
    assert {label.scheme_version for label in content.packs[0].conclusions[0].labels} == {
        version,
        scheme.version,
    }


def test_no_name_or_note_is_in_it(study, publish):
    release = publish()
    assert not re.search(
        r"\b(ann|bob|cat|zelda|okafor|told me)\b", release.file().read().decode(), re.IGNORECASE
    )
    reason = release.content().packs[0].conclusions[1].gold["strength"].reason
    assert re.fullmatch(r"person-\w+ is right, and so is imported-\w+: the plan is narrow\.", reason)


def test_agreement_is_the_projects_whatever_was_decided_or_left_out(study, publish):
    content = publish().content()
    assert [each.id for each in content.hypothesis_sets] == ["s1", "s3", "s4"]
    assert [each.id for each in content.left_out.rejected_sets] == ["s2"]
    live = {scheme.key: (each.n, each.kappa) for scheme, each in overview(Scope(study.curator)).reports}
    assert {key: (each.n, each.kappa) for key, each in content.agreement.items()} == live
    assert live["set_check"][0] == 2


def test_kappa_is_scikit_learns(release):
    expected = cohen_kappa_score(list("mwmw"), list("mmmw"))
    assert release.content().agreement["strength"].kappa.value == pytest.approx(expected)


def test_editing_every_source_row_changes_no_byte(release, team):
    before, content = release.file().read(), release.content().model_dump()
    for item in team.project.items.exclude(gold=None):
        decide(team.curator, item, item.scheme.labels[-1]["id"], "Changed.", replaces=item.gold_id)
    Pack.objects.update(question="Changed?", details={"a": "b"})
    Subject.objects.update(content={"text": "Changed."})
    Scheme.objects.update(guideline="Changed.", name="Changed")
    team.project.members.update(name="Changed", kind="model")
    type(team.project).objects.update(name="Changed", notice="Changed.")
    assert Release.objects.get().file().read() == before
    assert Release.objects.get().content().model_dump() == content


@pytest.mark.slow
@pytest.mark.parametrize("model", [Release, ReleaseFile, ReleasePiece, Withdrawal])
def test_the_database_refuses_to_change_a_release(release, team, model):
    withdraw_release(team.admin, release, "Wrong licence.")
    for statement in ("UPDATE {} SET id = id", "DELETE FROM {}"):
        with pytest.raises(DatabaseError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(statement.format(model._meta.db_table))


def test_open_disputes_block_it_and_are_listed(team, publish):
    team.load(pack_record(), set_record())
    team.label(team.ann, c2="weak")
    team.label(team.bob)
    with pytest.raises(Conflict, match="1 open dispute") as refusal:
        publish()
    assert refusal.value.details == ["p1/c2/strength"]
    assert not team.project.publications.exists()


def test_a_dispute_that_opens_while_it_waits_fails_it(team, work):
    team.load(pack_record(), set_record())
    publication = request_release(team.admin, Options())
    team.label(team.ann, c2="weak")
    team.label(team.bob)
    work()
    publication.refresh_from_db()
    assert (publication.state, publication.details) == ("failed", ["p1/c2/strength"])
    assert not Release.objects.exists()


def test_agreed_items_that_wait_for_bulk_accept_are_named(team, publish):
    team.load(pack_record(), pack_record("p2"))
    team.label(team.ann)
    team.label(team.bob)
    team.label(team.cat, "p2", hand_in=False)
    with pytest.raises(Conflict, match="waiting for bulk accept, so without gold: 5 items"):
        publish()
    accept_agreed(team.curator)
    ready = readiness(team.admin)
    assert (ready.gold, ready.agreed_unaccepted, ready.awaiting_labels) == (5, 0, 5)
    assert not publish().content().packs[1].papers[0].labels


def test_readiness_accounts_for_every_item(study, publish):
    ready, content = readiness(study.admin), publish().content()
    subjects = [subject for pack in content.packs for _, subject in pack.subjects()]
    assert ready.gold == sum(len(subject.gold) for subject in subjects) == 10
    assert (ready.excluded, ready.awaiting_labels, ready.rejected_sets, len(subjects)) == (1, 4, 1, 15)


def test_gold_that_a_later_label_contradicts_is_not_released(team, publish):
    pack = pack_record()
    for conclusion in pack["conclusions"]:
        conclusion["gold"] = {"strength": "weak"}
    team.load(pack)
    team.label(team.ann, c1="moderate", c2="weak")
    assert readiness(team.admin).gold == 1
    assert [bool(each.gold) for each in publish().content().packs[0].conclusions] == [False, True]


def test_sets_that_were_excluded_or_faulted_stay_out(team, publish):
    team.load(*(set_record(key) for key in ("excluded", "faulted", "overruled", "unchecked")))
    decide(team.curator, team.item("excluded", "excluded"), None, "A duplicate.")
    team.label(team.ann, "faulted", faulted="false_also_right")
    team.label(team.ann, "overruled", overruled="gives_it_away")
    team.label(team.bob, "overruled")
    decide(team.curator, team.item("overruled", "overruled"), "sound", "It does not.")
    release = publish()
    assert [each.id for each in release.content().hypothesis_sets] == ["overruled", "unchecked"]
    assert release.summary["rejected_sets"] == 2


def test_unsigned_archived_and_switched_off_work_stays_out(team, publish):
    label_and_settle(team)
    Pack.objects.filter(key__in=["p2", "s2"]).update(built_here=True)
    Pack.objects.filter(key="s2").update(signed_by=team.curator)
    archive_pack(team.curator, team.pack("s3"), archived=True)
    switch_scheme(team.curator, team.project.schemes.get(key="role"), active=False)
    assert readiness(team.admin).omissions == ["Held back until a curator signs the checklist: p2."]
    content = publish().content()
    assert [entry.id for entry in content.entries()] == ["p1", "s1", "s2"]
    assert (content.left_out.unsigned, content.scheme("role")) == (1, None)


def test_full_texts_stay_out_unless_asked_for(team, publish):
    label_and_settle(team)
    reference = team.project.references.create(title="Paper A", keys=[], text_state="ready")
    Pdf.objects.create(reference=reference, name="a.pdf", data=b"", pages=["Page one.", "Page two."])
    Subject.objects.filter(pack__key="p1", key="a").update(reference=reference)
    assert b"Page one" not in publish().file().read()
    assert publish(full_texts=True).content().full_texts == {"p1": {"a": ["Page one.", "Page two."]}}
    with pytest.raises(Conflict, match="not changed"):
        publish(full_texts=True)
    assert b"Page one" not in publish().file().read()


def test_unchanged_data_is_refused_until_its_version_is_withdrawn(release, team, publish):
    with pytest.raises(Conflict, match="not changed since version 1"):
        publish(notes="Again.")
    withdraw_release(team.admin, release, "Wrong licence.")
    second = publish(licence="MIT")
    assert (second.version, second.content_hash) == (2, release.content_hash)
    assert Release.objects.get(version=1).withdrawn


def test_splits_pseudonyms_and_licence_carry_over(team, publish):
    label_and_settle(team)
    team.load(*(set_record(f"old{number}") for number in range(20)))
    first = publish(dev_percent=40, seed=7, licence="MIT", notes="First.").content()
    team.load(*(set_record(f"new{number}") for number in range(20)))
    second = publish().content()
    splits = {entry.id: entry.split for entry in second.entries()}
    assert {splits[entry.id] for entry in first.entries()} == {"dev", "test"}
    assert all(splits[entry.id] == entry.split for entry in first.entries())
    assert (second.licence, second.notes, second.labellers) == ("MIT", "", first.labellers)


@given(st.integers(0, 2**31 - 1), st.integers(0, 90))
def test_a_split_has_about_its_share_and_grows_without_reshuffling(seed, percent):
    def dev(share):
        splits = Splits(seed=seed, dev_percent=share)
        return {key for key in range(1_000) if splits.of(f"pack-{key}") == "dev"}

    assert abs(len(dev(percent)) / 10 - percent) < 7
    assert dev(percent) <= dev(percent + 9)


def test_only_an_admin_publishes_or_withdraws(release, team):
    for member in (team.curator, team.ann, team.evaluator):
        with pytest.raises(Forbidden):
            request_release(member, Options())
        with pytest.raises(Forbidden):
            withdraw_release(member, release, "No.")


def test_a_repeated_message_publishes_once(team, work):
    team.load(set_record())
    publication = request_release(team.admin, Options())
    with pytest.raises(Conflict, match="being published already"):
        request_release(team.admin, Options())
    tasks.sweep()
    assert work() == 2
    assert (Release.objects.count(), team.project.publications.get(pk=publication.pk).attempts) == (1, 1)


def test_the_sweep_finds_a_lost_message(team, work):
    team.load(set_record())
    request_release(team.admin, Options())
    connection.run_on_commit.clear()
    tasks.sweep()
    work()
    assert Release.objects.exists()


def test_a_job_that_keeps_killing_its_worker_fails_and_leaves_nothing(team, monkeypatch):
    def die(*args, **kwargs):
        raise SystemExit

    team.load(set_record())
    publication = request_release(team.admin, Options())
    monkeypatch.setattr(ReleaseFile, "write", die)
    for _ in range(3):
        with pytest.raises(SystemExit):
            building.carry_out(publication.pk)
    building.carry_out(publication.pk)
    publication.refresh_from_db()
    assert (publication.state, Release.objects.count()) == ("failed", 0)
    assert "stopped 3 times" in publication.error


def test_cancelling_while_it_is_built_publishes_nothing(team, work, monkeypatch):
    team.load(set_record())
    publication, seal = request_release(team.admin, Options()), building.seal
    monkeypatch.setattr(
        building, "seal", lambda draft: cancel_publication(team.admin, publication) or seal(draft)
    )
    work()
    assert not Release.objects.exists()


def test_it_is_read_from_one_snapshot(transactional_db, monkeypatch):
    team = Team()
    label_and_settle(team)
    fetch = snapshot.fetch

    def overrule():
        item = team.item("c1")
        decide(team.curator, item, "weak", "Meanwhile.", replaces=item.gold_id)
        # A second message, while the first is being worked on.
        building.carry_out(publication.pk)
        connection.close()

    def fetch_after_a_commit(*args):
        monkeypatch.setattr(snapshot, "fetch", fetch)
        other = threading.Thread(target=overrule)
        other.start()
        other.join()
        return fetch(*args)

    publication = request_release(team.admin, Options())
    monkeypatch.setattr(snapshot, "fetch", fetch_after_a_commit)
    building.carry_out(publication.pk)
    assert team.item("c1").gold.value == "weak"
    assert Release.objects.get().content().packs[0].conclusions[0].gold["strength"].label == "moderate"
    assert team.project.publications.get().attempts == 1


def test_a_real_worker_finishes_what_a_killed_process_began(server, tmp_path):
    (tmp_path / "sets.jsonl").write_bytes(jsonl(set_record()))
    server.cli("project", "create", "killed")
    server.cli("import", tmp_path / "sets.jsonl", "--project", "killed")
    command = [GOLDPACK, "release", "publish", "--project", "killed", "--data-dir", server.data_dir]
    with psycopg.connect(server.database_url) as blocker:
        blocker.execute("LOCK benchmark_releasefile")
        with subprocess.Popen(command) as process:
            try:
                wait_for(lambda: server.sql("SELECT pid FROM pg_locks WHERE NOT granted"))
            finally:
                process.kill()
    wait_for(lambda: "version 1" in server.cli("release", "list", "--project", "killed").stdout)
    server.cli("release", "download", "--project", "killed", "--out", tmp_path / "v1.json")
    assert "is intact" in server.cli("verify", tmp_path / "v1.json").stdout


def test_a_file_is_stored_in_pieces_that_a_backup_can_hold(team, publish, monkeypatch):
    monkeypatch.setattr("benchmark.blobs.PIECE", 500)
    team.load(set_record(), pack_record(), pack_record("p2"))
    release = publish()
    file = release.file()
    assert file.pieces.count() == -(-file.size // 500) > 1
    assert hashlib.sha256(file.read()).hexdigest() == file.sha256
    whole = release.content()
    assert release.outline() == whole.model_copy(update={"packs": []})
    assert list(release.each_pack()) == whole.packs != []
