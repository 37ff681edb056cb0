import pytest

from tests.fixtures.team import pack_record, set_record

QUOTE = "Larger models scored higher"


def conclusion(text="Larger models score higher.", quote=QUOTE, strength="weak"):
    evidence = [{"paper": "P1", "quote": quote}]
    return {"text": text, "evidence": evidence, "scope": "Benchmarks.", "missing": "", "strength": strength}


class Model:
    """Answers each prompt of drafting with the attribute of its name."""

    def __init__(self):
        self.heading = {"title": "Scale", "discipline": "Machine learning"}
        self.details = {"authors": ["Ada Byron", "Nobody"], "year": 2021, "venue": "", "doi": "unknown"}
        self.role = "empirical_method"
        self.conclusions = [conclusion()]
        self.gaps = [{"text": "No trial in a school.", "type": "deployment", "severity": "high"}]
        self.candidates = [["Gluten traps the oven's steam.", "Sugar boils inside the dough."]]

    def __call__(self, call):
        fields = call.schema["properties"]
        if "drafts" not in fields:
            return (
                {"role": self.role}
                if "role" in fields
                else self.heading
                if "title" in fields
                else self.details
            )
        if "true" in call.data:
            return {"drafts": self.candidates.pop(0)}
        return {"drafts": self.conclusions if "scheme" in call.data else self.gaps}


@pytest.fixture
def model(provider, team):
    provider.register(concurrency=1)
    provider.respond = Model()
    return provider.respond


@pytest.fixture
def draft(model, start_run):
    """Runs drafting, by default on p1, and returns the run."""
    return lambda **config: start_run(
        "draft", {"endpoint": "mock", "packs": ["p1"], "candidates": 2} | config
    )[0]


@pytest.fixture
def loaded(team):
    team.load(pack_record(), set_record())
    return team
