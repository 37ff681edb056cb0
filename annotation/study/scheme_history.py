"""What changed from one version of a scheme's wording to the next."""

from dataclasses import dataclass

from annotation.differences import Piece, differences
from annotation.formats.content import SchemeText
from annotation.models import Scheme, SchemeVersion


@dataclass(frozen=True)
class Revision:
    """`changes` holds only the parts that differ from the version before, by their headings."""

    version: SchemeVersion
    changes: dict[str, list[Piece]]


def revisions(scheme: Scheme, versions: list[SchemeVersion]) -> list[Revision]:
    earlier = scheme.versions.filter(number__in=[version.number - 1 for version in versions])
    by_number = {version.number: version for version in earlier}
    return [Revision(version, _changes(by_number.get(version.number - 1), version)) for version in versions]


def _changes(old: SchemeVersion | None, new: SchemeVersion) -> dict[str, list[Piece]]:
    after = _parts(new)
    if old is None:
        return {heading: [Piece("same", text)] for heading, text in after.items() if text}
    before = _parts(old)
    return {
        heading: differences(before[heading], text)
        for heading, text in after.items()
        if text != before.get(heading, text)
    }


def _parts(version: SchemeVersion) -> dict[str, str]:
    text = SchemeText.model_validate(version.text)
    labels = "\n".join(f"{label.name} ({label.id}) {label.definition}" for label in text.labels)
    facts = {"Name": version.name, "A scale": "Yes" if version.ordered else "No"} if version.name else {}
    return facts | {
        "Question": text.question,
        "Labels": labels,
        "Rule": text.rule,
        "Guideline": text.guideline,
    }
