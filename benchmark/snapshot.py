"""Reads a project's live tables as a release's content."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter, itemgetter
from typing import Any

import orjson
from django.db import connection, transaction

from accounts.database import execute, fetch, id_array
from accounts.models import Project
from annotation.actions.schemes import as_record
from annotation.formats.canonical import version_of
from annotation.formats.content import SECTIONS, Heading, Kind, SchemeText
from annotation.formats.released import Exclusion, Gold, Label
from annotation.importing.pseudonyms import pseudonym
from annotation.library.texts import full_texts
from annotation.models import Decision, SchemeVersion
from annotation.verification.checks import waiting
from benchmark.format import Benchmark, LeftOut, RejectedSet, Splits, with_ids
from benchmark.names import NameRemover
from benchmark.planner import without_nested_loops
from benchmark.readiness import challenged, rejected_sets, released_packs

_SUBJECTS = """
SELECT id, pack_id, kind, key, origin, content::text FROM annotation_subject
WHERE pack_id = ANY(%(packs)s) AND NOT removed ORDER BY pack_id, position, id
"""

_LABELS = """
SELECT item.subject_id, item.scheme_id, label.annotator_id, label.value, label.scheme_version
FROM annotation_item item JOIN annotation_label label ON label.item_id = item.id AND label.final
WHERE item.pack_id = ANY(%(packs)s) AND NOT item.retired
"""

_DECISIONS = """
SELECT item.subject_id, item.scheme_id, gold.value, gold.basis, gold.reason, gold.decider_id
FROM annotation_item item JOIN annotation_decision gold ON gold.id = item.gold_id
WHERE item.pack_id = ANY(%(packs)s) AND NOT item.retired AND item.id <> ALL(%(challenged)s)
"""

Json = dict[str, Any]


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Every query inside sees the database as the first did, unless the caller has a transaction."""
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost:
            execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", {})
        yield


@without_nested_loops()
def read_project(project: Project, splits: Splits, *, with_texts: bool = False) -> tuple[Benchmark, LeftOut]:
    """Call it inside `one_snapshot`."""
    reader = _Reader(project, splits)
    entries = reader.entries(released_packs(project).order_by("id").values())
    rejected = reader.entries(rejected_sets(project).order_by("id").values())
    texts = full_texts(list(entries)) if with_texts else {}
    content = {
        "name": project.name,
        "notice": project.notice,
        "splits": splits,
        "packs": [entry for entry in entries.values() if "candidates" not in entry],
        "hypothesis_sets": [entry for entry in entries.values() if "candidates" in entry],
        "full_texts": {entries[pk]["id"]: pages for pk, pages in texts.items()},
        "schemes": reader.schemes,
        "labellers": [
            {"id": name, "kind": name.partition("-")[0]} for name in set(reader.pseudonyms.values())
        ],
    }
    checks = {label.scheme for entry in rejected.values() for label in entry["labels"]}
    left_out = LeftOut(
        schemes=[as_record(scheme) for scheme in project.schemes.filter(key__in=checks)],
        unsigned=waiting(project).count(),
        rejected_sets=[RejectedSet(id=entry["id"], labels=entry["labels"]) for entry in rejected.values()],
    )
    return Benchmark.model_validate(content).trimmed(), left_out


class _Reader:
    def __init__(self, project: Project, splits: Splits) -> None:
        self.splits = splits
        members = list(project.members.select_related("user").order_by("id"))
        self.pseudonyms = {member.pk: pseudonym(member) for member in members}
        self.without_names = NameRemover(members)
        self.challenged = id_array(challenged(project).values_list("id", flat=True))

        schemes = list(project.schemes.filter(active=True))
        self.scheme_keys = {scheme.pk: scheme.key for scheme in schemes}
        self.versions: dict[tuple[int, int], str] = {}
        wordings: dict[int, dict[str, SchemeText]] = {scheme.pk: {} for scheme in schemes}
        for row in SchemeVersion.objects.filter(scheme__in=schemes):
            text = SchemeText.model_validate(row.text)
            version = self.versions[row.scheme_id, row.number] = version_of(text)
            wordings[row.scheme_id][version] = text
        self.schemes = [
            as_record(scheme).model_dump()
            | {"version": version_of(scheme.text()), "earlier": wordings[scheme.pk]}
            for scheme in schemes
        ]

    def entries(self, packs: Iterable[Mapping[str, Any]]) -> dict[int, Json]:
        entries = {pack["id"]: self._heading(pack) for pack in packs}
        params = {"packs": id_array(entries), "challenged": self.challenged}
        subjects: dict[int, Json] = {}
        for pk, pack_id, kind, key, origin, content in fetch(_SUBJECTS, params):
            entry, subject = entries[pack_id], orjson.loads(content)
            subject.update(id=key, origin=self.without_names(origin), gold={}, excluded={}, labels=[])
            if kind == Kind.HYPOTHESIS_SET:
                # The order in which they were written often has the true one first.
                candidates = with_ids(entry["question"], subject["candidates"])
                subject["candidates"] = sorted(candidates, key=itemgetter("id"))
                subject["gold_source"] = self.without_names(subject["gold_source"])
                entries[pack_id] = subject = subject | entry
            else:
                entry.setdefault(SECTIONS[kind], []).append(subject)
            subjects[pk] = subject
        self._add_labels(subjects, params)
        self._add_decisions(subjects, params)
        return entries

    def _heading(self, pack: Mapping[str, Any]) -> Json:
        return {field: pack[field] for field in Heading.model_fields} | {
            "id": pack["key"],
            "origin": self.without_names(pack["origin"]),
            "details": {name: self.without_names(text) for name, text in pack["details"].items()},
            "split": self.splits.of(pack["key"]),
        }

    def _add_labels(self, subjects: dict[int, Json], params: Json) -> None:
        # Notes and reasons for skipping stay behind: annotators wrote them for the curators alone.
        for subject_id, scheme_id, member_id, value, number in fetch(_LABELS, params):
            scheme, version = self.scheme_keys[scheme_id], self.versions[scheme_id, number]
            subjects[subject_id]["labels"].append(
                Label(scheme, self.pseudonyms[member_id], value or None, version)
            )
        for subject in subjects.values():
            subject["labels"].sort(key=attrgetter("scheme", "annotator"))

    def _add_decisions(self, subjects: dict[int, Json], params: Json) -> None:
        for subject_id, scheme_id, value, basis, reason, member_id in fetch(_DECISIONS, params):
            subject, scheme = subjects[subject_id], self.scheme_keys[scheme_id]
            decider, text = self.pseudonyms[member_id], self.without_names(reason)
            if basis == Decision.Basis.EXCLUDED:
                subject["excluded"][scheme] = Exclusion(decider, text)
            elif basis == Decision.Basis.IMPORTED:
                subject["gold"][scheme] = Gold(value, basis, source=text)
            else:
                subject["gold"][scheme] = Gold(value, basis, decider, text)
