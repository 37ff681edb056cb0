"""Content-free systems, and runs that an earlier version stored."""

import csv
import io
from typing import get_args

import pytest

from annotation.formats.content import GapType
from scoring.actions.runs import resummarise
from scoring.calbrief.tables import OUTDATED_RENDERING, OUTDATED_REPORT, list_notices
from tests.fixtures.providers import fitting

MOCK = {"endpoint": "mock"}


def get_table(team, run, name):
    response = team.api(team.curator).get(f"/api/v1/projects/lab/runs/{run.pk}/analysis/tables/{name}/csv/")
    return list(csv.DictReader(io.StringIO(response.text)))


def test_briefing_gives_content_free_system_no_credit(release, provider, start_run):
    def respond(call):
        reply = fitting(call.schema)
        reply["gaps"] = [
            {"text": "Banana.", "type": gap_type, "severity": "low", "conclusions": []}
            for gap_type in get_args(GapType)
        ]
        for finding in reply["conclusions"].values():
            finding |= {"strength": "moderate", "unsupported_inference": True}
        return reply

    provider.register()
    provider.respond = respond
    [run] = start_run("briefing", MOCK | {"methods": ["structured"]})
    system, baseline = run.report["systems"]
    assert system["gap_relevance"]["value"] == 0
    assert system["unsupported_inference"]["value"] is None
    assert system["accuracy"] == baseline["accuracy"]
    assert baseline["unsupported_inference"]["value"] == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["briefing", "diagnostic"])
def test_version_1_report_renders_and_can_be_recomputed(team, release, provider, start_run, work, kind):
    provider.register()
    [run] = start_run(kind, MOCK)
    assert list_notices(run.report) == []
    del run.report["report_version"], run.report["rendering_version"]
    for row in run.report["policies"]:
        del row["corrected_p"]
    run.save()
    for unit in run.units.all():
        del unit.input["rendering_version"]
        unit.save()

    page = team.browser(team.curator).get(f"/projects/lab/runs/{run.pk}/")
    assert page.context["notices"] == [OUTDATED_REPORT, OUTDATED_RENDERING]
    assert {row["Corrected p"] for row in get_table(team, run, "policies")} == {"N/A"}

    call_count = len(provider.calls)
    resummarise(team.curator, run)
    work()
    run.refresh_from_db()
    assert list_notices(run.report) == [OUTDATED_RENDERING]
    assert "N/A" not in {row["Corrected p"] for row in get_table(team, run, "policies")}
    assert len(provider.calls) == call_count
