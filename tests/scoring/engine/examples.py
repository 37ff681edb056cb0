"""Inputs and checks that the engine's tests share."""

from perf.scoring_exact import Reference, largest_gaps
from scoring.engine import load
from scoring.logit_types import LogitSettings, SetInput

# With the tiny tokenizer the context and most candidates are longer than the tests' sliding window.
SET = SetInput(
    id="gel",
    background="A polymer gel stores ions in water, and the yield rises with temperature.",
    question="Which of these treatments improves the reaction?",
    candidates=[
        "The catalyst lowers the barrier of the reaction, and so the yield rises in every solvent tried.",
        "The catalyst lowers the barrier",
        "The catalyst raises the barrier, because 20% of its sites are blocked by water.",
        "A",
        "凝胶储存离子",
    ],
)


def score_one(model, item=SET, **settings):
    (result,) = load(LogitSettings(model=model, **{"dtype": "float32"} | settings)).score([item])
    return result


def gap_to_reference(model, item=SET, **settings):
    expected = Reference(model).score_set(item, settings.get("include_label", False))
    return max(largest_gaps(score_one(model, item, **settings).candidates, expected))


def provenance(model, **settings):
    return load(LogitSettings(model=model, **{"dtype": "float32"} | settings)).provenance
