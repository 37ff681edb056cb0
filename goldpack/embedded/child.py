"""A process under `goldpack serve`: `child web SOCKET_FD`, or `child` and a goldpack command.

Its input is a pipe from the launcher. A byte says that the database is ready. The pipe's end says that the
launcher was killed, and then this process and all that it started end at once.
"""

import os
import signal
import sys
import threading


def follow_launcher(database_ready: threading.Event) -> None:
    while os.read(0, 1):
        database_ready.set()
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    database_ready = threading.Event()
    threading.Thread(target=follow_launcher, args=[database_ready], daemon=True).start()
    if sys.argv[1] == "web":
        from goldpack.web import WebServer

        database_ready.wait()
        WebServer(int(sys.argv[2])).run()
    else:
        from goldpack import cli

        cli.main()


if __name__ == "__main__":
    main()
