"""The Celery app. It only wakes workers: tasks keep their state, and their results, in PostgreSQL."""

from celery import Celery

from accounts.queues import DEFAULT
from goldpack import broker

# Celery's Django fixup is left out, because it puts the working directory first on the import path.
# goldpack/workers.py does the rest of its job.
app = Celery("goldpack", fixups=[])
app.conf.update(
    **broker.celery_settings(),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_pool_limit=4,
    task_acks_late=True,
    task_default_queue=DEFAULT,
    task_ignore_result=True,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=1,
    worker_redirect_stdouts=False,
)
app.set_default()
