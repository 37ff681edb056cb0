import pytest
from django.urls import reverse

from tests.fixtures.team import pack_record


@pytest.fixture
def lab(team):
    """The team, with the pack p1."""
    team.load(pack_record())
    return team


@pytest.fixture
def url():
    return lambda name, *args: reverse(name, args=["lab", *(getattr(each, "pk", each) for each in args)])


@pytest.fixture
def read_in_process(monkeypatch):
    """Spares the start of a process for each PDF."""
    from annotation.library.pdf_text import extract

    monkeypatch.setattr("annotation.tasks.read_pdf", extract)
