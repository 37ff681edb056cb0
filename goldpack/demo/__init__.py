"""The project that `goldpack serve --demo` loads: a small study, part-way through.

A language model wrote its packs, its hypothesis sets and every label that it starts with.
"""

from accounts.errors import Refused
from accounts.models import Project, User

SLUG = "demo"


def ensure_demo() -> list[tuple[str, str, str]]:
    """Creates the demo, and returns its logins as (name, password, purpose). Empty if it exists."""
    if Project.objects.filter(slug=SLUG).exists():
        return []
    if User.objects.exists():
        raise Refused("This installation is in use, and the demo needs an empty one. Give it a new folder.")
    from goldpack.demo.study import create_demo

    return create_demo(SLUG)
