"""After a withdrawal, every route is closed to evaluation tokens and warns curators."""

import io
import zipfile

import pytest

from benchmark.actions.publishing import withdraw_release
from goldpack.cli import main
from tests.goldpack.routes import all_rules
from tests.goldpack.world import World

REASON = "Zqx"
ATTRIBUTION = "?url=https://example.org&creator=Lab"
# The rows of World that are its release or derive from it.
DERIVED_ROWS = {"release", "judge", "logit", "briefing", "diagnostic", "strength", "submission"}
# Raw model traffic, which holds no gold or score, and the immutable file, whose name carries the mark.
PATHS_WITHOUT_WARNING = ("/calls/", "/units/", "/file/", "/changes-since/")


def read_body(response):
    body = response.getvalue()
    if not body.startswith(b"PK"):
        return body
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        return b"".join(archive.read(name) for name in archive.namelist())


@pytest.mark.slow
def test_withdraw_release_covers_every_route(team, work, provider, tiny_model, capsys):
    provider.register(open_to_tokens=True)
    world = World(team, work, provider, tiny_model)
    rows = world.rows_of(team.curator)
    reader = team.add("reader", "curator")
    token = team.api(world.evaluator)
    browser = team.browser(reader)
    rules = [rule for rule in all_rules() if rule.in_project and DERIVED_ROWS.intersection(rule.names)]
    token_rules = [rule for rule in rules if rule.is_api and "e" in rule.who]
    assert any("sets/one" in rule.place for rule in token_rules)
    for rule in token_rules:
        if rule.method == "GET":  # This also fills every cache.
            assert rule.call(token, rows).status_code == 200, rule.place

    withdraw_release(team.admin, world.release, REASON)

    statuses = {rule.place: rule.call(token, rows).status_code for rule in token_rules}
    assert {place: status for place, status in statuses.items() if status not in (400, 404)} == {}
    assert token.get("/api/v1/projects/lab/runs/").json()["results"] == []
    assert [each["version"] for each in token.get("/api/v1/projects/lab/releases/").json()["results"]] == [1]

    urls = [
        url + (ATTRIBUTION if "/croissant/" in url else "")
        for rule in rules
        if rule.method == "GET" and not any(path in rule.place for path in PATHS_WITHOUT_WARNING)
        for url in rule.addresses(rows)
        if "/cutoffs/csv/" not in url  # These runs have no cut-off, so it has no row.
    ]
    entries = f"first={rows['entry']}&second={rows['other_entry']}"
    urls += [f"/projects/lab/leaderboard/{page}?release=2&{entries}" for page in ("", "compare/", "missed/")]
    assert [url for url in urls if REASON.encode() not in read_body(browser.get(url))] == []

    for command in (
        ["release", "list"],
        ["run", "list"],
        ["run", "follow", rows["briefing"]],
        ["run", "compare", rows["logit"], "--format", "csv"],
        ["run", "compare", rows["logit"], "--json"],
        ["report", rows["briefing"]],
        ["report", rows["briefing"], "--format", "latex"],
    ):
        main([*map(str, command), "--project", "lab", "--as", "reader"])
        assert REASON in capsys.readouterr().out, command
