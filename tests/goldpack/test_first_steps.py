"""What the pages tell someone who is new: the next step, and names in place of codes."""

import re
from pathlib import Path

from accounts.events import ACTIONS
from scoring.actions.runs import CONTROLS
from tests.fixtures.team import set_record

ROOT = Path(__file__).parents[2]


def next_steps(client, project="lab"):
    return re.findall(r'class="button primary"[^>]*>([^<]+)', client.get(f"/projects/{project}/").text)


def test_the_overview_leads_hypothesis_sets_to_a_release_and_a_run(team, publish):
    curator = team.browser(team.curator)
    assert next_steps(curator) == ["Import a file"]
    team.load(set_record())
    assert next_steps(curator) == ["Releases"]
    assert "0 packs" not in curator.get("/projects/lab/").text
    publish()
    assert next_steps(curator) == ["Runs"]


def test_a_chat_run_says_who_can_register_the_missing_model(team):
    address = "/projects/lab/runs/new/draft/"
    assert 'href="/endpoints/"' in team.browser(team.admin).get(address).text
    page = team.browser(team.curator).get(address).text
    assert "Ask a site admin" in page and "/endpoints/" not in page


def test_a_start_page_asks_only_where_there_is_a_choice(team, provider):
    provider.register()
    curator, address = team.browser(team.curator), "/projects/lab/runs/new/briefing/"
    form = curator.get(address).context["form"]
    assert form["endpoints"].initial == ["mock"]
    prompts = [field for field in form if field.name.startswith("prompt_")]
    assert prompts and all(field.is_hidden and field.value() == "v1" for field in prompts)
    provider.register("other")
    assert curator.get(address).context["form"]["endpoints"].initial == []


def test_only_a_curator_is_told_that_downloads_need_permission(team, publish):
    team.load(set_record())
    publish()
    for member, told in [(team.curator, True), (team.admin, False), (team.curator, True)]:
        assert team.browser(member).get("/projects/lab/runs/new/logit/").text.count("permission") == told


def test_the_audit_trail_has_names_and_words(team):
    team.evaluator.record("run.start", "A run")
    page = team.browser(team.admin).get("/projects/lab/events/").text
    assert "<td>outside job (token)</td>" in page and ">Started a run<" in page
    assert team.evaluator.user.username not in page


def test_every_recorded_action_has_its_wording():
    recorded = {f"run.{control}" for control in CONTROLS}
    for package in ("accounts", "annotation", "benchmark", "scoring"):
        for source in (ROOT / package).rglob("*.py"):
            recorded.update(re.findall(r'(?:\.record\(\s*|action=)"([\w.]+)"', source.read_text()))
    assert "pack.sign" in recorded and recorded <= ACTIONS.keys()
