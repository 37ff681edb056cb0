import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accounts.errors import Conflict, Refused
from annotation.actions.adjudication import decide
from annotation.actions.importing import import_bundle
from annotation.actions.schemes import as_record, switch_scheme
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.formats.medevidence import parse_mapping
from annotation.importing.changes import OnConflict
from annotation.models import Item, Label, Pack
from tests.fixtures.team import jsonl, pack_record, set_record


def with_gold(label="weak", text="It helps.", **fields):
    return pack_record(conclusions=[{"id": "c1", "text": text, "gold": {"strength": label}, **fields}])


def votes(**labels):
    return [{"scheme": "strength", "annotator": name, "label": label} for name, label in labels.items()]


def test_a_preview_writes_nothing_and_a_repeat_adds_nothing(team):
    records = [with_gold(labels=votes(x="weak")), set_record()]
    preview = team.load(*records, preview=True)
    assert (preview.new, preview.gold, preview.labels, Pack.objects.count()) == (2, 1, 1, 0)
    team.load(*records)
    again = team.load(*records)
    assert (again.new, again.unchanged, again.gold, again.labels) == (0, 2, 0, 0)
    assert (Pack.objects.count(), Item.objects.count(), Label.objects.count()) == (2, 5, 1)


def test_gold_is_recorded_as_imported_with_its_source(team):
    team.load(with_gold("WEAK "), with_gold({"label": "Moderate", "source": "A review"}) | {"id": "p2"})
    golds = [team.item("c1", pack).gold for pack in ("p1", "p2")]
    assert [(gold.value, gold.basis, gold.reason) for gold in golds] == [
        ("weak", "imported", "data.jsonl"),
        ("moderate", "imported", "A review"),
    ]


def test_imported_labels_count_towards_the_round(team):
    conclusions = [
        {"id": "c1", "text": "One.", "labels": votes(x="weak", y="moderate")},
        {"id": "c2", "text": "Two.", "labels": votes(x="weak", y="moderate"), "gold": {"strength": "weak"}},
        {"id": "c3", "text": "Three.", "labels": votes(ann="weak")},
    ]
    team.load(pack_record(conclusions=conclusions))
    items = [team.item(key) for key in ("c1", "c2", "c3")]
    assert [(item.state, item.places) for item in items] == [("disputed", 0), ("settled", 0), ("open", 1)]
    assert not team.ann.answers.exists()


def test_a_conflict_is_refused_kept_or_updated(team):
    team.load(with_gold())
    changed = [with_gold(text="It harms."), pack_record("p2")]
    with pytest.raises(Conflict) as refusal:
        team.load(*changed)
    assert refusal.value.details == ["data.jsonl, row 1: conclusion 'c1' has another text in the project"]
    assert Pack.objects.count() == 1

    team.load(*changed, on_conflict=OnConflict.KEEP)
    assert (Pack.objects.count(), team.item("c1").subject.content["text"]) == (2, "It helps.")

    team.load(*changed, on_conflict=OnConflict.UPDATE)
    item = team.item("c1")
    assert (item.subject.content["text"], item.gold.value) == ("It harms.", "weak")
    assert team.pack().edits.get().before["text"] == "It helps."


def test_a_file_never_overrules_a_curator(team):
    team.load(with_gold())
    item = team.item("c1")
    decide(team.curator, item, "moderate", "Direct support.", replaces=item.gold_id)
    team.load(with_gold(), on_conflict=OnConflict.UPDATE)
    assert team.item("c1").gold.value == "moderate"


def test_new_subjects_extend_a_pack(team):
    team.load(pack_record())
    assert team.load(pack_record(claims=[{"id": "k", "text": "A claim.", "papers": ["a"]}])).extended == 1
    assert team.item("k").scheme.key == "boundary"


@pytest.mark.parametrize(
    ("record", "detail"),
    [
        (pack_record(question=" "), "row 2, field question: is empty"),
        (pack_record(question="a\0b"), "row 2, field question: holds a NUL"),
        (
            pack_record(papers=[{"id": "a", "title": "\ud800"}]),
            "row 2, field papers[0].title: holds a broken",
        ),
        (pack_record(details={"\ud800": "x"}), "holds a broken"),
        (pack_record(conclusion=[]), "row 2, field conclusion: is not a known field"),
        (pack_record(papers=[]), "row 2, conclusion 'c1', field papers: names the paper 'a'"),
        (with_gold("strong"), "row 2, field conclusions[c1].gold: 'strong' is not a label of strength"),
        (set_record(candidates=[{"text": "a"}, {"text": "b"}]), "row 2: exactly one of the candidates"),
        (pack_record("good", question="Another?"), "row 2, field id: 'good' has other content"),
        (7, "row 2: should be an object"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(team, record, detail):
    with pytest.raises(Refused) as refusal:
        team.load(pack_record("good"), record)
    assert refusal.value.details[0].startswith("data.jsonl, ")
    assert detail in refusal.value.details[0]
    assert not Pack.objects.exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "is empty"),
        (jsonl(pack_record()) + b'\n{"id": ', "row 2: this is not valid JSON"),
        (b"[" * 100_000, "too deeply nested"),
        ("é".encode("latin-1"), "not UTF-8"),
    ],
)
def test_an_unreadable_file_says_why(data, message):
    with pytest.raises(Refused, match=message):
        read_bundle(InputFile("data.json", data))


@given(
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")).map(lambda text: f"问{text}")
)
def test_every_way_of_saving_a_file_reads_the_same(question):
    pack, hypotheses = pack_record(question=question), set_record()
    lines = [json.dumps(record, ensure_ascii=False) for record in (pack, hypotheses)]
    spellings = [
        jsonl(pack, hypotheses),
        ("\r\n\r\n".join(lines) + "\r\n").encode("utf-8-sig"),
        json.dumps([pack, hypotheses], indent=2).encode(),
        json.dumps({"packs": [pack], "hypothesis_sets": [hypotheses]}).encode(),
    ]
    read = [[entry.record for entry in read_bundle(InputFile("f", data)).entries] for data in spellings]
    assert read[0][0].question == question
    assert all(records == read[0] for records in read)


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ("", {"high": 43, "moderate": 57, "low": 65, "very_low": 61}),
        ("High=moderate, moderate=moderate, low=weak, very low=weak", {"moderate": 100, "weak": 126}),
    ],
)
def test_medevidence(team, shared, mapping, expected):
    file = InputFile.open(shared / "packs/medevidence.jsonl")
    bundle = read_bundle(file, mapping=parse_mapping(mapping))
    assert import_bundle(team.curator, bundle).new == 284
    assert import_bundle(team.curator, bundle).unchanged == 284
    assert Counter(Item.objects.exclude(gold=None).values_list("gold__value", flat=True)) == expected
    assert Item.objects.filter(scheme__key="role").values("subject__key").distinct().count() == 329
    with pytest.raises(Refused, match="says nothing of low, moderate, very_low"):
        read_bundle(file, mapping=parse_mapping("high=moderate"))


def test_researchbench(team, shared):
    ranking, papers = (InputFile.open(shared / f"ranking/{name}.jsonl") for name in ("ranking", "papers"))
    bundle = read_bundle(ranking, papers)
    assert import_bundle(team.curator, bundle).hypothesis_sets == 51
    content = team.pack("MOOSE-Chem/0").subjects.get().content
    assert content["background"].startswith("Background Survey")
    assert content["gold_source"] == "ranking.jsonl"
    assert import_bundle(team.curator, read_bundle(ranking, papers)).unchanged == 51
    with pytest.raises(Refused, match="--papers"):
        read_bundle(ranking)


@pytest.mark.parametrize("date", ["31/05/2024", "May 2024", 2024])
def test_a_date_in_another_spelling_is_shown_the_right_one(date):
    with pytest.raises(Refused) as refusal:
        read_bundle(InputFile("sets.jsonl", jsonl(set_record(date=date))))
    assert refusal.value.details == ["sets.jsonl, row 1, field date: should be a date such as 2024-05-31"]


def test_gold_on_a_switched_off_scheme_is_refused_even_if_the_file_rewords_it(team):
    strength = team.project.schemes.get(key="strength")
    switch_scheme(team.curator, strength, active=False)
    reworded = as_record(strength).model_dump() | {"rule": "Be strict."}
    with pytest.raises(Refused) as refusal:
        team.load(reworded, with_gold(), on_conflict=OnConflict.UPDATE)
    assert "none is switched on" in refusal.value.details[0]
