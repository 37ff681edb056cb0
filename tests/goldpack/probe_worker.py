"""`goldpack`, with tasks that report from inside a worker. test_worker.py runs it as a script."""

import json
import os
import sys
from pathlib import Path

from celery import shared_task

from goldpack import cli

REPORTS = Path(os.environ["PROBE_REPORTS"])


@shared_task(name="probe.sweep")
def sweep():
    from accounts.queues import MODELS, enqueue

    enqueue(report, "from the sweep", queue=MODELS)


@shared_task(name="probe.report")
def report(text):
    from accounts.queues import MODELS, is_served

    seen = {"text": text, "served": is_served(MODELS), "parent": os.getppid(), "path": sys.path}
    with REPORTS.open("a") as reports:
        print(json.dumps({**seen, "torch": "torch" in sys.modules}), file=reports)


if "--scheduler" in sys.argv:
    from goldpack.installation import set_up_django

    set_up_django()
    from goldpack import workers

    workers.SWEEP_SECONDS = 0.5
cli.main()
