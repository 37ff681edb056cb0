"""Fifty annotators on `goldpack serve` for two minutes. Run with -s to see the counts and latencies."""

import random
import statistics
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.fixtures.server import Server
from tests.fixtures.team import jsonl, pack_record
from tests.goldpack.faults.installation import logged_in, open_desk, sessions

ANNOTATORS, SECONDS, PACKS = 50, 120, 400
LONGEST_THOUGHT = 4


class Annotator:
    """Takes packs, labels them, now and then corrects a label, and hands them in. Any error raises."""

    def __init__(self, name, client):
        self.name, self.client, self.random = name, client, random.Random(name)
        self.taken, self.handed_in, self.acknowledged, self.seconds = [], [], {}, defaultdict(list)

    def call(self, step, method, path, **body):
        began = time.perf_counter()
        response = self.client.request(method, f"/api/v1/projects/crowd/{path}", json=body)
        self.seconds[step].append(time.perf_counter() - began)
        assert response.is_success, response.text
        return response.content and response.json()

    def work(self, until):
        while True:
            pack = self.call("next pack", "POST", "labelling/next/")["pack"]
            self.taken.append(pack["id"])
            for item in pack["items"]:
                values = self.random.sample(list(item["choices"]), 2 if self.random.random() < 0.1 else 1)
                for revision, value in enumerate(values):
                    time.sleep(self.random.uniform(0, LONGEST_THOUGHT))
                    if time.monotonic() > until:
                        return
                    self.call("label", "PUT", f"items/{item['id']}/label/", value=value, revision=revision)
                    self.acknowledged[item["id"]] = (value, revision + 1)
            self.call("hand in", "POST", f"labelling/{pack['id']}/hand-in/")
            self.handed_in.append(pack["id"])


class Crowd:
    def __init__(self, server, threads):
        self.server = server
        env = {"DATABASE_URL": server.database_url, "GOLDPACK_DATA_DIR": str(server.data_dir)}
        self.sessions = sessions(ANNOTATORS + 1, env)
        with logged_in(server.url, self.sessions.pop("chief")) as chief:
            packs = jsonl(*(pack_record(f"p{number}") for number in range(PACKS)))
            chief.post(
                "/api/v1/projects/crowd/imports/", files={"file": ("p.jsonl", packs)}
            ).raise_for_status()
        self.traveller, self.traveller_session = self.sessions.popitem()
        self.annotators = [Annotator(name, logged_in(server.url, key)) for name, key in self.sessions.items()]
        until = time.monotonic() + SECONDS
        self.working = [threads.submit(annotator.work, until) for annotator in self.annotators]

    def of(self, username, columns, table, member):
        return self.server.sql(
            f"SELECT {columns} FROM {table} AS t JOIN accounts_member AS m ON m.id = {member}"
            " JOIN accounts_user AS u ON u.id = user_id WHERE username = %s ORDER BY t.id",
            username,
        )


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """It works in the background, so that the browser's minute passes during its two."""
    with Server(tmp_path_factory.mktemp("crowd")) as server, ThreadPoolExecutor(ANNOTATORS) as threads:
        yield Crowd(server, threads)


@pytest.mark.allow_console_errors("ERR_INTERNET_DISCONNECTED")
def test_a_browser_offline_for_a_minute(page, crowd):
    open_desk(page, crowd.server.url, crowd.traveller_session, "crowd")
    page.context.set_offline(True)
    for key in ["1", "k", "3", "2", "1", "2", "1"]:  # The first label is corrected.
        page.keyboard.press(key)
    page.wait_for_timeout(60_000)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator("#tally")).to_have_text("0 of 5 saved")

    page.context.set_offline(False)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Handed in. Thank you.")).to_be_visible(timeout=60_000)
    values = ["evaluation_resource", "empirical_method", "moderate", "weak", "relevant"]
    stored = crowd.of(crowd.traveller, "value, final", "annotation_label", "annotator_id")
    assert stored == [(value, True) for value in values]


def test_fifty_annotators_for_two_minutes(crowd):
    for working in crowd.working:
        working.result()
    for annotator in crowd.annotators:
        labels = crowd.of(annotator.name, "item_id, value, revision", "annotation_label", "annotator_id")
        assert {item: (value, revision) for item, value, revision in labels} == annotator.acknowledged
        slots = dict(crowd.of(annotator.name, "pack_id, handed_in_at", "annotation_slot", "holder_id"))
        assert sorted(slots) == sorted(annotator.taken)
        assert sorted(pack for pack in slots if slots[pack]) == sorted(annotator.handed_in) != []
    takers = Counter(pack for annotator in crowd.annotators for pack in annotator.taken)
    assert max(takers.values()) == 2
    # Two who hand one pack in at the same moment must not leave its items waiting for labels.
    states = crowd.server.sql(
        "SELECT DISTINCT count(*), count(*) FILTER (WHERE final), state <> 'open'"
        " FROM annotation_item AS item JOIN annotation_label ON item_id = item.id GROUP BY item.id"
    )
    assert all(labels <= 2 and compared == (final == 2) for labels, final, compared in states), states
    assert crowd.server.output.endswith("Press Ctrl-C to stop.\n")

    print(f"\n{sum(len(each.acknowledged) for each in crowd.annotators):,} labels on {len(takers):,} packs")
    for step in ("next pack", "label", "hand in"):
        times = [1000 * seconds for each in crowd.annotators for seconds in each.seconds[step]]
        cuts = statistics.quantiles(times, n=100)
        spread = f"p50 {cuts[49]:.0f}, p95 {cuts[94]:.0f}, most {max(times):.0f}"
        print(f"{step}: {len(times):,} requests; {spread} ms")
