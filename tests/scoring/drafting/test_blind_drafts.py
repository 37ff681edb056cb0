"""Two worlds differ only in what a model suggested. To someone who is blind, every route looks the same."""

import pytest
from django.db import connection, transaction

from annotation.actions.labelling import take_pack
from annotation.actions.team import change_member, reveal
from scoring.actions.drafts import accept_draft
from scoring.drafting.review import review
from scoring.models import Endpoint
from tests.fixtures.team import pack_record
from tests.goldpack.test_blindness import everything_seen
from tests.scoring.drafting.conftest import conclusion


def build_world(team, viewer, model, draft, strength, role):
    model.role = role
    model.conclusions = [conclusion(strength=strength), conclusion("Size matters.", strength=strength)]
    team.load(pack_record())
    run = draft(metadata=False, gaps=0)
    drafts = [*run.drafts.order_by("part", "paper__key", "pk")]
    for accepted in drafts[::2]:
        accept_draft(team.curator, accepted)
    team.label(viewer, hand_in=False)
    pack, items = team.pack(), [team.item("a"), team.item("conclusion-1")]
    rows = [run, pack, *drafts, *items]
    return {
        "pk": sorted({row.pk for row in rows}),
        "pack": [pack.pk],
        "call_id": [run.calls.first().pk],
        "style": ["csv"],
    }


@pytest.mark.slow
@pytest.mark.parametrize("role", ["annotator", "admin"])
def test_someone_who_has_yet_to_label_can_reach_no_suggestion(team, provider, model, draft, role):
    viewer = team.add("viewer", role, labels=True)
    browser, worlds = team.browser(viewer), []
    with connection.cursor() as cursor:
        cursor.execute("SELECT sequencename FROM pg_sequences")
        sequences = cursor.fetchall()
        for answers in [("weak", "other"), ("moderate", "aggregated_evidence")]:
            # Rows of every table then share a few ids, so that fewer addresses cover them all.
            cursor.executemany("SELECT setval(%s, 1000000, false)", sequences)
            with transaction.atomic():
                worlds.append(everything_seen(browser, build_world(team, viewer, model, draft, *answers)))
                transaction.set_rollback(True)
    one, other = worlds
    assert (role == "admin") == any(b"Size matters." in body for _, body in one.values())
    for address in one:
        assert one[address][0] < 500 and one[address] == other[address], address


def test_labelling_shows_the_suggestions_on_what_was_labelled_and_giving_up_shows_all(loaded, model, draft):
    viewer = loaded.add("viewer", "curator", labels=True)
    model.conclusions = [conclusion(), conclusion("Size matters.")]
    run, api = draft(metadata=False, gaps=0), loaded.api(viewer)
    calls, role = f"/api/v1/projects/lab/runs/{run.pk}/calls/", run.drafts.filter(part="role").first()

    def hidden():
        return [each.hidden for each in review(viewer, loaded.pack()).drafts]

    assert api.post(f"/api/v1/projects/lab/drafts/{role.pk}/accept/").status_code == 403
    accept_draft(viewer, run.drafts.filter(part="conclusion").order_by("pk").first())
    assert hidden() == [True] * 4
    loaded.label(viewer)
    assert (hidden(), api.get(calls).status_code) == ([False, False, False, True], 403)
    reveal(viewer, pack=loaded.pack().pk)
    assert (hidden(), api.get(calls).status_code) == ([False] * 4, 200)


def test_a_curator_who_starts_to_label_is_not_handed_a_pack_whose_suggestions_they_could_see(team, draft):
    team.load(pack_record("p1"), pack_record("p2"))
    draft()
    curator = change_member(team.admin, team.curator, role="curator", labels=True, active=True)
    assert take_pack(curator).pack.key == "p2"


def test_what_a_run_cost_is_hidden_with_its_suggestions(loaded, provider, draft):
    Endpoint.objects.update(stored_settings=provider.settings(input_price=1000, output_price=1000))
    run, blind = draft(budget=1000), loaded.add("viewer", "curator", labels=True)
    for member, shown in [(loaded.curator, True), (blind, False)]:
        api, browser = loaded.api(member), loaded.browser(member)
        [listed] = api.get("/api/v1/projects/lab/runs/").json()["results"]
        alone = api.get(f"/api/v1/projects/lab/runs/{run.pk}/").json()
        assert {each["progress"]["cost"] > 0 for each in (listed, alone)} == {shown}
        assert {"$" in browser.get(f"/projects/lab/runs/{tail}").text for tail in ("", f"{run.pk}/")} == {
            shown
        }
