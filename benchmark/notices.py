"""The warnings that accompany a release, and every report or export derived from it."""

from benchmark.disclosure.tracking import get_disclosure
from benchmark.format import Disclosure
from benchmark.models import Release

WARNINGS_HELP = "Show these with the data or results: a withdrawal, or hidden gold that was disclosed."


def get_release_warnings(release: Release | None, split: str = "") -> list[str]:
    """Return the warnings for results on `split` of `release`. An empty `split` is the whole release."""
    if release is None:
        return []
    warnings = []
    if release.withdrawn:
        withdrawal = release.withdrawal
        warnings.append(f"{release} was withdrawn on {withdrawal.at:%Y-%m-%d}. Reason: {withdrawal.reason}")
    if split != "dev" and (disclosure := get_disclosure(release)):
        warnings += Disclosure.model_validate(disclosure, from_attributes=True).get_warnings()
    return warnings


def describe_test_split(release: Release) -> str:
    """Return how hidden the test split of `release` is, or "" if it was published as open."""
    disclosure = get_disclosure(release)
    if disclosure is None:
        return ""
    if not disclosure.disclosed_count:
        return "hidden test split"
    is_partial = disclosure.disclosed_count < disclosure.item_count
    return "partly disclosed test split" if is_partial else "disclosed test split"
