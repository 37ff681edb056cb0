import pytest
from django.db import IntegrityError, transaction

from accounts.errors import Conflict, Forbidden, Refused
from annotation.actions.adjudication import accept_agreed, decide, disputes
from annotation.actions.labelling import items_to_label, take_pack
from annotation.models import Decision
from annotation.planning import replan
from tests.fixtures.team import pack_record


@pytest.fixture
def lab(team):
    team.load(pack_record())
    team.label(team.ann)
    team.label(team.bob, c2="weak")
    return team


def test_bulk_accept_takes_the_agreed_and_leaves_the_dispute(lab):
    assert (accept_agreed(lab.curator), accept_agreed(lab.curator)) == (4, 0)
    item = lab.item("c1")
    assert (item.state, item.gold.value, item.gold.basis) == ("settled", "moderate", "agreed")
    assert item.gold.label_ids == sorted(item.labels.values_list("id", flat=True))
    assert list(disputes(lab.curator)) == [lab.item("c2")]


def test_bulk_accept_leaves_nothing_to_replan(lab):
    def plan():
        return list(lab.project.items.order_by("id").values()), list(
            lab.project.slots.order_by("id").values()
        )

    accept_agreed(lab.curator)
    accepted = plan()
    replan(lab.project, [lab.pack().pk])
    assert plan() == accepted


def test_a_decision_needs_a_curator_a_reason_and_a_real_label(lab):
    item = lab.item("c2")
    with pytest.raises(Forbidden):
        decide(lab.ann, item, "weak", "Mine.")
    for value, reason in [("weak", " "), ("strong", "Why not.")]:
        with pytest.raises(Refused):
            decide(lab.curator, item, value, reason)
    assert decide(lab.curator, item, "weak", "One study.").gold.basis == "adjudicated"
    assert not disputes(lab.curator).exists()


def test_a_second_curator_cannot_overwrite_unawares(lab):
    first = decide(lab.curator, lab.item("c2"), "weak", "One study.").gold
    with pytest.raises(Conflict):
        decide(lab.admin, lab.item("c2"), "moderate", "Direct.")
    item = decide(lab.admin, lab.item("c2"), "moderate", "Direct.", replaces=first.pk)
    assert (item.gold.value, item.decisions.count()) == ("moderate", 2)
    with pytest.raises(IntegrityError), transaction.atomic():
        Decision.objects.update(value="weak")


def test_a_decision_is_tied_to_the_labels_that_were_shown(lab):
    with pytest.raises(Conflict, match="Another label"):
        decide(lab.curator, lab.item("c2"), "weak", "Seen one.", label_ids=[lab.item("c2").labels.first().pk])


def test_a_later_label_against_the_gold_reopens_the_dispute(lab):
    accept_agreed(lab.curator)
    decide(lab.curator, lab.item("c2"), "weak", "One study.")
    lab.project.rounds.create(name="Thrice", raters=3)
    replan(lab.project, [lab.pack().pk])
    lab.label(lab.cat, c1="weak", c2="weak")
    assert list(disputes(lab.curator)) == [lab.item("c1")]


def test_an_excluded_item_is_asked_of_nobody(team):
    team.load(pack_record())
    decide(team.curator, team.item("g1"), None, "A duplicate.")
    assert items_to_label(team.ann, take_pack(team.ann)).count() == 4


def test_labels_against_imported_gold_are_a_dispute(team):
    conclusions = [{"id": key, "text": key, "gold": {"strength": "weak"}} for key in ("c1", "c2")]
    team.load(pack_record(conclusions=conclusions))
    for member in (team.ann, team.bob):
        team.label(member, c2="weak")
    assert (team.item("c1").state, team.item("c2").state) == ("disputed", "settled")
