import datetime
import socket

import pytest
from django.utils import timezone

from accounts.models import Worker
from accounts.queues import QUEUES, SCHEDULER, heartbeat
from annotation.actions.pdfs import attach_pdf
from annotation.bulk.jobs import build_job
from annotation.formats.files import InputFile
from annotation.models import BulkJob, Pdf
from benchmark.models import Derived, Publication
from goldpack import status
from goldpack.celery import app
from scoring.leases import Lease
from scoring.models import Run
from tests.fixtures.pdfs import pdf
from tests.fixtures.server import wait_for


def ago(**span):
    return timezone.now() - datetime.timedelta(**span)


@pytest.fixture
def everyone_alive(db):
    for queue in (*QUEUES, SCHEDULER):
        heartbeat(f"{queue}-1@lab", [queue])


def read(team, admin=None):
    return team.browser(admin or team.admin).get("/api/v1/status/").json()


def advice(team):
    return {(work["kind"], work["id"]): work["advice"] for work in read(team)["stuck"]}


def test_workers_and_queues(team, everyone_alive, squares, start_run):
    start_run("squares", {"size": 7, "queue": "models"}, wait=False)
    Worker.objects.filter(name__in=["models-1@lab", "scheduler-1@lab"]).update(seen_at=ago(seconds=40))
    Worker.objects.create(name="gone@lab", queues=["calls"], seen_at=ago(days=2))
    found = read(team)

    assert [(worker["name"], worker["alive"]) for worker in found["workers"]] == [
        ("calls-1@lab", True),
        ("default-1@lab", True),
        ("models-1@lab", False),
        ("scheduler-1@lab", False),
    ]
    assert [(queue["workers"], queue["waiting"]) for queue in found["queues"]] == [
        (1, {}),
        (1, {}),
        (0, {"run": 1, "unit": 7}),
    ]
    assert not found["scheduler"]["ok"] and "--scheduler" in found["scheduler"]["advice"]
    [stuck] = found["stuck"]
    assert (stuck["project"], stuck["started_by"]) == ("lab", "curator")
    assert "goldpack worker --queue models" in stuck["advice"]


def test_a_run_is_stuck_only_when_it_neither_moves_nor_waits_its_turn(
    team, everyone_alive, squares, start_run
):
    first, second = start_run("squares", {"size": 3}, {"size": 4}, wait=False)
    assert advice(team) == {}

    Run.objects.update(activated_at=ago(hours=1))
    assert advice(team) == {("run", first.pk): status.NOT_TAKEN, ("run", second.pk): status.NOT_TAKEN}
    Lease(first, 30)
    assert advice(team) == {("run", first.pk): status.TOO_SLOW}
    first.units.update(crashes=1)
    assert advice(team) == {("run", first.pk): status.WORKER_DIED}
    first.units.filter(holder=None).update(outcome="ok", finished_at=ago(minutes=1))
    assert advice(team) == {}
    Run.objects.filter(pk=second.pk).update(state="paused")
    assert advice(team) == {("run", second.pk): status.PAUSED}


@pytest.fixture
def jobs(team, release):
    attach_pdf(
        team.curator,
        team.project.references.create(title="secret title", keys=[], shortlisted=True),
        InputFile("secret.pdf", pdf(["A page."])),
    )
    publication = Publication.objects.create(project=team.project, requested_by=team.admin, options={})
    export = Derived.objects.create(release=release, kind="csv", public=False)
    return ("publication", publication.pk), ("export", export.pk), ("pdfs", None)


def test_publishing_exports_and_pdfs(team, everyone_alive, jobs):
    publication, export, pdfs = jobs
    Run.objects.update(state="cancelled")
    assert advice(team) == {}
    assert read(team)["queues"][0]["waiting"] == {"publication": 1, "export": 1, "PDF": 1}

    Publication.objects.update(created_at=ago(hours=1))
    Pdf.objects.update(sent_at=ago(hours=1), attempts=1)
    Derived.objects.update(attempts=2)
    assert advice(team) == {publication: status.NOT_TAKEN, export: status.WORKER_DIED, pdfs: status.TOO_SLOW}
    Worker.objects.all().delete()
    assert ["--queue default" in text for text in advice(team).values()] == [True] * 3


def test_a_site_admin_learns_nothing_of_a_project_that_they_are_not_in(team, jobs, squares, start_run):
    start_run("squares", {}, wait=False)
    Run.objects.update(state="paused", name="secret name", message="secret reply")
    assert {work["project"] for work in read(team, team.outsider)["stuck"]} == {None}
    for path in ("/status/", "/api/v1/status/"):
        text = team.browser(team.outsider).get(path).text
        assert "Reading 1 PDF" in text and "secret" not in text and "/lab/" not in text
        assert team.browser(team.curator).get(path).status_code == 403


def test_a_broker_that_answers_refuses_or_hangs(
    team, everyone_alive, redis_url, monkeypatch, squares, start_run
):
    [run] = start_run("squares", {}, wait=False)

    def answers(url):
        monkeypatch.setenv("CELERY_BROKER_URL", url)
        assert app.conf.broker_url == url
        return read(team)["broker"]["ok"]

    monkeypatch.setitem(app.conf, "broker_transport", None)
    assert answers(redis_url)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{own.getsockname()[1]}/0"
        assert not answers(url)
        assert advice(team) == {("run", run.pk): status.BROKER_DOWN}
        own.listen()
        assert not answers(url)


def test_the_page_on_a_real_server(server, page, log_in, assert_accessible):
    wait_for(lambda: len(server.sql("TABLE accounts_worker")) >= 4)
    log_in(page, server.url, "admin", server.logins["admin"])
    page.get_by_role("link", name="Status", exact=True).click()
    assert page.get_by_role("heading", name="Scheduler Alive").is_visible()
    assert page.get_by_text("1 worker", exact=True).count() == 3
    assert_accessible(page)


def test_status_reports_stuck_bulk_change(team, everyone_alive):
    job = build_job(team.curator, BulkJob.Kind.REPLAN, "Replan", [], created_at=ago(hours=1))
    job.save()
    assert advice(team) == {("bulk_change", job.pk): status.NOT_TAKEN}
    assert read(team)["queues"][0]["waiting"] == {"bulk change": 1}
