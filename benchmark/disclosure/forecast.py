"""The disclosure of the next release, read from the live tables without building the release."""

from collections import defaultdict
from dataclasses import dataclass

import orjson

from accounts.collector import without_collector
from accounts.database import fetch, id_array
from accounts.errors import count
from accounts.models import CURATORS, Member, Project
from annotation.formats.content import Kind
from annotation.models import Decision
from benchmark.disclosure import matching
from benchmark.disclosure.tracking import compute_disclosure, get_open_releases, load_open_indexes
from benchmark.format import Splits, describe_versions
from benchmark.planner import without_nested_loops
from benchmark.readiness import challenged, released_packs

_SUBJECTS = """
SELECT id, pack_id, kind, key,
    CASE kind WHEN 'hypothesis_set' THEN content::text WHEN 'paper' THEN content ->> 'title'
    ELSE content ->> 'text' END
FROM annotation_subject WHERE pack_id = ANY(%(packs)s) AND NOT removed
"""


@dataclass(frozen=True)
class DisclosureForecast:
    """The counts cover both splits, except `test_disclosed_count`, which assumes the given splits."""

    item_count: int
    disclosed_count: int
    test_disclosed_count: int
    versions: list[int]

    @property
    def message(self) -> str:
        return (
            f"The gold or labels of {self.disclosed_count:,} of {count(self.item_count, 'item')} were open "
            f"to evaluation tokens in {describe_versions(self.versions)}, so no test split can hide them."
        )


def forecast_disclosure(actor: Member, splits: Splits) -> DisclosureForecast | None:
    """Return None if no version has disclosed any item that a release made now would hold."""
    actor.require(CURATORS)
    if not get_open_releases(actor.project):
        return None
    with without_collector():
        disclosure = compute_disclosure(_index_project(actor.project), load_open_indexes(actor.project))
    if not disclosure.items:
        return None
    test_entries = {key for key in {item.entry for item in disclosure.items} if splits.of(key) == "test"}
    return DisclosureForecast(
        item_count=disclosure.item_count,
        disclosed_count=disclosure.disclosed_count,
        test_disclosed_count=sum(item.entry in test_entries for item in disclosure.items),
        versions=disclosure.versions,
    )


@without_nested_loops()
def _index_project(project: Project) -> matching.Index:
    """Index what a release made now would hold, with every entry hidden."""
    schemes = {scheme.pk: scheme for scheme in project.schemes.all()}
    packs = {pack["id"]: pack for pack in released_packs(project).values("id", "key", "question")}
    with_gold = project.items.filter(retired=False, gold__isnull=False).exclude(pk__in=challenged(project))
    with_gold = with_gold.exclude(gold__basis=Decision.Basis.EXCLUDED)
    scheme_ids: dict[int, list[str]] = defaultdict(list)
    for subject_pk, scheme_pk in with_gold.values_list("subject_id", "scheme_id"):
        scheme_ids[subject_pk].append(schemes[scheme_pk].key)

    subjects: dict[int, list[matching.IndexedSubject]] = defaultdict(list)
    sets = []
    for subject_pk, pack_pk, kind, key, text in fetch(_SUBJECTS, {"packs": id_array(packs)}):
        if kind != Kind.HYPOTHESIS_SET:
            subjects[pack_pk].append(matching.index_subject(key, kind, text, scheme_ids.get(subject_pk, [])))
            continue
        pack = packs[pack_pk]
        content = orjson.loads(text)
        candidates = [candidate["text"] for candidate in content["candidates"]]
        background = content["background"]
        sets.append(
            matching.index_set(
                pack["key"], pack["question"], background, candidates, disclosed_candidate=None
            )
        )
    return matching.Index(
        matching.index_schemes({scheme.key: scheme.question for scheme in schemes.values()}),
        [
            matching.index_pack(packs[pk]["key"], packs[pk]["question"], pack_subjects, is_open=False)
            for pk, pack_subjects in subjects.items()
        ],
        sets,
    )
