"""Running a study in a real browser."""

from annotation.actions import adjudication, labelling
from tests.fixtures.team import PASSWORD, pack_record


def test_a_curator_writes_a_scheme_and_draws_a_subset(page, live_server, team, log_in, assert_accessible):
    from playwright.sync_api import expect

    team.load(pack_record(), pack_record("p2"))
    labelling.take_pack(team.ann)
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/schemes/")
    assert_accessible(page)

    page.get_by_role("link", name="New scheme").click()
    page.get_by_label("Name", exact=True).fill("Risk of bias")
    page.get_by_label("Question", exact=True).fill("How high is the risk?")
    for row, name in enumerate(["High", "Spare"]):
        page.get_by_label("Label's name").nth(row).fill(name)
    page.get_by_role("button", name="Add a label").click()
    page.keyboard.type("Low")
    page.get_by_label("Move up").last.press("Enter")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Remove").last.click()
    page.get_by_label("Guideline", exact=True).fill("Judge **each** domain.")
    expect(page.locator("#preview strong")).to_have_text("each")
    assert_accessible(page)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Risk of bias, version 1").click()
    expect(page.locator("h1")).to_contain_text("History")
    assert_accessible(page)
    assert list(team.project.schemes.get(key="risk_of_bias").names) == ["low", "high"]

    page.get_by_role("link", name="Rounds").click()
    page.get_by_role("link", name="Draw a subset", exact=True).click()
    page.get_by_label("Name").fill("Pilot")
    page.get_by_label("Items to draw").fill("7")
    seed = page.get_by_label("Seed").input_value()
    page.keyboard.press("Enter")
    expect(page.locator(".stat")).to_have_text("7 items")
    assert_accessible(page)
    page.get_by_role("button", name="Open the round").click()
    expect(page.locator("main")).to_contain_text(
        "Every item now needs 1 label, and those in an open subset need up to 2"
    )
    expect(page.locator("main")).to_contain_text(f"7 items, seed {seed}")
    assert_accessible(page)

    page.get_by_role("link", name="Progress").click()
    expect(page.get_by_role("button", name="Take back")).to_be_visible()
    assert_accessible(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Take back").click()
    expect(page.get_by_text("Nobody holds a pack")).to_be_visible()
    page.get_by_role("link", name="By pack").click()
    expect(page.get_by_text("Waiting for labels")).to_be_visible()
    assert_accessible(page)


def test_an_annotator_practises_by_keyboard(page, new_page, live_server, team, log_in, assert_accessible):
    from playwright.sync_api import expect

    team.load(pack_record())
    team.label(team.ann, c2="weak")
    team.label(team.bob, c2="weak")
    adjudication.accept_agreed(team.curator)
    curator = new_page(color_scheme="dark")
    log_in(curator, live_server.url, "curator", PASSWORD)
    curator.goto(f"{live_server.url}/projects/lab/practice/packs/")
    curator.get_by_role("button", name="Offer").click()
    expect(curator.get_by_role("button", name="Withdraw")).to_be_visible()
    assert_accessible(curator)

    log_in(page, live_server.url, "cat", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/practice/")
    page.get_by_role("button", name="Practise on this pack").click()
    expect(page.locator("#tally")).to_have_text("0 of 5 saved")
    assert_accessible(page)
    page.keyboard.type("11111")
    page.keyboard.press("Enter")
    expect(page.locator(".stat")).to_have_text("4 of 5")
    expect(page.locator("article").first).to_contain_text("Scale helps in clinics.")
    assert_accessible(page)

    curator.goto(f"{live_server.url}/projects/lab/practice/")
    expect(curator.locator("tbody")).to_contain_text("4 of 5")
    assert_accessible(curator)
