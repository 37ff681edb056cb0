import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.library import extraction, pdf_text
from annotation.library.pdf_text import extract, tidy
from annotation.library.quotes import PaperText, fold
from tests.fixtures.pdfs import STUDY, locked_pdf, pdf


def marked(text, quote, page=0):
    return [(span.page, text.pages[span.page][span.start : span.end]) for span in text.find(quote, page)]


def test_a_process_of_its_own_gives_paragraphs_and_whole_words():
    found = extraction.read_pdf(STUDY)
    assert (found.state, len(found.pages)) == ("ready", 2)
    assert found.pages[0].startswith("Sleep and recall\nWe followed")
    assert "recall of vocabulary each week" in found.pages[0]


def test_columns_drawn_row_by_row_are_read_column_by_column():
    rows = [
        (x, 700 - 14 * row, f"{side} line {row} of a column that is set quite wide")
        for row in range(8)
        for x, side in ((60, "left"), (320, "right"))
    ]
    title = (200, 740, "A title that runs across the middle of the page")
    text = extract(pdf([title, *rows])).pages[0]
    places = [text.index(f"{side} line {row} ") for side in ("left", "right") for row in range(8)]
    assert text.startswith("A title") and text.count("A title") == 1 and places == sorted(places)


@pytest.mark.parametrize(
    ("name", "pages", "first", "then"),
    [
        (
            "N18-3011",
            8,
            "We describe a deployed scalable system",
            "We reduce literature graph construction into familiar NLP tasks such",
        ),
        (
            "2020.acl-main.207",
            13,
            "As the pace of scientific publication",
            "In this paper, we introduce a new method",
        ),
        (
            "2023.eacl-main.121",
            20,
            "While human evaluation remains best practice",
            "To move towards a more consistent",
        ),
    ],
)
def test_published_two_column_papers(shared, name, pages, first, then):
    found = extract((shared / "pdfs" / f"{name}.pdf").read_bytes())
    assert len(found.pages) == pages
    assert found.pages[0].index(first) < found.pages[0].index(then)


@pytest.mark.parametrize(
    ("data", "state", "words"),
    [
        (pdf(None, None), "scanned", "OCR"),
        (locked_pdf(), "encrypted", "password"),
        (b"%PDF-1.4 and nothing else", "failed", "damaged"),
        (pdf(["Some text"], None), "ready", "pictures have no text here: 2"),
    ],
    ids=["scanned", "encrypted", "damaged", "partly scanned"],
)
def test_a_file_without_text_says_why(data, state, words):
    found = extract(data)
    assert found.state == state and words in found.note


def test_too_many_pages(monkeypatch):
    monkeypatch.setattr(pdf_text, "MAX_PAGES", 1)
    assert "more than 1 pages" in extract(STUDY).note


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("import os; os.kill(os.getpid(), 9)", "crashed the reader"),
        ("import time; time.sleep(60)", "took more than"),
    ],
)
def test_a_reader_that_dies_or_hangs_is_a_named_failure(monkeypatch, program, words):
    monkeypatch.setattr(extraction, "READER", [sys.executable, "-c", program])
    monkeypatch.setattr(extraction, "MAX_SECONDS", 0.3 if "sleep" in program else 60)
    found = extraction.read_pdf(STUDY)
    assert found.state == "failed" and words in found.note


def test_text_is_storable_and_keeps_true_hyphens():
    pages = tidy(["a\0b \ud800 ﬁrst long\ufffeform prac\ufffetice", "long-form 睡眠\r\n记忆"])
    assert pages[0] == "ab  first long-form practice"


def test_a_quotation_survives_hyphens_ligatures_line_breaks_and_pages():
    text = PaperText("An abstract.", ["So: the ﬁrst prac-\ntice is", "", " “good”, we say. Later, more."])
    assert marked(text, 'The first practice is "good".') == [(1, "the ﬁrst prac-\ntice is"), (3, "good")]
    assert marked(text, "we say … more") == [(3, "we say"), (3, "more")]


def test_a_quotation_keeps_its_numbers_and_signs():
    text = PaperText("The effect was −0.3 (p < 0.05) in 睡眠不足的学生.")
    assert text.contains("effect was -0.3") and text.contains("睡眠不足")
    assert not any(map(text.contains, ["effect was 0.3", "p > 0.05", "p < 005", " ", "...", "sleep"]))


def test_the_page_chooses_among_repeats():
    text = PaperText("It works.", ["It works.", "It works."])
    assert [marked(text, "it works", page)[0][0] for page in (0, 2, 9)] == [0, 2, 0]


@given(st.lists(st.text("abéﬁß汉 \n-.", max_size=30), min_size=1, max_size=3), st.data())
def test_whatever_is_selected_is_found_again(pages, data):
    page = data.draw(st.sampled_from(pages))
    start, end = sorted(data.draw(st.integers(0, len(page))) for _ in range(2))
    quote = " ".join(page[start:end].split())
    assert fold(quote) in fold("".join(text for _, text in marked(PaperText("", pages), quote)))
