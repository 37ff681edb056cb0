"""gunicorn, on a socket that is open already, so that requests wait while it starts or restarts."""

import os

from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication

from goldpack.wsgi import application

SETTINGS = {
    "worker_class": "gthread",
    "workers": min(max(os.cpu_count() or 1, 2), 4),
    "threads": 8,
    "timeout": 120,
    "graceful_timeout": 3,
    # Longer than clients and proxies keep an idle connection, so that none is closed as a request arrives.
    "keepalive": 130,
    "loglevel": "warning",
    "control_socket_disable": True,
}


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, socket_fd: int) -> None:
        self.socket_fd = socket_fd
        super().__init__()

    def load_config(self) -> None:
        for name, value in {**SETTINGS, "bind": f"fd://{self.socket_fd}"}.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        return application
