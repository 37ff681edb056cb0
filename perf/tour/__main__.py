"""Times every page, endpoint and command on synthetic studies, and prints the tables of docs/timings.md.

python -m perf.tour [ITEMS ...]
"""

import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor

from perf.tour.whole import Medians, measure

SIZES = [480, 100_000, 1_000_000]


def tables(results: Mapping[int, Medians]) -> Iterator[str]:
    """The slowest come first."""
    steps = {step: seconds for _, medians in sorted(results.items()) for step, seconds in medians.items()}
    for interface in ("Pages", "API", "Workers", "Commands"):
        yield f"\n## {interface}\n"
        yield f"| Milliseconds, with this many items: | {' | '.join(f'{items:,}' for items in results)} |"
        yield "|---|" + "--:|" * len(results)
        for step in sorted((each for each in steps if each[0] == interface), key=steps.get, reverse=True):
            cells = (f"{each[step] * 1000:,.0f}" if step in each else "" for each in results.values())
            yield f"| {step[1]} | {' | '.join(cells)} |"


if __name__ == "__main__":
    sizes = [int(argument) for argument in sys.argv[1:]] or SIZES
    # Django can be set up on only one database in a process.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        print(*tables({items: fresh.submit(measure, items).result() for items in sizes}), sep="\n")
