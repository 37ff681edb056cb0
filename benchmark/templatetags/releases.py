"""Template tags for pages that show a release or results on it."""

from collections import Counter
from typing import Any

from django import template

from benchmark.disclosure.tracking import load_disclosed_items
from benchmark.models import Release
from benchmark.notices import describe_test_split, get_release_warnings

register = template.Library()
register.filter(describe_test_split)


@register.inclusion_tag("benchmark/warnings.html", name="release_warnings")
def render_release_warnings(release: Release | None, split: str = "") -> dict[str, Any]:
    return {"warnings": get_release_warnings(release, split)}


@register.filter
def count_disclosed_by_entry(release: Release) -> list[tuple[str, int]]:
    """Return the id and the number of disclosed items of each pack or set that has any."""
    return list(Counter(item.entry for item in load_disclosed_items(release)).items())
