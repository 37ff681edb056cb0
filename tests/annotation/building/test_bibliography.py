import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accounts.errors import Refused
from annotation.formats.bibliography import read_bibliography
from annotation.formats.bibliography.spreadsheet import split_authors
from annotation.formats.files import InputFile
from annotation.library.identity import Catalogue, Citation, Identity

PAPER = Citation(
    title="Sleep & recall in Zürich",
    authors=["Müller, Anna", "李, 明"],
    year=2021,
    venue="Journal of Rest",
    doi="10.1000/rest_1",
    pmid="123",
    url="https://pubmed.ncbi.nlm.nih.gov/123/",
    abstract="Recall rose by 20% (p < 0.05).",
)
EXPORTS = {
    "RIS": f"""Provider: a database

TY  - JOUR
T1  - Sleep &amp; recall
in Zürich
AU  - Müller, Anna
AU  - 李, 明
PY  - 2021/03/01/
JO  - Journal of Rest
DO  - https://doi.org/10.1000/rest_1
AN  - 123
DB  - PubMed
UR  - {PAPER.url}
N2  - Recall rose by 20% (<i>p</i> < 0.05).
ER  -
""",
    "MEDLINE": """PMID- 123
DP  - 2021 Mar
TI  - Sleep & recall
      in Zürich
LID - 10.1000/rest_1 [doi]
AB  - Recall rose by 20% (p < 0.05).
FAU - Müller, Anna
AU  - Müller A
FAU - 李, 明
JT  - Journal of Rest
""",
    "BibTeX": r"""@string{rest = "Journal of Rest"}
@Article{key, Title = {{Sleep} \& recall in {Z}\"urich}, author = "M{\"u}ller, Anna and 李, 明 and others",
  journal = rest, year = 2021, doi = {10.1000/rest\_1}, pmid = {123},
  url = {https://pubmed.ncbi.nlm.nih.gov/123/}, abstract = {Recall rose by 20% ($p$ {\textless} 0.05).}}
""",
    "CSL-JSON": json.dumps(
        [
            {
                "title": PAPER.title,
                "author": [{"family": "Müller", "given": "Anna"}, {"literal": "李, 明"}],
                "issued": {"date-parts": [["2021", 3]]},
                "container-title": [PAPER.venue],
                "DOI": PAPER.doi,
                "note": "PMID: 123",
                "URL": PAPER.url,
                "abstract": PAPER.abstract,
            }
        ]
    ),
    "CSV": "Authors,Article Title,Year,Source title,DOI,PubMed ID,Link,Abstract\n"
    f'"Müller, Anna; 李, 明; ",{PAPER.title},2021.0,{PAPER.venue},{PAPER.doi},'
    f"123,{PAPER.url},{PAPER.abstract}\n",
}


def read(text):
    return read_bibliography(InputFile("export.txt", text.encode()))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", EXPORTS)
def test_every_format_gives_the_same_paper(name, newline):
    found = read("\ufeff" + EXPORTS[name].replace("\n", newline))
    assert (found.format, found.citations) == (name, [PAPER])


def test_published_exports_give_their_counts_and_only_true_duplicates_merge(shared):
    catalogue, counts = Catalogue(), {}
    for path in (shared / "bibliographies").iterdir():
        citations = read_bibliography(InputFile.open(path)).citations
        counts[path.name] = len(citations)
        for citation in citations:
            catalogue.add(citation, Identity(citation))
    tens = dict.fromkeys(["googlescholar.csv", "scopus.ris", "zotero.csv", "zotero.ris"], 10)
    assert counts == tens | {"pubmed.ris": 50, "zotero_betterbibtex.csl.json": 26}
    assert len(catalogue.citations) == 106  # The two Zotero files hold the same ten.


def test_bibtex_entries_that_share_a_key_are_both_kept():
    found = read("@article{a, title={One}}\n@article{a, title={Two}, author={Nov\\'ak, J}}")
    assert [(each.title, each.authors) for each in found.citations] == [("One", []), ("Two", ["Novák, J"])]


def test_a_record_without_a_title_is_named():
    found = read("TY  - JOUR\nTI  - One\nER  - \nTY  - JOUR\nAU  - Nobody\nER  - \n")
    assert (len(found.citations), found.untitled) == (1, ["export.txt, line 4"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TY  - JOUR\nTI  - a\0b\nER  - ", "line 1, field title: holds a NUL"),
        ('[{"title": "a\\ud800"}]', "row 1, field title: holds a broken character"),
        ("TY  - JOUR\nTI  - Cut sho", "cut short"),
        ("@article{a, title={Open\n@article{b, title={B}}", "line 1: this entry is not valid BibTeX"),
        ("name,age\nAnn,3", "nor a table with a column “Title”"),
        ("[{}, 3]", "should be an object"),
        ("", "is empty"),
    ],
)
def test_bad_input_is_refused_with_its_place(text, message):
    with pytest.raises(Refused) as refusal:
        read(text)
    assert message in " ".join([str(refusal.value), *refusal.value.details])


@given(
    st.sampled_from(list(EXPORTS.values())), st.integers(0, 400), st.text('{}\\"@$,-\n\0[]1a ', max_size=6)
)
def test_a_damaged_export_is_read_or_refused(text, at, junk):
    try:
        assert read(text[:at] + junk + text[at + 3 :]).citations
    except Refused as refusal:
        assert str(refusal)


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Lee, Ann", ["Lee, Ann"]),
        ("Lee A, Roy BC", ["Lee A", "Roy BC"]),
        ("Lee, A., Roy, B.C.", ["Lee, A.", "Roy, B.C."]),
        ("Lee, A. and Roy, B.", ["Lee, A.", "Roy, B."]),
    ],
)
def test_authors_in_one_cell(cell, names):
    assert split_authors(cell) == names


LONG = "Sleep improves the recall of vocabulary in students"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"doi": "10.1000/A"}, {"doi": "doi:10.1000/a", "title": "A translated title", "year": 2020}, True),
        ({"pmid": "7"}, {"pmid": "7", "title": "Other"}, True),
        ({"doi": "10.1000/a"}, {"title": LONG.upper() + "."}, True),
        ({"authors": ["Müller, A."]}, {"authors": ["Anna Muller"]}, True),
        ({"title": "睡眠改善学生的词汇记忆"}, {"title": "睡眠改善学生的词汇记忆。"}, True),
        ({"title": "睡眠改善学生的词汇记忆"}, {"title": "运动改善学生的词汇记忆"}, False),
        ({"doi": "10.1000/a"}, {"doi": "10.1000/b"}, False),
        ({"pmid": "7"}, {"pmid": "8"}, False),
        ({}, {"year": 2020}, False),
        ({}, {"title": LONG + ": part 2"}, False),
        ({"authors": ["Lee, A."]}, {"authors": ["Roy, A."]}, False),
        ({"title": "Editorial", "venue": "Cell"}, {"title": "Editorial", "venue": "Brain"}, False),
        (
            {"doi": "10.1000/s", "authors": ["Lee"]},
            {"doi": "10.1000/s", "authors": ["Roy"], "title": "P2"},
            False,
        ),
    ],
)
def test_duplicates_merge_and_different_papers_do_not(one, other, same):
    catalogue = Catalogue()
    citations = [Citation(**{"title": LONG, "year": 2021, **fields}) for fields in (one, other)]
    assert len({catalogue.add(each, Identity(each)) for each in citations}) == (1 if same else 2)


@given(
    st.lists(
        st.builds(
            Citation,
            title=st.sampled_from([LONG, "Editorial"]),
            doi=st.sampled_from(["", "10.1000/a", "10.1000/b"]),
            pmid=st.sampled_from(["", "1", "2"]),
            year=st.sampled_from([None, 2020]),
        ),
        max_size=8,
    )
)
def test_no_identifier_is_lost_and_a_second_import_adds_nothing(citations):
    catalogue = Catalogue()
    for citation in citations:
        catalogue.add(citation, Identity(citation))
    for field in ("doi", "pmid"):
        assert {getattr(each, field) for each in catalogue.citations} | {""} >= {
            getattr(each, field) for each in citations
        }
    again = Catalogue(catalogue.citations)
    for citation in citations:
        again.add(citation, Identity(citation))
    assert len(again.citations) == len(catalogue.citations)


@pytest.mark.parametrize("foot", ["Total,,", "TOTAL:,4041,", "Grand total (2),,", "合计,2,", "---,,"])
def test_a_row_of_totals_is_no_paper(foot):
    text = f"Title,Year,Authors\nTotal recall,2020,\nTotal,2021,Lee A\n{foot}"
    found = read_bibliography(InputFile("papers.csv", text.encode()))
    assert [each.title for each in found.citations] == ["Total recall", "Total"]


def test_a_comment_inside_a_bibtex_entry_hides_no_field():
    entry = b"@article{a,\n  title = {Sleep}, % checked\n  year = {2021}\n}"
    assert read_bibliography(InputFile("a.bib", entry)).citations[0].year == 2021
