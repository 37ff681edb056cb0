"""Where the nodes and edges of an evidence graph go. The template writes the SVG, and escapes the text."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from scoring.calbrief.graph import Graph

COLUMNS = ("Benchmark coverage", "Papers and roles", "Conclusions", "Gaps and mismatches")
WIDTH, BETWEEN, HEIGHT, PITCH, TOP = 212, 56, 76, 90, 30
LETTERS = 28  # in a line


@dataclass(frozen=True)
class Node:
    x: int
    y: int
    heading: str
    lines: list[str]
    text: str


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    columns: list[tuple[int, str]]
    nodes: list[Node]
    edges: list[tuple[str, str]]  # A class and a path.


def draw(graph: Graph, texts: Mapping[str, str]) -> Drawing:
    """`texts` holds each paper's title and each conclusion's wording."""
    limits = {f"G{n}": each for n, each in enumerate(graph.gaps, 1)}
    mismatches = {f"M{n}": each for n, each in enumerate(graph.mismatches, 1)}
    covered = {f"B{n}": each for n, each in enumerate(graph.coverage, 1)}
    claims = {name: graph.claims[name] for name in texts if name in graph.claims}
    columns = [
        {name: (each.benchmark, each.capability) for name, each in covered.items()},
        {name: (graph.roles[name], texts[name]) for name in texts if name in graph.roles},
        {
            name: ("overreaches" if each.overreaches else "within scope", texts[name])
            for name, each in claims.items()
        },
        {
            name: (gap.type, f"{gap.severity.capitalize()} severity. {gap.text}")
            for name, gap in limits.items()
        }
        | {
            name: ("resolved mismatch" if each.resolved else "unresolved mismatch", each.text)
            for name, each in mismatches.items()
        },
    ]
    links = [
        *(("covers", name, paper) for name, each in covered.items() for paper in each.papers),
        *(("supports", paper, name) for name, each in claims.items() for paper in each.supporting),
        *(("contests", paper, name) for name, each in claims.items() for paper in each.contesting),
        *(("limits", to, name) for name, gap in limits.items() for to in gap.conclusions),
        *(("limits", to, name) for name, each in mismatches.items() for to in each.conclusions),
    ]
    tallest, nodes = max(map(len, columns)), {}
    for across, column in enumerate(columns):
        for down, (name, (heading, text)) in enumerate(column.items()):
            y = TOP + PITCH * down + PITCH * (tallest - len(column)) // 2
            title = _lines(f"{name} {heading.replace('_', ' ')}", 1)[0]
            nodes[name] = Node(_left(across), y, title, _lines(text, 3), f"{name} {heading}: {text}")
    edges = [(kind, _curve(nodes[start], nodes[end])) for kind, start, end in dict.fromkeys(links)]
    headings = [(_left(across), title) for across, title in enumerate(COLUMNS)]
    return Drawing(_left(3) + WIDTH + 1, TOP + PITCH * tallest, headings, list(nodes.values()), edges)


def _left(column: int) -> int:
    return 1 + column * (WIDTH + BETWEEN)


def _lines(text: str, most: int) -> list[str]:
    wide = any(character >= "\u2e80" for character in text)
    return textwrap.wrap(text, LETTERS // 2 if wide else LETTERS, max_lines=most, placeholder="…")


def _curve(start: Node, end: Node) -> str:
    x, y, to = start.x + WIDTH, start.y + HEIGHT // 2, end.y + HEIGHT // 2
    return f"M{x},{y} C{x + BETWEEN // 2},{y} {x + BETWEEN // 2},{to} {end.x},{to}"
