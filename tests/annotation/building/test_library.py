import datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from accounts.errors import Conflict, Refused, TooLarge
from accounts.queues import heartbeat
from annotation import tasks
from annotation.actions import library, pdfs
from annotation.actions.labelling import take_pack
from annotation.formats.files import InputFile
from annotation.library.identity import Citation
from annotation.library.pdf_text import extract
from annotation.library.texts import full_texts, papers_with_text
from annotation.models import Pdf
from tests.fixtures.pdfs import STUDY, pdf
from tests.fixtures.team import pack_record

API = "/api/v1/projects/lab"
TITLE = "Sleep improves the recall of vocabulary"
FILE = InputFile("study.pdf", STUDY)
LONG_AGO = timezone.now() - datetime.timedelta(hours=1)

pytestmark = pytest.mark.usefixtures("read_in_process")


@pytest.fixture
def paper(team):
    return library.save_reference(team.curator, Citation(title=TITLE, year=2021))


def state(reference):
    reference.refresh_from_db()
    return reference.text_state


def attach_and_shortlist(team, paper):
    pdfs.attach_pdf(team.curator, paper, FILE)
    library.shortlist(team.curator, team.project.references.all())


def test_an_import_is_previewed_merged_and_repeatable(team, paper):
    def send(**options):
        rows = f"Title,Year,DOI\n{TITLE}.,2021,10.1000/a\n睡眠与记忆,2020,\n睡眠与记忆,2020,\n"
        body = {"file": SimpleUploadedFile("papers.csv", rows.encode()), **options}
        summary = team.api(team.curator).post(f"{API}/library/import/", body, format="multipart").json()
        return [summary[name] for name in ("new", "known", "repeated", "completed")]

    assert send(preview=True) == [1, 1, 1, 1] and team.project.references.count() == 1
    assert send() == [1, 1, 1, 1]
    assert send() == [0, 3, 0, 0]
    stored = team.api(team.curator).get(f"{API}/library/").json()["results"]
    assert [(each["title"], each["doi"]) for each in stored] == [(TITLE, "10.1000/a"), ("睡眠与记忆", "")]


def test_papers_are_added_edited_and_removed_through_the_api(team, paper):
    api, one = team.api(team.curator), f"{API}/library/{paper.pk}/"
    assert api.post(f"{API}/library/", {"title": TITLE, "year": 2021}).status_code == 409
    assert api.put(one, {"title": "Renamed", "revision": 1}).json()["revision"] == 2
    assert api.put(one, {"title": "Stale", "revision": 1}).json()["error"]["code"] == "stale"
    assert api.post(f"{API}/library/shortlist/", {"papers": [paper.pk]}).json() == {"changed": 1}
    assert api.post(f"{API}/library/shortlist/", {"papers": [0]}).status_code == 400
    assert api.delete(one).status_code == 204 and api.get(one).status_code == 404


def test_only_shortlisted_pdfs_are_read(team, paper, work):
    pdfs.attach_pdf(team.curator, paper, FILE)
    Pdf.objects.update(sent_at=LONG_AGO)
    tasks.sweep()
    work()
    assert state(paper) == "unread"
    library.shortlist(team.curator, team.project.references.all())
    work()
    assert state(paper) == "ready"
    found = team.api(team.curator).get(f"{API}/library/{paper.pk}/text/", {"quote": "naps made"}).json()
    assert found["found"] == [{"page": 2, "start": 0, "end": 9}]


def test_the_sweep_recovers_a_lost_message(team, paper, work, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tasks.extract, "apply_async", lambda *args, **options: None)
        attach_and_shortlist(team, paper)
        work()
    assert state(paper) == "unread"
    Pdf.objects.update(sent_at=LONG_AGO)
    tasks.sweep()
    work()
    assert state(paper) == "ready"


def test_a_pdf_that_keeps_killing_the_worker_ends_as_a_failure_and_can_be_retried(team, paper, monkeypatch):
    def die(data):
        raise SystemExit

    attach_and_shortlist(team, paper)
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "read_pdf", die)
        for _ in range(tasks.MAX_ATTEMPTS):
            with pytest.raises(SystemExit):
                tasks.extract(paper.pk)
            tasks.extract(paper.pk)  # A repeated message finds the lease taken.
            Pdf.objects.update(lease_until=LONG_AGO)
        tasks.extract(paper.pk)
    assert state(paper) == "failed" and "The worker died 3 times" in paper.text_note
    pdfs.attach_pdf(team.curator, paper, FILE)
    tasks.extract(paper.pk)
    assert state(paper) == "ready"


def test_a_late_worker_does_not_write_the_text_of_a_replaced_pdf(team, paper, monkeypatch):
    def replaced_meanwhile(data):
        pdfs.attach_pdf(team.curator, paper, InputFile("new.pdf", pdf(["New text"])))
        return extract(data)

    attach_and_shortlist(team, paper)
    monkeypatch.setattr(tasks, "read_pdf", replaced_meanwhile)
    tasks.extract(paper.pk)
    assert (state(paper), Pdf.objects.get().pages) == ("unread", [])


def test_pages_say_that_no_worker_is_running(team, paper, url):
    attach_and_shortlist(team, paper)
    browser = team.browser(team.curator)
    assert "No worker is running" in browser.get(url("library")).text
    assert browser.get(url("reference-progress", paper)).json() == {"waiting": True, "no_worker": True}
    heartbeat("worker", ["default"])
    assert "No worker is running" not in browser.get(url("library")).text


def test_what_is_not_a_pdf_or_is_too_large_is_refused(team, paper, monkeypatch):
    with pytest.raises(Refused, match="not a PDF"):
        pdfs.attach_pdf(team.curator, paper, InputFile("paper.pdf", b"<html>Log in</html>"))
    monkeypatch.setattr(pdfs, "MAX_PDF_BYTES", 100)
    with pytest.raises(TooLarge):
        pdfs.attach_pdf(team.curator, paper, FILE)
    assert state(paper) == "no_pdf"


def test_adding_to_a_pack_copies_once_and_shortlists(lab, paper):
    for _ in range(2):
        pack = (
            lab.api(lab.curator).post(f"{API}/packs/{lab.pack().pk}/papers/", {"papers": [paper.pk]}).json()
        )
    copies = [each for each in pack["subjects"] if each["reference"] == paper.pk]
    assert [each["content"]["title"] for each in copies] == [TITLE] and lab.item("paper-1")
    with pytest.raises(Conflict, match="stays on the shortlist"):
        library.shortlist(lab.curator, lab.project.references.all(), listed=False)
    with pytest.raises(Conflict, match="in a pack"):
        library.remove_reference(lab.curator, paper)


def test_one_pdf_serves_every_pack_that_has_the_paper(team, work):
    def record(key):
        return {
            "id": key,
            "question": "Q?",
            "papers": [{"id": "x", "title": TITLE}, {"id": "y", "title": "Else"}],
        }

    team.load(record("p1"), record("p2"))
    pdfs.attach_paper_pdf(team.curator, team.item("x").subject, FILE)
    team.load(record("p3"))
    work()
    texts = full_texts(team.project.packs.values_list("pk", flat=True))
    assert [list(papers) for papers in texts.values()] == [["x"]] * 3
    assert papers_with_text(team.pack("p2")) == {team.item("x", "p2").subject_id}


def test_a_paper_is_read_by_curators_and_by_those_handed_its_pack(lab, work, url):
    paper = lab.item("a").subject
    pdfs.attach_paper_pdf(lab.curator, paper, FILE)
    work()
    lab.label(lab.bob)
    take_pack(lab.ann, lab.pack())
    for member, status in [
        (lab.curator, 200),
        (lab.ann, 200),
        (lab.bob, 200),
        (lab.cat, 403),
        (lab.outsider, 404),
    ]:
        for part in ("text", "pdf"):
            assert lab.browser(member).get(url(f"paper-{part}", paper.pack, paper)).status_code == status
            assert (
                lab.api(member).get(f"{API}/packs/{paper.pack_id}/papers/{paper.pk}/{part}/").status_code
                == status
            )
    lab.load(pack_record("p2"))
    browser = lab.browser(lab.ann)
    assert browser.get(url("paper-text", paper.pack, lab.item("a", "p2").subject)).status_code == 404
    assert browser.get(url("paper-pdf", paper.pack, paper)).content == STUDY
    text = url("paper-text", paper.pack, paper)
    assert "<mark>recall of vocabulary</mark>" in browser.get(text, {"quote": "Recall of vocab- ulary"}).text
    assert "not in the text below: “&lt;b&gt;”" in browser.get(text, {"quote": "<b>"}).text
