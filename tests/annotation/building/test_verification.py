import pytest

from accounts.errors import Forbidden, Refused
from annotation.actions import editing, pdfs
from annotation.actions.labelling import Stale
from annotation.actions.verification import sign_pack
from annotation.formats.content import Heading, Kind
from annotation.formats.files import InputFile
from annotation.formats.records import PackRecord, SetRecord
from annotation.verification.checks import PACK_CHECKLIST, findings
from annotation.verification.rules import PaperFacts, check_pack
from tests.fixtures.pdfs import STUDY, pdf
from tests.fixtures.team import pack_record, set_record

API = "/api/v1/projects/lab"
READ = PaperFacts(pages=["On MMLU, GPT4 was the ﬁrst to im-\nprove."])


def check(record, **facts):
    contents = {(kind, each.id): each.content(kind) for kind, each in record.subjects()}
    return [(str(each.rule), each.key) for each in check_pack("Q?", contents, {"a": READ, "b": READ} | facts)]


def with_conclusion(**fields):
    return PackRecord(**pack_record(conclusions=[{"id": "c", "text": "It helps.", "papers": ["a"]} | fields]))


def sign(lab, member=None, **options):
    defaults = {"revision": lab.pack().revision, "checked": PACK_CHECKLIST, "note": "Abstracts suffice."}
    return sign_pack(member or lab.curator, lab.pack(), **defaults | options)


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        ({}, None),
        ({"papers": []}, "unsupported"),
        ({"evidence": [{"paper": "a", "quote": "the first to improve"}]}, None),
        ({"evidence": [{"paper": "a", "quote": "larger models scored higher"}]}, None),
        ({"evidence": [{"paper": "b", "quote": "larger models scored higher"}]}, "quotation_not_found"),
        ({"text": "GPT-4 leads on MMLU."}, None),
        ({"text": "GPT-4 leads on HumanEval."}, "foreign_wording"),
    ],
)
def test_rules_on_conclusions(fields, rule):
    assert check(with_conclusion(**fields)) == ([(rule, "c")] if rule else [])


@pytest.mark.parametrize(
    ("facts", "rule"),
    [
        (PaperFacts(), "missing_pdf"),
        (PaperFacts(["We trained a model."], role="aggregated_evidence"), "doubtful_role"),
        (PaperFacts(["We pooled twelve trials."], role="aggregated_evidence"), None),
        (PaperFacts(["x"], role="other", roles_elsewhere={"p2": "empirical_method"}), "inconsistent_role"),
        (PaperFacts(["x"], role="other", roles_elsewhere={"p2": "other"}), None),
    ],
)
def test_rules_on_papers(facts, rule):
    assert check(with_conclusion(), b=facts) == ([(rule, "b")] if rule else [])


def test_rules_on_empty_packs_and_on_sets():
    assert check(PackRecord(id="p", question="Q?")) == [("empty", "")] * 2
    assert check(SetRecord(**set_record())) == []
    candidates = [{"text": "Yeast.", "is_gold": True}, {"text": "Salt expands."}, {"text": "salt expands"}]
    assert check(SetRecord(**set_record(candidates=candidates))) == [
        ("repeated", "s1"),
        ("telling_length", "s1"),
    ]


def test_roles_are_compared_across_packs_but_never_for_someone_blind(lab):
    blind = lab.add("dee", "curator", labels=True)
    lab.load(pack_record("p2"))
    for member in (lab.ann, lab.bob):
        lab.label(member, b="aggregated_evidence")
        lab.label(member, "p2", b="other")
    about_roles = [each.message for each in findings(lab.curator, lab.pack()) if "role" in each.rule]
    assert len(about_roles) == 2 and "aggregated evidence here, but other in p2" in about_roles[1]
    seen = lab.api(blind).get(f"{API}/verification/{lab.pack().pk}/").json()
    assert {each["rule"] for each in seen["findings"]} == {"missing_pdf"} and seen["hidden"] == 5
    sign(lab, note="The aggregated role is right.")
    assert "aggregated" not in lab.browser(blind).get(f"/projects/lab/verification/{lab.pack().pk}/").text


def test_signing_needs_a_person_the_revision_every_tick_and_a_reason(lab):
    model = lab.add("drafter", "curator")
    model.kind = "model"
    for member in (model, lab.ann):
        with pytest.raises(Forbidden):
            sign(lab, member)
    with pytest.raises(Stale):
        sign(lab, revision=0)
    with pytest.raises(Refused, match="Tick every statement"):
        sign(lab, checked=["papers"])
    with pytest.raises(Refused, match="2 findings"):
        sign(lab, note=" ")
    assert lab.pack().signed_by is None
    assert sign(lab).at == lab.pack().signed_at and lab.pack().signed_by == lab.curator


def test_an_edit_or_another_pdf_voids_the_signature_and_a_repeat_does_not(lab):
    paper = lab.item("a").subject

    def voids(change):
        sign(lab)
        change()
        return lab.pack().signed_by is None

    def attach(data):
        return lambda: pdfs.attach_paper_pdf(lab.curator, paper, InputFile("a.pdf", data))

    def retitle():
        editing.edit_heading(lab.curator, lab.pack(), Heading(question=lab.pack().question, title="T"))

    changes = [retitle, retitle, attach(STUDY), attach(STUDY), attach(pdf(["Other"]))]
    assert list(map(voids, changes)) == [True, False, True, False, True]
    assert voids(lambda: pdfs.remove_pdf(lab.curator, paper.reference))
    assert not lab.project.items.filter(outdated=True)
    assert voids(
        lambda: editing.remove_subject(lab.curator, lab.pack(), lab.pack().subjects.get(kind=Kind.GAP))
    )


def test_packs_built_here_wait_until_they_are_signed(lab, url):
    api, browser = lab.api(lab.curator), lab.browser(lab.curator)
    pack = editing.create_pack(lab.curator, Heading(question="New?"))
    assert [each["key"] for each in api.get(f"{API}/verification/").json()["results"]] == ["pack-1"]
    editing.edit_heading(lab.admin, pack, Heading(question="Newer?"))
    body = {"revision": 1, "checked": list(PACK_CHECKLIST), "note": "My reasons."}
    page = browser.post(url("verify", pack), body).text
    assert "<ins>Newer?</ins>" in page and "My reasons." in page and " checked>" not in page
    assert api.post(f"{API}/verification/{pack.pk}/", body | {"revision": 2}).json()["signer"] == "curator"
    assert "Nothing waits" in browser.get(url("verification")).text
