"""Times labelling over HTTP: python perf/labelling.py [ITEMS]"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from perf.study import Timing, fill, installation

PAGES, API = "/projects/study", "/api/v1/projects/study"
times: dict[str, list[float]] = defaultdict(list)


@contextmanager
def step(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[name].append((time.perf_counter() - start) * 1000)


with installation() as site:
    study = fill(int(sys.argv[1]) if sys.argv[1:] else 100_000)
    annotator = site.client(study.annotators[0])
    for number in range(64):
        if number == 4:
            times.clear()  # Each web process has compiled its templates by now.
        # As a browser does: the button's POST, then the page that it redirects to.
        with step("Open the next pack"):
            annotator.send("POST", f"{PAGES}/label/")
            annotator.get(annotator.location)
        pack = annotator.json("POST", f"{API}/labelling/next/")["pack"]
        for item in pack["items"]:
            with step("Save a label"):
                annotator.json(
                    "PUT", f"{API}/items/{item['id']}/label/", {"value": next(iter(item["choices"]))}
                )
        with step("Hand a pack in"):
            annotator.json("POST", f"{API}/labelling/{pack['id']}/hand-in/")
    for name, milliseconds in times.items():
        print(f"{name}: {Timing(milliseconds)}")
