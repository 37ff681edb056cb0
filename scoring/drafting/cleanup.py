"""The clean-up pass: the checks that precede a signature, run on the pack as its drafts would make it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from annotation.formats.content import Kind
from annotation.library.quotes import PaperText
from annotation.models import Subject
from annotation.verification.rules import Finding, PaperFacts, Rule, check_pack
from scoring.drafting.planning import OPENING, Material, Part
from scoring.drafting.writing import is_matched, plain
from scoring.models import Draft

ROLE_RULES = (Rule.DOUBTFUL_ROLE, Rule.INCONSISTENT_ROLE)


def content_flags(
    material: Material, drafts: list[Draft], facts: Mapping[str, PaperFacts]
) -> tuple[list[Finding], dict[int, list[Finding]]]:
    """The missing PDFs, and the flags on each draft by its primary key. No label has a part in them."""
    flags: dict[int, list[Finding]] = defaultdict(list)
    if material.pack.is_set:
        return [], {draft.pk: list(_candidate_flags(material, draft.content["text"])) for draft in drafts}
    # No subject's key starts with a space.
    added = {(Kind(d.part), f" {d.pk}"): d.content for d in drafts if d.part in (Part.CONCLUSION, Part.GAP)}
    contents = {(Kind(each.kind), each.key): each.content for each in material.subjects} | added
    found = check_pack(material.pack.question, contents, facts)
    for finding in found:
        if (finding.kind, finding.key) in added:
            flags[int(finding.key)].append(replace(finding, key=""))
    papers = {paper.pk: paper for paper in material.of(Kind.PAPER)}
    for draft in drafts:
        lost = sum(finding.rule == Rule.QUOTE_NOT_FOUND for finding in flags[draft.pk])
        if draft.part == Part.CONCLUSION and lost == len(draft.content["evidence"]):
            flags[draft.pk].append(Finding(Rule.UNSUPPORTED, "None of its quotations is in its paper."))
        elif draft.part == Part.DETAILS and draft.paper_id in papers:
            flags[draft.pk] += _unprinted(draft, facts[papers[draft.paper_id].key])
    return [finding for finding in found if finding.rule == Rule.MISSING_PDF], flags


def role_flags(paper: Subject, role: str, facts: PaperFacts, suggested: Mapping[str, str]) -> list[Finding]:
    """`suggested` holds the roles that models gave the paper in other packs."""
    elsewhere = {f"a suggestion for {pack}": value for pack, value in suggested.items()}
    elsewhere |= {**facts.roles_elsewhere, **({"this pack's labels": facts.role} if facts.role else {})}
    drafted = PaperFacts(facts.pages, role=role, roles_elsewhere=elsewhere)
    found = check_pack("", {(Kind.PAPER, paper.key): paper.content}, {paper.key: drafted})
    return [finding for finding in found if finding.rule in ROLE_RULES]


def length_ratio(material: Material, text: str) -> float:
    return len(text) / len(material.candidates(true=True)[0])


def _unprinted(draft: Draft, facts: PaperFacts) -> Iterator[Finding]:
    opening = PaperText("", facts.pages[:OPENING])
    for value in draft.content.values():
        for detail in value if isinstance(value, list) else [str(value)]:
            if not opening.contains(detail):
                yield Finding(Rule.QUOTE_NOT_FOUND, f"“{detail}” is not on the paper's first pages.")


def _candidate_flags(material: Material, text: str) -> Iterator[Finding]:
    if not is_matched(ratio := length_ratio(material, text)):
        yield Finding(
            Rule.TELLING_LENGTH, f"It is much {'shorter' if ratio < 1 else 'longer'} than the true one."
        )
    if is_candidate(material, text):
        yield Finding(Rule.REPEATED, "The set has this candidate already.")


def is_candidate(material: Material, text: str) -> bool:
    return plain(text) in {plain(each["text"]) for each in material.subjects[0].content["candidates"]}
