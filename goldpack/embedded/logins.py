"""The logins that `goldpack serve` generates: (user name, password, what the login is for)."""

import json
from pathlib import Path

from accounts.actions.users import create_user, generate_password
from accounts.models import User
from goldpack.embedded.files import write_once

Login = tuple[str, str, str]


def first_admin() -> list[Login]:
    if User.objects.exists():
        return []
    password = generate_password()
    create_user("admin", password, site_admin=True)
    return [("admin", password, "site admin; keep this password, it is shown only once")]


def demo_logins(folder: Path) -> list[Login]:
    from goldpack.demo import ensure_demo

    record = folder / "demo-logins.json"
    if created := ensure_demo():
        record.unlink(missing_ok=True)
        write_once(record, json.dumps(created))
    return [tuple(login) for login in json.loads(record.read_text())] if record.exists() else []
