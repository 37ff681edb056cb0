import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.formats.files import InputFile
from benchmark.item_ids import count_collisions, format_item_id
from scoring.leaderboard.predictions import read_predictions
from scoring.models import Prediction
from tests.fixtures.team import pack_record
from tests.scoring.leaderboard.helpers import API, submit, value

# Pack id, subject id, gold label and item id.
ITEMS = [
    ("a/b", "c", "moderate", "a%2Fb:c"),
    ("a", "b/c", "weak", "a:b%2Fc"),
    ("10.1000/x", "c/1", "weak", "10.1000/x/c/1"),
]
KEYS = st.text("a/:%2F", min_size=1, max_size=3)


@pytest.fixture
def colliding_team(team):
    for pack_id, subject_id, label, _ in ITEMS:
        conclusion = {"id": subject_id, "text": f"It is {label}.", "gold": {"strength": label}}
        team.load(pack_record(pack_id, conclusions=[conclusion]))
    return team


@pytest.fixture
def oracle(provider):
    provider.register()
    provider.respond = lambda call: {"label": "weak" if "weak" in call.data["statement"] else "moderate"}
    return {"endpoint": "mock"}


def get_standings(team, release):
    response = team.api(team.curator).get(f"{API}releases/{release.pk}/leaderboard/?task=strength")
    return {row["name"]: row for row in response.json()["results"]}


@given(st.sets(st.tuples(KEYS, KEYS), max_size=30))
def test_format_item_id_is_injective_and_escapes_only_collisions(pairs):
    pairs |= {("a/a", "a"), ("a", "a/a")}
    collisions = count_collisions((*pair, "strength") for pair in pairs)
    item_ids = [format_item_id(*pair, "strength", collisions) for pair in pairs]
    joined_ids = ["/".join(pair) for pair in pairs]
    assert len(set(item_ids)) == len(pairs)
    for item_id, joined_id in zip(item_ids, joined_ids, strict=True):
        assert (item_id == joined_id) == (joined_ids.count(joined_id) == 1)


def test_submission_distinguishes_colliding_items(colliding_team, publish):
    publish()
    client = colliding_team.api(colliding_team.evaluator)
    by_pair = [{"pack": pack, "id": subject, "label": label} for pack, subject, label, _ in ITEMS]
    by_item_id = [{"id": item_id, "label": label} for _, _, label, item_id in ITEMS]
    for rows in (by_pair, by_item_id):
        assert value(submit(client, rows, task="strength"), "accuracy") == 1

    response = submit(client, [{"id": "a/b/c", "label": "weak"}, by_item_id[2]], task="strength")
    assert response.status_code == 400
    assert "use a%2Fb:c and a:b%2Fc" in response.text


@pytest.mark.parametrize("hidden", [False, True])
def test_submission_accepts_joined_id_unique_in_split(colliding_team, publish, hidden):
    from benchmark.format import Splits

    def separates_packs(seed):
        splits = Splits(seed=seed, dev_percent=50)
        return [splits.of(pack_id) for pack_id, *_ in ITEMS] == ["dev", "test", "test"]

    publish(seed=next(filter(separates_packs, range(100))), dev_percent=50, hidden=hidden)
    client = colliding_team.api(colliding_team.evaluator)
    response = submit(client, [{"id": "a/b/c", "label": "moderate"}], task="strength", split="dev")
    assert value(response, "accuracy") == 1


def test_run_scores_colliding_items_separately(colliding_team, publish, oracle, start_run):
    release = publish()
    [limited_run] = start_run("strength", oracle, limit=2)
    [run] = start_run("strength", oracle)
    answers = run.predictions.get().answers
    assert answers == {item_id: label for _, _, label, item_id in ITEMS}
    assert limited_run.predictions.get().answers.items() < answers.items()
    assert run.report["systems"][0]["asked"] == 3
    limited_run.predictions.all().delete()
    assert get_standings(colliding_team, release)[run.name]["metrics"]["accuracy"]["value"] == 1


def test_leaderboard_compares_prediction_stored_with_joined_ids(colliding_team, publish):
    release = publish()
    client = colliding_team.api(colliding_team.curator)
    rows = [{"id": item_id, "label": label} for _, _, label, item_id in ITEMS]
    for name in ("old", "new"):
        submit(client, rows, name=name, task="strength")
    Prediction.objects.filter(name="old").update(answers={"a/b/c": "weak", "10.1000/x/c/1": "weak"})

    standings = get_standings(colliding_team, release)
    assert standings["old"]["answered"] == 3
    query = {"task": "strength", "first": standings["new"]["id"], "second": standings["old"]["id"]}
    comparison = client.get(f"{API}releases/{release.pk}/leaderboard/compare/", query).json()
    assert comparison["outcomes"] == {"first": 1, "second": 0, "both": 2, "neither": 0}


def test_read_predictions_keeps_displayed_workbook_id():
    workbook = openpyxl.Workbook()
    workbook.active.append(["pack", "id", "label"])
    workbook.active.append([7, 1.1, "weak"])
    workbook.active["A2"].number_format = "000"
    workbook.active["B2"].number_format = "0.00"
    stream = io.BytesIO()
    workbook.save(stream)
    rows = read_predictions(InputFile("labels.xlsx", stream.getvalue()))
    assert rows == [{"pack": "007", "id": "1.10", "label": "weak"}]
