"""Charts as SVG text, for a page or a file.

Text and rules take the page's colour, and marks use mid-tones, so a chart reads in light and dark. Every
label is escaped, and nothing needs a style sheet, so the result is safe to put inline.
"""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from html import escape

from metrics.resampling import Estimate

WIDTH = 720
ROW = 26
LETTER = 7  # A generous width for one character.
MAX_LABEL = 46
COLOURS = ("#c8901a", "#3585c9", "#2a9d74", "#d1603d", "#9a72c9", "#c9629b", "#808891")
DASHES = ("none", "7 3", "2 3", "9 3 2 3", "13 4")

Point = tuple[float, float]


def interval_chart(
    title: str,
    rows: Sequence[tuple[str, Estimate]],
    marks: Mapping[str, float] | None = None,
    bounds: tuple[float, float] | None = None,
) -> str:
    """A dot and its interval for each row. `marks` are upright rules, such as chance."""
    marks = marks or {}
    seen = [x for _, each in rows for x in (each.low, each.value, each.high) if x is not None]
    ticks = _ticks(*(bounds or _span([0, *seen, *marks.values()])))
    left = 20 + LETTER * min(max((len(label) for label, _ in rows), default=0), MAX_LABEL)
    top, bottom = 52, 52 + ROW * len(rows)
    across = _scale(ticks[0], ticks[-1], left, WIDTH - 72)
    parts = []
    for tick in ticks:
        parts += [
            _rule(across(tick), top, across(tick), bottom),
            _text(across(tick), bottom + 16, f"{tick:g}"),
        ]
    for name, value in marks.items():
        x = across(value)
        parts += [_line([(x, top - 4), (x, bottom)], "currentColor", "4 3", 1), _text(x, top - 9, name)]
    for index, (label, each) in enumerate(rows):
        y = top + ROW * (index + 0.5)
        parts.append(_text(left - 12, y + 4, _shortened(label), "end"))
        parts.append(_text(WIDTH - 12, y + 4, "n/a" if each.value is None else f"{each.value:z.3f}", "end"))
        if each.low is not None and each.high is not None:
            parts.append(_line([(across(each.low), y), (across(each.high), y)], COLOURS[0], "none", 2.5))
        if each.value is not None:
            parts.append(_dot(across(each.value), y, COLOURS[0], 5))
    return _svg(title, bottom + 28, parts)


def line_chart(
    title: str,
    series: Sequence[tuple[str, Sequence[Point]]],
    x_label: str,
    y_label: str,
    y_bounds: tuple[float, float] = (0, 1),
) -> str:
    """Series differ in dash as well as in colour. A legend follows the plot."""
    xs = [x for _, points in series for x, _ in points]
    x_low, x_high = _span(xs or [0])
    whole = all(isinstance(x, int) for x in xs) and x_high - x_low <= 20
    x_ticks = list(map(float, range(int(x_low), int(x_high) + 1))) if whole else _ticks(x_low, x_high)
    y_ticks = _ticks(*y_bounds)
    left, right, top, bottom = 56, WIDTH - 20, 56, 300
    across, up = _scale(x_ticks[0], x_ticks[-1], left, right), _scale(y_ticks[0], y_ticks[-1], bottom, top)
    parts = [_text(12, top - 12, y_label, "start"), _text((left + right) / 2, bottom + 36, x_label)]
    parts += [_text(across(tick), bottom + 18, f"{tick:g}") for tick in x_ticks]
    for tick in y_ticks:
        parts += [_rule(left, up(tick), right, up(tick)), _text(left - 10, up(tick) + 4, f"{tick:g}", "end")]
    for index, (name, points) in enumerate(series):
        colour, dash = COLOURS[index % len(COLOURS)], DASHES[index % len(DASHES)]
        placed = [(across(x), up(y)) for x, y in points]
        parts += [_line(placed, colour, dash, 2), *(_dot(x, y, colour, 2.5) for x, y in placed)]
        x, y = 12 + index % 2 * WIDTH / 2, bottom + 58 + index // 2 * 20
        parts += [
            _line([(x, y), (x + 32, y)], colour, dash, 2),
            _text(x + 40, y + 4, _shortened(name), "start"),
        ]
    return _svg(title, bottom + 56 + math.ceil(len(series) / 2) * 20, parts)


def standalone(svg: str, warnings: Sequence[str] = ()) -> str:
    """For a file: dark text on its own white ground, whatever lies behind it, with `warnings` below."""
    opening, rest = svg.split("</title>", 1)
    height = opening.split(' height="', 1)[1].split('"', 1)[0]
    lines = [line for warning in warnings for line in textwrap.wrap(warning, WIDTH // LETTER)]
    footer = [_text(12, float(height) + 16 * number, line, "start") for number, line in enumerate(lines, 1)]
    new_height = float(height) + (16 * len(lines) + 12 if lines else 0)
    opening = opening.replace(f'{WIDTH} {height}"', f'{WIDTH} {new_height:g}"', 1)
    opening = opening.replace(f'height="{height}"', f'height="{new_height:g}"', 1)
    opening = opening.replace("<svg ", '<svg color="#1f2830" ', 1)
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    return f"{opening}</title>{ground}{rest.removesuffix('</svg>')}{''.join(footer)}</svg>"


def _svg(title: str, height: float, parts: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="img" viewBox="0 0 {WIDTH} {height:g}" '
        f'width="{WIDTH}" height="{height:g}" font-family="sans-serif" font-size="12" fill="currentColor">'
        f"<title>{_safe(title)}</title>"
        f'<text x="12" y="20" font-size="13" font-weight="bold">{_safe(title)}</text>{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{_safe(text)}</text>'


def _line(points: Sequence[Point], colour: str, dash: str, width: float) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    stroke = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dash}"'
    return f'<polyline points="{path}" fill="none" {stroke}/>'


def _rule(x1: float, y1: float, x2: float, y2: float) -> str:
    return _line([(x1, y1), (x2, y2)], "#888888", "none", 0.3)


def _dot(x: float, y: float, colour: str, radius: float) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{colour}"/>'


def _safe(text: str) -> str:
    """XML has no way to write most control characters."""
    return escape("".join(character if character.isprintable() else " " for character in text))


def _shortened(label: str) -> str:
    """From the middle, since models' names often differ at both ends."""
    half = MAX_LABEL // 2
    return label if len(label) <= MAX_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def _span(values: Sequence[float]) -> tuple[float, float]:
    low, high = min(values), max(values)
    return (low, high) if high > low else (low, low + 1)


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that enclose the span."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(size * power for size in (1, 2, 5, 10) if (high - low) / (size * power) <= 6)
    return [index * step for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (min(max(value, low), high) - low) / (high - low) * (end - start)
