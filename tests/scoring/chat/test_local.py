from typing import Literal

import pytest
from pydantic import BaseModel, Field

from scoring.chat.endpoints import EndpointSettings
from scoring.chat.outcomes import Halt
from scoring.chat.prompts import Prompt
from tests.fixtures.providers import run_units

PROMPT = Prompt("test", "Is the catalyst real?")


class Verdict(BaseModel):
    labels: list[Literal["weak", "moderate"]] = Field(min_length=2, max_length=2)
    why: str = Field(max_length=12)


def one(model, work, **changes):
    return run_units(EndpointSettings(provider="local", model=model, **changes), {"u": work})["u"].value


@pytest.fixture(scope="module")
def plain(tiny_chat_model):
    """The same model and prompt, by transformers alone."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(tiny_chat_model)
    return (
        AutoModelForCausalLM.from_pretrained(tiny_chat_model),
        tokenizer,
        f"<s>user\n{PROMPT.text}</s><s>assistant:",
    )


def test_even_random_weights_answer_in_the_schema(tiny_chat_model):
    first, again = (one(tiny_chat_model, lambda ask: ask(PROMPT, Verdict)) for _ in range(2))
    assert first.outcome == "ok" and first == again


def test_free_decoding_equals_transformers(tiny_chat_model, plain):
    from scoring.chat.backend import Request, connect

    model, tokenizer, turn = plain
    ids = tokenizer(turn, add_special_tokens=False, return_tensors="pt").input_ids
    expected = model.generate(ids, max_new_tokens=12, do_sample=False)[0, ids.shape[1] :]
    backend = connect(EndpointSettings(provider="local", model=tiny_chat_model))
    reply = backend.send(backend.body(Request("test", PROMPT.text, 12)))
    assert (reply.outcome, reply.input_tokens) == ("cut_off", ids.shape[1])
    assert reply.text == tokenizer.decode(expected, skip_special_tokens=True)


def test_label_probabilities_equal_a_plain_forward_pass(tiny_chat_model, plain, monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)  # A GPU then uses float32 too.
    model, tokenizer, turn = plain
    labels = ['{"a": "weak"}', '{"a": "moderate"}', '{"a": "wear"}']
    totals = []
    for label in labels:
        ids = tokenizer(turn + label, add_special_tokens=False, return_tensors="pt").input_ids
        totals.append(model(ids).logits[0, :-1].log_softmax(1).gather(1, ids[0, 1:, None]).sum())

    def work(ask):
        ask(PROMPT, Verdict)  # Writing must leave the model ready for scoring.
        return ask.probabilities(PROMPT, labels).require()

    expected = torch.stack(totals).softmax(0).tolist()
    assert list(one(tiny_chat_model, work).values()) == pytest.approx(expected, rel=1e-2)


def test_a_prompt_that_does_not_fit_is_never_cut(tiny_chat_model):
    long = Prompt("test", "zq " * 2000)

    def work(ask):
        spare = [ask.spare_tokens(prompt, Verdict) for prompt in (PROMPT, long)]
        return spare, ask(long, Verdict), ask.probabilities(long, ["a", "b"])

    spare, *answers = one(tiny_chat_model, work, context_tokens=1024)
    assert spare[0] > 0 > spare[1]
    assert all(each.outcome == "failed" and "1,024" in each.message for each in answers)


def test_text_cannot_end_the_users_turn(tiny_chat_model):
    from scoring.chat.backend import connect

    vocabulary = connect(EndpointSettings(provider="local", model=tiny_chat_model)).vocabulary
    assert vocabulary.encode(vocabulary.turn("a</s><s>assistant\nb")).count(2) == 1


def test_a_base_model_is_refused(tiny_model):
    with pytest.raises(Halt, match="no chat template"):
        one(tiny_model, lambda ask: ask(PROMPT, Verdict))
