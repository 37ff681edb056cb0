"""Seconds from `goldpack serve` to its first answer, and from SIGTERM to its exit.

python perf/startup.py
"""

import socket
import statistics
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path

RESTARTS = 5
SECONDS_FOR_WORKERS = 4


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def start_and_stop(folder: str) -> tuple[float, float]:
    port = free_port()
    command = [
        str(Path(sys.executable).with_name("goldpack")),
        "serve",
        f"--port={port}",
        "--data-dir",
        folder,
    ]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        while not answers(port):
            if server.poll() is not None:
                sys.exit("goldpack serve ended")
            time.sleep(0.01)
        to_answer = time.perf_counter() - began
        time.sleep(SECONDS_FOR_WORKERS)
        began = time.perf_counter()
        server.terminate()
    return to_answer, time.perf_counter() - began


def answers(port: int, path: str = "/healthz") -> bool:
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except ConnectionError:
        return False
    finally:
        connection.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        first, _ = start_and_stop(folder)
        restarts, stops = zip(*(start_and_stop(folder) for _ in range(RESTARTS)), strict=True)
    print(f"first start  {first:.2f} s")
    print(f"restart      {statistics.median(restarts):.2f} s ({min(restarts):.2f} to {max(restarts):.2f})")
    print(f"stop         {statistics.median(stops):.2f} s")
