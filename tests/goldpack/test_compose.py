"""docker-compose.yml, as Compose reads it. Its services run here as plain processes, with no engine."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
import yaml
from psycopg import sql

from goldpack.embedded.postgres import Postgres
from goldpack.embedded.programs import bundled
from tests.fixtures.providers import truth_first
from tests.fixtures.server import wait_for
from tests.fixtures.team import pack_record, set_record
from tests.goldpack.remote import Person

ROOT = Path(__file__).parents[2]
SECRETS = {"GOLDPACK_SECRET_KEY": secrets.token_hex(32), "POSTGRES_PASSWORD": "p@ss:w/o#r?d $x %41 '\"\\"}
KEYS = {"OPENAI_API_KEY": "key-of-the-mock", "HF_TOKEN": "token-of-no-hub"}
LONG_LIVED = ["web", "worker", "calls", "models", "gpu", "scheduler"]


def compose_config(**variables):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not on PATH")
    files = ["--file", ROOT / "docker-compose.yml", "--env-file", ROOT / ".env.example"]
    command = ["docker-compose", *files, "--profile", "gpu", "config"]
    return subprocess.run(
        command, env={"PATH": os.environ["PATH"], **variables}, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services():
    done = compose_config(**SECRETS, **KEYS)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout.replace("$$", "$"))["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    refused = compose_config(**{name: value for name, value in SECRETS.items() if name != missing})
    assert refused.returncode and missing in refused.stderr


def test_only_the_web_server_is_published_and_keys_go_only_where_they_are_used(services):
    def holders(text):
        return {name for name, service in services.items() if text in str(service)}

    assert set(services) == {"database", "broker", "migrate", *LONG_LIVED}
    assert holders("'ports'") == {"web"} and "127.0.0.1" in str(services["web"]["ports"])
    assert holders(KEYS["OPENAI_API_KEY"]) == {"calls"}
    assert holders(KEYS["HF_TOKEN"]) == holders("[scoring]") == {"models", "gpu"}
    assert holders("'profiles'") == {"gpu"}
    assert holders("'healthcheck'") == set(services) - {"migrate"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


class Stack(ExitStack):
    """Runs services with their own commands and settings. Only addresses change, to free ones on loopback."""

    def __init__(self, services, folder, database_port):
        super().__init__()
        self.services, self.folder, self.database_port = services, folder, database_port
        self.broker_port, web_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{web_port}"
        self._arguments = {"0.0.0.0": "127.0.0.1", "8000": web_port, "pg_isready": bundled("pg_isready")}
        if not shutil.which("valkey-server"):
            self._arguments |= {"valkey-server": "redis-server", "valkey-cli": "redis-cli"}

    def start(self, name, *extra):
        command = [*self.services[name]["command"], *extra]
        process = self.enter_context(subprocess.Popen(**self._invocation(name, command)))
        self.callback(process.terminate)
        return process

    def run(self, name, *command):
        return subprocess.run(**self._invocation(name, command), capture_output=True, text=True)

    def is_healthy(self, name):
        form, program, *arguments = self.services[name]["healthcheck"]["test"]
        assert form == "CMD"
        port = {"database": ["-p", self.database_port], "broker": ["-p", self.broker_port]}.get(name, [])
        return self.run(name, program, *port, *arguments).returncode == 0

    def _invocation(self, name, command):
        settings = {
            variable: value.replace("@database:5432", f"@127.0.0.1:{self.database_port}").replace(
                "//broker:6379", f"//127.0.0.1:{self.broker_port}"
            )
            for variable, value in self.services[name].get("environment", {}).items()
        }
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        image = {"PATH": path, "HOME": str(self.folder), "OMP_WAIT_POLICY": "PASSIVE", "PGAPPNAME": name}
        arguments = [self._arguments.get(word, word) for word in command]
        return {"args": arguments, "env": image | settings, "cwd": self.folder}


@pytest.fixture
def database(services, tmp_path):
    """A server of its own, with the user, password and database that the image would make."""
    wanted = services["database"]["environment"]
    user, name = sql.Identifier(wanted["POSTGRES_USER"]), wanted["POSTGRES_DB"]
    with Postgres(tmp_path / "postgres", durable=False) as server:
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
            connection.execute(sql.SQL("ALTER USER {} PASSWORD {}").format(user, wanted["POSTGRES_PASSWORD"]))
            # This only checks that PostgreSQL accepts the service's options.
            for option in services["database"]["command"][1:]:
                setting, value = option.removeprefix("--").split("=")
                connection.execute(f"ALTER SYSTEM SET {setting} = '{value}'")
        login = {"dbname": name, "password": wanted["POSTGRES_PASSWORD"]}
        with psycopg.connect(server.url, autocommit=True, **login) as connection:
            yield connection
    shutil.rmtree(tmp_path / "postgres")


# Units do not keep who finished them. PGAPPNAME says which service a connection belongs to.
NOTE_WHO_SCORES = """
CREATE TABLE scored (service text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO scored VALUES (current_setting('application_name')); RETURN NULL; END $$;
CREATE TRIGGER note AFTER UPDATE ON scoring_unit
    FOR EACH ROW WHEN (NEW.outcome = 'ok') EXECUTE FUNCTION note()
"""


def test_the_services_make_an_installation(services, database, tmp_path, tiny_model, provider):
    if not (shutil.which("valkey-server") or shutil.which("redis-server")):
        pytest.skip("neither valkey-server nor redis-server is on PATH")
    with Stack(services, tmp_path, str(database.info.port)) as stack:
        stack.start("broker", "--bind", "127.0.0.1", "--port", stack.broker_port)
        wait_for(lambda: stack.is_healthy("database") and stack.is_healthy("broker"))
        assert stack.start("migrate").wait() == 0
        assert not any(stack.is_healthy(name) for name in ("web", "worker", "scheduler"))
        processes = {name: stack.start(name) for name in LONG_LIVED}
        created = stack.run("web", "goldpack", "user", "create", "admin", "--site-admin")
        wait_for(lambda: database.execute("TABLE accounts_worker").rowcount == 5, 180)
        assert [name for name in LONG_LIVED if not stack.is_healthy(name)] == []

        admin = Person(stack.url, "admin", created.stdout.strip())
        admin.create_project(pack_record(), *(set_record(f"s{n}") for n in range(40)))
        for name in ("ann", "bob"):
            admin.invite(name).label_pack()
        admin.post("items/accept/")
        admin.publish()

        def finish(kind, **config):
            [run] = admin.post("runs/", kind=kind, configs=[config])["runs"]
            wait_for(lambda: admin.get(f"runs/{run['id']}/")["state"] != "active", 180)
            progress = admin.get(f"runs/{run['id']}/")["progress"]
            assert progress["ok"] == progress["total"]

        database.execute(NOTE_WHO_SCORES)
        finish("logit", model=tiny_model)
        shares = dict(database.execute("SELECT service, count(*) FROM scored GROUP BY 1").fetchall())
        assert set(shares) == {"models", "gpu"} and sum(shares.values()) == 40

        provider.respond = truth_first
        endpoint = provider.settings(name="mock", key_variable="OPENAI_API_KEY")
        assert admin.client.post("/api/v1/endpoints/", json=endpoint).status_code == 201
        finish("judge", endpoint="mock")
        assert {call.headers["authorization"] for call in provider.calls} == {"Bearer key-of-the-mock"}

        status = admin.client.get("/api/v1/status/").json()
        assert status["broker"]["ok"] and status["scheduler"]["ok"] and not status["stuck"]
        assert [queue["workers"] for queue in status["queues"]] == [1, 1, 2]
        assert stack.run("migrate", "goldpack", "backup", "lab.backup").returncode == 0

        for process in processes.values():
            process.terminate()
        assert {process.wait(90) for process in processes.values()} == {0}
        assert not any(stack.is_healthy(name) for name in ("web", "calls"))
    assert not (tmp_path / ".local").exists()
