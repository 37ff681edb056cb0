"""Times the audit, submissions and the leaderboard at ResearchBench's size, or counts false alarms.

python perf/evaluation.py RANKING.jsonl PAPERS.jsonl [--alarms TRIALS]
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from benchmark.audit.report import audit
from benchmark.format import Benchmark
from benchmark.reading import from_bundle, open_benchmark
from metrics.resampling import wilson
from perf.study import GOLDPACK, installation, synthetic_packs, timed

SETS = 1_323
API = "/api/v1/projects/study/"


def grown(source: Benchmark) -> list[dict[str, Any]]:
    """The sets over and over, each time with their words shuffled, so that their phrases differ."""
    chance = random.Random(0)

    def mixed(text: str) -> str:
        return " ".join(chance.sample(text.split(), len(text.split())))

    return [
        {
            "id": f"set-{number}",
            "question": mixed(each.question),
            "background": mixed(each.background),
            "candidates": [{"text": mixed(one.text), "is_gold": one.is_gold} for one in each.candidates],
        }
        for number, each in enumerate(islice(cycle(source.hypothesis_sets), SETS))
    ]


def time_everything(source: Benchmark) -> None:
    data, chance = json.dumps(grown(source)).encode(), random.Random(1)
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        Path(file.name).write_bytes(data)
        start = time.perf_counter()
        subprocess.run([GOLDPACK, "audit", file.name, "--json"], check=True, stdout=subprocess.DEVNULL)
        print(
            f"goldpack audit, {SETS:,} sets in {len(data) / 1e6:.0f} MB: {time.perf_counter() - start:.1f} s"
        )
    with installation() as site:
        from accounts.models import User
        from annotation.actions.importing import import_bundle
        from annotation.actions.projects import create_project
        from benchmark.actions.publishing import publish_now
        from benchmark.options import Options

        admin = create_project(User.objects.get(username="admin"), "study")
        import_bundle(admin, read_bundle(InputFile("sets.json", data)))
        release, client = publish_now(admin, Options(hidden=True)), site.client(admin)
        sets = release.file(public=True).parse().hypothesis_sets
        bodies = []
        for number in range(20):
            rows = [{"id": x.id, "scores": {one.id: chance.random() for one in x.candidates}} for x in sets]
            bodies.append(json.dumps({"name": f"System {number}", "predictions": rows}).encode())

        def submit() -> None:
            client.send("POST", f"{API}submissions/", bodies.pop())

        board = partial(client.get, "/projects/study/leaderboard/")
        print("first submission, which opens the release:", timed(submit, 1, 0))
        print("later submissions:", timed(submit, 19, 0))
        print("leaderboard of 20, first view:", timed(board, 1, 0))
        print("leaderboard of 20, later views:", timed(board, 20))


def redrawn(source: Benchmark, chance: random.Random) -> Benchmark:
    """The same sets, with candidates in a random order and any one of them true."""
    copy = source.model_copy(deep=True)
    for each in copy.hypothesis_sets:
        chance.shuffle(each.candidates)
        true = chance.choice(each.candidates)
        for candidate in each.candidates:
            candidate.is_gold = candidate is true
    return copy


def random_packs(chance: random.Random) -> Benchmark:
    """Twenty packs, each with a topic word and a leaning, and otherwise labelled at random."""
    packs = synthetic_packs(20, str(chance.random()))
    for number, pack in enumerate(packs):
        leaning = chance.choice([0.1, 0.7])
        for each in pack["conclusions"]:
            each["text"] += f" topic{number}"
            each["gold"] = {"strength": "weak" if chance.random() < leaning else "moderate"}
    return from_bundle(read_bundle(InputFile("packs.json", json.dumps(packs).encode())))


def count_alarms(name: str, make: Callable[[random.Random], Benchmark], trials: int) -> None:
    alarms = sum(bool(audit(make(random.Random(seed))).alarms) for seed in range(trials))
    print(f"{name}: an alarm in {alarms} of {trials} trials, {wilson(alarms, trials)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranking", type=Path)
    parser.add_argument("papers", type=Path)
    parser.add_argument("--alarms", type=int, metavar="TRIALS")
    args = parser.parse_args()
    source = open_benchmark(args.ranking, args.papers)
    if args.alarms:
        count_alarms("sets with the truth redrawn", partial(redrawn, source), args.alarms)
        count_alarms("packs with random gold", random_packs, args.alarms)
    else:
        time_everything(source)


if __name__ == "__main__":
    main()
