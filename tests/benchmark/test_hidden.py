"""An evaluation token learns nothing of a hidden split's gold."""

import copy
import datetime
from types import SimpleNamespace

import pytest
from django.db import transaction

from accounts.errors import Conflict
from annotation.actions.adjudication import accept_agreed, decide
from annotation.actions.schemes import as_record, save_scheme
from benchmark import building
from benchmark.actions.publishing import withdraw_release
from benchmark.exports import FORMATS
from benchmark.format import Splits
from benchmark.public import disguised
from benchmark.verification import verify
from tests.fixtures.team import pack_record, set_record

SPLITS = Splits(seed=1, dev_percent=50, hidden=True)
DEV, TEST = ([key for n in range(40) if SPLITS.of(key := f"k{n}") == split] for split in ("dev", "test"))


def hidden_work(team, world):
    """The same questions in each world, with other gold and other everything that could betray it."""
    true, label = world, ("moderate", "weak")[world]
    sets = []
    for number in range(3):
        candidates = [
            {"text": each["text"], "is_gold": n == true} for n, each in enumerate(set_record()["candidates"])
        ]
        candidates.sort(key=lambda candidate: not candidate["is_gold"])
        provenance = {"doi": f"10.1/{true}", "date": f"202{true}-01-01", "gold_source": label, "title": label}
        sets.append(
            set_record(
                f"q{number}", candidates=candidates, details={"paper": label}, origin=label, **provenance
            )
            | {"id": TEST[3 * world + number]}
        )
    key, pack = TEST[6 + world], copy.deepcopy(pack_record("hidden", title=label, origin=label))
    pack["papers"][0] |= {"doi": label, "url": label, "venue": label, "authors": [label]}
    pack["conclusions"][0] |= {"id": label, "missing": label, "scope": label, "origin": label}
    pack["conclusions"][0]["evidence"] = [{"paper": "a", "quote": label}]
    pack["gaps"][0]["severity"] = ("low", "high")[world]
    if world:
        sets.reverse()
        pack["conclusions"].reverse()
        pack["papers"].reverse()
    team.load(*sets, pack | {"id": key}, set_record("rejected") | {"id": TEST[8]})
    team.label(team.ann, key, **{label: label})
    if world:
        team.label(team.cat, key, g1="not_relevant")
        decide(team.admin, team.item(label, key), label, f"It is {label}.")
        decide(team.admin, team.item("g1", key), "not_relevant", "It is not.")
        team.label(team.cat, TEST[3])
    else:
        team.label(team.bob, key)
    team.label(team.ann, TEST[8], **{TEST[8]: ("gives_it_away", "true_unsupported")[world]})
    accept_agreed(team.curator)


def all_that_a_token_sees(team, releases):
    client, seen = team.api(team.evaluator), {}
    for release in releases:
        address = f"/api/v1/projects/lab/releases/{release.pk}/"
        seen[release.version] = {
            key: value for key, value in client.get(address).json().items() if key != "id"
        }
        assert client.get(f"{address}summary/").status_code == 403
        for part in ["file/", *(f"exports/{kind}/" for kind in FORMATS)]:
            response = client.get(address + part)
            assert response.status_code == 200, part
            seen[release.version, part] = response.getvalue(), dict(response.headers)
    seen["diff"] = client.get(f"{address}changes-since/{releases[0].pk}/").json()["results"]
    listed = client.get("/api/v1/projects/lab/releases/").json()["results"]
    return seen | {"list": [each | {"id": None} for each in listed]}


@pytest.mark.slow
def test_swapping_hidden_gold_changes_no_byte_that_a_token_sees(team, publish, monkeypatch):
    now = datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC)
    monkeypatch.setattr(building, "timezone", SimpleNamespace(now=lambda: now))
    team.load(pack_record(DEV[0]), set_record(DEV[1]))
    team.label(team.ann, DEV[0], c2="weak")
    team.label(team.bob, DEV[0], c2="weak")
    strength = as_record(team.project.schemes.get(key="strength"))
    save_scheme(team.curator, strength.model_copy(update={"rule": "Be fair."}), version=1)
    accept_agreed(team.curator)
    seen, hashes = [], set()
    for world in (0, 1):
        with transaction.atomic():
            first = publish(**SPLITS.model_dump(), licence="MIT", url="https://example.org", creator="Lab")
            hidden_work(team, world)
            second = publish()
            hashes.add(second.content_hash)
            seen.append(all_that_a_token_sees(team, [first, second]))
            transaction.set_rollback(True)
    assert len(hashes) == 2
    assert len(seen[0]["diff"]) == 4
    assert [key for key in seen[0] if seen[0][key] != seen[1][key]] == []


def test_the_public_file_is_a_release_with_the_dev_split_whole(study, publish, saved):
    release = publish(hidden=True, dev_percent=50, seed=3)
    public, full = verify(saved(release, public=True)), release.content()
    dev = [entry for entry in full.entries() if entry.split == "dev"]
    assert 0 < len(dev) < len(full.entries()) == len(public.entries())
    assert [entry for entry in public.entries() if not entry.hidden] == dev
    assert not any(subject.gold or subject.labels for entry, _, subject in public.subjects() if entry.hidden)


def test_the_answer_key_has_the_public_files_ids(study, publish):
    release = publish(hidden=True)
    public, key = release.file(public=True).parse(), disguised(release.content(), with_gold=True)
    asked = [(entry.id, subject.id, list(subject.asked)) for entry, _, subject in public.subjects()]
    assert asked == [(entry.id, subject.id, sorted(subject.gold)) for entry, _, subject in key.subjects()]
    assert sum(len(schemes) for *_, schemes in asked) == 10
    for shown, answer in zip(public.hypothesis_sets, key.hypothesis_sets, strict=True):
        assert shown.gold_index is None
        assert shown.candidates[answer.gold_index].text == "Yeast releases carbon dioxide."


def test_no_version_may_show_what_another_hides(release, team, publish):
    with pytest.raises(Conflict, match="withdraw version 1"):
        publish(hidden=True)
    withdraw_release(team.admin, release, "It shows the test gold.")
    publish(hidden=True)
    for options in ({"hidden": False}, {"dev_percent": 50}):
        with pytest.raises(Conflict, match="withdraw version 2"):
            publish(**options)
    assert (
        team.api(team.evaluator).get(f"/api/v1/projects/lab/releases/{release.pk}/file/").status_code == 404
    )
