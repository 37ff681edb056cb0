"""Typed work in forms, in a real browser."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from accounts.models import Token
from annotation.actions.adjudication import decide
from annotation.actions.editing import archive_pack, edit_heading
from annotation.formats.content import Heading
from tests.fixtures.team import PASSWORD, jsonl, pack_record

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def open_page(page, team, live_server):
    def open_page(path, member=None):
        if member:
            session = team.browser(member).cookies["goldpack_session"]
            page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        page.goto(f"{live_server.url}/projects/lab/{path}")

    return open_page


def submit_login(page, username):
    page.fill("[name=username]", username)
    page.fill("[name=password]", PASSWORD)
    assert PASSWORD not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    with page.expect_navigation():
        page.press("[name=password]", "Enter")


def click_and_load(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def count_drafts(page):
    return page.evaluate("Object.keys(localStorage).filter(key => key.startsWith('goldpack-draft:')).length")


def get_values(page, name):
    return page.locator(f"[name={name}]").evaluate_all("controls => controls.map(each => each.value)")


@pytest.mark.allow_console_errors("401", "502", "favicon")
def test_draft_survives_reload_outage_and_expired_login(page, team, open_page, assert_accessible):
    open_page("schemes/new/", team.curator)
    page.fill("[name=name]", "Risk")
    page.fill("[name=question]", "How high?")
    page.fill("[name=guideline]", "Judge **each** domain.")
    page.get_by_role("button", name="Add a label").click()
    for index, name in enumerate(["Low", "Some", "High"]):
        page.locator("[name=label_name]").nth(index).fill(name)
    page.reload()
    expect(page.locator("#preview strong")).to_have_text("each")
    assert get_values(page, "label_name") == ["Low", "Some", "High"]
    assert_accessible(page)

    page.route("**/schemes/new/", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    click_and_load(page, "Save")
    open_page("schemes/new/")
    Session.objects.all().delete()
    click_and_load(page, "Save")
    submit_login(page, "curator")
    expect(page.locator(".draft")).to_be_visible()
    click_and_load(page, "Save")
    assert list(team.project.schemes.get(name="Risk").names.values()) == ["Low", "Some", "High"]
    assert count_drafts(page) == 0
    page.go_back()
    expect(page.locator("[name=name]")).to_have_value("")


@pytest.mark.allow_console_errors("403")
def test_form_submits_after_login_in_other_tab_only_for_its_author(page, team, open_page, live_server):
    def log_in_elsewhere(username):
        Session.objects.all().delete()
        tab = page.context.new_page()
        tab.goto(f"{live_server.url}/projects/lab/tokens/")
        submit_login(tab, username)
        return tab

    open_page("tokens/", team.curator)
    page.fill("[name=name]", "script")
    log_in_elsewhere("curator").close()
    page.get_by_role("button", name="Create token").dblclick()
    secret = page.locator("#secret").inner_text()
    page.reload()
    expect(page.locator("#secret")).to_have_text(secret)
    assert Token.objects.filter(name="script").count() == 1

    page.fill("[name=name]", "private")
    expect(log_in_elsewhere("ann").locator("[name=name]")).to_have_value("")
    with page.expect_response(lambda response: response.status == 403):
        page.get_by_role("button", name="Create token").click()
    expect(log_in_elsewhere("curator").locator("[name=name]")).to_have_value("private")
    assert not Token.objects.filter(name="private").exists()


def test_restored_draft_keeps_its_base_revision(page, team, open_page):
    team.load(pack_record())
    open_page(f"packs/{team.pack().pk}/edit/", team.curator)
    page.fill("[name=question]", "Mine?")
    edit_heading(team.admin, team.pack(), Heading(question="Theirs?", title="Their title"))
    page.reload()
    expect(page.locator(".draft dd")).to_have_text("Theirs?")
    click_and_load(page, "Save")
    assert team.pack().question == "Theirs?"

    # Text typed on the conflict page survives its reload, and saving there is a deliberate choice.
    page.fill("[name=question]", "Mine and theirs?")
    page.reload()
    expect(page.locator("[name=question]")).to_have_value("Mine and theirs?")
    click_and_load(page, "Save")
    assert (team.pack().question, team.pack().title) == ("Mine and theirs?", "Their title")
    assert count_drafts(page) == 0


@pytest.mark.allow_console_errors("400", "409")
def test_adjudication_reason_survives_until_discarded(page, team, open_page):
    team.load(pack_record())
    team.label(team.ann, c1="weak")
    team.label(team.bob, c1="moderate")
    item = team.item("c1")
    open_page(f"items/{item.pk}/", team.curator)
    page.keyboard.press("1")
    page.fill("[name=reason]", "My reason.")
    page.context.clear_cookies()
    with page.expect_navigation():
        page.press("[name=reason]", "Enter")
    decide(team.admin, item, "weak", "Their reason.")
    submit_login(page, "curator")
    expect(page.locator("[name=reason]")).to_have_value("My reason.")
    with page.expect_navigation():
        page.press("[name=reason]", "Enter")
    assert team.item("c1").gold.reason == "Their reason."

    archive_pack(team.admin, team.pack(), archived=True)
    open_page(f"items/{item.pk}/")
    expect(page.locator(".draft dd")).to_have_text("My reason.")
    page.get_by_role("button", name="Discard draft").click()
    assert count_drafts(page) == 0


def test_draft_resubmitted_after_lost_response_takes_effect_once(page, team, open_page):
    def drop_response(route):
        team.browser(team.curator).post(
            route.request.url, route.request.post_data, "application/x-www-form-urlencoded"
        )
        route.fulfill(status=204)

    open_page("tokens/", team.curator)
    page.fill("[name=name]", "script")
    page.route("**/tokens/", drop_response, times=1)
    with page.expect_response("**/tokens/"):
        page.get_by_role("button", name="Create token").click()
    open_page("tokens/")
    click_and_load(page, "Create token")
    expect(page.locator("#secret")).to_contain_text("gp_")
    assert (Token.objects.filter(name="script").count(), count_drafts(page)) == (1, 0)


def test_tabs_keep_separate_drafts_until_cancel_or_discard(page, team, open_page):
    open_page("sets/new/", team.curator)
    page.get_by_role("button", name="Add a candidate").click()
    page.keyboard.type("The last candidate.")
    page.locator("[name=true]").last.check()
    candidates = get_values(page, "candidate")
    tab = page.context.new_page()
    tab.goto(page.url)
    tab.locator("[name=candidate]").last.fill("Another.")
    for each in (page, tab):
        each.on("dialog", lambda dialog: dialog.accept())
        each.reload()
    assert get_values(page, "candidate") == candidates
    assert get_values(tab, "candidate")[-1] == "Another."
    expect(page.locator("[name=true]").last).to_be_checked()
    with tab.expect_navigation():
        tab.get_by_role("link", name="Cancel").click()
    click_and_load(page, "Discard draft")
    assert count_drafts(page) == 0 and not any(get_values(page, "candidate"))


@pytest.mark.allow_console_errors("401")
def test_upload_choices_survive_expired_login_and_reload(page, team, open_page):
    file = {"name": "labels.csv", "mimeType": "text/csv", "buffer": b"item,ann,bob\n1,a,a\n2,b,a\n3,b,b\n"}
    open_page("agreement/upload/", team.curator)
    page.set_input_files("#files", file)
    expect(page.locator("#steps:not(.htmx-settling) #show")).to_be_visible()
    for name in ("ann", "bob"):
        page.locator(f"[name=raters][value={name}]").check()
    page.click("#show")
    expect(page.locator("#steps:not(.htmx-settling) #preview")).to_be_visible()
    text_input = page.locator("#steps [type=text]").first
    text_input.fill("My scheme")
    Session.objects.all().delete()
    page.click("#preview")
    expect(page.get_by_role("link", name="Log in in another tab")).to_be_visible()
    open_page("agreement/upload/", team.curator)
    expect(page.locator(".draft")).to_contain_text("labels.csv")
    page.set_input_files("#files", file)
    expect(page.locator("[name=raters]:checked")).to_have_count(2)
    page.click("#show")
    expect(text_input).to_have_value("My scheme")


def test_confirming_preview_deletes_draft_of_previous_form(page, team, open_page):
    open_page("import/", team.curator)
    record = {"question_id": 1, "question": "Q?", "answer": "higher", "evidence_certainty": "high"}
    content = jsonl(record | {"sources": {"1": {"title": "A trial"}}, "relevant_sources": ["1"]})
    page.set_input_files("[name=file]", {"name": "a.jsonl", "mimeType": "text/plain", "buffer": content})
    page.fill("[name=mapping]", "high=moderate")
    click_and_load(page, "Preview")
    assert count_drafts(page) == 1
    click_and_load(page, "Import")
    assert (team.project.packs.count(), count_drafts(page)) == (1, 0)
