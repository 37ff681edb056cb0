"""Editing the team and the project's settings, alone and beside another admin."""

import pytest

from accounts.errors import Refused
from accounts.models import Event
from annotation.actions.projects import create_project, describe_project
from annotation.actions.team import change_member
from annotation.formats.content import MAX_TEXT

TEAM_URL = "/projects/lab/team/"
SETTINGS_URL = "/projects/lab/settings/"
API_URL = "/api/v1/projects/lab/"


@pytest.fixture
def admin_client(team):
    return team.browser(team.admin)


def get_body(*forms):
    return {field.html_name: field.value() for form in forms for field in form if field.value()}


def edit_rows(response, **edits):
    """Return the body of the rendered team form, with `edits` by member name."""
    rows = response.context["rows"]
    body = get_body(*rows)
    for row in rows:
        body |= {row.add_prefix(name): value for name, value in edits.get(row.member.name, {}).items()}
    return body


def get_state(member):
    member.refresh_from_db()
    return member.role, member.labels, member.active


def test_save_stores_every_edited_row(team, admin_client):
    edits = {"ann": {"active": False}, "curator": {"role": "admin"}, "admin": {"role": "annotator"}}
    response = admin_client.post(TEAM_URL, edit_rows(admin_client.get(TEAM_URL), **edits), follow=True)
    assert [get_state(member) for member in (team.ann, team.curator, team.admin)] == [
        ("annotator", True, False),
        ("admin", False, True),
        ("annotator", True, True),
    ]
    assert "Saved admin: annotator, labels, active." in response.text
    assert "1 evaluation token of admin: suspended" in response.text
    assert Event.objects.filter(action="member.change").count() == 3


def test_save_without_edits_does_not_say_saved(admin_client):
    response = admin_client.post(TEAM_URL, edit_rows(admin_client.get(TEAM_URL)), follow=True)
    assert [message.level_tag for message in response.context["messages"]] == ["info"]
    assert not Event.objects.filter(action="member.change").exists()


@pytest.mark.parametrize("edit", [{"ann": {"labels": False}}, {"admin": {"role": "curator"}}])
def test_refused_row_saves_nothing_and_keeps_other_edits(team, admin_client, edit):
    response = admin_client.post(
        TEAM_URL, edit_rows(admin_client.get(TEAM_URL), bob={"role": "curator"}, **edit)
    )
    assert isinstance(response.context["refusal"], Refused)
    assert get_state(team.bob)[0] == "annotator"
    admin_client.post(TEAM_URL, edit_rows(response, ann={"labels": True}, admin={"role": "admin"}))
    assert get_state(team.bob)[0] == "curator"


def test_concurrent_edits_to_other_fields_merge(team, admin_client):
    body = edit_rows(admin_client.get(TEAM_URL), ann={"role": "curator"})
    change_member(team.admin, team.ann, role="annotator", labels=True, active=False)
    change_member(team.admin, team.bob, role="admin", labels=False, active=True)
    admin_client.post(TEAM_URL, body)
    assert (get_state(team.ann), get_state(team.bob)) == (("curator", True, False), ("admin", False, True))


def test_concurrent_edits_to_same_field_conflict(team, admin_client):
    body = edit_rows(admin_client.get(TEAM_URL), curator={"role": "admin"})
    change_member(team.admin, team.curator, role="annotator", labels=True, active=True)
    response = admin_client.post(TEAM_URL, body)
    assert sum(row.has_error("role", "conflict") for row in response.context["rows"]) == 1
    assert get_state(team.curator)[0] == "annotator"
    admin_client.post(TEAM_URL, edit_rows(response))
    assert get_state(team.curator)[0] == "admin"


def test_settings_merge_or_conflict(team, admin_client):
    body = get_body(admin_client.get(SETTINGS_URL).context["form"])
    describe_project(team.admin, notice="Theirs")
    admin_client.post(SETTINGS_URL, body | {"name": "Mine"})
    response = admin_client.post(SETTINGS_URL, body | {"notice": "Mine"})
    assert response.context["form"].has_error("notice", "conflict")
    team.project.refresh_from_db()
    assert (team.project.name, team.project.notice) == ("Mine", "Theirs")


def test_api_refuses_stale_revision(team):
    api = team.api(team.admin)
    member = next(each for each in api.get(f"{API_URL}members/").json()["results"] if each["name"] == "ann")
    for url, body in [
        (API_URL, api.get(API_URL).json() | {"name": "New"}),
        (f"{API_URL}members/{team.ann.pk}/", member | {"role": "curator"}),
    ]:
        assert [api.put(url, body).status_code for _ in range(2)] == [200, 409]


def test_description_over_text_limit_is_refused(team):
    description = "x" * (MAX_TEXT + 1)
    with pytest.raises(Refused, match="description"):
        describe_project(team.admin, description=description)
    with pytest.raises(Refused, match="description"):
        create_project(team.admin.user, "Third", description=description)
