from collections import Counter

import pytest
from django.contrib.auth import authenticate

from accounts.errors import Refused
from accounts.models import Member, Project, User
from annotation.actions import adjudication, labelling
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.models import Decision, Label, Subject
from annotation.study.feedback import attempts_seen_by
from annotation.verification.checks import waiting
from goldpack.demo import ensure_demo, study
from scoring.extra import has_scoring_extra
from scoring.models import Run


@pytest.mark.slow
def test_the_demo_is_part_way_through_and_says_who_made_it(db, django_assert_num_queries):
    logins = ensure_demo()
    project = Project.objects.get()
    people = {
        name: authenticate(username=name, password=secret).memberships.get() for name, secret, _ in logins
    }

    assert Counter(member.role for member in people.values()) == {"admin": 1, "curator": 1, "annotator": 2}
    assert [user.username for user in User.objects.filter(is_superuser=True)] == ["admin"]
    assert "model-written and model-labelled" in project.notice.lower()
    assert {row.origin for row in [*project.packs.all(), *Subject.objects.all()]} == {"model-written"}
    authors = {label.annotator for label in Label.objects.all()} | {
        row.decider for row in Decision.objects.all()
    }
    assert {(member.kind, member.user.has_usable_password()) for member in authors} == {("model", False)}
    assert project.packs.filter(is_set=True).count() == 12
    release = project.releases.get().content()
    assert (len(release.packs), len(release.hypothesis_sets), release.notice) == (2, 12, project.notice)
    queued = [(run.config["model"], run.size, run.report) for run in Run.objects.all()]
    assert queued == ([(study.MODEL, 12, None)] if has_scoring_extra() else [])
    assert [pack.key for pack in waiting(project)] == ["contamination"]
    assert project.references.filter(uses__isnull=False).count() == 3
    assert [(each.matched, each.marked) for each in attempts_seen_by(people["curator"])] == [(16, 18)]
    assert adjudication.disputes(people["curator"]).count() == 4
    assert adjudication.accept_agreed(people["curator"]) == 13

    slot = labelling.take_pack(people["annotator"])
    items = labelling.items_to_label(people["annotator"], slot)
    assert [item.labels.count() for item in items] == [1] * 30
    assert labelling.take_pack(people["annotator2"]).pack.is_set

    with django_assert_num_queries(1):
        assert ensure_demo() == []


def test_every_quotation_stands_in_its_paper():
    packs = [entry.record for entry in read_bundle(InputFile.open(study.DATA / "packs.json")).entries]
    assert len(packs) == 4
    for pack in packs:
        summaries = {paper.id: paper.abstract for paper in pack.papers}
        for conclusion in pack.conclusions:
            assert conclusion.evidence
            assert all(passage.quote in summaries[passage.paper] for passage in conclusion.evidence)


def test_a_failure_leaves_nothing_behind(db, monkeypatch, tmp_path):
    monkeypatch.setattr(study, "DATA", tmp_path)
    with pytest.raises(FileNotFoundError):
        ensure_demo()
    assert not (User.objects.exists() or Project.objects.exists())


def test_the_demo_adds_no_site_admin_to_an_installation_in_use(team):
    with pytest.raises(Refused, match="needs an empty one"):
        ensure_demo()
    assert not Member.objects.filter(project__slug="demo").exists()
