"""Holds every route to access.txt, for everyone, with real rows of their own project and of another."""

from collections import defaultdict
from functools import partial
from itertools import chain

from django.db import transaction
from django.test import Client
from django.urls import resolve

from annotation.actions.importing import hold_upload
from annotation.actions.team import change_member
from annotation.formats.files import InputFile
from tests.fixtures.html_forms import find_form
from tests.fixtures.team import jsonl, pack_record
from tests.goldpack.routes import all_routes, all_rules
from tests.goldpack.world import World, neighbour

LETTERS = {"annotator": "a", "curator": "c", "admin": "A", "evaluator": "e"}
UNKNOWN_ENDPOINTS = "^api/"
RULES = [rule for rule in all_rules() if rule.who != "anyone"]
OPEN = [rule for rule in all_rules() if rule.who == "anyone"]
API = [rule for rule in RULES if rule.is_api]


def test_every_route_and_method_has_a_rule():
    ruled = defaultdict(set)
    for rule in all_rules():
        address = next(rule.addresses(defaultdict(lambda: 1)))
        ruled[resolve(address.partition("?")[0]).route].add(rule.method)
    routes = [route for route in all_routes() if route.pattern != UNKNOWN_ENDPOINTS]
    missing = [
        each.pattern for each in routes if not ruled[each.pattern] or each.methods - ruled[each.pattern]
    ]
    assert not missing, "Add these to tests/goldpack/access.txt."


def status(rule, client, rows):
    """401 stands for the login page too. Whatever the call changes is undone."""
    with transaction.atomic():
        answer = rule.call(client, rows)
        transaction.set_rollback(True)
    return 401 if answer.get("Location", "").startswith("/login/?next=") else answer.status_code


def let_in(rule):
    """Most bodies here are empty, so a change may well be refused for what it says."""
    return {200, 202, 302} if rule.method == "GET" else {200, 201, 202, 204, 302, 400, 409}


def expected(rule, role, site_admin=False):
    """`role` is None for someone who is not an active member of the project."""
    if not rule.in_project:
        return let_in(rule) if rule.who != "site" or site_admin else {403}
    if role is None:
        return {404}
    return let_in(rule) if LETTERS[role] in rule.who else {403}


def differences(client, rows, expect, rules=RULES):
    for rule in rules:
        if (got := status(rule, client, rows)) not in expect(rule):
            yield f"{rule.method} {rule.place} gave {got}, not {expect(rule)}"


def members(team, world):
    for member in (team.cat, team.curator, team.admin):
        expect = partial(expected, role=member.role, site_admin=member.user.is_superuser)
        yield member.role, differences(team.browser(member), world.rows_of(member), expect)
    for member in (team.cat, team.curator, team.admin, world.evaluator):
        expect = partial(expected, role=member.role)
        yield f"{member.role}'s token", differences(team.api(member), world.rows_of(member), expect, API)


def strangers(team, world):
    former = team.add("former", "admin")
    former_login, former_token = team.browser(former), team.api(former)
    change_member(team.admin, former, role="admin", labels=False, active=False)
    rows, outside = world.rows_of(team.admin), partial(expected, role=None)

    yield "anonymous", differences(Client(), rows, lambda rule: {401})
    yield "anyone", differences(Client(), rows, let_in, OPEN)
    yield "deactivated", differences(former_login, rows, outside)
    yield "deactivated token", differences(former_token, rows, lambda rule: {401}, API)
    yield "a token on a page", differences(team.api(team.admin), rows, lambda rule: {401}, {*RULES} - {*API})
    # The outsider is a site admin, and the admin of another project.
    yield "site admin", differences(team.browser(team.outsider), rows, partial(outside, site_admin=True))
    yield "another project's token", differences(team.api(team.outsider), rows, outside, API)


def rows_of_others(team, world, other):
    def naming(names):
        return [rule for rule in RULES if rule.in_project and {*rule.names} & {*names}]

    def not_found(rule):
        return {400, 404} if rule.method == "GET" and "?" in rule.place else {404}

    def not_yours(rule):
        return {403, 404, 302 if rule.method == "GET" else 409}

    admin, mine, theirs = team.browser(team.admin), world.rows_of(team.admin), other.rows_of(team.outsider)
    for name in mine:
        yield f"another's {name}", differences(admin, mine | {name: theirs[name]}, not_found, naming([name]))
    several = [rule for rule in naming(mine) if len({*rule.names} & {*mine}) > 1]
    yield "all another's", differences(admin, theirs, not_found, several)
    yield "a colleague's", differences(team.browser(team.cat), mine, not_yours, naming(world.own[team.admin]))


def test_everyone_gets_what_the_rules_say(team, work, provider, tiny_model):
    provider.register(open_to_tokens=True)
    world, other = (World(each, work, provider, tiny_model) for each in (team, neighbour(team)))
    checks = chain(members(team, world), strangers(team, world), rows_of_others(team, world, other))
    faults = [f"{who}: {fault}" for who, found in checks for fault in found]
    assert not faults, "\n".join(faults)


def test_a_file_that_waits_for_confirmation_is_its_senders_alone(team):
    waiting = [
        ("import", "file", hold_upload(team.curator, InputFile("a.jsonl", jsonl(pack_record())))),
        ("library/import", "upload", hold_upload(team.curator, InputFile("b.csv", b"Title\nA paper"))),
    ]
    for place, field, upload in waiting:
        for member, answer in [(team.admin, 400), (team.outsider, 400), (team.curator, 200)]:
            address = f"/projects/{member.project.slug}/{place}/confirm/"
            sent = team.browser(member).post(address, {field: upload.pk, "on_conflict": "refuse"})
            assert sent.status_code == answer
        # Without the preview's digest, its sender gets the preview again.
        assert find_form(sent, "Import").submit().status_code == 302
