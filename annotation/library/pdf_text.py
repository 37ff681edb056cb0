"""The text of a PDF in reading order. Run as a program: a PDF on standard input, an Extraction out."""

import re
import sys
import unicodedata
from itertools import pairwise
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from accounts.limits import cap_memory
from annotation.library.extraction import MAX_CHARACTERS, MAX_PAGES, Extraction

# A scan often has a line or two of real text, such as a library's stamp.
STAMP_CHARACTERS = 200

# PDFium's sign for a hyphen that ends a line.
_BREAK = "\ufffe"
_BROKEN_WORD = re.compile(rf"\b(\w+){_BREAK}(\w+)")
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\ud800-\udfff\ufffe\uffff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_UNSPACED = re.compile("[\u2e80-\u9fff\uff00-\uffef]")


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


def extract(data: bytes) -> Extraction:
    try:
        document = pdfium.PdfDocument(data)
        if len(document) > MAX_PAGES:
            return Extraction(
                "failed", f"This PDF has more than {MAX_PAGES:,} pages. Attach the part you need."
            )
        pages, pictures, size = [], [], 0
        for number, page in enumerate(document, 1):
            pages.append(_page_text(page))
            if (size := size + len(pages[-1])) > MAX_CHARACTERS:
                return Extraction("failed", f"This PDF has more than {MAX_CHARACTERS:,} characters of text.")
            if len(pages[-1]) < STAMP_CHARACTERS and any(page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE])):
                pictures.append(number)
            page.close()
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            return Extraction(
                "encrypted", "This PDF is encrypted. Attach a copy that opens without a password."
            )
        return Extraction("failed", "This PDF is damaged. Download it again, and attach the new copy.")
    if not any(text.strip() for number, text in enumerate(pages, 1) if number not in pictures):
        return Extraction(
            "scanned", "This PDF is a scan, with no text in it. Run it through OCR, and attach that."
        )
    note = f"Pages that are pictures have no text here: {', '.join(map(str, pictures))}." if pictures else ""
    return Extraction("ready", note, tidy(pages))


def _page_text(page: pdfium.PdfPage) -> str:
    """Most PDFs draw their text in reading order. Those that draw both columns row by row are re-read."""
    text = page.get_textpage()
    boxes = [Box(*text.get_rect(index)) for index in range(text.count_rects())]
    left, _, right, _ = page.get_cropbox()
    middle, column = (left + right) / 2, (right - left) / 4
    side_by_side = sum(
        one.right <= middle <= other.left
        and one.bottom < other.top
        and other.bottom < one.top
        and min(one.right - one.left, other.right - other.left) > column
        for one, other in pairwise(boxes)
    )
    if side_by_side < 5:
        return str(text.get_text_range())
    return "\n".join(filter(None, (text.get_text_bounded(*area) for area in _areas(boxes, middle))))


def _areas(boxes: list[Box], middle: float) -> list[Box]:
    """From the top down: each stretch of two columns, left then right, and each line that spans both."""
    left, right = min(box.left for box in boxes) - 1, max(box.right for box in boxes) + 1
    ceiling, floor = max(box.top for box in boxes) + 1, min(box.bottom for box in boxes) - 1
    areas = []
    spanning = sorted((box for box in boxes if box.left < middle < box.right), key=lambda box: -box.top)
    for line in [*spanning, Box(left, floor, right, floor)]:
        if line.top < ceiling:
            areas += [Box(left, line.top + 1, middle, ceiling), Box(middle, line.top + 1, right, ceiling)]
            areas.append(Box(left, line.bottom, right, line.top))
            ceiling = line.bottom - 1
    return areas


def tidy(pages: list[str]) -> list[str]:
    """Paragraphs in place of lines, whole words in place of broken ones, and only what can be stored."""
    pages = [_paragraphs(page.replace("\x02", _BREAK)) for page in pages]
    hyphenated = set(re.findall(r"\b(?=(\w+-\w+))", " ".join(pages).lower()))

    def mend(broken: re.Match[str]) -> str:
        """'long-form' keeps its hyphen if the paper writes it so elsewhere."""
        compound = f"{broken[1]}-{broken[2]}"
        keep = compound.lower() in hyphenated or not (broken[1][-1].isalpha() and broken[2][0].islower())
        return compound if keep else broken[1] + broken[2]

    mended = (_UNSTORABLE.sub("", _BROKEN_WORD.sub(mend, page)) for page in pages)
    return [_LIGATURE.sub(lambda joined: unicodedata.normalize("NFKC", joined[0]), page) for page in mended]


def _paragraphs(page: str) -> str:
    lines = [line.strip() for line in re.split(r"[\r\n]+", page) if line.strip()]
    lengths = sorted(len(part) for line in lines for part in line.split(_BREAK))
    full = lengths[len(lengths) * 2 // 3] if lengths else 0
    parts = []
    for line, following in pairwise([*lines, ""]):
        share = len(line.rpartition(_BREAK)[2]) / max(full, 1)
        if not following[:1].islower() and share < (0.9 if line.endswith(tuple(".?!。")) else 0.7):
            parts.append(line + "\n")
        else:
            parts.append(line if _UNSPACED.match(line[-1]) or line[-1] == _BREAK else line + " ")
    return "".join(parts).strip()


if __name__ == "__main__":
    cap_memory()
    sys.stdout.buffer.write(extract(sys.stdin.buffer.read()).dumps())
