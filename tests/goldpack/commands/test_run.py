import pytest

from goldpack.cli import main
from tests.scoring.leaderboard.conftest import fill
from tests.scoring.leaderboard.helpers import labels, rankings, submit


@pytest.mark.parametrize("second", ["on another split", "of another task"])
def test_following_runs_that_share_no_table_prints_the_totals_of_each(team, publish, capsys, second):
    fill(team)
    content, api = publish(dev_percent=25).content(), team.api(team.curator)
    runs = [submit(api, rankings(content, split="dev"), "one", split="dev")]
    if second == "on another split":
        runs.append(submit(api, rankings(content, split="test"), "other", split="test"))
    else:
        runs.append(submit(api, labels(content), "other", task="strength"))
    main(["run", "follow", *(str(run.json()["id"]) for run in runs), "--project", "lab"])
    assert capsys.readouterr().out.count('"metrics"') == 2


def test_following_an_audit_prints_its_tables_unless_they_tell_hidden_answers(team, start_run, capsys):
    fill(team)
    [run] = start_run("audit", {})
    main(["run", "follow", str(run.pk), "--project", "lab"])
    assert "Shortest first" in capsys.readouterr().out
    team.add("blind", "curator", labels=True)
    main(["run", "follow", str(run.pk), "--project", "lab", "--as", "blind"])
    shown = capsys.readouterr().out
    assert "withheld" in shown and "Shortest first" not in shown
