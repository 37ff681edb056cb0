"""Tables and progress, as commands print them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from accounts.errors import count
from accounts.exports import Cell, Export

QUIET_SECONDS = 10


def printable(text: str) -> str:
    """Users' text must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def contents(packs: int, hypothesis_sets: int, gold: int) -> str:
    """Leaves out what there is none of: "0 gold labels" would suggest that the sets have no answers."""
    numbers = {"pack": packs, "hypothesis set": hypothesis_sets, "gold label": gold}
    return ", ".join(count(number, noun) for noun, number in numbers.items() if number) or "no packs or sets"


def print_table(table: Export) -> None:
    rows = [[_text(cell) for cell in row] for row in [table.header, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if index < table.text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(cells).rstrip())
    if table.caption:
        print(f"\n{printable(table.caption)}")


@contextmanager
def progress_bar(name: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the number done. A log gets an occasional line in place of a bar."""
    name = printable(name)
    if not sys.stderr.isatty():
        last = (0.0, -1)

        def log(done: int) -> None:
            nonlocal last
            if done != last[1] and (done == total or time.monotonic() > last[0] + QUIET_SECONDS):
                last = (time.monotonic(), done)
                print(f"{name}: {done:,} of {total:,}", file=sys.stderr)

        yield log
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        task = bar.add_task(escape(name), total=total)
        yield lambda done: bar.update(task, completed=done)


def _text(cell: Cell) -> str:
    if cell is None:
        return ""
    return f"{cell:z.3f}" if isinstance(cell, float) else printable(str(cell))
