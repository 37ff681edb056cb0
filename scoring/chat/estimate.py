"""What a run will cost, from its real prompts and without calling the model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from accounts.errors import count
from scoring.chat.asking import TURN_TOKENS, Ask, Validator
from scoring.chat.backend import Reply, Request, RoughSizer
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.ledger import dollars, resolve_token_budget
from scoring.chat.outcomes import Unanswered

SAMPLE = 200  # units whose prompts are written out
BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Expense:
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float

    def describe(
        self, endpoint: EndpointSettings, budget: float | None, token_budget: int | None = None
    ) -> str:
        sentences = [
            f"About {count(self.calls, 'call')}, with {self.input_tokens:,} prompt tokens "
            f"and {self.output_tokens:,} reply tokens."
        ]
        if endpoint.input_price or endpoint.output_price:
            most = endpoint.cost(self.input_tokens, self.calls * endpoint.max_output_tokens)
            sentences.append(
                f"That costs about {dollars(self.cost)}, or {dollars(most)} if every reply reaches its limit."
            )
            if budget is not None:
                sentences.append(_describe_stop(f"budget of {dollars(budget)}", self.cost > budget))
        else:
            sentences.append("The model has no prices.")
        token_budget = resolve_token_budget(endpoint, token_budget)
        if token_budget is not None:
            is_exceeded = self.input_tokens + self.output_tokens > token_budget
            sentences.append(_describe_stop(f"token budget of {token_budget:,}", is_exceeded))
        return " ".join(sentences)


def _describe_stop(budget_text: str, is_exceeded: bool) -> str:
    warning = ", so it will not finish unless you raise that" if is_exceeded else ""
    return f"The run stops at its {budget_text}{warning}."


def estimate(
    endpoint: EndpointSettings, units: Sequence[Callable[[Ask], object]], reply_tokens: int
) -> Expense:
    """Plays evenly spaced units against a model that never answers. Units of one sort must stand together."""
    sample = units[:: len(units) // SAMPLE + 1]
    sizes = [size for work in sample for size in _prompt_sizes(endpoint, work)]
    calls, tokens = (total * len(units) / len(sample) for total in (len(sizes), sum(sizes)))
    read, written = round(tokens), round(calls * min(reply_tokens, endpoint.max_output_tokens))
    return Expense(round(calls), read, written, endpoint.cost(read, written))


def _prompt_sizes(endpoint: EndpointSettings, work: Callable[[Ask], object]) -> list[float]:
    sizes = []

    def note(request: Request, validate: Validator) -> Reply:
        sizes.append(len(request.text.encode()) / BYTES_PER_TOKEN + TURN_TOKENS)
        return Reply("failed")

    with suppress(Unanswered):
        work(Ask(endpoint, RoughSizer(endpoint.context_tokens), note))
    return sizes
