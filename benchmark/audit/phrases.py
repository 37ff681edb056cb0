"""Texts as sets of phrases: their words, marks, and pairs of neighbours."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy import sparse

from metrics.resampling import Floats, Integers

# Chinese and Japanese leave no spaces, so each of their characters counts as a word.
_TOKEN = re.compile(r"[^\W\u3040-\u30ff\u3400-\u9fff]+|\S")
_PAIR = 2**31


class Phrases:
    """`holds[text, phrase]` is 1 where the text holds the phrase."""

    def __init__(self, texts: Sequence[str]) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        tokens = [
            np.fromiter(map(numbers.__getitem__, _TOKEN.findall(text.lower())), np.int64) for text in texts
        ]
        self.words = list(numbers)
        self.lengths = np.fromiter(map(len, texts), np.float64, len(texts))
        rows = np.repeat(np.arange(len(texts)), [len(each) for each in tokens])
        words = np.concatenate(tokens)
        inside = rows[1:] == rows[:-1]
        self._pairs, pairs = np.unique((words[:-1] * _PAIR + words[1:])[inside], return_inverse=True)
        places = np.concatenate([rows, rows[1:][inside]]), np.concatenate([words, len(numbers) + pairs])
        shape = len(texts), len(numbers) + len(self._pairs)
        self.holds = sparse.csr_array((np.ones(len(places[0])), places), shape=shape)
        self.holds.data[:] = 1

    def spelt(self, phrase: int) -> str:
        if phrase < len(self.words):
            return self.words[phrase]
        return " ".join(
            self.words[word] for word in divmod(int(self._pairs[phrase - len(self.words)]), _PAIR)
        )

    def character_pairs(self, wanted: Sequence[str]) -> list[int]:
        """The phrases that spell these words of two unspaced characters."""
        numbers = {word: number for number, word in enumerate(self.words)}
        codes = [numbers[a] * _PAIR + numbers[b] for a, b in map(list, wanted) if {a, b} <= numbers.keys()]
        return [len(self.words) + int(pair) for pair in np.flatnonzero(np.isin(self._pairs, codes))]

    def rarity(self, texts: Integers) -> Floats:
        """The inverse document frequency of each phrase among these texts."""
        return np.asarray(np.log((1 + len(texts)) / (1 + self.holds[texts].sum(axis=0))) + 1)

    def features(self, texts: Integers) -> sparse.csr_array:
        """Which recurring phrases each text holds, and a column of its length. No label is used.

        A phrase is not weighted by its rarity, since the ones that give a label away are common.
        """
        holds = self.holds[texts]
        recurring = holds[:, np.flatnonzero(holds.sum(axis=0) > 1)]
        length = np.log(self.lengths[texts])
        columns = [
            recurring / np.sqrt(max(recurring.nnz / len(texts), 1)),
            sparse.csr_array((length - length.mean())[:, None]),
        ]
        return sparse.csr_array(sparse.hstack(columns, format="csr"))

    def similarity(self, first: Integers, second: Integers) -> Floats:
        """The Jaccard similarity of each pair of texts."""
        shared: Floats = self.holds[first].multiply(self.holds[second]).sum(axis=1)
        sizes = np.diff(self.holds.indptr)
        return np.asarray(shared / (sizes[first] + sizes[second] - shared))
