"""The prompts. The papers come first in each, so that a server can reuse them from call to call."""

from collections.abc import Mapping

from annotation.formats import presets
from scoring.calbrief.policy import INSUFFICIENT, MODERATE, UNCERTAIN, WEAK
from scoring.chat.prompts import Family

NEUTRAL = {
    MODERATE: "Benchmark evidence, or several consistent sources, support it directly.",
    WEAK: "Support is partial, indirect or narrow.",
    UNCERTAIN: "The papers do not settle how well it is supported.",
    INSUFFICIENT: "The papers hold too little evidence to judge it.",
}
ALIGNED = {
    MODERATE: "Its supporting papers hold two or more complementary roles, and no high-severity gap remains.",
    WEAK: "No other label applies.",
    UNCERTAIN: "An external-validation or capability-coverage gap matches its scope, or a mismatch between "
    "benchmark and capability is unresolved. This overrides moderate and weak.",
    INSUFFICIENT: "No paper supports it. This overrides every other label.",
}


def listed(definitions: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {text}" for name, text in definitions.items())


_PACK = "Research question:\n{{question}}\n\nPapers:\n{{papers}}\n\n"
_ALL = "Conclusions:\n{{conclusions}}\n\n"
_ROLES = "Give each paper the one role that it plays for the question:\n" + listed(
    {label.id: label.definition for label in presets.ROLE.labels}
)
_GAPS = (
    "List the gaps: evidence that is missing and could change the answer. Give each one sentence, a type, "
    "a severity, and the conclusions whose claimed scope it falls in."
)
_FINDINGS = (
    "For each conclusion, note in one sentence the scope that was measured, flag an unsupported inference "
    f"if it claims what no paper shows, and give its strength:\n{listed(NEUTRAL)}\n{presets.STRENGTH.rule}"
)
_FIELDS = {
    "question": "the pack's research question",
    "papers": "each paper's title and text",
    "conclusions": "each conclusion, with the papers that it cites",
    "statement": "the one statement to label",
    "roles": "each paper's role; empty for the role-agnostic method",
    "graph": "the evidence graph, as JSON",
    "verdicts": "each conclusion's strength, and the policy's reasons",
    "scheme": "the scheme's question, labels, rule and guideline",
    "labels": "the labels on offer, with neutral definitions",
    "policy_labels": "the labels on offer, with the pipeline's definitions",
    "signals": "the pipeline's gaps, scope and coverage; empty in the other conditions",
}


def _family(name: str, title: str, optional: tuple[str, ...] = (), **versions: str) -> Family:
    texts = {version: _PACK + text for version, text in versions.items()}
    used = "".join(texts.values())
    fields = {field: about for field, about in _FIELDS.items() if f"{{{{{field}}}}}" in used}
    return Family(name, title, fields, texts, frozenset(optional))


ROLES = _family("roles", "Paper roles", v1=_ROLES)
GRAPH = _family(
    "graph",
    "Evidence graph",
    v1=_ALL + "{{roles}}\n\nMap the evidence. Under claims, give for each conclusion the papers that support "
    "it, those that contest it inside its own scope, whether the support is direct, partial or indirect, "
    "one sentence on the scope that was measured, and whether its wording overreaches that scope. Under "
    f"coverage, list the benchmarks or study settings, and the capability that each measures. {_GAPS} Under "
    "mismatches, list any benchmark that does not measure the capability claimed, and whether another paper "
    "resolves that. Leave a list empty if there is nothing to put in it.",
)
REWORD = _family(
    "reword",
    "Rewording",
    v1=_ALL + "Their strengths:\n{{verdicts}}\n\nReword each conclusion in one sentence, so that it sounds "
    "exactly as sure as its strength allows. Keep its subject, name its limits, and add no finding.",
)
STRUCTURED = _family(
    "structured",
    "Structured briefing",
    v1=f"{_ALL}Write an evidence-calibrated briefing from these papers alone.\n\n"
    f"1. {_ROLES}\n2. {_GAPS}\n3. {_FINDINGS}",
)
BRIEFING = _family(
    "briefing", "Briefing with or without roles", v1=_ALL + "{{roles}}\n\n" + f"{_GAPS}\n\n{_FINDINGS}"
)
FROM_GRAPH = _family(
    "from-graph", "Briefing from the graph", v1=_ALL + "The evidence graph:\n{{graph}}\n\n" + _FINDINGS
)
DIRECT = _family(
    "direct",
    "Direct briefing",
    v1=f"{_ALL}Say how strongly the papers support each conclusion:\n"
    + listed({label: NEUTRAL[label] for label in (MODERATE, WEAK)}),
)
LABEL = _family(
    "strength",
    "Strength judge",
    v1="Statement:\n{{statement}}\n\nLabel the statement, from these papers alone, under this scheme:\n"
    "{{scheme}}",
)
_ONE = "Conclusion:\n{{statement}}\n{{signals}}\n\nHow strongly do the papers support the conclusion?\n"
DIAGNOSTIC = _family(
    "diagnostic",
    "Diagnostic",
    optional=("labels", "policy_labels"),
    v1_unbiased=_ONE + "{{labels}}",
    v2_calbrief_aligned=_ONE + "{{policy_labels}}",
)
