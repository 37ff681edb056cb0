"""Checks a release with nothing but the file."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import orjson

from accounts.collector import without_collector
from accounts.errors import Refused
from annotation.formats.canonical import version_of
from annotation.formats.content import Content, Kind
from annotation.formats.files import MAX_PROBLEMS
from annotation.formats.released import Label
from benchmark.format import DisclosedItem, Document, Draft, HypothesisSet, Pack, Subject
from benchmark.reading import checked, release_json
from benchmark.sealing import agreement_of, content_hash

CHECKS = ["checksum", "schema", "content hash", "references", "gold against its labels", "agreement"]
# Intervals are rounded to six places, and the last of them can differ between machines.
TOLERANCE = 1e-5
_NOT_FIGURES = {"cautions", "reason", "items_needed"}


def verify(path: Path) -> Document:
    with without_collector():
        raw = release_json(path)
        document = checked(path.name, raw)
        faults = list(islice(chain(_hash_faults(raw), broken_rules(document)), MAX_PROBLEMS))
        # Agreement cannot be computed from labels that break the rules.
        if faults := faults or list(_agreement_faults(raw["agreement"], document)):
            raise Refused(f"{path.name} matches its checksum, but contradicts itself.", faults)
    return document


def broken_rules(draft: Draft) -> Iterator[str]:
    for name in ("schemes", "labellers", "packs", "hypothesis_sets"):
        yield from (
            f"two {name} have the id {key!r}" for key in _repeats(each.id for each in getattr(draft, name))
        )
    for scheme in draft.schemes:
        for version, text in [(scheme.version, scheme), *scheme.earlier.items()]:
            if version != version_of(text):
                yield f"scheme {scheme.id!r}: version {version} does not match its wording"
    names = _Names(draft)
    for entry in draft.entries():
        for fault in _entry_faults(draft, entry, names):
            yield f"{'pack' if isinstance(entry, Pack) else 'hypothesis set'} {entry.id!r}: {fault}"
    yield from _left_out_faults(draft)
    yield from _find_disclosure_faults(draft)
    papers = {
        pack.id: {paper.id for paper in pack.papers} for pack in draft.packs if pack.id in draft.full_texts
    }
    for key, texts in draft.full_texts.items():
        if texts.keys() - papers.get(key, set()):
            yield f"full_texts: pack {key!r} lacks a paper that is named here"


class _Names:
    """What an item may name."""

    def __init__(self, draft: Draft) -> None:
        self.people = {labeller.id for labeller in draft.labellers}
        self.asked = {(scheme.subject, scheme.id) for scheme in draft.schemes}
        self.labels = {(scheme.id, label.id) for scheme in draft.schemes for label in scheme.labels}
        self.versions = {
            (each.id, version) for each in draft.schemes for version in [each.version, *each.earlier]
        }

    def faults(self, kind: Kind, subject: Subject) -> Iterator[str]:
        for scheme in {
            *subject.gold,
            *subject.excluded,
            *subject.asked,
            *(each.scheme for each in subject.labels),
        }:
            if (kind, scheme) not in self.asked:
                yield f"{scheme!r} is not a scheme for a {kind}"
        for label in subject.labels:
            if label.label is not None and (label.scheme, label.label) not in self.labels:
                yield f"{label.label!r} is not a label of {label.scheme}"
            if (label.scheme, label.scheme_version) not in self.versions:
                yield f"{label.scheme} has no version {label.scheme_version!r}"
            if label.annotator not in self.people:
                yield f"{label.annotator!r} is not among the labellers"
        for scheme, gold in subject.gold.items():
            if (scheme, gold.label) not in self.labels:
                yield f"{gold.label!r} is not a label of {scheme}"
        for decisions in (subject.gold, subject.excluded):
            for decision in decisions.values():
                if decision.decider is not None and decision.decider not in self.people:
                    yield f"{decision.decider!r} is not among the labellers"


def _entry_faults(draft: Draft, entry: Pack | HypothesisSet, names: _Names) -> Iterator[str]:
    if entry.hidden != (draft.view == "public" and draft.hides(entry)):
        yield "it is hidden where it should be shown, or the other way round"
    if not entry.hidden and entry.split != draft.splits.of(entry.id):
        yield f"the seed does not put it in the {entry.split} split"
    if isinstance(entry, HypothesisSet):
        yield from (
            f"two candidates have the id {key!r}" for key in _repeats(one.id for one in entry.candidates)
        )
    subjects = entry.subjects()
    present = {(kind, subject.id) for kind, subject in subjects}
    if len(present) < len(subjects):
        yield "two subjects of one kind have the same id"
    for kind, subject in subjects:
        for fault in chain(names.faults(kind, subject), subject.faults()):
            yield f"{kind} {subject.id!r}: {fault}"
        references: list[tuple[str, Kind, str]] = subject.references() if isinstance(subject, Content) else []
        for field, other, key in references:
            if (other, key) not in present:
                yield f"{kind} {subject.id!r}: {field} names the {other} {key!r}, which is missing"


def _left_out_faults(draft: Draft) -> Iterator[str]:
    schemes = {scheme.id: scheme for scheme in [*draft.left_out.schemes, *draft.schemes]}
    known = {(key, label.id) for key, scheme in schemes.items() for label in scheme.labels}

    def fits(label: Label) -> bool:
        return label.label is None or (label.scheme, label.label) in known

    for rejected in draft.left_out.rejected_sets:
        if not all(map(fits, rejected.labels)) or _repeats(
            f"{x.scheme} {x.annotator}" for x in rejected.labels
        ):
            yield f"rejected set {rejected.id!r}: a label is unknown or repeated"


def _find_disclosure_faults(draft: Draft) -> Iterator[str]:
    if draft.disclosure is None or draft.view == "public":
        return
    hidden_items = {DisclosedItem(each.id) for each in draft.hypothesis_sets if draft.hides(each)} | {
        DisclosedItem(pack.id, subject.id, scheme_id)
        for pack in draft.packs
        if draft.hides(pack)
        for _, subject in pack.subjects()
        for scheme_id in subject.gold
    }
    disclosure = draft.disclosure
    listed_count = len(hidden_items.intersection(disclosure.items))
    if (disclosure.item_count, disclosure.disclosed_count) != (len(hidden_items), listed_count):
        yield f"disclosure: the counts should be {listed_count} disclosed of {len(hidden_items)} items"


def _repeats(ids: Iterable[str]) -> list[str]:
    return [key for key, uses in Counter(ids).items() if uses > 1]


def _hash_faults(raw: dict[str, object]) -> Iterator[str]:
    if raw["content_hash"] != content_hash(raw):
        yield "the content hash does not match the content"


def _agreement_faults(stated: dict[str, object], document: Document) -> Iterator[str]:
    """Compare only the figures in the raw `stated`: a file lacks those added after it was written."""
    computed = orjson.loads(orjson.dumps(agreement_of(document)))
    for key in sorted(stated.keys() | computed.keys()):
        if key not in stated or key not in computed or not _close(stated[key], computed[key]):
            yield f"the agreement stated for {key} is not what its labels give"


def _close(stated: object, computed: object) -> bool:
    if isinstance(stated, dict) and isinstance(computed, dict):
        return all(
            key in computed and _close(stated[key], computed[key]) for key in stated.keys() - _NOT_FIGURES
        )
    if isinstance(stated, list) and isinstance(computed, list):
        return len(stated) == len(computed) and all(map(_close, stated, computed, strict=True))
    if isinstance(stated, int | float) and isinstance(computed, float):
        return math.isclose(stated, computed, abs_tol=TOLERANCE)
    return stated == computed
