"""Identifies items across versions by fingerprints of their wording and ids. It needs no Django.

Tokens see how many hidden items matched, so a match must not depend on hidden gold: "2 of 3 items still have
the gold of version 1" would reveal that a label changed. An index therefore holds no label, and a set's true
candidate only if that set is open.
"""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import msgspec

from annotation.formats.content import Kind
from benchmark.format import Benchmark, DisclosedItem, HypothesisSet, Pack

# Comparison and arithmetic signs carry meaning, unlike spacing and other punctuation.
_IGNORED_CHARACTERS = re.compile(r"[^\w<>=+%]+")
_IGNORED_ASCII = bytes(code for code in range(128) if _IGNORED_CHARACTERS.match(chr(code)))
# One shared feature can be chance, such as a reused id or a recycled distractor.
MIN_SHARED_FEATURES = 2


class IndexedSubject(msgspec.Struct, array_like=True):
    id: str
    kind: str
    text: int
    # The schemes with gold and, in an open pack, also those with only raw labels, which gold follows from.
    scheme_ids: list[str]


class IndexedPack(msgspec.Struct, array_like=True):
    id: str
    is_open: bool
    question: int
    subjects: list[IndexedSubject]

    def get_features(self) -> set[int]:
        return {compute_fingerprint("pack id", self.id), *self.get_wording()}

    def get_wording(self) -> frozenset[int]:
        return frozenset([self.question, *(subject.text for subject in self.subjects)])


class IndexedSet(msgspec.Struct, array_like=True):
    id: str
    is_open: bool
    context: list[int]  # The question and, if there is one, the background.
    candidates: frozenset[int]
    true_candidate: int | None

    def get_features(self) -> set[int]:
        return {compute_fingerprint("set id", self.id), *self.get_wording()}

    def get_wording(self) -> frozenset[int]:
        return self.candidates.union(self.context)


class Index(msgspec.Struct):
    """The fingerprints of one version. It is stored as MessagePack, so its fields are data."""

    scheme_questions: dict[str, int]
    packs: list[IndexedPack]
    sets: list[IndexedSet]

    def count_hidden_items(self) -> int:
        subjects = (subject for pack in self.packs if not pack.is_open for subject in pack.subjects)
        return sum(len(subject.scheme_ids) for subject in subjects) + sum(
            not entry.is_open for entry in self.sets
        )

    def has_open_entries(self) -> bool:
        return any(pack.is_open for pack in self.packs) or any(entry.is_open for entry in self.sets)


def compute_fingerprint(namespace: str, text: str) -> int:
    """Hash `text` to 64 bits, ignoring case, spacing, punctuation and Unicode form."""
    if text.isascii():  # The same result, several times faster.
        normalised = text.encode().lower().translate(None, _IGNORED_ASCII)
    else:
        normalised = _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKC", text).casefold()).encode()
    data = b"%s:%s" % (namespace.encode(), normalised or text.encode())
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def index_subject(key: str, kind: str, text: str, scheme_ids: Iterable[str]) -> IndexedSubject:
    return IndexedSubject(key, kind, compute_fingerprint(kind, text), sorted(scheme_ids))


def index_pack(key: str, question: str, subjects: list[IndexedSubject], *, is_open: bool) -> IndexedPack:
    return IndexedPack(key, is_open, compute_fingerprint("pack question", question), subjects)


def index_set(
    key: str, question: str, background: str, candidates: Iterable[str], *, disclosed_candidate: str | None
) -> IndexedSet:
    """`disclosed_candidate` is the true candidate's text if the set is open, and None if it is hidden."""
    context = [compute_fingerprint("set question", question)]
    if background:
        context.append(compute_fingerprint("background", background))
    return IndexedSet(
        id=key,
        is_open=disclosed_candidate is not None,
        context=context,
        candidates=frozenset(compute_fingerprint("candidate", text) for text in candidates),
        true_candidate=compute_fingerprint("candidate", disclosed_candidate) if disclosed_candidate else None,
    )


def index_schemes(questions: Mapping[str, str]) -> dict[str, int]:
    return {scheme_id: compute_fingerprint("scheme", question) for scheme_id, question in questions.items()}


def build_index(benchmark: Benchmark) -> Index:
    """Index the full view of a release."""
    return Index(
        index_schemes({scheme.id: scheme.question for scheme in benchmark.schemes}),
        [_index_released_pack(pack, is_open=not benchmark.hides(pack)) for pack in benchmark.packs],
        [
            _index_released_set(entry, is_open=not benchmark.hides(entry))
            for entry in benchmark.hypothesis_sets
        ],
    )


def find_disclosed_items(target: Index, source: Index) -> set[DisclosedItem]:
    """Return the hidden items of `target` whose gold or raw labels are open in `source`."""
    if not source.has_open_entries():
        return set()
    return {*_match_sets(target, source), *_match_packs(target, source)}


def _index_released_pack(pack: Pack, *, is_open: bool) -> IndexedPack:
    subjects = []
    for kind, subject in pack.subjects():
        scheme_ids = set(subject.gold)
        if is_open:
            scheme_ids.update(label.scheme for label in subject.labels if label.label is not None)
        text = getattr(subject, "title" if kind == Kind.PAPER else "text")
        subjects.append(index_subject(subject.id, kind.value, text, scheme_ids))
    return index_pack(pack.id, pack.question, subjects, is_open=is_open)


def _index_released_set(entry: HypothesisSet, *, is_open: bool) -> IndexedSet:
    texts = [candidate.text for candidate in entry.candidates]
    disclosed = texts[entry.gold_index or 0] if is_open else None
    return index_set(entry.id, entry.question, entry.background, texts, disclosed_candidate=disclosed)


def _index_unique_features(features_by_entry: list[set[int]]) -> dict[int, int]:
    """Map each feature that exactly one entry has to its index. Others, such as "Yes", identify nothing."""
    counts = Counter(feature for features in features_by_entry for feature in features)
    return {
        feature: index
        for index, features in enumerate(features_by_entry)
        for feature in features
        if counts[feature] == 1
    }


def _match_sets(target: Index, source: Index) -> Iterator[DisclosedItem]:
    source_features = [entry.get_features() for entry in source.sets]
    index_by_feature = _index_unique_features(source_features)
    open_wordings = {entry.get_wording() for entry in source.sets if entry.is_open}

    def is_same_open_set(hidden: IndexedSet, features: set[int], index: int) -> bool:
        other = source.sets[index]
        if not other.is_open or len(features & source_features[index]) < MIN_SHARED_FEATURES:
            return False
        shared_count = len(hidden.candidates & other.candidates)
        return other.true_candidate in hidden.candidates or 2 * shared_count >= len(other.candidates)

    for hidden in target.sets:
        if hidden.is_open:
            continue
        features = hidden.get_features()
        indexes = {index_by_feature[feature] for feature in features if feature in index_by_feature}
        if hidden.get_wording() in open_wordings or any(
            is_same_open_set(hidden, features, i) for i in indexes
        ):
            yield DisclosedItem(hidden.id)


@dataclass
class _PackItems:
    """A pack's items by (text, scheme id), and their texts by (kind, subject id, scheme id)."""

    subject_ids_by_text: dict[tuple[int, str], list[str]]
    text_by_id: dict[tuple[str, str, str], int]


def _collect_items(pack: IndexedPack, scheme_aliases: Mapping[str, list[str]]) -> _PackItems:
    items = _PackItems({}, {})
    for subject in pack.subjects:
        for scheme_id in subject.scheme_ids:
            for alias in scheme_aliases.get(scheme_id, []):
                items.subject_ids_by_text.setdefault((subject.text, alias), []).append(subject.id)
                items.text_by_id[subject.kind, subject.id, alias] = subject.text
    return items


def _match_packs(target: Index, source: Index) -> Iterator[DisclosedItem]:
    own_schemes = {scheme_id: [scheme_id] for scheme_id in target.scheme_questions}
    # A scheme is the same if its id or its question is.
    scheme_aliases = {
        source_id: [
            target_id
            for target_id, target_question in target.scheme_questions.items()
            if target_id == source_id or target_question == question
        ]
        for source_id, question in source.scheme_questions.items()
    }
    source_features = [pack.get_features() for pack in source.packs]
    index_by_feature = _index_unique_features(source_features)
    open_items = {}
    texts_by_wording: dict[frozenset[int], set[tuple[int, str]]] = defaultdict(set)
    for index, pack in enumerate(source.packs):
        if pack.is_open:
            open_items[index] = _collect_items(pack, scheme_aliases)
            texts_by_wording[pack.get_wording()].update(open_items[index].subject_ids_by_text)

    for pack in target.packs:
        if pack.is_open:
            continue
        features = pack.get_features()
        # A paper's role depends on the pack's question, so shared papers alone identify no pack.
        anchors = features - {subject.text for subject in pack.subjects if subject.kind == Kind.PAPER}
        indexes = {index_by_feature[anchor] for anchor in anchors if anchor in index_by_feature}
        items = _collect_items(pack, own_schemes)
        disclosed_texts = items.subject_ids_by_text.keys() & texts_by_wording.get(pack.get_wording(), set())
        for index in indexes:
            if index not in open_items or len(features & source_features[index]) < MIN_SHARED_FEATURES:
                continue
            other = open_items[index]
            disclosed_texts |= items.subject_ids_by_text.keys() & other.subject_ids_by_text.keys()
            for kind, subject_id, scheme_id in items.text_by_id.keys() & other.text_by_id.keys():
                # The subject was reworded, unless its old text is still in the pack under another id.
                if other.text_by_id[kind, subject_id, scheme_id] not in features:
                    yield DisclosedItem(pack.id, subject_id, scheme_id)
        for text, scheme_id in disclosed_texts:
            for subject_id in items.subject_ids_by_text[text, scheme_id]:
                yield DisclosedItem(pack.id, subject_id, scheme_id)
