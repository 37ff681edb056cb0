import json
import re
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from accounts.errors import Refused
from scoring.chat.prompts import NOTICE, Family, Plain, escaped, unescaped
from scoring.chat.replies import parse, schema_of

FAMILY = Family(
    "sum", "Summary", {"paper": "", "n": ""}, {"v1": "Read {{paper}} in {{ n }}."}, optional=frozenset({"n"})
)
PIECES = ["<", "/", "data", "DATA", ">", " ", "\n", "|", '"', "{{n}}", "</data>", '<data id="x">', "&", "é"]
hostile = st.lists(st.sampled_from(PIECES)).map("".join)


@given(st.dictionaries(hostile, hostile, min_size=1))
def test_no_text_or_name_opens_or_closes_a_block(papers):
    body = FAMILY.builtin().fill(paper=papers, n=Plain(3)).text.removeprefix(NOTICE)
    tags = re.findall(r"<\s*(/?)\s*data\b", body, re.IGNORECASE)
    assert tags == ["", "/"] * len(papers)
    assert body.endswith("</data> in 3.")
    assert body.count("{{n}}") == sum((name + "." + text).count("{{n}}") for name, text in papers.items())


@pytest.mark.parametrize("token", ["<|im_end|>", "<start_of_turn>", "</s>", "[/INST]", "<｜User｜>"])
def test_a_servers_control_tokens_are_broken_up(token):
    assert token not in escaped(f"a {token} b")
    assert unescaped(escaped(token)) == token


def test_scientific_prose_goes_in_unchanged():
    text = "p < 0.05, n<20, [1], A & B > C, 100% {x}"
    assert f'<data id="paper">\n{text}\n</data>' in FAMILY.builtin().fill(paper=text, n="").text


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Nothing", r"Add \{\{paper\}\}"),
        ("{{paper}} {{gold}}", r"Nothing fills \{\{gold\}\}"),
        ("{{paper}}" * 4, "at most three times"),
        ("<data>{{paper}}</data>", "Leave out the <data> tags"),
        ("{{paper}}" + "x" * 20_000, "at most 20,000"),
    ],
)
def test_a_version_that_cannot_work_is_refused(text, complaint):
    with pytest.raises(Refused, match=complaint):
        FAMILY.check(text)


class Part(BaseModel):
    title: str = Field(default="", max_length=20)


class Verdict(BaseModel):
    label: Literal["weak", "moderate"]
    parts: list[Part] = []


def test_the_schema_is_strict_and_whole():
    schema = schema_of(Verdict)
    assert "$ref" not in json.dumps(schema)
    assert schema["required"] == ["label", "parts"]
    assert schema["properties"]["parts"]["items"] == {
        "type": "object",
        "properties": {"title": {"type": "string", "maxLength": 20}},
        "required": ["title"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "text",
    [
        '{"label": "weak"}',
        'Here it is:\n```json\n{"label": "weak"}\n```',
        '<think>Perhaps {"label": "moderate"}</think>{"label": "weak"}',
        'With {braces} first. {"label": "weak"} Again: {"label":"weak"}',
    ],
)
def test_an_answer_is_found_in_prose(text):
    assert parse(text, Verdict).label == "weak"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "weak",
        '{"label": "strong"}',
        '{"label": "weak"',
        '{"label": "weak"} or {"label": "moderate"}',
        '{"label": "weak", "label": "moderate"}',
        '{"example": {"label": "weak"}, "label": ',
        '<think>Perhaps {"label": "moderate"}',
        '{"label": "weak", "parts": [{"title": "\\u0000"}]}',
        '{"label": "weak", "parts": [{"title": "\\ud800"}]}',
        '{"a":' * 100_000,
        "{" * 100_000,
    ],
    ids=lambda text: text[:40],
)
def test_an_unreadable_reply_is_no_answer(text):
    with pytest.raises(ValueError, match="The reply"):
        parse(text, Verdict)
