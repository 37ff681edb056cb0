"""From a model's scores to rankings under each criterion."""

from collections.abc import Mapping, Sequence

from accounts.errors import count
from benchmark.format import HypothesisSet
from scoring.logit.executing import LogitConfig, reading_order
from scoring.units import Json, Predicted

CRITERIA = {"nll": "NLL", "raw": "raw energy", "pmi": "PMI", "blind": "question-blind"}


def criteria_of(config: LogitConfig) -> list[str]:
    nll, blind = not config.raw_only, config.context_free
    has = {"nll": nll, "raw": True, "pmi": nll and blind, "blind": blind}
    return [name for name in CRITERIA if has[name]]


def merit(criterion: str, candidate: Json) -> float:
    """Higher is better. PMI is how much more likely the context makes each token, in nats."""
    blind = candidate["context_free"]
    if criterion == "pmi":
        return float(blind["nll"] - candidate["nll"])
    if criterion == "blind":
        return -float(blind["raw"] if blind["nll"] is None else blind["nll"])
    return -float(candidate[criterion])


def in_set_order(hypotheses: HypothesisSet, output: Json) -> list[Json]:
    by_place = dict(zip(reading_order(hypotheses), output["candidates"], strict=True))
    return [by_place[place] for place in range(len(by_place))]


def predictions(
    config: LogitConfig, provenance: Json, sets: Sequence[HypothesisSet], outputs: Mapping[str, Json]
) -> list[Predicted]:
    """`outputs` has each set that was scored, by id."""
    scored = {each.id: in_set_order(each, outputs[each.id]) for each in sets if each.id in outputs}
    return [
        Predicted(
            key=criterion,
            name=f"{config.describe()}, {CRITERIA[criterion]}",
            answers={
                key: [merit(criterion, each) for each in candidates] for key, candidates in scored.items()
            },
            asked=len(sets),
            baseline=criterion == "blind",
            cutoff=config.cutoff,
            tolerance=provenance.get("tolerance", 0) * (2 if criterion == "pmi" else 1),
        )
        for criterion in criteria_of(config)
    ]


def notices(config: LogitConfig, provenance: Json, outputs: Mapping[str, Json]) -> list[str]:
    found = []
    if cap := provenance.get("soft_cap"):
        found.append(
            f"{config.describe()} soft-caps its logits at {cap:g}, which flattens raw energy. "
            "A poor raw-energy score may come from the cap, so read its NLL instead."
        )
    if cut := sum(bool(output["background_cut"]) for output in outputs.values()):
        found.append(f"{config.describe()} read a shortened background in {count(cut, 'set')}.")
    return found
