"""Drafts one tiny pack and one set with real models: a llama.cpp server, and the local backend.

python perf/drafting_real.py --server /path/to/llama-server [--endpoint local]

The two papers are invented, and model-written.
"""

import argparse
import json
from contextlib import nullcontext

from perf.calls_real import API, follow
from perf.llama_server import CONTEXT, MODEL, llama_server
from perf.study import installation

PACK = {
    "id": "naps",
    "question": "Do short naps improve memory?",
    "papers": [
        {
            "id": "trial",
            "title": "A randomised trial of napping",
            "abstract": "Students who napped for 20 minutes recalled 12% more words than those who did not.",
        },
        {
            "id": "nurses",
            "title": "Naps on the night shift",
            "abstract": "Among 40 nurses on night shifts, a nap did not change recall of patient details.",
        },
    ],
}
SET = {
    "id": "bread",
    "question": "Why does bread dough rise?",
    "background": "Dough left in a warm place doubles in size.",
    "candidates": [
        {"text": "Yeast ferments sugar and releases carbon dioxide, which gluten traps.", "is_gold": True},
        {"text": "Flour slowly absorbs air from the room, which makes its grains swell."},
    ],
}
CONFIG = {"packs": ["naps"], "sets": ["bread"], "conclusions": 1, "gaps": 1, "candidates": 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="llama-server")
    parser.add_argument("--endpoint", action="append", choices=["llama", "local"])
    args = parser.parse_args()
    endpoints = args.endpoint or ["llama", "local"]
    server = llama_server(args.server, MODEL) if "llama" in endpoints else nullcontext("")
    with installation() as site, server as url:
        from accounts.actions.users import find_user
        from annotation.actions.importing import import_bundle
        from annotation.actions.projects import create_project
        from annotation.formats.files import InputFile
        from annotation.formats.layouts import read_bundle
        from scoring.actions.endpoints import EndpointEntry, register_endpoint

        admin = create_project(find_user("admin"), "real")
        lines = "\n".join(map(json.dumps, [PACK, SET]))
        import_bundle(admin, read_bundle(InputFile("data.jsonl", lines.encode())))
        common = {"model": MODEL, "temperature": 0, "max_output_tokens": 256, "concurrency": 1}
        served = {"provider": "compatible", "base_url": url, "context_tokens": CONTEXT}
        if url:
            register_endpoint(None, EndpointEntry(name="llama", **served, **common))
        register_endpoint(None, EndpointEntry(name="local", provider="local", **common))
        client = site.client(admin)
        for endpoint in endpoints:
            follow(client, {"kind": "draft", "configs": [CONFIG]}, endpoint)
        for pack in client.json("GET", f"{API}/drafts/")["results"]:
            for draft in client.json("GET", f"{API}/drafts/packs/{pack['id']}/")["drafts"]:
                flags = [flag["rule"] for flag in draft["flags"]]
                print(
                    draft["run"], draft["part"], draft["content"], draft["suggestion"], draft["length"], flags
                )


if __name__ == "__main__":
    main()
