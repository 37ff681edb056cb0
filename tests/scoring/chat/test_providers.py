"""Each provider's documented behaviour, through its real SDK, against a server on loopback."""

import logging
import socket
import time
from email.utils import formatdate

import httpx2
import pytest
from pydantic import BaseModel, Field, ValidationError

from scoring.chat.backend import Request, connect
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.ledger import FileLedger
from scoring.chat.outcomes import Halt
from scoring.chat.prompts import Prompt
from tests.fixtures.providers import Play, Provider, error, rate_limited, run_units

KEY = "sk-named/0123456789abcdef"
REMOTE = ["openai", "azure", "anthropic", "gemini", "compatible"]
GOOD = '{"picks": ["a", "b"]}'


class Picks(BaseModel):
    picks: list[str] = Field(min_length=2, max_length=2)
    note: str = Field(default="", max_length=40)


def ask_once(endpoint, text="Pick two.", ledger=None):
    units = {"u": lambda ask: ask(Prompt("test", text), Picks).require()}
    return run_units(endpoint, units, ledger)["u"]


@pytest.fixture(autouse=True)
def ambient(monkeypatch):
    """Whatever an SDK would pick up by itself."""
    monkeypatch.setenv("LAB_KEY", KEY)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"ambient-openai-{name}")
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, f"ambient-{name}")
    for maker in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")


@pytest.mark.parametrize(
    ("name", "path", "header", "limit", "schema"),
    [
        ("openai", "/v1/chat/completions", "authorization", "max_completion_tokens", "response_format"),
        ("azure", "/openai/v1/chat/completions", "authorization", "max_completion_tokens", "response_format"),
        ("anthropic", "/v1/messages", "x-api-key", "max_tokens", "output_config"),
        ("gemini", "/v1/chat/completions", "authorization", "max_tokens", "response_format"),
        ("compatible", "/v1/chat/completions", "authorization", "max_tokens", "response_format"),
    ],
)
def test_only_what_is_configured_is_sent(provider, name, path, header, limit, schema):
    assert ask_once(provider.endpoint(provider=name, key_variable="LAB_KEY")).outcome == "ok"
    [call] = provider.calls
    assert call.path == path
    assert set(call.body) == {"model", "messages", limit, schema}
    assert call.headers[header].endswith(KEY)
    assert "ambient" not in str(call.headers)
    assert ("'maxLength'" in str(call.body[schema])) == (name == "compatible")


def test_configured_parameters_take_each_providers_spelling(provider):
    extra = {"temperature": 0, "reasoning_effort": "low"}
    ask_once(provider.endpoint(provider="openai", send_schema=False, **extra))
    ask_once(provider.endpoint(provider="anthropic", **extra))
    to_openai, to_anthropic = (call.body for call in provider.calls)
    assert extra.items() <= to_openai.items() and "response_format" not in to_openai
    assert to_anthropic["output_config"]["effort"] == "low"
    assert to_anthropic["output_config"]["format"]["type"] == "json_schema"


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "compatible"])
def test_a_custom_address_gets_no_key_unless_one_is_named(provider, name):
    ask_once(provider.endpoint(provider=name))
    assert not {"authorization", "x-api-key"} & set(provider.calls[0].headers)
    assert "ambient" not in str(provider.calls[0].headers)


@pytest.mark.parametrize(
    ("name", "url", "key"),
    [
        ("openai", "https://api.openai.com/v1/chat/completions", "ambient-openai-API_KEY"),
        ("anthropic", "https://api.anthropic.com/v1/messages", "ambient-ANTHROPIC_API_KEY"),
        (
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions",
            "ambient-GEMINI_API_KEY",
        ),
    ],
)
def test_a_usual_key_goes_to_its_usual_address_alone(provider, monkeypatch, name, url, key):
    """The request is caught before any transport has it, so nothing is sent."""
    caught = []

    def catch(client, request):
        caught.append(request)
        return httpx2.Response(500, request=request)

    monkeypatch.setattr(httpx2.Client, "_send_single_request", catch)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a host was looked up"))
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
    backend = connect(EndpointSettings(provider=name, model="m"))
    backend.send(backend.body(Request("test", "Hello", 10)))
    [request] = caught
    assert request.url == url
    assert [value.split()[-1] for value in request.headers.values() if "ambient" in value] == [key]


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_key_follows_neither_a_redirect_nor_a_plain_proxy(provider, monkeypatch, name):
    with Provider() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        provider.queue(Play(status=307, body="", headers={"location": f"{elsewhere.url}/chat/completions"}))
        with pytest.raises(Halt, match="redirects"):
            ask_once(provider.endpoint(provider=name, key_variable="LAB_KEY"))
    assert (len(provider.calls), elsewhere.calls) == (1, [])


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_key_that_a_server_repeats_is_kept_nowhere(provider, tmp_path, caplog, name):
    caplog.set_level(logging.DEBUG)
    escaped = KEY.replace("/", "\\/")
    provider.queue(Play(status=401, body=f'{{"error": "Bad key {KEY}, {escaped}, sk-named****cdef."}}'))
    with pytest.raises(Halt, match=r"did not accept the key.*\[key\]") as halt:
        ask_once(
            provider.endpoint(provider=name, key_variable="LAB_KEY"), ledger=FileLedger(tmp_path / "calls")
        )
    kept = str(halt.value) + (tmp_path / "calls").read_text() + caplog.text
    assert "sk-named" not in kept and "cdef" not in kept


@pytest.mark.parametrize(
    "changes",
    [
        {"key_variable": "GOLDPACK_SECRET_KEY"},
        {"key_variable": "DATABASE_URL"},
        {"key_variable": "PGPASSWORD"},
        {"key_variable": KEY},
        {"base_url": f"http://user:{KEY}@localhost/v1"},
        {"base_url": f"http://localhost/v1?key={KEY}"},
        {"base_url": "file:///tmp/x"},
        {"base_url": "http://localhost:99999/v1"},
        {"base_url": ""},
        {"provider": "local"},
        {"provider": "azure"},
        {"input_price": float("nan")},
    ],
    ids=str,
)
def test_unsafe_settings_are_refused_without_being_repeated(changes):
    with pytest.raises(ValidationError) as refusal:
        EndpointSettings(**{"provider": "compatible", "model": "m", "base_url": "http://localhost"} | changes)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize("value", ["", "two\nlines", "our-own-secret"])
def test_a_variable_that_holds_no_key_stops_before_any_call(provider, monkeypatch, value):
    monkeypatch.setenv("GOLDPACK_SECRET_KEY", "our-own-secret")
    monkeypatch.setenv("LAB_KEY", value)
    with pytest.raises(Halt, match="LAB_KEY"):
        ask_once(provider.endpoint(key_variable="LAB_KEY"))
    assert not provider.calls


@pytest.mark.parametrize(
    ("name", "play", "outcome"),
    [
        ("openai", Play("", finish="length"), "cut_off"),
        ("openai", Play(GOOD, finish="length"), "cut_off"),
        ("openai", Play(GOOD, refusal="I cannot help."), "refused"),
        ("openai", Play(None), "invalid"),
        (
            "openai",
            error(400, "This model's maximum context length is 8192.", "context_length_exceeded"),
            "failed",
        ),
        ("azure", error(400, "The response was filtered.", "content_filter"), "filtered"),
        ("azure", Play(None, finish="content_filter"), "filtered"),
        ("anthropic", Play(GOOD, finish="max_tokens"), "cut_off"),
        ("anthropic", Play(GOOD, finish="model_context_window_exceeded"), "cut_off"),
        ("anthropic", Play(GOOD, finish="refusal"), "refused"),
        ("anthropic", Play(GOOD, finish="pause_turn"), "invalid"),
        ("anthropic", Play(GOOD, finish="schema_enforcement_failed"), "invalid"),
        ("gemini", Play(body={"choices": [{"finish_reason": "length"}]}), "cut_off"),
        ("gemini", Play(None, finish="content_filter: PROHIBITED_CONTENT"), "filtered"),
        ("compatible", Play("I would pick a and b."), "invalid"),
        ("compatible", Play(body="<html>Welcome to nginx</html>"), "failed"),
        ("compatible", Play(body={"choices": []}), "failed"),
    ],
)
def test_what_is_not_an_answer_has_its_own_outcome(provider, name, play, outcome):
    provider.queue(play)
    answer = ask_once(provider.endpoint(provider=name, key_variable="LAB_KEY"))
    assert (answer.outcome, answer.value, len(provider.calls)) == (outcome, None, 1)
    assert answer.message


def test_geminis_errors_come_in_lists(provider):
    provider.queue(Play(status=400, body=[{"error": {"code": 400, "message": 'Unknown name "seed".'}}]))
    assert ask_once(provider.endpoint(provider="gemini")).message.endswith('(400): Unknown name "seed".')


@pytest.mark.parametrize("depth", [500, 47_000])  # json parses the second, and str cannot print it.
def test_a_deeply_nested_error_is_still_explained(provider, depth):
    provider.queue(Play(status=400, body='{"a":' * depth + "1" + "}" * depth))
    assert "rejected the request" in ask_once(provider.endpoint()).message


def test_geminis_thinking_is_paid_for(provider):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1110}
    provider.queue(Play(body={"choices": [{"message": {"content": GOOD}}], "usage": usage}))
    ask_once(
        provider.endpoint(provider="gemini", input_price=1, output_price=10), ledger=(ledger := FileLedger())
    )
    assert ledger.spent == pytest.approx((100 + 1010 * 10) / 1e6)


@pytest.mark.parametrize(
    "play", [Play(body={"choices": [{"message": {"content": GOOD}}]}), Play(hang_up=True)]
)
def test_a_call_of_unknown_size_is_charged_in_full(provider, play):
    provider.queue(play)
    ask_once(provider.endpoint(output_price=1, max_output_tokens=5000), ledger=(ledger := FileLedger()))
    assert 0.005 <= ledger.spent < 0.0051


@pytest.mark.slow
@pytest.mark.parametrize("name", REMOTE)
def test_passing_faults_are_retried_by_us_and_not_by_the_sdk(provider, name):
    provider.queue(error(529, "Overloaded", "overloaded_error"), Play(hang_up=True), rate_limited())
    ledger = FileLedger()
    assert ask_once(provider.endpoint(provider=name, key_variable="LAB_KEY"), ledger=ledger).outcome == "ok"
    assert len(provider.calls) == ledger.calls == 4


def test_a_lasting_fault_ends_as_failed(provider):
    provider.respond = lambda call: error(500)
    assert (ask_once(provider.endpoint()).outcome, len(provider.calls)) == ("failed", 4)


@pytest.mark.slow
def test_a_slow_reply_is_given_up_on(provider, monkeypatch):
    monkeypatch.setattr("scoring.chat.dispatch.ATTEMPTS", 1)
    provider.latency = 3
    assert "timeout" in ask_once(provider.endpoint(timeout=1)).message


@pytest.mark.parametrize("header", [{"retry_after": "0.3"}, {"retry_after_ms": "300", "retry_after": "0"}])
def test_retry_after_is_waited_for(provider, header):
    provider.queue(error(429, **header))
    assert ask_once(provider.endpoint()).outcome == "ok"
    assert provider.calls[1].at - provider.calls[0].at >= 0.3


@pytest.mark.parametrize(
    ("name", "play", "why"),
    [
        ("openai", error(429, "You exceeded your current quota.", "insufficient_quota"), "quota"),
        ("openai", error(429, "Limit reached.", "project_spend_limit_exceeded"), "quota"),
        ("anthropic", error(400, "Your credit balance is too low.", "invalid_request_error"), "quota"),
        ("anthropic", error(402, "Pay up.", "billing_error"), "quota"),
        ("openai", error(429, retry_after=formatdate(time.time() + 86_400, usegmt=True)), "asks for a wait"),
        ("gemini", Play(status=400, body=[{"error": {"message": "API key not valid."}}]), "accept the key"),
        ("azure", error(404, "No such deployment.", "DeploymentNotFound"), "no such model"),
    ],
)
def test_what_needs_a_person_stops_at_once(provider, name, play, why):
    provider.queue(play)
    with pytest.raises(Halt, match=why):
        ask_once(provider.endpoint(provider=name, key_variable="LAB_KEY"))
    assert len(provider.calls) == 1


@pytest.mark.parametrize(
    ("words", "reported", "context", "outcome"),
    [
        (6000, 3000, None, "failed"),
        (4000, 4096, None, "ok"),
        (2900, 3000, 3000, "failed"),
        (4000, 4096, 8192, "ok"),
        (4000, 4100, None, "ok"),
    ],
)
def test_a_prompt_that_the_server_cut_gives_no_answer(provider, words, reported, context, outcome):
    provider.queue(Play(GOOD, prompt_tokens=reported))
    assert ask_once(provider.endpoint(context_tokens=context), "word " * words).outcome == outcome


def test_the_reply_limit_stays_inside_a_known_context(provider):
    ask_once(provider.endpoint(context_tokens=4096), "word " * 1000)
    assert 1024 <= provider.calls[0].body["max_tokens"] < 4096 - 1250
