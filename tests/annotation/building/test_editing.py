import pytest

from annotation.actions import editing, labelling
from annotation.actions.adjudication import accept_agreed
from annotation.formats.content import Conclusion, Kind
from annotation.models import Label
from tests.fixtures.team import pack_record, set_record

API = "/api/v1/projects/lab"


def content(lab, key):
    return lab.pack().subjects.get(key=key).content


def test_a_pack_is_built_and_edited_through_the_api(team):
    api = team.api(team.curator)
    pack = api.post(f"{API}/packs/", {"question": "问题?"}).json()
    one = f"{API}/packs/{pack['id']}/"
    paper = {"kind": "paper", "key": "a", "content": {"title": "A"}}
    assert api.post(f"{one}subjects/", paper).json()["id"] == api.post(f"{one}subjects/", paper).json()["id"]
    assert api.post(f"{one}subjects/", paper | {"content": {"title": "B"}}).status_code == 409
    broken = {"kind": "conclusion", "content": {"text": "C", "papers": ["nowhere"]}}
    assert "names the paper 'nowhere'" in api.post(f"{one}subjects/", broken).json()["error"]["details"][0]
    conclusion = api.post(f"{one}subjects/", {"kind": "conclusion", "content": {"text": "C"}}).json()
    subject = f"{one}subjects/{conclusion['id']}/"
    pack = api.post(f"{subject}evidence/", {"paper": "a", "quote": "So."}).json()
    assert pack["subjects"][1]["content"]["papers"] == ["a"]
    assert api.put(one, {"question": "New?", "revision": 1}).json()["question"] == "New?"
    assert api.put(one, {"question": "Newer?", "revision": 1}).json()["error"]["code"] == "stale"
    assert api.delete(f"{subject}?revision={pack['revision']}").status_code == 204
    listed = api.get(f"{API}/packs/")
    assert "问题" not in listed.text and listed.json()["results"] == [api.get(one).json()]
    history = api.get(f"{one}history/")
    assert history.json()["count"] == 6 and "问题" in history.text
    assert api.put(f"{one}archived/", {"archived": True}).json()["archived"]
    assert api.put(one, {"question": "Q?", "revision": 6}).status_code == 409


def test_a_set_is_built_and_edited_through_the_api(team):
    api = team.api(team.curator)
    body = {"question": "Why?", "content": {"candidates": set_record()["candidates"]}}
    made = api.post(f"{API}/sets/", body).json()
    body["content"]["background"] = "Dough."
    edited = api.put(f"{API}/sets/{made['id']}/", body | {"revision": made["revision"]}).json()
    assert edited["subjects"][0]["content"]["background"] == "Dough."
    assert api.get(f"{API}/sets/").json()["count"] == 1 and api.get(f"{API}/packs/").json()["count"] == 0


@pytest.mark.parametrize(
    "body",
    [
        [],
        {"kind": "paper", "content": {"title": "a\0"}},
        {"kind": "hypothesis_set", "content": {}},
        {"kind": 3},
    ],
)
def test_bad_bodies_are_refused(lab, body):
    assert lab.api(lab.curator).post(f"{API}/packs/{lab.pack().pk}/subjects/", body).status_code == 400


def test_an_edit_that_reopens_labels_asks_first(lab, url):
    lab.label(lab.ann), lab.label(lab.bob), accept_agreed(lab.curator)
    paper, browser = lab.item("a").subject, lab.browser(lab.curator)
    form = {"title": "Paper A", "abstract": "Retracted.", "revision": 1}
    page = browser.post(url("subject-edit", paper.pack, paper), form).text
    assert "reopens 4 labels and 2 gold decisions" in page and "Retracted." in page
    body = {"content": {"title": "New"}, "revision": 1}
    refusal = lab.api(lab.curator).put(f"{API}/packs/{paper.pack_id}/subjects/{paper.pk}/", body)
    assert refusal.json()["error"]["code"] == "reopens"
    assert lab.pack().revision == 1 and lab.item("c1").gold
    browser.post(url("subject-edit", paper.pack, paper), form | {"reopen": ""})
    assert not lab.item("c1").gold and lab.item("c2").gold and Label.objects.count() == 10


def test_saving_an_untouched_form_changes_nothing(team, url):
    paper = {
        "id": "a",
        "title": "Two\nlines ",
        "authors": ["Lee; A."],
        "doi": "doi:10.1000/a",
        "abstract": " x\ny\n",
    }
    conclusion = {"id": "c", "text": "C", "papers": ["b", "a"], "evidence": [{"paper": "a", "quote": "x"}]}
    team.load(pack_record(papers=[paper, {"id": "b", "title": "B"}], conclusions=[conclusion]))
    forms = {
        "a": {"title": "Twolines ", "authors": "Lee; A.", "doi": "doi:10.1000/a", "abstract": " x\r\ny\r\n"},
        "c": {"text": "C", "papers": ["a", "b"]},
    }
    for key, form in forms.items():
        page = url("subject-edit", team.pack(), team.item(key).subject)
        assert team.browser(team.curator).post(page, form | {"revision": 1}).status_code == 302
    assert team.pack().revision == 1


def test_edit_without_baseline_conflicts_on_stale_revision(lab, url):
    editing.save_subject(
        lab.admin, lab.pack(), Kind.CONCLUSION, Conclusion(text="Scale hurts on benchmarks."), key="c1"
    )
    browser = lab.browser(lab.curator)
    first = url("subject-edit", lab.pack(), lab.item("c1").subject)
    page = browser.post(first, {"text": "Mine <b>", "revision": 1}).text
    assert "Mine &lt;b&gt;" in page and "Scale hurts on benchmarks." in page
    assert 'name="revision" value="2"' in page and content(lab, "c1")["text"].startswith("Scale hurts")
    browser.post(first, {"text": "Mine", "revision": 2})
    history = browser.get(url("pack-history", lab.pack())).text
    assert (
        "<strong>curator</strong> edited the conclusion “Mine”" in history and "<del>Paper A</del>" in history
    )


def test_removing_a_paper_takes_its_citations_and_passages(lab, url):
    cited = Conclusion(text="C", papers=["a", "b"], evidence=[{"paper": key, "quote": "x"} for key in "ab"])
    editing.save_subject(lab.curator, lab.pack(), Kind.CONCLUSION, cited, key="c1")
    lab.browser(lab.curator).post(url("subject-remove", lab.pack(), lab.item("a").subject), {"revision": 2})
    assert content(lab, "c1")["papers"] == [each["paper"] for each in content(lab, "c1")["evidence"]] == ["b"]
    assert not lab.project.items.filter(subject__key="a", retired=False)


@pytest.fixture
def proposal(lab):
    labelling.take_pack(lab.ann, lab.pack())
    proposal = labelling.propose_gap(lab.ann, lab.pack(), "Nothing on children.")
    lab.label(lab.ann, c2="weak"), lab.label(lab.bob, c2="weak"), accept_agreed(lab.curator)
    return proposal


def test_a_curator_who_may_yet_label_sees_no_gold_state_or_proposal(lab, proposal, url):
    page = lab.browser(lab.curator).get(url("pack", lab.pack())).text
    assert "Weak (gold)" in page and "Nothing on children." in page and url("item", lab.item("c2")) in page
    blind = lab.add("dee", "curator", labels=True)
    lab.project.packs.get().exposures.filter(member=blind).delete()
    for _ in range(2):
        page = lab.browser(blind).get(url("pack", lab.pack())).text
        assert not any(word in page for word in ("Weak", "(gold)", "children", "settled"))
        assert lab.api(blind).get(f"{API}/packs/{lab.pack().pk}/proposals/").json()["count"] == 0
        assert (
            lab.browser(blind).post(url("proposal", lab.pack(), proposal), {"decline": ""}).status_code == 404
        )
        editing.archive_pack(lab.curator, lab.pack(), archived=True)


def test_a_proposal_is_accepted_once_in_the_curators_words(lab, proposal, url):
    form = {"text": "No study of children.", "type": "external_validation", "severity": "high"}
    lab.browser(lab.curator).post(url("proposal", lab.pack(), proposal), form)
    assert content(lab, "gap-1")["text"] == "No study of children." and lab.item("gap-1").subject.origin
    again = lab.api(lab.curator).put(
        f"{API}/packs/{lab.pack().pk}/proposals/{proposal.pk}/", {"accept": False}
    )
    assert again.status_code == 409


def test_a_proposal_is_declined(lab, proposal, url):
    page = lab.browser(lab.curator).post(url("proposal", lab.pack(), proposal), {"decline": ""}, follow=True)
    assert "children" not in page.text and lab.pack().revision == 1
