"""Reading a finished run that labelled packs, for pages, the API and the command."""

from collections.abc import Mapping
from typing import Any

from django.http import Http404

from accounts.errors import Conflict
from accounts.models import Member
from benchmark.exports.tables import wording
from scoring.access import require_details, runs_of
from scoring.calbrief.kind import PackKind, merged, resampling
from scoring.kinds import find_kind
from scoring.models import Run
from scoring.release_warnings import add_warnings_to_report
from scoring.scope import scope_of
from scoring.units import Json

_OF_A_CONCLUSION = ("strengths", "flags", "scopes", "verdicts", "wordings", "probabilities")


def finished(actor: Member, pk: int) -> tuple[Run, PackKind[Any]]:
    run = runs_of(actor).filter(pk=pk).select_related("release").first()
    if run is None or not isinstance(kind := find_kind(run.kind), PackKind):
        raise Http404(f"There is no CalBrief, diagnostic or strength run {pk}.")
    require_details(actor, run)
    if run.report is None:
        raise Conflict(f"This run is {run.state}, and has no report yet.")
    return run, kind


def analysis(actor: Member, pk: int, query: Mapping[str, Any]) -> Json:
    run, kind = finished(actor, pk)
    return add_warnings_to_report(kind.analysis(actor, run, resampling(query.get("resample"))), run)


def briefed_pack(run: Run, kind: PackKind[Any], pack_id: str) -> Json:
    """What each system made of one pack, beside its gold. `name` is the id that the model saw."""
    config = kind.config.model_validate(run.config)
    case = next((each for each in kind.cases(config, scope_of(run)) if each.pack.id == pack_id), None)
    if case is None:
        raise Http404("This run did not cover such a pack.")
    outputs = list(run.units.filter(key__in=kind.keys(config, case)).values_list("output", flat=True))
    made, kept = merged(outputs, "briefings"), merged(outputs, "kept")
    systems = {
        name: made.get(key, {}) for key, name in kind.systems(config).items() if key != "always_moderate"
    }
    graph = next((each["graph"] for each in made.values() if "graph" in each), None)
    # Methods that share the first stage share its roles, so they need one column.
    roles = {
        "Structured prompt" if key == "structured" else "Pipeline": each["roles"]
        for key, each in sorted(made.items())
        if "roles" in each
    }
    papers = [
        {"name": name, "id": paper.id, "text": paper.title, "kept": kept.get(name, 1.0)}
        | {"gold": paper.gold["role"].label if "role" in paper.gold else None}
        | {"roles": {system: each[name] for system, each in roles.items()}}
        for name, paper in case.papers.items()
    ]
    conclusions = [
        {"name": name, "id": subject.id, "text": wording(subject)["text"]}
        | {"gold": subject.gold[case.scheme].label if case.scheme in subject.gold else None}
        | {"answers": [_answer(system, each, name) for system, each in systems.items()]}
        for name, subject in case.subjects.items()
    ]
    gaps = {system: each["gaps"] for system, each in systems.items() if "gaps" in each}
    about = {"id": case.pack.id, "question": case.pack.question, "graph": graph}
    return about | {"papers": papers, "conclusions": conclusions, "gaps": gaps}


def _answer(system: str, briefing: Json, name: str) -> Json:
    strength, flag, scope, verdict, reworded, chances = (
        briefing.get(part, {}).get(name) for part in _OF_A_CONCLUSION
    )
    return {
        "system": system,
        "strength": strength,
        "probability": max(chances) if chances else None,
        "unsupported_inference": flag,
        "scope": scope,
        "verdict": verdict,
        "reworded": reworded,
    }
