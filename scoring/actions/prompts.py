"""A project's own versions of the prompts."""

from django.db import transaction

from accounts.errors import Conflict, Refused
from accounts.models import CURATORS, Member
from annotation.formats.content import Filled, Slug, Strict
from scoring.chat.kind import all_families
from scoring.models.chat import PromptVersion


class NewPrompt(Strict):
    family: Slug
    version: Slug
    text: Filled


@transaction.atomic
def add_prompt(actor: Member, new: NewPrompt) -> PromptVersion:
    actor.require(CURATORS)
    family = all_families().get(new.family)
    if family is None:
        raise Refused(f"There is no prompt called {new.family!r}. Choose from {', '.join(all_families())}.")
    text = new.text.replace("\r\n", "\n").strip()
    family.check(text)
    taken = Conflict(
        f"There is already a version {new.version}, and a version never changes. Name a new one."
    )
    if new.version in family.versions:
        raise taken
    version, made = PromptVersion.objects.get_or_create(
        project=actor.project,
        family=new.family,
        version=new.version,
        defaults={"text": text, "author": actor},
    )
    if not made:
        raise taken
    actor.record("prompt.add", version)
    return version
