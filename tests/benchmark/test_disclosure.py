"""Counting the hidden items whose gold another version gave out."""

import io
import zipfile

import pytest
from django.db import transaction

from accounts.errors import Refused
from annotation.actions.adjudication import accept_agreed
from annotation.actions.editing import archive_pack
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.importing.changes import OnConflict
from benchmark.actions.publishing import withdraw_release
from benchmark.disclosure.matching import build_index, find_disclosed_items
from benchmark.format import DisclosedItem, Splits
from benchmark.models import ItemIndex, SplitDisclosure
from benchmark.reading import from_bundle
from benchmark.verification import verify
from goldpack.cli import main
from tests.fixtures.team import jsonl, pack_record, set_record
from tests.scoring.leaderboard.helpers import API, rankings, submit

PAGES = "/projects/lab/"


def make_set(key="s", question="Why?", texts="ABCD", true_index=0):
    candidates = [{"text": text, "is_gold": index == true_index} for index, text in enumerate(texts)]
    return {"id": key, "question": question, "candidates": candidates}


def make_pack(key="p", question="Does it?", label="weak", papers=("T1", "T2"), **conclusions):
    return {
        "id": key,
        "question": question,
        "papers": [{"id": title, "title": title, "gold": {"role": "other"}} for title in papers],
        "conclusions": [
            {"id": name, "text": text, "gold": {"strength": label}} for name, text in conclusions.items()
        ],
    }


def match(hidden_records, open_records):
    def index_records(records, *, is_hidden):
        benchmark = from_bundle(read_bundle(InputFile("data.jsonl", jsonl(*records))))
        benchmark.splits = Splits(hidden=is_hidden)
        return build_index(benchmark)

    target = index_records(hidden_records, is_hidden=True)
    return find_disclosed_items(target, index_records(open_records, is_hidden=False))


@pytest.mark.parametrize(
    ("hidden_set", "expected"),
    [
        pytest.param(make_set("renamed", "ＷＨＹ？", "dcba"), True, id="renamed and reordered"),
        pytest.param(make_set("renamed", "How come?"), True, id="renamed and reworded"),
        pytest.param(make_set("renamed", texts="AXYZ"), True, id="new distractors"),
        pytest.param(make_set(texts="XBCD"), True, id="true candidate reworded"),
        pytest.param(make_set(true_index=1), True, id="gold corrected"),
        pytest.param(make_set(question="When?", texts="WXYZ"), False, id="id reused"),
        pytest.param(make_set("new", "When?", "WXYA"), False, id="true candidate reused as distractor"),
    ],
)
def test_find_disclosed_items_matches_sets(hidden_set, expected):
    assert bool(match([hidden_set], [make_set()])) is expected


def test_find_disclosed_items_ignores_common_candidates():
    open_sets = [make_set(f"s{number}", f"Is {number} odd?", ["Yes", "No"]) for number in (1, 2)]
    hidden_sets = [make_set("x", "Is 3 odd?", ["Yes", "No"]), make_set("y", "Is 1 odd?", ["Yes", "No"])]
    assert match(hidden_sets, open_sets) == {DisclosedItem("y")}


@pytest.mark.parametrize(
    ("hidden_pack", "expected_subjects"),
    [
        pytest.param(make_pack("renamed", x="One.", y="New."), {"T1", "T2", "x"}, id="renamed"),
        pytest.param(make_pack(c1="One, with a typo fixed."), {"T1", "T2", "c1"}, id="reworded"),
        pytest.param(make_pack(c1="New.", c2="One."), {"T1", "T2", "c2"}, id="renumbered"),
        pytest.param(make_pack(label="moderate", c1="One."), {"T1", "T2", "c1"}, id="gold corrected"),
        pytest.param(make_pack("new", "Other?", c1="New."), set(), id="same papers in another pack"),
        pytest.param(make_pack(question="Other?", papers=["T3"], c1="New."), set(), id="id reused"),
    ],
)
def test_find_disclosed_items_matches_pack_items(hidden_pack, expected_subjects):
    assert {item.subject for item in match([hidden_pack], [make_pack(c1="One.")])} == expected_subjects


@pytest.fixture
def withdrawn(release, team):
    """Version 1 was open, with 10 gold labels and 3 sets. The project has since gained a set."""
    withdraw_release(team.admin, release, "It should have been hidden.")
    team.load(set_record("s4"))
    return release


@pytest.mark.slow
def test_disclosure_shows_before_and_after_publishing(withdrawn, team, publish, saved, tmp_path, capsys):
    browser = team.browser(team.admin)
    token = team.api(team.evaluator)
    assert browser.get(f"{PAGES}releases/new/").text.count("13 of 14 items") == 2  # Notice and checkbox.
    assert (
        browser.get(f"{API}releases/next/?disclosure=true").json()["disclosure"]["test_disclosed_count"] == 13
    )

    hidden = publish(hidden=True)
    expected = {"item_count": 14, "disclosed_count": 13, "versions": [1]}
    public = verify(saved(hidden, public=True))
    assert public.disclosure.model_dump() == expected
    assert token.get(f"{API}releases/{hidden.pk}/").json()["disclosure"] == expected
    assert DisclosedItem("p1", "c2", "strength") in verify(saved(hidden)).disclosure.items

    warning = "only partly hidden: the gold or labels of 13 of its 14 items"
    run = submit(token, rankings(public))
    assert warning in run.text
    assert warning in token.get(f"{API}releases/{hidden.pk}/leaderboard/").text
    for page in (f"releases/{hidden.pk}/", "leaderboard/", f"runs/{run.json()['id']}/"):
        assert warning in browser.get(PAGES + page).text
    assert "hidden test split" not in browser.get(f"{PAGES}releases/").text
    export = token.get(f"{API}releases/{hidden.pk}/exports/csv/").getvalue()
    with zipfile.ZipFile(io.BytesIO(export)) as archive:
        assert warning in archive.read("README.md").decode()
    main(["export", str(saved(hidden, public=True)), "--format", "csv", "--out", str(tmp_path / "out")])
    assert warning in (tmp_path / "out/README.md").read_text()
    main(["verify", str(saved(hidden))])
    assert warning in capsys.readouterr().out


def test_verify_rejects_wrong_disclosed_count(withdrawn, publish, saved):
    path = saved(publish(hidden=True), lambda raw: raw["disclosure"].update(disclosed_count=0))
    with pytest.raises(Refused) as error:
        verify(path)
    assert error.value.details[0].startswith("disclosure:")


def test_disclosure_covers_releases_from_before_upgrade(withdrawn, team, publish):
    hidden = publish(hidden=True)
    SplitDisclosure.objects.all().delete()
    ItemIndex.objects.all().delete()
    response = team.api(team.evaluator).get(f"{API}releases/{hidden.pk}/")
    assert response.json()["disclosure"]["disclosed_count"] == 13


def test_disclosure_counts_raw_labels_without_gold(team, publish):
    team.load(pack_record(), set_record())
    team.label(team.ann)
    team.label(team.bob)
    withdraw_release(team.admin, publish(), "Too early.")
    accept_agreed(team.curator)
    assert publish(hidden=True).content().disclosure.disclosed_count == 6


def test_disclosure_grows_when_later_version_opens_renamed_set(team, publish):
    splits = Splits(dev_percent=50, hidden=True)
    keys = [f"k{number}" for number in range(20)]
    test_key, other_test_key, *_ = (key for key in keys if splits.of(key) == "test")
    dev_key = next(key for key in keys if splits.of(key) == "dev")
    team.load(make_set(test_key), make_set(other_test_key, "When?", "WXYZ"))
    first = publish(**splits.model_dump())
    assert first.content().disclosure.disclosed_count == 0
    archive_pack(team.curator, team.pack(test_key), archived=True)
    team.load(make_set(dev_key))
    publish()
    token = team.api(team.evaluator)
    expected = {"item_count": 2, "disclosed_count": 1, "versions": [2]}
    assert token.get(f"{API}releases/{first.pk}/").json()["disclosure"] == expected


def test_disclosure_does_not_depend_on_hidden_gold(team, publish):
    team.load(make_set(), make_pack(c1="One."))
    withdraw_release(team.admin, publish(), "Leaked.")
    disclosures = []
    for true_index, label in enumerate(["weak", "moderate"]):
        with transaction.atomic():
            records = [make_set("s2", true_index=true_index), make_pack("p2", label=label, c1="One.")]
            for key in ("s", "p"):
                archive_pack(team.curator, team.pack(key), archived=True)
            team.load(*records, on_conflict=OnConflict.UPDATE)
            disclosures.append(publish(hidden=True).file(public=True).parse().disclosure)
            transaction.set_rollback(True)
    assert disclosures[0] == disclosures[1]
    assert disclosures[0].disclosed_count == 4
