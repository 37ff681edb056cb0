"""Accounts, the team, tokens and the site's own pages."""

import json
import re

from accounts.models import Member
from perf.study import Client, Site
from perf.tour.visitor import Api, Browser, Record, Terminal, fields_in

PASSWORD = "a long enough password"


def visit(record: Record, site: Site, admin: Member, terminal: Terminal) -> None:
    api, browser = Api(record, site, admin), Browser(record, site, admin)
    browser.read("/healthz", "/", "/accounts/", "/status/", "/events/", "/api/v1/docs/", "events/")
    api.read(
        "/api/v1/schema/",
        "/api/v1/projects/",
        "/api/v1/accounts/",
        "/api/v1/status/",
        "/api/v1/events/",
        "",
        "events/",
    )
    browser.post("/", {"name": "From the page"})
    api.send("POST", "/api/v1/projects/", {"name": "From the API"})
    browser.fill_in("settings/", {"description": "Timed."})
    api.send("PUT", "", {"name": "study"})

    member = next(each for each in api.json("members/")["results"] if each["role"] == "annotator")
    prefix = f"member-{member['id']}"
    row = {
        name: values
        for name, values in fields_in(browser.get("team/")).items()
        if name.startswith(f"{prefix}-")
    }
    browser.post("team/", row | {f"{prefix}-role": "curator"})
    api.send("PUT", f"members/{member['id']}/", {"role": "annotator", "labels": True, "active": True})
    invited = browser.fill_in("team/", {"role": "annotator"}, stays=True)
    _newcomer(record, site, admin, api, browser, re.search(rb"/join/[\w-]+/", invited)[0].decode())
    for _ in range(2):
        api.send("POST", "invitations/", {"role": "annotator"})
    one, other = (each["id"] for each in api.json("invitations/")["results"])
    api.send("DELETE", f"invitations/{one}/")
    browser.post(f"team/invitations/{other}/withdraw/")

    browser.fill_in("tokens/", {"name": "From the page"}, stays=True)
    api.send("POST", "tokens/", {"name": "From the API"})
    one, other = (each["id"] for each in api.json("tokens/")["results"])
    api.send("DELETE", f"tokens/{one}/")
    browser.post(f"tokens/{other}/revoke/")

    terminal.run("--help")
    terminal.run("project create", "From the terminal", "--as", "admin")
    terminal.run("project list")
    terminal.run("user create", "sam")
    terminal.run("user add", "sam", "--project", "study", "--role", "annotator")
    terminal.run("user token", "--project", "study")
    terminal.run("user password", "sam")
    terminal.run("user list", "--project", "study")
    terminal.run("django check")
    terminal.run("health", "default")


def _newcomer(record: Record, site: Site, admin: Member, api: Api, browser: Browser, link: str) -> None:
    """Whatever checks or sets a password is slow on purpose."""
    guest = Browser(record, site, admin)
    guest.client = Client.anonymous(site.port)
    guest.fill_in(link, {"username": "newcomer", "password": PASSWORD})
    guest.post("/logout/")
    guest.fill_in("/login/", {"username": "newcomer", "password": PASSWORD})
    again = dict.fromkeys(["new_password1", "new_password2"], f"{PASSWORD}, changed")
    guest.fill_in("/password/", {"old_password": PASSWORD, **again})
    accounts = api.peek("/api/v1/accounts/")["results"]
    user = next(each["id"] for each in accounts if each["username"] == "newcomer")
    browser.post("/accounts/", {"user": user}, stays=True)
    reset = json.dumps(api.send("POST", f"/api/v1/accounts/{user}/reset-link/"))
    guest.get(re.search(r"/password/[\w-]+/[\w-]+/", reset)[0])
    guest.fill_in(guest.client.location, again)
