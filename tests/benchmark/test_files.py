"""verify, diff and the opening of files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from accounts.errors import Refused
from annotation.actions.adjudication import decide
from annotation.actions.editing import archive_pack
from annotation.importing.changes import OnConflict
from benchmark.audit.results import Audit
from benchmark.diff import diff
from benchmark.reading import open_benchmark
from benchmark.verification import verify
from goldpack.cli import main
from tests.fixtures.team import jsonl, pack_record, set_record

# Published from the `study` fixture. It must never be made again: it stands for the files that users hold.
FORMAT_1 = Path(__file__).with_name("format-1.json")


def test_a_format_1_release_still_opens():
    release = verify(FORMAT_1)
    assert release.content_hash == "3d19d3098c3ba4d4069cee930dfd4c41a11634591e2ef74fe67fb3cea31f4a6a"
    assert release.packs[0].conclusions[1].gold["strength"].label == "weak"
    assert [each.gold_index for each in open_benchmark(FORMAT_1).hypothesis_sets] == [1, 0, 1]
    assert Audit.model_validate(release.audit).sets == 3


def test_verify_needs_no_django():
    script = (
        "import sys; from goldpack.cli import main; main(sys.argv[1:]); assert 'django' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script, "verify", FORMAT_1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "is intact" in done.stdout
    assert "model-labelled" in done.stdout


def test_verify_prints_the_schema(capsys):
    main(["verify", "--schema"])
    assert json.loads(capsys.readouterr().out)["title"] == "Goldpack release"


def test_a_file_saved_again_with_other_blanks_is_the_same_release(tmp_path):
    path = tmp_path / "pretty.json"
    path.write_text(json.dumps(json.loads(FORMAT_1.read_bytes()), indent=2), "utf-8-sig", newline="\r\n")
    assert verify(path) == verify(FORMAT_1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data.replace(b'"weak"', b'"wEak"', 1), "checksum does not match"),
        (lambda data: data[:-100], "only part of one"),
        (lambda data: b"", "not a Goldpack release"),
        (lambda data: b"[" * 100_000, "not a Goldpack release"),
        (lambda data: data.decode().encode("utf-16"), "not UTF-8"),
        (lambda data: data.replace(b'"format_version":1', b'"format_version":3'), "Upgrade Goldpack"),
        (
            lambda data: data.replace(b'"alarm_rate":0.05', b'"alarm_rate":' + b"[" * 400 + b"]" * 400),
            "checksum",
        ),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, spoil, message):
    (tmp_path / "bad.json").write_bytes(spoil(FORMAT_1.read_bytes()))
    with pytest.raises(Refused, match=message):
        verify(tmp_path / "bad.json")


def first(raw):
    return raw["packs"][0]["conclusions"][0]


FORGERIES = {
    "but the labels are": lambda raw: first(raw)["gold"]["strength"].update(label="weak"),
    "not a label of strength": lambda raw: first(raw)["labels"][0].update(label="strong"),
    "has no version": lambda raw: first(raw)["labels"][0].update(scheme_version="0"),
    "not among the labellers": lambda raw: raw["labellers"].pop(),
    "two labels on one item": lambda raw: first(raw)["labels"].append(first(raw)["labels"][0]),
    "names the paper 'a'": lambda raw: raw["packs"][0]["papers"].pop(0),
    "has no reason": lambda raw: raw["packs"][0]["conclusions"][1]["gold"]["strength"].update(reason=""),
    "two packs have the id": lambda raw: raw["packs"][1].update(id="p1"),
    "does not match its wording": lambda raw: raw["schemes"][0].update(guideline="Other."),
    "does not put it in the dev": lambda raw: raw["packs"][0].update(split="dev"),
    "agreement stated for strength": lambda raw: raw["agreement"]["strength"]["fleiss_kappa"].update(
        value=0.9
    ),
    "agreement stated for role": lambda raw: raw["agreement"].pop("role"),
    "2 of the candidates are true": lambda raw: min(
        raw["hypothesis_sets"][0]["candidates"], key=lambda candidate: candidate["is_gold"]
    ).update(is_gold=True),
    "not a known field": lambda raw: first(raw).update(comment="x"),
    "unknown or repeated": lambda raw: raw["left_out"]["rejected_sets"][0]["labels"][0].update(label="x"),
}


def test_a_matching_checksum_does_not_excuse_a_contradiction(study, publish, saved):
    release = publish()
    verify(saved(release, lambda raw: None))
    for message, change in FORGERIES.items():
        with pytest.raises(Refused) as refusal:
            verify(saved(release, change))
        assert message in "\n".join(refusal.value.details)


def test_import_files_open_in_the_shape_of_a_release(tmp_path):
    pack = pack_record()
    pack["conclusions"][1]["gold"] = {"Conclusion strength": "Weak"}
    backwards = set_record("z", candidates=set_record()["candidates"][::-1])
    (tmp_path / "data.jsonl").write_bytes(jsonl(backwards, pack, set_record("a")))
    content = open_benchmark(tmp_path / "data.jsonl")
    assert [(each.id, each.gold_index) for each in content.hypothesis_sets] == [("z", 2), ("a", 0)]
    assert content.packs[0].conclusions[1].gold["strength"].label == "weak"
    assert [scheme.id for scheme in content.schemes] == ["strength"]


def test_researchbench_keeps_its_ids_and_order(shared):
    rows = [json.loads(line) for line in (shared / "ranking/ranking.jsonl").read_bytes().splitlines()]
    content = open_benchmark(shared / "ranking/ranking.jsonl", shared / "ranking/papers.jsonl")
    assert [(each.id, each.candidates[0].text) for each in content.hypothesis_sets] == [
        (row["sample_id"], row["gold_hypothesis"]) for row in rows
    ]


def test_diff_by_item_wording_and_label(release, team, publish, saved, capsys):
    item = team.item("c1", "p2")
    decide(team.curator, item, "weak", "Second look.", replaces=item.gold_id)
    archive_pack(team.curator, team.pack("s3"), archived=True)
    pack, other = pack_record(), set_record()
    pack["gaps"] = [
        {"id": "g1", "text": "No field study.", "type": "deployment"},
        {"id": "g2", "text": "New."},
    ]
    other["candidates"][0]["text"] = "Yeast makes gas."
    team.load(pack, other, set_record("s4"), on_conflict=OnConflict.UPDATE)
    second = publish(licence="MIT")

    found = diff(release.content(), second.content())
    changes = {
        (each.what, each.item, each.field.partition(",")[0]): (each.old, each.new) for each in found.changes
    }
    assert changes == {
        ("release", "release", "licence"): ("CC-BY-4.0", "MIT"),
        ("added", "pack p1/gap g2", ""): (None, "New."),
        ("added", "set s4", ""): (None, "Why does bread rise? (s4)"),
        ("removed", "set s3", ""): ("Why does bread rise? (s3)", None),
        ("wording", "pack p1/gap g1", "text"): ("No deployment study.", "No field study."),
        ("wording", "set s1", "candidate"): ("Yeast releases carbon dioxide.", "Yeast makes gas."),
        ("gold", "set s1", "true candidate"): ("Yeast releases carbon dioxide.", "Yeast makes gas."),
        ("gold", "pack p1/gap g1", "relevance"): ("relevant (agreed)", None),
        ("gold", "pack p2/conclusion c1", "strength"): (
            "moderate (agreed)",
            "weak (adjudicated: Second look.)",
        ),
        ("label", "pack p1/gap g1", "relevance"): ("relevant", None),
    }
    paths = [str(saved(each)) for each in (release, second)]
    main(["diff", *paths])
    assert (
        "pack p1/gap g1, text\n    - No deployment study.\n    + No field study." in capsys.readouterr().out
    )
    main(["diff", *paths, "--json"])
    assert json.loads(capsys.readouterr().out)["counts"]["label"] == 2
    main(["diff", paths[0], paths[0]])
    assert "no differences" in capsys.readouterr().out
