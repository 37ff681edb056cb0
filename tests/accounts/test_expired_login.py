"""Requests from a page that was rendered under an earlier login."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from django.test import Client

from accounts.models import Token

ACTION_URL = "/projects/lab/schemes/grade/"
PAGE_URL = "/projects/lab/schemes/?page=1"


def get_next_url(response):
    return parse_qs(urlsplit(response.url).query)["next"][0]


@pytest.mark.parametrize(
    ("referer", "expected"),
    [
        (f"http://testserver{PAGE_URL}", PAGE_URL),
        ("", ACTION_URL),
        ("http://[", ACTION_URL),
        ("javascript:x", ACTION_URL),
    ],
)
def test_post_returns_to_referring_page_after_login(team, referer, expected):
    assert get_next_url(Client().post(ACTION_URL, headers={"Referer": referer})) == expected


def test_htmx_request_gets_401(team):
    assert Client().get("/projects/lab/runs/", headers={"HX-Request": "true"}).status_code == 401


def test_csrf_failure_leads_to_login_or_back_to_form(team):
    client = Client(enforce_csrf_checks=True, headers={"Referer": f"http://testserver{PAGE_URL}"})
    assert get_next_url(client.post(ACTION_URL, {"user_key": "0"})) == PAGE_URL
    client.force_login(team.curator.user)
    response = client.post(ACTION_URL)
    assert response.status_code == 403 and f'href="{PAGE_URL}"' in response.text


def test_form_of_other_user_is_refused(team):
    url = "/projects/lab/tokens/"
    user_key = re.search(r'data-user-key="(\w+)"', team.browser(team.ann).get(url).text)[1]
    body = {"name": "script", "days": 5, "user_key": user_key}
    statuses = [team.browser(member).post(url, body).status_code for member in (team.bob, team.ann)]
    assert statuses == [403, 200]
    assert Token.objects.get(name="script").member == team.ann
