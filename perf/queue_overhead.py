"""What a run through the queue costs beyond `goldpack score`, and how quick its pages are.

    python perf/queue_overhead.py SETS [--papers FILE] [--model NAME] [--limit N] [--copies N]

Each side imports torch, loads the model and writes its report. The queue's time runs from the API request
until the run is finished, on a server that is already up. `--copies` repeats the sets under new questions,
to reach a real benchmark's size with a small model.
"""

import argparse
import json
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from benchmark.reading import open_benchmark
from perf.study import GOLDPACK, Client, installation, timed

API = "/api/v1/projects/timing/runs/"
PAGES = "/projects/timing/runs/"
SETTLE_SECONDS = 3  # For the server's other processes to finish starting.


def write_sets(args: argparse.Namespace, path: Path) -> list[str]:
    sets = open_benchmark(args.sets, args.papers).hypothesis_sets
    rows = [
        {
            "id": f"{each.id} {copy}",
            "question": f"{each.question} ({copy})",
            "background": each.background,
            "discipline": f"Field {(copy + number) % 12}",
            "candidates": [{"text": one.text, "is_gold": one.is_gold} for one in each.candidates],
        }
        for copy in range(args.copies)
        for number, each in enumerate(sets)
    ][: args.limit]
    path.write_text("\n".join(map(json.dumps, rows)))
    return [str(row["id"]) for row in rows]


def through_queue(client: Client, model: str) -> tuple[int, float]:
    """Asks for progress once a second, as an open page does."""
    start = time.time()
    [run] = client.json("POST", API, {"kind": "logit", "configs": [{"model": model}]})["runs"]
    while run["state"] == "active":
        time.sleep(1)
        run = json.loads(client.get(f"{API}{run['id']}/"))
    assert run["progress"]["ok"] == run["progress"]["total"], run
    return run["id"], datetime.fromisoformat(run["finished_at"]).timestamp() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--papers", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--copies", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sets = Path(folder, "sets.jsonl")
        ids = write_sets(args, sets)
        start = time.perf_counter()
        command = [GOLDPACK, "score", str(sets), "--model", args.model, "--out", f"{folder}/out.jsonl"]
        subprocess.run(command, check=True, capture_output=True)
        on_files = time.perf_counter() - start
        print(f"goldpack score, {len(ids):,} sets: {on_files:.1f} s", flush=True)

        with installation() as site:
            from accounts.models import User
            from accounts.queues import workers_on
            from annotation.actions.importing import import_bundle
            from annotation.actions.projects import create_project
            from annotation.formats.files import InputFile
            from annotation.formats.layouts import read_bundle
            from benchmark.actions.publishing import publish_now
            from benchmark.options import Options

            admin = create_project(User.objects.get(username="admin"), "timing")
            import_bundle(admin, read_bundle(InputFile.open(sets)))
            publish_now(admin, Options())
            while not workers_on("models"):
                time.sleep(0.1)
            client = site.client(admin)
            client.get(API)
            time.sleep(SETTLE_SECONDS)
            first, queued = through_queue(client, args.model)
            print(f"Through the queue: {queued:.1f} s ({queued / on_files - 1:+.1%})", flush=True)
            second, again = through_queue(client, args.model)
            print(f"Again, from the cache: {again:.1f} s")
            for name, path in {
                "List of runs": "",
                "Report": f"{first}/",
                "Comparison": f"compare/?run={first}&run={second}",
                "List of sets": f"{first}/sets/",
                "One set": f"{first}/sets/one/?id={quote(ids[0])}",
            }.items():
                cold = timed(lambda path=path: client.get(PAGES + path), 1, 0).p50
                print(
                    f"{name}: first {cold:.0f} ms, then {timed(lambda path=path: client.get(PAGES + path))}"
                )


if __name__ == "__main__":
    main()
