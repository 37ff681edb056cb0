"""The labelling and dispute pages keep typed work and act only on intended input."""

import pytest
from playwright.sync_api import expect

from annotation.actions.editing import save_subject
from annotation.actions.rounds import take_back
from annotation.actions.schemes import as_record, save_scheme
from annotation.formats.content import Conclusion, Kind
from annotation.models import GapProposal
from tests.annotation.test_desk import press, stored, thirty_items
from tests.fixtures.team import pack_record

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def set_session(page, live_server, team):
    def set_session(member):
        session_key = team.browser(member).session.session_key
        page.context.add_cookies([{"name": "goldpack_session", "value": session_key, "url": live_server.url}])

    return set_session


@pytest.fixture
def start_labelling(page, live_server, set_session):
    def start_labelling(member):
        set_session(member)
        page.goto(f"{live_server.url}/projects/lab/label/")
        page.get_by_role("button", name="Start labelling").click()
        expect(page.locator(".question").first).to_be_focused()

    return start_labelling


def write_note(page, text):
    press(page, "n")
    page.keyboard.insert_text(text)


@pytest.mark.allow_console_errors("ERR_", "409")
def test_refused_answers_survive_guideline_edit_and_rewording(page, team, start_labelling, assert_accessible):
    team.load(pack_record())
    start_labelling(team.ann)
    page.context.set_offline(True)
    press(page, "1", "k", "2")
    write_note(page, "A <b>trial</b>")
    press(page, "Enter", "3", "2")
    scheme = team.item("a").scheme
    edited = as_record(scheme).model_copy(update={"guideline": "Revised."})
    save_scheme(team.curator, edited, version=scheme.version)
    save_subject(team.curator, team.pack(), Kind.CONCLUSION, Conclusion(text="Reworded."), key="c1")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_contain_text("keeps 3 unsaved answers")

    page.get_by_role("button", name="Reload").click()
    expect(page.get_by_role("alert")).to_contain_text("save or discard")
    cards = page.locator(".question")
    expect(cards.nth(1).get_by_label("Note")).to_have_value("A <b>trial</b>")
    expect(cards.nth(2)).to_contain_text("Reworded.")
    assert_accessible(page)
    assert stored(team.ann) == {}

    cards.first.get_by_role("button", name="Discard").click()
    page.get_by_role("button", name="Save them all").click()
    expect(page.locator("#tally")).to_have_text("2 of 5 saved")
    assert stored(team.ann) == {"b": ("evaluation_resource", "A <b>trial</b>"), "c1": ("weak", "")}
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.allow_console_errors("ERR_", "409")
def test_answers_to_reassigned_pack_stay_with_their_author(page, team, start_labelling, set_session):
    team.load(pack_record())
    start_labelling(team.ann)
    page.context.set_offline(True)
    write_note(page, "Private note")
    press(page, "Enter", "2", "1")
    take_back(team.curator, team.ann.slots.get(), team.ann.pk)
    page.context.set_offline(False)
    expect(page.locator("output.failed")).to_have_count(2)

    start_labelling(team.bob)
    expect(page.get_by_label("Note").first).to_have_value("")
    page.goto(page.url + "../")
    expect(page.locator("#unsaved-answers")).to_be_hidden()

    set_session(team.ann)
    page.reload()
    rows = page.locator("#unsaved-answers .card")
    expect(rows).to_contain_text(["Private note", "Paper B"])
    rows.last.get_by_role("button", name="Discard").click()
    start_labelling(team.ann)
    expect(page.locator("output.failed")).to_have_count(1)
    page.get_by_role("button", name="Save as “Empirical").click()
    expect(page.locator("#tally")).to_have_text("1 of 5 saved")
    assert stored(team.ann) == {"a": ("empirical_method", "Private note")}
    assert stored(team.bob) == {}


def test_open_note_and_proposal_survive_reload_and_block_submission(page, team, start_labelling):
    team.load(pack_record())
    start_labelling(team.ann)
    press(page, *"11111", "m")
    page.keyboard.insert_text("No data on children")
    press(page, "Escape", "k")
    expect(page.locator("#tally")).to_have_text("5 of 5 saved")
    write_note(page, "Half a sen")
    card = page.locator(".question").last
    expect(card.locator("output")).to_have_text("Note not saved yet")

    page.reload()
    expect(card).to_be_focused()
    expect(card.get_by_label("Note")).to_have_value("Half a sen")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_have_text("Save or discard 1 answer first.")
    press(page, "n", "Enter", "Enter")
    expect(page.get_by_role("textbox", name="The gap")).to_have_value("No data on children")
    press(page, "Enter")
    expect(page.get_by_text("Sent to the curators")).to_be_visible()
    press(page, "Escape", "Enter")
    expect(page.get_by_text("Handed in. Thank you.")).to_be_visible()
    assert stored(team.ann)["g1"][1] == "Half a sen"
    assert GapProposal.objects.get().text == "No data on children"
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.allow_console_errors("ERR_")
def test_double_click_stray_digit_and_offline_submit_have_no_effect(page, team, start_labelling):
    team.load(thirty_items())
    start_labelling(team.ann)
    press(page, *"1" * 10)
    cards = page.locator(".question")
    cards.nth(10).locator("[data-choice]").first.dblclick(delay=30)
    expect(cards.nth(11)).to_be_focused()
    expect(page.locator("[aria-pressed=true]")).to_have_count(11)

    page.context.set_offline(True)
    press(page, *"1" * 19, "2", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Not handed in")
    page.context.set_offline(False)
    expect(page.locator("#tally")).to_have_text("30 of 30 saved")
    expect(page.get_by_role("alert")).to_have_text("Not handed in. Press Hand in again when you are ready.")
    page.reload()
    expect(page.locator("#hand-in")).to_be_focused()
    press(page, "2")
    assert team.ann.slots.get().handed_in_at is None

    press(page, "Enter")
    expect(page.get_by_text("Handed in. Thank you.")).to_be_visible()
    assert list(team.ann.answers.values_list("revision", "final")) == [(1, True)] * 30


def test_dispute_label_key_corrects_choice_unless_it_starts_the_reason(page, live_server, team, set_session):
    team.load(pack_record())
    team.label(team.ann, c1="moderate")
    team.label(team.bob, c1="weak")
    set_session(team.curator)
    page.goto(f"{live_server.url}/projects/lab/items/{team.item('c1').pk}/")
    reason = page.get_by_label("Reason")
    for keys, expected_value, expected_reason in [
        ("12", "weak", ""),
        ("12Only 1 trial", "weak", "Only 1 trial"),
        ("12 trials agree", "moderate", "2 trials agree"),
        ("21/3 agree", "weak", "1/3 agree"),
        ("1xduplicate", "!", "duplicate"),
    ]:
        reason.fill("")
        press(page, "Escape")
        page.keyboard.type(keys)
        expect(page.locator("[name=value]:checked")).to_have_value(expected_value)
        expect(reason).to_have_value(expected_reason)
