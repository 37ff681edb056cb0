"""Seeded draws that anyone can repeat: they rest on SHA-256 and names, not on a library's generator."""

import hashlib
from collections.abc import Sequence
from itertools import accumulate, pairwise


def lot(seed: int, *names: str) -> bytes:
    """What a named thing draws. Sorting by it shuffles."""
    return hashlib.sha256("\0".join([str(seed), *names]).encode()).digest()


def allocate(sizes: Sequence[int], wanted: int, start: int) -> list[int]:
    """Shares `wanted` draws among strata in proportion to their sizes, by systematic sampling.

    Each stratum, and each run of neighbouring strata, gets its exact share rounded up or down. Over all
    values of `start` the rounding cancels, so a member of a small stratum has the same chance as any other.
    Giving the spare draws to the largest remainders would not have that property.
    """
    total = sum(sizes)
    drawn = ((start % total + wanted * passed) // total for passed in accumulate(sizes, initial=0))
    return [after - before for before, after in pairwise(drawn)]
