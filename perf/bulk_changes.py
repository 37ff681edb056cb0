"""Times labelling, and a GET in another project, with and without a bulk change in progress.

python -m perf.bulk_changes [--items 100000] [--annotators 24]

A curator makes each change on its page, or through the API with --api. Meanwhile the annotators take packs,
save labels and submit, and a member of another project opens one of its pages.
"""

import argparse
import json
import random
import re
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from perf.study import Client, Site, Timing, fill, installation, synthetic_packs

PAGES = "/projects/study"
API = "/api/v1/projects/study"
STEPS = ("save", "submit", "next pack", "other GET")
# An annotator's mean delay between requests. People are far slower; this yields enough samples in seconds.
THINK_SECONDS = 1.0
IDLE_SECONDS = 6
OPEN_PACK_COUNT = 1_200


@dataclass(frozen=True)
class Sample:
    step: str
    start: float
    end: float


@dataclass(frozen=True)
class Phase:
    name: str
    start: float
    end: float


class Load:
    """The requests of annotators and of the reader in the other project, with their timings."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.stopped = threading.Event()

    @contextmanager
    def time_request(self, step: str, delay: float) -> Iterator[None]:
        self.stopped.wait(random.uniform(0, 2 * delay))
        start = time.perf_counter()
        try:
            yield
        finally:
            self.samples.append(Sample(step, start, time.perf_counter()))

    def label_packs(self, client: Client, first_pack_id: int) -> None:
        client.json("POST", f"{API}/labelling/next/", {"pack": first_pack_id})
        while not self.stopped.is_set():
            try:
                self._label_pack(client)
            except RuntimeError:
                # A 409 means that the change altered the pack's questions. The annotator then reloads it.
                if client.status != 409:
                    raise

    def _label_pack(self, client: Client) -> None:
        with self.time_request("next pack", THINK_SECONDS):
            pack = client.json("POST", f"{API}/labelling/next/")["pack"]
        if pack is None:
            return
        for item in pack["items"]:
            if item["answer"] is None:
                with self.time_request("save", THINK_SECONDS):
                    answer = {"value": next(iter(item["choices"]))}
                    client.json("PUT", f"{API}/items/{item['id']}/label/", answer)
        with self.time_request("submit", THINK_SECONDS):
            client.json("POST", f"{API}/labelling/{pack['id']}/hand-in/")

    def read_other_project(self, client: Client) -> None:
        while not self.stopped.is_set():
            with self.time_request("other GET", 0.2):
                client.get("/projects/other/schemes/")

    def get_timings(self, phases: list[Phase]) -> dict[str, Timing]:
        """Return, by step, the timing of the requests that overlap any of `phases`."""
        milliseconds = defaultdict(list)
        for sample in self.samples:
            if any(sample.start < phase.end and sample.end > phase.start for phase in phases):
                milliseconds[sample.step].append((sample.end - sample.start) * 1000)
        return {step: Timing(values) for step, values in milliseconds.items()}


def create_short_packs(pack_count: int, prefix: str) -> list[dict[str, Any]]:
    """Return packs of three items, so that submissions are frequent."""
    return [
        {
            "id": f"{prefix}-{index}",
            "question": f"Question {index}?",
            "papers": [{"id": "p", "title": f"Paper {prefix} {index}", "abstract": "An abstract."}],
            "conclusions": [{"id": "c", "text": "A conclusion.", "papers": ["p"]}],
            "gaps": [{"id": "g", "text": "A gap."}],
        }
        for index in range(pack_count)
    ]


def import_file(curator: Client, data: bytes) -> None:
    curator.upload(f"{API}/imports/", ("file", "packs.json", data))


def submit_form(curator: Client, page: str, action: str, **fields: str) -> None:
    """Post the form with this `action` on `page`, with its hidden inputs, and wait for the job, if any."""
    html = curator.get(f"{PAGES}/{page}").decode()
    form = html.partition(f'action="{PAGES}/{action}"')[2] if action != page else html.partition("<main")[2]
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form.partition("</form>")[0]))
    body = urlencode(hidden | fields).encode()
    curator.send("POST", f"{PAGES}/{action}", body, "application/x-www-form-urlencoded")
    if curator.status != 302:
        raise RuntimeError(f"POST {action} returned {curator.status}, not a redirect.")
    if match := re.search(r"/jobs/(\d+)/", curator.location):
        while (state := json.loads(curator.get(f"{API}/jobs/{match[1]}/"))["state"]) != "finished":
            if state == "failed":
                raise RuntimeError(f"Job {match[1]} failed.")
            time.sleep(0.25)


def get_changes(curator: Client, args: argparse.Namespace) -> dict[str, Callable[[], object]]:
    from annotation.formats.presets import CERTAINTY
    from annotation.models import Scheme

    def close_round() -> None:
        round_id = json.loads(curator.get(f"{API}/rounds/"))["results"][-1]["id"]
        if args.api:
            curator.json("PATCH", f"{API}/rounds/{round_id}/", {"closed": True})
        else:
            submit_form(curator, "rounds/", f"rounds/{round_id}/switch/", closed="")

    switch = f"schemes/{Scheme.objects.get(project__slug='study', key='strength').pk}/switch/"
    new_round = "rounds/new/everything/"
    on_pages: dict[str, Callable[[], object]] = {
        "accept all": lambda: submit_form(curator, "disputes/", "disputes/accept/"),
        "switch a scheme off": lambda: submit_form(curator, "schemes/", switch),
        "switch it on": lambda: submit_form(curator, "schemes/", switch, active=""),
        "add a scheme": lambda: submit_form(curator, "schemes/", "schemes/grade/"),
        "open a round": lambda: submit_form(curator, new_round, new_round, name="3", raters="3", open=""),
    }
    in_api: dict[str, Callable[[], object]] = {
        "accept all": lambda: curator.json("POST", f"{API}/items/accept/"),
        "switch a scheme off": lambda: curator.json("PATCH", f"{API}/schemes/strength/", {"active": False}),
        "switch it on": lambda: curator.json("PATCH", f"{API}/schemes/strength/", {"active": True}),
        "add a scheme": lambda: curator.json("POST", f"{API}/schemes/", CERTAINTY.model_dump(mode="json")),
        "open a round": lambda: curator.json("POST", f"{API}/rounds/", {"name": "3", "raters": 3}),
    }
    # The file repeats the packs that are being labelled, and adds new ones.
    records = create_short_packs(OPEN_PACK_COUNT, "open") + synthetic_packs(args.import_items // 30, "new")
    data = json.dumps(records).encode()
    return (in_api if args.api else on_pages) | {
        "close it": close_round,
        f"import {args.import_items:,} items": lambda: import_file(curator, data),
    }


def run_phase(name: str, action: Callable[[], object]) -> Phase:
    print(f"{time.strftime('%X')} {name}", file=sys.stderr)
    start = time.perf_counter()
    action()
    return Phase(name, start, time.perf_counter())


def print_table(load: Load, phases: list[Phase]) -> None:
    idle = [phase for phase in phases if phase.name == "normal"]
    changes = [phase for phase in phases if phase.name != "normal"]
    normal = load.get_timings(idle)
    rows = {"normal": idle} | {phase.name: [phase] for phase in changes} | {"all but import": changes[:-1]}
    print("p95 in ms, its ratio to normal, and the sample size")
    print(f"{'':22}{'seconds':>8}" + "".join(f"{step:>24}" for step in STEPS))
    for name, row_phases in rows.items():
        timings = load.get_timings(row_phases)
        cells = [
            f"{timing.p95:.0f} {timing.p95 / normal[step].p95:5.1f}x n={len(timing.milliseconds):<4}"
            if (timing := timings.get(step))
            else "no request"
            for step in STEPS
        ]
        seconds = sum(phase.end - phase.start for phase in row_phases)
        print(f"{name:22}{seconds:8.1f}" + "".join(f"{cell:>24}" for cell in cells))


def measure_changes(site: Site, args: argparse.Namespace) -> None:
    from accounts.actions.members import add_member
    from accounts.actions.users import stand_in
    from annotation.actions.projects import create_project

    admin = fill(args.items, spare_packs=0).admin
    curator = site.client(admin)
    import_file(curator, json.dumps(create_short_packs(OPEN_PACK_COUNT, "open")).encode())
    open_packs = admin.project.packs.filter(key__startswith="open-").order_by("id")
    changes = get_changes(curator, args)
    load = Load()
    phases = []
    with ThreadPoolExecutor(args.annotators + 1) as pool:
        try:
            futures = [pool.submit(load.read_other_project, site.client(create_project(admin.user, "other")))]
            for index in range(args.annotators):
                client = site.client(add_member(admin, stand_in("annotator"), "annotator"))
                futures.append(pool.submit(load.label_packs, client, open_packs[index // 2].pk))
            time.sleep(IDLE_SECONDS)  # The web processes compile their templates and fill their pools.
            # Idle phases alternate with the changes, so that both see the same load from other programs.
            for name, change in changes.items():
                phases.append(run_phase("normal", lambda: time.sleep(IDLE_SECONDS)))
                phases.append(run_phase(name, change))
                time.sleep(1)
        finally:
            load.stopped.set()
    for future in futures:
        future.result()
    print_table(load, phases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000, help="items that are labelled twice")
    parser.add_argument("--annotators", type=int, default=24)
    parser.add_argument("--import-items", type=int, default=30_000, help="new items in the imported file")
    parser.add_argument("--api", action="store_true", help="make the changes through the API")
    args = parser.parse_args()
    with installation() as site:
        measure_changes(site, args)


if __name__ == "__main__":
    main()
