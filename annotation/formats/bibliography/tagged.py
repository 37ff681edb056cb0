"""RIS and MEDLINE: lines of `TAG - value`, where a long value runs on over further lines."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator

from accounts.errors import Refused
from annotation.formats.bibliography.draft import Draft, noted_pmid
from annotation.formats.files import InputFile

_RIS_LINE = re.compile(r"\ufeff?[ \t]*([A-Z][A-Z0-9])(?:  [-–]| -(?=\s))(.*)")
_MEDLINE_LINE = re.compile(r"\ufeff?(?=.{4}[-–])([A-Z]{2,4}) *[-–](.*)")


class Record:
    def __init__(self, place: str) -> None:
        self.place = place
        self.lines: dict[str, list[list[str]]] = defaultdict(list)

    def each(self, *tags: str) -> list[str]:
        """The values of the first of these tags that has any."""
        for tag in tags:
            if values := [value for lines in self.lines[tag] if (value := " ".join(lines).strip())]:
                return values
        return []

    def first(self, *tags: str) -> str:
        return next(iter(self.each(*tags)), "")


def _records(file: InputFile, pattern: re.Pattern[str], opening: str) -> Iterator[Record]:
    record, value = None, []
    text = file.text().replace("\xa0", " ")
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if tagged := pattern.match(line):
            # A record whose first line is missing would otherwise vanish into the one before.
            if tagged[1] == opening or (record and record.lines["ER"] and tagged[1] not in ("ER", "EF")):
                if record:
                    yield record
                record = Record(f"{file.name}, line {number}")
            value = [tagged[2].strip()]
            if record:
                record.lines[tagged[1]].append(value)
        else:
            value.append(line.strip())
    if record:
        yield record


def read_ris(file: InputFile) -> Iterator[Draft]:
    record = None
    for record in _records(file, _RIS_LINE, "TY"):
        yield Draft(
            record.place,
            title=record.first("TI", "T1", "CT", "BT"),
            authors=record.each("AU", "A1"),
            date=record.first("PY", "Y1", "DA"),
            venue=record.first("T2", "JF", "JO", "JA", "J2", "PB"),
            doi=record.first("DO"),
            pmid=_ris_pmid(record),
            url=record.first("UR", "L2").partition(" ")[0],
            abstract=" ".join(record.each("AB", "N2")),
        )
    if record and not record.lines["ER"]:
        raise Refused(f"{record.place}: the last record has no ER line, so the file may be cut short.")


def _ris_pmid(record: Record) -> str:
    """RIS has no tag for it, so each database borrows another."""
    database = " ".join(record.each("DB") + record.each("DP")).lower()
    if "scopus" in database:
        return record.first("C2")
    if "pubmed" in database or "medline" in database or database == "nlm":
        return record.first("AN")
    return noted_pmid(" ".join(record.each("N1")))


def read_medline(file: InputFile) -> Iterator[Draft]:
    for record in _records(file, _MEDLINE_LINE, "PMID"):
        ids = record.each("LID") + record.each("AID")
        pmid = record.first("PMID")
        yield Draft(
            record.place,
            title=record.first("TI", "BTI", "TT"),
            authors=record.each("FAU", "AU", "CN"),
            date=record.first("DP"),
            venue=record.first("JT", "TA", "PB"),
            doi=next((each for each in ids if "[doi]" in each), ""),
            pmid=pmid,
            url=f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/" if pmid.isdigit() else "",
            abstract=record.first("AB", "OAB"),
        )
