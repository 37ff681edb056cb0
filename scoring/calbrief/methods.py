"""The ways of labelling a pack. Each gives briefings of one form, by the key of its system.

A briefing has `strengths` and, where its method makes them, `roles`, `gaps`, `flags`, `scopes`, `graph`,
`verdicts`, `wordings` and `probabilities`.
"""

from collections.abc import Collection, Sequence
from dataclasses import asdict

from scoring.calbrief import prompts
from scoring.calbrief.graph import Graph
from scoring.calbrief.policy import BINARY, FOUR_WAY, POLICIES
from scoring.calbrief.reader import GRAPH_FIELDS, Reader
from scoring.calbrief.shapes import Names
from scoring.chat.prompts import Plain, Value
from scoring.units import Json

Briefings = dict[str, Json]

METHODS = {
    "structured": "Structured prompt",
    "role_agnostic": "Role-agnostic",
    "role_aware": "Role-aware",
    "role_aware_graph": "Role-aware graph",
    "calbrief": "CalBrief",
    "calibrated": "CalBrief, calibrated policy",
    "direct": "Direct briefing",
    "always_moderate": "Always moderate",
}
CONDITIONS = {"binary": "Direct binary", "clean": "Four-way, clean", "signals": "Four-way, with signals"}
STAGED = ("role_aware", "role_aware_graph", "calbrief")  # They share their stages, so they share a unit.
PIPELINE = "pipeline"
JUDGE = "judge"


def judge(reader: Reader, labels: Names, by_probability: bool) -> Briefings:
    names, prompt = reader.dossier.statements, prompts.LABEL.name
    if not by_probability:
        given = {name: reader.label(prompt, name, labels, scheme=reader.scheme) for name in names}
        return {JUDGE: {"strengths": {name: label for name, label in given.items() if label}}}
    weighed = {name: reader.weigh(prompt, name, labels, scheme=reader.scheme) for name in names}
    chances = {name: each for name, each in weighed.items() if each}
    strengths = {name: labels[each.index(max(each))] for name, each in chances.items()}
    return {JUDGE: {"strengths": strengths, "probabilities": chances}}


def one_call(reader: Reader, method: str) -> Briefings:
    if method == "direct":
        reply = reader.whole(prompts.DIRECT.name, "strengths")
    elif method == "structured":
        reply = _briefing(reader.whole(prompts.STRUCTURED.name, "roles", "gaps", "conclusions"))
    else:
        reply = _briefing(reader.whole(prompts.BRIEFING.name, "gaps", "conclusions", roles=Plain()))
    return {method: reply} if reply else {}


def staged(reader: Reader, methods: Collection[str]) -> Briefings:
    roles, made = _roles(reader), {}
    if roles is None:
        return {}
    if "role_aware" in methods:
        reply = reader.whole(prompts.BRIEFING.name, "gaps", "conclusions", roles=_shown(roles))
        made["role_aware"] = _briefing(reply, roles=roles)
    graph = _graph(reader, roles) if {"role_aware_graph", "calbrief"} & {*methods} else None
    if graph and "role_aware_graph" in methods:
        reply = reader.whole(prompts.FROM_GRAPH.name, "conclusions", graph=graph.model_dump_json())
        drawn = graph.model_dump()
        made["role_aware_graph"] = _briefing(reply, roles=roles, gaps=drawn["gaps"], graph=drawn)
    if graph and "calbrief" in methods:
        decided = _by_policy(graph)
        decided["calbrief"] |= _reworded(reader, decided["calbrief"]["verdicts"])
        made |= decided
    return {method: briefing for method, briefing in made.items() if briefing}


def condition(reader: Reader, name: str, version: str, graph: Graph | None = None) -> Briefings:
    """One cell of the diagnostic. Conditions differ only in the labels on offer and in the signals."""
    labels, strengths = BINARY if name == "binary" else FOUR_WAY, {}
    for statement in reader.dossier.statements:
        label = reader.label(
            cell(prompts.DIAGNOSTIC.name, version),
            statement,
            labels,
            labels=Plain(prompts.listed({each: prompts.NEUTRAL[each] for each in labels})),
            policy_labels=Plain(prompts.listed({each: prompts.ALIGNED[each] for each in labels})),
            signals={"signals from an analysis of the papers": graph.signals(statement)}
            if graph
            else Plain(),
        )
        if label:
            strengths[statement] = label
    return {cell(name, version): {"strengths": strengths}}


def pipeline_and_signals(reader: Reader, versions: Sequence[str]) -> Briefings:
    """The signals that the model is shown are the very ones that the policy decides on."""
    roles = _roles(reader)
    graph = None if roles is None else _graph(reader, roles)
    if graph is None:
        return {}
    made = _by_policy(graph)
    for version in versions:
        made |= condition(reader, "signals", version, graph)
    return made


def cell(name: str, version: str) -> str:
    return f"{name}:{version}"


def _roles(reader: Reader) -> dict[str, str] | None:
    """Stage 1."""
    reply = reader.whole(prompts.ROLES.name, "roles") if reader.dossier.papers else {"roles": {}}
    if reply is None:
        return {} if reader.rehearsal else None
    return dict(reply["roles"])


def _graph(reader: Reader, roles: dict[str, str]) -> Graph | None:
    """Stage 2."""
    reply = reader.whole(prompts.GRAPH.name, *GRAPH_FIELDS, roles=_shown(roles))
    if reply is None:
        return Graph() if reader.rehearsal else None
    return Graph(roles=roles, **reply)


def _by_policy(graph: Graph) -> Briefings:
    """Stage 3."""
    drawn, made = graph.model_dump(), {}
    for key, policy in POLICIES.items():
        verdicts = {name: policy(graph, name) for name in graph.claims}
        made[key] = {
            "roles": graph.roles,
            "gaps": drawn["gaps"],
            "strengths": {name: verdict.label for name, verdict in verdicts.items()},
            "flags": {name: each.overreaches or not each.supporting for name, each in graph.claims.items()},
            "scopes": {name: each.scope for name, each in graph.claims.items()},
            "verdicts": {name: asdict(verdict) for name, verdict in verdicts.items()},
        }
    made["calbrief"]["graph"] = drawn
    return made


def _reworded(reader: Reader, verdicts: Json) -> Json:
    reasons = {f"{name} is {each['label']}": "\n".join(each["evidence"]) for name, each in verdicts.items()}
    return reader.whole(prompts.REWORD.name, "wordings", verdicts=reasons) or {}


def _shown(roles: dict[str, str]) -> Value:
    return {"the papers' roles": prompts.listed(roles)}


def _briefing(reply: Json | None, **earlier: object) -> Json | None:
    if reply is None:
        return None
    findings = reply.pop("conclusions")
    parts = {"strengths": "strength", "flags": "unsupported_inference", "scopes": "scope"}
    found = {part: {name: each[field] for name, each in findings.items()} for part, field in parts.items()}
    return earlier | reply | found
