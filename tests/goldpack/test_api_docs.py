"""The examples in docs/api.md, run as they stand against a real server."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.fixtures.team import jsonl, set_record

PAGE = Path(__file__).parents[2] / "docs/api.md"
CANDIDATES = [{"text": "Yeast.", "is_gold": True}, {"text": "Flour absorbs air."}]


def test_the_curl_and_python_examples_work(server, tmp_path):
    (tmp_path / "sets.jsonl").write_bytes(
        jsonl(*(set_record(f"s{n}", question=f"Why {n}?", candidates=CANDIDATES) for n in range(9)))
    )
    project = ["--project", "outside"]
    server.cli("project", "create", "Outside", "--as", "admin")
    server.cli("import", tmp_path / "sets.jsonl", *project)
    server.cli("release", "publish", "--hidden", *project)
    token = server.cli("user", "token", "--evaluation", *project).stdout.strip()
    env = os.environ | {
        "API": f"{server.url}/api/v1/projects/outside",
        "TOKEN": token,
        "no_proxy": "127.0.0.1",
    }

    def run(language, *command):
        script = "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL))
        done = subprocess.run([*command, script], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    printed = run("python", sys.executable, "-I", "-S", "-c").splitlines()
    assert printed[0].startswith("Hit@1 1.000")
    assert printed[1] == "1 Shortest first 1.0"
    answers = run("sh", "sh", "-ec").splitlines()
    assert answers[1] == "304"
    assert json.loads(answers[2])["id"] == json.loads(answers[3])["id"]
    assert json.loads(answers[4])["count"] == 2
    assert json.loads((tmp_path / "release.json").read_text())["view"] == "public"
