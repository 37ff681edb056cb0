import json
import socket

import pytest

from goldpack.cli import main
from tests.fixtures.providers import Play, error, truth_first
from tests.fixtures.team import jsonl, set_record


@pytest.fixture
def judge(tmp_path, provider):
    sets, out = tmp_path / "sets.jsonl", tmp_path / "out.jsonl"
    sets.write_bytes(jsonl(*(set_record(f"s/{n}") for n in range(6))))
    provider.respond = truth_first

    def run(*options, model=("--model", "m", "--base-url", provider.url)):
        main(["judge", str(sets), "--out", str(out), *model, *options])
        return [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else None

    return run


def test_a_line_for_each_set_in_order(judge, provider, capsys):
    provider.queue("No idea.", Play(None, refusal="No."))
    lines = judge("--limit", "5", "--concurrency", "1")
    assert [line["id"] for line in lines] == [f"s/{n}" for n in range(5)]
    assert [line["outcome"] for line in lines] == ["invalid", "refused", "ok", "ok", "ok"]
    assert [line["ranking"] and line["ranking"][0] for line in lines] == [None, None, 0, 0, 0]
    assert len({tuple(line["shown"]) for line in lines}) > 1
    assert "3 of 5" in capsys.readouterr().out


def test_a_custom_address_is_sent_only_the_named_key(judge, provider, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ambient-key")
    monkeypatch.setenv("LAB_KEY", "sk-named-key")
    judge("--limit", "1", "--model", "gpt-5")
    judge("--limit", "1", "--api-key-env", "LAB_KEY")
    assert [call.headers.get("authorization") for call in provider.calls] == [None, "Bearer sk-named-key"]
    assert "sk-" not in str(capsys.readouterr()) + "".join(path.read_text() for path in tmp_path.iterdir())


def test_running_again_asks_only_for_what_is_missing(judge, provider, tmp_path):
    provider.queue({"ranking": ["H1", "H2", "H3"]}, "No idea.", error(429, code="insufficient_quota"))
    with pytest.raises(SystemExit, match="quota"):
        judge("--concurrency", "1")
    assert [json.loads(line)["outcome"] for line in (tmp_path / "out.jsonl").open()][:3] == [
        "ok",
        "invalid",
        "failed",
    ]
    assert {line["outcome"] for line in judge()} == {"ok"}
    assert len(provider.calls) == 3 + 5
    judge("--fresh")
    assert len(provider.calls) == 3 + 5 + 6


def test_shuffles_give_stability(judge, capsys):
    assert len(judge("--shuffles", "3", "--json")[0]["other_shuffles"]) == 2
    report = json.loads(capsys.readouterr().out)
    assert report["stability"]["same_first"]["share"]["value"] == 1
    assert [system["key"] for system in report["ranking"]["systems"]] == ["judge", "pooled", "shortest"]


def test_an_estimate_and_a_spent_budget_call_nothing(judge, provider, capsys):
    prices = ("--input-price", "1000", "--output-price", "1000")
    assert judge("--estimate", *prices) is None
    assert "About 6 calls" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="budget"):
        judge("--budget", "0.01", *prices)
    assert not provider.calls


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        ("gpt-5", "OPENAI_API_KEY is not set"),
        ("o3", "OPENAI_API_KEY is not set"),
        ("claude-sonnet-4-5", "ANTHROPIC_API_KEY is not set"),
        ("gemini-2.5-flash", "GEMINI_API_KEY is not set"),
        ("mystery", "--base-url or --provider"),
    ],
)
def test_the_models_name_picks_its_provider(judge, monkeypatch, model, complaint):
    for maker in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.delenv(f"{maker}_API_KEY", raising=False)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a host was looked up"))
    with pytest.raises(SystemExit, match=complaint):
        judge(model=("--model", model))


@pytest.mark.slow
def test_a_folder_is_a_local_model(judge, tiny_chat_model):
    lines = judge("--limit", "2", model=("--model", tiny_chat_model))
    assert all(line["outcome"] == "ok" or "twice" in line["message"] for line in lines) and len(lines) == 2


def test_your_own_prompt_is_checked_and_used(judge, provider, tmp_path):
    prompt = tmp_path / "mine.txt"
    prompt.write_text("Pick from {{candidates}}")
    with pytest.raises(SystemExit, match="question"):
        judge("--prompt", str(prompt))
    prompt.write_text("{{question}} Pick from {{candidates}}")
    judge("--prompt", str(prompt), "--limit", "1")
    assert "Pick from <data" in provider.calls[0].text


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--limit", "0"], "--limit"),
        (["--split", "dev"], "no hypothesis sets in its dev split"),
        (["--budget", "5"], "needs --input-price"),
        (["--api-key-env", "sk-pasted"], "--api-key-env: should be the name"),
        (["--concurrency", "many"], "--concurrency"),
        (["--out", "{}/sets.jsonl"], "is an input"),
        (["--out", "{}/missing/out.jsonl"], "a folder that exists"),
    ],
)
def test_bad_options_cost_no_call(judge, provider, tmp_path, options, complaint):
    with pytest.raises(SystemExit, match=complaint):
        judge(*(option.format(tmp_path) for option in options))
    assert not provider.calls
