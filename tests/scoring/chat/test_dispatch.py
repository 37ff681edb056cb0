import threading
from contextlib import closing

import pytest
from pydantic import BaseModel

from scoring.chat.dispatch import converse
from scoring.chat.estimate import estimate
from scoring.chat.ledger import FileLedger
from scoring.chat.outcomes import Halt
from scoring.chat.prompts import Prompt
from tests.fixtures.providers import Play, error, run_units


class Echo(BaseModel):
    text: str


def stages(name, number=1):
    return lambda ask: [ask(Prompt("test", f"{name}.{n}"), Echo).require().text for n in range(number)]


def units(number, each=1):
    return {f"u{n}": stages(f"u{n}", each) for n in range(number)}


def asked(call):
    return call.text.partition("\n")[0]


@pytest.fixture(autouse=True)
def echoing(provider):
    provider.respond = lambda call: {"text": asked(call)}


def test_one_call_goes_alone_and_then_the_limit_is_filled(provider):
    full = threading.Barrier(6, timeout=30)

    def respond(call):
        if len(provider.calls) > 1:
            full.wait()
        return {"text": asked(call)}

    provider.respond = respond
    answers = run_units(provider.endpoint(concurrency=6), units(25))
    assert {key: answer.value for key, answer in answers.items()} == {key: [f"{key}.0"] for key in units(25)}
    assert provider.most_in_flight == 6


def test_a_setting_that_the_model_refuses_costs_three_calls(provider):
    provider.respond = lambda call: error(
        400, "Unsupported parameter: 'temperature'.", "unsupported_parameter"
    )
    with pytest.raises(Halt, match=r"3 calls in a row failed.*temperature"):
        run_units(provider.endpoint(temperature=0), units(100))
    assert (len(provider.calls), provider.most_in_flight) == (3, 1)


def test_a_limit_that_reasoning_always_uses_up_costs_three_calls(provider):
    provider.respond = lambda call: Play("", finish="length")
    with pytest.raises(Halt, match="Raise the longest reply"):
        run_units(provider.endpoint(), units(100))
    assert len(provider.calls) == 3


def test_prompts_that_are_too_long_do_not_stop_the_rest(provider):
    provider.queue(*[error(400, "The request exceeds the available context size.")] * 5)
    assert [each.outcome for each in run_units(provider.endpoint(), units(6)).values()].count("ok") == 1


def test_an_endpoint_that_goes_down_does_not_fail_every_unit(provider):
    provider.queue({"text": "fine"})
    provider.respond = lambda call: error(503)
    with pytest.raises(Halt, match="in a row"):
        run_units(provider.endpoint(), units(500))
    assert len(provider.calls) < 200


def test_calls_in_flight_cannot_pass_the_budget(provider):
    usage = {"prompt_tokens": 0, "completion_tokens": 1000}
    provider.respond = lambda call: Play(body={"choices": [{"message": {"content": "{}"}}], "usage": usage})
    provider.latency, ledger = 0.02, FileLedger(budget=0.105)
    with pytest.raises(Halt, match="budget"):
        run_units(
            provider.endpoint(concurrency=32, output_price=10, max_output_tokens=1000), units(100), ledger
        )
    assert (len(provider.calls), ledger.spent) == (10, pytest.approx(0.1))


def test_a_resumed_unit_repeats_no_answered_call(provider, tmp_path):
    path = tmp_path / "calls.jsonl"
    provider.queue({"text": "first"}, error(429, code="insufficient_quota"))
    with pytest.raises(Halt):
        run_units(provider.endpoint(), units(1, 3), FileLedger(path))
    path.write_bytes(path.read_bytes() + b'{"unit": "u0", "dig')
    for _ in range(2):
        assert run_units(provider.endpoint(), units(1, 3), FileLedger(path))["u0"].value == [
            "first",
            "u0.1",
            "u0.2",
        ]
    assert [asked(call) for call in provider.calls] == ["u0.0", "u0.1", "u0.1", "u0.2"]


def test_kept_replies_serve_only_the_same_model_settings_and_repeat(provider, tmp_path):
    def twice(ask):
        return [ask(Prompt("test", "same"), Echo).require().text for _ in range(2)]

    provider.respond = lambda call: {"text": str(len(provider.calls))}
    found = [
        run_units(provider.endpoint(**changes), {"u": twice}, FileLedger(tmp_path / "calls"))["u"].value
        for changes in ({}, {}, {"model": "other"}, {"temperature": 1})
    ]
    assert found == [["1", "2"], ["1", "2"], ["3", "4"], ["5", "6"]]


def test_stopping_early_records_the_calls_in_flight(provider):
    provider.latency, ledger = 0.05, FileLedger()
    with closing(converse(provider.endpoint(), ledger, units(100).items())) as answers:
        for _ in range(3):
            next(answers)
    assert 3 <= ledger.calls == len(provider.calls) < 30


def test_a_fault_in_a_units_code_reaches_the_caller(provider):
    with pytest.raises(ZeroDivisionError):
        run_units(provider.endpoint(), units(3) | {"bad": lambda ask: 1 / 0})


def test_the_estimate_is_near_the_bill(provider):
    endpoint = provider.endpoint(input_price=2, output_price=8)
    work = {f"u{n}": stages("word " * (300 + n)) for n in range(30)}
    provider.respond = lambda call: {"text": "x" * 148}
    expected = estimate(endpoint, list(work.values()), reply_tokens=40)
    assert not provider.calls
    run_units(endpoint, work, ledger := FileLedger())
    assert expected.calls == ledger.calls == 30
    assert expected.cost == pytest.approx(ledger.spent, rel=0.1)
    assert "will not finish" in expected.describe(endpoint, budget=0.01)
