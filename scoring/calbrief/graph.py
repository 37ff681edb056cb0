"""The evidence graph: a plain structure, whose edges are the ids that its nodes name."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from annotation.formats.content import GapType, Severity

Sentence = Annotated[str, Field(max_length=300)]


class Claim(BaseModel):
    """What the papers say of one conclusion. One that overreaches is a scope-limited claim."""

    supporting: list[str]
    contesting: list[str]
    support: Literal["direct", "partial", "indirect"]
    scope: Sentence
    overreaches: bool


class Gap(BaseModel):
    text: Sentence
    type: GapType
    severity: Severity
    conclusions: list[str]


class Coverage(BaseModel):
    benchmark: Annotated[str, Field(max_length=100)]
    capability: Annotated[str, Field(max_length=150)]
    papers: list[str]


class Mismatch(BaseModel):
    text: Sentence
    resolved: bool
    conclusions: list[str]


class Graph(BaseModel):
    roles: dict[str, str] = {}
    claims: dict[str, Claim] = {}
    coverage: list[Coverage] = []
    gaps: list[Gap] = []
    mismatches: list[Mismatch] = []

    def gaps_on(self, conclusion: str) -> list[Gap]:
        """One that names no conclusion bears on the whole pack."""
        return [gap for gap in self.gaps if conclusion in gap.conclusions or not gap.conclusions]

    def signals(self, conclusion: str) -> str:
        """Gaps, scope and benchmark coverage, as the diagnostic shows them."""
        claim = self.claims.get(conclusion)
        lines = [
            *map(described, self.gaps_on(conclusion)),
            *([f"Scope measured: {claim.scope}"] if claim else []),
            *(["The wording goes beyond that scope."] if claim and claim.overreaches else []),
            *(f"Benchmark {each.benchmark} covers: {each.capability}" for each in self.coverage),
            *(f"Unresolved mismatch: {each.text}" for each in self.unresolved(conclusion)),
        ]
        return "\n".join(lines)

    def unresolved(self, conclusion: str) -> list[Mismatch]:
        bearing = (each for each in self.mismatches if conclusion in each.conclusions or not each.conclusions)
        return [each for each in bearing if not each.resolved]


def described(gap: Gap) -> str:
    return f"Gap ({gap.type.replace('_', ' ')}, {gap.severity} severity): {gap.text}"
