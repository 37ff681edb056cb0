"""The dataset card, which goes with every export as its README."""

import re
from collections.abc import Iterable

from accounts.exports import markdown_text
from benchmark.exports.record import Record, definitions
from benchmark.exports.tables import Table
from benchmark.format import Document


def card(release: Document, usage: str, tables: Iterable[Table] = ()) -> str:
    blocks = [f"# {markdown_text(release.name)}, version {release.version}"]
    if release.notice:
        blocks.append(f"**{markdown_text(release.notice)}**")
    blocks += [markdown_text(release.description), "## Use", _fenced(usage)]
    blocks.append(_bullets(f"{table.name}: {table.about}" for table in tables))
    for title, lines in Record.of(release).sections().items():
        blocks += [f"## {title}", _bullets(lines)]
    if release.citation:
        blocks += ["## Citation", _fenced(release.citation)]
    if release.schemes:
        blocks.append("## Guidelines")
    for scheme in release.schemes:
        blocks += [
            f"### {markdown_text(scheme.name)}",
            markdown_text(scheme.question),
            _bullets(definitions(scheme)),
        ]
        # A guideline is Markdown already. As on Goldpack's pages, it may hold neither HTML nor images.
        guideline = scheme.guideline.replace("<", "&lt;").replace("![", "&#33;[")
        blocks += [markdown_text(scheme.rule), guideline]
        if scheme.earlier:
            blocks.append("Some labels were given under an earlier wording, which the release file holds.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)


def _fenced(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("``+", text)), default=2))
    return f"{fence}\n{text}\n{fence}"
