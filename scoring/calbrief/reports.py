"""The reports of the three kinds of run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Literal

import numpy as np

from annotation.formats.released import Scheme
from benchmark.format import Labeller
from metrics.agreement.report import agreement_report
from metrics.calibration import brier, held_out_thresholds, reliability
from metrics.decomposition import RESAMPLES, Chain, decompose
from scoring.calbrief import scores
from scoring.calbrief.methods import CONDITIONS, JUDGE, METHODS, cell
from scoring.calbrief.policy import POLICIES
from scoring.calbrief.scores import Answers, Key, Results
from scoring.units import Json

Resample = Literal["packs", "items"]

# Increment when the definition of a metric, an interval or a test changes.
REPORT_VERSION = 2
STEPS = {"label_space": "Label space", "signals": "Signals", "policy": "Policy", "gap": "Whole gap"}
STRENGTH_ONLY = ("direct", "always_moderate")
WITH_ROLES = ("structured", "role_aware", "role_aware_graph", "calbrief", "calibrated")
THE_JUDGE = " the judge"  # No labeller's id starts with a blank, so it is unique and sorts first.
POOLED = "All models"


def method_rows(results: Results, methods: Sequence[str]) -> list[Json]:
    """A metric is None where the method has no such output."""
    rows = []
    for method in methods:
        key, roles = scores.role_answers(results, method)
        own = {
            "roles": key.accuracy(roles) if method in WITH_ROLES else None,
            "gap_relevance": None if method in STRENGTH_ONLY else scores.gap_relevance(results, method),
            "unsupported_inference": scores.unsupported_inference(results, method),
        }
        rows.append(
            {"key": method, "name": METHODS[method]} | results.key.three_ways(results.by_item(method)) | own
        )
    return rows


def diagnostic_systems(versions: Sequence[str]) -> dict[str, str]:
    cells = {cell(name, each): f"{title}, {each}" for each in versions for name, title in CONDITIONS.items()}
    return cells | {policy: METHODS[policy] for policy in POLICIES}


def splits(
    key: Key, models: Mapping[str, Mapping[str, Answers]], versions: Sequence[str], resample: Resample
) -> Json:
    """For each model, and for their mean, on the conclusions that every condition answered."""
    groups = {name: [name] for name in models} | ({POOLED: list(models)} if len(models) > 1 else {})
    rows = []
    chains = []
    for version in versions:
        chain = [*(cell(name, version) for name in CONDITIONS), "calbrief"]
        for name, members in groups.items():
            items = key.answered(*(models[model].get(system, {}) for model in members for system in chain))
            right = [[key.right(models[model].get(each, {}), items) for each in chain] for model in members]
            credit = np.array(right, dtype=float).mean(axis=0).T
            chains.append(Chain(credit, key.packs(items) if resample == "packs" else items))
            rows.append({"model": name, "prompt": version, "answered": len(items), "asked": len(key.gold)})
    for row, steps in zip(rows, decompose(chains), strict=True):
        row.update(zip(STEPS, map(asdict, steps), strict=True))
    return {"splits": rows, "resampled": resample, "resamples": RESAMPLES}


def calibration(results: Results, labels: Sequence[str]) -> Json | None:
    """Of two labels, the first's probability is examined. Of more, that of the label chosen."""
    key, by_item = results.key, results.by_item(JUDGE, "probabilities")
    if not (items := key.answered(by_item)):
        return None
    chances, packs = np.array([by_item[item] for item in items]), key.packs(items)
    gold = np.array([labels.index(key.gold[item]) for item in items])
    examined = np.zeros_like(gold) if len(labels) == 2 else chances.argmax(axis=1)
    stated, happened = chances[np.arange(len(items)), examined], gold == examined
    base_rates = np.tile(np.bincount(gold, minlength=len(labels)) / len(gold), (len(gold), 1))
    report: Json = {
        "of": labels[0] if len(labels) == 2 else "the label chosen",
        "n": len(items),
        "brier": asdict(brier(chances, gold, packs)),
        "brier_of_base_rates": asdict(brier(base_rates, gold, packs)),
        "bins": [asdict(each) for each in reliability(stated, happened)],
        "threshold": None,
    }
    if len(labels) == 2 and len(set(packs)) > 1:
        thresholds = held_out_thresholds(stated, happened, packs)
        answers = {item: labels[int(low)] for item, low in zip(items, stated < thresholds, strict=True)}
        spread = {"lowest": float(thresholds.min()), "highest": float(thresholds.max())}
        report["threshold"] = spread | key.scored(answers, labels)
    return report


def raters(results: Results, scheme: Scheme, labellers: Sequence[Labeller]) -> list[Json]:
    """Each pair among the judge and the labellers' blind labels, on the items that the judge answered."""
    rows = []
    for case, briefing in results.of(JUDGE):
        for name, answer in briefing["strengths"].items():
            subject = case.subjects[name]
            given = [(each.annotator, each.label) for each in subject.labels if each.scheme == scheme.id]
            votes = [(THE_JUDGE, answer), *given]
            rows += [((case.pack.id, name), case.pack.id, who, label) for who, label in votes if label]
    known = [label.id for label in scheme.labels]
    names = {each.id: f"{each.id} ({each.kind})" for each in labellers} | {THE_JUDGE: "The judge"}
    report = agreement_report([row for row in rows if row[3] in known], known, scheme.ordered)
    return [
        {
            "raters": [names[each] for each in pair.annotators],
            "n": pair.n,
            "agreement": asdict(pair.exact_agreement),
            "cohen_kappa": asdict(pair.cohen_kappa),
            "quadratic_kappa": asdict(pair.quadratic_kappa)
            if pair.quadratic_kappa and len(known) > 2
            else None,
        }
        for pair in sorted(report.pairs, key=lambda pair: pair.annotators)
    ]
