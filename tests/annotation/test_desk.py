"""The labelling and dispute pages, in a real browser."""

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from playwright.sync_api import expect

from annotation.actions.labelling import Answer, save_label
from annotation.models import GapProposal
from tests.fixtures.team import PASSWORD, pack_record

pytestmark = pytest.mark.django_db(transaction=True)


def thirty_items():
    return pack_record(
        papers=[{"id": f"a{n}", "title": f"Paper {n}", "abstract": f"Finding {n}. " * 80} for n in range(8)],
        conclusions=[{"id": f"c{n}", "text": f"Claim {n}.", "papers": [f"a{n % 8}"]} for n in range(16)],
        gaps=[{"id": f"g{n}", "text": f"Gap {n}."} for n in range(6)],
    )


@pytest.fixture
def open_desk(page, live_server, team, log_in):
    def open_desk(record):
        team.load(record)
        log_in(page, live_server.url, "ann", PASSWORD)
        page.get_by_role("button", name="Start labelling").click()
        expect(page.locator(".question").first).to_be_focused()

    return open_desk


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def stored(member):
    return {label.item.subject.key: (label.value, label.note) for label in member.answers.all()}


def test_thirty_labels_take_thirty_keys_and_one_to_hand_in(page, team, open_desk, assert_accessible):
    open_desk(thirty_items())
    assert_accessible(page)
    expect(page.get_by_text("Limited scope alone never lowers").first).to_be_attached()
    scripts = "performance.getEntriesByType('resource').filter(each => each.name.endsWith('.js'))"
    assert 0 < sum(page.evaluate(f"{scripts}.map(each => each.decodedBodySize)")) < 100_000
    page.evaluate("window.sameVisit = true")

    press(page, *"12345671", *"12" * 8, *"222111", "Enter")

    expect(page.get_by_text("Handed in. Thank you.")).to_be_visible()
    assert page.evaluate("window.sameVisit")
    labels = stored(team.ann)
    assert team.ann.answers.filter(final=True).count() == 30
    assert [labels[key][0] for key in ("a3", "c0", "c15", "g0")] == [
        "aggregated_evidence",
        "moderate",
        "weak",
        "not_relevant",
    ]


def test_notes_skips_corrections_guideline_and_proposals(page, team, open_desk, assert_accessible):
    open_desk(pack_record())
    press(page, "1", "k", "2", "n")
    page.keyboard.type("A <b>trial</b>, 1 site")
    press(page, "Enter", "2", "g")
    expect(page.get_by_role("dialog")).to_contain_text("Read what the conclusion claims")
    assert_accessible(page)
    press(page, "1", "Escape", "s")
    page.keyboard.type("Not my field")
    press(page, "Enter", "m")
    page.keyboard.type("No data on children")
    press(page, "Enter")
    expect(page.get_by_text("Sent to the curators")).to_be_visible()
    press(page, "Escape", "Enter")
    expect(page.get_by_role("alert")).to_have_text("Label or skip 2 more first.")
    expect(page.locator("#tally")).to_have_text("3 of 5 saved")

    expected = {
        "a": ("empirical_method", ""),
        "b": ("empirical_method", "A <b>trial</b>, 1 site"),
        "c1": ("", "Not my field"),
    }
    assert stored(team.ann) == expected
    assert GapProposal.objects.get().text == "No data on children"
    page.reload()
    expect(page.locator("#tally")).to_have_text("3 of 5 saved")
    expect(page.locator(".question").nth(3)).to_be_focused()


@pytest.mark.allow_console_errors("ERR_")
def test_answers_given_offline_outlast_the_tab(page, team, open_desk):
    open_desk(pack_record())
    address, context = page.url, page.context
    context.set_offline(True)
    press(page, "1", "k", "3", "2")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator("#tally")).to_have_text("0 of 5 saved")
    page.close()
    context.set_offline(False)

    reopened = context.new_page()
    reopened.goto(address)
    expect(reopened.locator("#tally")).to_have_text("2 of 5 saved")
    assert stored(team.ann) == {"a": ("evaluation_resource", ""), "b": ("empirical_method", "")}


@pytest.mark.allow_console_errors("401", "403")
def test_a_label_pending_when_the_login_expires_waits_for_its_own_login(
    page, team, open_desk, live_server, log_in
):
    open_desk(pack_record())
    team.label(team.bob, hand_in=False)
    Session.objects.update(expire_date=timezone.now())
    press(page, "2")
    expect(page.get_by_role("alert")).to_contain_text("Log in again")

    other_tab = page.context.new_page()
    log_in(other_tab, live_server.url, "bob", PASSWORD)
    with page.expect_response(lambda response: response.status == 403):
        pass
    log_in(other_tab, live_server.url, "ann", PASSWORD)
    expect(page.locator("#tally")).to_have_text("1 of 5 saved")
    assert stored(team.ann) == {"a": ("empirical_method", "")}
    assert stored(team.bob)["a"] == ("conceptual_synthesis", "")


@pytest.mark.allow_console_errors("409")
def test_a_stale_tab_says_that_it_did_not_save(page, team, open_desk):
    open_desk(pack_record())
    save_label(team.ann, team.item("a"), Answer("other"))
    press(page, "1")
    expect(page.get_by_role("alert")).to_contain_text("changed this label elsewhere")
    expect(page.locator("output").first).to_have_text("✗ Not saved")
    assert stored(team.ann) == {"a": ("other", "")}


def test_disputes_are_settled_from_the_keyboard(page, live_server, team, log_in, assert_accessible):
    evidence = [{"paper": "b", "quote": "did not transfer"}]
    team.load(pack_record(conclusions=[{"id": "c1", "text": "It transfers.", "evidence": evidence}]))
    team.label(team.ann, c1=Answer("moderate", "Direct test."))
    team.label(team.bob, c1=Answer("weak", "It <i>failed</i>."), g1="not_relevant")
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/disputes/")
    assert_accessible(page)
    page.get_by_role("link", name="Settle 2 disputes").click()

    expect(page.locator(".sides .card")).to_contain_text(["Direct test.", "It <i>failed</i>."])
    assert_accessible(page)
    press(page, "v")
    expect(page.locator(".reading mark")).to_have_text("did not transfer")
    press(page, "2", "Enter")
    assert team.item("c1").gold is None
    page.keyboard.type("Contested in scope.")
    with page.expect_navigation():
        press(page, "Enter")
    press(page, "x")
    page.keyboard.type("A duplicate.")
    press(page, "Enter")
    page.get_by_role("button", name="Accept all as gold").click()

    expect(page.get_by_text("2 items became gold.")).to_be_visible()
    golds = {key: team.item(key).gold for key in ("a", "c1", "g1")}
    assert {key: (gold.basis, gold.value, gold.reason) for key, gold in golds.items()} == {
        "a": ("agreed", "conceptual_synthesis", ""),
        "c1": ("adjudicated", "weak", "Contested in scope."),
        "g1": ("excluded", "", "A duplicate."),
    }
