"""Every route that the URL configuration holds, and the rules that access.txt gives them."""

import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.urls import URLResolver, get_resolver

from accounts.exports import FORMATS as STYLES
from benchmark.exports import FORMATS as EXPORTS
from scoring.kinds import all_kinds
from scoring.ranking.tables import CHARTS, TABLES
from tests.fixtures.pdfs import STUDY

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
NAME = re.compile(r"{(\w+)}")
CHOICES = {
    "style": list(STYLES),
    "export": list(EXPORTS),
    "ranking_table": list(TABLES),
    "ranking_chart": list(CHARTS),
    "run_kind": [name for name, kind in all_kinds().items() if kind.form],
    "subject_kind": ["conclusion", "paper", "gap", "claim", "mismatch"],
}


@dataclass(frozen=True)
class Route:
    pattern: str
    access: dict | None
    view: object

    @property
    def in_project(self):
        return "<slug:project>" in self.pattern

    @property
    def parameters(self):
        return [name for name in PARAMETER.findall(self.pattern) if name != "project"]

    @property
    def methods(self):
        """Those that the view has, as far as it says."""
        if handlers := getattr(self.view, "cls", None):
            return {
                name.upper() for name in ("get", "post", "put", "patch", "delete") if hasattr(handlers, name)
            }
        return set(self.access or ())

    def address(self, project="lab", **values):
        return "/" + PARAMETER.sub(lambda found: str({"project": project, **values}[found[1]]), self.pattern)


def all_routes(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            yield from all_routes(each.url_patterns, pattern)
        else:
            access = getattr(getattr(each.callback, "cls", each.callback), "access", None)
            yield Route(pattern, access, each.callback)


@dataclass(frozen=True)
class Rule:
    who: str
    method: str
    place: str
    body: str = ""

    @property
    def is_api(self):
        return self.place.startswith("api/")

    @property
    def in_project(self):
        return "~" in self.place

    @property
    def names(self):
        return NAME.findall(self.place + self.body)

    def addresses(self, rows):
        """One for each combination of its choices."""
        place = re.sub("^api/", "api/v1/", self.place).replace("~", "projects/lab").removeprefix(".")
        lists = {name: CHOICES.get(name) or [rows[name]] for name in NAME.findall(place)}
        for values in product(*lists.values()):
            yield "/" + place.format(**dict(zip(lists, values, strict=True)))

    def call(self, client, rows):
        body = NAME.sub(lambda found: str(rows[found[1]]), self.body)
        kind = "application/json" if body.startswith("{") else "application/x-www-form-urlencoded"
        if body == "file":
            file = SimpleUploadedFile("paper.pdf", STUDY)
            body, kind = encode_multipart(BOUNDARY, {"file": file}), MULTIPART_CONTENT
        return client.generic(self.method, next(self.addresses(rows)), body, kind)


def all_rules():
    for line in Path(__file__).with_name("access.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            who, methods, *rest = line.split(maxsplit=3)
            yield from (Rule(who, method, *rest) for method in methods.split(","))
