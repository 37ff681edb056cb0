"""What a judge's verdicts add up to: its predictions, its position bias, and its stability."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from itertools import combinations
from statistics import fmean

from accounts.errors import count
from metrics.resampling import Estimate, wilson
from scoring.judge.ranking import TOP
from scoring.judge.trials import Verdict
from scoring.units import Json, Predicted


def predictions(name: str, verdicts: Sequence[Verdict], cost: float) -> list[Predicted]:
    """The paper's judge is one call a set, so it is the first shuffle. Pooling them all is a system apart."""
    shuffles = max(verdict.trial.shuffle for verdict in verdicts)
    asked = len(verdicts) // shuffles
    first = {v.trial.entry.id: v.scores() for v in verdicts if v.ranking and v.trial.shuffle == 1}
    single = Predicted("judge", f"{name}, judge", first, asked, cost=cost / shuffles)
    if shuffles == 1:
        return [single]
    pooled = {
        set_id: [sum(points) for points in zip(*map(Verdict.scores, found), strict=True)]
        for set_id, found in _valid_by_set(verdicts).items()
        if len(found) == shuffles
    }
    return [single, Predicted("pooled", f"{name}, judge over {shuffles} shuffles", pooled, asked, cost=cost)]


def notices(name: str, verdicts: Sequence[Verdict]) -> list[str]:
    errors = Counter(verdict.outcome.replace("_", " ") for verdict in verdicts if not verdict.ranking)
    if not errors:
        return []
    causes = ", ".join(f"{number:,} {outcome}" for outcome, number in errors.most_common())
    return [
        f"{name} gave no valid ranking in {errors.total():,} of {count(len(verdicts), 'try', 'tries')} "
        f"({causes}). Its scores cover only the sets that it ranked."
    ]


def diagnostics(verdicts: Sequence[Verdict]) -> Json:
    return {
        "trials": len(verdicts),
        "outcomes": dict(Counter(verdict.outcome for verdict in verdicts).most_common()),
        "positions": by_position(verdicts),
        "shuffles": by_shuffle(verdicts),
        "stability": stability(verdicts),
    }


def by_position(verdicts: Sequence[Verdict]) -> list[Json]:
    """For each place in the prompt: Hit@1 when the true candidate stood there, and how often it won."""
    valid = [verdict for verdict in verdicts if verdict.ranking]
    held: defaultdict[int, list[Verdict]] = defaultdict(list)
    for verdict in valid:
        if (gold := verdict.trial.entry.gold_index) is not None:
            held[verdict.trial.order.index(gold)].append(verdict)
    picks = Counter(verdict.trial.order.index(verdict.ranking[0]) for verdict in valid)
    sizes = Counter(len(verdict.trial.order) for verdict in valid)
    return [
        {
            "position": place + 1,
            **_accuracy(held[place]),
            "picked": picks[place] / len(valid),
            "picked_by_chance": sum(n / size for size, n in sizes.items() if size > place) / len(valid),
        }
        for place in range(max(sizes, default=0))
    ]


def by_shuffle(verdicts: Sequence[Verdict]) -> list[Json]:
    known = [verdict for verdict in verdicts if verdict.trial.entry.gold_index is not None]
    return [
        {"shuffle": number, **_accuracy([verdict for verdict in known if verdict.trial.shuffle == number])}
        for number in sorted({verdict.trial.shuffle for verdict in known})
    ]


def stability(verdicts: Sequence[Verdict]) -> Json:
    """How alike two shuffles of one set come out. A judge that goes by position scores chance."""
    pairs = [list(combinations(found, 2)) for found in _valid_by_set(verdicts).values() if len(found) > 1]
    sized = [(len(some[0][0].trial.order), some) for some in pairs]
    same = [(fmean(a.ranking[0] == b.ranking[0] for a, b in some), 1 / size) for size, some in sized]
    shared = [
        (fmean(len({*a.ranking} & {*b.ranking}) / TOP for a, b in some), TOP / size)
        for size, some in sized
        if size > TOP
    ]
    return {"same_first": _share(same), "top_five_shared": _share(shared)}


def stability_sentences(found: Json) -> list[str]:
    openings = {
        "same_first": "Two shuffles put the same candidate first",
        "top_five_shared": "The share of the top five that they have in common",
    }
    return [
        f"{opening}: {Estimate(**part['share'])}, against {part['chance']:.3f} by chance."
        for name, opening in openings.items()
        if (part := found[name])["sets"]
    ]


def _accuracy(verdicts: Sequence[Verdict]) -> Json:
    return _share(
        [
            (fmean(v.ranking[0] == v.trial.entry.gold_index for v in found), 1 / len(found[0].trial.order))
            for found in _valid_by_set(verdicts).values()
        ]
    )


def _share(per_set: Collection[tuple[float, float]]) -> Json:
    """From each set's (share, chance). A set counts once, because its shuffles are not independent."""
    return {
        "sets": len(per_set),
        "share": asdict(wilson(sum(share for share, _ in per_set), len(per_set))),
        "chance": fmean(chance for _, chance in per_set) if per_set else None,
    }


def _valid_by_set(verdicts: Sequence[Verdict]) -> dict[str, list[Verdict]]:
    found = defaultdict(list)
    for verdict in verdicts:
        if verdict.ranking:
            found[verdict.trial.entry.id].append(verdict)
    return found
