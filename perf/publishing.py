"""Times publishing on a real worker, with its peak memory: python perf/publishing.py [ITEMS]"""

import hashlib
import json
import os
import sys
import time
from pathlib import Path

from perf.study import Client, fill, installation, publish, settle, timed

API = "/api/v1/projects/study"


def peak_megabytes(pid: int) -> float:
    """The most memory that the process, or any one below it, has held. Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    own = next((int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM")), 0)
    children = [
        child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
    ]
    return max([own / 1024, *(peak_megabytes(int(child)) for child in children)])


def measure(client: Client, **options: object) -> int:
    start = time.perf_counter()
    release = publish(client, API, **options)
    seconds = time.perf_counter() - start
    [server] = Path(f"/proc/{os.getpid()}/task/{os.getpid()}/children").read_text().split()
    print(f"publish {options}: {seconds:.1f} s, peak process {peak_megabytes(int(server)):.0f} MB")
    return release


if __name__ == "__main__":
    with installation() as site:
        study = fill(int(sys.argv[1]) if sys.argv[1:] else 100_000, spare_packs=0)
        settle(study)
        client = site.client(study.admin)
        pk = measure(client)
        file = client.get(f"{API}/releases/{pk}/file/")
        floor = timed(lambda: hashlib.sha256(json.dumps(json.loads(file), sort_keys=True).encode()), 1, 0)
        print(f"{len(file) / 1e6:.0f} MB; json and hashlib parse, sort and hash it in {floor}")
        client.json("POST", f"{API}/releases/{pk}/withdrawal/", {"reason": "To time a hidden split."})
        measure(client, hidden=True, dev_percent=20)
