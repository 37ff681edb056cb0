"""The parent of the embedded PostgreSQL. It stops the server once nobody holds the users' lock.

That covers users who were killed and could not stop it themselves. Run as a script, on the standard
library alone: `keeper.py USERS_LOCK POPEN_ARGUMENTS_AS_JSON`.
"""

import fcntl
import json
import signal
import subprocess
import sys
import threading
from pathlib import Path


def keep(users_lock: Path, server: subprocess.Popen[bytes]) -> None:
    with users_lock.open("ab") as users:

        def stop_when_unused() -> None:
            fcntl.flock(users, fcntl.LOCK_EX)
            server.send_signal(signal.SIGINT)

        threading.Thread(target=stop_when_unused, daemon=True).start()
        server.wait()


if __name__ == "__main__":
    keep(Path(sys.argv[1]), subprocess.Popen(**json.loads(sys.argv[2])))
