import datetime
import threading

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from accounts.errors import Conflict, Forbidden, Refused
from annotation.actions.editing import archive_pack, edit_heading, save_subject
from annotation.actions.labelling import Answer, Stale, hand_in, items_to_label, save_label, take_pack
from annotation.actions.team import change_member
from annotation.formats.content import Conclusion, Heading, Kind, Paper
from annotation.models import Label, Slot
from tests.fixtures.team import pack_record


@pytest.fixture
def lab(team):
    team.load(pack_record("p1"), pack_record("p2"))
    return team


def states(team, pack="p1"):
    return dict(team.pack(pack).items.filter(retired=False).values_list("subject__key", "state"))


def asked(member):
    return sorted(item.subject.key for item in items_to_label(member, take_pack(member)))


def test_a_pack_goes_to_two_people_and_no_more(lab):
    assert [take_pack(member).pack.key for member in (lab.ann, lab.bob, lab.cat)] == ["p1", "p1", "p2"]
    assert take_pack(lab.ann).pack.key == "p1"


def test_disputes_are_per_label(lab):
    lab.label(lab.ann)
    assert set(states(lab).values()) == {"open"}
    lab.label(lab.bob, c2="weak", g1=Answer(note="Unclear."))
    assert states(lab) == {"a": "agreed", "b": "agreed", "c1": "agreed", "c2": "disputed", "g1": "disputed"}


def test_saving_twice_changes_nothing_and_a_stale_tab_is_refused(lab):
    take_pack(lab.ann)
    item = lab.item("c1")
    assert [save_label(lab.ann, item, Answer("weak")).revision for _ in range(2)] == [1, 1]
    label = save_label(lab.ann, item, Answer("moderate", revision=1))
    with pytest.raises(Stale):
        save_label(lab.ann, item, Answer("weak", revision=1))
    assert (label.value, label.revision) == ("moderate", 2)
    assert list(label.earlier.values_list("revision", "value")) == [(1, "weak")]


@pytest.mark.parametrize("answer", [Answer("strong"), Answer(""), Answer("weak", scheme_version=7)])
def test_an_answer_is_checked_against_the_scheme(lab, answer):
    take_pack(lab.ann)
    with pytest.raises(Refused):
        save_label(lab.ann, lab.item("c1"), answer)
    assert not Label.objects.exists()


def test_only_the_holder_of_a_pack_labels_it(lab):
    with pytest.raises(Stale):
        save_label(lab.ann, lab.item("c1"), Answer("weak"))
    with pytest.raises(Conflict):
        take_pack(lab.curator)
    with pytest.raises(Forbidden):
        take_pack(lab.evaluator)


def test_handing_in_needs_every_item_and_is_final(lab):
    take_pack(lab.ann)
    with pytest.raises(Conflict, match="5 more items"):
        hand_in(lab.ann, lab.pack())
    lab.label(lab.ann)
    hand_in(lab.ann, lab.pack())
    with pytest.raises(Conflict, match="handed this label in"):
        save_label(lab.ann, lab.item("c1"), Answer("weak", revision=1))
    with pytest.raises(IntegrityError), transaction.atomic():
        Label.objects.update(value="weak")


def test_an_expired_lease_passes_the_pack_on_and_keeps_the_drafts(lab):
    lab.label(lab.ann, hand_in=False)
    take_pack(lab.bob)
    lab.ann.slots.update(lease_until=timezone.now() - datetime.timedelta(1))
    assert take_pack(lab.cat).pack.key == "p1"
    with pytest.raises(Stale):
        hand_in(lab.ann, lab.pack())
    assert lab.ann.answers.count() == 5


def test_deactivating_someone_keeps_their_labels_and_frees_their_pack(lab):
    lab.label(lab.ann)
    lab.label(lab.ann, "p2", hand_in=False)
    change_member(lab.admin, lab.ann, role="annotator", labels=True, active=False)
    assert lab.ann.answers.filter(final=True).count() == 5
    assert list(lab.pack("p2").slots.values_list("holder", flat=True)) == [None, None]


def test_an_edit_reopens_only_what_it_rewords(lab):
    lab.label(lab.ann)
    lab.label(lab.bob)
    old = lab.item("c1")
    save_subject(lab.curator, lab.pack(), Kind.CONCLUSION, Conclusion(text="New.", papers=["a"]), key="c1")
    assert [key for key, state in states(lab).items() if state == "open"] == ["c1"]
    assert asked(lab.ann) == asked(lab.bob) == ["c1"]
    assert old.labels.count() == 2
    old.refresh_from_db()
    with pytest.raises(Stale):
        save_label(lab.ann, old, Answer("weak"))


def test_a_new_abstract_reopens_the_conclusions_that_rest_on_it(lab):
    lab.label(lab.ann)
    save_subject(lab.curator, lab.pack(), Kind.PAPER, Paper(title="Paper B", abstract="Retracted."), key="b")
    assert asked(lab.ann) == ["b", "c2"]


def test_a_new_title_reopens_nothing_and_a_new_question_everything(lab):
    lab.label(lab.ann)
    pack = lab.pack()
    edit_heading(lab.curator, pack, Heading(question=pack.question, title="Scale"))
    assert not lab.ann.slots.filter(handed_in_at=None).exists()
    edit_heading(lab.curator, pack, Heading(question="Does it?"))
    assert len(asked(lab.ann)) == 5


def test_an_archived_pack_is_not_handed_out_and_comes_back_whole(lab):
    lab.label(lab.ann)
    archive_pack(lab.curator, lab.pack(), archived=True)
    assert take_pack(lab.cat).pack.key == "p2"
    archive_pack(lab.curator, lab.pack(), archived=False)
    lab.label(lab.bob)
    assert set(states(lab).values()) == {"agreed"}


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_crowd_never_overfills_a_pack_or_leaves_one_unfinished(team):
    team.load(*(pack_record(f"p{number}") for number in range(12)))
    failures = []

    def work(member):
        try:
            while slot := take_pack(member):
                team.label(member, slot.pack.key)
        except Exception as error:
            failures.append(error)
        finally:
            connection.close()

    threads = [threading.Thread(target=work, args=[team.add(f"u{n}", "annotator")]) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert failures == []
    assert Label.objects.count() == 12 * 5 * 2
    assert not Slot.objects.filter(handed_in_at=None).exists()
    assert set(team.project.items.values_list("state", flat=True)) == {"agreed"}
