"""Asking a model for one part of a pack or a set. Works without Django."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from annotation.formats.content import Conclusion, Evidence, Gap, GapType, Severity
from annotation.library.identity import bare_doi
from annotation.library.quotes import PaperText, fold
from scoring.chat.asking import Ask
from scoring.chat.fitting import fit
from scoring.chat.outcomes import Answer
from scoring.chat.prompts import Plain, Template, unescaped
from scoring.chat.replies import list_of, one_of, with_fields
from scoring.units import Json

MATCHED = 1.25  # A candidate's length matches if it is within this factor of the true one's.
MAX_PASSAGES = 3

Name = Annotated[str, Field(max_length=200)]
Sentence = Annotated[str, Field(min_length=1, max_length=800)]
Note = Annotated[str, Field(max_length=500)]


class Reply(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)


class HeadingReply(Reply):
    title: Name
    discipline: Name


class DetailsReply(Reply):
    authors: list[Name]
    year: Annotated[int, Field(ge=1000, le=3000)] | None
    venue: Name
    doi: Name


class RoleReply(Reply):
    role: str


class Passage(Reply):
    paper: str
    quote: Sentence


class ConclusionReply(Reply):
    text: Sentence
    evidence: list[Passage]
    scope: Note
    missing: Note
    strength: str


class GapReply(Reply):
    text: Sentence
    type: GapType
    severity: Severity


class Listed(Reply):
    drafts: list[Any]


@dataclass
class Writer:
    """Does one unit. Each part has a method of its name, which gives drafts as content and label."""

    ask: Ask
    template: Template
    unit: Json
    shortened: dict[str, float] = field(default_factory=dict)

    def write(self) -> Json:
        method: Callable[[], list[Json]] = getattr(self, self.unit["part"])
        return {"drafts": method(), "shortened": self.shortened}

    def heading(self) -> list[Json]:
        return self._missing(self._read(HeadingReply).model_dump())

    def details(self) -> list[Json]:
        reply = self._read(DetailsReply)
        tidied = {"authors": [name for name in reply.authors if name], "doi": bare_doi(reply.doi)}
        return self._missing(reply.model_dump() | tidied)

    def role(self) -> list[Json]:
        return [{"content": {}, "label": self._read(_role_shape(tuple(self.unit["labels"]))).role}]

    def conclusion(self) -> list[Json]:
        papers = self._papers()
        texts = {name: PaperText(paper["abstract"], paper["pages"]) for name, paper in papers.items()}

        def located(passage: Passage) -> Evidence:
            quote = unescaped(passage.quote)
            page = next((span.page for span in texts[passage.paper].find(quote)), 0)
            return Evidence(paper=papers[passage.paper]["key"], quote=quote, page=page or None)

        drafts = []
        shape = _conclusion_shape(tuple(papers), tuple(self.unit["labels"]))
        for reply in self._read(_listed(shape, self.unit["count"])).drafts:
            evidence = [located(passage) for passage in reply.evidence]
            content = Conclusion(
                papers=list(dict.fromkeys(passage.paper for passage in evidence)),
                evidence=evidence,
                **reply.model_dump(include={"text", "scope", "missing"}),
            )
            drafts.append({"content": content.model_dump(), "label": reply.strength})
        return drafts

    def gap(self) -> list[Json]:
        replies = self._read(_listed(GapReply, self.unit["count"])).drafts
        return [{"content": Gap(**reply.model_dump()).model_dump()} for reply in replies]

    def candidate(self) -> list[Json]:
        """Asks once more for those that miss the length, and keeps the nearest of both tries."""
        true, wanted = self.unit["true"], self.unit["count"]
        aim = f"Each must be about {len(true.split())} words, or {len(true)} characters, long."
        texts = self._new(self._candidates(wanted, aim, []).require().drafts)
        matched = [text for text in texts if is_matched(len(text) / len(true))]
        if len(matched) < wanted:
            if missed := ", ".join(str(len(text)) for text in texts if text not in matched):
                aim += f" Your last try missed that, with lengths of {missed} characters."
            if again := self._candidates(wanted - len(matched), aim, matched).value:
                texts = self._new([*texts, *again.drafts])
        texts.sort(key=lambda text: abs(math.log(len(text) / len(true))))
        return [{"content": {"text": text}, "length": len(text) / len(true)} for text in texts[:wanted]]

    def _candidates(self, count: int, aim: str, written: list[str]) -> Answer[Listed]:
        prompt = self.template.fill(
            **{name: self.unit[name] for name in ("background", "question", "true")},
            existing=_lines([*self.unit["existing"], *written]),
            count=Plain(count),
            length=Plain(aim),
        )
        return self.ask(prompt, _listed(_text_up_to(4 * len(self.unit["true"]) + 200), count, least=count))

    def _new(self, texts: Iterable[str]) -> list[str]:
        """A copy of the true candidate must never pass for a false one."""
        known = {plain(text) for text in (self.unit["true"], *self.unit["existing"])}
        by_wording = {plain(text): text for text in map(unescaped, texts)}
        return [text for wording, text in by_wording.items() if wording and wording not in known]

    def _papers(self) -> dict[str, Json]:
        return {f"P{number}": paper for number, paper in enumerate(self.unit["papers"], 1)}

    def _read[Shape: Reply](self, shape: type[Shape]) -> Shape:
        papers, unit = self._papers(), self.unit
        texts = {name: "\n".join([p["title"], p["abstract"], *p["pages"]]) for name, p in papers.items()}
        values = {
            "question": unit["question"],
            "scheme": unit.get("scheme", ""),
            "existing": _lines(unit.get("existing", [])),
            "count": Plain(unit.get("count", 1)),
        }
        fitted = fit(self.ask, texts, lambda shown: self.template.fill(papers=shown, **values), shape)
        self.shortened = {papers[name]["key"]: share for name, share in fitted.shortened.items()}
        return self.ask(fitted.prompt, shape).require()

    def _missing(self, reply: Json) -> list[Json]:
        content = {name: reply[name] for name in self.unit["missing"] if reply[name]}
        return [{"content": content}] if content else []


def is_matched(ratio: float) -> bool:
    return 1 / MATCHED <= ratio <= MATCHED


def plain(text: str) -> str:
    return fold(text).rstrip(".")


def _lines(texts: list[str]) -> str:
    return "\n".join(f"- {text}" for text in texts) or Plain("None.")


def _text_up_to(length: int) -> object:
    return Annotated[str, Field(min_length=1, max_length=length)]


def _listed(item: object, most: int, least: int = 1) -> type[Listed]:
    return with_fields(Listed, drafts=list_of(item, most, least))


@cache
def _role_shape(labels: tuple[str, ...]) -> type[RoleReply]:
    return with_fields(RoleReply, role=one_of(labels))


@cache
def _conclusion_shape(papers: tuple[str, ...], labels: tuple[str, ...]) -> type[ConclusionReply]:
    evidence = list_of(with_fields(Passage, paper=one_of(papers)), MAX_PASSAGES, least=1)
    return with_fields(ConclusionReply, evidence=evidence, strength=one_of(labels))
