"""Kombu's Redis transport, apart from broker.py so that only those who use Redis import it."""

from kombu.transport import redis

from goldpack.broker import FreeingChannel


class _Channel(FreeingChannel, redis.Channel):
    pass


class Transport(redis.Transport):
    Channel = _Channel
