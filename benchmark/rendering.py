"""A pack as text for a model. Goldpack's judges and the harness exports both use this rendering.

It omits what can disclose gold: ids, order, quotations, a conclusion's scope and missing-evidence notes, a
gap's severity and whether a mismatch is resolved. For a hidden pack it uses only the fields of the public
view, so the full and the public file render identically.
"""

from collections.abc import Iterable, Mapping, Sequence

from annotation.formats.canonical import short_id
from annotation.formats.released import Scheme
from benchmark.exports.tables import wording
from benchmark.format import Benchmark, Claim, Gap, Mismatch, Pack, Paper, Subject

# Increment when the rendered text changes. Runs record it, because it is part of every prompt version.
RENDERING_VERSION = 2
MAX_AUTHORS = 6  # As on the labelling page.


def assign_aliases[Named: Subject](prefix: str, subjects: Iterable[Named]) -> dict[str, Named]:
    """Number the subjects by a hash of their wording. Stored outputs use these aliases: keep the order."""
    ordered = sorted(subjects, key=lambda subject: short_id(wording(subject)["text"]))
    return {f"{prefix}{number}": subject for number, subject in enumerate(ordered, 1)}


def render_scheme(scheme: Scheme) -> str:
    labels = [f"- {label.id}: {label.name}. {label.definition}" for label in scheme.labels]
    return _join_lines(scheme.question, *labels, scheme.rule, scheme.guideline)


class PackRenderer:
    def __init__(self, benchmark: Benchmark, pack: Pack) -> None:
        self._papers = assign_aliases("P", pack.papers)
        self._aliases = {paper.id: alias for alias, paper in self._papers.items()}
        self._pages: Mapping[str, Sequence[str]] = benchmark.full_texts.get(pack.id, {})
        self._hidden = benchmark.hides(pack)

    def render_papers(self) -> dict[str, str]:
        """Return the text of every paper of the pack, by alias."""
        return {
            alias: _join_lines(
                paper.title, self._render_byline(paper), paper.abstract, *self._pages.get(paper.id, ())
            )
            for alias, paper in self._papers.items()
        }

    def render_subject(self, subject: Subject) -> str:
        """Return the subject's wording and attributes, with the aliases of the papers that it cites."""
        attributes: dict[str, str] = {}
        match subject:
            case Paper():
                attributes = {"Paper": self._aliases[subject.id]}
            case Gap():
                attributes = {"Type": subject.type.replace("_", " ")}
            case Claim():
                attributes = {"Scope": subject.scope}
            case Mismatch():
                attributes = {"Benchmark": subject.benchmark, "Capability": subject.capability}
        cited = {self._aliases[paper_id] for paper_id in getattr(subject, "papers", ())}
        attributes["Cites"] = ", ".join(sorted(cited, key=lambda alias: int(alias[1:])))
        lines = [f"{name}: {value}" for name, value in attributes.items() if value]
        return _join_lines(wording(subject)["text"], *lines)

    def _render_byline(self, paper: Paper) -> str:
        year = f"({paper.year})" if paper.year else ""
        if self._hidden:
            return year
        authors = "; ".join(paper.authors[:MAX_AUTHORS])
        others = "and others" if len(paper.authors) > MAX_AUTHORS else ""
        doi = f"doi:{paper.doi}" if paper.doi else ""
        return " ".join(filter(None, [authors, others, year, paper.venue, doi]))


def _join_lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
