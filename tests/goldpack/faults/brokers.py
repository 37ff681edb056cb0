"""The messages inside each broker."""

import redis

QUEUES = ("default", "calls")


class InDatabase:
    def __init__(self, site):
        self.site = site

    def waiting(self):
        query = "SELECT message::text FROM pgmq.q_{} WHERE vt <= now()"
        return [(queue, text) for queue in QUEUES for (text,) in self.site.sql(query.format(queue))]

    def put(self, messages):
        for queue, text in messages:
            # A worker finds a message's row by its tag.
            copy = "jsonb_set(%s::jsonb, '{properties, delivery_tag}', to_jsonb(gen_random_uuid()))"
            self.site.sql(f"SELECT pgmq.send(%s::text, {copy})", queue, text)
        self.site.sql("NOTIFY goldpack")

    def empty(self):
        for queue in QUEUES:
            self.site.sql(f"DELETE FROM pgmq.q_{queue}")

    def restart(self):
        self.site.crash("database")

    def is_empty(self):
        return not any(self.site.value(f"count(*) FROM pgmq.q_{queue}") for queue in QUEUES)

    def is_awaited(self):
        return False


class InRedis:
    def __init__(self, server):
        self.server, self.client = server, redis.Redis.from_url(server.url)

    def waiting(self):
        return [(queue, text) for queue in QUEUES for text in self.client.lrange(queue, 0, -1)]

    def put(self, messages):
        for queue, text in messages:
            self.client.lpush(queue, text)

    def empty(self):
        self.client.flushall()

    def restart(self):
        self.server.kill()
        self.server.start()

    def is_empty(self):
        return not self.client.exists(*QUEUES, "unacked")

    def is_awaited(self):
        """Whether a worker's last request for a message still stands."""
        return self.client.info("clients")["blocked_clients"] > 0
