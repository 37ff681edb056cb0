"""Schemathesis finds no server error in any operation. FUZZ_EXAMPLES=100 looks harder."""

import os
import re
import traceback

import pytest
import schemathesis
from django.conf import settings as site
from django.core import signals
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.scoring.leaderboard.helpers import labels, submit

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
# These register a model's address, or set a worker to call one. No worker runs here in any case.
CALLS_OUT = re.compile(r"\w+ /api/v1/endpoints/|POST .*/runs/($|.*/control/)")


@pytest.fixture
def faults(real):
    """The tracebacks of the requests that crashed. Requests share the test's connection."""
    found = []

    def note(request, **_):
        found.append(f"{request.method} {request.get_full_path()}\n{traceback.format_exc(-4, chain=False)}")

    signals.got_request_exception.connect(note)
    for each in (signals.request_started, signals.request_finished):
        each.disconnect(close_old_connections)
    yield found
    for each in (signals.request_started, signals.request_finished):
        each.connect(close_old_connections)
    signals.got_request_exception.disconnect(note)


@pytest.fixture
def real(team, release):
    """Ids, by the word before them in a path. Random ids would get no further than a 404."""
    runs = [
        submit(team.api(team.admin), labels(release.content(), say), task="strength") for say in ("", "weak")
    ]
    return {
        **dict.fromkeys(["packs", "labelling", "verification"], team.pack().pk),
        **dict.fromkeys(["releases", "changes-since"], release.pk),
        **dict.fromkeys(["subjects", "papers"], team.item("a").subject_id),
        "sets": team.pack("s1").pk,
        "items": team.item("c2").pk,
        "schemes": "strength",
        "rounds": team.project.rounds.first().pk,
        "members": team.ann.pk,
        "accounts": team.ann.user_id,
        "runs": runs[0].json()["id"],
    }


def test_no_request_causes_a_server_error(team, real, faults):
    csrf, statuses = "a" * 32, set()
    cookies = {name: each.value for name, each in team.browser(team.admin).cookies.items()}
    cookies[site.CSRF_COOKIE_NAME] = csrf
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/?format=json", WSGIHandler())
    operations = [each.ok() for each in schema.get_all_operations()]
    tried = [each for each in operations if not CALLS_OUT.match(each.label)]

    def fuzz(operation):
        modes = (operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @seed(EXAMPLES)
        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(st.one_of(*modes), st.integers(0, 4))
        def send(case, draw):
            for word, name in re.findall(r"([\w-]+)/\{(\w+)\}", operation.path):
                if name == "project" or (word in real and draw < 4):
                    case.path_parameters[name] = real.get(word, "lab")
            with transaction.atomic():
                statuses.add(case.call(cookies=cookies, headers={"X-CSRFToken": csrf}).status_code)
                transaction.set_rollback(True)

        send()

    for operation in tried:
        fuzz(operation)
    assert not faults, "\n".join(faults)
    assert len(tried) > 100
    assert {200, 201, 400, 404} <= statuses
    assert max(statuses) < 500
