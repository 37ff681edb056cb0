"""The release format, versions 1 and 2. These models are also its JSON Schema.

Format 2 adds optional keys to format 1. A new key needs a default, so that older files still load. Inside
`schemes`, `labellers`, `packs` or `hypothesis_sets` it also needs `exclude_if` for that default, so that
unchanged data keeps its `content_hash`.
"""

import datetime
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, StringConstraints, model_validator

from accounts.errors import count
from annotation.formats import content
from annotation.formats.canonical import short_id
from annotation.formats.content import SECTIONS, Filled, Key, Kind, SchemeRecord, Strict, Text
from annotation.formats.released import Answered, Label, Scheme
from metrics.agreement.results import Report

# Publishing or verifying a file takes about ten times its size in memory.
MAX_RELEASE_BYTES = 900 * 2**20

Split = Literal["dev", "test"]
LabellerKind = Literal["person", "model", "imported"]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Subject(Answered):
    id: Key
    origin: Text = Field(default="", description="Who or what wrote it, such as 'model-written'.")
    asked: tuple[str, ...] = Field(
        default=(), exclude_if=operator.not_, description="The schemes whose gold is hidden."
    )


class Paper(Subject, content.Paper):
    pass


class Conclusion(Subject, content.Conclusion):
    pass


class Gap(Subject, content.Gap):
    pass


class Claim(Subject, content.Claim):
    pass


class Mismatch(Subject, content.Mismatch):
    pass


class Entry(content.Heading):
    """What packs and hypothesis sets share."""

    id: Key
    origin: Text = ""
    split: Split = "test"
    hidden: bool = Field(default=False, description="Whether this file withholds its gold.")


class Pack(Entry):
    papers: list[Paper] = Field(default_factory=list)
    conclusions: list[Conclusion] = Field(default_factory=list)
    gaps: list[Gap] = Field(default_factory=list)
    claims: list[Claim] = Field(default_factory=list)
    mismatches: list[Mismatch] = Field(default_factory=list)

    def subjects(self) -> list[tuple[Kind, Subject]]:
        return [(kind, subject) for kind, section in SECTIONS.items() for subject in getattr(self, section)]


class Candidate(content.Candidate):
    id: Key = Field(description="Made from the wording, so it says nothing of which one is true.")


class HypothesisSet(Entry, Subject):
    background: Text = ""
    candidates: list[Candidate] = Field(min_length=2, max_length=1_000)
    doi: Text = ""
    date: datetime.date | None = Field(default=None, description="When the true hypothesis was published.")
    gold_source: Text = Field(default="", description="Who or what says which candidate is true.")

    def subjects(self) -> list[tuple[Kind, Subject]]:
        return [(Kind.HYPOTHESIS_SET, self)]

    @property
    def gold_index(self) -> int | None:
        """None only if the set is hidden."""
        return next((index for index, candidate in enumerate(self.candidates) if candidate.is_gold), None)

    @model_validator(mode="after")
    def one_candidate_is_true(self) -> Self:
        true, wanted = sum(candidate.is_gold for candidate in self.candidates), 0 if self.hidden else 1
        if true != wanted:
            raise ValueError(f"{true} of the candidates are true (is_gold), where {wanted} should be")
        return self


class Labeller(Strict):
    id: Key = Field(description="A pseudonym, the same in every version.")
    kind: LabellerKind = Field(description="'imported' is a name in a file, of which no more is known.")


class Splits(Strict):
    """Whole packs and sets go to dev or test by a seeded hash of their ids."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    dev_percent: int = Field(default=0, ge=0, le=99)
    hidden: bool = Field(default=False, description="Whether evaluation tokens are denied the test gold.")

    def of(self, key: str) -> Split:
        """It depends on no other pack, so it stays the same as the benchmark grows."""
        return "dev" if int(short_id([self.seed, key]), 16) * 100 < self.dev_percent * 16**10 else "test"


class Benchmark(Strict):
    """What is evaluated: a release's content, or an import file in the same shape."""

    name: Text
    notice: Text = Field(default="", description="Show it wherever the data or results on it are shown.")
    splits: Splits = Field(default_factory=Splits)
    schemes: list[Scheme] = Field(default_factory=list, description="Those that have a label or gold here.")
    labellers: list[Labeller] = Field(default_factory=list)
    packs: list[Pack] = Field(default_factory=list)
    hypothesis_sets: list[HypothesisSet] = Field(default_factory=list)
    full_texts: dict[Key, dict[Key, list[Text]]] = Field(
        default_factory=dict, description="The pages of papers, by pack and paper, if they were included."
    )

    def entries(self) -> list[Pack | HypothesisSet]:
        return [*self.packs, *self.hypothesis_sets]

    def subjects(self) -> Iterator[tuple[Pack | HypothesisSet, Kind, Subject]]:
        return ((entry, kind, subject) for entry in self.entries() for kind, subject in entry.subjects())

    def scheme(self, key: str) -> Scheme | None:
        return next((scheme for scheme in self.schemes if scheme.id == key), None)

    def hides(self, entry: Entry) -> bool:
        """Whether an evaluation token must learn nothing of this pack's or set's gold."""
        return self.splits.hidden and entry.split == "test"

    def trimmed(self) -> Self:
        """With only the schemes, wordings and labellers that its items name, in a fixed order."""
        versions: dict[str, set[str]] = defaultdict(set)
        asked: set[str] = set()
        people: set[str | None] = set()
        for _, _, subject in self.subjects():
            for label in subject.labels:
                versions[label.scheme].add(label.scheme_version)
                people.add(label.annotator)
            for decisions in (subject.gold, subject.excluded):
                for decision in decisions.values():
                    people.add(decision.decider)
            asked.update(subject.gold, subject.excluded, subject.asked)
        asked.update(versions)
        schemes = [each.with_versions(versions[each.id]) for each in self.schemes if each.id in asked]
        schemes.sort(key=lambda scheme: (list(Kind).index(scheme.subject), scheme.id))
        labellers = sorted((each for each in self.labellers if each.id in people), key=lambda each: each.id)
        return self.model_copy(update={"schemes": schemes, "labellers": labellers})


class RejectedSet(Strict):
    id: Key
    labels: list[Label]


class LeftOut(Strict):
    """Rejected sets keep their labels: agreement on the sound ones alone would flatter the check."""

    unsigned: int = Field(default=0, description="Packs and sets that awaited a curator's signature.")
    rejected_sets: list[RejectedSet] = Field(default_factory=list)
    schemes: list[SchemeRecord] = Field(
        default_factory=list, description="Those of the rejected sets' labels."
    )


@dataclass(frozen=True, slots=True)
class DisclosedItem:
    """A pack's item, or a hypothesis set, which has an empty `subject` and `scheme`."""

    entry: str
    subject: str = ""
    scheme: str = ""


class Disclosure(Strict):
    """How much of a hidden split's gold evaluation tokens could read in some version."""

    item_count: int = Field(ge=0, description="The test split's hypothesis sets and items with gold.")
    disclosed_count: int = Field(ge=0, description="Those whose gold or raw labels tokens could read.")
    versions: list[int] = Field(description="The versions in which they could.")
    items: list[DisclosedItem] = Field(
        default_factory=list, exclude_if=operator.not_, description="Which they are. Not in the public view."
    )

    def get_warnings(self) -> list[str]:
        if not self.disclosed_count:
            return []
        state = "not hidden" if self.disclosed_count == self.item_count else "only partly hidden"
        return [
            f"The test split is {state}: the gold or labels of {self.disclosed_count:,} of its "
            f"{count(self.item_count, 'item')} were open to evaluation tokens "
            f"in {describe_versions(self.versions)}."
        ]


class Draft(Benchmark):
    """A release before its figures and hashes are worked out."""

    view: Literal["full", "public"] = Field(description="The public view lacks a hidden split's gold.")
    project: Filled
    description: Text = ""
    version: int = Field(ge=1)
    published_at: datetime.datetime
    notes: Text = ""
    licence: Text = ""
    url: Text = Field(default="", description="The dataset's home page. Since format 2.")
    creator: Text = Field(default="", description="The person or organisation that made it. Since format 2.")
    citation: Text = ""
    left_out: LeftOut = Field(default_factory=LeftOut)
    audit: dict[str, JsonValue] | None = Field(default=None, description="The shortcut audit.")
    disclosure: Disclosure | None = Field(
        default=None, description="At publication, if the test split is hidden. Since format 2."
    )


class Document(Draft):
    """A Goldpack release."""

    model_config = ConfigDict(title="Goldpack release")

    format: Literal["goldpack-release"]
    format_version: Literal[1, 2]
    agreement: dict[str, Report] = Field(description="By scheme id, from the labels in this file.")
    content_hash: Digest = Field(description="Of schemes, labellers, packs and sets, without their splits.")
    checksum: Digest = Field(description="Of everything else in the file.")

    def with_warnings(self, warnings: Iterable[str]) -> Self:
        """Return a copy for exporting, whose `notice` starts with `warnings`."""
        return self.model_copy(update={"notice": " ".join(filter(None, [*warnings, self.notice]))})


def describe_versions(versions: list[int]) -> str:
    return f"version{'' if len(versions) == 1 else 's'} {', '.join(map(str, versions))}"


def distinct_ids(values: Iterable[object]) -> list[str]:
    """A short id for each value. Repeats get a number."""
    seen: dict[str, int] = {}
    ids = []
    for key in map(short_id, values):
        seen[key] = seen.get(key, 0) + 1
        ids.append(key if seen[key] == 1 else f"{key}-{seen[key]}")
    return ids


def with_ids(question: str, candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    ids = distinct_ids([question, candidate["text"]] for candidate in candidates)
    return [candidate | {"id": key} for candidate, key in zip(candidates, ids, strict=True)]


@cache
def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Document.model_json_schema()}
