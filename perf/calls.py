"""A judge run through the real queue, against an endpoint that answers after a fixed wait.

python perf/calls.py [--calls 2000] [--latency 0.2] [--limit 32] [--provider compatible]
"""

import argparse
import json
import random
import time

from perf.study import WORDS, installation
from tests.fixtures.providers import Provider


def synthetic_sets(number: int) -> bytes:
    """16 candidates of 60 words each, so that a prompt has about 9 KB."""
    chance = random.Random(0)

    def text(words: int) -> str:
        return " ".join(chance.choices(WORDS, k=words))

    sets = [
        {
            "id": f"s{index}",
            "question": text(15),
            "background": text(200),
            "candidates": [{"text": text(60), "is_gold": n == 0} for n in range(16)],
        }
        for index in range(number)
    ]
    return json.dumps(sets).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--limit", type=int, default=32)
    parser.add_argument("--provider", default="compatible")
    args = parser.parse_args()
    ideal = args.calls * args.latency / args.limit
    with installation() as site, Provider(args.latency) as provider:
        from accounts.actions.users import find_user
        from accounts.queues import is_served
        from annotation.actions.importing import import_bundle
        from annotation.actions.projects import create_project
        from annotation.formats.files import InputFile
        from annotation.formats.layouts import read_bundle
        from benchmark.actions.publishing import publish_now
        from benchmark.options import Options
        from scoring.chat.kind import queue_of
        from scoring.models import Run

        admin = create_project(find_user("admin"), "perf")
        import_bundle(admin, read_bundle(InputFile("sets.json", synthetic_sets(args.calls // 2))))
        publish_now(admin, Options())
        provider.respond = lambda call: {"ranking": ["H1", "H2", "H3", "H4", "H5"]}
        prices = {"input_price": 1, "output_price": 4}
        endpoint = provider.register(provider=args.provider, concurrency=args.limit, **prices)
        while not is_served(queue_of(endpoint)):
            time.sleep(0.1)
        client = site.client(admin)
        print(f"{args.calls:,} calls of {args.latency} s, {args.limit} at once: {ideal:.2f} s at best")
        for name in ("new worker", "second run"):
            provider.calls.clear()
            body = {"kind": "judge", "configs": [{"endpoint": "mock", "shuffles": 2, "budget": 100}]}
            started = time.monotonic()
            run = Run.objects.filter(
                pk=client.json("POST", "/api/v1/projects/perf/runs/", body)["runs"][0]["id"]
            )
            while run.filter(state="active").exists():
                time.sleep(0.05)
            whole = time.monotonic() - started
            assert run.get().calls.filter(outcome="ok").count() == len(provider.calls) == args.calls
            calling = provider.calls[-1].at + args.latency - provider.calls[0].at
            print(
                f"{name}: request to report {whole:.2f} s ({whole / ideal:.2f}x); "
                f"first call after {provider.calls[0].at - started:.2f} s; "
                f"first call to last reply {calling:.2f} s ({calling / ideal:.2f}x); "
                f"most in flight {provider.most_in_flight}"
            )


if __name__ == "__main__":
    main()
