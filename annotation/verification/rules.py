"""Rules that flag what a person should look at before signing a pack. Works without Django."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from annotation.formats.content import Kind
from annotation.library.quotes import PaperText, fold

AGGREGATED = "aggregated_evidence"
# A true hypothesis this much shorter or longer than every false one can be picked without reading it.
TELLING_LENGTH = 1.5

Contents = Mapping[tuple[Kind, str], dict[str, Any]]

_POOLING = re.compile(
    r"meta[-‐– ]?(?:analy|regress|evaluat)|\bpool(?:ed|s|ing (?:of )?(?:data|results|estimates))\b"
    r"|(?:systematic|umbrella) (?:literature )?review|aggregat|leaderboard|(?:random|fixed)[- ]effects? model"
    r"|\bacross (?:[\w,-]+ ){0,3}(?:studies|trials|benchmarks|datasets|cohorts)\b"
    r"|荟萃|元分析|meta ?分析|系统评价",
    re.IGNORECASE,
)
_META_ANALYSIS = re.compile(r"\b(?:a|and) (?:network )?meta[-‐– ]?analysis\b", re.IGNORECASE)
# Such as MMLU, GPT-4, HumanEval or T5.
_NAME = re.compile(r"(?<![A-Za-z0-9-])[A-Za-z]{1,30}(?:[A-Z]|-?\d)[A-Za-z0-9]{0,30}")


class Rule(StrEnum):
    EMPTY = "empty"
    UNSUPPORTED = "unsupported"
    MISSING_PDF = "missing_pdf"
    QUOTE_NOT_FOUND = "quotation_not_found"
    DOUBTFUL_ROLE = "doubtful_role"
    INCONSISTENT_ROLE = "inconsistent_role"
    FOREIGN_WORDING = "foreign_wording"
    REPEATED = "repeated"
    TELLING_LENGTH = "telling_length"

    @property
    def heading(self) -> str:
        return self.replace("_", " ").capitalize().replace("pdf", "PDF")


@dataclass(frozen=True)
class Finding:
    """About the subject with this kind and key or, with neither, about the whole pack."""

    rule: Rule
    message: str
    kind: Kind | None = None
    key: str = ""


@dataclass(frozen=True)
class PaperFacts:
    """What is known of a paper beyond its content. Roles are label ids; `roles_elsewhere` is by pack."""

    pages: Sequence[str] = ()
    why_no_text: str = "No PDF is attached."
    role: str = ""
    roles_elsewhere: Mapping[str, str] = field(default_factory=dict)


def check_pack(question: str, contents: Contents, facts: Mapping[str, PaperFacts]) -> list[Finding]:
    """`contents` holds each subject's content by (kind, key), and `facts` is by paper key."""
    by_kind = {kind: {key: each for (of, key), each in contents.items() if of == kind} for kind in Kind}
    if sets := by_kind[Kind.HYPOTHESIS_SET]:
        return [finding for key, content in sets.items() for finding in _check_set(key, content)]
    papers = by_kind[Kind.PAPER]
    known = {key: facts.get(key, PaperFacts()) for key in papers}
    texts = {key: PaperText(paper["abstract"], known[key].pages) for key, paper in papers.items()}
    return [
        *(
            Finding(Rule.EMPTY, f"The pack has no {kind}s.")
            for kind in (Kind.PAPER, Kind.CONCLUSION)
            if not by_kind[kind]
        ),
        *_unsupported(by_kind[Kind.CONCLUSION], by_kind[Kind.CLAIM]),
        *_lost_quotations(by_kind[Kind.CONCLUSION], papers, texts),
        *_foreign_wording(question, contents, papers, texts),
        *_repeats(contents),
        *(finding for key, paper in papers.items() for finding in _check_paper(key, paper, known[key])),
    ]


def _unsupported(conclusions: Mapping[str, Any], claims: Mapping[str, Any]) -> Iterator[Finding]:
    for key, conclusion in conclusions.items():
        through_claims = any(claims.get(claim, {}).get("papers") for claim in conclusion["claims"])
        if not (conclusion["papers"] or conclusion["evidence"] or through_claims):
            yield Finding(Rule.UNSUPPORTED, "No paper supports this conclusion.", Kind.CONCLUSION, key)
    for key, claim in claims.items():
        if not claim["papers"]:
            yield Finding(Rule.UNSUPPORTED, "This claim names no paper.", Kind.CLAIM, key)


def _lost_quotations(
    conclusions: Mapping[str, Any], papers: Mapping[str, Any], texts: Mapping[str, PaperText]
) -> Iterator[Finding]:
    for key, conclusion in conclusions.items():
        for passage in conclusion["evidence"]:
            text = texts.get(passage["paper"], PaperText())
            if not text.contains(passage["quote"]):
                title = papers.get(passage["paper"], {}).get("title", passage["paper"])
                where = (
                    f"“{title}”"
                    if len(text.pages) > 1
                    else f"the abstract of “{title}”, which has no full text"
                )
                message = f"“{passage['quote'][:300]}” is not in {where}."
                yield Finding(Rule.QUOTE_NOT_FOUND, message, Kind.CONCLUSION, key)


def _foreign_wording(
    question: str, contents: Contents, papers: Mapping[str, Any], texts: Mapping[str, PaperText]
) -> Iterator[Finding]:
    """Text pasted from another pack names models and benchmarks that this pack's papers never mention."""
    if not any(any(text.pages) for text in texts.values()):
        return
    titles = [question, *(paper["title"] for paper in papers.values())]
    mentioned = " ".join([*titles, *(page for text in texts.values() for page in text.pages)]).lower()
    for gap in "-‐‑– ":
        mentioned = mentioned.replace(gap, "")
    for (kind, key), content in contents.items():
        # A gap is about what the papers lack, so it may well name something else.
        if kind in (Kind.CONCLUSION, Kind.CLAIM, Kind.MISMATCH):
            names = dict.fromkeys(_NAME.findall(content["text"]))
            stems = {name: name.removesuffix("s").lower().replace("-", "") for name in names}
            if absent := [name for name, stem in stems.items() if len(stem) > 2 and stem not in mentioned]:
                message = (
                    f"No paper in the pack mentions {', '.join(absent[:10])}. Is this from another pack?"
                )
                yield Finding(Rule.FOREIGN_WORDING, message, kind, key)


def _repeats(contents: Contents) -> Iterator[Finding]:
    seen = set()
    for (kind, key), content in contents.items():
        wording = kind, fold(content.get("text") or content["title"]).rstrip("."), content.get("year")
        if wording in seen:
            yield Finding(Rule.REPEATED, f"The pack has this {kind} twice.", kind, key)
        seen.add(wording)


def _check_paper(key: str, paper: Mapping[str, Any], facts: PaperFacts) -> Iterator[Finding]:
    if not facts.pages:
        yield Finding(Rule.MISSING_PDF, facts.why_no_text, Kind.PAPER, key)
    role = facts.role.replace("_", " ")
    # Further in, nearly any paper cites a meta-analysis.
    opening = " ".join([paper["title"], paper["abstract"], *facts.pages[:1]])
    if facts.role == AGGREGATED and not _POOLING.search(opening):
        message = (
            f"Its role is {role}, but its title, abstract and first page show no sign of pooling results."
        )
        yield Finding(Rule.DOUBTFUL_ROLE, message, Kind.PAPER, key)
    elif facts.role not in ("", AGGREGATED) and _META_ANALYSIS.search(paper["title"]):
        yield Finding(Rule.DOUBTFUL_ROLE, f"Its role is {role}, but it is a meta-analysis.", Kind.PAPER, key)
    others = [
        f"{other.replace('_', ' ')} in {pack}"
        for pack, other in facts.roles_elsewhere.items()
        if other != facts.role
    ]
    if role and others:
        yield Finding(
            Rule.INCONSISTENT_ROLE, f"Its role is {role} here, but {', '.join(others[:5])}.", Kind.PAPER, key
        )


def _check_set(key: str, content: Mapping[str, Any]) -> Iterator[Finding]:
    candidates = content["candidates"]
    if max(Counter(fold(each["text"]).rstrip(".") for each in candidates).values()) > 1:
        yield Finding(Rule.REPEATED, "Two candidates have the same wording.", Kind.HYPOTHESIS_SET, key)
    true = next(len(each["text"]) for each in candidates if each["is_gold"])
    false = [len(each["text"]) for each in candidates if not each["is_gold"]]
    if true * TELLING_LENGTH <= min(false) or true >= max(false) * TELLING_LENGTH:
        message = (
            f"The true candidate is far {'shorter' if true < min(false) else 'longer'} than every other."
        )
        yield Finding(Rule.TELLING_LENGTH, message, Kind.HYPOTHESIS_SET, key)
