"""Runs on a real installation against real models: a llama.cpp server, and the local backend.

python perf/calls_real.py --server /path/to/llama-server [--only judge] [--endpoint llama]

The data is the demo's. Each entry of RUNS is started through the API, once for each endpoint.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

from perf.llama_server import CONTEXT, MODEL, llama_server
from perf.study import Client, installation

API = "/api/v1/projects/real"
DATA = [Path(__file__).parents[1] / "goldpack/demo/hypothesis_sets.json"]
# A name for each trial, and its request. The endpoint is added to every config.
RUNS: dict[str, dict[str, Any]] = {
    "judge": {"kind": "judge", "configs": [{"shuffles": 2}], "limit": 8},
}


def follow(client: Client, request: dict[str, Any], endpoint: str) -> None:
    from django.db.models import Count, Sum

    from goldpack.commands.terminal import print_table
    from scoring.models import Run
    from scoring.ranking.tables import metrics_table

    configs = [config | {"endpoint": endpoint} for config in request["configs"]]
    for started in client.json("POST", f"{API}/runs/", request | {"configs": configs})["runs"]:
        while (run := Run.objects.get(pk=started["id"])).state == "active":
            time.sleep(0.5)
        print(f"\n{run} is {run.state}. {run.message}")
        sums = {"calls": Count("*"), "read": Sum("input_tokens"), "written": Sum("output_tokens")}
        for row in run.calls.values("outcome", "message").annotate(**sums, time=Sum("seconds")):
            print(" ", row)
        if run.kind == "judge" and run.report:
            print_table(metrics_table(run.report["ranking"]))
            print("Picked first, by position:", [round(row["picked"], 2) for row in run.report["positions"]])
        else:
            print(" ", json.dumps(run.public))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="llama-server")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--only", action="append", choices=RUNS)
    parser.add_argument("--endpoint", action="append", choices=["llama", "local"])
    args = parser.parse_args()
    with installation() as site, llama_server(args.server, args.model) as url:
        from accounts.actions.users import find_user
        from annotation.actions.importing import import_bundle
        from annotation.actions.projects import create_project
        from annotation.formats.files import InputFile
        from annotation.formats.layouts import read_bundle
        from benchmark.actions.publishing import publish_now
        from benchmark.options import Options
        from scoring.actions.endpoints import EndpointEntry, register_endpoint

        admin = create_project(find_user("admin"), "real")
        for path in DATA:
            import_bundle(admin, read_bundle(InputFile.open(path)))
        publish_now(admin, Options())
        common = {"model": args.model, "temperature": 0, "max_output_tokens": 1024, "concurrency": 1}
        served = {"provider": "compatible", "base_url": url, "context_tokens": CONTEXT}
        register_endpoint(None, EndpointEntry(name="llama", **served, **common))
        register_endpoint(None, EndpointEntry(name="local", provider="local", **common))
        for name in args.only or RUNS:
            for endpoint in args.endpoint or ["llama", "local"]:
                follow(site.client(admin), RUNS[name], endpoint)


if __name__ == "__main__":
    main()
