import re

import pytest
from playwright.sync_api import expect

from annotation.actions import pdfs
from annotation.formats.files import InputFile
from tests.fixtures.pdfs import STUDY
from tests.fixtures.team import PASSWORD

RIS = b"""TY  - JOUR\nTI  - Sleep and recall\nAU  - Okafor, N.\nPY  - 2021\nAB  - Sleep raised recall.\nER  -
TY  - JOUR\nTI  - Naps <script>at school</script>\nPY  - 2020\nER  -
"""
SELECT = """([from, to]) => {
  const place = (words) => {
    const pages = [...document.querySelectorAll("[data-page]")];
    const node = pages.find((p) => p.textContent.includes(words)).firstChild;
    return [node, node.data.indexOf(words)];
  };
  const [node, start] = place(to);
  getSelection().setBaseAndExtent(...place(from), node, start + to.length);
}"""


@pytest.fixture
def curator(page, live_server, team, log_in, read_in_process):
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/packs/")
    return page


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def test_a_pack_goes_from_a_bibliography_to_a_signature(curator, team, work, assert_accessible):
    page = curator

    def arrive(heading):
        expect(page.locator("h1")).to_contain_text(heading)
        page.wait_for_load_state()
        assert_accessible(page)

    follow(page, "Library")
    follow(page, "Import a bibliography")
    arrive("Import a bibliography")
    page.get_by_label("File").set_input_files({"name": "search.txt", "mimeType": "text/plain", "buffer": RIS})
    press(page, "Preview")
    arrive("Preview of search.txt")
    press(page, "Import")
    follow(page, "Sleep and recall")
    page.locator("[name=pdf]").set_input_files(
        {"name": "a.pdf", "mimeType": "application/pdf", "buffer": STUDY}
    )
    press(page, "Attach")
    expect(page.get_by_text("read once the paper is shortlisted")).to_be_visible()
    press(page, "Shortlist")
    expect(page.get_by_text("No worker is running")).to_be_visible()
    work()
    expect(page.get_by_text("Naps made no difference")).to_be_visible()
    arrive("Sleep and recall")

    follow(page, "Packs")
    follow(page, "New pack")
    page.get_by_label("Research question").fill("Does sleep help recall?")
    press(page, "Create")
    follow(page, "Add from the library")
    arrive("Choose papers")
    page.get_by_label("Tick every paper").check()
    press(page, "Add the ticked papers")
    for kind, picked in [
        ("claim", "Sleep and recall"),
        ("conclusion", "My claim"),
        ("gap", "My conclusion"),
        ("mismatch", "My conclusion"),
    ]:
        follow(page, f"Add a {kind}")
        arrive(f"New {kind}")
        page.get_by_label(picked).check()
        page.locator("[name=text]").fill(f"My {kind}")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".subject:target")).to_contain_text(picked)
    arrive("Does sleep help recall?")
    follow(page, "History")
    expect(page.get_by_text("added a mismatch")).to_be_visible()
    assert_accessible(page)

    follow(page, "Verification")
    arrive("Verification")
    follow(page, "Does sleep help recall?")
    expect(page.get_by_role("heading", name="1 finding")).to_be_visible()
    assert_accessible(page)
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_label("Why the findings can stay").fill("The second paper is only background.")
    press(page, "Sign revision")
    expect(page.locator(".lead")).to_contain_text("Signed by curator")
    assert team.project.items.filter(retired=False).count() == 6

    follow(page, "Packs")
    page.get_by_label("Search").fill("vocabulary")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("q=vocabulary"))
    expect(page.get_by_role("status")).to_contain_text("1 pack")
    arrive("Packs")


def test_a_selected_passage_becomes_evidence_and_is_shown_again(curator, lab, work, assert_accessible):
    page = curator
    pdfs.attach_paper_pdf(lab.curator, lab.item("a").subject, InputFile("a.pdf", STUDY))
    work()
    page.reload()
    follow(page, "Does scale help? (p1)")
    follow(page, "Read and quote")
    page.wait_for_load_state()
    page.evaluate(SELECT, ["the difference held", "Naps made no difference"])
    quote = "the difference held after adjusting for study time. Naps made no difference"
    expect(page.get_by_label("Passage")).to_have_value(quote)
    page.get_by_label("Scale helps in clinics.").check()
    press(page, "Attach the passage")
    expect(page.locator("mark")).to_have_count(2)
    assert_accessible(page)
    assert lab.item("c2").subject.content["evidence"] == [{"paper": "a", "quote": quote, "page": 1}]

    page.evaluate(SELECT, ["scored higher", "three benchmarks"])
    page.get_by_label("A new conclusion").check()
    page.get_by_label("The new conclusion").fill("Size matters.")
    press(page, "Attach the passage")
    expect(page.locator("mark")).to_have_text("scored higher on three benchmarks")

    follow(page, "Back to the pack")
    page.wait_for_load_state()
    follow(page, f"“{quote}”")
    expect(page.locator("dialog mark").last).to_have_text("Naps made no difference")
    expect(page.locator("dialog mark").first).to_be_in_viewport()
    assert_accessible(page)


def test_a_hypothesis_set_is_written_and_a_mistake_loses_nothing(curator, team, assert_accessible):
    page = curator
    follow(page, "Hypothesis sets")
    follow(page, "New set")
    page.get_by_label("Research question").fill("Why does bread rise?")
    press(page, "Add a candidate")
    page.get_by_label("Candidate 2").fill("Salt expands.")
    page.get_by_label("Candidate 5").fill("Yeast makes gas.")
    press(page, "Create")
    expect(page.get_by_role("alert")).to_contain_text("exactly one of the candidates must be true")
    assert_accessible(page)
    page.get_by_role("radio").last.check()
    press(page, "Create")
    expect(page.locator("li", has_text="Marked true")).to_contain_text("Yeast makes gas.")
    assert_accessible(page)
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Archive")
    press(page, "Restore")
    expect(page.locator(".lead")).to_contain_text("Needs a signature")
