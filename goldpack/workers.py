"""Celery's worker and scheduler, as `goldpack worker` runs them."""

import gc
import logging
import os
import socket
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module

import billiard
from celery import signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from django.db import Error, close_old_connections, connection
from django.utils.module_loading import autodiscover_modules

from accounts.queues import CALLS, DEFAULT, MODELS, SCHEDULER, heartbeat, sign_off
from goldpack.celery import app
from goldpack.installation import close_connections
from goldpack.outage import skip_while_disk_full
from goldpack.pool import Pool

# Calls mostly wait on the network. A local model has every core, or the whole GPU, to itself.
TASKS_AT_ONCE = {DEFAULT: 2, CALLS: 4, MODELS: 1}
# Python keeps the memory that a large release took, so such a process is replaced once it is idle.
RENEWED_ABOVE_KILOBYTES = 2**20
HEARTBEAT_SECONDS = 5
SWEEP_SECONDS = 15
# Only a task that hangs lasts this long. A slow one downloads a large model, or runs it on a CPU.
TIME_LIMIT_SECONDS = 6 * 3600

log = logging.getLogger(__name__)


def run_worker(queues: Sequence[str]) -> int:
    if CALLS in queues:
        import_module("scoring.chat.providers.openai")  # Once, here, and not by each child on its first run.
    _load_tasks()
    for name, task in app.tasks.items():
        task.run = _logging_errors(name, skip_while_disk_full(task.run))  # type: ignore[method-assign]
    _keep_one_connection_per_thread()
    billiard.set_start_method("fork", force=True)
    # The warning is about running as root with pickled messages. Only JSON is accepted.
    warnings.simplefilter("ignore", SecurityWarning)
    # At each loss of the broker, Celery would advertise a setting that goldpack/celery.py has chosen.
    warnings.simplefilter("ignore", CPendingDeprecationWarning)
    pulse = Pulse(queues)
    signals.worker_ready.connect(pulse.start)
    signals.worker_shutting_down.connect(pulse.stop)
    worker = app.Worker(
        hostname=pulse.name,
        queues=queues,
        pool_cls=Pool,
        concurrency=min(TASKS_AT_ONCE[queue] for queue in queues),
        max_memory_per_child=None if MODELS in queues else RENEWED_ABOVE_KILOBYTES,
        time_limit=TIME_LIMIT_SECONDS,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        quiet=True,
    )
    try:
        worker.start()
    finally:
        pulse.stop()
    return worker.exitcode or 0


def run_scheduler() -> None:
    _load_tasks()
    _keep_one_connection_per_thread()
    # Sweeps expire, so that they do not pile up behind a busy or absent worker.
    app.conf.beat_schedule = {
        name: {"task": name, "schedule": SWEEP_SECONDS, "options": {"expires": SWEEP_SECONDS}}
        for name in app.tasks
        if name.endswith(".sweep")
    }
    pulse = Pulse([SCHEDULER])
    pulse.start()
    try:
        app.Beat(scheduler="celery.beat:Scheduler", quiet=True).run()
    finally:
        pulse.stop()


class Pulse:
    """Tells the database that a worker is serving its queues, until the worker starts to shut down."""

    def __init__(self, queues: Sequence[str]) -> None:
        self.name = f"{'+'.join(queues)}-{os.getpid()}@{socket.gethostname()}"
        self._queues = queues
        self._stopping = threading.Event()

    def start(self, **signal: object) -> None:
        threading.Thread(target=self._beat, name="pulse").start()

    def stop(self, **signal: object) -> None:
        self._stopping.set()

    def _beat(self) -> None:
        while not self._stopping.is_set():
            try:
                close_old_connections()
                heartbeat(self.name, self._queues)
            except Error as error:
                log.warning("The worker could not report to the database: %s", error)
            self._stopping.wait(HEARTBEAT_SECONDS)
        with suppress(Error):  # Silence says the same, a little later.
            close_old_connections()
            sign_off(self.name)
        connection.close()


def _load_tasks() -> None:
    autodiscover_modules("tasks")
    gc.freeze()  # Forked children then share this memory, and the exit does not comb through it.
    signals.setup_logging.connect(_keep_django_logging)


def _logging_errors(name: str, run: Callable[..., object]) -> Callable[..., None]:
    """Celery would send an error's traceback to the parent process, and it is more than a pipe holds.

    If the broker is lost meanwhile, as when the database dies, the parent drops the part that it has read,
    and counts the process as busy for ever.
    """

    def logged(*arguments: object, **options: object) -> None:
        try:
            run(*arguments, **options)
        except Exception:
            log.exception("The task %s ended in an error.", name)

    return logged


def _keep_django_logging(**signal: object) -> None:
    """Celery leaves logging alone if this signal has a receiver."""


def _keep_one_connection_per_thread() -> None:
    # A pool's threads do not survive a fork, and its sockets would be shared. The thread that forks holds
    # no connection, so each child opens its own.
    close_connections()
    del connection.settings_dict["OPTIONS"]["pool"]
    connection.settings_dict["CONN_MAX_AGE"] = None
    signals.task_prerun.connect(_drop_dead_connection)


def _drop_dead_connection(**signal: object) -> None:
    close_old_connections()
