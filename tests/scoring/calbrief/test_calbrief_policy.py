import pytest

from scoring.calbrief.graph import Graph
from scoring.calbrief.policy import calibrated, published

ROLES = {"P1": "empirical_method", "P2": "evaluation_resource", "P3": "position_perspective"}


def graph(gaps=(), mismatches=(), **claim):
    sound = {"supporting": ["P1", "P2"], "contesting": [], "support": "direct", "overreaches": False}
    claims = {"C1": sound | {"scope": "Maths."} | claim}
    return Graph(roles=ROLES | {"P4": ROLES["P1"]}, claims=claims, gaps=gaps, mismatches=mismatches)


def gap(kind, severity="low", on=("C1",)):
    return {"text": "Untested.", "type": kind, "severity": severity, "conclusions": on}


def mismatch(resolved):
    return {"text": "Another skill.", "resolved": resolved, "conclusions": ["C1"]}


@pytest.mark.parametrize(
    ("given", "label", "rule", "second"),
    [
        (graph(), "moderate", "3", "moderate"),
        (graph([gap("external_validation")], supporting=[]), "insufficient_evidence", "1", "weak"),
        (graph([gap("external_validation")]), "uncertain", "2", "moderate"),
        (graph([gap("capability_coverage", "high")]), "uncertain", "2", "moderate"),
        (graph([gap("external_validation", "high", ["C2"])]), "moderate", "3", "moderate"),
        (graph(mismatches=[mismatch(False)]), "uncertain", "2", "moderate"),
        (graph(mismatches=[mismatch(True)]), "moderate", "3", "moderate"),
        (graph([gap("deployment")]), "moderate", "3", "moderate"),
        (graph([gap("deployment", "high", [])]), "weak", "4", "moderate"),
        (graph(supporting=["P1", "P4"]), "weak", "4", "moderate"),
        (graph(supporting=["P1", "P3"]), "weak", "4", "moderate"),
        (graph(overreaches=True), "moderate", "3", "weak"),
        (graph(contesting=["P4"]), "moderate", "3", "weak"),
        (graph(support="indirect"), "moderate", "3", "weak"),
    ],
)
def test_the_first_rule_that_holds_decides_and_scope_alone_lowers_only_the_published(
    given, label, rule, second
):
    verdict = published(given, "C1")
    assert (verdict.label, verdict.rule[0], calibrated(given, "C1").label) == (label, rule, second)
    assert verdict.evidence or rule == "1"
