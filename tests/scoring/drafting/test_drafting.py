import json
import threading

import pytest
from django.db import connection

from accounts.errors import Conflict, Refused
from annotation.actions import editing
from annotation.actions.pdfs import attach_paper_pdf
from annotation.actions.verification import sign_pack
from annotation.formats.content import Conclusion, Heading, Kind
from annotation.formats.files import InputFile
from annotation.models import Pdf, Reference
from annotation.verification.checks import checklist, waiting
from goldpack.cli import main
from scoring.actions.drafts import Decided, Outdated, accept_draft, reject_draft
from scoring.drafting.review import review
from tests.fixtures.pdfs import pdf
from tests.fixtures.team import pack_record
from tests.scoring.drafting.conftest import conclusion

API, PAGES = "/api/v1/projects/lab", "/projects/lab"


def give_text(team, sent_tasks, *pages):
    attach_paper_pdf(team.curator, team.pack().subjects.get(key="a"), InputFile("a.pdf", pdf("Text")))
    sent_tasks.clear()
    Pdf.objects.update(pages=list(pages))
    Reference.objects.update(text_state="ready")


def flags(team, key="p1"):
    drafts = review(team.curator, team.pack(key)).drafts
    return [(draft.part, sorted(flag.rule for flag in draft.flags)) for draft in drafts if draft.flags]


def test_accepted_drafts_need_a_signature_and_keep_their_origin_in_the_release(
    loaded, draft, model, publish, sent_tasks
):
    team = loaded
    give_text(team, sent_tasks, "Paper A. Ada Byron, 2021.", "Accuracy rose by <b>nine</b> points.")
    model.conclusions = [conclusion(quote="rose by &lt;b>nine&lt;/b> points")]
    run = draft(sets=["s1"])
    made = {"heading": 1, "details": 1, "role": 2, "conclusion": 1, "gap": 1, "candidate": 2}
    assert run.report["drafts"] == made
    assert (team.pack().title, list(waiting(team.project))) == ("", [])
    assert flags(team) == [("details", ["quotation_not_found"])]

    edits = {"details": {"authors": ["Ada Byron"]}, "gap": {"severity": "low"}}
    for each in run.drafts.order_by("pk"):
        accept_draft(team.curator, each, edits.get(each.part))
    assert not team.project.items.exclude(gold=None, state="open").exists()
    assert {pack.key for pack in waiting(team.project)} == {"p1", "s1"}
    team.label(team.ann)
    team.label(team.bob)
    team.api(team.curator).post(f"{API}/items/accept/", {})
    for pack in waiting(team.project):
        sign_pack(team.curator, pack, revision=pack.revision, checked=checklist(pack), note="Read.")

    release = publish(hidden=True, dev_percent=0)
    document = release.content()
    [pack], [hypotheses] = document.packs, document.hypothesis_sets
    by = "model-drafted (test-model, prompt draft_{}/v1), {}".format
    assert (pack.title, pack.origin) == ("Scale", "discipline, title " + by("heading", "accepted as drafted"))
    assert (pack.papers[0].authors, pack.papers[0].year, pack.papers[0].doi) == (["Ada Byron"], 2021, "")
    assert pack.papers[0].origin == "authors, year " + by("details", "edited before acceptance")
    assert pack.conclusions[-1].origin == by("conclusions", "accepted as drafted")
    assert pack.conclusions[-1].evidence[0].page == 2
    assert pack.conclusions[-1].gold["strength"].label == "moderate"  # The people's; the model said weak.
    assert (pack.gaps[-1].severity, pack.gaps[-1].origin) == ("low", by("gaps", "edited before acceptance"))
    assert hypotheses.origin == "some candidates " + by("candidates", "accepted as drafted")
    assert len(hypotheses.candidates) == 5
    public = team.api(team.evaluator).get(f"{API}/releases/{release.pk}/file/").getvalue()
    assert b"Gluten" in public and b"model-drafted" not in public


def test_the_clean_up_pass_raises_the_five_flags(team, draft, model):
    team.load(pack_record(), pack_record("p2"))
    draft(packs=["p2"], conclusions=0, gaps=0, metadata=False)
    model.role = "aggregated_evidence"
    model.conclusions = [
        conclusion(),
        conclusion("GPT-4 leads on MMLU."),
        conclusion("It cures.", "It cured all"),
    ]
    draft()
    assert flags(team) == [
        ("role", ["doubtful_role", "inconsistent_role"]),
        ("role", ["doubtful_role", "inconsistent_role"]),
        ("conclusion", ["foreign_wording"]),
        ("conclusion", ["quotation_not_found", "unsupported"]),
    ]
    assert [flag.key for flag in review(team.curator, team.pack()).missing_pdfs] == ["a", "b"]


def test_candidates_that_miss_the_length_are_asked_for_again_and_the_true_one_is_never_false(
    loaded, draft, model, provider
):
    model.candidates = [
        ["yeast releases carbon dioxide", "Heat.", "Gluten traps the oven's steam."],
        ["Sugar boils inside the dough.", "Water " * 12],
    ]
    run = draft(packs=[], sets=["s1"], candidates=3)
    assert "lengths of 5 characters" in provider.calls[1].text
    assert [round(each.length, 2) for each in review(loaded.curator, loaded.pack("s1")).drafts] == [
        1,
        0.97,
        2.37,
    ]
    assert run.public["lengths"] == {"candidates": 3, "matched": 2, "median": 1}
    assert flags(loaded, "s1") == [("candidate", ["telling_length"])]
    with pytest.raises(Conflict, match="already"):
        accept_draft(loaded.curator, run.drafts.first(), {"text": "Yeast releases carbon dioxide"})


def test_a_long_paper_is_shortened_and_the_draft_says_so(loaded, draft, provider, sent_tasks):
    provider.register("small", context_tokens=4_000)
    give_text(loaded, sent_tasks, "Many words here. " * 5_000)
    run = draft(endpoint="small", metadata=False, roles=False, gaps=0)
    [call] = provider.calls
    assert call.data["P1"].endswith("left out]") and call.data["P2"].endswith("clinic.")
    assert run.drafts.get().shortened == {"a": pytest.approx(len(call.data["P1"]) / 85_056, abs=0.001)}
    assert "the first" in loaded.browser(loaded.curator).get(f"{PAGES}/drafts/packs/{loaded.pack().pk}/").text


def test_an_invalid_reply_is_no_draft_and_a_retry_doubles_nothing(loaded, draft, model, work):
    model.role = "hero"
    run = draft()
    assert (run.report["answered"], run.drafts.count()) == (3, 3)
    model.role = "other"
    loaded.api(loaded.curator).post(f"{API}/runs/{run.pk}/control/retry/", {})
    work()
    assert run.drafts.count() == 5


def test_a_draft_for_changed_wording_says_so_and_loses_its_suggestion(loaded, draft):
    run, curator = draft(), loaded.curator
    editing.edit_heading(curator, loaded.pack(), Heading(question="Does size help?"))
    assert all(each.stale for each in review(curator, loaded.pack()).drafts)
    with pytest.raises(Outdated):
        accept_draft(curator, run.drafts.filter(part="role").first(), despite_changes=True)
    drafted = run.drafts.get(part="conclusion")
    with pytest.raises(Outdated):
        accept_draft(curator, drafted)
    accept_draft(curator, drafted, despite_changes=True)
    assert not loaded.item("conclusion-1").suggestions.exists()


def test_a_suggestion_stands_beside_its_wording_only_and_counts_for_nothing(loaded, draft):
    accept_draft(loaded.curator, draft().drafts.get(part="conclusion"))
    loaded.label(loaded.ann)
    item, browser = loaded.item("conclusion-1"), loaded.browser(loaded.curator)
    assert (item.suggestions.get().value, item.labels.count(), item.state) == ("weak", 1, "open")
    assert "Model's suggestion" in browser.get(f"{PAGES}/items/{item.pk}/").text
    editing.save_subject(
        loaded.curator, item.pack, Kind.CONCLUSION, Conclusion(text="No."), key="conclusion-1"
    )
    assert "Model's suggestion" not in browser.get(f"{PAGES}/items/{loaded.item('conclusion-1').pk}/").text


def test_two_curators_at_once_decide_a_draft_once(transactional_db, loaded, draft):
    run, outcomes, start = draft(packs=[], sets=["s1"]), [], threading.Barrier(2)

    def decide(actor, text):
        found = run.drafts.order_by("pk").first()
        start.wait()
        try:
            outcomes.append(accept_draft(actor, found, {"text": text}))
        except Decided as refusal:
            outcomes.append(refusal.code)
        connection.close()

    threads = [
        threading.Thread(target=decide, args=each) for each in [(loaded.curator, "A"), (loaded.admin, "B")]
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(outcomes) == {None, "decided"}
    assert len(loaded.pack("s1").subjects.get().content["candidates"]) == 4
    with pytest.raises(Decided):
        reject_draft(loaded.curator, run.drafts.order_by("pk").first())


def test_every_form_gives_back_its_draft_unedited_and_warns_before_reopening(loaded, draft, sent_tasks):
    give_text(loaded, sent_tasks, "Paper A. Ada Byron, 2021.")
    loaded.label(loaded.ann, "s1")
    run, browser = draft(sets=["s1"], candidates=2), loaded.browser(loaded.curator)
    for each in run.drafts.order_by("pk"):
        address = f"{PAGES}/drafts/{each.pk}/"
        form = browser.get(address).context["form"]
        typed = {field.name: field.value() for field in form if field.value() is not None}
        if each == run.drafts.filter(part="candidate").order_by("pk").first():
            assert "reopens 1 label" in browser.post(f"{address}decide/").text
            assert "reopens 1 label" in browser.post(address, typed).text
            typed["reopen"] = ""
        assert browser.post(address, typed).status_code == 302, each.part
    assert set(run.drafts.values_list("state", "edited")) == {("accepted", False)}
    assert "already accepted" in browser.post(f"{address}decide/", follow=True).text


def test_the_api_refuses_bad_edits_and_other_people(loaded, draft):
    run, api = draft(), loaded.api(loaded.curator)
    gap, role = run.drafts.get(part="gap"), run.drafts.filter(part="role").first()
    for each, edits in [
        (gap, {"text": "\0"}),
        (gap, {"label": "x"}),
        (gap, {"conclusions": ["z"]}),
        (role, {"label": []}),
    ]:
        assert api.post(f"{API}/drafts/{each.pk}/accept/", {"edits": edits}, format="json").status_code == 400
    for member in (loaded.ann, loaded.evaluator):
        assert loaded.api(member).post(f"{API}/drafts/{gap.pk}/reject/").status_code == 403
    assert (
        loaded.api(loaded.outsider).post(f"/api/v1/projects/other/drafts/{gap.pk}/reject/").status_code == 404
    )
    assert [api.post(f"{API}/drafts/{gap.pk}/reject/").status_code for _ in range(2)] == [204, 409]
    api.post(f"{API}/drafts/{role.pk}/accept/", {"edits": {"label": "other"}}, format="json")
    shown = {each["id"]: each for each in api.get(f"{API}/drafts/packs/{gap.pack_id}/").json()["drafts"]}
    assert shown[role.pk]["suggestion"] == {
        "value": "other",
        "name": "Other",
        "item": loaded.item(role.paper.key).pk,
    }
    assert [(row["waiting"], row["made"]) for row in api.get(f"{API}/drafts/").json()["results"]] == [(3, 5)]
    assert loaded.pack().revision == 1


def test_a_run_needs_something_to_read(team, draft):
    team.load(pack_record(papers=[{"id": "a", "title": "A"}], conclusions=[]))
    for packs, message in [([], "at least one"), (["p9"], "no pack 'p9'"), (["p1"], "nothing to read")]:
        with pytest.raises(Refused, match=message):
            draft(packs=packs)


def test_the_command_starts_it(loaded, model, work, capsys):
    settings = ["--set", "endpoint=mock", "--set", "packs=p1", "--set", "roles=false"]
    main(["run", "start", "draft", *settings, "--project", "lab", "--no-wait", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["progress"]["total"] == 3
    work()
    assert loaded.pack().drafts.count() == 3


def test_a_curator_drafts_and_reviews_in_a_browser(
    page, live_server, loaded, model, work, log_in, assert_accessible
):
    from tests.fixtures.team import PASSWORD

    model.conclusions = [conclusion(), conclusion("<i>GPT-4</i> leads.", "It led everywhere")]
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}{PAGES}/packs/{loaded.pack().pk}/")
    page.get_by_role("link", name="Draft with a model").click()
    page.get_by_label("mock").check()
    page.get_by_label("Why does bread rise").check()
    page.get_by_label("False candidates a set").fill("2")
    page.get_by_role("button", name="Estimate").click()
    assert_accessible(page)
    page.get_by_role("button", name="Start").click()
    page.wait_for_url("**/runs/*/")
    work()
    page.reload()
    assert_accessible(page)
    page.get_by_role("link", name="Why does bread rise").click()
    assert_accessible(page)
    page.goto(f"{live_server.url}{PAGES}/drafts/")
    assert_accessible(page)
    page.get_by_role("link", name="Does scale help").click()
    page.get_by_role("button", name="Accept").first.click()
    assert_accessible(page)
    page.locator("article", has_text="<i>GPT-4</i> leads.").get_by_role("link", name="Edit").click()
    assert_accessible(page)
    page.get_by_label("Conclusion", exact=True).fill("Larger models lead.")
    page.get_by_label("It led everywhere").check()
    page.get_by_role("button", name="Accept").click()
    page.get_by_text("2 decided drafts").wait_for()
    content = loaded.item("conclusion-1").subject.content
    assert (loaded.pack().title, content["text"], content["evidence"]) == ("Scale", "Larger models lead.", [])
