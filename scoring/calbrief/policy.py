"""From a graph to a strength. Both policies are systems under test, and neither ever fills in gold."""

from dataclasses import dataclass

from scoring.calbrief.graph import Graph, described

MODERATE, WEAK, UNCERTAIN, INSUFFICIENT = "moderate", "weak", "uncertain", "insufficient_evidence"
BINARY = (MODERATE, WEAK)
FOUR_WAY = (*BINARY, UNCERTAIN, INSUFFICIENT)

SCOPE_GAPS = ("external_validation", "capability_coverage")
NO_EVIDENCE = {"position_perspective", "other"}  # Roles that complement no other.


@dataclass(frozen=True)
class Verdict:
    label: str
    rule: str
    evidence: list[str]


def published(graph: Graph, conclusion: str) -> Verdict:
    """The paper's four rules. The first that holds decides."""
    papers = sorted(set(graph.claims[conclusion].supporting))
    if not papers:
        return Verdict(INSUFFICIENT, "1. No supporting paper", [])
    doubts = [
        *(described(gap) for gap in graph.gaps if gap.type in SCOPE_GAPS and conclusion in gap.conclusions),
        *(f"Unresolved mismatch: {each.text}" for each in graph.unresolved(conclusion)),
    ]
    if doubts:
        return Verdict(UNCERTAIN, "2. A gap matches its scope, or a mismatch is unresolved", doubts)
    support = [f"{paper} supports it, as {graph.roles[paper].replace('_', ' ')}." for paper in papers]
    complementary = len({graph.roles[paper] for paper in papers} - NO_EVIDENCE) >= 2
    severe = [described(gap) for gap in graph.gaps_on(conclusion) if gap.severity == "high"]
    if complementary and not severe:
        return Verdict(MODERATE, "3. Complementary roles, and no high-severity gap", support)
    lacking = [] if complementary else ["The supporting papers hold no two complementary roles."]
    return Verdict(WEAK, "4. No earlier rule holds", [*support, *lacking, *severe])


def calibrated(graph: Graph, conclusion: str) -> Verdict:
    """Limited scope alone never lowers a conclusion, so neither gaps nor the number of roles count."""
    claim = graph.claims[conclusion]
    support = [f"{paper} supports it." for paper in sorted(set(claim.supporting))]
    scope = f"Scope measured: {claim.scope}"
    if not support:
        return Verdict(WEAK, "1. No supporting paper", [])
    if claim.overreaches:
        return Verdict(WEAK, "2. Its wording leaves the measured scope", [scope])
    if against := [f"{paper} contests it." for paper in sorted(set(claim.contesting))]:
        return Verdict(WEAK, "3. Contested inside its scope", against)
    if claim.support != "direct":
        return Verdict(WEAK, "4. Partial or indirect support", [*support, f"Support is {claim.support}."])
    return Verdict(MODERATE, "5. Direct support inside its scope", [*support, scope])


POLICIES = {"calbrief": published, "calibrated": calibrated}
