"""The harness exports, run by lm-evaluation-harness and Inspect themselves."""

import json
import math
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from benchmark.exports import FORMATS
from benchmark.format import Candidate, Conclusion, Document, HypothesisSet, Paper
from benchmark.public import public_view
from benchmark.sealing import seal
from benchmark.verification import verify
from goldpack.cli import main

FORMAT_1 = Path(__file__).with_name("format-1.json")
TRUE = "Yeast releases carbon dioxide."
# With the tiny tokenizer, the space before a digit or a Chinese character is a token of its own.
CANDIDATES = [
    "The catalyst lowers the barrier of the reaction, and the yield rises with temperature.",
    "A polymer gel stores ions.",
    "5 treatments improve survival in patients.",
    "催化剂降低了能垒。",
    " This is a true hypothesis. ",
    "Zq.",
    "Models generalise better.",
]


@pytest.fixture
def document():
    return verify(FORMAT_1)


@pytest.fixture(scope="module")
def inspect_logs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inspect")
    write_export("inspect", build_public_document(verify(FORMAT_1)), directory / "public")
    document = verify(FORMAT_1)
    texts = [f"No {number}." for number in range(30)]
    document.hypothesis_sets = [build_set(index, [*texts[:index], TRUE, *texts[index:]]) for index in (1, 28)]
    write_export("inspect", document, directory / "full")
    output = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("inspect_driver.py")],
        cwd=directory,
        env=os.environ | {"XDG_DATA_HOME": str(directory), "XDG_CACHE_HOME": str(directory)},
        timeout=300,
    )
    return json.loads(output.splitlines()[-1])


def write_export(kind, release, directory):
    directory.mkdir()
    for name, data in FORMATS[kind].write(release).items():
        (directory / name).write_bytes(data)
    return directory


def get_accuracy(log):
    return log["results"]["scores"][0]["metrics"]["accuracy"]["value"]


def build_public_document(document):
    document.splits.hidden = True
    return Document.model_validate_json(seal(public_view(document)).data)


def build_set(index, texts):
    candidates = [
        Candidate(id=f"c{number:02}", text=text, is_gold=number == index % len(texts))
        for number, text in enumerate(texts)
    ]
    return HypothesisSet(id=f"s{index}", question=f"Why {index}?", background="A gel.", candidates=candidates)


def test_lm_eval_ranking_equals_goldpack_nll(document, tiny_model, tmp_path, capsys):
    import lm_eval
    from lm_eval.tasks import TaskManager

    document.hypothesis_sets = [build_set(index, CANDIDATES) for index in range(7)]
    document.hypothesis_sets.append(build_set(7, [CANDIDATES[0], CANDIDATES[0]]))
    release_path = tmp_path / "release.json"
    release_path.write_bytes(seal(document).data)
    scores_path = tmp_path / "scores.jsonl"
    main(
        [
            "score",
            str(release_path),
            f"--model={tiny_model}",
            f"--out={scores_path}",
            "--dtype=float32",
            "--json",
        ]
    )
    expected = json.loads(capsys.readouterr().out)["systems"][0]["metrics"]

    directory = write_export("lm-eval", document, tmp_path / "export")
    task = "lab_v1_hypothesis_sets"
    model_args = {"pretrained": tiny_model, "dtype": "float32"}
    # As the `lm_eval` command does, but without indexing the harness's own tasks.
    manager = TaskManager(include_path=str(directory), include_defaults=False, metadata=model_args)
    output = lm_eval.simple_evaluate(
        "hf", model_args, tasks=[task], device="cpu", task_manager=manager, bootstrap_iters=0
    )
    results = output["results"][task]
    assert [results[f"{name},none"] for name in ("acc", "hit_at_5", "mrr")] == pytest.approx(
        [expected[name]["value"] for name in ("hit@1", "hit@5", "mrr")]
    )
    compute_nll = runpy.run_path(str(directory / "goldpack_lm_eval.py"))["compute_nll"]
    scores = {row["id"]: row["candidates"] for row in map(json.loads, scores_path.read_bytes().splitlines())}
    for sample in output["samples"][task]:
        assert compute_nll(sample["doc"], sample["filtered_resps"]) == pytest.approx(
            [candidate["nll"] for candidate in scores[sample["doc"]["id"]]], abs=1e-4
        )
    assert set(output["samples"][task][0]["doc"]["has_space_token"]) == {False, True}


@pytest.mark.slow
def test_lm_eval_label_task_needs_no_tokenizer(document, tmp_path):
    import lm_eval
    from lm_eval.api.model import LM
    from lm_eval.tasks import TaskManager

    class AlwaysWeak(LM):
        def loglikelihood(self, requests):
            return [(0.0 if request.args[1] == " Weak" else -9.0, False) for request in requests]

        generate_until = loglikelihood_rolling = None

    directory = write_export("lm-eval", document, tmp_path / "export")
    manager = TaskManager(include_path=str(directory), include_defaults=False)
    task = "lab_v1_gold_strength"
    output = lm_eval.simple_evaluate(AlwaysWeak(), tasks=[task], task_manager=manager, bootstrap_iters=0)
    is_weak = [
        conclusion.gold["strength"].label == "weak"
        for pack in document.packs
        for conclusion in pack.conclusions
        if pack.split == "test" and conclusion.gold
    ]
    assert output["results"][task]["acc,none"] == pytest.approx(sum(is_weak) / len(is_weak))
    prompt, _ = output["samples"][task][0]["arguments"][0]
    assert "three benchmarks" in prompt and "to a clinic" in prompt and prompt.endswith("\nAnswer:")
    with pytest.raises(ValueError, match="needs the model's tokenizer"):
        lm_eval.simple_evaluate(AlwaysWeak(), tasks=["lab_v1_hypothesis_sets"], task_manager=manager)


@pytest.mark.slow
def test_inspect_task_scores_visible_gold(inspect_logs):
    assert get_accuracy(inspect_logs["correct"]) == 1
    assert get_accuracy(inspect_logs["abstaining"]) == 0
    prompt = inspect_logs["abstaining"]["samples"][0]["input"]
    assert "three benchmarks" in prompt and "to a clinic" in prompt and "Read twice." in prompt


@pytest.mark.slow
@pytest.mark.parametrize(("name", "answer"), [("hidden_abstaining", ""), ("hidden_answering", "moderate")])
def test_inspect_task_leaves_hidden_split_unscored(inspect_logs, name, answer):
    log = inspect_logs[name]
    assert log["status"] == "success"
    assert log["results"]["scores"][0]["scored_samples"] == 0
    assert get_accuracy(log) is None or math.isnan(get_accuracy(log))
    assert {score["answer"] for sample in log["samples"] for score in sample["scores"].values()} == {answer}


@pytest.mark.slow
def test_inspect_choice_scorer_rejects_hidden_split(inspect_logs):
    log = inspect_logs["hidden_plain_scorer"]
    assert log["status"] == "error" and "Unexpected multiple choice answer" in log["error"]["message"]


@pytest.mark.parametrize("kind", ["lm-eval", "inspect"])
def test_harness_export_escapes_colliding_ids(document, kind):
    first, second, _ = document.packs
    first.id, first.conclusions[0].id = "a/b", "c"
    second.id, second.conclusions[0].id = "a", "b/c"
    files = FORMATS[kind].write(document)
    lines = b"".join(data for name, data in files.items() if name.startswith("gold_strength-")).splitlines()
    assert sorted(json.loads(line)["id"] for line in lines) == [
        "007/c1",
        "a%2Fb:c",
        "a/b/c2",
        "a/c2",
        "a:b%2Fc",
    ]


@pytest.mark.parametrize("kind", ["lm-eval", "inspect", "csv"])
def test_export_stores_each_paper_once(document, kind):
    pack = document.packs[0]
    gold = pack.conclusions[0].gold
    pack.papers = [Paper(id=f"p{index}", title=f"Paper {index}", abstract="Abstract.") for index in range(20)]
    pack.conclusions = [Conclusion(id=f"c{index}", text=f"Finding {index}", gold=gold) for index in range(20)]
    assert b"".join(FORMATS[kind].write(document).values()).count(b"Abstract.") == 20
