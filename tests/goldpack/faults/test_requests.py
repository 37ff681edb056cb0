"""The web server or the database is killed in the middle of a request."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from playwright.sync_api import expect

from tests.fixtures.server import wait_for
from tests.fixtures.team import pack_record, set_record
from tests.goldpack.faults.installation import Installation, Trap, open_desk
from tests.goldpack.faults.lab import Lab, published_lab

PROCESSES = ("web",)

each_victim = pytest.mark.parametrize("victim", ["web", "database"])


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("requests")) as installation:
        yield installation


def contents(site):
    """A digest of every table of the product's that a request may write."""
    names = "SELECT tablename FROM pg_tables WHERE tablename ~ '^(accounts|annotation|benchmark|scoring)_'"
    digest = "md5(string_agg(t::text, '' ORDER BY t::text)) FROM {} AS t"
    return {table: site.value(digest.format(table)) for (table,) in site.sql(names)}


def fail_midway(site, victim, table, condition, send):
    """Kills the victim at the request's last write. The caller must be told, and nothing may remain."""
    before, trap = contents(site), Trap(site, table, condition)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(send)
        backend, _ = trap.caught()
        site.crash(victim)
        trap.open()
        if victim == "web":
            assert isinstance(answer.exception(), httpx2.TransportError)
        else:
            assert (answer.result().status_code, answer.result().json()["error"]["code"]) == (
                503,
                "unavailable",
            )
    wait_for(lambda: not site.value(f"count(*) FROM pg_stat_activity WHERE pid = {backend}"))
    assert contents(site) == before


@each_victim
def test_killed_in_mid_label_and_mid_hand_in(site, victim):
    lab = Lab(site, pack_record(), labels=True)
    pack = lab.call("POST", "labelling/next/", json={})["pack"]
    answers = {item["id"]: next(iter(item["choices"])) for item in pack["items"]}
    *acknowledged, last = answers

    def save(item):
        return lab.request("PUT", f"items/{item}/label/", json={"value": answers[item]})

    def hand_in():
        return lab.request("POST", f"labelling/{pack['id']}/hand-in/")

    assert all(save(item).is_success for item in acknowledged)
    fail_midway(site, victim, "annotation_label", "revision = 1", lambda: save(last))
    assert save(last).json()["revision"] == 1
    fail_midway(site, victim, "accounts_event", "action = 'pack.hand_in'", hand_in)
    assert hand_in().is_success
    stored = "SELECT item_id, value FROM annotation_label WHERE final AND item_id = ANY(%s)"
    assert dict(site.sql(stored, list(answers))) == answers


@each_victim
def test_killed_in_mid_import(site, victim):
    lab = Lab(site, pack_record("earlier"))
    records = [make(f"{make.__name__}{number}") for make in (pack_record, set_record) for number in range(50)]
    fail_midway(site, victim, "accounts_event", "action = 'import'", lambda: lab.upload(*records))
    assert lab.load(*records)["new"] == 100


@each_victim
def test_killed_in_asking_for_a_release_and_a_run(site, victim, provider):
    site.start("default")
    lab = published_lab(site, sets=3)
    site.kill("default")
    lab.load(set_record("later"))
    run = {"kind": "judge", "configs": [{"endpoint": lab.add_endpoint(provider)}]}
    for action, send in [
        ("release.request", lambda: lab.request("POST", "releases/", json={})),
        ("run.start", lambda: lab.request("POST", "runs/", json=run)),
    ]:
        fail_midway(site, victim, "accounts_event", f"action = '{action}'", send)
        assert send().is_success


@pytest.mark.allow_console_errors("503", "ERR_")
def test_the_labelling_page_outlasts_the_database_and_the_web_server(site, page, assert_accessible):
    lab = Lab(site, pack_record(), labels=True)
    open_desk(page, site.url, site.session, lab.slug)
    page.keyboard.press("1")
    expect(page.locator("#tally")).to_have_text("1 of 5 saved")

    site.kill("database")
    page.keyboard.press("2")
    other_tab = page.context.new_page()
    response = other_tab.goto(page.url)
    assert (response.status, response.headers["retry-after"]) == (503, "5")
    expect(other_tab.get_by_role("heading")).to_have_text("The database does not answer")
    assert_accessible(other_tab)
    expect(page.get_by_role("alert")).to_contain_text(re.compile("unsaved answer.* being retried"))
    site.start("database")
    expect(page.locator("#tally")).to_have_text("2 of 5 saved", timeout=60_000)

    trap = Trap(site, "annotation_label", "value = 'weak'")
    page.keyboard.press("2")
    trap.caught()
    site.kill("web")
    trap.open()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator("#tally")).to_have_text("2 of 5 saved")
    site.start("web")
    expect(page.locator("#tally")).to_have_text("3 of 5 saved", timeout=60_000)
    stored = site.sql("SELECT value, revision FROM annotation_label ORDER BY id DESC LIMIT 3")
    assert stored == [("weak", 1), ("empirical_method", 1), ("conceptual_synthesis", 1)]


def test_a_pool_full_of_dead_connections_fails_no_request(site):
    lab = Lab(site)
    trap = Trap(site, "accounts_project", "name = 'held'")
    with ThreadPoolExecutor(8) as threads:  # Each holds a connection while it waits its turn at the row.
        for _ in range(8):
            threads.submit(lab.call, "PUT", "", json={"name": "held"})
        waiting = "count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        wait_for(lambda: site.value(waiting) == 7)
        trap.open()
    site.crash("database")
    assert [lab.request("GET", "").status_code for _ in range(8)] == [200] * 8
