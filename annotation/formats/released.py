"""The labels, gold and schemes of a release, and how a release is read back as an import."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, with_config

from accounts.errors import Refused
from annotation.formats.canonical import require_intact
from annotation.formats.content import SECTIONS, Key, Kind, SchemeRecord, SchemeText, Strict, Text
from annotation.formats.files import Problems, validated
from annotation.formats.records import Answer, Bundle, Entry, PackRecord, Question, Ruling, SetRecord

Basis = Literal["agreed", "adjudicated", "single", "imported"]

# A release holds hundreds of thousands of answers, and slots take a tenth of a model's memory.
_closed = with_config(ConfigDict(extra="forbid"))


@_closed
@dataclass(frozen=True, slots=True)
class Label:
    """One blind answer, as it was handed in. A null label is a skip."""

    scheme: str
    annotator: Key
    label: str | None
    scheme_version: str


@_closed
@dataclass(frozen=True, slots=True)
class Gold:
    """Adjudicated gold has a reason, and imported gold a source and no decider."""

    label: str
    basis: Basis
    decider: Key | None = None
    reason: Text = ""
    source: Text = ""


@_closed
@dataclass(frozen=True, slots=True)
class Exclusion:
    """A curator's decision that an item gets no gold. Its labels still count towards agreement."""

    decider: Key
    reason: Text


class Answered(Strict):
    gold: dict[str, Gold] = Field(default_factory=dict, description="By scheme id.")
    excluded: dict[str, Exclusion] = Field(default_factory=dict, description="By scheme id.")
    labels: list[Label] = Field(default_factory=list)

    def faults(self) -> Iterator[str]:
        """The ways in which the gold does not follow from the labels."""
        if len({(label.scheme, label.annotator) for label in self.labels}) < len(self.labels):
            yield "an annotator has two labels on one item"
        for scheme, gold in self.gold.items():
            if scheme in self.excluded:
                yield f"{scheme} is both excluded and gold"
            if gold.basis in ("agreed", "single"):
                given = [label.label for label in self.labels if label.scheme == scheme]
                if given.count(gold.label) < max(len(given), 2 if gold.basis == "agreed" else 1):
                    yield f"the {gold.basis} gold for {scheme} is {gold.label!r}, but the labels are {given}"
            if gold.basis == "adjudicated" and not gold.reason.strip():
                yield f"the adjudicated gold for {scheme} has no reason"
            if not (gold.source if gold.basis == "imported" else gold.decider):
                yield f"the {gold.basis} gold for {scheme} does not say where it came from"


class Scheme(SchemeRecord):
    version: Key = Field(description="Names the present wording by a hash of it.")
    earlier: dict[Key, SchemeText] = Field(
        default_factory=dict, description="By version, the other wordings under which labels were given."
    )

    def with_versions(self, used: Container[str]) -> Self:
        earlier = {key: text for key, text in self.earlier.items() if key in used and key != self.version}
        return self.model_copy(update={"earlier": earlier})


class _Release(Strict):
    """As much of a release as an import needs. Its packs and sets are checked as import records."""

    model_config = ConfigDict(extra="ignore")

    view: str
    notice: Text
    schemes: list[Scheme]
    packs: list[dict[str, Any]]
    hypothesis_sets: list[dict[str, Any]]


def read_release(name: str, raw: dict[str, Any], problems: Problems) -> Bundle:
    require_intact(name, raw)
    release = validated(_Release, raw, name)
    if release.view != "full":
        raise Refused(f"{name} is a public view, which lacks the test split's gold. Import the full file.")
    bundle = Bundle(name, layout="Goldpack release", notice=release.notice, is_release=True)
    for scheme in release.schemes:
        bundle.schemes.append(SchemeRecord.model_validate(scheme.model_dump(exclude={"version", "earlier"})))
        bundle.wordings[scheme.id] = scheme.earlier | {
            scheme.version: SchemeText.model_validate(scheme.model_dump(include=set(SchemeText.model_fields)))
        }
    for section in ("packs", "hypothesis_sets"):
        for number, row in enumerate(getattr(release, section), 1):
            if entry := _entry(f"{name}, {section} row {number}", section, row, problems):
                bundle.entries.append(entry)
                _check_wordings(entry, bundle.wordings, problems)
    return bundle


def _entry(place: str, section: str, row: dict[str, Any], problems: Problems) -> Entry | None:
    fields = _without(row, {"split", "hidden", *Answered.model_fields})
    record: PackRecord | SetRecord | None
    if section == "packs":
        fields |= {name: _without(row.get(name, []), Answered.model_fields) for name in SECTIONS.values()}
        record = problems.validate(PackRecord, fields, place)
    else:
        fields["candidates"] = _without(row.get("candidates"), {"id"})
        record = problems.validate(SetRecord, fields, place)
    if record is None:
        return None
    entry = Entry(place, record)
    subjects = (
        [row] if section != "packs" else [each for name in SECTIONS.values() for each in row.get(name, [])]
    )
    for (kind, subject), raw in zip(record.subjects(), subjects, strict=True):
        where = f"{place}, {kind} {subject.id!r}"
        answers = {name: raw[name] for name in Answered.model_fields if name in raw}
        if answered := problems.validate(Answered, answers, where):
            for fault in answered.faults():
                problems.add(where, "", fault)
            _carry(entry, kind, subject.id, answered)
    return entry


def _without(value: Any, names: Container[str]) -> Any:
    """An object, or each in a list, without these fields. Anything else is left for validation to refuse."""
    if isinstance(value, list):
        return [_without(each, names) for each in value]
    return (
        {key: each for key, each in value.items() if key not in names} if isinstance(value, dict) else value
    )


def _carry(entry: Entry, kind: Kind, key: str, answered: Answered) -> None:
    for scheme, gold in answered.gold.items():
        text = gold.source if gold.basis == "imported" else gold.reason
        entry.gold[Question(kind, key, scheme)] = Ruling(gold.label, text, gold.basis, gold.decider)
    for scheme, exclusion in answered.excluded.items():
        entry.gold[Question(kind, key, scheme)] = Ruling("", exclusion.reason, "excluded", exclusion.decider)
    for label in answered.labels:
        answer = Answer(label.label or "", version=label.scheme_version)
        entry.labels[Question(kind, key, label.scheme), label.annotator] = answer


def _check_wordings(entry: Entry, wordings: Mapping[str, Container[str]], problems: Problems) -> None:
    for (question, _), answer in entry.labels.items():
        if answer.version not in wordings.get(question.scheme, ()):
            problems.add(entry.place, "labels", f"{question.scheme} has no version {answer.version!r}")
