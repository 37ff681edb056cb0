import os
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from accounts.errors import Refused
from goldpack.embedded.postgres import Postgres
from goldpack.installation import data_folder
from tests.fixtures.server import Server

ADD_USER = "from django.conf import settings; User.objects.create(username='{}'); print(settings.SECRET_KEY)"


def test_commands_and_serve_start_together_on_a_new_folder(tmp_path):
    server = Server(tmp_path)
    with ThreadPoolExecutor() as pool:
        commands = [pool.submit(server.cli, "django", "shell", "-v0", "-c", ADD_USER.format(n)) for n in "ab"]
        with server:
            keys = {command.result().stdout.strip() for command in commands}
            assert {("a",), ("b",)} <= set(server.sql("SELECT username FROM accounts_user"))
    assert keys == {(server.data_dir / "secret-key").read_text()}
    assert not Postgres(server.data_dir / "postgres").is_running()


def test_the_last_user_stops_the_database(tmp_path):
    first, second = Postgres(tmp_path, durable=False), Postgres(tmp_path)
    first.__enter__()
    with second:
        first.__exit__()
        with psycopg.connect(second.url) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 1")
    assert not second.is_running()

    # After a reboot, the recorded process and port may both be another program's.
    (tmp_path / "data/postmaster.pid").write_text(f"{os.getpid()}\n")
    port = int((tmp_path / "port").read_text())
    with socket.create_server(("127.0.0.1", port)), first, psycopg.connect(first.url) as connection:
        assert connection.execute("TABLE kept").fetchall() == [(1,)]

    (tmp_path / "password").unlink()
    with pytest.raises(Refused, match="refuses the password"), first:
        pass


def test_a_database_that_cannot_start_shows_its_log_and_is_left_alone(tmp_path):
    (tmp_path / "data").mkdir(mode=0o700)
    (tmp_path / "data/remains").touch()
    with pytest.raises(Refused, match="did not start") as refusal, Postgres(tmp_path):
        pass
    assert "postgresql.conf" in refusal.value.details[-1]
    assert (tmp_path / "data/remains").exists()


def test_the_demo_has_a_default_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    default, demo = data_folder(None), data_folder(None, demo=True)
    assert default != demo and tmp_path in default.parents and tmp_path in demo.parents
    monkeypatch.setenv("GOLDPACK_DATA_DIR", str(tmp_path / "real"))
    assert data_folder(None) == tmp_path / "real"
    assert data_folder(None, demo=True) == demo
    assert data_folder(tmp_path / "chosen", demo=True) == tmp_path / "chosen"


@pytest.mark.parametrize("command", ["project list", "backup lab.backup", "user password admin"])
def test_a_command_that_needs_an_installation_creates_none(tmp_path, command):
    env = {"HOME": str(tmp_path), "XDG_DATA_HOME": "", "GOLDPACK_DATA_DIR": ""}
    refused = Server(tmp_path, env=env, cwd=tmp_path).cli(*command.split(), check=False)
    assert f"There is no installation in {tmp_path}" in refused.stderr
    assert list(tmp_path.iterdir()) == []


def test_only_serve_and_migrate_change_a_shared_servers_tables(tmp_path, database_url):
    refused = Server(tmp_path, env={"DATABASE_URL": database_url}).cli("django", "clearsessions", check=False)
    assert "Run `goldpack django migrate`" in refused.stderr


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda url: url.replace("postgresql", "mysql"), "must look like"),
        (lambda url: url.replace("goldpack:", "goldpack:a@"), "set PGPASSWORD"),
        (lambda url: url.replace("goldpack:", "goldpack:a#"), "set PGPASSWORD"),
        (lambda url: url.replace("goldpack:", "goldpack:a/"), "set PGPASSWORD"),
        (lambda url: url.replace("empty_", "absent_"), "does not exist"),
    ],
)
def test_a_wrong_database_url_is_explained_without_its_password(tmp_path, database_url, spoil, message):
    refused = Server(tmp_path, env={"DATABASE_URL": spoil(database_url)}).cli("worker", check=False)
    assert message in refused.stderr
    assert "Traceback" not in refused.stderr
    assert psycopg.conninfo.conninfo_to_dict(database_url)["password"] not in refused.stderr
