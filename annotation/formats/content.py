"""What packs and their subjects say. Imports, edits and releases all validate against these models."""

import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

# PostgreSQL cannot store NUL. Matching a pattern also makes pydantic refuse lone surrogates.
ANY_TEXT = r"^[^\x00]*$"
SOME_TEXT = r"^\s*[^\x00\s][^\x00]*$"
SLUG = r"^[a-z0-9][a-z0-9_-]*$"
MAX_TEXT = 1_000_000
# What someone types beside a label, a decision or a signature.
MAX_NOTE = 10_000

Text = Annotated[str, StringConstraints(pattern=ANY_TEXT, max_length=MAX_TEXT)]
Note = Annotated[str, StringConstraints(pattern=ANY_TEXT, max_length=MAX_NOTE)]
Filled = Annotated[str, StringConstraints(pattern=SOME_TEXT, max_length=MAX_TEXT)]
Key = Annotated[str, StringConstraints(strip_whitespace=True, pattern=SOME_TEXT, max_length=200)]
Slug = Annotated[str, StringConstraints(pattern=SLUG, max_length=50)]


class Kind(StrEnum):
    """The kinds of subject, in the order in which a pack shows them."""

    PAPER = "paper"
    CONCLUSION = "conclusion"
    GAP = "gap"
    CLAIM = "claim"
    MISMATCH = "mismatch"
    HYPOTHESIS_SET = "hypothesis_set"


class Strict(BaseModel):
    # A misspelt field is refused, since ignoring it would lose what it holds.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class Content(Strict):
    def references(self) -> list[tuple[str, Kind, str]]:
        """The other subjects of the pack that this one names, as (field, kind, id)."""
        return []


class Paper(Content):
    title: Filled
    authors: list[Filled] = Field(default_factory=list)
    year: Annotated[int, Field(ge=1000, le=3000)] | None = None
    venue: Text = ""
    doi: Text = ""
    url: Text = ""
    abstract: Text = ""


class Evidence(Strict):
    paper: Key
    quote: Filled
    page: Annotated[int, Field(ge=1, le=100_000)] | None = None


class Conclusion(Content):
    text: Filled
    papers: list[Key] = Field(default_factory=list, description="The supporting papers.")
    claims: list[Key] = Field(default_factory=list, description="The supporting claims.")
    evidence: list[Evidence] = Field(default_factory=list)
    scope: Text = ""
    missing: Text = Field(default="", description="What evidence is missing.")

    def references(self) -> list[tuple[str, Kind, str]]:
        return [
            *(("papers", Kind.PAPER, key) for key in self.papers),
            *(("claims", Kind.CLAIM, key) for key in self.claims),
            *(("evidence", Kind.PAPER, passage.paper) for passage in self.evidence),
        ]


GapType = Literal[
    "external_validation", "capability_coverage", "deployment", "cross_benchmark_aggregation", "other"
]
Severity = Literal["low", "medium", "high"]


class Gap(Content):
    text: Filled
    type: GapType = "other"
    severity: Severity = "medium"
    conclusions: list[Key] = Field(default_factory=list, description="The conclusions that it bears on.")

    def references(self) -> list[tuple[str, Kind, str]]:
        return [("conclusions", Kind.CONCLUSION, key) for key in self.conclusions]


class Claim(Content):
    text: Filled
    scope: Text = Field(default="", description="What was measured.")
    papers: list[Key] = Field(default_factory=list)

    def references(self) -> list[tuple[str, Kind, str]]:
        return [("papers", Kind.PAPER, key) for key in self.papers]


class Mismatch(Content):
    text: Filled
    benchmark: Text = ""
    capability: Text = ""
    resolved: bool = False
    conclusions: list[Key] = Field(default_factory=list, description="The conclusions that it bears on.")

    def references(self) -> list[tuple[str, Kind, str]]:
        return [("conclusions", Kind.CONCLUSION, key) for key in self.conclusions]


class Candidate(Strict):
    text: Filled
    is_gold: bool = False


class HypothesisSet(Content):
    background: Text = ""
    candidates: list[Candidate] = Field(min_length=2, max_length=1_000)
    doi: Text = ""
    date: datetime.date | None = Field(default=None, description="When the true hypothesis was published.")
    gold_source: Text = Field(default="", description="Who or what says which candidate is true.")

    @model_validator(mode="after")
    def one_candidate_is_true(self) -> Self:
        true = sum(candidate.is_gold for candidate in self.candidates)
        if true != 1:
            raise ValueError(f"exactly one of the candidates must be true (is_gold), not {true}")
        return self


CONTENT: dict[Kind, type[Content]] = {
    Kind.PAPER: Paper,
    Kind.CONCLUSION: Conclusion,
    Kind.GAP: Gap,
    Kind.CLAIM: Claim,
    Kind.MISMATCH: Mismatch,
    Kind.HYPOTHESIS_SET: HypothesisSet,
}

# The field of a pack, in a file, that lists each kind of subject.
SECTIONS = {
    Kind.PAPER: "papers",
    Kind.CONCLUSION: "conclusions",
    Kind.GAP: "gaps",
    Kind.CLAIM: "claims",
    Kind.MISMATCH: "mismatches",
}


class Heading(Strict):
    """What a pack or a hypothesis set says about itself."""

    question: Filled
    title: Text = ""
    discipline: Text = ""
    details: dict[Key, Text] = Field(
        default_factory=dict, description="Notes: hidden from annotators, kept in releases."
    )


class Choice(Strict):
    """One label of a scheme. The id never changes; the name and definition may."""

    id: Slug
    name: Key
    definition: Text = ""


class SchemeText(Strict):
    """The versioned part of a scheme."""

    question: Filled
    labels: list[Choice] = Field(min_length=2, max_length=20)
    rule: Text = Field(default="", description="A reminder that stands beside the question.")
    guideline: Text = Field(default="", description="Markdown.")

    @model_validator(mode="after")
    def labels_are_distinct(self) -> Self:
        ids = {label.id for label in self.labels}
        names = {label.name.casefold() for label in self.labels}
        if min(len(ids), len(names)) < len(self.labels):
            raise ValueError("two labels have the same id or name")
        return self


class SchemeRecord(SchemeText):
    id: Slug
    name: Key
    subject: Kind
    ordered: bool = Field(default=False, description="Whether the labels form a scale.")
