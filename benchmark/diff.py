"""What changed between two releases: by item, by wording and by label."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

import orjson
from pydantic import BaseModel

from accounts.errors import count
from annotation.formats.content import SECTIONS, Kind
from annotation.formats.released import Answered
from benchmark.format import Document, HypothesisSet, Pack, Subject

What = Literal["release", "scheme", "added", "removed", "wording", "split", "gold", "label"]
TITLES: dict[What, str] = {
    "release": "Record",
    "scheme": "Schemes",
    "added": "Added",
    "removed": "Removed",
    "wording": "Wording",
    "split": "Splits",
    "gold": "Gold",
    "label": "Raw labels",
}

_RECORD = {"name", "description", "notice", "licence", "url", "creator", "citation", "splits", "view"}
_NOT_WORDING = {"id", "split", "hidden", "asked", "candidates", *Answered.model_fields}
_NOT_HEADING = _NOT_WORDING | set(SECTIONS.values())


@dataclass(frozen=True, slots=True)
class Change:
    """`item` is a path such as 'pack p1/conclusion c2'. Null stands for 'absent'."""

    what: What
    item: str
    field: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Diff:
    old: int
    new: int
    counts: dict[What, int]
    changes: list[Change]


def diff(old: Document, new: Document) -> Diff:
    changes = list(
        _fields("release", "release", old.model_dump(include=_RECORD), new.model_dump(include=_RECORD))
    )
    if old.full_texts != new.full_texts:
        changes.append(Change("release", "release", "full_texts", _texts(old), _texts(new)))
    for key, was, now in _differing(_schemes(old), _schemes(new)):
        if was and now:
            changes += _fields("scheme", f"scheme {key}", was, now)
        else:
            changes.append(Change("scheme", f"scheme {key}", "", was and was["name"], now and now["name"]))
    for path, before, after in _differing(_entries(old), _entries(new)):
        if before and after:
            changes += _entry(path, before, after)
        else:
            changes.append(_presence(path, before, after))
    counts = Counter(change.what for change in changes)
    changes.sort(key=lambda change: list(TITLES).index(change.what))
    return Diff(old.version, new.version, {what: counts[what] for what in TITLES if counts[what]}, changes)


def _differing[Key, Value](
    old: Mapping[Key, Value], new: Mapping[Key, Value]
) -> Iterator[tuple[Key, Value | None, Value | None]]:
    return ((key, old.get(key), new.get(key)) for key in {**old, **new} if old.get(key) != new.get(key))


def _fields(what: What, path: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Change]:
    return (Change(what, path, field, _text(was), _text(now)) for field, was, now in _differing(old, new))


def _entry(path: str, old: Pack | HypothesisSet, new: Pack | HypothesisSet) -> Iterator[Change]:
    if old.split != new.split:
        yield Change("split", path, "split", old.split, new.split)
    if isinstance(old, HypothesisSet) and isinstance(new, HypothesisSet):
        yield from _subject(path, old, new)
        yield from _candidates(path, old, new)
        return
    yield from _fields("wording", path, _wording(old), _wording(new))
    before, after = _subjects(old), _subjects(new)
    for (kind, key), was, now in _differing(before, after):
        inner = f"{path}/{kind} {key}"
        yield from _subject(inner, was, now) if was and now else [_presence(inner, was, now)]
    kept = before.keys() & after.keys()
    first, second = (", ".join(key[1] for key in subjects if key in kept) for subjects in (before, after))
    if first != second:
        yield Change("wording", path, "order", first, second)


def _subject(path: str, old: Subject, new: Subject) -> Iterator[Change]:
    yield from _fields("wording", path, _wording(old), _wording(new))
    yield from _fields("gold", path, _gold(old), _gold(new))
    yield from _fields("label", path, _labels(old), _labels(new))


def _candidates(path: str, old: HypothesisSet, new: HypothesisSet) -> Iterator[Change]:
    before, after = ([candidate.text for candidate in each.candidates] for each in (old, new))
    gone, come = Counter(before) - Counter(after), Counter(after) - Counter(before)
    for was, now in zip_longest(gone.elements(), come.elements()):
        yield Change("wording", path, "candidate", was, now)
    if before != after and not gone and not come:
        yield Change("wording", path, "order", "\n".join(before), "\n".join(after))
    was, now = (next((one.text for one in each.candidates if one.is_gold), None) for each in (old, new))
    if was != now:
        yield Change("gold", path, "true candidate", was, now)


def _presence(path: str, old: BaseModel | None, new: BaseModel | None) -> Change:
    fields = vars(old or new)
    text = fields.get("question") or fields.get("text") or fields["title"]
    return Change("removed", path, "", text, None) if old else Change("added", path, "", None, text)


def _entries(release: Document) -> dict[str, Pack | HypothesisSet]:
    return {
        f"{'pack' if isinstance(entry, Pack) else 'set'} {entry.id}": entry for entry in release.entries()
    }


def _subjects(entry: Pack | HypothesisSet) -> dict[tuple[Kind, str], Subject]:
    return {(kind, subject.id): subject for kind, subject in entry.subjects()}


def _schemes(release: Document) -> dict[str, Any]:
    return {scheme.id: scheme.model_dump(exclude={"version", "earlier"}) for scheme in release.schemes}


def _wording(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", exclude=_NOT_HEADING if isinstance(model, Pack) else _NOT_WORDING)


def _gold(subject: Subject) -> dict[str, str]:
    return {key: f"excluded: {each.reason}" for key, each in subject.excluded.items()} | {
        key: f"{gold.label} ({': '.join(filter(None, [gold.basis, gold.reason, gold.source]))})"
        for key, gold in subject.gold.items()
    }


def _labels(subject: Subject) -> dict[str, str]:
    return {f"{label.scheme}, {label.annotator}": label.label or "skipped" for label in subject.labels}


def _texts(release: Document) -> str:
    papers = [pages for pack in release.full_texts.values() for pages in pack.values()]
    size = sum(len(page) for pages in papers for page in pages)
    return f"{count(len(papers), 'paper')}, {count(size, 'character')}"


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
