"""Each export is loaded by the tool that it is for."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from accounts.errors import Refused
from benchmark.exports import FORMATS
from benchmark.public import public_view
from benchmark.sealing import seal
from benchmark.verification import verify
from goldpack.cli import main

FORMAT_1 = Path(__file__).with_name("format-1.json")
TRUE = "Yeast releases carbon dioxide."
ATTRIBUTION = ["--url", "https://example.org/lab", "--creator", "The Lab"]
FORMULA = "=1+1 是否有效？"


@pytest.fixture
def export(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def export(kind, source=FORMAT_1):
        main(["export", str(source), "--format", kind, "--out", str(tmp_path / kind), *ATTRIBUTION])
        return tmp_path / kind

    return export


@pytest.fixture
def public(tmp_path):
    release = verify(FORMAT_1)
    release.splits.hidden = True
    (tmp_path / "public.json").write_bytes(seal(public_view(release)).data)
    return tmp_path / "public.json"


@pytest.mark.slow
def test_datasets_loads_it(export):
    import datasets

    folder = str(export("huggingface"))
    sets = datasets.load_dataset(folder, "hypothesis_sets")
    assert set(sets) == {"dev", "test"}
    assert [row["candidates"][row["gold"]] for split in sets.values() for row in split] == [TRUE] * 3
    strength = datasets.load_dataset(folder, "gold_strength")
    assert {(row["pack"], row["id"]): row["label"] for split in strength.values() for row in split} == {
        ("p1", "c1"): "moderate",
        ("p1", "c2"): "weak",
        ("p2", "c1"): "moderate",
        ("p2", "c2"): "weak",
        ("007", "c1"): "weak",
    }
    for name in datasets.get_dataset_config_names(folder):
        assert all(datasets.load_dataset(folder, name).num_rows.values())


@pytest.mark.slow
def test_datasets_loads_a_hidden_split(export, public):
    import datasets

    sets = datasets.load_dataset(str(export("huggingface", public)), "hypothesis_sets")
    assert set(sets["test"]["gold"]) == {None}
    assert None not in sets["dev"]["gold"]


def test_the_card_is_written_from_the_record(export):
    from huggingface_hub import DatasetCard

    card = DatasetCard.load(export("huggingface") / "README.md")
    assert card.data.license == "cc-by-4.0"
    for text in (
        "**Model-written and model-labelled.**",
        "Labelled by 2 people, 1 labeller named in an imported file, 1 model",
        "Conclusion strength: n = 4, exact agreement 0.750",
        "Read twice.",
        "Left out after the check: 1 hypothesis set",
        "Best baseline for ranking, by Hit@1",
        r"A \<b\>test\</b\> study.",
    ):
        assert text in card.text


def test_an_audit_in_another_shape_does_not_stop_an_export():
    release = verify(FORMAT_1).model_copy(update={"audit": {"baselines": {"shortest": {"hit@1": 0.98}}}})
    assert b"does not know" in FORMATS["csv"].write(release)["README.md"]


@pytest.mark.slow
def test_mlcroissant_validates_and_reads_it(export, caplog):
    import mlcroissant

    dataset = mlcroissant.Dataset(export("croissant") / "croissant.json")
    assert not dataset.metadata.issues.errors
    assert not caplog.records
    assert "model-labelled" in dataset.metadata.data_collection
    assert any("Read twice." in text for text in dataset.metadata.data_annotation_protocol)
    assert dataset.metadata.data_limitations
    assert (dataset.metadata.url, dataset.metadata.license) == ("https://example.org/lab", ["CC-BY-4.0"])
    assert [creator.name for creator in dataset.metadata.creators] == ["The Lab"]
    records = {each.id: list(dataset.records(each.id)) for each in dataset.metadata.record_sets}
    true = [
        row["hypothesis_sets/candidates"][row["hypothesis_sets/gold"]] for row in records["hypothesis_sets"]
    ]
    assert true == [TRUE.encode()] * 3
    assert [row["gold_strength/pack"] for row in records["gold_strength"]][-1] == b"007"


@pytest.mark.slow
@pytest.mark.parametrize("item_id", ["01", "1.10", "2024-05-31"])
def test_datasets_and_mlcroissant_keep_ids_as_text(export, tmp_path, item_id):
    import datasets
    import mlcroissant

    # A reader infers a type only if all of a column's values fit it.
    release = verify(FORMAT_1)
    [hypothesis_set] = release.hypothesis_sets = release.hypothesis_sets[:1]
    hypothesis_set.id = hypothesis_set.discipline = item_id
    hypothesis_set.split = release.splits.of(item_id)
    path = tmp_path / "release.json"
    path.write_bytes(seal(release).data)

    [row] = datasets.load_dataset(str(export("huggingface", path)), "hypothesis_sets")[hypothesis_set.split]
    assert (row["id"], row["discipline"]) == (item_id, item_id)
    [record] = mlcroissant.Dataset(export("croissant", path) / "croissant.json").records("hypothesis_sets")
    assert record["hypothesis_sets/id"] == record["hypothesis_sets/discipline"] == item_id.encode()


def test_a_cell_that_starts_with_an_equals_sign_stays_text(export):
    book = openpyxl.load_workbook(export("xlsx") / "lab_v1.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert FORMULA in {cell.value for cell in cells}
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert [row[3] for row in book["candidates"].values if row[4] == 1] == [TRUE] * 3
    with (export("csv") / "gold_strength.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.DictReader(file))[-1]["question"] == "'" + FORMULA


def test_text_too_long_for_a_cell_is_never_cut():
    release = verify(FORMAT_1)
    release.hypothesis_sets[0].background = "x" * 40_000
    with pytest.raises(Refused, match="background in row 2 of hypothesis_sets"):
        FORMATS["xlsx"].write(release)


def test_the_true_candidate_does_not_keep_its_place_at_the_front(export):
    paths = export("inspect").glob("hypothesis_sets-*.jsonl")
    targets = {json.loads(line)["target"] for path in paths for line in path.read_bytes().splitlines()}
    assert len(targets) > 1


def test_exporting_replaces_no_file(export, tmp_path):
    export("csv")
    (export("csv") / "README.md").write_text("Mine.")
    with pytest.raises(SystemExit, match="would be replaced"):
        export("csv")
    assert (tmp_path / "csv/README.md").read_text() == "Mine."
