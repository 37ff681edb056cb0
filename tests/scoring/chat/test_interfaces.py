"""Endpoints, prompts and calls, through pages, the API and the command."""

import json

import pytest
from django.db import IntegrityError, transaction

from accounts.models import Event
from goldpack.cli import main
from scoring.models import Call, Endpoint, PromptVersion
from tests.fixtures.providers import error, truth_first
from tests.fixtures.releases import label_and_settle
from tests.fixtures.team import set_record

KEY = "sk-lab-0123456789"
API = "/api/v1/projects/lab"
FORM = {"name": "gpt", "provider": "openai", "model": "gpt-5", "concurrency": 8, "timeout": 60}
FORM |= {"max_output_tokens": 4000, "input_price": 1.25, "output_price": 10}
MINE = {"family": "judge", "version": "mine", "text": "{{question}} Which one? {{candidates}}"}


def test_only_a_site_admin_who_is_logged_in_manages_endpoints(team, provider):
    provider.register(open_to_tokens=True)
    provider.register("closed")
    curator = team.browser(team.curator)
    for address in ("/endpoints/", "/endpoints/new/", "/endpoints/mock/edit/", "/api/v1/endpoints/"):
        assert curator.get(address).status_code == 403
    for address in ("/endpoints/new/", "/endpoints/mock/test/", "/api/v1/endpoints/mock/test/"):
        assert curator.post(address, FORM).status_code == 403
    assert team.api(team.admin).post("/api/v1/endpoints/", FORM, format="json").status_code == 403
    usable = team.api(team.evaluator).get(f"{API}/endpoints/")
    assert [row["name"] for row in usable.json()["results"]] == ["mock"]
    assert provider.url not in usable.text


def test_the_form_registers_and_explains(team):
    admin = team.browser(team.admin)
    assert "Give both prices" in admin.post("/endpoints/new/", FORM | {"input_price": ""}).text
    pasted = admin.post("/endpoints/new/", FORM | {"key_variable": KEY}).text
    assert "not the key itself" in pasted and KEY not in pasted and "gpt-5" in pasted
    assert "needs a base URL" in admin.post("/endpoints/new/", FORM | {"provider": "azure"}).text
    assert admin.post("/endpoints/new/", FORM).status_code == 302
    assert "already an endpoint" in admin.post("/endpoints/new/", FORM).text
    assert admin.post("/endpoints/gpt/edit/", FORM | {"concurrency": 32}).status_code == 302
    assert Endpoint.objects.get().settings.limit == 32
    assert Event.objects.filter(action__startswith="endpoint.", user=team.admin.user).count() == 2


def test_an_endpoint_that_has_answered_keeps_its_model(team, release, provider, start_run):
    admin, entry = team.browser(team.admin), provider.settings(name="mock")
    assert admin.post("/api/v1/endpoints/", entry, "application/json").status_code == 201

    def change(**changes):
        return admin.put("/api/v1/endpoints/mock/", entry | changes, "application/json").status_code

    assert change(model="typo") == change() == 200
    start_run("judge", {"endpoint": "mock"})
    assert [change(model="other"), change(name="other"), change(model="\0"), change(timeout=5)] == [
        409,
        400,
        400,
        200,
    ]


def test_a_worker_makes_the_test_call_and_no_page_shows_the_key(team, provider, work, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    provider.register(key_variable="LAB_KEY")
    provider.queue(error(401, f"Wrong key: {KEY}"))
    admin = team.browser(team.admin)
    assert "No worker serves" in admin.post("/endpoints/mock/test/", follow=True).text
    assert not provider.calls
    work()
    shown = admin.get("/endpoints/").text
    assert "did not accept the key" in shown and KEY not in shown
    admin.post("/api/v1/endpoints/mock/test/")
    work()
    assert admin.get("/api/v1/endpoints/").json()[0]["check_state"] == "passed"


def test_the_command_adds_changes_tests_and_lists(db, provider, capsys):
    options = ["--provider", "compatible", "--model", "m", "--base-url", provider.url, "--temperature", "0"]
    main(["endpoint", "add", "lab", *options])
    main(["endpoint", "test", "lab"])
    main(["endpoint", "change", "lab", "--temperature", "", "--no-send-schema", "--retired"])
    main(["endpoint", "list"])
    assert "lab (retired)" in capsys.readouterr().out
    main(["endpoint", "list", "--json"])
    [entry] = json.loads(capsys.readouterr().out)
    assert (entry["temperature"], entry["send_schema"], entry["model"]) == (None, False, "m")
    assert provider.calls[0].body["temperature"] == 0
    with pytest.raises(SystemExit, match="own settings"):
        main(["endpoint", "change", "lab", "--api-key-env", "DATABASE_URL"])


def test_a_projects_own_prompt_is_checked_used_and_never_changed(team, release, provider, start_run):
    def add(**changes):
        return team.api(team.curator).post(f"{API}/prompts/", MINE | changes, format="json").status_code

    assert [add(text="{{gold}}"), add(text="\0"), add(family="x"), add(version="v1")] == [400, 400, 400, 409]
    assert [add(), add(text="{{question}} {{candidates}}")] == [201, 409]
    provider.register()
    [run] = start_run("judge", {"endpoint": "mock", "prompts": {"judge": "mine"}})
    assert "Which one?" in provider.calls[0].text and "mine" in run.name
    assert run.provenance["prompts"]["judge"] == MINE
    with pytest.raises(IntegrityError), transaction.atomic():
        PromptVersion.objects.update(text="Other")
    for member, project, authors in [
        (team.curator, "lab", [None, "curator"]),
        (team.outsider, "other", [None]),
    ]:
        listed = {
            each["family"]: each
            for each in team.api(member).get(f"/api/v1/projects/{project}/prompts/").json()
        }
        assert [each["author"] for each in listed["judge"]["versions"]] == authors


def test_calls_are_guarded_like_the_report(team, publish, provider, start_run):
    label_and_settle(team)
    team.load(*(set_record(f"x{n}") for n in range(30)))
    publish(hidden=True, dev_percent=30)
    provider.register(open_to_tokens=True)
    provider.respond = truth_first
    config = {"endpoint": "mock", "shuffles": 1}
    hidden, dev = (start_run("judge", config, actor=team.evaluator, split=split)[0] for split in ("", "dev"))

    def status(member, run, call=None):
        tail = f"{call.pk}/" if call else ""
        return team.api(member).get(f"{API}/runs/{run.pk}/calls/{tail}").status_code

    assert [status(team.evaluator, hidden), status(team.evaluator, hidden, hidden.calls.first())] == [
        403,
        403,
    ]
    assert [status(team.evaluator, dev), status(team.evaluator, dev, hidden.calls.first())] == [200, 404]
    assert [status(team.ann, dev), status(team.outsider, dev), status(team.curator, hidden)] == [
        403,
        404,
        200,
    ]
    whole = team.api(team.curator).get(f"{API}/runs/{dev.pk}/calls/{dev.calls.first().pk}/").json()
    assert whole["request"] in [call.body for call in provider.calls]


def test_the_judge_stands_in_one_table_with_the_logit_scores(team, release, provider, start_run, tiny_model):
    provider.register()
    provider.respond = truth_first
    start_run("logit", {"model": tiny_model}, actor=team.admin)
    [run] = start_run("judge", {"endpoint": "mock"})
    page = team.browser(team.curator).get(f"/projects/lab/runs/{run.pk}/")
    assert [each["key"] for each in page.context["ranking"]["systems"]] == [
        "nll",
        "raw",
        "judge",
        "pooled",
        "shortest",
    ]
    assert "Same first pick" in page.text


def test_a_replys_markup_stays_text(team, release, provider, start_run):
    provider.register()
    provider.respond = lambda call: "<script>alert(1)</script>"
    [run] = start_run("judge", {"endpoint": "mock", "shuffles": 1})
    client = team.browser(team.curator)
    for tail in ("", "calls/", f"calls/{Call.objects.first().pk}/"):
        page = client.get(f"/projects/lab/runs/{run.pk}/{tail}")
        assert page.status_code == 200 and "<script>alert" not in page.text
