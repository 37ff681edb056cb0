"""Bulk jobs and concurrent curators in a real browser."""

import pytest

from annotation.actions.schemes import as_record, save_scheme
from annotation.bulk import jobs
from annotation.models import BulkJob, Decision
from tests.fixtures.team import PASSWORD, pack_record

pytestmark = pytest.mark.slow


def test_job_page_follows_progress(page, live_server, team, log_in, assert_accessible, monkeypatch):
    from playwright.sync_api import expect

    team.load(pack_record("p1"), pack_record("p2"))
    for key in ("p1", "p2"):
        team.label(team.ann, key)
        team.label(team.bob, key)
    monkeypatch.setattr(jobs, "INLINE_SUBJECT_COUNT", 5)
    monkeypatch.setattr(jobs, "BATCH_SUBJECT_COUNT", 5)
    monkeypatch.setattr(jobs, "TIME_SLICE_SECONDS", 0)
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/disputes/")
    page.get_by_role("button", name="Accept all as gold").dblclick()
    expect(page.locator("#status")).to_contain_text("No worker serves")
    jobs.run_jobs(team.project.pk)
    expect(page.locator("#status")).to_contain_text("1 of 2 packs")
    assert_accessible(page)
    BulkJob.objects.update(state=BulkJob.State.FAILED, error="The worker stopped.")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#status")).to_contain_text("Queued")
    jobs.run_jobs(team.project.pk)
    expect(page.locator("#status")).to_contain_text("10 items became gold")
    assert (BulkJob.objects.count(), Decision.objects.count()) == (1, 10)


def test_scheme_form_keeps_colleagues_edit_after_back(page, live_server, team, log_in):
    scheme = team.project.schemes.get(key="strength")
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/schemes/{scheme.pk}/edit/")
    page.get_by_label("Question", exact=True).fill("Mine?")
    page.get_by_label("Label's name").first.fill("Solid")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/schemes/")
    scheme.refresh_from_db()
    record = as_record(scheme)
    record.question = "Theirs?"
    record.labels[0].name = "Firm"
    save_scheme(team.admin, record, version=2)
    page.go_back()
    page.get_by_label("Rule", exact=False).first.fill("Read twice.")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/schemes/")
    scheme.refresh_from_db()
    assert (scheme.question, scheme.labels[0]["name"], scheme.rule) == ("Theirs?", "Firm", "Read twice.")
