"""`goldpack`, with its waits shortened. The fault tests run it as a script.

Leases keep their real length, since a short one would lapse on a busy machine. Tests move their ends instead.
"""

import datetime
import os
import sys

from goldpack import cli, installation


def set_up_in_haste(set_up_django=installation.set_up_django):
    set_up_django()
    if sys.argv[1] == "web":
        from benchmark import downloads

        downloads.SMALL = 0  # Every export goes to a worker.
        return
    from annotation import tasks
    from goldpack import broker, workers
    from goldpack.celery import app

    broker.POLL_SECONDS = 3600  # So that polling cannot make up for a notification that is never sent.
    workers.SWEEP_SECONDS = 1
    workers.TIME_LIMIT_SECONDS = int(os.environ.get("PROBE_TIME_LIMIT", workers.TIME_LIMIT_SECONDS))
    tasks.RESEND_AFTER = datetime.timedelta(seconds=1)
    app.conf.worker_lost_wait = 0.1


installation.set_up_django = set_up_in_haste
cli.main()
