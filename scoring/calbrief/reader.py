"""One model reading one pack. A reply that is no answer is noted, and the rest of the work goes on."""

import json
from collections.abc import Mapping

from pydantic import BaseModel

from scoring.calbrief.cases import Dossier
from scoring.calbrief.shapes import Names, label_shape, reply_shape
from scoring.chat.asking import Ask
from scoring.chat.fitting import ASSUMED_CONTEXT, CUT, fit
from scoring.chat.outcomes import Answer
from scoring.chat.prompts import Prompt, Template, Value
from scoring.units import Json

GRAPH_FIELDS = ("claims", "coverage", "gaps", "mismatches")
RESERVE = 1500  # tokens for what earlier stages add to a prompt
TOO_LONG = "This prompt does not fit the model's context. Choose a model with a longer one."
_FRAME = Template(family="", version="", text="{{papers}}\n{{rest}}")


class Reader:
    def __init__(
        self,
        ask: Ask,
        prompts: Mapping[str, Template],
        dossier: Dossier,
        scheme: str,
        max_nodes: int,
        rehearsal: bool,
    ) -> None:
        """A rehearsal is for an estimate: it goes on past stages that got no answer."""
        self.ask, self.prompts, self.dossier = ask, prompts, dossier
        self.scheme, self.max_nodes, self.rehearsal = scheme, max_nodes, rehearsal
        self.errors: list[tuple[str, str]] = []
        self.kept = self._shortened()
        self.papers = dossier.papers | {
            name: dossier.papers[name][: round(share * len(dossier.papers[name]))] + CUT
            for name, share in self.kept.items()
        }

    def whole(self, prompt: str, *fields: str, **values: Value) -> Json | None:
        """Asks about all the pack's conclusions at once."""
        filled = self._filled(prompt, conclusions=self.dossier.statements, **values)
        return self._reply(filled, self._shape(*fields))

    def label(self, prompt: str, statement: str, labels: Names, /, **values: Value) -> str | None:
        filled = self._filled(prompt, statement=self.dossier.statements[statement], **values)
        reply = self._reply(filled, label_shape(labels))
        return reply["label"] if reply else None

    def weigh(self, prompt: str, statement: str, labels: Names, **values: Value) -> list[float] | None:
        """The probability of each label, as the one that the reply would give."""
        filled = self._filled(prompt, statement=self.dossier.statements[statement], **values)
        text = f'{filled.text}\n\nReply with {{"label": "..."}}, where ... is one of: {", ".join(labels)}.'
        replies = [json.dumps({"label": label}) for label in labels]
        chances = self._value(filled, self.ask.probabilities(Prompt(filled.name, text), replies))
        return [chances[reply] for reply in replies] if chances else None

    def _shape(self, *fields: str) -> type[BaseModel]:
        return reply_shape(
            tuple(self.dossier.papers), tuple(self.dossier.statements), self.max_nodes, *fields
        )

    def _filled(self, prompt: str, **values: Value) -> Prompt:
        return self.prompts[prompt].fill(question=self.dossier.question, papers=self.papers, **values)

    def _reply(self, prompt: Prompt, shape: type[BaseModel]) -> Json | None:
        fits = (self.ask.spare_tokens(prompt, shape) or 0) >= 0
        reply = self._value(prompt, self.ask(prompt, shape) if fits else Answer("failed", message=TOO_LONG))
        return None if reply is None else reply.model_dump()

    def _value[T](self, prompt: Prompt, answer: Answer[T]) -> T | None:
        if answer.value is None:
            self.errors.append((answer.outcome, f"{prompt.name}: {answer.message}"))
        return answer.value

    def _shortened(self) -> dict[str, float]:
        """Room is left for the run's longest prompt, so that every method reads the same text."""
        longest = max((each.text for each in self.prompts.values()), key=len)
        reserve = " so" * min(RESERVE, (self.ask.context_tokens or ASSUMED_CONTEXT) // 8)
        frame = "\n".join([longest, self.scheme, self.dossier.question, *self.dossier.statements.values()])
        widest = self._shape() if self.scheme else self._shape(*GRAPH_FIELDS)

        def fill(papers: Mapping[str, str]) -> Prompt:
            return _FRAME.fill(papers=papers, rest=frame + reserve)

        return fit(self.ask, self.dossier.papers, fill, widest).shortened
