"""GOLDPACK_URL and GOLDPACK_SECRET_KEY, as a proxy and an operator meet them."""

import httpx2
import pytest

from accounts.errors import Refused
from goldpack.address import public_address
from tests.fixtures.server import Server

PUBLIC = "https://goldpack.example.org"


@pytest.mark.parametrize(
    ("url", "host", "origin"),
    [
        (" HTTPS://Goldpack.Example.org:443/ ", "goldpack.example.org", PUBLIC),
        ("http://10.0.0.5:8080", "10.0.0.5", "http://10.0.0.5:8080"),
        ("https://[fd00::1]", "[fd00::1]", "https://[fd00::1]"),
    ],
)
def test_an_address_is_read_as_a_browser_writes_it(monkeypatch, url, host, origin):
    monkeypatch.setenv("GOLDPACK_URL", url)
    assert public_address() == (host, origin)


@pytest.mark.parametrize(
    "url",
    ["example.org", "https://", "ftp://example.org", f"{PUBLIC}/lab", f"{PUBLIC}:99999", "https://[::1"],
)
def test_a_malformed_address_is_refused(monkeypatch, url):
    monkeypatch.setenv("GOLDPACK_URL", url)
    with pytest.raises(Refused, match="GOLDPACK_URL must look like"):
        public_address()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"GOLDPACK_URL": "example.org"}, "GOLDPACK_URL must look like"),
        ({"GOLDPACK_SECRET_KEY": "changeme"}, "openssl rand -hex 32"),
        ({"GOLDPACK_SECRET_KEY": "ab" * 32}, "too easy to guess"),
        ({"DATABASE_URL": ""}, "needs DATABASE_URL"),
    ],
)
@pytest.mark.slow
def test_the_web_server_does_not_start_on_a_bad_setting(tmp_path, database_url, settings, message):
    refused = Server(tmp_path, env={"DATABASE_URL": database_url, **settings}).cli(
        "web", "--port=0", check=False
    )
    assert refused.returncode == 1 and message in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.slow
def test_behind_https_the_deployment_check_is_clean_and_no_proxy_makes_a_loop(
    tmp_path, database_url, monkeypatch
):
    monkeypatch.delenv("DJANGO_ALLOW_ASYNC_UNSAFE", raising=False)  # The browser's fixture sets it.
    with Server(tmp_path, env={"DATABASE_URL": database_url, "GOLDPACK_URL": PUBLIC}) as server:
        assert "no issues" in server.cli("django", "check", "--deploy", "--fail-level=WARNING").stdout
        server.cli("project", "create", "Lab")
        token = {"Authorization": f"Bearer {server.cli('user', 'token').stdout.strip()}"}
        host = {"Host": "goldpack.example.org"}
        proxies = [{}, host, *(host | {"X-Forwarded-Proto": scheme} for scheme in ("http", "https"))]
        for headers in proxies:
            with httpx2.Client(base_url=server.url, headers=headers, trust_env=False, timeout=60) as client:
                assert client.get("/healthz").status_code == 200
                login = client.get("/login/")
                assert login.status_code == 200 and "Secure" in login.headers["Set-Cookie"]
                assert ("Strict-Transport-Security" in login.headers) == (headers is proxies[-1])
                assert client.get("/api/v1/projects/lab/", headers=token).status_code == 200


def test_links_for_other_people_name_the_public_address(team, settings):
    settings.PUBLIC_ORIGIN = PUBLIC
    admin = team.browser(team.admin)
    for path in ("projects/lab/invitations/", f"accounts/{team.ann.user_id}/reset-link/"):
        link = admin.post(f"/api/v1/{path}", {"role": "annotator"}, "application/json").json()["link"]
        assert link.startswith(f"{PUBLIC}/")
