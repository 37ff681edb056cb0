import json
import subprocess
import sys

import pytest

from goldpack.cli import main
from tests.fixtures.team import jsonl, set_record


@pytest.fixture
def score(tmp_path, tiny_model, capsys):
    """Runs the command on `sets.jsonl`, and gives what it printed."""
    (tmp_path / "sets.jsonl").write_bytes(jsonl(*(set_record(f"s {n}/x") for n in range(4))))

    def run(*options, sets="sets.jsonl", out="out.jsonl"):
        main(
            [
                "score",
                str(tmp_path / sets),
                "--model",
                tiny_model,
                "--out",
                str(tmp_path / out),
                *map(str, options),
            ]
        )
        return capsys.readouterr().out

    return run


def lines(tmp_path):
    return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]


def files(tmp_path):
    return sorted(path.name for path in tmp_path.iterdir())


def test_scores_match_one_plain_forward_pass_per_candidate(score, tmp_path, tiny_model):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    printed = score("--limit", 2, "--dtype", "float32")
    assert all(
        word in printed for word in ("Hit@1", "2 of 2", "Shortest candidate", "Chance", "expected value")
    )
    first, _ = lines(tmp_path)
    record = set_record("s 0/x")
    assert first["id"] == record["id"] and files(tmp_path) == ["out.jsonl", "sets.jsonl"]
    model, tokenizer = (each.from_pretrained(tiny_model) for each in (AutoModelForCausalLM, AutoTokenizer))
    for given, found in zip(record["candidates"], first["candidates"], strict=True):
        context = f"Background: {record['background']}\nResearch Question: {record['question']}\n"
        text = f"{context}Hypothesis: {given['text']}"
        ids, tokens = tokenizer(text, return_tensors="pt").input_ids, found["tokens"]
        assert tokenizer.decode(ids[0, -tokens:]).strip() == given["text"] == found["text"]
        with torch.no_grad():
            logits = model(ids).logits[0, -tokens - 1 : -1]
        wanted = [
            -each.gather(1, ids[0, -tokens:, None]).mean().item() for each in (logits.log_softmax(1), logits)
        ]
        assert [found["nll"], found["raw"]] == pytest.approx(wanted, abs=1e-4)
        assert found["is_gold"] is given.get("is_gold", False)


def test_several_models_give_one_table(score, tmp_path, other_tiny_model):
    report = json.loads(score("--model", other_tiny_model, "--context-free", "--json"))
    assert [each["key"] for each in report["systems"]] == [
        *["nll", "raw", "pmi"] * 2,
        "blind",
        "blind",
        "shortest",
    ]
    assert "soft-caps" in report["notices"][0] and len(report["provenance"]) == 2
    assert len({(line["model"], line["id"]) for line in lines(tmp_path)}) == 8
    assert score("--raw-only", "--format", "latex").count("raw energy &") == 1
    assert lines(tmp_path)[0]["candidates"][0]["nll"] is None


def test_an_interrupted_command_leaves_no_output_and_resumes(score, tmp_path, monkeypatch):
    from scoring.logit import executing

    score()
    unbroken, scored, real = lines(tmp_path), [], executing._result
    (tmp_path / "out.jsonl").write_text("earlier results")

    def interrupting(job, *rest):
        scored.append(job.key)
        if len(scored) == 3:
            raise KeyboardInterrupt
        return real(job, *rest)

    monkeypatch.setattr(executing, "_result", interrupting)
    with pytest.raises(SystemExit):
        score()
    assert (tmp_path / "out.jsonl").read_text() == "earlier results"
    with (tmp_path / "out.jsonl.resume").open("a") as journal:
        journal.write('\n["half a li')
    score()
    assert scored[3:] == ["s 2/x", "s 3/x"] and lines(tmp_path) == unbroken
    assert files(tmp_path) == ["out.jsonl", "sets.jsonl"]


def test_a_set_that_is_too_long_is_named_and_the_rest_are_kept(score, tmp_path, capsys):
    (tmp_path / "long.jsonl").write_bytes(jsonl(set_record("long", background="是 " * 6000), set_record()))
    with pytest.raises(SystemExit, match=r"1 set could not be scored.*\n  long \("):
        score(sets="long.jsonl")
    assert "1 of 2" in capsys.readouterr().out
    failed, fine = lines(tmp_path)
    assert (failed["candidates"], failed["error"]["code"], len(fine["candidates"])) == ([], "too_long", 3)


@pytest.mark.parametrize(
    ("options", "files_named", "message"),
    [
        ([], {"out": "sets.jsonl"}, "would overwrite"),
        ([], {"out": "no/out.jsonl"}, "folder that exists"),
        ([], {"sets": "absent.jsonl"}, "No such file"),
        (["--limit", 0], {}, "1 or more"),
        (["--split", "dev"], {}, "no hypothesis sets in its dev split"),
        (["--cutoff", "soon"], {}, "cutoff"),
        (["--model", "/"], {}, "no config.json"),
    ],
)
def test_bad_requests_are_explained_and_leave_nothing(score, tmp_path, options, files_named, message):
    with pytest.raises(SystemExit, match=message):
        score(*options, **files_named)
    assert files(tmp_path) == ["sets.jsonl"]


def test_a_public_file_is_scored_without_metrics_on_its_hidden_sets(score, tmp_path, team, publish):
    team.load(set_record())
    (tmp_path / "public.json").write_bytes(publish(hidden=True).file(public=True).read())
    assert score(sets="public.json") == ""
    assert [each["is_gold"] for each in lines(tmp_path)[0]["candidates"]] == [None] * 3


def test_researchbench_files(score, tmp_path, shared):
    folder = shared / "ranking"
    printed = score("--papers", folder / "papers.jsonl", "--limit", 1, sets=folder / "ranking.jsonl")
    [line] = lines(tmp_path)
    assert (line["id"], len(line["candidates"])) == ("MOOSE-Chem/0", 9) and "1 of 1" in printed


def test_file_commands_need_neither_django_nor_torch_to_start():
    modules = "goldpack.commands.score, scoring.logit.journal, scoring.logit.summary, scoring.ranking.tables"
    check = f"import sys, {modules}; assert not {{'django', 'torch'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
