"""Computes and stores the disclosure of hidden splits. Older releases are indexed on first use."""

from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

import msgspec
from django.db import transaction

from accounts.collector import without_collector
from accounts.models import Project
from benchmark.disclosure.matching import Index, build_index, find_disclosed_items
from benchmark.format import DisclosedItem, Disclosure
from benchmark.models import ItemIndex, Release, SplitDisclosure


def get_disclosure(release: Release) -> SplitDisclosure | None:
    """Return the current disclosure of `release`, or None if it has no hidden split."""
    if not release.hidden:
        return None
    if not hasattr(release, "disclosure"):
        with without_collector():
            disclosure = compute_disclosure(load_index(release), load_open_indexes(release.project))
        with transaction.atomic():
            release.disclosure, is_new = SplitDisclosure.objects.get_or_create(
                release=release, defaults=disclosure.model_dump(exclude={"items"})
            )
            if is_new:
                save_disclosure(release, disclosure)
    return release.disclosure


def compute_disclosure(target: Index, sources: Iterable[tuple[int, Index]]) -> Disclosure:
    """Match the hidden items of `target` against each (version, index) of `sources`."""
    items: set[DisclosedItem] = set()
    versions = []
    for version, source in sources:
        if matches := find_disclosed_items(target, source):
            items |= matches
            versions.append(version)
    return _build_disclosure(target.count_hidden_items(), versions, items)


def compute_new_disclosure(project: Project, version: int, index: Index) -> Disclosure:
    """Compute the disclosure of an unpublished `version`, whose own dev split is a source too."""
    return compute_disclosure(index, chain(load_open_indexes(project), [(version, index)]))


def compute_disclosure_updates(project: Project, version: int, index: Index) -> dict[Release, Disclosure]:
    """Return the new disclosure of each hidden release whose gold the unpublished `version` would open."""
    updates = {}
    for release in project.releases.filter(hidden=True).defer("summary") if index.has_open_entries() else []:
        # Stored before `version` exists, so that a concurrent first use cannot store one that misses it.
        current = get_disclosure(release)
        if current and (matches := find_disclosed_items(load_index(release), index)):
            items = matches.union(load_disclosed_items(release))
            updates[release] = _build_disclosure(current.item_count, [*current.versions, version], items)
    return updates


def save_disclosure(release: Release, disclosure: Disclosure) -> None:
    counts = disclosure.model_dump(exclude={"items"})
    release.disclosure, _ = SplitDisclosure.objects.update_or_create(release=release, defaults=counts)
    ItemIndex.objects.filter(release=release).update(disclosed_items=msgspec.to_builtins(disclosure.items))


def load_disclosed_items(release: Release) -> list[DisclosedItem]:
    stored = ItemIndex.objects.values_list("disclosed_items", flat=True).get(release=release)
    return [DisclosedItem(**item) for item in stored]


def save_index(release: Release, index: Index) -> None:
    row = ItemIndex(release=release, data=msgspec.msgpack.encode(index))
    ItemIndex.objects.bulk_create([row], ignore_conflicts=True)


def load_index(release: Release) -> Index:
    data = ItemIndex.objects.filter(release=release).values_list("data", flat=True).first()
    if data is not None:
        return msgspec.msgpack.decode(data, type=Index)
    index = build_index(release.content())
    save_index(release, index)
    return index


def get_open_releases(project: Project) -> list[Release]:
    """Return the releases that can have open gold, withdrawn ones too: a download cannot be recalled."""
    return list(project.releases.exclude(hidden=True, dev_percent=0).defer("summary").order_by("version"))


def load_open_indexes(project: Project) -> Iterator[tuple[int, Index]]:
    releases = get_open_releases(project)
    stored = dict(ItemIndex.objects.filter(release__in=releases).values_list("release", "data"))
    for release in releases:
        data = stored.pop(release.pk, None)
        yield release.version, msgspec.msgpack.decode(data, type=Index) if data else load_index(release)


def _build_disclosure(item_count: int, versions: list[int], items: set[DisclosedItem]) -> Disclosure:
    return Disclosure(
        item_count=item_count,
        disclosed_count=len(items),
        versions=versions,
        items=sorted(items, key=attrgetter("entry", "subject", "scheme")),
    )
