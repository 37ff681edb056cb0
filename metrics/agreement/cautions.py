"""Plain sentences for where a report's figures would mislead."""

from collections.abc import Iterator

from metrics.agreement.results import Report

FEW_ITEMS = 30
FEW_PACKS = 10
FEW_USES = 10
SKEWED = 0.85


def cautions(report: Report) -> list[str]:
    if not report.n:
        return ["No item has been labelled by two people, so there is nothing to compare."]
    return [*_sample(report), *_labels(report), *_habits(report), *_uneven(report)]


def _sample(report: Report) -> Iterator[str]:
    if report.n < FEW_ITEMS:
        items = "1 item has" if report.n == 1 else f"{report.n} items have"
        yield f"Only {items} two labels, so one changed label would move κ a long way. Quote the interval."
    if report.exact_agreement.value == 1:
        yield (
            f"Every label matches, but that is not certainty: the true agreement could be as low as "
            f"{report.exact_agreement.low:.0%}."
        )
    if report.packs == 1 < report.n:
        yield "All items come from one pack. The intervals resample items, and say nothing of other packs."
    elif report.resampled == "packs" and report.packs < FEW_PACKS:
        yield (
            f"The intervals are wide because {report.packs} packs say little of how packs differ. "
            "More packs would narrow them faster than longer ones."
        )


def _labels(report: Report) -> Iterator[str]:
    used = [row for row in report.per_label if row.uses]
    commonest = max(used, key=lambda row: row.uses)
    share = commonest.uses / sum(row.uses for row in used)
    if len(used) == 1:
        yield f"Every label is “{commonest.label}”, so there is no telling agreement from chance."
    elif share >= SKEWED:
        yield (
            f"“{commonest.label}” is {share:.0%} of all labels. That makes exact agreement and AC1 high with "
            "little effort, and κ and α low after a few disputes. Report the agreement on each label too."
        )
    rare = [f"“{row.label}”" for row in used if row.uses < FEW_USES]
    if rare and report.n >= FEW_ITEMS:
        listed = ", ".join(rare[:5]) + (f" and {len(rare) - 5} more" if len(rare) > 5 else "")
        yield f"Chosen fewer than {FEW_USES} times, too seldom to show whether people agree: {listed}."


def _habits(report: Report) -> Iterator[str]:
    if len(report.annotators) == 2 and report.cohen_kappa.value is not None and report.n > 1:
        tables = report.confusion, zip(*report.confusion, strict=True)
        if any(sum(map(any, table)) == 1 for table in tables):
            yield "One annotator used a single label, which makes Cohen’s κ 0 whatever the other did."
            return
    # Cohen's κ rises when two people favour different labels; Fleiss' does not.
    cohen, fleiss = report.cohen_kappa.value, report.fleiss_kappa.value
    if cohen is not None and fleiss is not None and cohen - fleiss > 0.05:
        yield "The two annotators favour different labels, which flatters Cohen’s κ. Report α beside it."


def _uneven(report: Report) -> Iterator[str]:
    """Fleiss' κ weighs items alike and α weighs labels alike. Otherwise they differ by under 1/n."""
    fleiss, alpha = report.fleiss_kappa.value, report.krippendorff_alpha.value
    if fleiss is not None and alpha is not None and abs(fleiss - alpha) > 0.05 + 1 / report.n:
        yield (
            "Items with more labels show different agreement from the rest. If someone labelled only the "
            "disputes, leave that person out: a tie-breaker is not an independent annotator."
        )
