"""Drawing a round's subset, stratified by label type and pack.

The draw depends on the seed and on the ids that packs, subjects and schemes have in files, so the same
content gives the same subset in any project, whatever order it was imported in.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, QuerySet

from accounts.errors import Refused, count
from accounts.models import Project
from annotation.models import Item
from metrics.sampling import allocate, lot


@dataclass(frozen=True)
class Subset:
    """`size` items. With `pack_limit`, that many packs are drawn first, and the items from them."""

    seed: int
    size: int
    pack_limit: int | None = None


class Stratum(NamedTuple):
    scheme: int
    pack: int


@dataclass(frozen=True)
class Extent:
    items: int
    packs: int
    by_scheme: dict[str, int]


def extent(project: Project, subset: Subset | None) -> Extent:
    """How much a round would ask for."""
    quotas = _quotas(project, subset) if subset else _strata(project)
    totals: Counter[int] = Counter()
    for stratum, quota in quotas.items():
        totals[stratum.scheme] += quota
    by_scheme = {scheme.key: totals[scheme.pk] for scheme in project.schemes.all() if totals[scheme.pk]}
    return Extent(totals.total(), len({stratum.pack for stratum in quotas}), by_scheme)


def draw(project: Project, subset: Subset) -> list[int]:
    """The ids of the subset's items."""
    quotas = _quotas(project, subset)
    members = defaultdict(list)
    items = _population(project).filter(pack__in={stratum.pack for stratum in quotas})
    fields = ("id", "scheme_id", "pack_id", "scheme__key", "pack__key", "subject__key")
    for item, scheme, pack, *names in items.values_list(*fields):
        if (stratum := Stratum(scheme, pack)) in quotas:
            members[stratum].append((lot(subset.seed, "item", *names), item))
    return [item for stratum, quota in quotas.items() for _, item in sorted(members[stratum])[:quota]]


def _population(project: Project) -> QuerySet[Item]:
    return project.items.filter(retired=False)


def _strata(project: Project) -> dict[Stratum, int]:
    sizes = _population(project).values_list("scheme_id", "pack_id").annotate(Count("id"))
    return {Stratum(scheme, pack): size for scheme, pack, size in sizes}


def _quotas(project: Project, subset: Subset) -> dict[Stratum, int]:
    """How many items to draw from each stratum that gives any."""
    sizes = _strata(project)
    present = {stratum.pack for stratum in sizes}
    lots = {
        pack: lot(subset.seed, "set" if is_set else "pack", key)
        for pack, is_set, key in project.packs.values_list("id", "is_set", "key")
        if pack in present
    }
    packs = {
        pack: place for place, pack in enumerate(sorted(lots, key=lots.__getitem__)[: subset.pack_limit])
    }
    schemes = dict(project.schemes.values_list("id", "key"))
    strata = sorted(
        (stratum for stratum in sizes if stratum.pack in packs),
        key=lambda stratum: (schemes[stratum.scheme], packs[stratum.pack]),
    )
    available = sum(sizes[stratum] for stratum in strata)
    if subset.size > available:
        raise Refused(
            f"There {'is' if available == 1 else 'are'} only {count(available, 'item')} to draw from, "
            f"in {count(len(packs), 'pack')}. Ask for a smaller subset."
        )
    start = int.from_bytes(lot(subset.seed, "start"))
    quotas = allocate([sizes[stratum] for stratum in strata], subset.size, start)
    return {stratum: quota for stratum, quota in zip(strata, quotas, strict=True) if quota}
