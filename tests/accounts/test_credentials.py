"""Credentials end with their owner's right, unless an admin takes them over."""

import argparse
from contextlib import nullcontext
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import connection
from django.test import Client
from rest_framework.test import APIClient

from accounts.actions.credentials import take_over_token
from accounts.actions.members import invite
from accounts.actions.tokens import create_token, revoke_token
from accounts.actions.users import reset_path
from accounts.errors import Conflict, Forbidden, Refused
from accounts.models import Invitation, Member, Token, User
from annotation.actions.team import change_member
from goldpack.commands import acting, user

ADMIN = {"role": "admin", "labels": False, "active": True}


def issue_credentials(member):
    token, token_secret = create_token(member, "job", evaluation=True)
    invitation, invitation_secret = invite(member, "admin")
    secrets = {"personal": create_token(member, "job")[1], "evaluation": token_secret}

    def get_working_kinds():
        statuses = {
            kind: APIClient(headers={"Authorization": f"Bearer {secret}"}).get("/api/v1/projects/lab/")
            for kind, secret in secrets.items()
        }
        statuses["invitation"] = Client().get(f"/join/{invitation_secret}/")
        return {kind for kind, response in statuses.items() if response.status_code == 200}

    return SimpleNamespace(
        owner=member, token=token, invitation=invitation, get_working_kinds=get_working_kinds
    )


@pytest.fixture
def issued(team):
    return issue_credentials(team.add("dana", "admin"))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, {"personal", "evaluation", "invitation"}),
        ({"labels": True}, {"personal", "invitation"}),
        ({"role": "curator"}, {"personal"}),
        ({"active": False}, set()),
    ],
)
def test_member_change_ends_credentials_and_reinstating_revives_none(team, issued, change, expected):
    unrelated = issue_credentials(team.admin)
    for values in (ADMIN | change, ADMIN):
        change_member(team.admin, issued.owner, **values)
        assert issued.get_working_kinds() == expected
    assert len(unrelated.get_working_kinds()) == 3


def test_account_deactivation_ends_credentials_and_reactivating_revives_none(issued):
    for is_active in (False, True):
        User.objects.filter(pk=issued.owner.user_id).update(is_active=is_active)
        assert issued.get_working_kinds() == set()


@pytest.mark.parametrize("field", ["is_active", "is_superuser"])
def test_reset_link_ends_with_creators_right(team, field):
    link = reset_path(team.admin.user, team.ann.user)
    assert Client().get(link).status_code == 302
    for value in (False, True):
        User.objects.filter(pk=team.admin.user_id).update(**{field: value})
        assert Client().get(link).context["validlink"] is False


@pytest.fixture
def run_user_command(monkeypatch, capsys):
    monkeypatch.setattr(acting, "opened", lambda *args, **kwargs: nullcontext())

    def run_user_command(*arguments):
        parser = argparse.ArgumentParser()
        user.add_arguments(parser)
        user.run(parser.parse_args([*map(str, arguments), "--project", "lab"]))
        return capsys.readouterr().out

    return run_user_command


@pytest.mark.parametrize("interface", ["page", "api", "command"])
def test_takeover_ends_suspension(team, issued, run_user_command, interface):
    change_member(team.admin, issued.owner, **ADMIN | {"active": False})
    assert f"token\t{issued.token.pk}\tjob\tdana\tsuspended" in run_user_command("credentials")
    for kind, credential, page in [
        ("token", issued.token, "tokens"),
        ("invitation", issued.invitation, "team"),
    ]:
        if interface == "page":
            client = team.browser(team.admin)
            url = f"/projects/lab/{'team/' * (page == 'team')}{kind}s/{credential.pk}/take-over/"
            text = client.get(f"/projects/lab/{page}/").text
            assert url in text and "Suspended" in text
            client.post(url)
        elif interface == "api":
            response = team.api(team.admin).post(f"/api/v1/projects/lab/{kind}s/{credential.pk}/take-over/")
            assert (response.json()["owner"], response.json()["suspended_at"]) == (team.admin.pk, None)
        else:
            run_user_command("take-over", kind, credential.pk)
    assert issued.get_working_kinds() == {"evaluation", "invitation"}


def test_takeover_before_demotion_avoids_suspension(team, issued):
    take_over_token(team.admin, issued.token)
    change_member(team.admin, issued.owner, **ADMIN | {"role": "curator"})
    assert issued.get_working_kinds() == {"personal", "evaluation"}


def test_takeover_refusals(team, issued, run_user_command):
    for member in (team.curator, team.add("eve", "admin", labels=True)):
        with pytest.raises(Forbidden):
            take_over_token(member, issued.token)
    revoke_token(team.admin, issued.token)
    for token in (issued.token, issued.owner.tokens.get()):
        with pytest.raises(Conflict):
            take_over_token(team.admin, token)
    with pytest.raises(Refused, match="no token with id 0"):
        run_user_command("take-over", "token", 0)


def test_request_that_started_before_demotion_creates_no_credential(team, issued):
    change_member(team.admin, issued.owner, **ADMIN | {"role": "curator"})
    assert issued.owner.is_admin
    with pytest.raises(Forbidden):
        create_token(issued.owner, "late", evaluation=True)
    with pytest.raises(Forbidden):
        invite(issued.owner, "admin")


def test_migration_finds_owners_in_audit_trail(team):
    # Every credential has the same name, so only the time tells their events apart.
    changes = [{}, {"labels": True}, {"role": "curator"}, {"active": False}]
    issues = [issue_credentials(team.add(f"admin-{index}", "admin")) for index in range(len(changes))]
    for issued, change in zip(issues, changes, strict=True):
        Member.objects.filter(pk=issued.owner.pk).update(**change)
    without_event = team.evaluator.tokens.create(
        name="unknown", digest="0", expires_at=issues[0].token.expires_at
    )
    for model in (Token, Invitation):
        model.objects.update(owner=None)

    [operation] = import_module("accounts.migrations.0006_owners_from_audit_trail").Migration.operations
    with connection.cursor() as cursor:
        for statement in operation.sql:
            cursor.execute(statement)

    Member.objects.update(active=True)
    assert [issued.get_working_kinds() for issued in issues] == [
        {"personal", "evaluation", "invitation"},
        {"personal", "invitation"},
        {"personal"},
        set(),
    ]
    for issued in issues:
        assert Token.objects.get(pk=issued.token.pk).owner == issued.owner
        assert Invitation.objects.get(pk=issued.invitation.pk).owner == issued.owner
    without_event.refresh_from_db()
    assert without_event.owner is None and without_event.suspended_at
