import datetime

from django.db.models import F
from django.test import Client

from accounts.models import LoginAttempt
from tests.fixtures.team import PASSWORD

NEW = {"new_password1": "a brand new secret", "new_password2": "a brand new secret"}


def log_in(username, password):
    return Client().post("/login/", {"username": username, "password": password})


def test_guessing_is_throttled_by_name_until_the_window_passes(team):
    for guess in range(10):
        assert "correct username and password" in log_in("ANN" if guess % 2 else "ann", str(guess)).text
    assert "Too many wrong passwords" in log_in("ann", PASSWORD).text
    assert log_in("bob", PASSWORD).status_code == 302
    LoginAttempt.objects.update(at=F("at") - datetime.timedelta(minutes=16))
    assert log_in("Ann", PASSWORD).status_code == 302


def test_a_strangers_guesses_do_not_lock_out_a_browser_that_has_logged_in(team):
    own, right = Client(), {"username": "ann", "password": PASSWORD}
    own.post("/login/", right)
    own.post("/logout/")
    for guess in range(10):
        log_in("ann", str(guess))
    assert own.post("/login/", right).status_code == 302
    assert "Too many" in log_in("ann", PASSWORD).text

    for guess in range(10):
        own.post("/login/", right | {"password": str(guess)})
    assert "Too many" in own.post("/login/", right).text


def test_a_new_password_forgets_browsers_and_a_reset_link_gets_past_a_lockout(team):
    former, owner = Client(), Client()
    former.post("/login/", {"username": "ann", "password": PASSWORD})
    link = team.browser(team.admin).post("/accounts/", {"user": team.ann.user_id}).context["link"]
    owner.post(owner.get(link).url, NEW)
    for guess in range(10):
        log_in("ann", str(guess))
    right = {"username": "ann", "password": NEW["new_password1"]}
    assert [each.post("/login/", right).status_code for each in (former, owner)] == [200, 302]


def test_a_reset_link_works_once_and_ends_other_logins(team):
    old_login = team.browser(team.ann)
    wanted = {"user": team.ann.user_id}
    assert team.browser(team.curator).post("/accounts/", wanted).status_code == 403
    link = team.browser(team.admin).post("/accounts/", wanted).context["link"]

    owner = Client()
    assert "Your password is changed" in owner.post(owner.get(link).url, NEW, follow=True).text
    assert "has been used" in Client().get(link).text
    assert old_login.get("/projects/lab/").url.startswith("/login/")
    assert log_in("ann", NEW["new_password1"]).status_code == 302


def test_a_token_cannot_make_a_reset_link(team):
    address = f"/api/v1/accounts/{team.ann.user_id}/reset-link/"
    assert team.api(team.admin).post(address).status_code == 403
    assert "/password/" in team.browser(team.admin).post(address).json()["link"]


def test_changing_a_password_needs_the_old_one_and_keeps_the_login(team):
    ann = team.browser(team.ann)
    assert "entered incorrectly" in ann.post("/password/", NEW | {"old_password": "wrong"}).text
    assert (
        "Your password is changed"
        in ann.post("/password/", NEW | {"old_password": PASSWORD}, follow=True).text
    )
    assert ann.get("/projects/lab/").status_code == 200


def test_an_oversized_request_is_refused_unread(team):
    answer = team.api(team.admin).generic("POST", "/api/v1/projects/lab/imports/", CONTENT_LENGTH=str(2**30))
    assert (answer.status_code, answer.json()["error"]["code"]) == (413, "too_large")
