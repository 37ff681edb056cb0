import os
import signal
import socket
import stat
import subprocess
import sys
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import psutil
import psycopg
import pytest
from django.contrib.auth import authenticate
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from goldpack.embedded.logins import demo_logins
from tests.fixtures.server import GOLDPACK, Server, wait_for

USERS = {"this user": ()}
if os.geteuid() == 0:
    # The interpreter may be in root's home, so the other user is root's files under an ordinary id.
    USERS["not root"] = ("unshare", "--map-user=nobody", "--map-group=nogroup")


def answers(server):
    with build_opener(ProxyHandler({})).open(f"{server.url}/healthz", timeout=60) as response:
        return response.status == 200


def workers(server):
    return {queues[0]: name for name, queues in server.sql("SELECT name, queues FROM accounts_worker")}


def descendants(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def child(server, words):
    """The launcher's child whose command line has these words."""
    children = psutil.Process(server.process.pid).children()
    return next((process for process in alive(children) if words in " ".join(process.cmdline())), None)


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("prefix", USERS.values(), ids=USERS)
def test_first_start_in_a_private_home_with_a_space(tmp_path, crowded_folder, prefix):
    if prefix and subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("user namespaces are not allowed here")
    home = tmp_path / "private home"
    home.mkdir(mode=0o700)
    modes = {folder: mode(folder) for folder in (home, *home.parents)}
    with Server(home, command=(*prefix, GOLDPACK), cwd=crowded_folder) as server:
        assert answers(server)
        [(stored, is_site_admin)] = server.sql("SELECT password, is_superuser FROM accounts_user")
        assert is_site_admin and PBKDF2PasswordHasher().verify(server.logins["admin"], stored)
        wait_for(lambda: set(workers(server)) == {"default", "calls", "models", "scheduler"})
        processes = descendants(server)
        assert 0 not in child(server, "keeper").children()[0].uids() or prefix

        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
    assert alive(processes) == []
    assert server.output.endswith("Press Ctrl-C to stop.\n")
    assert not (crowded_folder / "imported").exists()
    assert {folder: mode(folder) for folder in modes} == modes
    private = [server.data_dir, server.data_dir / "secret-key", server.data_dir / "postgres/password"]
    assert [mode(path) for path in private] == [0o700, 0o600, 0o600]


def test_the_database_is_durable_on_loopback_and_wants_its_password(server):
    settings = "SELECT current_setting('fsync'), current_setting('listen_addresses')"
    assert server.sql(settings) == [("on", "127.0.0.1")]
    assert server.sql("SELECT DISTINCT auth_method FROM pg_hba_file_rules") == [("scram-sha-256",)]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(server.database_url, password="mistyped")


def test_the_web_server_never_imports_torch(server):
    assert answers(server)
    web = child(server, "child web")
    for process in (web, *web.children()):
        assert not [library.path for library in process.memory_maps() if "torch" in library.path]


def test_a_second_start_on_the_folder_is_refused(server):
    second = server.cli("serve", "--port", "0", check=False)
    assert second.returncode == 1
    assert f"already running on {server.data_dir}" in second.stderr
    assert answers(server)


def test_a_busy_port_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = other_program.getsockname()[1]
        refused = Server(tmp_path).cli("serve", "--port", port, check=False)
    assert refused.returncode == 1
    assert f"Port {port} is in use" in refused.stderr


def test_recovery_from_kill_9(tmp_path):
    with Server(tmp_path) as server:
        wait_for(lambda: len(workers(server)) == 4)
        server.sql("CREATE TABLE kept (number int)")

        # Each child, and the database: restarted in place.
        server.sql("INSERT INTO kept VALUES (1)")
        names = ("child web", "--queue default", "--scheduler")
        killed = [child(server, name) for name in names] + child(server, "keeper").children()
        processes = [orphan for process in killed for orphan in process.children()]
        for process in killed:
            process.kill()
        wait_for(lambda: all(child(server, name) not in (None, *killed) for name in (*names, "keeper")))
        wait_for(lambda: not alive(processes))
        assert answers(server)
        assert "The worker ended" in server.output and "The database ended" in server.output

        # The launcher alone, and the next start at once.
        server.sql("INSERT INTO kept VALUES (2)")
        processes = [process for process in descendants(server) if "postgres" not in process.name()]
        processes.remove(child(server, "keeper"))  # The next start may find it in time, and share it.
        server.process.kill()
        server.process.wait()
        server.start()
        assert alive(processes) == []
        assert server.logins == {}

        # Everything.
        server.sql("INSERT INTO kept VALUES (3)")
        postmaster = psutil.Process(
            int((server.data_dir / "postgres/data/postmaster.pid").read_text().split()[0])
        )
        database = [postmaster.parent(), postmaster, *postmaster.children()]
        for process in (*database, *descendants(server), server.process):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.process.wait()
        server.start()
        assert answers(server)
        assert server.sql("SELECT number FROM kept ORDER BY 1") == [(1,), (2,), (3,)]

        # The launcher alone, and no next start.
        processes = descendants(server)
        server.process.kill()
        wait_for(lambda: not alive(processes))


def test_a_database_server_and_no_scoring_extra(tmp_path, database_url):
    without_torch = "import sys; sys.modules['torch'] = None; from goldpack.cli import main; main()"
    command = (sys.executable, "-P", "-c", without_torch)
    with (
        Server(tmp_path, command=command, env={"DATABASE_URL": database_url}) as server,
        psycopg.connect(database_url, autocommit=True) as database,
    ):
        assert answers(server)
        wait_for(lambda: database.execute("SELECT FROM accounts_worker").rowcount == 3)
        assert "No model worker was started" in server.output
        assert not child(server, "--queue models")
        assert "scoring extra" in server.cli("worker", "--queue", "models", check=False).stderr
        assert server.stop() == 0
        assert database.execute("SELECT FROM accounts_worker").rowcount == 0
    assert not (server.data_dir / "postgres").exists()


def test_demo_logins_are_kept_privately_for_later_starts(db, tmp_path):
    logins = demo_logins(tmp_path)
    assert logins and all(authenticate(username=name, password=password) for name, password, _ in logins)
    assert demo_logins(tmp_path) == logins
    assert [mode(path) for path in tmp_path.iterdir()] == [0o600]
