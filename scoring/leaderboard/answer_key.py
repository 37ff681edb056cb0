"""One task of a benchmark: its questions, and the marks that a system's answers earn. It needs no Django."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from annotation.formats.content import SECTIONS, Kind
from annotation.formats.released import Scheme
from benchmark.audit.results import Mask
from benchmark.exports.tables import wording
from benchmark.format import Benchmark, Pack
from benchmark.item_ids import count_collisions, escape_item_id, join_item_id
from metrics import ranking
from metrics.classification import accuracy, macro_f1
from metrics.resampling import Estimate, Floats

RANKING = ""  # Any other task is named by its scheme's id.
RANKING_TITLE = "Hypothesis ranking"
METRICS = {**ranking.METRICS, "accuracy": "Accuracy", "macro_f1": "Macro-F1"}
TEXT_SHOWN = 300

Answers = Mapping[str, Sequence[float] | str]


@dataclass(frozen=True, slots=True)
class Question:
    """A hypothesis set, or an item with gold. `gold` is the id of a candidate or a label."""

    entry: str
    subject: str
    split: str
    hidden: bool
    text: str
    gold: str
    candidates: tuple[str, ...] = ()
    collides: bool = False  # Whether another question of the task has the same joined id.

    @property
    def id(self) -> str:
        return (escape_item_id if self.collides else join_item_id)(self.entry, self.subject)

    def get_answer(self, answers: Answers) -> Sequence[float] | str | None:
        """Predictions stored by Goldpack 0.2 hold one answer for colliding items, under the joined id."""
        answer = answers.get(self.id)
        if answer is None and self.collides:
            return answers.get(join_item_id(self.entry, self.subject))
        return answer


@dataclass(frozen=True)
class Marks:
    """`credit` is each question's share of the first metric."""

    answered: Mask
    credit: Floats
    metrics: dict[str, Estimate]


class AnswerKey:
    """For the scheme's task or, with none, for ranking hypotheses."""

    def __init__(self, scheme: Scheme | None, questions: Iterable[Question]) -> None:
        self.task, self.title = (scheme.id, scheme.name) if scheme else (RANKING, RANKING_TITLE)
        self.kind = scheme.subject if scheme else Kind.HYPOTHESIS_SET
        self.labels = {label.id: label.name for label in scheme.labels} if scheme else {}
        self.questions = list(questions)
        self.packs = [each.entry for each in self.questions]

    def chance(self) -> dict[str, float]:
        if self.labels:
            return {"accuracy": 1 / len(self.labels)}
        return ranking.chance([[0.0] * len(each.candidates) for each in self.questions])

    def mark(self, answers: Answers) -> Marks:
        """An unanswered question is wrong, so leaving out the hard ones gains nothing."""
        given = [each.get_answer(answers) for each in self.questions]
        answered = np.array([each is not None for each in given])
        if not self.labels:
            values = ranking.per_set(*self._scores(self.questions, answers)) * answered[:, None]
            return Marks(answered, values[:, 0].copy(), ranking.estimates(values))
        gold = [each.gold for each in self.questions]
        # No label at all would spare macro-F1 the false positive that a wrong one costs.
        wrong = {label: next((x for x in self.labels if x != label), "") for label in self.labels}
        said = [one if isinstance(one, str) else wrong[true] for one, true in zip(given, gold, strict=True)]
        credit = np.array([one == true for one, true in zip(said, gold, strict=True)], dtype=np.float64)
        metrics = {
            "accuracy": accuracy(credit, self.packs),
            "macro_f1": macro_f1(gold, said, list(self.labels), self.packs),
        }
        return Marks(answered, credit, metrics)

    def said(self, question: Question, answers: Answers) -> str | None:
        """A label, or where the true candidate came."""
        answer = question.get_answer(answers)
        if answer is None or isinstance(answer, str):
            return answer and self.labels.get(answer, answer)
        [above], [level] = ranking.standing(*self._scores([question], answers))
        return f"Rank {above + 1}{f' to {above + level}' if level > 1 else ''} of {len(answer)}"

    @staticmethod
    def _scores(questions: Sequence[Question], answers: Answers) -> tuple[ranking.Scores, list[int]]:
        given = [(answers.get(each.id), len(each.candidates)) for each in questions]
        scores = [[0.0] * size if one is None or isinstance(one, str) else one for one, size in given]
        return scores, [each.candidates.index(each.gold) for each in questions]


def set_questions(benchmark: Benchmark) -> Iterator[Question]:
    for each in benchmark.hypothesis_sets:
        ids = tuple(candidate.id for candidate in each.candidates)
        gold = ids[each.gold_index or 0]
        yield Question(each.id, "", each.split, benchmark.hides(each), each.question[:TEXT_SHOWN], gold, ids)


def item_questions(benchmark: Benchmark, packs: Iterable[Pack], scheme: Scheme) -> list[Question]:
    """`packs` must be all of the benchmark's packs."""
    questions = []
    for pack in packs:
        for subject in getattr(pack, SECTIONS[scheme.subject]):
            if gold := subject.gold.get(scheme.id):
                text = wording(subject)["text"][:TEXT_SHOWN]
                hidden = benchmark.hides(pack)
                questions.append(Question(pack.id, subject.id, pack.split, hidden, text, gold.label))
    collisions = count_collisions((each.entry, each.subject, scheme.id) for each in questions)
    return [
        replace(each, collides=True) if (scheme.id, each.id) in collisions else each for each in questions
    ]
