import json
import subprocess
import sys

import openpyxl
import pytest
from sklearn.metrics import cohen_kappa_score

from goldpack.cli import main

SCALE = ["low", "moderate", "high"]
ANN = ["low", "low", "moderate", "moderate", "high", "high", "high", "low"]
BEN = ["low", "moderate", "moderate", "high", "high", "moderate", "high", "low"]
WIDE = "id,ann,ben\n" + "".join(f"{n},{a},{b}\n" for n, (a, b) in enumerate(zip(ANN, BEN, strict=True)))
LONG = "id,who,label\n" + "".join(
    f"{n},{who},{label}\n" for who, labels in [("ann", ANN), ("ben", BEN)] for n, label in enumerate(labels)
)
AS_WIDE, AS_LONG = ["--raters", "ann,ben"], ["--item", "id", "--annotator", "who", "--label", "label"]
AS_FILES = ["--item", "id", "--label", "label"]


@pytest.fixture
def agreement(tmp_path, capsys):
    """Runs the command on files given as {name: text}, and returns its JSON."""

    def run(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        main(["agreement", *(str(tmp_path / name) for name in files), *map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


def own_file(labels, item="{}"):
    return "id,label\n" + "".join(f"{item.format(n)},{label}\n" for n, label in enumerate(labels))


def annotation(person, label, **more):
    result = [{"from_name": "strength", "type": "choices", "value": {"choices": [label]}}]
    return {"completed_by": person, "result": [*result, {"value": {"text": ["a note"]}}], **more}


def tasks(first_id=1, **people):
    return [
        {
            "id": first_id + n,
            "data": {"text": f"Conclusion {n}"},
            "annotations": [
                *map(annotation, people, labels, strict=False),
                annotation(9, "high", was_cancelled=True),
            ],
            "predictions": [annotation(8, "low")],
        }
        for n, labels in enumerate(zip(*people.values(), strict=True))
    ]


def test_every_layout_gives_the_same_report(agreement, tmp_path):
    wide = agreement({"wide.csv": WIDE}, *AS_WIDE)
    [pair] = wide["pairs"]
    assert (pair["annotators"], pair["n"], pair["agreement"]) == (["ann", "ben"], 8, 5 / 8)
    assert pair["cohen_kappa"]["value"] == pytest.approx(cohen_kappa_score(ANN, BEN))
    for estimate in (pair["cohen_kappa"], wide["fleiss_kappa"], wide["krippendorff_alpha"]):
        assert estimate["low"] < estimate["value"] < estimate["high"]
    assert agreement({"long.csv": LONG}, *AS_LONG) == wide
    assert agreement({"ann.csv": own_file(ANN), "ben.tsv": own_file(BEN, "{}.0")}, *AS_FILES) == wide
    assert agreement({"ann.csv": own_file(ANN, "c{}"), "ben.csv": own_file(BEN, "C{}")}, *AS_FILES) == wide
    assert agreement({"export.json": json.dumps(tasks(ann=ANN, ben=BEN))}) == wide
    projects = {"ann.json": json.dumps(tasks(x=ANN)), "ben.json": json.dumps(tasks(100, x=BEN))}
    assert agreement(projects, "--item", "data.text") == wide
    folders = agreement({"a/labels.csv": own_file(ANN), "b/labels.csv": own_file(BEN)}, *AS_FILES)
    assert folders["cohen_kappa"] == wide["cohen_kappa"]

    book = openpyxl.Workbook()
    for name, labels in [("ann", ANN), ("ben", BEN)]:
        sheet = book.create_sheet(name)
        for row in [("ID", "Label"), *enumerate(labels)]:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert agreement({}, tmp_path / "book.xlsx", *AS_FILES)["cohen_kappa"] == wide["cohen_kappa"]
    with pytest.raises(SystemExit, match="Several sheets"):
        agreement({}, tmp_path / "book.xlsx", "--raters", "id,label")


def test_an_empty_cell_is_missing_and_any_text_is_a_label(agreement):
    files = {"wide.csv": WIDE + "8,N/A,N/A\n9,low,\n"}
    report = agreement(files, *AS_WIDE)
    assert (report["n"], report["labelled_once"]) == (9, 1)
    assert report["cohen_kappa"]["value"] == pytest.approx(cohen_kappa_score([*ANN, "N/A"], [*BEN, "N/A"]))
    assert "“N/A” counts as a label" in report["cautions"][0]
    assert agreement(files, *AS_WIDE, "--missing", "n/a")["n"] == 8


def test_spellings_of_one_label_are_merged_and_named(agreement):
    report = agreement({"wide.csv": "ann,ben\nWeak,weak.\nweak,weak\n1,1.0\n"}, *AS_WIDE)
    assert (report["labels"], report["cohen_kappa"]["value"]) == (["1", "weak"], 1)
    assert "“Weak” as “weak”" in report["cautions"][0]


def test_identical_repeats_collapse_and_conflicting_ones_are_named(agreement):
    report = agreement({"long.csv": LONG + "0,ann,low\n" * 5}, *AS_LONG)
    assert report["cohen_kappa"]["value"] == pytest.approx(cohen_kappa_score(ANN, BEN))
    with pytest.raises(SystemExit, match=r"row 18: ann labels item 0 “high”, but “low” at long.csv, row 2"):
        agreement({"long.csv": LONG + "0,ann,high\n"}, *AS_LONG)


def test_weighted_kappa_follows_the_order_given_and_is_absent_without_one(agreement):
    [pair] = agreement({"wide.csv": WIDE}, *AS_WIDE, "--order", "Low, moderate, high")["pairs"]
    expected = cohen_kappa_score(ANN, BEN, labels=SCALE, weights="quadratic")
    assert pair["quadratic_kappa"]["value"] == pytest.approx(expected)
    assert expected - cohen_kappa_score(ANN, BEN, weights="quadratic") > 0.5
    assert agreement({"wide.csv": WIDE}, *AS_WIDE)["pairs"][0]["quadratic_kappa"] is None


def test_ids_may_start_again_in_each_pack(agreement):
    text = "pack,id,ann,ben\n" + "".join(f"p{n // 2},{n % 2},{ANN[n]},{BEN[n]}\n" for n in range(8))
    report = agreement({"wide.csv": text}, *AS_WIDE, "--item", "id", "--pack", "pack")
    assert (report["n"], report["packs"], report["resampled"]) == (8, 4, "packs")


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"t.csv": WIDE}, [], "Name one column per annotator"),
        ({"t.csv": WIDE}, ["--raters", "ann,bob"], "no column “bob”"),
        ({"t.csv": WIDE}, ["--raters", "ann,ANN"], "named twice"),
        ({"t.csv": WIDE}, [*AS_WIDE, "--label", "ann"], "not both"),
        ({"t.csv": WIDE}, [*AS_WIDE, "--order", "low,high"], "leaves out these labels.*\n  moderate"),
        ({"t.csv": WIDE + "Total,8,8\n"}, AS_WIDE, "row 10: “Total” looks like a summary"),
        ({"t.csv": LONG + ",ann,low\n"}, AS_LONG, "row 18, field id: is empty"),
        ({"t.csv": own_file(ANN)}, AS_FILES, "No item has labels from two annotators"),
        ({"t.csv": own_file(range(200))}, AS_FILES, "200 different labels"),
        ({"t.json": '{"id": 1, "annotations": [], "data": {"x": "\\ud800"}}'}, [], "field data.x.*surrogate"),
        ({"t.json": '[{"id": 1, "strength": "low"}]'}, [], "not as JSON-MIN"),
        ({"t.json": json.dumps(tasks(ann=["\ud800"]))}, [], "row 1, field annotations.*surrogate"),
    ],
)
def test_bad_input_is_told_what_to_do(agreement, files, arguments, message):
    with pytest.raises(SystemExit, match=message):
        agreement(files, *arguments)


def test_text_and_latex_come_without_django(tmp_path):
    (tmp_path / "t.csv").write_text(WIDE)
    script = "import sys; from goldpack.cli import main; main(); assert 'django' not in sys.modules"
    command = [sys.executable, "-c", script, "agreement", tmp_path / "t.csv", *AS_WIDE]
    kappa = f"{cohen_kappa_score(ANN, BEN):.3f} ("
    assert f"Cohen’s κ         {kappa}" in subprocess.check_output(command, encoding="utf-8")
    assert f"& {kappa}" in subprocess.check_output([*command, "--format", "latex"], encoding="utf-8")


SAME = "Is the *{0}* in the generated summary the same as the {0} in the target summary?"


@pytest.mark.parametrize(
    ("column", "published"),
    [
        ("Is the generated summary fluent?", 0.519),
        (SAME.format("population"), 0.334),
        (SAME.format("intervention"), 0.601),
        (SAME.format("outcome"), 0.244),
        ("What is the effect direction in the *target* summary?", 0.848),
        ("What is the effect direction in the *generated* summary?", 0.784),
        ("What is the strength of the claim made in the *target* summary?", 0.304),
        ("What is the strength of the claim made in the *generated* summary?", 0.774),
    ],
)
def test_the_published_kappas_of_wang_et_al(agreement, shared, column, published):
    files = [shared / "agreement" / f"mslr-{name}.tsv" for name in ("A1", "A2")]
    [pair] = agreement({}, *files, "--item", "ExpID,ReviewID", "--label", column)["pairs"]
    assert (pair["n"], round(pair["cohen_kappa"]["value"], 3)) == (39, published)


def test_the_published_kappa_of_incrediblae(agreement, shared):
    file = shared / "agreement" / "incrediblae.csv"
    [pair] = agreement({}, file, "--raters", "annotator1_stance,annotator2_stance")["pairs"]
    assert pair["cohen_kappa"]["value"] == pytest.approx(0.5240984623870923, abs=1e-12)
