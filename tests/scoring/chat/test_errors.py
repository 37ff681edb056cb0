"""Error responses, rate limits, outages and truncated prompts, without a database."""

import json
from email.utils import formatdate

import httpx2
import pytest
from pydantic import BaseModel

from scoring.chat.ledger import FileLedger
from scoring.chat.outcomes import Halt
from scoring.chat.prompts import Prompt
from scoring.chat.providers.errors import parse_retry_after
from tests.fixtures.providers import Play, error, run_units, simulate_outage

GOOD = '{"text": "fine"}'
RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.3s"}
GEMINI_429 = [{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [RETRY_INFO]}}]
FLAGGED = {"code": 403, "message": "Blocked.", "metadata": {"flagged_input": "credit balance, API key"}}


class Echo(BaseModel):
    text: str


def ask_all(endpoint, *texts, ledger=None):
    """Return the outcome for each prompt text, in order."""
    units = {
        str(index): lambda ask, text=text: ask(Prompt("test", text), Echo).require()
        for index, text in enumerate(texts)
    }
    answers = run_units(endpoint, units, ledger)
    return [answers[key].outcome for key in units]


@pytest.mark.parametrize(
    ("headers", "body", "expected"),
    [
        ({"retry-after": "6"}, "", 6),
        ({"retry-after": "1m30s"}, "", 90),
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after": formatdate(1006, usegmt=True), "date": formatdate(1000, usegmt=True)}, "", 6),
        ({"retry-after": "Thu Jan  1 00:00:09 1970", "date": formatdate(0, usegmt=True)}, "", 9),
        ({"retry-after": "Thursday, 01-Jan-70 00:00:09 GMT", "date": formatdate(0, usegmt=True)}, "", 9),
        ({"retry-after": "-5"}, "", 0),
        ({"retry-after": "nan"}, "Slow down.", None),
        ({}, json.dumps(GEMINI_429), 0.3),
        ({}, json.dumps({"error": {"metadata": {"raw": json.dumps(GEMINI_429)}}}), 0.3),
        ({}, "Please try again in 1m12.5s.", 72.5),
        ({}, "Please retry after 6 seconds.", 6),
    ],
)
def test_parse_retry_after_reads_each_form(headers, body, expected):
    assert parse_retry_after(httpx2.Headers(headers), body) == expected


@pytest.mark.parametrize("status", [429, 200])
def test_converse_waits_for_retry_info(provider, status):
    provider.queue(Play(status=status, body=GEMINI_429))
    assert ask_all(provider.endpoint(provider="gemini"), "a") == ["ok"]
    assert provider.calls[1].at - provider.calls[0].at >= 0.3


def test_converse_never_ends_unit_on_429(provider):
    provider.queue(*[error(429)] * 7)
    assert ask_all(provider.endpoint(), "a") == ["ok"]


def test_converse_halts_on_endless_429(provider, monkeypatch):
    monkeypatch.setattr("scoring.chat.health.MAX_RATE_LIMITED_SECONDS", 0.2)
    provider.respond = lambda call: error(429)
    with pytest.raises(Halt, match="rate limit"):
        ask_all(provider.endpoint(), "a")


@pytest.mark.parametrize("concurrency", [1, 8])
def test_converse_fails_no_unit_in_short_outage(provider, concurrency):
    provider.respond = simulate_outage(provider.respond, 0.2, error(503))
    assert set(ask_all(provider.endpoint(concurrency=concurrency), *["a"] * 20)) == {"ok"}


@pytest.mark.parametrize(
    ("play", "expected"),
    [
        (error(500), "failed"),
        (Play(hang_up=True), "failed"),
        (Play(status=403, body={"error": FLAGGED}), "filtered"),
        (Play(body={"error": FLAGGED}), "filtered"),
        (Play(status=403, body="<html>Request blocked</html>"), "filtered"),
    ],
)
def test_converse_isolates_failing_prompt(provider, play, expected):
    provider.respond = lambda call: play if call.text.startswith("bad") else GOOD
    assert ask_all(provider.endpoint(), "bad", "a", "b") == [expected, "ok", "ok"]


def test_converse_halts_when_every_prompt_gets_403(provider):
    provider.respond = lambda call: Play(status=403, body="Forbidden")
    with pytest.raises(Halt, match="did not accept the key"):
        ask_all(provider.endpoint(), *["a"] * 50)
    assert len(provider.calls) == 5


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("compatible", {"error": {"code": 502, "message": "Provider returned error"}}),
        ("compatible", {"error": "Model is loading"}),
        ("compatible", {"choices": [{"message": {"content": GOOD}, "error": {"code": 429}}]}),
        ("compatible", {"choices": [{"message": {"content": GOOD}, "finish_reason": "error"}]}),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    ],
)
def test_converse_retries_error_inside_200(provider, name, body):
    provider.queue(Play(body=body))
    assert ask_all(provider.endpoint(provider=name), "a") == ["ok"]
    assert len(provider.calls) == 2


def test_converse_halts_on_quota_error_inside_200(provider):
    provider.queue(Play(body={"error": {"code": 402, "message": "Add credits."}}))
    with pytest.raises(Halt, match="Add credits"):
        ask_all(provider.endpoint(), "a")


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([{"type": "text", "text": GOOD[:5]}, {"type": "text", "text": GOOD[5:]}], "ok"),
        ([{"type": "thinking", "thinking": []}, {"type": "reasoning", "text": '{"text": ""}'}, GOOD], "ok"),
        ([{"type": "refusal", "refusal": "No."}], "refused"),
    ],
)
def test_converse_reads_content_parts(provider, parts, expected):
    provider.queue(Play(body={"error": None, "choices": [{"message": {"content": parts}}]}))
    assert ask_all(provider.endpoint(), "a") == [expected]


@pytest.mark.parametrize("word", ["word ", "酵母", "ยีสต์", "खमीर "])
@pytest.mark.parametrize(
    ("window", "truncated_length", "prompt_tokens", "expected"),
    [
        (4096, 2050, 4100, "failed"),
        (4096, 4096, 4100, "failed"),
        (10_000, 5002, 10_001, "failed"),
        (8192, 4098, 4096, "ok"),
        (4096, 2050, 2050, "ok"),
    ],
)
def test_converse_detects_truncated_prompt(provider, word, window, truncated_length, prompt_tokens, expected):
    def respond(call):
        token_count = prompt_tokens + (12 if call.text.startswith("Ignore") else 0)
        return Play(GOOD, prompt_tokens=truncated_length if token_count > window else token_count)

    provider.respond = respond
    ledger = FileLedger()
    assert ask_all(provider.endpoint(), word * (prompt_tokens // 3), ledger=ledger) == [expected]
    assert ledger.input_tokens >= 2 * min(prompt_tokens, truncated_length)


@pytest.mark.parametrize("text", ["酵母" * 3000, "ยีสต์" * 3000, "खमीर " * 3000], ids=["zh", "th", "hi"])
def test_converse_detects_truncation_at_unusual_length(provider, text):
    provider.queue(Play(GOOD, prompt_tokens=1777))
    assert ask_all(provider.endpoint(), text) == ["failed"]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "max_tokens is too large: 25000. This model supports at most 8192 completion tokens."),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
        (400, "This model's maximum context length is 9000 tokens. However, you requested 25100 tokens."),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 9000, Requested 25100."),
    ],
)
def test_converse_lowers_rejected_output_limit_once(provider, status, message):
    provider.respond = lambda call: error(status, message) if call.body["max_tokens"] > 8192 else GOOD
    assert ask_all(provider.endpoint(), "a", "b", "c") == ["ok"] * 3
    assert [call.body["max_tokens"] for call in provider.calls] == [25_000, 16_384, 8192, 8192, 8192]


def test_converse_lowers_output_limit_to_fit_budget(provider):
    endpoint = provider.endpoint(input_price=1, output_price=10)
    assert ask_all(endpoint, "a", ledger=FileLedger(budget=0.1)) == ["ok"]
    assert provider.calls[0].body["max_tokens"] == 8192
    provider.queue(Play("", finish="length"))
    with pytest.raises(Halt, match="budget"):
        ask_all(endpoint, "a", ledger=FileLedger(budget=0.1))


def test_token_budget_estimates_unreported_usage(provider):
    provider.respond = lambda call: Play(body={"choices": [{"message": {"content": GOOD}}]})
    assert set(ask_all(provider.endpoint(), *["a"] * 10, ledger=FileLedger(token_budget=30_000))) == {"ok"}
