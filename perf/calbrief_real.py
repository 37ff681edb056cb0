"""CalBrief and its diagnostic on two tiny packs, against a llama.cpp server and the local backend.

python perf/calbrief_real.py --server /path/to/llama-server
"""

import argparse
import time
from pathlib import Path
from typing import Any

from perf.llama_server import CONTEXT, MODEL, llama_server
from perf.study import Client, installation

# With longer lists, this model's graph takes minutes on a CPU.
BOTH = [{"endpoint": name, "max_nodes": 1} for name in ("llama", "local")]
REQUESTS: list[dict[str, Any]] = [
    {"kind": "diagnostic", "configs": BOTH},
    {"kind": "briefing", "configs": [config | {"methods": ["calbrief"]} for config in BOTH], "limit": 1},
    {"kind": "strength", "configs": [{"endpoint": "local", "probabilities": True}]},
]


def follow(client: Client, request: dict[str, Any]) -> None:
    from django.db.models import Count

    from goldpack.commands.terminal import print_table
    from scoring.calbrief.tables import tables
    from scoring.models import Run

    for started in client.json("POST", "/api/v1/projects/real/runs/", request)["runs"]:
        while (run := Run.objects.get(pk=started["id"])).state == "active":
            time.sleep(2)
        print(f"\n{run} is {run.state}. {run.message}")
        print(*run.calls.values("outcome", "message").annotate(calls=Count("*")), sep="\n")
        print(*run.calls.values_list("unit", "text").order_by("pk"), sep="\n")
        for table in tables(run.report).values() if run.report else ():
            print_table(table.export(flat=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="llama-server")
    args = parser.parse_args()
    with installation() as site, llama_server(args.server, eight_bit=True) as url:
        from accounts.actions.users import find_user
        from annotation.actions.importing import import_bundle
        from annotation.actions.projects import create_project
        from annotation.formats.files import InputFile
        from annotation.formats.layouts import read_bundle
        from benchmark.actions.publishing import publish_now
        from benchmark.options import Options
        from scoring.actions.endpoints import EndpointEntry, register_endpoint

        admin = create_project(find_user("admin"), "real")
        import_bundle(admin, read_bundle(InputFile.open(Path(__file__).with_name("calbrief_packs.json"))))
        publish_now(admin, Options())
        common = {"model": MODEL, "temperature": 0, "max_output_tokens": 600, "concurrency": 1}
        served = {"provider": "compatible", "base_url": url, "context_tokens": CONTEXT}
        register_endpoint(None, EndpointEntry(name="llama", **served, **common))
        register_endpoint(None, EndpointEntry(name="local", provider="local", **common))
        for request in REQUESTS:
            follow(site.client(admin), request)


if __name__ == "__main__":
    main()
