import signal
import subprocess
from contextlib import contextmanager

import psycopg
import pytest
from celery import Celery
from kombu.exceptions import OperationalError

from goldpack.broker import celery_settings, prepare
from tests.fixtures.server import Redis, steady_port


def broker_connection():
    return Celery(set_as_current=False, fixups=[], changes=celery_settings()).connection_for_write()


@pytest.fixture
def redis_outage(tmp_path, monkeypatch):
    @contextmanager
    def outage():
        server.process.send_signal(signal.SIGSTOP)
        yield
        server.process.send_signal(signal.SIGCONT)

    with Redis(tmp_path) as server:
        monkeypatch.setenv("GOLDPACK_BROKER_URL", server.url)
        yield outage


@pytest.fixture
def database_outage(database_url, monkeypatch):
    @contextmanager
    def outage():
        database.execute(
            "CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS"
            " $$ BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END $$;"
            "CREATE TRIGGER hang_up BEFORE DELETE ON pgmq.q_jobs EXECUTE FUNCTION hang_up()"
        )
        yield
        database.execute("DROP TRIGGER hang_up ON pgmq.q_jobs")

    monkeypatch.setenv("DATABASE_URL", database_url)
    monkeypatch.delenv("GOLDPACK_BROKER_URL", raising=False)
    with psycopg.connect(database_url, autocommit=True) as database:
        prepare(database)
        yield outage


@pytest.mark.parametrize("outage", ["redis_outage", "database_outage"])
def test_a_lost_acknowledgement_leaves_room_for_the_next_message(request, outage):
    outage = request.getfixturevalue(outage)
    with broker_connection() as connection, connection.SimpleQueue("jobs") as jobs:
        jobs.consumer.qos(prefetch_count=1)
        jobs.put("first")
        jobs.put("second")
        first = jobs.get(timeout=30)
        with outage(), pytest.raises(connection.connection_errors):
            first.ack()
        assert jobs.get(timeout=10).payload == "second"


def test_a_tls_broker_must_have_a_trusted_certificate(tmp_path, monkeypatch):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", steady_port()
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)

    def connect(url):
        monkeypatch.setenv("GOLDPACK_BROKER_URL", url)
        with broker_connection() as connection:
            return connection.ensure_connection(max_retries=0).connected

    files = ["--tls-key-file", key, "--tls-cert-file", certificate]
    with Redis(tmp_path, "--tls-port", str(port), "--tls-auth-clients", "no", *files):
        with pytest.raises(OperationalError, match="certificate verify failed"):
            connect(f"rediss://127.0.0.1:{port}/0")
        assert connect(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}")
