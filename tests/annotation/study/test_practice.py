import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.errors import Conflict
from annotation.actions import adjudication, labelling, practice
from annotation.actions.editing import archive_pack
from annotation.actions.labelling import Answer
from annotation.actions.rounds import RoundPlan, open_round
from annotation.models import Label
from tests.fixtures.team import pack_record

API = "/api/v1/projects/lab/practice"
REASON = "The clinic study found no gain."


def make_gold(team, key):
    team.load(pack_record(key))
    team.label(team.ann, key, c2=Answer("weak", "a private note"))
    team.label(team.bob, key)
    adjudication.accept_agreed(team.curator)
    adjudication.decide(team.curator, team.item("c2", key), "weak", REASON)
    adjudication.decide(
        team.curator, team.item("g1", key), None, "Unclear.", replaces=team.item("g1", key).gold_id
    )
    practice.offer_practice(team.curator, team.pack(key))
    return team.pack(key)


@pytest.fixture
def pack(team):
    """Offered for practice: four items with gold, of which c2 is weak, and one excluded."""
    return make_gold(team, "p1")


def practise(member, pack):
    for item, _ in practice.questions(practice.start_practice(member, pack)):
        practice.save_practice_answer(member, item, Answer(item.scheme.labels[0]["id"]))
    return practice.hand_in_practice(member, pack)


def test_gold_and_its_reason_are_shown_only_after_handing_in(team, pack):
    api, labels = team.api(team.cat), list(Label.objects.values())
    assert [offered["key"] for offered in api.get(f"{API}/packs/").json()["results"]] == ["p1"]
    items = api.post(f"{API}/packs/{pack.pk}/start/").json()["items"]
    attempt = team.cat.attempts.get()
    assert [item["subject"] for item in items] == ["a", "b", "c1", "c2"]

    for item in items:
        assert api.post(f"{API}/packs/{pack.pk}/hand-in/").status_code == 409
        answer = {"value": next(iter(item["choices"]))}
        assert api.put(f"{API}/items/{item['id']}/answer/", answer, format="json").json()["revision"] == 1
    early = api.get(f"{API}/attempts/{attempt.pk}/").json()
    assert (early["answers"], early["attempt"]["matched"]) == ([], 0)
    assert REASON not in team.browser(team.cat).get(f"/projects/lab/practice/{attempt.pk}/").text

    page = team.browser(team.cat).get(api.post(f"{API}/packs/{pack.pk}/hand-in/").json()["next"]).text
    assert all(text in page for text in ("3 of 4", REASON, "Support is partial, indirect or narrow."))
    result = api.get(f"{API}/attempts/{attempt.pk}/")
    assert [result.json()["answers"][3][key] for key in ("value", "gold", "reason")] == [
        "moderate",
        "weak",
        REASON,
    ]
    assert "private" not in page + result.text
    assert list(Label.objects.values()) == labels


def test_answers_are_checked_like_labels(team, pack):
    api, item = team.api(team.cat), team.item("c2")

    def put(item, **answer):
        return api.put(f"{API}/items/{item.pk}/answer/", answer, format="json").status_code

    assert put(item, value="weak") == 409
    practice.start_practice(team.cat, pack)
    assert [put(item, value="strong"), put(item, value=""), put(team.item("g1"), value="relevant")] == [
        400,
        400,
        409,
    ]
    assert [put(item, value="weak"), put(item, value="weak"), put(item, value="moderate")] == [200, 200, 409]
    assert put(item, value="moderate", revision=1) == 200
    practise(team.cat, pack)
    assert put(item, value="weak", revision=2) == 409


def test_nobody_both_practises_on_a_pack_and_labels_it(team, pack):
    open_round(team.curator, RoundPlan(name="Four", raters=4))
    holder = team.add("dan", "annotator")
    labelling.take_pack(holder)
    for member in (holder, team.ann):
        with pytest.raises(Conflict, match="for real"):
            practice.start_practice(member, pack)

    assert labelling.free_slots(team.cat).exists()
    practice.start_practice(team.cat, pack)
    assert labelling.take_pack(team.cat) is None


def test_only_an_offered_pack_with_gold_can_be_practised_on(team, pack):
    team.load(pack_record("p2"))
    curator, cat = team.api(team.curator), team.api(team.cat)
    assert curator.put(f"{API}/packs/{team.pack('p2').pk}/").status_code == 409
    assert cat.delete(f"{API}/packs/{pack.pk}/").status_code == 403
    assert curator.delete(f"{API}/packs/{pack.pk}/").status_code == 204
    assert cat.post(f"{API}/packs/{pack.pk}/start/").status_code == 409
    assert not team.cat.exposures.exists()


def test_a_score_stands_when_the_gold_is_overruled(team, pack):
    practise(team.cat, pack)
    adjudication.decide(
        team.curator, team.item("c2"), "moderate", "Reread.", replaces=team.item("c2").gold_id
    )
    practice.hand_in_practice(team.cat, pack)
    [result] = team.api(team.curator).get(f"{API}/attempts/").json()["results"]
    assert (result["name"], result["matched"], result["marked"]) == ("cat", 3, 4)


def test_results_reach_neither_a_peer_nor_a_curator_who_may_yet_label_the_pack(team, pack):
    attempt = practise(team.cat, pack)
    page, endpoint = f"/projects/lab/practice/{attempt.pk}/", f"{API}/attempts/{attempt.pk}/"
    peer, blind = team.add("dan", "annotator"), team.add("eve", "curator", labels=True)

    assert team.browser(peer).get(page).status_code == team.api(peer).get(endpoint).status_code == 404
    assert team.api(peer).get(f"{API}/attempts/").json()["results"] == []
    assert team.api(blind).get(endpoint).json()["answers"] == []
    assert REASON not in team.browser(blind).get(page).text
    assert REASON in team.browser(team.curator).get(page).text


def test_an_attempt_on_a_pack_that_was_archived_says_so(team, pack):
    attempt = practice.start_practice(team.cat, pack)
    archive_pack(team.curator, pack, archived=True)
    assert "has no gold now" in team.browser(team.cat).get(f"/projects/lab/practice/{attempt.pk}/").text


@pytest.mark.slow
def test_query_counts_do_not_grow_with_the_study(team, pack):
    attempt, browser = practise(team.cat, pack), team.browser(team.curator)
    shared = ["schemes/", "rounds/", "progress/", "progress/packs/", "practice/packs/"]
    pages = [*shared, "practice/", f"practice/{attempt.pk}/"]
    endpoints = [*shared, "practice/attempts/", f"rounds/{team.project.rounds.get().pk}/items/"]
    urls = [f"/projects/lab/{page}" for page in pages] + [f"/api/v1/projects/lab/{end}" for end in endpoints]

    def queries(url):
        with CaptureQueriesContext(connection) as captured:
            assert browser.get(url).status_code == 200
        return len(captured)

    def grow(key):
        practise(team.cat, make_gold(team, key))
        open_round(team.curator, RoundPlan(name=key, raters=3, size=5))
        labelling.take_pack(team.add(key, "annotator"))
        return {url: queries(url) for url in urls}

    first = grow("p2")
    grow("p3")
    assert grow("p4") == first
