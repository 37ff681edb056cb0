"""Creating and describing a project."""

from django.db import transaction
from django.utils.text import slugify

from accounts.actions.members import enrol
from accounts.errors import Conflict, Refused
from accounts.merging import compute_digest
from accounts.models import ADMINS, Member, Project, Role, User
from annotation.actions.schemes import write_scheme
from annotation.formats.content import MAX_TEXT
from annotation.formats.presets import PRESETS
from annotation.planning import lock_project


def get_project_revision(project: Project) -> str:
    return compute_digest([project.name, project.description, project.notice])


def _check_description(description: str) -> None:
    if len(description) > MAX_TEXT:
        raise Refused(f"description has {len(description):,} characters, and the limit is {MAX_TEXT:,}.")


@transaction.atomic
def create_project(
    user: User, name: str, *, slug: str = "", description: str = "", labels: bool = False
) -> Member:
    """The new project's admin. It starts with the preset schemes, and asks for two labels on everything."""
    user.require_site_admin()
    _check_description(description)
    slug = slugify(slug or name)[:50]
    if not slug or len(name) > 200:
        raise Refused("Give the project a name of up to 200 characters, and a short name in Latin letters.")
    project, created = Project.objects.get_or_create(
        slug=slug, defaults={"name": name, "description": description}
    )
    if not created:
        raise Conflict(f"A project has the short name {slug!r} already. Choose another.")
    admin = enrol(project, user, Role.ADMIN, labels)
    for preset in PRESETS:
        write_scheme(admin, preset)
    project.rounds.create(name="Everything, twice", raters=2)
    admin.record("project.create", project)
    return admin


@transaction.atomic
def describe_project(actor: Member, *, revision: str | None = None, **texts: str) -> Project:
    """Takes any of `name`, `description` and `notice`. One that is left out stays as it is.

    Raise Conflict if `revision` is given and is not the stored project's.
    """
    actor.require(ADMINS)
    _check_description(texts.get("description", ""))
    project = actor.project
    lock_project(project)
    project.refresh_from_db()
    if revision not in (None, get_project_revision(project)):
        raise Conflict(f"The settings have changed since revision {revision}. Read them again.")
    for field, text in texts.items():
        setattr(project, field, text)
    project.save(update_fields=list(texts))
    actor.record("project.describe", project, notice=project.notice)
    return project
