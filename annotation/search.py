"""Finds packs and library papers by their words.

Writes never touch the index, so it costs an import nothing. A worker brings it up to date, and a search
first indexes whatever the worker has not reached, so it never answers from old text.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from django.db import transaction
from django.db.models import F, Func, Q, QuerySet, TextField, Value

from accounts.database import among, copy_rows, execute, fetch, id_array
from accounts.errors import Refused
from annotation.library.identity import plain
from annotation.models import Pack, PackWords, Pdf, Reference, ReferenceWords, Subject
from annotation.models.search import Words

BATCH = 500
MAX_TERMS = 50
LONGEST_WORD = 40
SHORTEST_PREFIX = 3
# PostgreSQL holds under 1 MB of distinct words in a row. A paper has about 20 kB.
MAX_BYTES = 900_000

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_SPACED_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{1,{LONGEST_WORD}}}")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_NOT_WORDING = {"paper", "papers", "claims", "conclusions", "url", "severity"}

Texts = Callable[[list[int]], Iterator[tuple[int, int, str]]]


def vector(text: str) -> str:
    """The distinct words, as a tsvector. Chinese has no spaces, so every two characters count as a word."""
    words: dict[str, None] = {}
    for chunk in dict.fromkeys(text.lower().split()):
        if chunk.isascii() and chunk.isalnum() and len(chunk) <= LONGEST_WORD:
            words[chunk] = None
            continue
        chunk = plain(chunk)
        pairs = (run[at : at + 2] for run in _UNSPACED_RUN.findall(chunk) for at in range(len(run)))
        words.update(dict.fromkeys([*_SPACED_WORD.findall(chunk), *pairs]))
    return " ".join(words).encode()[:MAX_BYTES].decode(errors="ignore")


def tsvector(text: str) -> Func:
    return Func(Value(vector(text)), template="%(expressions)s::tsvector", output_field=TextField())


def terms(query: str) -> list[str]:
    text = plain(query)
    pairs = [run[at : at + 2] for run in _UNSPACED_RUN.findall(text) for at in range(max(1, len(run) - 1))]
    found = list(dict.fromkeys(_SPACED_WORD.findall(text) + pairs))
    if len(found) > MAX_TERMS:
        raise Refused(f"Search for {MAX_TERMS} words at most.")
    return found


def wording(value: Any) -> list[str]:
    """The text in a subject's content, without the ids of other subjects."""
    if isinstance(value, dict):
        value = [inner for name, inner in value.items() if name not in _NOT_WORDING]
    if isinstance(value, list):
        return [text for inner in value for text in wording(inner)]
    return [str(value)] if value and value is not True else []


def matching_packs(project_id: int, query: str) -> Q:
    """Every word is in the pack's own text, or every word is in the full text of one of its papers."""
    _catch_up(PackWords, Pack.objects.filter(project=project_id), _pack_texts)
    cited = Subject.objects.filter(reference__in=among(_hits(Pdf, "reference_id", query)), removed=False)
    return Q(pk__in=among({*_hits(PackWords, "owner_id", query), *cited.values_list("pack_id", flat=True)}))


def matching_references(project_id: int, query: str) -> Q:
    _catch_up(ReferenceWords, Reference.objects.filter(project=project_id), _reference_texts)
    return Q(pk__in=among({*_hits(ReferenceWords, "owner_id", query), *_hits(Pdf, "reference_id", query)}))


def index_some() -> bool:
    """Indexes a batch of each kind, from any project. True if there was anything to do."""
    packs = _behind(Pack.objects.all())[:BATCH]
    references = _behind(Reference.objects.all())[:BATCH]
    return bool(_index(PackWords, packs, _pack_texts) + _index(ReferenceWords, references, _reference_texts))


@transaction.atomic
def _hits(model: type[Words | Pdf], column: str, query: str) -> list[int]:
    wanted = " & ".join(
        f"{term}:*" if len(term) >= SHORTEST_PREFIX or _UNSPACED_RUN.match(term) else term
        for term in terms(query)
    )
    if not wanted:
        return []
    # The planner takes the table for small, since the words lie outside it, and would read them all.
    execute("SET LOCAL enable_seqscan = off", {})
    sql = f"SELECT array(SELECT {column} FROM {model._meta.db_table} WHERE words @@ %(wanted)s::tsquery)"
    ids = list(fetch(sql, {"wanted": wanted})[0][0])
    execute("SET LOCAL enable_seqscan = DEFAULT", {})
    return ids


def _behind(owners: QuerySet[Any]) -> QuerySet[Any, int]:
    return owners.filter(Q(indexed=None) | Q(indexed__revision__lt=F("revision"))).values_list(
        "pk", flat=True
    )


def _catch_up(model: type[Words], owners: QuerySet[Any], texts: Texts) -> None:
    behind = _behind(owners)
    while behind.exists():
        _index(model, behind[:BATCH], texts)


@transaction.atomic
def _index(model: type[Words], behind: QuerySet[Any, int], texts: Texts) -> int:
    table = model._meta.db_table
    execute("SELECT pg_advisory_xact_lock(hashtext(%(table)s))", {"table": table})
    if ids := list(behind):
        # FOR KEY SHARE blocks only a deletion, which would otherwise miss the index rows written here.
        owners = f"SELECT id FROM {behind.model._meta.db_table} WHERE id = ANY(%(ids)s) FOR KEY SHARE"
        execute(owners, {"ids": id_array(ids)})
        rows = [(pk, revision, vector(text)) for pk, revision, text in texts(ids)]
        execute(f"DELETE FROM {table} WHERE owner_id = ANY(%(ids)s)", {"ids": id_array(ids)})
        copy_rows(model, "owner_id, revision, words", rows)
    return len(ids)


def _pack_texts(ids: list[int]) -> Iterator[tuple[int, int, str]]:
    # The revision is read first, so an edit that lands in between is indexed again.
    packs = list(Pack.objects.filter(pk__in=ids))
    texts: dict[int, list[str]] = defaultdict(list)
    for pack_id, content in Subject.objects.filter(pack__in=ids, removed=False).values_list(
        "pack", "content"
    ):
        texts[pack_id] += wording(content)
    for pack in packs:
        yield pack.pk, pack.revision, " ".join([pack.key, *wording(pack.heading()), *texts[pack.pk]])


def _reference_texts(ids: list[int]) -> Iterator[tuple[int, int, str]]:
    fields = ("title", "authors", "year", "venue", "doi", "pmid", "abstract")
    for pk, revision, *values in Reference.objects.filter(pk__in=ids).values_list("pk", "revision", *fields):
        yield pk, revision, " ".join(wording(values))
