"""The view of a release that evaluation tokens get when its test split is hidden.

It is built by allow-list: a hidden pack or set keeps only the wording named here, under ids and in an order
that are made from that wording. Every figure and hash is then worked out again from what is left.
"""

from typing import Any

from annotation.formats.content import SECTIONS, Kind
from benchmark.format import Benchmark, Draft, HypothesisSet, Pack, distinct_ids, with_ids

# Identifiers, provenance, chosen evidence and notes such as 'what is missing' would give answers away.
_SHOWN = {
    Kind.PAPER: ("title", "abstract", "year"),
    Kind.CONCLUSION: ("text",),
    Kind.GAP: ("text", "type"),
    Kind.CLAIM: ("text", "scope"),
    Kind.MISMATCH: ("text", "benchmark", "capability"),
}
_CITES_PAPERS = (Kind.CONCLUSION, Kind.CLAIM)
_RECORD = (
    "project",
    "description",
    "version",
    "published_at",
    "notes",
    "licence",
    "url",
    "creator",
    "citation",
)

Json = dict[str, Any]
NewIds = dict[tuple[Kind, str], str]


def public_view(draft: Draft) -> Draft:
    content = disguised(draft, with_gold=False)
    record = {field: getattr(draft, field) for field in _RECORD}
    disclosure = draft.disclosure.model_copy(update={"items": []}) if draft.disclosure else None
    return Draft(view="public", disclosure=disclosure, **dict(content), **record)


def disguised(benchmark: Benchmark, *, with_gold: bool) -> Benchmark:
    """Under the public view's ids. With gold, it is the answer key to predictions made from that view."""
    packs = [pack for pack in benchmark.packs if not benchmark.hides(pack)]
    sets = [each for each in benchmark.hypothesis_sets if not benchmark.hides(each)]
    texts = {pack.id: benchmark.full_texts[pack.id] for pack in packs if pack.id in benchmark.full_texts}

    for key, pack, body, ids in _hidden_packs(benchmark, with_gold):
        packs.append(Pack(id=key, hidden=not with_gold, **body))
        if pages := benchmark.full_texts.get(pack.id):
            texts[key] = {ids[Kind.PAPER, paper]: text for paper, text in pages.items()}
    for key, _, body in _hidden_sets(benchmark, with_gold):
        sets.append(HypothesisSet(id=key, hidden=not with_gold, **body))

    return Benchmark(
        name=benchmark.name,
        notice=benchmark.notice,
        splits=benchmark.splits,
        schemes=benchmark.schemes,
        labellers=benchmark.labellers,
        packs=packs,
        hypothesis_sets=sets,
        full_texts=texts,
    ).trimmed()


def hidden_ids(benchmark: Benchmark) -> dict[tuple[Kind, str, str], tuple[str, str]]:
    """The public view's (entry, subject) for each hidden (kind, entry, subject). A set has no subject."""
    sets = {(Kind.HYPOTHESIS_SET, each.id, ""): (key, "") for key, each, _ in _hidden_sets(benchmark, False)}
    return sets | {
        (kind, pack.id, old): (key, new)
        for key, pack, _, ids in _hidden_packs(benchmark, False)
        for (kind, old), new in ids.items()
    }


def _hidden_packs(benchmark: Benchmark, with_gold: bool) -> list[tuple[str, Pack, Json, NewIds]]:
    rows = [(pack, *_pack(pack, with_gold)) for pack in benchmark.packs if benchmark.hides(pack)]
    keys = distinct_ids([body["question"], *_subject_ids(body)] for _, body, _ in rows)
    return sorted(((key, *row) for key, row in zip(keys, rows, strict=True)), key=_first)


def _hidden_sets(benchmark: Benchmark, with_gold: bool) -> list[tuple[str, HypothesisSet, Json]]:
    rows = [(each, _set(each, with_gold)) for each in benchmark.hypothesis_sets if benchmark.hides(each)]
    keys = distinct_ids([body["background"], *(one["id"] for one in body["candidates"])] for _, body in rows)
    return sorted(((key, *row) for key, row in zip(keys, rows, strict=True)), key=_first)


def _pack(pack: Pack, with_gold: bool) -> tuple[Json, NewIds]:
    """The pack's body, and its subjects' new ids by their old ones."""
    body: Json = {"question": pack.question, "discipline": pack.discipline}
    ids: NewIds = {}
    for kind, section in SECTIONS.items():
        subjects = getattr(pack, section)
        shown = [{field: getattr(subject, field) for field in _SHOWN[kind]} for subject in subjects]
        if kind in _CITES_PAPERS:
            for fields, subject in zip(shown, subjects, strict=True):
                fields["papers"] = sorted(ids[Kind.PAPER, paper] for paper in subject.papers)
        for key, fields, subject in zip(distinct_ids(shown), shown, subjects, strict=True):
            fields["id"] = key
            fields |= {"gold": subject.gold} if with_gold else {"asked": sorted(subject.gold)}
            ids[kind, subject.id] = key
        body[section] = sorted(shown, key=lambda fields: fields["id"])
    return body, ids


def _set(each: HypothesisSet, with_gold: bool) -> Json:
    candidates = [{"text": one.text, "is_gold": with_gold and one.is_gold} for one in each.candidates]
    return {
        "question": each.question,
        "discipline": each.discipline,
        "background": each.background,
        "candidates": sorted(with_ids(each.question, candidates), key=lambda candidate: candidate["id"]),
    }


def _subject_ids(body: Json) -> list[str]:
    return [subject["id"] for section in SECTIONS.values() for subject in body[section]]


def _first(row: tuple[str, *tuple[object, ...]]) -> str:
    return row[0]
