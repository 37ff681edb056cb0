"""Matches the labels and gold in a file to the project's schemes."""

from dataclasses import dataclass, field

from annotation.formats.content import SECTIONS, Kind, SchemeRecord
from annotation.formats.files import Problems
from annotation.formats.records import Answer, Entry, Question, Ruling, SubjectRecord, label_token


@dataclass
class Answers:
    """A row's gold, and its labels by annotator."""

    entry: Entry
    gold: dict[Question, Ruling] = field(default_factory=dict, kw_only=True)
    labels: dict[tuple[Question, str], Answer] = field(default_factory=dict, kw_only=True)


class Vocabulary:
    """Reads the schemes and labels that a file names, by id or by name, in any letter case."""

    def __init__(self, schemes: dict[str, SchemeRecord], problems: Problems) -> None:
        self.problems = problems
        self.schemes = {label_token(scheme.name): scheme for scheme in schemes.values()} | schemes
        self.labels = {
            scheme.id: {label_token(label.name): label.id for label in scheme.labels}
            | {
                spelling: label.id
                for label in scheme.labels
                for spelling in (label_token(label.id), label.id)
            }
            for scheme in schemes.values()
        }

    def read_answers(self, row: Answers, source: str) -> None:
        self._read_released(row)
        for kind, record in row.entry.record.subjects():
            for scheme, gold in record.gold.items():
                if found := self._find(row, kind, record, "gold", scheme, gold.label):
                    row.gold[found[0]] = Ruling(found[1], gold.source or source)
            for given in record.labels:
                if found := self._find(row, kind, record, "labels", given.scheme, given.label):
                    answer = Answer(found[1], given.note)
                    if row.labels.setdefault((found[0], given.annotator), answer).label != answer.label:
                        self._fault(row, kind, record, "labels", f"{given.annotator!r} gives two labels")

    def _read_released(self, row: Answers) -> None:
        entry = row.entry
        used = {(question.kind, question.scheme, gold.label) for question, gold in entry.gold.items()}
        used |= {
            (question.kind, question.scheme, given.label) for (question, _), given in entry.labels.items()
        }
        for kind, key, label in sorted(used):
            scheme = self.schemes.get(key)
            if scheme is None or (scheme.id, scheme.subject) != (key, kind):
                self.problems.add(
                    entry.place, "", f"the project has no scheme {key!r} switched on for a {kind}"
                )
            elif label and self.labels[key].get(label) != label:
                self.problems.add(entry.place, "", f"{label!r} is not a label of {key}")
        row.gold |= entry.gold
        row.labels |= entry.labels

    def _find(
        self, row: Answers, kind: Kind, record: SubjectRecord, field: str, name: str, label: str
    ) -> tuple[Question, str] | None:
        scheme = self.schemes.get(name) or self.schemes.get(label_token(name))
        if scheme is None or scheme.subject != kind:
            fitting = sorted({scheme.id for scheme in self.schemes.values() if scheme.subject == kind})
            fault = f"{name!r} is not a scheme for a {kind}: {', '.join(fitting) or 'none is switched on'}"
        elif value := self.labels[scheme.id].get(label) or self.labels[scheme.id].get(label_token(label)):
            return Question(kind, record.id, scheme.id), value
        else:
            fault = f"{label!r} is not a label of {scheme.id}: {', '.join(each.id for each in scheme.labels)}"
        self._fault(row, kind, record, field, fault)
        return None

    def _fault(self, row: Answers, kind: Kind, record: SubjectRecord, field: str, fault: str) -> None:
        prefix = f"{SECTIONS[kind]}[{record.id}]." if kind in SECTIONS else ""
        self.problems.add(row.entry.place, prefix + field, fault)
