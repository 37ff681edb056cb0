from pathlib import Path

import pytest

from accounts.errors import Conflict, Refused
from annotation.actions.adjudication import decide
from annotation.actions.importing import import_bundle
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.importing.changes import OnConflict
from annotation.models import Label
from benchmark.actions.publishing import publish_now
from benchmark.options import Options
from benchmark.verification import verify
from goldpack.demo import ensure_demo

FORMAT_1 = Path(__file__).with_name("format-1.json")


def load(member, path, **options):
    return import_bundle(member, read_bundle(InputFile.open(path)), **options)


def test_a_release_publishes_again_with_the_same_content_hash(study, publish, saved):
    release = publish(dev_percent=50)
    load(study.outsider, saved(release))
    again = publish_now(study.outsider, Options())
    assert again.content().schemes == release.content().schemes
    assert (again.content_hash, again.notice) == (release.content_hash, release.notice)
    assert load(study.outsider, saved(release)).unchanged == 6


def test_a_format_1_release_still_imports(team, publish):
    load(team.curator, FORMAT_1)
    assert publish().content_hash == verify(FORMAT_1).content_hash


@pytest.mark.slow
def test_the_demo_keeps_its_mark_and_its_hash(db, saved):
    from accounts.models import Member
    from annotation.actions.adjudication import disputes
    from annotation.actions.projects import create_project

    ensure_demo()
    admin = Member.objects.get(project__slug="demo", user__username="admin")
    for item in disputes(admin):
        decide(admin, item, item.scheme.labels[0]["id"], "Settled.")
    release = publish_now(admin, Options())
    assert "model-labelled" in release.content().notice.lower()
    assert [kind for kind, _ in release.summary["labellers"]] == ["model"]
    other = create_project(admin.user, "Other")
    load(other, saved(release))
    assert publish_now(other, Options()).content_hash == release.content_hash


def test_a_projects_own_release_adds_nothing(study, publish, saved):
    release, labels = publish(), Label.objects.count()
    summary = load(study.curator, saved(release))
    assert (summary.unchanged, summary.labels, summary.gold, Label.objects.count()) == (6, 0, 0, labels)


def test_a_later_version_updates_an_earlier_import(release, team, publish, saved):
    load(team.outsider, saved(release))
    item = team.item("c1")
    decide(team.curator, item, "weak", "Second look.", replaces=item.gold_id)
    second = publish()
    with pytest.raises(Conflict):
        load(team.outsider, saved(second))
    load(team.outsider, saved(second), on_conflict=OnConflict.UPDATE)
    assert publish_now(team.outsider, Options()).content_hash == second.content_hash


def test_what_cannot_be_trusted_is_not_imported(study, publish, saved, tmp_path):
    release = publish(hidden=True)
    with pytest.raises(Refused, match="public view"):
        load(study.outsider, saved(release, public=True))
    (tmp_path / "edited.json").write_bytes(release.file().read().replace(b"Paper A", b"Paper Z"))
    with pytest.raises(Refused, match="checksum"):
        load(study.outsider, tmp_path / "edited.json")
    for change in (
        lambda raw: raw["packs"][0]["papers"][0]["gold"]["role"].update(label="other"),
        lambda raw: raw["packs"][0]["papers"][0]["labels"][0].update(scheme_version="0"),
        lambda raw: raw["packs"][0]["conclusions"][1]["labels"][0].update(label="strong"),
        lambda raw: raw["packs"][0].update(papers=[3]),
        lambda raw: raw["hypothesis_sets"][0].update(candidates=None),
    ):
        with pytest.raises(Refused):
            load(study.outsider, saved(release, change))
    assert not study.outsider.project.packs.exists()
