"""Replies that fit the schema as sent, and schemas that fit each provider."""

import json

import orjson
import pytest

from scoring.calbrief.graph import Graph
from scoring.calbrief.reader import GRAPH_FIELDS
from scoring.calbrief.shapes import label_shape, reply_shape
from scoring.chat.ledger import FileLedger
from scoring.chat.prompts import Prompt
from scoring.chat.replies import parse, schema_of
from scoring.chat.schemas import count_enum_values
from scoring.drafting.writing import GapReply
from scoring.judge.ranking import PROMPT, rank
from tests.fixtures.providers import error, fitting, run_units

PAPERS = tuple(f"P{number}" for number in range(1, 31))
CONCLUSIONS = tuple(f"C{number}" for number in range(1, 17))
FIELD_SETS = [GRAPH_FIELDS, ("roles",), ("roles", "gaps", "conclusions"), ("strengths",), ("wordings",)]


def ask_for(endpoint, shape, ledger=None):
    return run_units(endpoint, {"u": lambda ask: ask(Prompt("test", "Go."), shape).require()}, ledger)["u"]


def test_parse_normalizes_and_trims_graph():
    shape = reply_shape(PAPERS[:2], CONCLUSIONS[:1], 6, *GRAPH_FIELDS)
    reply = fitting(schema_of(shape))
    reply["claims"]["C1"] |= {"scope": "x" * 301, "support": "Direct", "supporting": ["p1", "P1", "P2"]}
    reply["gaps"] = [reply["gaps"][0] | {"type": "External validation"}] * 7
    changes = []
    graph = Graph(**parse(json.dumps(reply), shape, changes).model_dump())
    claim = graph.claims["C1"]
    assert (claim.scope, claim.support, claim.supporting) == ("x" * 299 + "…", "direct", ["P1", "P2"])
    assert [gap.type for gap in graph.gaps] == ["external_validation"] * 6
    assert "gaps was trimmed from 7 to 6 items." in changes


def test_parse_keeps_quoted_think_tag():
    reply = {"text": "No test of <think> tags.", "type": "other", "severity": "HIGH"}
    assert parse(json.dumps(reply), GapReply).model_dump() == reply | {"severity": "high"}


def test_parse_rejects_ambiguous_label():
    with pytest.raises(ValueError, match="label"):
        parse('{"label": "Very Low"}', label_shape(("very_low", "very-low")))


def test_ask_corrects_reply_once_and_replays_it(provider, tmp_path):
    showing = {"background": "", "question": "Why?", "candidates": ["a", "b", "c"]}
    units = {"u": lambda ask: rank(ask, PROMPT.builtin(), showing)}
    provider.queue({"ranking": ["H3", "H3", "H1"]}, {"ranking": ["H3", "H2", "H1"]})
    for _ in range(2):
        assert run_units(provider.endpoint(), units, FileLedger(tmp_path / "calls"))["u"].value == [2, 1, 0]
    assert ["names a candidate twice" in call.text for call in provider.calls] == [False, True]


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "compatible"])
def test_schema_fits_provider_for_large_pack(provider, name):
    for fields in FIELD_SETS:
        answer = ask_for(provider.endpoint(provider=name), reply_shape(PAPERS, CONCLUSIONS, 6, *fields))
        assert tuple(answer.value.model_dump()) == fields
        body = provider.calls[-1].body
        if name == "anthropic":
            assert len(orjson.dumps(body["output_config"]["format"]["schema"])) < 3300
        else:
            assert count_enum_values(body["response_format"]["json_schema"]["schema"]) <= 1000
    assert len(provider.calls) == len(FIELD_SETS)


def test_ask_corrects_entry_list_with_missing_id(provider):
    entries = [{"id": paper, "value": "other"} for paper in PAPERS]
    provider.queue({"roles": entries[1:]}, {"roles": entries})
    answer = ask_for(provider.endpoint(provider="anthropic"), reply_shape(PAPERS, CONCLUSIONS, 6, "roles"))
    assert answer.value.model_dump() == {"roles": dict.fromkeys(PAPERS, "other")}
    assert "roles.P1" in provider.calls[1].text


def test_ask_drops_schema_that_server_rejects(provider):
    provider.queue(error(400, "The compiled grammar is too large, which would cause performance issues."))
    assert ask_for(provider.endpoint(), label_shape(("a", "b"))).outcome == "ok"
    assert ["response_format" in call.body for call in provider.calls] == [True, False]
