import json
import random

import pytest

from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from benchmark.audit.report import audit, with_blind_models
from benchmark.reading import from_bundle, open_benchmark
from goldpack.cli import main

WORDS = [f"w{number}" for number in range(300)]


def prose(chance, low=5, high=40):
    return " ".join(chance.choices(WORDS, [1 / rank for rank in range(1, 301)], k=chance.randint(low, high)))


def benchmark_of(records):
    return from_bundle(read_bundle(InputFile("data.json", json.dumps(records).encode())))


def sets(chance, number=40, true=lambda text: text):
    records = []
    for index in range(number):
        candidates = [{"text": prose(chance)} for _ in range(chance.choice([4, 8]))]
        chosen = chance.choice(candidates)
        chosen.update(is_gold=True, text=true(chosen["text"]))
        records.append({"id": f"s{index}", "question": prose(chance, 30), "candidates": candidates})
    return records


def packs(chance, number=20, weak=lambda text: text):
    records = []
    for index in range(number):
        topic, leaning = f"topic{index}", chance.choice([0.1, 0.7])
        conclusions = []
        for key in range(6):
            text, is_weak = f"{topic} {prose(chance)}", chance.random() < leaning
            gold = {"strength": "weak" if is_weak else "moderate"}
            conclusions.append({"id": key, "text": weak(text) if is_weak else text, "gold": gold})
        records.append({"id": f"p{index}", "question": "Why?", "conclusions": conclusions})
    return records


def alarms(records):
    return {finding.check: finding for finding in audit(benchmark_of(records)).alarms}


def test_shortest_first_wins_50_of_51_real_sets(shared):
    report = audit(open_benchmark(shared / "ranking/ranking.jsonl", shared / "ranking/papers.jsonl"))
    assert report.model_dump()["baselines"]["shortest"]["hit@1"] == pytest.approx(50 / 51)
    assert next(finding for finding in report.alarms if finding.check == "shortest").count == 50


@pytest.mark.slow
@pytest.mark.parametrize("make", [sets, packs])
def test_data_without_shortcuts_raises_no_more_alarms_than_stated(make):
    trials = [alarms(make(random.Random(seed))) for seed in range(60)]
    assert sum(map(bool, trials)) <= 0.05 * len(trials)


def test_a_planted_phrase_is_named_and_learnt():
    chance = random.Random(1)
    found = alarms(sets(chance, true=lambda text: f"{text} notably" if chance.random() < 0.8 else text))
    assert found["phrase"].message.startswith("“notably” occurs only in true candidates")
    assert "classifier" in found


def test_position_and_overlap_are_caught():
    records = sets(random.Random(2))
    for record in records:
        record["candidates"].sort(key=lambda candidate: "is_gold" in candidate)
        record["background"] = record["candidates"][-1]["text"]
    found = alarms(records)
    assert (found["last"].count, found["most_overlap"].count) == (40, 40)
    assert "first" not in found


def test_hedging_gives_weak_conclusions_away():
    report = audit(benchmark_of(packs(random.Random(3), weak=lambda text: f"Perhaps {text}")))
    assert {"hedging", "classifier", "phrase"} <= {finding.check for finding in report.alarms}
    strength = report.schemes["strength"]
    assert report.best("strength").accuracy.value == 1
    assert strength.baselines["majority"].accuracy.value == pytest.approx(
        max(strength.balance["test"].values()) / 120
    )


def test_a_model_that_needs_no_question_is_a_baseline():
    benchmark = benchmark_of(sets(random.Random(4)))
    scored = benchmark.hypothesis_sets[:30]
    scores = {one.id: {each.id: float(each.is_gold) for each in one.candidates} for one in scored}
    report = with_blind_models(audit(benchmark), benchmark.hypothesis_sets, {"tiny": scores})
    assert report.best().name == "tiny, without the question (30 of 40 sets)"
    assert [(each.check, each.count) for each in report.alarms] == [("question_blind:tiny", 30)]


def test_duplicates_are_found_across_splits_and_within_a_set():
    records = sets(random.Random(5))
    records[7]["question"] = records[3]["question"].upper() + " indeed"
    true = next(each["text"] for each in records[9]["candidates"] if "is_gold" in each)
    records[9]["candidates"].append({"text": true})
    benchmark = benchmark_of(records)
    benchmark.hypothesis_sets[7].split = "dev"
    found = {tuple(ref.id for ref in each.items): each.message for each in audit(benchmark).findings}
    assert found.keys() == {("s3", "s7"), ("s9",)}
    assert "nearly the same, across dev and test" in found["s3", "s7"]


@pytest.mark.parametrize("records", [sets(random.Random(6), 1), packs(random.Random(6), 1), []])
def test_the_smallest_benchmarks_can_be_audited(records):
    report = audit(benchmark_of([*records, {"id": "empty", "question": "Why?"}]))
    assert not report.alarms
    assert report.detectable == (1 if report.sets else None)


def test_each_split_has_its_own_best_baseline():
    benchmark = benchmark_of(sets(random.Random(7), true=lambda text: "w1"))
    for each in benchmark.hypothesis_sets[:10]:
        each.split = "dev"
        each.candidates[each.gold_index].text = "w1 " * 200
    report = audit(benchmark)
    assert report.baselines["shortest"].hit_1 == 0.75
    assert report.best(split="dev").on("dev")["hit@1"].value == 1
    assert report.baselines["shortest"].on("dev")["hit@1"].value == 0


def test_chinese_hedges_count():
    assert "hedging" in alarms(packs(random.Random(3), weak=lambda text: f"{text} 这可能有效"))


def test_the_command_prints_the_public_keys_and_finds_no_order_in_researchbench(shared, capsys):
    files = [str(shared / "ranking/ranking.jsonl"), "--papers", str(shared / "ranking/papers.jsonl")]
    main(["audit", *files, "--json"])
    report = json.loads(capsys.readouterr().out)
    assert report["baselines"]["shortest"]["hit@1"] == pytest.approx(50 / 51)
    assert report["baselines"]["shortest"]["hit@5"] == 1
    assert {"first", "last"}.isdisjoint(finding["check"] for finding in report["findings"])
    main(["audit", *files])
    assert "ALARM  Shortest first: right in 50 of 51 sets" in capsys.readouterr().out


def test_the_command_reads_question_blind_scores(tmp_path, capsys):
    records = sets(random.Random(8)) + packs(random.Random(8), 3)
    (data := tmp_path / "data.json").write_text(json.dumps(records))
    lines = [
        {
            "id": one.id,
            "model": "tiny",
            "candidates": [
                {"id": each.id, "context_free": {"nll": 2.0 - each.is_gold, "raw": 0}}
                for each in one.candidates
            ],
        }
        for one in benchmark_of(records).hypothesis_sets
    ]
    (scores := tmp_path / "scores.jsonl").write_text("\n".join(map(json.dumps, lines)))
    main(["audit", str(data), "--scores", str(scores)])
    assert "tiny, without the question: right in 40 of 40 sets" in capsys.readouterr().out
    scores.write_text(json.dumps(lines[0] | {"candidates": [{"id": "a"}]}))
    with pytest.raises(SystemExit, match="--context-free"):
        main(["audit", str(data), "--scores", str(scores)])
