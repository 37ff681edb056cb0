"""An installation whose processes a test can stop at a chosen write, kill, and start again."""

import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import psutil
import psycopg

from goldpack.embedded.postgres import Postgres
from tests.fixtures.server import steady_port, wait_for

HERE = Path(__file__).parent

# A row in `traps` holds writers up. Unlike a lock of the test's, it outlasts a crash of the database.
TRAPS = """
CREATE TABLE traps (number serial);
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    WHILE EXISTS (SELECT FROM traps WHERE number = TG_ARGV[0]::int) LOOP
        PERFORM pg_advisory_xact_lock_shared(0, TG_ARGV[0]::int), pg_sleep(0.05);
    END LOOP;
    RETURN NULL;
END $$
"""


def sessions(annotators, env):
    """Session keys by username: `chief`, a site admin, and the annotators of the project `crowd`."""
    command = [sys.executable, "-P", HERE / "people.py", str(annotators)]
    return json.loads(subprocess.check_output(command, env=os.environ | env))


def logged_in(url, session):
    """A client that calls the API as a page's script does."""
    csrf = secrets.token_hex(16)
    headers = {"Cookie": f"goldpack_session={session}; goldpack_csrf={csrf}", "X-CSRFToken": csrf}
    return httpx2.Client(base_url=url, headers=headers, timeout=90, trust_env=False)


def open_desk(page, url, session, project):
    page.context.add_cookies([{"name": "goldpack_session", "value": session, "url": url}])
    page.goto(f"{url}/projects/{project}/label/")
    page.get_by_role("button", name="Start labelling").click()
    page.wait_for_selector(".question:focus")


class Installation(ExitStack):
    """PostgreSQL, `goldpack web`, and whichever workers are started, with nothing that restarts them."""

    def __init__(self, folder, broker_url=""):
        super().__init__()
        self.folder, self.port, self.processes = folder, steady_port(), {}
        self.url = f"http://127.0.0.1:{self.port}"
        self.database = self.enter_context(Postgres(folder / "postgres", durable=False))
        self.env = {
            "DATABASE_URL": self.database.url,
            "GOLDPACK_BROKER_URL": broker_url,
            "GOLDPACK_SECRET_KEY": secrets.token_urlsafe(50),
            "LAB_KEY": "sk-lab-0123456789",
            "OMP_NUM_THREADS": "1",
        }
        self.session = sessions(0, self.env)["chief"]
        self._connect()
        self.callback(lambda: self._connection.close())
        self.callback(lambda: self.kill(*self.processes))
        self.sql(TRAPS)

    def _connect(self):
        self._connection = psycopg.connect(self.database.url, autocommit=True)

    def sql(self, statement, *parameters):
        cursor = self._connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else []

    def value(self, query):
        return self.sql(f"SELECT {query}")[0][0]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def start(self, *names, **env):
        """Of "database", "web", "scheduler" and the queues, starts those that were killed or never began.

        "default+models" is one worker on both queues.
        """
        if "database" in names and self._connection.closed:
            wait_for(lambda: not self.database.is_running())
            self.database.start()
            self._connect()
        special = {"web": ["web", "--port", str(self.port)], "scheduler": ["worker", "--scheduler"]}
        new = [name for name in names if name not in ("database", *self.processes)]
        for name in new:
            arguments = special.get(name, ["worker", *(f"--queue={queue}" for queue in name.split("+"))])
            with (self.folder / f"{name}.log").open("a") as log:
                self.processes[name] = psutil.Popen(
                    [sys.executable, "-P", HERE / "probe.py", *arguments],
                    env=os.environ | self.env | env,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        for name in new:
            wait_for(lambda name=name: self._is_ready(name))

    def _is_ready(self, name):
        process = self.processes[name]
        assert process.poll() is None, self.log(name)
        if name == "web":
            return process.children()
        return self.value(f"count(*) FROM accounts_worker WHERE name LIKE '{name}-{process.pid}@%'")

    def kill(self, *names):
        """`kill -9`, of each with all its children."""
        for name in names:
            if name == "database":
                pid = (self.database.folder / "data/postmaster.pid").read_text().split()[0]
                postmaster = psutil.Process(int(pid))
                for process in [postmaster, *postmaster.children()]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                self._connection.close()
            else:
                process = self.processes.pop(name)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def crash(self, name):
        self.kill(name)
        self.start(name)

    @contextmanager
    def paused(self, *names):
        def stopped_cleanly():
            for name in names:
                self.processes[name].suspend()
            if not self.value("count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"):
                return True
            return resume()

        def resume():
            for name in names:
                self.processes[name].resume()

        wait_for(stopped_cleanly)
        try:
            yield
        finally:
            resume()

    def end_leases(self, units="true"):
        """Stands in for the half minute or more in which a dead worker's leases run out."""
        self.sql("UPDATE annotation_pdf SET lease_until = now() WHERE lease_until IS NOT NULL")
        held = f"holder IN (SELECT holder FROM scoring_unit WHERE {units})"
        calls = f"outcome = '' AND (run_id, unit) IN (SELECT run_id, key FROM scoring_unit WHERE {held})"
        self.sql(f"UPDATE scoring_call SET held_until = now() WHERE {calls}")
        self.sql(f"UPDATE scoring_unit SET free_at = now() WHERE {held}")


class Trap:
    """Until it is opened, whoever writes such a row is held right after the write, before the commit."""

    def __init__(self, site, table, condition):
        self.site = site
        [(self.number,)] = site.sql("INSERT INTO traps DEFAULT VALUES RETURNING number")
        site.sql(
            f"CREATE TRIGGER trap_{self.number:04} AFTER INSERT OR UPDATE ON {table}"
            f" FOR EACH ROW WHEN (NEW.{condition}) EXECUTE FUNCTION stall({self.number})"
        )

    def caught(self):
        """Waits for a writer. Returns its process in the database, and its own port."""
        query = (
            "SELECT pid, client_port FROM pg_stat_activity JOIN pg_locks USING (pid)"
            f" WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (0, {self.number}, 2)"
        )
        return wait_for(lambda: self.site.sql(query), 180)[0]

    def kill_caught(self):
        """Kills that one process of its worker, as the system does when memory runs out."""
        backend, port = self.caught()
        children = [child for process in self.site.processes.values() for child in process.children()]
        kill_children([child for child in children if port in _ports_of(child)])
        self.site.sql("SELECT pg_terminate_backend(%s, 60000)", backend)

    def open(self):
        self.site.sql("DELETE FROM traps WHERE number = %s", self.number)


def kill_children(children):
    """Returns once their worker has noticed."""
    assert children
    for child in children:
        child.kill()
    wait_for(lambda: not any(child.is_running() for child in children))


def _ports_of(process):
    try:
        return {link.laddr.port for link in process.net_connections()}
    except psutil.NoSuchProcess:
        return set()
