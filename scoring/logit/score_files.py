"""Reads back what `goldpack score` wrote."""

from collections import defaultdict

from pydantic import BaseModel, FiniteFloat

from accounts.errors import Refused
from annotation.formats.content import Filled, Key
from annotation.formats.files import InputFile, validated
from annotation.formats.json_rows import json_rows
from scoring.logit.criteria import merit


class _Losses(BaseModel):
    nll: FiniteFloat | None = None
    raw: FiniteFloat


class _Candidate(BaseModel):
    id: Key
    context_free: _Losses | None = None


class _Line(BaseModel):
    id: Key
    model: Filled
    candidates: list[_Candidate]


def read_blind_scores(file: InputFile) -> dict[str, dict[str, dict[str, float]]]:
    """Question-blind scores by model, set and candidate. Higher is better."""
    models: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for place, row in json_rows(file):
        line = validated(_Line, row, place)
        blind = {each.id: merit("blind", each.model_dump()) for each in line.candidates if each.context_free}
        if blind:
            models[line.model][line.id] = blind
    if not models:
        raise Refused(f"{file.name} has no question-blind scores. Run `goldpack score` with --context-free.")
    return models
