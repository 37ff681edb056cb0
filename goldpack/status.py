"""What a site admin needs to keep the installation going. It holds none of a project's labels or content."""

import datetime
from collections.abc import Iterator
from typing import Any, Literal

from django.db.models import Count, Exists, F, Max, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Greatest, Now
from django.utils import timezone
from pydantic import BaseModel, Field

from accounts.errors import count
from accounts.models import User, Worker
from accounts.queues import DEFAULT, QUEUES, SCHEDULER, SILENCE, unserved_notice
from annotation.bulk.jobs import get_runnable_jobs
from annotation.models import Pdf, Reference
from benchmark import building, deriving
from goldpack.celery import app
from goldpack.disk import get_embedded_directory, get_free_bytes
from goldpack.outage import DISK_FULL, detect_outage
from scoring.models import Run, Unit

# Work that has shown no progress for this long counts as stuck, even with every process alive.
PATIENCE = datetime.timedelta(minutes=10)
SILENT_WORKERS_SHOWN_FOR = datetime.timedelta(days=1)

FREE_DISK_SPACE = (
    "The database's disk is full. Free some space on it, and labelling and jobs resume by themselves."
)
BROKER_DOWN = "Start the broker, or correct GOLDPACK_BROKER_URL. Labelling goes on, and no work is lost."
NO_SCHEDULER = "Interrupted work stays unfinished. Start it with: goldpack worker --scheduler"
WORKER_DIED = "A worker stopped while at this, and it is being tried again. Check its log, and its memory."
NOT_TAKEN = "Check that the scheduler and a default worker run, with the same GOLDPACK_BROKER_URL everywhere."
TOO_SLOW = "A worker has it, but makes no progress. Check its log, and restart it unless it loads a model."
PAUSED = "It is paused. Its page says why, and a curator of its project can resume it."

WorkKind = Literal["run", "publication", "bulk_change", "export", "pdfs"]


class WorkerStatus(BaseModel):
    name: str
    queues: list[str]
    seen_at: datetime.datetime
    alive: bool


class QueueStatus(BaseModel):
    name: str
    workers: int = Field(description="How many serve it now.")
    waiting: dict[str, int] = Field(description="Unfinished work, by what it is.")
    advice: str = Field(description="Empty while it is served.")


class ServiceStatus(BaseModel):
    ok: bool
    advice: str


class DiskStatus(ServiceStatus):
    free_bytes: int | None = Field(description="Known only for the embedded database.")


class StuckWork(BaseModel):
    kind: WorkKind
    id: int | None = None
    title: str
    project: str | None = Field(description="Its short name, if you are in it.")
    started_by: str | None = None
    since: datetime.datetime | None = Field(None, description="Its last progress, where that is recorded.")
    advice: str


class SiteStatus(BaseModel):
    disk: DiskStatus
    broker: ServiceStatus
    scheduler: ServiceStatus
    queues: list[QueueStatus]
    workers: list[WorkerStatus]
    stuck: list[StuckWork]


def site_status(admin: User) -> SiteStatus:
    admin.require_site_admin()
    recent = Worker.objects.filter(seen_at__gt=Now() - SILENT_WORKERS_SHOWN_FOR)
    rows = recent.annotate(alive=Q(seen_at__gt=Now() - SILENCE)).values("name", "queues", "seen_at", "alive")
    workers = sorted((WorkerStatus(**row) for row in rows), key=lambda each: (not each.alive, each.name))
    serving = [queue for worker in workers if worker.alive for queue in worker.queues]
    broker = _service(broker_answers(), BROKER_DOWN)
    queues = [_queue(name, serving.count(name)) for name in QUEUES]
    disk = _get_disk_status()
    finder = _StuckFinder(
        admin, {queue.name: disk.advice or queue.advice or broker.advice for queue in queues}
    )
    return SiteStatus(
        disk=disk,
        broker=broker,
        scheduler=_service(SCHEDULER in serving, NO_SCHEDULER),
        queues=queues,
        workers=workers,
        stuck=[
            *finder.runs(),
            *finder.find_requested_jobs(),
            *finder.exports(),
            *finder.pdfs(),
        ],
    )


def broker_answers() -> bool:
    if app.conf.broker_url.startswith("pgmq:"):
        return True  # It is the database, which has just answered.
    # Imported here, to keep them out of the web server's start.
    from kombu.exceptions import KombuError
    from redis import RedisError

    try:
        with app.connection_for_write(transport_options={"socket_timeout": 2}) as connection:
            connection.ensure_connection(max_retries=0)
    except KombuError, RedisError:
        return False
    return True


def _get_disk_status() -> DiskStatus:
    directory = get_embedded_directory()
    is_full = detect_outage() is DISK_FULL
    return DiskStatus(
        ok=not is_full,
        advice=FREE_DISK_SPACE if is_full else "",
        free_bytes=get_free_bytes(directory) if directory else None,
    )


def _service(ok: bool, advice: str) -> ServiceStatus:
    return ServiceStatus(ok=ok, advice="" if ok else advice)


def _unread_pdfs() -> QuerySet[Pdf]:
    return Pdf.objects.filter(reference__text_state=Reference.Text.UNREAD, reference__shortlisted=True)


def _queue(name: str, workers: int) -> QueueStatus:
    runs = Run.objects.filter(state=Run.State.ACTIVE, queue=name)
    waiting = {"run": runs.count(), "unit": Unit.objects.filter(run__in=runs, outcome="").count()}
    if name == DEFAULT:
        waiting["publication"] = building.unfinished().count()
        waiting["bulk change"] = get_runnable_jobs().count()
        waiting["export"] = deriving.unfinished().count()
        waiting["PDF"] = _unread_pdfs().count()
    return QueueStatus(
        name=name,
        workers=workers,
        waiting={what: number for what, number in waiting.items() if number},
        advice="" if workers else unserved_notice(name),
    )


class _StuckFinder:
    """`blocked` says, by queue, why nothing on it can move. It is empty for a queue that works."""

    def __init__(self, admin: User, blocked: dict[str, str]) -> None:
        self._blocked = blocked
        self._long_ago = timezone.now() - PATIENCE
        self._own = dict(admin.memberships.filter(active=True).values_list("project", "project__slug"))

    def runs(self) -> Iterator[StuckWork]:
        open_units = Unit.objects.filter(run=OuterRef("pk"), outcome="")
        finished = Unit.objects.filter(run=OuterRef("pk"), finished_at__isnull=False).order_by("-finished_at")
        runs = list(
            Run.objects.filter(state__in=[Run.State.ACTIVE, Run.State.PAUSED])
            .annotate(
                held=Exists(open_units.filter(holder__isnull=False)),
                crashing=Exists(open_units.filter(crashes__gt=0)),
                moved_at=Greatest("activated_at", Subquery(finished.values("finished_at")[:1])),
                started_by=F("creator__user__username"),
            )
            .defer("report", "public")
            .order_by("pk")
        )
        busy = {run.queue for run in runs if run.held}
        for run in runs:
            if run.state == Run.State.PAUSED:
                advice = PAUSED
            elif blocked := self._blocked[run.queue or DEFAULT]:
                advice = blocked
            elif run.moved_at > self._long_ago or (run.queue in busy and not run.held):
                continue  # It is moving, or waits its turn behind another.
            elif run.crashing:
                advice = WORKER_DIED
            else:
                advice = TOO_SLOW if run.held else NOT_TAKEN
            yield StuckWork(
                kind="run",
                id=run.pk,
                title=f"Run {run.pk} ({run.kind})",
                project=self._own.get(run.project_id),
                started_by=run.started_by,
                since=run.moved_at,
                advice=advice,
            )

    def find_requested_jobs(self) -> Iterator[StuckWork]:
        sources: list[tuple[WorkKind, str, QuerySet[Any]]] = [
            ("publication", "Publishing a release", building.unfinished()),
            ("bulk_change", "A bulk change", get_runnable_jobs().defer("pack_ids")),
        ]
        for kind, title, jobs in sources:
            for job in jobs.select_related("requested_by__user").order_by("pk"):
                if advice := self._job_advice(job.attempts, job.created_at):
                    yield StuckWork(
                        kind=kind,
                        id=job.pk,
                        title=title,
                        project=self._own.get(job.project_id),
                        started_by=job.requested_by.user.username,
                        since=job.created_at,
                        advice=advice,
                    )

    def exports(self) -> Iterator[StuckWork]:
        jobs = deriving.unfinished().order_by("pk").values_list("pk", "kind", "release__project", "attempts")
        for pk, kind, project, attempts in jobs:
            if advice := self._job_advice(attempts, None):
                title = f"An export ({kind})"
                yield StuckWork(
                    kind="export", id=pk, title=title, project=self._own.get(project), advice=advice
                )

    def pdfs(self) -> Iterator[StuckWork]:
        by_project = _unread_pdfs().values_list("reference__project").order_by("reference__project")
        for project, number, attempts, since in by_project.annotate(
            Count("pk"), Max("attempts"), Min("sent_at")
        ):
            if advice := self._job_advice(attempts, since):
                title = f"Reading {count(number, 'PDF')}"
                yield StuckWork(kind="pdfs", title=title, project=self._own.get(project), advice=advice)

    def _job_advice(self, attempts: int, since: datetime.datetime | None) -> str:
        if self._blocked[DEFAULT]:
            return self._blocked[DEFAULT]
        if attempts > 1:
            return WORKER_DIED
        if since and since < self._long_ago:
            return TOO_SLOW if attempts else NOT_TAKEN
        return ""
