"""A form or confirmation that was loaded before a colleague's change does not overwrite it."""

from html.parser import HTMLParser

import pytest

from annotation.actions.adjudication import decide
from annotation.actions.rounds import RoundPlan, open_round, switch_round
from annotation.actions.schemes import as_record, save_scheme
from annotation.importing.changes import OnConflict
from annotation.models import Decision
from tests.annotation.study.test_schemes import form_of
from tests.fixtures.team import pack_record

PAGES = "/projects/lab"


class HiddenInputParser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.values = {}
        self.feed(html.partition("<main")[2])

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if attributes.get("type") == "hidden":
            self.values[attributes["name"]] = attributes.get("value") or ""


def get_hidden_inputs(response):
    return HiddenInputParser(response.text).values


def edit_scheme(team, **fields):
    scheme = team.project.schemes.get(key="strength")
    return save_scheme(team.admin, as_record(scheme).model_copy(update=fields), version=scheme.version)


@pytest.fixture
def client(team):
    return team.browser(team.curator)


@pytest.fixture
def strength(team):
    return team.project.schemes.get(key="strength")


def test_accept_omits_items_agreed_after_page_load(team, client):
    team.load(pack_record("p1"), pack_record("p2"))
    team.label(team.ann)
    team.label(team.bob)
    team.label(team.ann, "p2")
    hidden_inputs = get_hidden_inputs(client.get(f"{PAGES}/disputes/"))
    team.label(team.bob, "p2")
    assert "5 items became gold" in client.post(f"{PAGES}/disputes/accept/", hidden_inputs, follow=True).text
    assert (team.item("c1").state, team.item("c1", "p2").state) == ("settled", "agreed")


def test_accept_omits_items_made_single_by_closed_round(team, client):
    team.load(pack_record())
    team.label(team.ann)
    open_round(team.admin, RoundPlan(name="Subset", raters=2, size=3, rest_once=True))
    hidden_inputs = get_hidden_inputs(client.get(f"{PAGES}/disputes/"))
    switch_round(team.admin, team.project.rounds.get(name="Subset"), closed=True)
    client.post(f"{PAGES}/disputes/accept/", hidden_inputs | {"single": ""})
    assert (hidden_inputs["single_count"], Decision.objects.count()) == ("2", 2)


@pytest.mark.parametrize(("fields", "status"), [({"agreed_count": 4}, 302), ({"cutoff": "soon"}, 400)])
def test_accept_rejects_more_than_shown(team, client, fields, status):
    team.load(pack_record())
    team.label(team.ann)
    team.label(team.bob)
    hidden_inputs = get_hidden_inputs(client.get(f"{PAGES}/disputes/"))
    assert client.post(f"{PAGES}/disputes/accept/", hidden_inputs | fields).status_code == status
    assert not Decision.objects.exists()


def test_decision_rejects_gold_imported_after_page_load(team, client):
    conclusion = {"id": "c1", "text": "It helps."}
    team.load(pack_record(conclusions=[conclusion]))
    team.label(team.ann)
    team.label(team.bob, c1="weak")
    url = f"{PAGES}/items/{team.item('c1').pk}/"
    hidden_inputs = get_hidden_inputs(client.get(url))
    with_gold = pack_record(conclusions=[conclusion | {"gold": {"strength": "weak"}}])
    team.load(with_gold, on_conflict=OnConflict.UPDATE)
    assert team.item("c1").state == "disputed"
    response = client.post(url, hidden_inputs | {"value": "moderate", "reason": "Typed reason."})
    assert "Typed reason." in response.text and team.item("c1").gold.basis == "imported"


def test_decision_rejects_colleagues_overruling(team, client):
    team.load(pack_record())
    team.label(team.ann)
    team.label(team.bob, c1="weak")
    first = decide(team.curator, team.item("c1"), "weak", "First.").gold
    url = f"{PAGES}/items/{first.item_id}/"
    hidden_inputs = get_hidden_inputs(client.get(url))
    decide(team.admin, team.item("c1"), "moderate", "Second.", replaces=first.pk)
    response = client.post(url, hidden_inputs | {"value": "weak", "reason": "Third."})
    assert "Second." in response.text and team.item("c1").gold.reason == "Second."


def test_scheme_form_merges_different_fields(team, client, strength):
    url = f"{PAGES}/schemes/{strength.pk}/edit/"
    fields = get_hidden_inputs(client.get(url)) | form_of(strength, rule="Mine.")
    first, second = as_record(strength).labels
    edit_scheme(team, question="Theirs?", labels=[first, second.model_copy(update={"name": "Thin"})])
    assert client.post(url, fields | {"label_name": ["Solid", second.name]}).status_code == 302
    strength.refresh_from_db()
    assert (strength.rule, strength.question, strength.version) == ("Mine.", "Theirs?", 3)
    assert list(strength.names.values()) == ["Solid", "Thin"]


def test_scheme_form_reports_conflict_then_saves(team, client, strength):
    url = f"{PAGES}/schemes/{strength.pk}/edit/"
    fields = get_hidden_inputs(client.get(url)) | form_of(strength, rule="Mine.")
    edit_scheme(team, rule="Theirs.")
    response = client.post(url, fields)
    assert response.context["form"].has_error("rule", "conflict")
    assert team.project.schemes.get(key="strength").rule == "Theirs."
    client.post(url, get_hidden_inputs(response) | form_of(strength, rule="Mine."))
    assert team.project.schemes.get(key="strength").rule == "Mine."


def test_scheme_switch_rejects_stale_version(team, client, strength):
    edit_scheme(team, question="Another question?")
    assert client.post(f"{PAGES}/schemes/{strength.pk}/switch/", {"version": 1}).status_code == 409
    assert team.project.schemes.get(key="strength").active


def test_subset_form_rejects_closing_unseen_round(team, client):
    team.load(pack_record())
    url = f"{PAGES}/rounds/new/subset/"
    fields = {"name": "Subset", "raters": 2, "size": 2, "seed": 1, "rest_once": "on", "open": ""}
    hidden_inputs = get_hidden_inputs(client.get(url))
    theirs = open_round(team.admin, RoundPlan(name="Three", raters=3))
    response = client.post(url, hidden_inputs | fields)
    assert response.context["form"].non_field_errors()
    assert team.project.rounds.filter(closed_at=None).count() == team.project.rounds.count() == 2
    assert client.post(url, get_hidden_inputs(response) | fields).status_code == 302
    theirs.refresh_from_db()
    assert theirs.closed_at is not None
