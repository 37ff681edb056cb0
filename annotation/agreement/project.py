"""A project's agreement, from handed-in blind labels. Gold plays no part, so adjudicating changes nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from django.db.models import Aggregate, BinaryField, Case, Count, Exists, OuterRef, Prefetch, QuerySet, When
from django.http import Http404, QueryDict
from django.shortcuts import get_object_or_404
from django.utils.text import Truncator, get_text_list

from accounts.errors import Refused
from accounts.exports import Export
from accounts.models import Member, Project
from accounts.web import whole_number
from annotation.agreement.tables import pairs_table, paper_table, read_margin
from annotation.blind import blind_items, visible_items
from annotation.models import Item, Label, Pack, Round, Scheme
from metrics.agreement.ratings import Ratings
from metrics.agreement.report import MARGIN, overall_agreement, report_of
from metrics.agreement.results import Report
from metrics.resampling import Estimate


@dataclass(frozen=True)
class Scope:
    """The part of a project's labels that a report is about."""

    actor: Member
    round: Round | None = None
    pack: Pack | None = None
    annotators: Sequence[int] = ()
    margin: float = MARGIN

    @classmethod
    def from_query(cls, actor: Member, query: QueryDict) -> Self:
        project, round_id, pack_id = actor.project, whole_number(query, "round"), whole_number(query, "pack")
        annotators = {whole_number({"annotator": text}, "annotator") for text in query.getlist("annotator")}
        if annotators and project.members.filter(pk__in=annotators).count() < len(annotators):
            raise Http404("There is no such annotator in this project.")
        return cls(
            actor,
            get_object_or_404(project.rounds, pk=round_id) if round_id else None,
            get_object_or_404(project.packs, pk=pack_id) if pack_id else None,
            sorted(annotators),
            read_margin(query.get("margin") or MARGIN),
        )

    def items(self) -> QuerySet[Item]:
        return self._narrowed(visible_items(self.actor))

    def hidden(self, scheme: Scheme | None = None) -> int:
        """How many items with two labels are left out, because the actor may yet label them."""
        items = self._narrowed(blind_items(self.actor))
        labels = self.labels().filter(item__in=items.filter(scheme=scheme) if scheme else items)
        return labels.values("item").annotate(given=Count("item")).filter(given__gt=1).count()

    def labels(self) -> QuerySet[Label]:
        labels = Label.objects.filter(final=True).exclude(value="")
        return labels.filter(annotator__in=self.annotators) if self.annotators else labels

    def describe(self, hidden_count: int) -> str:
        """Return what a table must say of the labels that it counts. It is empty if they are all there."""
        project = self.actor.project
        sentences = []
        if self.round and self.round.seed is not None:
            sentences.append(f"Only the items of the round “{self.round}”.")
        elif self.round:
            sentences.append(f"The round “{self.round}” asks for every item, so it leaves none out.")
        if self.pack:
            sentences.append(f"Only the pack “{Truncator(self.pack).chars(120)}” (id {self.pack.key}).")
        if self.annotators:
            names = annotator_names(project)
            sentences.append(
                f"Only the labels of {get_text_list([names[pk] for pk in self.annotators], 'and')}."
            )
        if project.notice:
            sentences.append(project.notice)
        if hidden_count:
            sentences.append("Some items were hidden from the person who exported this.")
        return " ".join(sentences)

    def build_filename(self, stem: str) -> str:
        """Append the filters' ids to `stem`, so that a filtered download is not taken for the whole study."""
        parts = [stem]
        if self.round:
            parts.append(f"round-{self.round.pk}")
        if self.pack:
            parts.append(f"pack-{self.pack.pk}")
        if self.annotators:
            parts.append("annotators-" + "-".join(map(str, self.annotators)))
        return Truncator("-".join(parts)).chars(200, truncate="-etc")

    def _narrowed(self, items: QuerySet[Item]) -> QuerySet[Item]:
        if self.round and self.round.seed is not None:
            items = items.filter(rounds=self.round)
        return items.filter(pack=self.pack) if self.pack else items


@dataclass(frozen=True)
class Overview:
    reports: list[tuple[Scheme, Report]]
    overall: tuple[int, Estimate]
    hidden: int
    scope_description: str

    @property
    def named_reports(self) -> list[tuple[str, Report]]:
        return [(scheme.name, report) for scheme, report in self.reports]

    def table(self, format: str) -> Export:
        return paper_table(self.named_reports, self.overall, format, self.scope_description)


def annotator_names(project: Project) -> dict[int, str]:
    """A distinct name for each member, by id. A model is never passed off as a person."""
    names = {
        pk: f"{name} (model)" if kind == Member.Kind.MODEL else name
        for pk, name, kind in project.members.order_by("id").values_list("id", "name", "kind")
    }
    uses = Counter(names.values())
    return {pk: name if uses[name] == 1 else f"{name} #{pk}" for pk, name in names.items()}


def labellers(project: Project) -> list[int]:
    """The ids of the members who have handed in a label."""
    labels = Label.objects.filter(annotator=OuterRef("pk"), final=True)
    return list(project.members.filter(Exists(labels)).order_by("id").values_list("id", flat=True))


def find_scheme(actor: Member, key: str) -> Scheme:
    return get_object_or_404(actor.project.schemes, key=key, active=True)


def overview(scope: Scope, *, list_pairs: bool = False) -> Overview:
    """A report for each scheme that has an item with two labels."""
    schemes = list(scope.actor.project.schemes.filter(active=True))
    ratings = _ratings(scope, schemes, scope.items())
    reports = [report_of(each, scope.margin, list_pairs=list_pairs) for each in ratings]
    compared = [(scheme, report) for scheme, report in zip(schemes, reports, strict=True) if report.n]
    hidden_count = scope.hidden()
    return Overview(compared, overall_agreement(ratings), hidden_count, scope.describe(hidden_count))


def scheme_report(scope: Scope, scheme: Scheme) -> Report:
    [ratings] = _ratings(scope, [scheme], scope.items().filter(scheme=scheme))
    return report_of(ratings, scope.margin)


def build_pairs_table(scope: Scope, scheme: Scheme, format: str) -> Export:
    description = f"The scheme is “{scheme.name}”. {scope.describe(scope.hidden(scheme))}".strip()
    return pairs_table(scheme_report(scope, scheme), format, description)


def labelled_packs(scope: Scope, scheme: Scheme) -> QuerySet[Pack]:
    """The packs that have an item with two labels."""
    items = _having_two(
        scope.items().filter(scheme=scheme, pack=OuterRef("pk")), scope.labels(), scope.labels()
    )
    return scope.actor.project.packs.filter(Exists(items)).order_by("is_set", "id")


def pack_reports(scope: Scope, scheme: Scheme, packs: Sequence[Pack]) -> list[tuple[Pack, Report]]:
    [ratings] = _ratings(scope, [scheme], scope.items().filter(scheme=scheme, pack__in=packs))
    return [
        (pack, report_of(ratings.where(ratings.pack == pack.pk), scope.margin, list_pairs=False))
        for pack in packs
    ]


def cell_items(scope: Scope, scheme: Scheme, row: str, column: str, first: int = 0) -> QuerySet[Item]:
    """The items in a cell of the confusion table. `first`, if any, gave the row's label."""
    if not {row, column} <= scheme.names.keys():
        raise Refused(f"row and column should each be one of: {', '.join(scheme.names)}.")
    rows = scope.labels().filter(value=row)
    rows = rows.filter(annotator=first) if first else rows
    items = _having_two(scope.items().filter(scheme=scheme), rows, scope.labels().filter(value=column))
    compared = Prefetch("labels", scope.labels().order_by("annotator_id"), to_attr="compared")
    return items.select_related("pack", "subject").prefetch_related(compared).order_by("id")


def _having_two(items: QuerySet[Item], ones: QuerySet[Label], others: QuerySet[Label]) -> QuerySet[Item]:
    other = others.filter(item=OuterRef("item")).exclude(annotator=OuterRef("annotator"))
    return items.filter(Exists(ones.filter(Exists(other), item=OuterRef("pk"))))


class _Packed(Aggregate):
    """All rows of some integer columns as one run of bytes, which NumPy reads without a Python loop.

    A row that holds a null is left out.
    """

    template = "string_agg(int8send(%(expressions)s), '')"
    arg_joiner = ") || int8send("


def _ratings(scope: Scope, schemes: Sequence[Scheme], items: QuerySet[Item]) -> list[Ratings]:
    values = sorted({value for scheme in schemes for value in scheme.names})
    value = Case(
        *(When(labels__value=value, then=code) for code, value in enumerate(values))
    )  # A skip is null.
    columns = _Packed("id", "pack", "scheme", "labels__annotator", value, output_field=BinaryField())
    packed = items.filter(labels__final=True).aggregate(rows=columns)["rows"] if values else None
    table = np.frombuffer(packed or b"", ">i8").reshape(-1, 5).astype(np.int64)
    if scope.annotators:
        table = table[np.isin(table[:, 3], scope.annotators)]
    # Read after the labels, so that it has everyone who gave one.
    names = annotator_names(scope.actor.project)
    ratings = []
    for scheme in schemes:
        item, pack, _, member, code = table[table[:, 2] == scheme.pk].T
        position = {value: index for index, value in enumerate(scheme.names)}
        label = np.array([position.get(value, -1) for value in values])[code]
        people, labels = list(names.values()), list(scheme.names.values())
        given = Ratings(
            item, pack, np.searchsorted(list(names), member), label, people, labels, scheme.ordered
        )
        ratings.append(given.where(label >= 0))
    return ratings
