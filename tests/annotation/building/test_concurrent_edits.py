import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from annotation.actions import editing, library, pdfs
from annotation.formats.content import Evidence
from annotation.formats.files import InputFile
from annotation.library.identity import Citation
from annotation.models import Pdf
from tests.fixtures.html_forms import find_form
from tests.fixtures.team import PASSWORD, set_record

API = "/api/v1/projects/lab"


def open_form(team, member, path, button="Save"):
    return find_form(team.browser(member).get(path), button)


def get_content(team, key, pack="p1"):
    return team.pack(pack).subjects.get(key=key).content


@pytest.fixture
def reference(team):
    return library.save_reference(team.curator, Citation(title="Sleep and recall", venue="Journal"))


@pytest.fixture(params=["pack", "set", "subject", "reference"])
def editor(request, lab, url, reference):
    """The edit page's path, two of its text fields, and a function that reads the stored record."""
    lab.load(set_record())
    return {
        "pack": (url("pack-edit", lab.pack()), "question", "title", lambda: lab.pack().heading()),
        "set": (
            url("set-edit", lab.pack("s1")),
            "background",
            "title",
            lambda: lab.pack("s1").heading() | get_content(lab, "s1", "s1"),
        ),
        "subject": (
            url("subject-edit", lab.pack(), lab.item("c1").subject),
            "text",
            "scope",
            lambda: get_content(lab, "c1"),
        ),
        "reference": (
            url("reference-edit", reference),
            "title",
            "abstract",
            lambda: lab.project.references.values().get(),
        ),
    }[request.param]


def test_edit_form_merges_different_fields(lab, editor):
    path, first, second, read_record = editor
    expected = read_record() | {first: "Mine", second: "Theirs"}
    form = open_form(lab, lab.curator, path)
    open_form(lab, lab.admin, path).submit(**{second: "Theirs"})
    assert form.submit(**{first: "Mine"}).status_code == 302
    stored = read_record()
    assert all(stored[name] == expected[name] for name in expected.keys() - {"revision", "keys"})


@pytest.mark.slow
@pytest.mark.parametrize(("keeps_stored", "expected"), [(False, "My value"), (True, "Their value")])
def test_edit_form_conflict_retains_other_field_on_resubmit(lab, editor, keeps_stored, expected):
    path, first, second, read_record = editor
    form = open_form(lab, lab.curator, path)
    open_form(lab, lab.admin, path).submit(**{first: "Their value", second: "Only theirs"})
    response = form.submit(**{first: "My value"})
    assert response.context["form"].has_error(first, "conflict")
    assert "Their value" in response.text and "My value" in response.text
    assert read_record()[first] == "Their value"
    choice = {f"{first}-keep-stored": "on"} if keeps_stored else {}
    assert find_form(response, "Save").submit(**choice).status_code == 302
    assert (read_record()[first], read_record()[second]) == (expected, "Only theirs")


def test_set_form_merges_different_candidates(team, url):
    team.load(set_record())
    path = url("set-edit", team.pack("s1"))
    form = open_form(team, team.curator, path)
    true, first, second = form.values["candidate"]
    open_form(team, team.admin, path).submit(candidate=[true, "Theirs.", second, "Added."])
    form.submit(candidate=[true, first, "Mine."])
    candidates = get_content(team, "s1", "s1")["candidates"]
    assert [candidate["text"] for candidate in candidates] == [true, "Theirs.", "Mine.", "Added."]


def test_set_edit_conflicts_on_different_true_candidates(team, url):
    team.load(set_record())
    path = url("set-edit", team.pack("s1"))
    form = open_form(team, team.curator, path)
    open_form(team, team.admin, path).submit(true="1")
    assert form.submit(true="2").context["form"].has_error("candidates", "conflict")
    candidates = [each | {"is_gold": index == 2} for index, each in enumerate(set_record()["candidates"])]
    body = {"question": set_record()["question"], "content": {"candidates": candidates}, "revision": 1}
    response = team.api(team.curator).put(f"{API}/sets/{team.pack('s1').pk}/", body)
    assert response.json()["error"]["code"] == "stale"


def test_subject_form_merges_citation_with_removed_paper(lab, url):
    form = open_form(lab, lab.curator, url("subject-edit", lab.pack(), lab.item("c1").subject))
    editing.remove_subject(lab.admin, lab.pack(), lab.item("a").subject)
    assert form.submit(papers=["a", "b"]).status_code == 302
    assert get_content(lab, "c1")["papers"] == ["b"]


def test_subject_form_restores_removed_subject_only_after_notice(lab, url):
    subject = lab.item("c1").subject
    form = open_form(lab, lab.curator, url("subject-edit", lab.pack(), subject))
    editing.remove_subject(lab.admin, lab.pack(), subject)
    response = form.submit(text="Mine")
    assert lab.pack().subjects.get(key="c1").removed
    find_form(response, "Save and restore").submit()
    assert lab.item("c1").subject.content["text"] == "Mine"


def test_subject_api_merges_different_fields_and_reports_conflict(lab):
    api = lab.api(lab.curator)
    path = f"{API}/packs/{lab.pack().pk}/subjects/{lab.item('c1').subject_id}/"
    original = get_content(lab, "c1")
    for change in ({"scope": "Theirs", "papers": ["a", "b"]}, {"text": "Mine", "papers": []}):
        assert api.put(path, {"content": original | change, "revision": 1}).status_code == 200
    assert get_content(lab, "c1") == original | {"scope": "Theirs", "text": "Mine", "papers": ["b"]}
    error = api.put(path, {"content": original | {"scope": "Third"}, "revision": 1}).json()["error"]
    assert (error["code"], error["details"]) == ("stale", ['scope: stored "Theirs", submitted "Third"'])


def test_remove_subject_rejects_citation_added_after_confirmation_page(lab, url):
    paper = lab.item("a").subject
    form = open_form(lab, lab.curator, url("subject-remove", lab.pack(), paper), "Remove")
    editing.add_evidence(
        lab.admin, lab.pack(), lab.item("c2").subject, Evidence(paper="a", quote="New quote")
    )
    response = form.submit()
    assert "New quote" in response.text and len(get_content(lab, "c2")["evidence"]) == 1
    deletion = lab.api(lab.curator).delete(f"{API}/packs/{paper.pack_id}/subjects/{paper.pk}/?revision=1")
    assert deletion.json()["error"]["code"] == "stale"
    assert find_form(response, "Remove").submit().status_code == 302
    assert get_content(lab, "c2")["evidence"] == []


@pytest.mark.parametrize("change", ["details", "pdf"])
def test_remove_reference_rejects_change_after_confirmation_page(team, url, reference, change):
    form = open_form(team, team.curator, url("reference", reference), "Remove")
    if change == "pdf":
        pdfs.attach_pdf(team.admin, reference, InputFile("theirs.pdf", b"%PDF-theirs"))
    else:
        library.save_reference(team.admin, Citation(title="Renamed"), reference)
        assert team.api(team.curator).delete(f"{API}/library/{reference.pk}/?revision=1").status_code == 409
    form.submit()
    assert team.project.references.count() == 1
    open_form(team, team.curator, url("reference", reference), "Remove").submit()
    assert team.project.references.count() == 0


def test_pdf_forms_reject_pdf_replaced_after_page_load(team, url, reference):
    pdfs.attach_pdf(team.curator, reference, InputFile("first.pdf", b"%PDF-first"))
    response = team.browser(team.curator).get(url("reference", reference))
    pdfs.attach_pdf(team.admin, reference, InputFile("theirs.pdf", b"%PDF-theirs"))
    find_form(response, "Attach").submit(pdf=SimpleUploadedFile("mine.pdf", b"%PDF-mine"))
    find_form(response, "Remove the PDF").submit()
    assert Pdf.objects.get().name == "theirs.pdf"
    open_form(team, team.curator, url("reference", reference), "Remove the PDF").submit()
    assert not Pdf.objects.exists()


def test_back_navigation_does_not_restore_values_into_new_revision(lab, url, page, live_server, log_in):
    lab.load(set_record())
    path = url("set-edit", lab.pack("s1"))
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(live_server.url + path)
    page.get_by_label("Background").fill("My background")
    page.get_by_label("Candidate 2").fill("My candidate")
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    form = open_form(lab, lab.admin, path)
    true, _, last = form.values["candidate"]
    form.submit(background="Their background", candidate=[true, "Their candidate", last])
    page.go_back()
    expect(page.get_by_label("Background")).to_have_value("Their background")
    page.get_by_label("DOI").fill("10.1000/mine")
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    stored = get_content(lab, "s1", "s1")
    assert (stored["background"], stored["doi"]) == ("Their background", "10.1000/mine")
    assert stored["candidates"][1]["text"] == "Their candidate"

    # Unsaved text that a reload restores comes with its own baseline.
    page.goto(live_server.url + path)
    page.get_by_label("Background").fill("My draft")
    open_form(lab, lab.admin, path).submit(background="Their second background", title="Their title")
    page.reload()
    expect(page.get_by_label("Background")).to_have_value("My draft")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Their second background")
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    assert (get_content(lab, "s1", "s1")["background"], lab.pack("s1").title) == ("My draft", "Their title")

    page.goto(live_server.url + url("verify", lab.pack("s1")))
    for checkbox in page.get_by_role("checkbox").all():
        checkbox.check()
    page.locator("[name=note]").fill("Read.")
    with page.expect_navigation():
        page.get_by_role("link", name="History").click()
    open_form(lab, lab.admin, path).submit(title="Unread title")
    page.go_back()
    page.get_by_role("button", name="Sign revision").click()
    expect(page.get_by_role("alert")).to_contain_text("changed since you opened the checklist")
    assert lab.pack("s1").signed_by is None
