"""Matches generated gaps to gold gaps by their content terms. A shared type only lowers the threshold."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from benchmark.format import Gap
from scoring.units import Json

# Minimum Jaccard similarity of the two sets of terms.
SAME_TYPE_SIMILARITY = 0.15
OTHER_TYPE_SIMILARITY = 0.5
MIN_SHARED_TERMS = 2
MIN_WORD_LENGTH = 4
STEM_LENGTH = 6

# Thai, kana, Han and Hangul. Their terms are character bigrams, as in Lucene's CJK analyzer.
_BIGRAM_SCRIPTS = "\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af"
_BIGRAM_RUN = re.compile(f"[{_BIGRAM_SCRIPTS}]+")
_WORD = re.compile(f"[^\\W_{_BIGRAM_SCRIPTS}]+")
_SUFFIX = re.compile(r"(?<=...)(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
# Function words, the vocabulary that any gap can use, and the names of the gap types.
_STOP_WORDS = """
about above across after again against almost along also although always among another anyone anything
around because been before being below between beyond both cannot could does doing done during each either
else enough even ever every from further hardly have having here however into itself just least less like
made make many might more most mostly much must neither never nobody none nothing often once only other
outside over rarely same seldom several should since some such than that their them then there these they
this those though through thus together under unless until upon used using very well were what when where
whether which while whose will with within without would absent additional address analysis analyses answer
assess assessment author available claim compare comparison conclusion consider data demonstrate effect
establish evaluate evaluation evidence examine exist experiment explore finding future gap gaps happen
important include insufficient investigate know known lack limit limitation literature little measure method
miss need pack paper provide question remain report require research result show shown study sufficient
support test unclear unknown untested work aggregate aggregation benchmark capability cover coverage cross
deploy deployment external validate validation
"""
_CJK_STOP_WORDS = re.compile(
    "没有|缺乏|缺少|不足|需要|更多|进一步|研究|证据|论文|文献|数据|结果|结论|评估|测试|验证|外部|部署|能力|覆盖"
    "|基准|汇总|尚未|目前|任何|这些|相关|方面|[的了在和与对是]|[\u3040-\u309f]"
)


@dataclass(frozen=True)
class GapTerms:
    type: str
    normalized_text: str
    terms: frozenset[str]


def count_matches(generated: Sequence[Json], gold: Sequence[Gap], question: str) -> int:
    """Return the size of the largest one-to-one matching. Terms of `question` are not content."""
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    ignored = _STOP_TERMS | _extract_terms(question)
    generated_terms = [_parse_gap(gap["type"], gap["text"], ignored) for gap in generated]
    gold_terms = [_parse_gap(gap.type, gap.text, ignored) for gap in gold]
    matrix = np.array([[_is_match(row, column) for column in gold_terms] for row in generated_terms], float)
    return int(matrix[linear_sum_assignment(matrix, maximize=True)].sum()) if matrix.size else 0


def _is_match(generated: GapTerms, gold: GapTerms) -> bool:
    if generated.normalized_text == gold.normalized_text:
        return bool(gold.normalized_text)
    shared_count = len(generated.terms & gold.terms)
    if not shared_count or shared_count < min(MIN_SHARED_TERMS, len(gold.terms)):
        return False
    threshold = SAME_TYPE_SIMILARITY if generated.type == gold.type else OTHER_TYPE_SIMILARITY
    return shared_count / len(generated.terms | gold.terms) >= threshold


def _parse_gap(gap_type: str, text: str, ignored: frozenset[str]) -> GapTerms:
    normalized_text = " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))
    return GapTerms(gap_type, normalized_text, _extract_terms(text) - ignored)


def _extract_terms(text: str) -> frozenset[str]:
    """Return the stems of long words, the acronyms and the character bigrams of `text`."""
    text = unicodedata.normalize("NFKC", text)
    has_case = not text.isupper()
    terms = {
        _SUFFIX.sub("", word.casefold())[:STEM_LENGTH]
        for word in _WORD.findall(text)
        if len(word) >= MIN_WORD_LENGTH or (has_case and len(word) > 1 and word[:2].isupper())
    }
    for run in _BIGRAM_RUN.findall(_CJK_STOP_WORDS.sub(" ", text)):
        terms.update(map("".join, pairwise(run)))
    return frozenset(terms)


_STOP_TERMS = _extract_terms(_STOP_WORDS)
