import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation import search, tasks
from annotation.actions import editing, library, pdfs
from annotation.formats.content import Conclusion, Kind
from annotation.formats.files import InputFile
from annotation.library.identity import Citation
from annotation.models import PackWords
from tests.fixtures.pdfs import STUDY
from tests.fixtures.team import pack_record, set_record

API = "/api/v1/projects/lab"


def keys(team, path="packs", field="key", **query):
    return [each[field] for each in team.api(team.curator).get(f"{API}/{path}/", query).json()["results"]]


@pytest.fixture
def lab(lab):
    paper = {"id": "z", "title": "Schrödinger's GPT-4 study", "abstract": "睡眠不足会损害学生的记忆力。"}
    lab.load({"id": "p2", "question": "Q?", "discipline": "Sleep", "papers": [paper]}, set_record())
    return lab


def test_words_prefixes_accents_and_chinese(lab):
    for query in ["schrodinger", "SCHRÖD", "gpt-4 study", "损害学生", "记忆", "力", "睡眠 gpt"]:
        assert keys(lab, q=query) == ["p2"], query
    assert keys(lab, q="clinic transfer") == ["p1"] and keys(lab, "sets", q="yeast") == ["s1"]
    for query in ["yeast", "学记", "abstract", "clinic schrodinger", "':* & !(\\", "x" * 900]:
        assert keys(lab, q=query) == [], query


def test_filters(lab):
    assert keys(lab, discipline="Sleep") == ["p2"] and keys(lab, signed="yes") == []
    editing.archive_pack(lab.curator, lab.pack(), archived=True)
    assert [keys(lab, archived=value) for value in ("", "yes", "any")] == [["p2"], ["p1"], ["p1", "p2"]]
    assert lab.api(lab.curator).get(f"{API}/packs/", {"signed": "perhaps"}).status_code == 400


def test_an_edit_is_searchable_at_once_and_its_old_wording_is_not(lab):
    tasks.sweep()
    assert PackWords.objects.count() == 3
    editing.save_subject(
        lab.curator, lab.pack(), Kind.CONCLUSION, Conclusion(text="Zebras differ."), key="c2"
    )
    assert (keys(lab, q="zebras"), keys(lab, q="clinics")) == (["p1"], [])


def test_full_text_is_searched_in_packs_and_in_the_library(lab, work, read_in_process):
    pdfs.attach_paper_pdf(lab.curator, lab.item("a").subject, InputFile("a.pdf", STUDY))
    library.save_reference(lab.curator, Citation(title="睡眠研究", authors=["Okafor, N."], year=2019))
    library.save_reference(lab.outsider, Citation(title="Theirs", authors=["Okafor, N."], year=2019))
    work()
    assert keys(lab, q="vocabulary naps") == ["p1"]
    for query, title in [
        ({"q": "naps"}, "Paper A"),
        ({"q": "okafor 2019"}, "睡眠研究"),
        ({"text": "ready"}, "Paper A"),
    ]:
        assert keys(lab, "library", "title", **query) == [title]


def test_text_with_more_words_than_a_row_holds_is_still_indexed(lab):
    words = " ".join(f"w{number}" for number in range(125_000))
    papers = [{"id": key, "title": "T", "abstract": words.replace("w", key)} for key in "uvw"]
    lab.load({"id": "big", "question": "Q?", "papers": papers})
    assert len(search.vector(words + words.replace("w", "v"))) <= search.MAX_BYTES
    assert keys(lab, q="u77") == ["big"]


def test_query_counts_do_not_grow(lab, url):
    browser = lab.browser(lab.curator)

    def counts():
        found = []
        pack = lab.pack()
        for path in [
            url("packs") + "?q=scale",
            url("library"),
            url("pack", pack),
            url("verify", pack),
            f"{API}/packs/",
        ]:
            browser.get(path)
            with CaptureQueriesContext(connection) as queries:
                assert browser.get(path).status_code == 200
            found.append(len(queries))
        return found

    lab.load(pack_record("twin"))
    library.save_reference(lab.curator, Citation(title="First"))
    before = counts()
    lab.load(*(pack_record(f"more{number}") for number in range(10)))
    added = [library.save_reference(lab.curator, Citation(title=f"Paper {number}")) for number in range(5)]
    library.add_to_pack(lab.curator, lab.pack(), added)
    assert all(now <= then + 1 for now, then in zip(counts(), before, strict=True))
