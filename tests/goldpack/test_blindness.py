"""Two worlds differ only in others' answers. To someone who has yet to label, every route looks the same."""

import itertools
import re

import pytest
from django.db import connection, transaction

from annotation.actions.adjudication import accept_agreed, decide
from annotation.actions.editing import archive_pack
from annotation.actions.labelling import Answer, propose_gap, take_pack
from annotation.importing.changes import OnConflict
from tests.fixtures.team import pack_record, set_record
from tests.goldpack.routes import all_routes

# What differs between any two requests, and a file's checksum and size.
NOISE = re.compile(
    rb"[A-Za-z0-9]{64}|[0-9a-f]{12,}|\d{4}-\d\d-\d\dT[\d:.]+Z?|\d\d:\d\d(:\d\d)?|\d+(\.\d+)?(e-\d+)? ?s\b"
    rb"|(\d+\xc2\xa0|an? )(seconds?|minutes?) ago|\bnow\b|\"seconds\": ?[\d.e-]+"
    rb'|name="seed" value="\d+|"size": ?\d+|[\d.]+\xc2\xa0KB'
)
QUERY = "?first={value}&second={value}&q=secret"


def build_world(team, viewer, publish, value, other, role):
    def labels(name):
        return {"c1": Answer(value, f"{name}'s secret about {value}"), "c2": value, "a": role}

    gold = [
        {"id": "c1", "text": "It helps.", "gold": {"strength": {"label": value, "source": f"secret {value}"}}}
    ]
    team.load(
        pack_record("settled"), pack_record("shared"), pack_record("given", conclusions=gold), set_record()
    )
    team.label(team.ann, "settled", **labels("ann"))
    team.label(team.bob, "settled", **labels("bob") | {"c2": other})
    decide(team.curator, team.item("c2", "settled"), value, f"A secret reason for {value}.")
    accept_agreed(team.curator)
    release = publish()
    take_pack(team.ann, team.pack("shared"))
    propose_gap(team.ann, team.pack("shared"), f"A secret gap about {value}")
    team.label(team.ann, "shared", **labels("ann"))
    team.label(viewer, "shared", hand_in=False)

    packs = list(team.project.packs.order_by("id").values_list("pk", flat=True))
    items = [team.item("c1", key) for key in ("settled", "shared", "given")]
    rows = [*packs, release.pk, team.project.rounds.get().pk, *(item.pk for item in items)]
    rows += [*(item.subject_id for item in items), team.pack("shared").proposals.get().pk]
    return {
        "pk": sorted(set(rows)),
        "pack": packs,
        "key": ["strength", "role"],
        "kind": ["csv"],
        "style": ["csv"],
    }


def everything_seen(browser, values):
    seen = {}
    for route in all_routes():
        if route.in_project and "GET" in route.access:
            choices = (
                values.get(name, values["style"] if name == "format" else [1]) for name in route.parameters
            )
            for chosen in itertools.product(*choices):
                address = route.address(**dict(zip(route.parameters, chosen, strict=True)))
                answer = browser.get(
                    address + (QUERY.format(value="weak") if address.endswith("/items/") else "")
                )
                seen[address] = answer.status_code, NOISE.sub(b"", answer.getvalue())
                if answer.status_code == 403 and b"needs the role" in answer.getvalue():
                    break
    return seen


def both_worlds(team, viewer, publish):
    browser, worlds = team.browser(viewer), []
    with connection.cursor() as cursor:
        cursor.execute("SELECT sequencename, coalesce(last_value, 0) + 1 FROM pg_sequences")
        sequences = cursor.fetchall()
        for answers in [("weak", "moderate", "other"), ("moderate", "weak", "aggregated_evidence")]:
            cursor.executemany("SELECT setval(%s, %s, false)", sequences)
            with transaction.atomic():
                worlds.append(everything_seen(browser, build_world(team, viewer, publish, *answers)))
                transaction.set_rollback(True)
    return worlds


@pytest.mark.slow
@pytest.mark.parametrize("role", ["annotator", "admin"])
def test_someone_who_has_yet_to_label_can_reach_nobody_elses_answers(team, publish, role):
    one, other = both_worlds(team, team.add("viewer", role, labels=True), publish)
    assert sum(status == 200 for status, _ in one.values()) > 10
    assert [address for address, (status, _) in one.items() if status >= 500] == []
    assert [
        address for address, (_, body) in one.items() if re.search(rb"secret (about|reason|gap)", body)
    ] == []
    for address in one:
        assert one[address] == other[address], address


def test_a_revealed_pack_is_shown_and_never_handed_out(team):
    viewer = team.add("viewer", "curator", labels=True)
    team.load(pack_record("p1"), pack_record("p2"))
    team.label(team.ann, c1=Answer("weak", "A secret."))
    browser, address = team.browser(viewer), f"/projects/lab/items/{team.item('c1').pk}/"
    assert browser.get(address).status_code == 403
    revealed = browser.post("/projects/lab/reveal/", {"pack": team.pack().pk, "next": address}, follow=True)
    assert "A secret." in revealed.text
    assert take_pack(viewer).pack.key == "p2"


def test_a_curator_who_starts_to_label_is_not_handed_what_they_could_see(team):
    team.load(pack_record("p1"), pack_record("p2"))
    team.label(team.ann)
    change = {"role": "curator", "labels": True, "active": True}
    team.api(team.admin).put(f"/api/v1/projects/lab/members/{team.curator.pk}/", change)
    team.curator.refresh_from_db()
    assert take_pack(team.curator).pack.key == "p2"


def test_not_even_a_curator_sees_a_label_before_it_is_handed_in(team):
    team.load(pack_record())
    team.label(team.ann, hand_in=False, c1=Answer("weak", "A secret."))
    for address in ("/projects/lab/items/{}/", "/api/v1/projects/lab/items/{}/"):
        answer = team.browser(team.curator).get(address.format(team.item("c1").pk))
        assert (answer.status_code, "A secret." in answer.text) == (200, False)


def test_only_a_release_that_holds_hidden_gold_is_closed_to_someone_who_labels(team, publish):
    def with_gold(text):
        return pack_record(conclusions=[{"id": "c1", "text": text, "gold": {"strength": "weak"}}])

    def downloads(*releases):
        addresses = (f"/api/v1/projects/lab/releases/{each.pk}/file/" for each in releases)
        return [viewer.get(address).status_code for address in addresses]

    viewer = team.api(team.add("viewer", "admin", labels=True))
    team.load(set_record())
    before = publish()
    team.load(with_gold("It helps."))
    after = publish()
    assert downloads(before, after) == [200, 403]
    team.load(with_gold("It helps a little."), on_conflict=OnConflict.UPDATE)
    assert downloads(before, after) == [200, 403]
    archive_pack(team.curator, team.pack(), archived=True)
    assert downloads(before, after) == [200, 403]
    assert viewer.post("/api/v1/projects/lab/items/reveal/").json() == {"revealed": 1}
    assert downloads(before, after) == [200, 200]
