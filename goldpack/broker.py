"""The message broker: the one at GOLDPACK_BROKER_URL, or else queues (pgmq) in Goldpack's own database."""

import os
import ssl
from contextlib import suppress
from queue import Empty
from typing import Any

from kombu.asynchronous import Hub
from kombu.transport import pgmq as kombu_pgmq
from kombu.transport import virtual
from pgmq import PGMQueue, install_pgmq_from_sql
from psycopg import Connection
from psycopg_pool import ConnectionPool

from accounts.errors import Refused

# A task that runs longer is delivered again. Sweeps recover lost work long before this.
VISIBILITY_SECONDS = 3600
# Workers on the database are notified of each message. They also look this often, in case they miss one.
POLL_SECONDS = 5
# An idle worker notices that it was told to stop only when a timer wakes it.
WAKE_SECONDS = 0.25


def celery_settings() -> dict[str, Any]:
    url = os.environ.get("GOLDPACK_BROKER_URL")
    if not url:
        options: dict[str, object] = {"wait_time_seconds": 0}
        chosen: dict[str, object] = {
            "broker_url": "pgmq://database",
            "broker_transport": f"{__name__}:DatabaseTransport",
        }
    elif url.startswith(("redis://", "rediss://")):
        # Whoever enqueues soon gives up when the broker is down or silent. Workers keep trying.
        options = {
            "max_retries": 0,
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
            "socket_keepalive": True,
        }
        # Left to itself, kombu would accept any certificate. Options in the address replace this one.
        tls = url.startswith("rediss://") and {"ssl_cert_reqs": ssl.CERT_REQUIRED}
        transport = "goldpack.redis_transport:Transport"
        chosen = {"broker_url": url, "broker_use_ssl": tls, "broker_transport": transport}
    else:
        raise Refused("GOLDPACK_BROKER_URL must start with redis:// or rediss://, for Valkey too.")
    return {**chosen, "broker_transport_options": {**options, "visibility_timeout": VISIBILITY_SECONDS}}


def prepare(database: Connection) -> None:
    """Create pgmq's tables and functions, if they are needed and missing."""
    if os.environ.get("GOLDPACK_BROKER_URL"):
        return
    if not database.execute("SELECT FROM pg_namespace WHERE nspname = 'pgmq'").rowcount:
        install_pgmq_from_sql(conn=database)


class FreeingChannel(virtual.Channel):
    """Makes room for the next message even if the broker never hears that the last one is done."""

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        try:
            super().basic_ack(delivery_tag, multiple)
        finally:
            # Kombu would count the message as held for ever, and the worker would stop taking others.
            virtual.QoS.ack(self.qos, delivery_tag)


class DatabaseChannel(FreeingChannel, kombu_pgmq.Channel):
    """Notifies the workers when there is a new message, or room for the next."""

    def _put(self, queue: str, message: object, **options: object) -> None:
        super()._put(queue, message, **options)  # type: ignore[no-untyped-call]
        self._notify()

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        if self.closed:  # The task outlasted its connection. Its message will come again, to no effect.
            return
        super().basic_ack(delivery_tag, multiple)
        self._notify()

    def _notify(self) -> None:
        assert self.pgmq.pool
        with self.pgmq.pool.connection() as database:
            database.execute("NOTIFY goldpack")


class DatabaseTransport(kombu_pgmq.Transport):
    Channel = DatabaseChannel
    # Without its event loop, Celery's processes share one lock, and killing the one that holds it hangs all.
    implements = kombu_pgmq.Transport.implements.extend(asynchronous=True)

    def register_with_event_loop(self, connection: object, loop: Hub) -> None:
        listener = Connection.connect(os.environ["DATABASE_URL"], autocommit=True)
        listener.execute("LISTEN goldpack")

        def receive() -> None:
            assert self.cycle
            list(listener.notifies(timeout=0))
            with suppress(Empty):
                while True:
                    self.cycle.get(self._deliver)

        loop.add_reader(listener.fileno(), receive)
        loop.call_repeatedly(POLL_SECONDS, receive)
        loop.call_repeatedly(WAKE_SECONDS, lambda: None)
        loop.call_soon(receive)
        loop.on_close.add(lambda loop: listener.close())  # type: ignore[union-attr]

    def _create_pgmq_client(self) -> PGMQueue:
        # pgmq's own pool drops the address's options, sslmode among them, and keeps dead connections.
        pool = ConnectionPool(
            os.environ["DATABASE_URL"],
            min_size=1,
            max_size=2,
            timeout=5,
            num_workers=1,
            check=ConnectionPool.check_connection,
            open=True,
        )
        client = PGMQueue(conn_string=None, pool=pool, init_extension=False)
        client._own_pool = True  # So that closing the transport closes the pool.
        return client
