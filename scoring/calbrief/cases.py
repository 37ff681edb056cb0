"""A pack as a model may see it, and the way back from there to its gold."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel

from annotation.formats.content import SECTIONS
from annotation.formats.released import Scheme
from benchmark.format import Benchmark, Pack, Paper, Subject
from benchmark.item_ids import Collisions, format_item_id
from benchmark.rendering import PackRenderer, assign_aliases


class Dossier(BaseModel):
    """All that execution gets. Ids, order, chosen quotations, notes and a curator's gaps could tell gold."""

    question: str
    papers: dict[str, str]
    statements: dict[str, str]


@dataclass(frozen=True)
class Case:
    """Both mappings are by the ids that the model sees."""

    pack: Pack
    scheme: str
    papers: dict[str, Paper]
    subjects: dict[str, Subject]
    collisions: Collisions

    def item(self, subject: Subject) -> str:
        return format_item_id(self.pack.id, subject.id, self.scheme, self.collisions)

    def dossier(self, benchmark: Benchmark) -> Dossier:
        renderer = PackRenderer(benchmark, self.pack)
        statements = {name: renderer.render_subject(subject) for name, subject in self.subjects.items()}
        return Dossier(question=self.pack.question, papers=renderer.render_papers(), statements=statements)


def cases_of(
    packs: Iterable[Pack], scheme: Scheme, collisions: Collisions, *, with_excluded: bool = False
) -> list[Case]:
    """The subjects that have gold under the scheme. Excluded ones matter when the model counts as a rater."""
    cases = []
    for pack in packs:
        asked = [
            subject
            for subject in getattr(pack, SECTIONS[scheme.subject])
            if scheme.id in subject.gold or (with_excluded and scheme.id in subject.excluded)
        ]
        if asked:
            papers = assign_aliases("P", pack.papers)
            cases.append(Case(pack, scheme.id, papers, assign_aliases("C", asked), collisions))
    return cases
