"""Briefings against gold."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from annotation.formats.presets import RELEVANCE, ROLE
from benchmark.format import Subject
from metrics.classification import accuracy, macro_f1
from metrics.decomposition import Chain, decompose
from metrics.resampling import Estimate
from scoring.calbrief.cases import Case
from scoring.calbrief.gap_matching import count_matches
from scoring.calbrief.methods import Briefings
from scoring.calbrief.policy import BINARY, MODERATE, POLICIES, WEAK
from scoring.units import Json, Predicted

# What the two extra labels become.
SCORINGS = {"strict": None, "folded_to_weak": WEAK, "folded_to_moderate": MODERATE}

Answers = Mapping[str, str]  # label by item


@dataclass(frozen=True)
class Key:
    """The gold of the items asked, and the pack of each."""

    gold: dict[str, str]
    pack: dict[str, str]

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Key:
        asked = [
            (case, each) for case in cases for each in case.subjects.values() if case.scheme in each.gold
        ]
        return cls(
            {case.item(each): each.gold[case.scheme].label for case, each in asked},
            {case.item(each): case.pack.id for case, each in asked},
        )

    def answered(self, *systems: Answers) -> list[str]:
        return [item for item in self.gold if all(item in answers for answers in systems)]

    def packs(self, items: Sequence[str]) -> list[str]:
        return [self.pack[item] for item in items]

    def right(self, answers: Answers, items: Sequence[str]) -> list[bool]:
        return [answers[item] == self.gold[item] for item in items]

    def accuracy(self, answers: Answers) -> Json:
        items = self.answered(answers)
        share = accuracy(self.right(answers, items), self.packs(items))
        return {"answered": len(items), "asked": len(self.gold), "accuracy": asdict(share)}

    def scored(self, answers: Answers, labels: Sequence[str]) -> Json:
        items = self.answered(answers)
        gold, given = [self.gold[item] for item in items], [answers[item] for item in items]
        return self.accuracy(answers) | {"macro_f1": asdict(macro_f1(gold, given, labels, self.packs(items)))}

    def three_ways(self, answers: Answers) -> Json:
        ways = {name: self.scored(folded(answers, to), BINARY) for name, to in SCORINGS.items()}
        return ways.pop("strict") | ways


@dataclass(frozen=True)
class Results:
    """What a run made of each case."""

    cases: Sequence[Case]
    made: Sequence[Briefings]

    @cached_property
    def key(self) -> Key:
        return Key.of(self.cases)

    def of(self, system: str) -> Iterator[tuple[Case, Json]]:
        pairs = zip(self.cases, self.made, strict=True)
        return ((case, made[system]) for case, made in pairs if system in made)

    def by_item(self, system: str, part: str = "strengths") -> Json:
        """Only items with gold, since only their ids are unique."""
        return {
            case.item(case.subjects[name]): value
            for case, briefing in self.of(system)
            for name, value in briefing.get(part, {}).items()
            if case.scheme in case.subjects[name].gold
        }

    def predicted(self, system: str, name: str, cost: float | None, baseline: bool = False) -> Predicted:
        answers = self.by_item(system)
        return Predicted(system, name, answers, len(self.key.gold), self.cases[0].scheme, cost, baseline)


def folded(answers: Answers, to: str | None) -> Answers:
    return {item: label if label in BINARY else to for item, label in answers.items()} if to else answers


def role_answers(results: Results, system: str) -> tuple[Key, Answers]:
    cases = [
        replace(case, scheme=ROLE.id, subjects=dict[str, Subject](case.papers)) for case in results.cases
    ]
    key, given = Key.of(cases), Results(cases, results.made).by_item(system, "roles")
    return key, {item: given[item] for item in key.answered(given)}


def gap_relevance(results: Results, system: str) -> Json:
    """F1 of the generated gaps against those that gold calls relevant, on packs whose gaps have gold."""
    rows: list[tuple[str, str, str]] = []
    for case, briefing in results.of(system):
        if judged := [gap for gap in case.pack.gaps if RELEVANCE.id in gap.gold]:
            relevant = [gap for gap in judged if gap.gold[RELEVANCE.id].label == "relevant"]
            found = count_matches(briefing["gaps"], relevant, case.pack.question)
            pack = case.pack.id
            rows += [("gap", "gap", pack)] * found
            rows += [("gap", "", pack)] * (len(relevant) - found)
            rows += [("", "gap", pack)] * (len(briefing["gaps"]) - found)
    gold, given, packs = ([row[column] for row in rows] for column in range(3))
    return asdict(macro_f1(gold, given, ["gap"], packs))


def unsupported_inference(results: Results, system: str) -> Json:
    """Among conclusions offered as moderate with no flag, the share whose gold is weak.

    The denominator is what the system asserts, so that flagging or doubting everything earns no score.
    """
    key, given, flags = results.key, results.by_item(system), results.by_item(system, "flags")
    asserted = [item for item in key.answered(given) if given[item] == MODERATE and not flags.get(item)]
    if not asserted:
        return asdict(Estimate.undefined("No conclusion was given as moderate without a flag."))
    return asdict(accuracy([key.gold[item] == WEAK for item in asserted], key.packs(asserted)))


def policies_compared(results: Results) -> Json:
    """Both policies read the same graphs, so they answer the same conclusions."""
    key, old, new = results.key, results.by_item("calbrief"), results.by_item("calibrated")
    items = key.answered(old, new)
    credits = [[key.right(new, items), key.right(folded(old, to), items)] for to in SCORINGS.values()]
    chains = [Chain(np.array(credit, dtype=float).T, key.packs(items)) for credit in credits]
    rows = [
        {"scoring": scoring, "n": len(items), "difference": asdict(step.difference)}
        | {"p": step.p, "corrected_p": step.corrected_p}
        for scoring, (step, _) in zip(SCORINGS, decompose(chains), strict=True)
    ]
    rules = []
    for policy in POLICIES:
        verdicts = results.by_item(policy, "verdicts")
        fired = Counter((verdicts[item]["rule"], verdicts[item]["label"], key.gold[item]) for item in items)
        for rule, label in sorted({each[:2] for each in fired}):
            gold = {each: fired[rule, label, each] for each in BINARY}
            rules.append({"policy": policy, "rule": rule, "label": label, "gold": gold})
    return {"policies": rows, "rules": rules}
