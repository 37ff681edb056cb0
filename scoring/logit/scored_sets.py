"""The sets of a finished logit run, one by one."""

from dataclasses import dataclass

from django.http import Http404
from django.shortcuts import get_object_or_404

from accounts.models import Member
from scoring.access import require_details, runs_of
from scoring.logit.criteria import criteria_of, merit
from scoring.logit.executing import LogitConfig
from scoring.logit.tokens import Piece, unpack_pieces
from scoring.models import Run
from scoring.units import Json


@dataclass(frozen=True)
class ScoredCandidate:
    text: str
    is_gold: bool
    tokens: int
    scores: dict[str, float]
    ranks: dict[str, list[int]]  # The best and the worst that ties allow.
    pieces: list[Piece]


@dataclass(frozen=True)
class ScoredSet:
    id: str
    question: str
    background: str
    background_cut: int
    near_ties: list[str]
    candidates: list[ScoredCandidate]


def finished_run(actor: Member, pk: int) -> tuple[Run, list[Json]]:
    """The run, and a row for each set that it scored."""
    run = get_object_or_404(runs_of(actor), pk=pk, kind="logit")
    require_details(actor, run)
    if run.report is None:
        raise Http404("This run has not finished.")
    return run, run.report["sets"]


def scored_set(run: Run, rows: list[Json], key: str) -> ScoredSet:
    row = next((row for row in rows if row["id"] == key), None)
    if row is None:
        raise Http404("This run scored no such set.")
    unit = run.units.get(key=key)
    assert unit.output is not None
    texts, scores = unit.input["candidates"], unit.output["candidates"]
    merits = {name: [merit(name, each) for each in scores] for name in criteria_of(LogitConfig(**run.config))}
    pieces = unpack_pieces(bytes(unit.detail), texts, [each["tokens"] for each in scores])
    candidates = [
        ScoredCandidate(
            text=text,
            is_gold=index == row["gold"],
            tokens=scores[index]["tokens"],
            # Every criterion but PMI is quoted as a loss.
            scores={name: values[index] * (1 if name == "pmi" else -1) for name, values in merits.items()},
            ranks={name: _rank(values, values[index]) for name, values in merits.items()},
            pieces=pieces[index],
        )
        for index, text in enumerate(texts)
    ]
    shown = (unit.input["question"], unit.input["background"], unit.output["background_cut"])
    return ScoredSet(key, *shown, row["near_ties"], candidates)


def _rank(values: list[float], own: float) -> list[int]:
    return [1 + sum(value > own for value in values), sum(value >= own for value in values)]
