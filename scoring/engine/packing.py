"""Many prompts as one unpadded sequence, in which a prefix that they share appears once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from scoring.engine.encoding import Ids, Prompt


@dataclass(frozen=True)
class Branch:
    """The rows that one prompt adds to the sequence, and all the rows that they attend to."""

    start: int
    stop: int
    path: Ids  # the row of each position of the prompt; it ends with start, ..., stop - 1


@dataclass
class Packing:
    branches: list[Branch] = field(default_factory=list)
    # For each prompt, the rows whose output predicts its scored tokens.
    predicting: dict[Prompt, Ids] = field(default_factory=dict)
    ids: list[Ids] = field(default_factory=list)
    positions: list[Ids] = field(default_factory=list)
    cost: int = 0

    @property
    def rows(self) -> int:
        return self.branches[-1].stop if self.branches else 0


def prefix_order(prompt: Prompt) -> bytes:
    """Sorted by this key, each prompt follows the one with which it shares most."""
    return prompt.ids.tobytes()


def pack(prompts: Iterable[Prompt], budget: int, feed_last: bool = False) -> Packing:
    """As many of the prompts as the budget holds, and at least one.

    A prompt's last token predicts nothing that is scored, so it is left out unless `feed_last`.
    """
    packing = Packing()
    previous = path = np.empty(0, dtype=np.int64)
    for prompt in prompts:
        ids = prompt.ids if feed_last else prompt.ids[:-1]
        shared = _shared_length(ids, previous)
        # A shared token costs a copy of its key and value, which is small beside a new token's activations.
        cost = len(ids) - shared + shared // 16
        if packing.predicting and packing.cost + cost > budget:
            break
        start, stop = packing.rows, packing.rows + len(ids) - shared
        previous, path = ids, np.concatenate([path[:shared], np.arange(start, stop)])
        packing.cost += cost
        packing.predicting[prompt] = path[prompt.start - 1 : len(prompt.ids) - 1]
        if stop > start:
            packing.branches.append(Branch(start, stop, path))
            packing.ids.append(ids[shared:])
            packing.positions.append(np.arange(shared, len(ids)))
    return packing


def _shared_length(one: Ids, other: Ids) -> int:
    length = min(len(one), len(other))
    differing = np.flatnonzero(one[:length] != other[:length])
    return int(differing[0]) if len(differing) else length
