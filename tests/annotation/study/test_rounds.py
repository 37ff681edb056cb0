import datetime
import random
from collections import Counter

import pytest
from django.utils import timezone

from accounts.errors import Conflict, Forbidden, Refused
from annotation.actions import labelling
from annotation.actions.editing import save_subject
from annotation.actions.importing import import_bundle
from annotation.actions.rounds import RoundPlan, open_round, switch_round, take_back
from annotation.actions.schemes import switch_scheme
from annotation.actions.team import change_member
from annotation.formats.content import Conclusion, Kind
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.models import Label, Slot
from annotation.study import progress
from annotation.study.sampling import Subset, extent
from tests.fixtures.team import jsonl, pack_record, set_record

RECORDS = [*(pack_record(f"p{n}") for n in range(1, 7)), *(set_record(f"s{n}") for n in range(1, 7))]
API = "/api/v1/projects/lab"


def subset(actor, name="Subset", **fields):
    return open_round(actor, RoundPlan(**{"name": name, "raters": 2, "size": 12, "seed": 7} | fields))


def drawn(round):
    return sorted(str(item) for item in round.items())


def work(member, *, finish=True):
    """Labels the member's next pack, or only its first item. Returns the slot."""
    slot = labelling.take_pack(member)
    for item, draft in labelling.own_questions(member, slot)[: None if finish else 1] if slot else []:
        if not draft:
            labelling.save_label(member, item, labelling.Answer(item.scheme.labels[0]["id"]))
    if slot and finish:
        labelling.hand_in(member, slot.pack)
    return slot


def finish_all(*members):
    while [member for member in members if work(member)]:
        pass


def labels_per_item(team):
    return Counter(Label.objects.filter(final=True).values_list("item_id", flat=True))


def test_a_subset_is_in_proportion_to_label_types_and_its_preview_is_exact(team):
    team.load(*RECORDS)
    preview = extent(team.project, Subset(seed=7, size=12))
    items = subset(team.curator).items()

    by_scheme = Counter(item.scheme.key for item in items)
    assert by_scheme == preview.by_scheme == {"role": 4, "strength": 4, "relevance": 2, "set_check": 2}
    assert len({item.pack_id for item in items}) == preview.packs
    assert max(Counter((item.pack_id, item.scheme_id) for item in items).values()) == 1


def test_the_seed_and_the_ids_in_the_file_decide_the_draw(team):
    team.load(*RECORDS)
    import_bundle(team.outsider, read_bundle(InputFile("reversed.jsonl", jsonl(*RECORDS[::-1]))))

    assert (
        drawn(subset(team.curator))
        == drawn(subset(team.outsider))
        != drawn(subset(team.curator, "B", seed=8))
    )
    # Papers cite a seed, so a change to the algorithm must not pass unnoticed.
    assert drawn(subset(team.curator, "C", size=3)) == ["p3/c2/strength", "p5/a/role", "s5/s5/set_check"]


def test_a_subset_can_be_kept_to_a_few_packs(team):
    team.load(*RECORDS[:6])
    assert len({item.pack_id for item in subset(team.curator, size=8, pack_limit=2).items()}) == 2
    with pytest.raises(Refused, match="only 10 items to draw from, in 2 packs"):
        subset(team.curator, "Too many", size=11, pack_limit=2)
    assert team.project.rounds.count() == 2


def test_everything_once_and_a_subset_twice(team):
    team.load(*RECORDS)
    round = subset(team.curator, rest_once=True)
    finish_all(team.ann, team.bob, team.cat)

    twice = set(round.items().values_list("id", flat=True))
    assert labels_per_item(team) == {item.pk: 1 + (item.pk in twice) for item in team.project.items.all()}
    assert [
        (each.round.name, bool(each.round.closed_at), each.items_done, each.items, each.labels_done)
        for each in progress.of_rounds(team.project)
    ] == [
        ("Everything, twice", True, 12, 36, 48),
        ("Subset", False, 12, 12, 24),
        ("Everything, once", False, 36, 36, 36),
    ]


def test_closing_lets_people_hand_in_what_they_began_and_reopening_asks_for_the_rest(team):
    team.load(pack_record())
    round = team.project.rounds.get()
    work(team.ann, finish=False)
    labelling.take_pack(team.bob)

    switch_round(team.curator, round, closed=True)
    assert labelling.take_pack(team.bob) is None
    labelling.hand_in(team.ann, team.pack())
    assert list(labels_per_item(team).values()) == [1]

    switch_round(team.curator, round, closed=False)
    assert labelling.items_to_label(team.ann, team.ann.slots.get(handed_in_at=None)).count() == 4
    finish_all(team.ann, team.bob, team.cat)
    assert list(labels_per_item(team).values()) == [2] * 5


def test_an_edited_item_keeps_its_place_in_the_subset(team):
    team.load(pack_record())
    round = subset(team.curator, size=5, raters=3)
    save_subject(team.curator, team.pack(), Kind.CONCLUSION, Conclusion(text="Reworded."), key="c1")
    assert (round.items().count(), team.item("c1").places) == (5, 3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_whatever_happens_part_way_the_open_rounds_get_their_labels(team, seed):
    chance, people = random.Random(seed), [team.ann, team.bob, team.cat]
    team.load(*RECORDS[4:8])
    handed_in = Counter()
    for step in range(25):
        move = chance.choice(["work", "begin", "begin", "open", "switch", "switch", "take back"])
        if move in ("work", "begin"):
            work(chance.choice(people), finish=move == "work")
        elif move == "open":
            draw = chance.choice([{}, {"size": 4, "seed": step, "rest_once": chance.random() < 0.5}])
            open_round(team.curator, RoundPlan(name=str(step), raters=chance.randint(1, 3), **draw))
        elif move == "switch":
            round = chance.choice(team.project.rounds.all())
            switch_round(team.curator, round, closed=not round.closed_at)
        elif slot := progress.held(team.project).first():
            take_back(team.curator, slot, slot.holder_id)
        assert labels_per_item(team) >= handed_in
        handed_in = labels_per_item(team)
        for each in progress.of_rounds(team.project):
            assert each.labels_done == sum(
                min(handed_in[item.pk], each.round.raters) for item in each.round.items()
            )

    finish_all(*people)
    for each in progress.of_rounds(team.project):
        assert each.round.closed_at or each.items_done == each.items
    assert not Slot.objects.filter(handed_in_at=None).exists()


def test_a_stalled_pack_can_be_taken_back(team):
    team.load(pack_record())
    team.label(team.bob)
    slot = work(team.ann, finish=False)
    Slot.objects.filter(pk=slot.pk).update(lease_until=timezone.now() - datetime.timedelta(1))
    assert "lapsed</span>" in team.browser(team.curator).get("/projects/lab/progress/").text

    with pytest.raises(Forbidden):
        take_back(team.cat, slot, team.ann.pk)
    with pytest.raises(Conflict, match="changed hands"):
        take_back(team.curator, slot, team.cat.pk)
    url = f"{API}/progress/slots/{slot.pk}/take-back/"
    assert team.api(team.curator).post(url, {"holder": team.ann.pk}, format="json").status_code == 204

    with pytest.raises(labelling.Stale):
        labelling.hand_in(team.ann, team.pack())
    team.label(team.cat)
    assert list(labels_per_item(team).values()) == [2] * 5
    assert team.ann.answers.get().final is False
    with pytest.raises(Conflict, match="handed in"):
        take_back(team.curator, slot, team.cat.pk)


def test_rounds_through_the_api(team):
    team.load(*RECORDS)
    api, plan = team.api(team.curator), {"name": "Pilot", "raters": 3, "size": 6}
    preview = api.post(f"{API}/rounds/preview/", plan, format="json").json()
    assert team.project.rounds.count() == 1

    round = api.post(f"{API}/rounds/", plan | {"seed": preview["seed"]}, format="json").json()
    items = api.get(f"{API}/rounds/{round['id']}/items/").json()["results"]
    assert Counter(item["scheme"] for item in items) == preview["by_scheme"]
    assert api.get(f"{API}/rounds/").json()["results"][1]["seed"] == preview["seed"]
    assert api.post(f"{API}/rounds/", plan, format="json").status_code == 409
    assert team.project.items.filter(places=3).count() == 6
    assert api.patch(f"{API}/rounds/{round['id']}/", {"closed": True}, format="json").json()["closed_at"]
    assert not team.project.items.filter(places=3).exists()


def test_a_senseless_round_is_refused(team):
    api = team.api(team.curator)
    for fault in [{"raters": 0}, {"size": 10**30}, {"size": 1}, {"seed": 3}, {"name": "\0"}, {"sise": 3}]:
        for url in (f"{API}/rounds/", f"{API}/rounds/preview/"):
            assert api.post(url, {"name": "R", "raters": 2} | fault, format="json").status_code == 400


def test_progress_counts_work_and_time_and_shows_no_answer(team):
    team.load(pack_record(), pack_record("p2"))
    team.label(team.ann, c2=labelling.Answer("weak", "a private note"))
    team.label(team.ann, "p2", hand_in=False)
    Slot.objects.filter(holder=team.ann).update(seconds=90)
    api, browser = team.api(team.curator), team.browser(team.curator)

    people = api.get(f"{API}/progress/").json()["people"]
    assert [person["name"] for person in people] == ["ann", "bob", "cat"]
    assert people[0] == {
        "id": team.ann.pk,
        "name": "ann",
        "labels": 5,
        "packs": 1,
        "in_hand": 1,
        "seconds": 180,
    }
    packs = api.get(f"{API}/progress/packs/?member={team.ann.pk}&unfinished=true")
    assert [[slot["state"] for slot in pack["slots"]] for pack in packs.json()["results"]] == [
        ["handed_in", "free"],
        ["in_hand", "free"],
    ]
    assert api.get(f"{API}/progress/packs/?member={team.bob.pk}").json()["results"] == []
    pages = [
        browser.get(f"/projects/lab/{page}").text for page in ("progress/", "progress/packs/", "rounds/")
    ]
    assert "3 min 0 s" in pages[0]
    assert not [text for text in [*pages, packs.text] if "weak" in text.lower() or "private" in text]


def test_huge_ids_find_nothing(team):
    team.load(pack_record())
    api, slot = team.api(team.curator), labelling.take_pack(team.ann)
    assert api.get(f"{API}/progress/packs/?member={10**30}").json()["results"] == []
    assert (
        api.post(f"{API}/progress/slots/{slot.pk}/take-back/", {"holder": 10**30}, format="json").status_code
        == 409
    )


@pytest.mark.parametrize("how", ["taken back", "lapsed", "deactivated"])
def test_losing_a_reopened_pack_keeps_the_time_spent_on_it(team, how):
    team.load(pack_record())
    team.label(team.ann)
    team.label(team.bob, hand_in=False)
    Slot.objects.update(seconds=600)
    save_subject(team.curator, team.pack(), Kind.CONCLUSION, Conclusion(text="Reworded."), key="c1")
    take_back(team.curator, team.bob.slots.get(), team.bob.pk)
    if how == "taken back":
        take_back(team.curator, team.ann.slots.get(), team.ann.pk)
    elif how == "lapsed":
        team.ann.slots.update(lease_until=timezone.now() - datetime.timedelta(1))
        labelling.take_pack(team.cat)
    else:
        change_member(team.admin, team.ann, role="annotator", labels=True, active=False)

    assert not team.ann.slots.exists()
    people = {
        each.member: (each.packs, each.in_hand, each.seconds) for each in progress.of_people(team.project)
    }
    assert (people[team.ann], people[team.bob]) == ((1, 0, 600), (0, 0, 0))


def test_an_item_edited_while_its_scheme_is_off_keeps_its_place_in_a_subset(team):
    team.load(pack_record())
    round, strength = subset(team.curator, size=5), team.item("c1").scheme
    before = drawn(round)
    switch_scheme(team.curator, strength, active=False)
    save_subject(team.curator, team.pack(), Kind.CONCLUSION, Conclusion(text="Reworded."), key="c1")
    assert len(drawn(round)) == 3
    switch_scheme(team.curator, strength, active=True)
    assert drawn(round) == before
