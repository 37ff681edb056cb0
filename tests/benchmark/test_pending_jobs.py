"""A release holds all of a bulk change or none of it."""

import pytest

from accounts.errors import Conflict
from annotation.actions.adjudication import start_acceptance
from annotation.bulk import jobs
from annotation.models import BulkJob
from tests.fixtures.team import pack_record


@pytest.fixture
def half_accepted(team, monkeypatch):
    team.load(pack_record("p1"), pack_record("p2"))
    for key in ("p1", "p2"):
        team.label(team.ann, key)
        team.label(team.bob, key)
    monkeypatch.setattr(jobs, "INLINE_SUBJECT_COUNT", 5)
    monkeypatch.setattr(jobs, "BATCH_SUBJECT_COUNT", 5)
    monkeypatch.setattr(jobs, "TIME_SLICE_SECONDS", 0)
    start_acceptance(team.curator)
    jobs.run_jobs(team.project.pk)
    assert team.project.items.exclude(gold=None).count() == 5


def test_publish_finishes_pending_job(half_accepted, publish):
    packs = publish().content().packs
    assert [bool(conclusion.gold) for pack in packs for conclusion in pack.conclusions] == [True] * 4


def test_publish_rejects_failed_job(team, half_accepted, publish):
    BulkJob.objects.update(state=BulkJob.State.FAILED)
    with pytest.raises(Conflict, match="1 of 2 packs"):
        publish()
    assert not team.project.releases.exists()
