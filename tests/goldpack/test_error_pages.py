"""Error pages offer a login only to someone who has none."""

import pytest


@pytest.mark.parametrize(
    ("path", "expected_status"),
    [("/projects/lab/team/", 403), ("/status/", 403), ("/projects/other/", 404), ("/?q=%00", 400)],
)
def test_error_page_offers_no_login_to_authenticated_user(team, path, expected_status):
    response = team.browser(team.ann).get(path)
    assert response.status_code == expected_status
    assert "Log out" in response.text
    assert "Log in" not in response.text


def test_error_page_offers_login_to_anonymous_user(db, client):
    response = client.get("/?q=%00")
    assert response.status_code == 400
    assert 'href="/login/"' in response.text
