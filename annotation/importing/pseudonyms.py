"""The names under which members appear in releases, and come back from them."""

import re

from accounts.models import Member
from annotation.formats.canonical import short_id

_PSEUDONYM = re.compile(r"(person|model|imported)-[0-9a-f]{8}")


def came_from_release(member: Member) -> bool:
    return member.kind == Member.Kind.IMPORTED and bool(_PSEUDONYM.fullmatch(member.name))


def pseudonym(member: Member) -> str:
    """It starts with the labeller's kind, and owes nothing to their name. It survives a re-import."""
    if came_from_release(member):
        return member.name
    return f"{member.kind}-{short_id([member.project.created_at, member.pk])[:8]}"
