import codecs
import csv
import io
import json
import re
from argparse import ArgumentParser

import pytest

from accounts.errors import Refused
from goldpack.cli import main
from tests.fixtures.providers import fitting
from tests.fixtures.team import PASSWORD

API = "/api/v1/projects/lab/runs"
MOCK = {"endpoint": "mock"}
EVIL = "<script>alert(1)</script> & 50%"


def pack(number, size=4, abstract="Scores rose."):
    """The last conclusion is weak. Whatever says SECRET must never reach a model."""
    notes = {"scope": "SECRET", "missing": "SECRET", "evidence": [{"paper": "SECRET-a", "quote": "SECRET"}]}
    return {
        "id": f"SECRET/{number}",
        "question": f"Does scale help? ({number})",
        "details": {"note": "SECRET"},
        "papers": [
            {
                "id": "SECRET-a",
                "title": "A method",
                "abstract": abstract,
                "gold": {"role": "empirical_method"},
            },
            {"id": "SECRET-b", "title": f"A test {EVIL}", "gold": {"role": "aggregated_evidence"}},
        ],
        "conclusions": [
            {"id": f"SECRET{n}", "text": f"Finding {n} holds.", "papers": ["SECRET-a"], **notes}
            | {"gold": {"strength": "weak" if n == size - 1 else "moderate"}}
            for n in range(size)
        ],
        "gaps": [
            {"id": "g", "text": "SECRET", "type": "external_validation", "gold": {"relevance": "relevant"}}
        ],
    }


def model(call):
    """Right on two labels. Four lose finding 0, signals lose finding 1, and the policy loses finding 2."""
    fields, data = call.schema["properties"], call.data
    if "label" in fields:
        number = int(data["statement"].split()[1])
        lost = (len(fields["label"]["enum"]) == 4) + any(name.startswith("signals") for name in data)
        return {"label": "uncertain" if number < lost else "weak" if number == 3 else "moderate"}
    reply = fitting(call.schema)
    if "roles" in fields:
        papers = reply["roles"]
        reply["roles"] = {
            p: "empirical_method" if "method" in data[p] else "evaluation_resource" for p in papers
        }
    if "claims" in fields:
        doubted = [name for name in reply["claims"] if "Finding 3" not in data[name]]
        for name, claim in reply["claims"].items():
            claim |= {"supporting": ["P1"], "contesting": [] if name in doubted else ["P2"]}
        gap = {"text": EVIL, "type": "external_validation", "severity": "low", "conclusions": doubted}
        reply |= {"gaps": [gap], "mismatches": []}
    return reply


@pytest.fixture
def study(team, publish, provider):
    def make(packs=2, options=None, **fields):
        provider.respond = model
        team.load(*(pack(number, **fields) for number in range(packs)))
        return publish(**options or {})

    provider.register(open_to_tokens=True)
    return make


def values(row, part):
    return [row[step][part]["value"] for step in ("label_space", "signals", "policy", "gap")]


def test_an_estimate_from_a_sample_covers_every_part_of_a_pack(team, study, monkeypatch):
    study(packs=8)
    monkeypatch.setattr("scoring.chat.estimate.SAMPLE", 10)  # Every fourth unit, and a pack has four.
    request = {"kind": "briefing", "configs": [MOCK]}
    [forecast] = team.api(team.curator).post(f"{API}/forecast/", request, format="json").json()
    assert "About 64 calls" in forecast["text"]


@pytest.mark.slow
def test_one_action_gives_planted_effects_back_for_each_model(team, study, provider, work):
    study(packs=6)
    provider.register("oracle", model="oracle")

    def respond(call):
        reply = model(call)
        is_weak = "Finding 3" in call.data.get("statement", "")
        knows = call.body["model"] == "oracle" and "label" in reply
        return {"label": "weak" if is_weak else "moderate"} if knows else reply

    provider.respond, api = respond, team.api(team.curator)
    request = {"kind": "diagnostic", "configs": [MOCK, {"endpoint": "oracle"}]}
    assert "About 156 calls" in api.post(f"{API}/forecast/", request, format="json").json()[0]["text"]
    first = api.post(f"{API}/", request, format="json").json()["runs"][0]["id"]
    work()

    report = api.get(f"{API}/{first}/analysis/").json()
    assert len(provider.calls) == 2 * 156
    assert not any("SECRET" in call.text for call in provider.calls)
    assert [row["prompt"] for row in report["splits"]] == ["v1_unbiased"] * 3 + ["v2_calbrief_aligned"] * 3
    mock, oracle, pooled = report["splits"][:3]
    assert values(mock, "difference") == [0.25, 0.25, 0.25, 0.75]
    assert values(mock, "share") == pytest.approx([1 / 3, 1 / 3, 1 / 3, 1])
    assert values(oracle, "share") == [0, 0, 1, 1]
    assert values(pooled, "difference") == [0.125, 0.125, 0.5, 0.75]
    assert (mock["signals"]["p"], oracle["signals"]["p"]) == pytest.approx((1 / 32, 1), abs=0.005)
    by_item = api.get(f"{API}/{first}/analysis/?resample=items").json()
    assert by_item["resampled"] == "items" and by_item["splits"][0]["gap"]["p"] < 0.001
    row = next(row for row in report["systems"] if row["key"] == "signals:v1_unbiased")
    ways = [row, row["folded_to_weak"], row["folded_to_moderate"]]
    assert [way["accuracy"]["value"] for way in ways] == [0.5, 0.5, 1]
    assert [row["difference"]["value"] for row in report["policies"]] == [0.75, 0.75, 0]
    table = list(csv.DictReader(io.StringIO(api.get(f"{API}/{first}/analysis/tables/split/csv/").text)))
    assert (table[0]["Part"], table[0]["Accuracy lost"]) == ("Label space", "0.25")
    for_excel = team.browser(team.curator).get(f"/projects/lab/runs/{first}/analysis/tables/split/csv/")
    assert for_excel.content.startswith(codecs.BOM_UTF8 + b"Model")
    assert r"v1\_unbiased" in api.get(f"{API}/{first}/analysis/tables/scores/latex/").text
    assert "oracle: policy" in api.get(f"{API}/{first}/analysis/charts/split-v1_unbiased/").text


def test_an_invalid_reply_is_no_answer_and_only_it_is_asked_again(team, study, provider, start_run, work):
    from scoring.actions.runs import retry_errors

    study()

    def stumbling(call):
        here = "(0)" in call.data["question"] and "Finding 0" in call.data.get("statement", "")
        return {"label": "strong"} if here and "signals from" in call.text else model(call)

    provider.respond = stumbling
    [run] = start_run("diagnostic", MOCK | {"versions": ["v1_unbiased"]})
    assert [row["answered"] for row in run.report["systems"]] == [8, 8, 7, 8, 8]
    assert run.report["splits"][0]["answered"] == 7
    assert run.report["splits"][0]["label_space"]["difference"]["value"] == pytest.approx(1 / 7)
    assert run.units.filter(outcome="invalid").count() == 1

    provider.respond, before = model, len(provider.calls)
    retry_errors(team.curator, run)
    work()
    run.refresh_from_db()
    assert (len(provider.calls) - before, run.report["splits"][0]["answered"]) == (1, 8)


def test_every_method_is_scored_and_a_missing_output_is_not_zero(team, study, provider, start_run, capsys):
    from annotation.models import Decision
    from goldpack.commands import report as command

    study()
    decisions = Decision.objects.count()
    [run] = start_run("briefing", MOCK)
    rows = {row["key"]: row for row in run.report["systems"]}
    assert len(rows) == 8 and len(provider.calls) == 2 * 8
    assert not any("SECRET" in call.text for call in provider.calls)
    assert [key for key, row in rows.items() if not row["roles"]] == [
        "role_agnostic",
        "direct",
        "always_moderate",
    ]
    assert [key for key, row in rows.items() if not row["gap_relevance"]] == ["direct", "always_moderate"]
    figures = ("gap_relevance", "accuracy", "macro_f1", "unsupported_inference")
    assert [rows["calbrief"][name]["value"] for name in figures] == [0, 0.25, 0.5, None]
    assert rows["calbrief"]["roles"]["accuracy"]["value"] == 0.5
    assert [rows["always_moderate"][name]["value"] for name in figures[1:]] == pytest.approx(
        [0.75, 3 / 7, 0.25]
    )
    assert run.predictions.get(scheme="strength", key="calbrief").answers["SECRET/0/SECRET0"] == "uncertain"
    assert run.predictions.filter(scheme="role").count() == 2
    assert Decision.objects.count() == decisions

    def printed(*options):
        command.add_arguments(parser := ArgumentParser())
        command.run(parser.parse_args([str(run.pk), "--project", "lab", *options]))
        return capsys.readouterr().out

    assert re.search(r"Always moderate +8 of 8 +N/A +N/A +0.750", printed())
    assert "Direct briefing & 8 of 8 & N/A & N/A" in printed("--format", "latex")
    conclusion = next(
        each for each in json.loads(printed("--pack", "SECRET/1"))["conclusions"] if "0" in each["id"]
    )
    answer = next(each for each in conclusion["answers"] if each["system"] == "CalBrief")
    assert answer["verdict"]["rule"].startswith("2.") and EVIL in answer["verdict"]["evidence"][0]
    assert answer["reworded"] == "Some text."


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["briefing", "diagnostic", "strength"])
def test_following_a_run_prints_its_first_table(study, start_run, capsys, kind):
    study()
    [run] = start_run(kind, MOCK)
    main(["run", "follow", str(run.pk), "--project", "lab"])
    shown = capsys.readouterr().out
    assert f"goldpack report {run.pk}" in shown and "8 of 8" in shown and "{" not in shown


def test_a_long_pack_is_shortened_alike_for_every_condition_and_says_so(study, provider, start_run):
    study(packs=1, size=1, abstract="Scores rose a little. " * 2000)
    provider.register("short", context_tokens=4096)
    provider.register("tiny", context_tokens=1024)
    short, tiny = start_run("diagnostic", {"endpoint": "short"}, {"endpoint": "tiny"})
    [shortened] = short.report["shortened"]
    assert shortened["paper"] == "SECRET-a" and 0 < shortened["kept"] < 0.3
    assert len({(call.data["P1"], call.data["P2"]) for call in provider.calls}) == 1
    assert {row["answered"] for row in short.report["systems"]} == {1}
    assert {row["accuracy"]["value"] for row in tiny.report["systems"]} == {None}
    assert "does not fit" in tiny.units.first().message


def test_the_judge_is_one_more_rater(release, provider, start_run):
    provider.register()
    provider.respond = lambda call: {"label": "weak" if "clinics" in call.data["statement"] else "moderate"}
    [run] = start_run("strength", MOCK)
    pairs = [
        (row["raters"][0] == "The judge", row["n"], row["cohen_kappa"]["value"])
        for row in run.report["raters"]
    ]
    assert sorted(pairs) == [(False, 4, 0.5), (True, 4, 0.5), (True, 4, 1)]
    with pytest.raises(Refused, match="Only a local model"):
        start_run("strength", MOCK | {"probabilities": True})
    with pytest.raises(Refused, match="Choose from role, strength"):
        start_run("strength", MOCK | {"scheme": "certainty"})


def test_medevidence_is_judged_on_its_four_levels(team, shared, publish, provider, start_run):
    lines = (shared / "packs/medevidence.jsonl").read_text().split("\n")[:12]
    team.load(*map(json.loads, lines))
    publish()
    provider.register()
    [run] = start_run("strength", MOCK)
    assert provider.calls[0].schema["properties"]["label"]["enum"] == ["high", "moderate", "low", "very_low"]
    assert run.predictions.get().scheme == "certainty"
    assert run.predictions.get().answered == len(provider.calls) > 0
    with pytest.raises(Refused, match="use the strength judge"):
        start_run("diagnostic", MOCK)


@pytest.mark.slow
def test_label_probabilities_come_from_a_local_model(team, study, tiny_chat_model, start_run):
    from scoring.actions.endpoints import EndpointEntry, register_endpoint

    study(size=2)
    register_endpoint(None, EndpointEntry(name="tiny", provider="local", model=str(tiny_chat_model)))
    [run] = start_run("strength", {"endpoint": "tiny", "probabilities": True})
    found = run.report["calibration"]
    assert found["n"] == found["threshold"]["answered"] == sum(each["n"] for each in found["bins"]) == 4
    assert found["brier_of_base_rates"]["value"] == 0.25
    text = team.browser(team.curator).get(f"/projects/lab/runs/{run.pk}/").text
    assert "Reliability diagram" in text and "Threshold fitted on the other packs" in text


def test_a_hidden_split_gives_totals_only_and_a_labeller_stays_blind(team, study, start_run):
    study(size=1, options={"hidden": True})
    [run] = start_run("diagnostic", MOCK, actor=team.evaluator)
    assert set(run.public) == {"systems", "papers_shortened"} and "SECRET" not in json.dumps(run.public)
    labeller = team.add("lee", "curator", labels=True)
    for path in ("analysis/", "analysis/tables/rules/csv/", "packs/one/?id=SECRET/0"):
        statuses = [
            team.api(who).get(f"{API}/{run.pk}/{path}").status_code
            for who in (team.evaluator, labeller, team.admin)
        ]
        assert statuses == [403, 403, 200]


def test_from_the_forms_to_a_graph(page, live_server, study, work, log_in, assert_accessible):
    from playwright.sync_api import expect

    study(packs=3)
    log_in(page, live_server.url, "admin", PASSWORD)
    for kind in ("strength", "diagnostic", "briefing"):
        page.goto(f"{live_server.url}/projects/lab/runs/new/{kind}/")
        page.get_by_label("mock (").check()
        page.get_by_role("button", name="Estimate").click()
        assert_accessible(page)
        page.get_by_role("button", name="Start").click()
        page.wait_for_url(re.compile(r"runs/\d+/"))
        work()
        page.reload()
        assert_accessible(page)
    page.get_by_role("link", name="Does scale help? (1)").click()
    expect(page.locator(".graph svg")).to_contain_text(EVIL)
    expect(page.get_by_text("Rule 2. A gap matches its scope")).to_have_count(3)
    assert_accessible(page)
