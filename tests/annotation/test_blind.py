"""Answers on retired items must stay as hidden as those on current ones."""

import pytest

from annotation.actions.editing import archive_pack, edit_heading
from annotation.actions.labelling import take_pack
from annotation.actions.schemes import switch_scheme
from annotation.actions.team import change_member, reveal
from annotation.formats.content import Heading
from tests.fixtures.team import pack_record

WITH_GOLD = pack_record(conclusions=[{"id": "c1", "text": "It helps.", "gold": {"strength": "weak"}}])


def reword(team):
    edit_heading(team.curator, team.pack(), Heading(question="Does scale help at all?"))


@pytest.mark.parametrize("how", ["archived", "switched off", "reworded"])
def test_a_new_labeller_is_not_handed_a_pack_whose_retired_answers_they_could_see(team, how):
    team.load(WITH_GOLD, pack_record("p2"))
    strength = team.item("c1").scheme
    if how == "archived":
        archive_pack(team.curator, team.pack(), archived=True)
    elif how == "switched off":
        switch_scheme(team.curator, strength, active=False)
    else:
        reword(team)
    curator = change_member(team.admin, team.curator, role="curator", labels=True, active=True)
    archive_pack(team.admin, team.pack(), archived=False)
    switch_scheme(team.admin, strength, active=True)

    assert take_pack(curator, team.pack()) is None
    assert take_pack(curator).pack.key == "p2"


def test_an_edit_does_not_open_a_release_to_someone_who_may_yet_label_it(team, publish):
    labeller = team.add("lee", "curator", labels=True)
    team.load(WITH_GOLD)
    address, api = f"/api/v1/projects/lab/releases/{publish().pk}/file/", team.api(labeller)
    reword(team)

    assert api.get(address).status_code == 403
    assert reveal(labeller) == 1
    assert api.get(address).status_code == 200


def test_an_edit_does_not_close_a_release_to_someone_who_had_handed_the_pack_in(team, publish):
    labeller = team.add("lee", "curator", labels=True)
    team.load(WITH_GOLD)
    team.label(labeller, c1="weak")
    address = f"/api/v1/projects/lab/releases/{publish().pk}/file/"
    reword(team)

    assert team.api(labeller).get(address).status_code == 200
