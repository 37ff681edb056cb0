"""Audits a whole benchmark."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from annotation.formats.content import SECTIONS, Kind
from annotation.formats.released import Scheme
from benchmark.audit import duplicates
from benchmark.audit.conclusions import Example, audit_labels
from benchmark.audit.duplicates import Wording
from benchmark.audit.phrases import Phrases
from benchmark.audit.results import Audit, BlindScores, Finding, Ref, SchemeAudit
from benchmark.audit.sets import Candidates, audit_sets, try_baseline
from benchmark.format import Benchmark, HypothesisSet
from metrics import ranking
from metrics.resampling import Z

_POWER_80 = 0.8416


def audit(benchmark: Benchmark) -> Audit:
    """Whatever has no gold in the file, such as a hidden split, is left out of the baselines."""
    sets = [each for each in benchmark.hypothesis_sets if not each.hidden]
    report = Audit(sets=len(sets), chance={}, baselines={}, detectable=None, schemes={}, findings=[])
    if sets:
        candidates = Candidates(sets)
        report.chance = ranking.chance([[0.0] * len(each.candidates) for each in sets])
        report.baselines, report.findings = audit_sets(candidates)
        report.findings += duplicates.twins_of_the_truth(candidates)
        report.detectable = detectable(len(sets))

    phrases_of = cache(Phrases)  # Usually every conclusion has gold, and their texts are read only once.
    for scheme in benchmark.schemes:
        if found := _audit_scheme(benchmark, scheme, phrases_of):
            report.schemes[scheme.id] = found[0]
            report.findings += found[1]

    questions = [
        Wording(Ref(id=each.id, is_set=True), each.split, each.question) for each in benchmark.hypothesis_sets
    ]
    conclusions = [
        Wording(Ref(id=pack.id, conclusion=each.id), pack.split, each.text)
        for pack in benchmark.packs
        for each in pack.conclusions
    ]
    for noun, wordings in [("set question", questions), ("conclusion", conclusions)]:
        if len(wordings) > 1:
            report.findings += duplicates.repeats(noun, wordings, phrases_of(tuple(x.text for x in wordings)))
    report.findings += duplicates.papers_across_splits(benchmark.packs)
    report.findings.sort(key=lambda finding: not finding.alarm)
    return report


def with_blind_models(
    report: Audit, sets: Sequence[HypothesisSet], models: Mapping[str, BlindScores]
) -> Audit:
    """Adds a baseline for each model that scored candidates without their context. Unscored sets tie."""
    sets = [each for each in sets if not each.hidden]
    baselines, findings = dict(report.baselines), []
    for model, by_set in models.items():
        rows = [[by_set.get(each.id, {}).get(one.id) for one in each.candidates] for each in sets]
        scored = sum(None not in row for row in rows)
        if not scored:
            continue
        scores = [[0.0 if None in row else score or 0.0 for score in row] for row in rows]
        key, part = f"question_blind:{model}", f" ({scored:,} of {len(sets):,} sets)" * (scored < len(sets))
        name = f"{model}, without the question{part}"
        baselines[key], found = try_baseline(sets, key, name, scores, alike=len(models))
        findings += found
    return report.model_copy(update={"baselines": baselines, "findings": findings + report.findings})


def detectable(items: int) -> float:
    """The difference that a paired test at 5% finds four times in five, if two systems differ on half."""
    return round(min(1.0, (Z + _POWER_80) * math.sqrt(0.5 / items)), 4)


def _audit_scheme(
    benchmark: Benchmark, scheme: Scheme, phrases_of: Callable[[tuple[str, ...]], Phrases]
) -> tuple[SchemeAudit, list[Finding]] | None:
    balance: dict[str, Counter[str]] = defaultdict(Counter)
    examples, texts = [], []
    for pack in benchmark.packs if scheme.subject in SECTIONS else []:
        whole = Ref(id=pack.id)
        for subject in getattr(pack, SECTIONS[scheme.subject]):
            if gold := subject.gold.get(scheme.id):
                balance[pack.split][gold.label] += 1
                is_conclusion = scheme.subject == Kind.CONCLUSION
                ref = Ref(id=pack.id, conclusion=subject.id) if is_conclusion else whole
                examples.append(Example(ref, pack.split, gold.label))
                texts += [subject.text] if is_conclusion else []
    if not examples:
        return None
    names = {label.id: label.name.lower() for label in scheme.labels}
    phrases = phrases_of(tuple(texts)) if texts else None
    baselines, findings = audit_labels(scheme.name.lower(), examples, names, phrases)
    packs = {each.ref.id for each in examples}
    items = len(examples)
    summary = SchemeAudit(
        name=scheme.name,
        items=items,
        packs=len(packs),
        chance=1 / len(scheme.labels),
        balance={
            split: {label.id: balance[split][label.id] for label in scheme.labels}
            for split in sorted(balance)
        },
        baselines=baselines,
        detectable=(detectable(items), detectable(len(packs))),
    )
    return summary, findings
