from tests.fixtures.providers import truth_first
from tests.fixtures.team import PASSWORD, set_record


def test_from_registering_a_model_to_reading_its_calls(
    page, live_server, log_in, assert_accessible, team, publish, provider, work
):
    more = [{"text": f"Some other cause, number {n}."} for n in range(4)]
    team.load(*(set_record(f"s{n}", candidates=set_record()["candidates"] + more) for n in range(8)))
    publish()
    provider.respond = truth_first
    log_in(page, live_server.url, "admin", PASSWORD)

    page.goto(f"{live_server.url}/endpoints/")
    assert_accessible(page)
    page.get_by_role("link", name="Register a model").click()
    page.get_by_label("Provider").select_option("compatible")
    entry = {
        "Name": "lab",
        "Model": "qwen",
        "Base URL": provider.url,
        "Input price": "2.5",
        "Output price": "10",
    }
    for label, value in entry.items():
        page.get_by_label(label, exact=True).fill(value)
    assert_accessible(page)
    page.get_by_role("button", name="Register").click()
    provider.queue({"status": "ready"}, "I would rather not say.")
    page.get_by_role("button", name="Test lab").click()
    page.get_by_text("waiting", exact=True).wait_for()
    work()
    page.get_by_text("passed").wait_for()
    assert_accessible(page)

    page.goto(f"{live_server.url}/projects/lab/prompts/")
    assert_accessible(page)
    page.get_by_role("link", name="Hypothesis judge").click()
    page.get_by_label("Name of the new version").fill("mine")
    page.get_by_role("button", name="Save the version").click()
    assert_accessible(page)

    page.goto(f"{live_server.url}/projects/lab/runs/new/judge/")
    page.get_by_label("lab (OpenAI-compatible server, qwen)").check()
    page.get_by_label("Prompt: Hypothesis judge").select_option("mine")
    page.get_by_role("button", name="Estimate").click()
    page.get_by_text("About 24 calls").wait_for()
    assert_accessible(page)
    page.get_by_role("button", name="Start").click()
    page.get_by_role("link", name="Calls").wait_for()
    work()
    page.get_by_text("Same first pick").wait_for()
    assert_accessible(page)

    page.get_by_role("link", name="Calls").click()
    assert_accessible(page)
    page.get_by_role("link", name="Invalid (1)").click()
    page.get_by_role("link", name="s0 #1").click()
    assert page.get_by_text("I would rather not say.").first.is_visible()
    assert_accessible(page)


def test_run_page_resumes_with_higher_token_budget(page, live_server, log_in, release, provider, work):
    provider.register()
    provider.respond = truth_first
    log_in(page, live_server.url, "admin", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/runs/new/judge/")
    page.get_by_label("Token budget").fill("7000")
    page.get_by_role("button", name="Estimate").click()
    page.get_by_text("token budget of 7,000").wait_for()
    page.get_by_role("button", name="Start").click()
    page.get_by_role("link", name="Calls").wait_for()
    work()
    page.get_by_role("button", name="Resume").wait_for()
    assert page.get_by_label("Token budget").input_value() == "7000"
    page.get_by_label("Token budget").fill("50000")
    with page.expect_navigation():
        page.get_by_role("button", name="Resume").click()
    work()
    page.get_by_text("Same first pick").wait_for()
    assert len(provider.calls) == 9
