"""Celery's pool of processes, made to outlive losing the broker after some of them have died."""

from celery.concurrency import asynpool, prefork


class _Processes(asynpool.AsynPool):
    def _track_child_process(self, proc: object, hub: object) -> None:
        # When two die together, Celery can drop the descriptor of a live replacement. It would then exit on
        # reconnecting. Its timer finds such a process's death anyway, within five seconds.
        if getattr(proc, "_sentinel_poll", True) is not None:
            super()._track_child_process(proc, hub)  # type: ignore[misc]


class Pool(prefork.TaskPool):
    Pool = _Processes
