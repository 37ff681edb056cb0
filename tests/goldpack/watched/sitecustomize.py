"""On PYTHONPATH, this logs each process's name look-ups and connections, and stops any but to loopback."""

import os
import sys

LOOK_UPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
SENDING = {"socket.connect", "socket.sendto", "socket.sendmsg"}


def note(line):
    with open(os.environ["WATCH_LOG"], "a") as log:  # noqa: PTH123
        print(line, file=log)


def watch(event, arguments):
    if event in LOOK_UPS:
        host, port = arguments[0], ""
    elif event in SENDING and isinstance(arguments[1], tuple):
        host, port = arguments[1][:2]
    else:
        return
    note(f"contact {host}:{port}")
    if host != "127.0.0.1":
        raise PermissionError(f"{host} is another host")


note(f"started {' '.join(sys.orig_argv[1:])}")
sys.addaudithook(watch)
