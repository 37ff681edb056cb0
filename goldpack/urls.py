"""Every module in an app's `pages` and `api` packages brings its own routes.

Its `urlpatterns` lie under a project, and its `site_urlpatterns` outside any.
"""

import importlib
import pkgutil
from pathlib import Path

from django.urls import URLPattern, URLResolver, include, path, re_path

from goldpack import outage, site
from goldpack.home import home

APPS = ["accounts", "annotation", "benchmark", "scoring"]


def routes(interface: str) -> list[URLPattern | URLResolver]:
    root = Path(__file__).parent.parent
    modules = [
        importlib.import_module(f"{app}.{interface}.{found.name}")
        for app in APPS
        for found in pkgutil.iter_modules([str(root / app / interface)])
    ]
    in_project = [route for module in modules for route in getattr(module, "urlpatterns", [])]
    outside = [route for module in modules for route in getattr(module, "site_urlpatterns", [])]
    return [*outside, path("projects/<slug:project>/", include(in_project))]


handler500 = outage.server_error

urlpatterns = [
    path("healthz", site.health),
    path("status/", site.status, name="status"),
    path("api/v1/status/", site.Status.as_view()),
    path("api/v1/schema/", site.ApiSchema.as_view(), name="api-schema"),
    path("api/v1/docs/", site.api_docs, name="api-docs"),
    path("api/v1/", include(routes("api"))),
    re_path(r"^api/", site.no_such_endpoint),
    path("projects/<slug:project>/", home, name="home"),
    *routes("pages"),
]
