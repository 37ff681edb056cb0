"""What a release says of itself, in sentences, for the dataset card, Croissant and the workbook."""

import re
from dataclasses import dataclass
from typing import Self

from pydantic import ValidationError

from accounts.errors import count
from annotation.formats.released import Scheme
from benchmark.audit.results import Audit
from benchmark.audit.wording import card_lines
from benchmark.format import Document
from benchmark.summary import Summary, summarise

_KINDS = {
    "person": ("person", "people"),
    "model": ("model", "models"),
    "imported": ("labeller named in an imported file", "labellers named in imported files"),
}


def who(kinds: list[tuple[str, int]]) -> str:
    return ", ".join(count(number, *_KINDS[kind]) for kind, number in kinds)


def stem(release: Document) -> str:
    """For file and task names. It is safe in a path, whatever the file says."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', release.project)[:50]}_v{release.version}"


def definitions(scheme: Scheme) -> list[str]:
    return [f"{label.name}: {label.definition}".removesuffix(": ") for label in scheme.labels]


@dataclass(frozen=True)
class Record:
    release: Document
    summary: Summary

    @classmethod
    def of(cls, release: Document) -> Self:
        return cls(release, summarise(release, release.agreement))

    def sections(self) -> dict[str, list[str]]:
        found = {
            "Contents": self.contents(),
            "Who or what wrote and labelled it": self.provenance(),
            "Agreement": self.agreement(),
            "Shortcut audit": self.audit(),
            "Limits": self.limits(),
            "Notes on this version": [self.release.notes],
            "Licence": [self.release.licence or "None was stated."],
            "Record": self.identity(),
        }
        return {title: lines for title, lines in found.items() if any(lines)}

    def contents(self) -> list[str]:
        lines = [
            f"The {split.name} split has {count(split.packs, 'pack')}, "
            f"{count(split.hypothesis_sets, 'hypothesis set')} and {count(split.gold, 'gold label')}."
            for split in self.summary.splits
        ]
        if self.release.splits.dev_percent:
            lines.append(
                f"Whole packs and sets were split by a hash, with the seed {self.release.splits.seed}."
            )
        return lines + [
            f"{each.name}: {_listed(each.by_label)}." for each in self.summary.schemes if each.gold
        ]

    def provenance(self) -> list[str]:
        summary = self.summary
        lines = [
            self.release.notice,
            summary.origins and f"Origin of the text: {_listed(summary.origins)}.",
            summary.labellers and f"Labelled by {who(summary.labellers)}.",
            summary.deciders and f"Gold was decided by {who(summary.deciders)}.",
            summary.sources and f"Imported gold and true hypotheses come from: {_listed(summary.sources)}.",
            *(
                f"Basis of the gold for {each.name}: {_listed(each.by_basis)}."
                for each in summary.schemes
                if each.gold
            ),
        ]
        return [line for line in lines if line]

    def agreement(self) -> list[str]:
        lines = [
            f"{each.name}: n = {each.n:,}, exact agreement {each.exact}, {each.kappa_name} {each.kappa}."
            for each in self.summary.agreement
        ]
        if not lines:
            return ["No item here has two labels, so agreement is unknown."]
        return ["From the labels before adjudication, with 95% intervals.", *lines]

    def audit(self) -> list[str]:
        if self.release.audit is None:
            return ["This file holds no shortcut audit."]
        try:
            report = Audit.model_validate(self.release.audit)
        except ValidationError:
            return ["This file's shortcut audit is in a shape that this version of Goldpack does not know."]
        return [*card_lines(report), "The release file holds the whole audit."]

    def missing(self) -> list[str]:
        summary = self.summary
        if self.release.view == "public":
            return [
                "The test split's gold, labels and provenance are withheld. Figures are of the dev split."
            ]
        lines = [
            f"{each.name}: {count(each.without_gold, 'item')} without gold, and {each.excluded:,} excluded."
            for each in summary.schemes
            if each.without_gold or each.excluded
        ]
        if summary.rejected_sets:
            lines.append(f"Left out after the check: {count(summary.rejected_sets, 'hypothesis set')}.")
        if summary.unsigned:
            lines.append(f"Held back for want of a curator's signature: {count(summary.unsigned, 'pack')}.")
        return lines

    def limits(self) -> list[str]:
        lines = self.missing()
        if any(labeller.kind == "model" for labeller in self.release.labellers):
            lines.append("Labels and decisions by models are not human judgments.")
        if unchecked := sum(not (each.gold or each.hidden) for each in self.release.hypothesis_sets):
            lines.append(f"No check of soundness is on record for {count(unchecked, 'hypothesis set')}.")
        if self.release.packs and not self.release.full_texts:
            lines.append("Papers are given by title and abstract, without their full texts.")
        return lines + [
            f"{each.name}: {caution}" for each in self.summary.agreement for caution in each.cautions
        ]

    def identity(self) -> list[str]:
        release = self.release
        return [
            f"{release.name}, version {release.version}.",
            *([f"Creator: {release.creator}"] if release.creator else []),
            *([f"Home page: {release.url}"] if release.url else []),
            f"Published on {release.published_at:%Y-%m-%d} with Goldpack.",
            f"Content hash: {release.content_hash}",
        ]


def _listed(counts: list[tuple[str, int]]) -> str:
    return "; ".join(f"{name} ({number:,})" for name, number in counts)
