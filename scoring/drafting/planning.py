"""The units that draft a pack or a set, and the wording that each draft is made for."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.db.models import F

from annotation.formats.content import Kind
from annotation.formats.presets import ROLE, STRENGTH
from annotation.models import Pack, Scheme, Subject
from scoring.models import Draft
from scoring.units import Json, NewUnit

Part = Draft.Part
DETAILS = ("authors", "year", "venue", "doi")
OPENING = 2  # pages of a paper that its role and details are read from


@dataclass(frozen=True)
class Material:
    """A pack as it stands. `pdfs` holds each paper's checksum, by primary key."""

    pack: Pack
    subjects: list[Subject]
    pdfs: Mapping[int, str | None]

    def of(self, kind: Kind) -> list[Subject]:
        return [subject for subject in self.subjects if subject.kind == kind]

    def candidates(self, *, true: bool) -> list[str]:
        return [each["text"] for each in self.subjects[0].content["candidates"] if each["is_gold"] == true]

    def basis(self, part: str, paper_id: int | None = None) -> str:
        """Changes with what the part was drafted from, and not when other drafts are accepted."""
        papers = [paper for paper in self.of(Kind.PAPER) if paper_id in (None, paper.pk)]
        fields = ("title", "abstract", *(DETAILS if part == Part.DETAILS else ()))
        wording: list[object] = [
            [paper.key, self.pdfs[paper.pk], *(paper.content[name] for name in fields)] for paper in papers
        ]
        if part == Part.HEADING:
            wording = [self.pack.title, self.pack.discipline]
        elif part == Part.CANDIDATE:
            wording = [self.subjects[0].content["background"], self.candidates(true=True)]
        return hashlib.sha256(json.dumps([self.pack.question, wording]).encode()).hexdigest()


def materials(packs: list[Pack]) -> list[Material]:
    found = Subject.objects.filter(pack__in=packs, removed=False).annotate(pdf=F("reference__pdf__sha256"))
    subjects: dict[int, list[Subject]] = {pack.pk: [] for pack in packs}
    for subject in sorted(found, key=Subject.place):
        subjects[subject.pack_id].append(subject)
    pdfs = {subject.pk: subject.pdf for subject in found}
    return [Material(pack, subjects[pack.pk], pdfs) for pack in packs]


def pack_units(
    material: Material,
    texts: Mapping[str, list[str]],
    schemes: Mapping[str, Scheme],
    wanted: Mapping[str, int],
) -> Iterator[NewUnit]:
    """`wanted` says how many drafts of each part to ask for."""
    pack, papers = material.pack, material.of(Kind.PAPER)

    def shown(some: list[Subject], pages: int | None) -> list[Json]:
        return [
            {name: paper.content[name] for name in ("title", "abstract")}
            | {"key": paper.key, "pages": texts.get(paper.key, [])[:pages]}
            for paper in some
        ]

    if wanted[Part.HEADING] and (missing := [n for n in ("title", "discipline") if not getattr(pack, n)]):
        yield _unit(material, Part.HEADING, papers=shown(papers, 0), missing=missing)
    for paper in papers:
        opening = shown([paper], OPENING)
        missing = [name for name in DETAILS if not paper.content[name]]
        # Without the paper's own first page, a model could only make its details up.
        if wanted[Part.DETAILS] and missing and paper.key in texts:
            yield _unit(material, Part.DETAILS, paper, papers=opening, missing=missing)
        if wanted[Part.ROLE] and schemes[ROLE.id].active:
            yield _unit(material, Part.ROLE, paper, papers=opening, **_asked(schemes[ROLE.id]))
    for part, asked in ((Part.CONCLUSION, _asked(schemes[STRENGTH.id])), (Part.GAP, {})):
        if count := wanted[part]:
            existing = [subject.content["text"] for subject in material.of(Kind(part))]
            yield _unit(
                material, part, None, papers=shown(papers, None), existing=existing, count=count, **asked
            )


def set_unit(material: Material, count: int) -> NewUnit:
    return _unit(
        material,
        Part.CANDIDATE,
        background=material.subjects[0].content["background"],
        true=material.candidates(true=True)[0],
        existing=material.candidates(true=False),
        count=count,
    )


def _unit(material: Material, part: str, paper: Subject | None = None, /, **fields: object) -> NewUnit:
    pack, paper_id = material.pack, paper.pk if paper else None
    place = {"part": part, "pack": pack.pk, "paper": paper_id, "basis": material.basis(part, paper_id)}
    key = f"{part} of {pack.key!r}" + (f", paper {paper.key!r}" if paper else "")
    return NewUnit(key, {**place, "question": pack.question, **fields})


def _asked(scheme: Scheme) -> Json:
    labels = [f"{label['id']}: {label['name']}. {label['definition']}" for label in scheme.labels]
    text = "\n".join([scheme.question, *labels, scheme.rule]).strip()
    return {"scheme": text, "scheme_id": scheme.pk, "labels": list(scheme.names)}
