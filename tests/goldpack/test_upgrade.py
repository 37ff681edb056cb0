"""What version 0.1.0 stored opens whole. The backup is of its demo, with three runs. Never regenerate it."""

import random
import subprocess
from pathlib import Path

import psycopg

from goldpack.embedded.programs import bundled
from tests.fixtures.server import Server
from tests.fixtures.team import PASSWORD
from tests.goldpack.remote import Person

BACKUP = Path(__file__).with_name("demo-0.1.0.backup")
OURS = "SELECT tablename FROM pg_tables WHERE tablename ~ '^(accounts|annotation|benchmark|scoring)_'"
# A count that was always zero, and bytes that moved to a table of pieces.
DROPPED = {"scoring_unit": {"retries"}, "benchmark_releasefile": {"data"}}
LARGE = random.Random(0).randbytes(9 * 2**20)
ADD_FILE = "INSERT INTO benchmark_releasefile VALUES (99, true, '', 0, %s, 1)"
PIECES = "SELECT data FROM benchmark_releasepiece WHERE file_id = 99 ORDER BY number"


def rows_by_table(url):
    with psycopg.connect(url) as database:
        return {
            table: [row for (row,) in database.execute(f"SELECT to_jsonb(t) FROM {table} t ORDER BY t")]
            for (table,) in database.execute(OURS).fetchall()
        }


def test_every_row_is_kept_and_the_work_goes_on(tmp_path, database_url):
    subprocess.run([bundled("pg_restore"), "--no-owner", "--dbname", database_url, BACKUP], check=True)
    before = rows_by_table(database_url)
    with psycopg.connect(database_url) as database:
        database.execute(ADD_FILE, [LARGE])
    server = Server(tmp_path, env={"DATABASE_URL": database_url})
    server.cli("django", "migrate")
    with psycopg.connect(database_url) as database:
        pieces = [data for (data,) in database.execute(PIECES)]
    assert len(pieces) == 2 and b"".join(pieces) == LARGE
    after = rows_by_table(database_url)
    del after["benchmark_releasefile"][-1]
    assert (len(before["annotation_label"]), len(before["scoring_call"])) == (155, 52)
    for table, rows in before.items():
        for old, new in zip(rows, after[table], strict=True):
            assert {name for name in old if name not in new or new[name] != old[name]} == DROPPED.get(
                table, set()
            )

    for name in ("admin", "annotator"):
        server.cli("user", "password", name, "--password-stdin", input=PASSWORD)
    with server:
        server.cli("release", "download", "--out", tmp_path / "release.json")
        [file] = before["benchmark_releasefile"]
        assert (tmp_path / "release.json").read_bytes().hex() == file["data"].removeprefix("\\x")
        server.cli("verify", tmp_path / "release.json")
        assert "CalBrief" in server.cli("report", 3).stdout
        assert "Hit@1" in server.cli("run", "follow", 2).stdout
        admin = Person(server.url, "admin", project="demo").client
        for run, name in enumerate(["SmolLM2-135M, NLL", "mock, judge", "Structured prompt"], 1):
            assert name in admin.get(f"/projects/demo/runs/{run}/").raise_for_status().text
        assert Person(server.url, "annotator", project="demo").label_pack()
