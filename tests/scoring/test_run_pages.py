import re

from tests.fixtures.team import PASSWORD, set_record


def test_from_the_form_to_a_shaded_set(
    page, live_server, team, publish, work, tiny_model, other_tiny_model, log_in, assert_accessible
):
    from playwright.sync_api import expect

    candidates = [{"text": "<b>Yeast</b> makes gas.", "is_gold": True}, {"text": "Salt swells."}]
    team.load(
        *(
            set_record(f"s/{n} &", discipline="AB"[n % 2], date="2022-01-01", candidates=candidates)
            for n in range(4)
        )
    )
    publish()
    log_in(page, live_server.url, "admin", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/runs/")
    assert_accessible(page)
    page.get_by_role("link", name="Logit scoring").click()
    assert_accessible(page)
    page.get_by_label("Models").fill(f"{tiny_model} 2021-01-01\n{other_tiny_model}")
    page.get_by_role("button", name="Start").click()
    grid = page.url
    page.get_by_role("link", name=re.compile("tiny-llama")).click()
    expect(page.get_by_text("No worker serves")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("Queued")).to_be_visible()

    work()
    page.get_by_role("link", name="Open the sets one by one").click()  # It appears without a reload.
    assert_accessible(page)
    page.get_by_role("link", name="(s/2 &)").click()
    expect(page.locator(".candidate.true .tokens")).to_have_text("<b>Yeast</b> makes gas.")
    assert_accessible(page)

    page.goto(grid)
    page.get_by_role("button", name="Compare the ticked runs").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("2 runs on version 1")
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as SVG").first.click()
    assert "tiny-gemma" in download.value.path().read_text()
