"""Defining and versioning schemes."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from accounts.errors import Conflict, Refused
from accounts.models import CURATORS, Member
from annotation.bulk.jobs import build_job, start_job
from annotation.formats.content import SchemeRecord, SchemeText
from annotation.models import BulkJob, Decision, Label, Scheme, Subject
from annotation.planning import lock_project


def schemes_of(actor: Member) -> QuerySet[Scheme]:
    """Only curators see the schemes that are switched off."""
    schemes = actor.project.schemes.order_by("-active", "id")
    return schemes if actor.is_curator else schemes.filter(active=True)


def as_record(scheme: Scheme) -> SchemeRecord:
    facts = {"id": scheme.key, "name": scheme.name, "subject": scheme.subject, "ordered": scheme.ordered}
    return SchemeRecord.model_validate(facts | scheme.text().model_dump())


@transaction.atomic
def save_scheme(actor: Member, record: SchemeRecord, *, version: int = 0) -> Scheme:
    """Creates a scheme, or gives it a new version. `version` is the one that was edited: 0 for none."""
    actor.require(CURATORS)
    lock_project(actor.project)
    current = actor.project.schemes.filter(key=record.id).values_list("version", flat=True).first() or 0
    if current != version:
        raise Conflict(
            "Someone changed this scheme while you were editing it. Make your change on the new version."
            if version
            else f"A scheme has the id {record.id!r} already."
        )
    scheme = write_scheme(actor, record)
    if not current:
        _replan_scheme(actor, scheme, f"Adding the scheme {scheme}")
    if scheme.version != current:
        actor.record(
            "scheme.save", scheme.key, version=scheme.version, name=scheme.name, ordered=scheme.ordered
        )
    return scheme


@transaction.atomic
def switch_scheme(actor: Member, scheme: Scheme, *, active: bool, version: int | None = None) -> None:
    """A scheme that is off is neither asked nor released. Its labels return when it is switched on.

    `version` is the one that the curator was shown.
    """
    actor.require(CURATORS)
    lock_project(actor.project)
    scheme.refresh_from_db()
    if scheme.active == active:
        return
    if version not in (None, scheme.version):
        raise Conflict(
            f"{scheme} was not switched: you were shown version {version}, and it is at version "
            f"{scheme.version} now. Read the new wording, and switch it again."
        )
    scheme.active = active
    scheme.save(update_fields=["active"])
    _replan_scheme(actor, scheme, f"Switching {scheme} {'on' if active else 'off'}")
    actor.record("scheme.switch", scheme.key, active=active)


def _replan_scheme(actor: Member, scheme: Scheme, title: str) -> None:
    has_subject = Exists(Subject.objects.filter(pack=OuterRef("pk"), kind=scheme.subject))
    pack_ids = actor.project.packs.filter(has_subject).values_list("id", flat=True)
    start_job(build_job(actor, BulkJob.Kind.SCHEME, title, pack_ids))


def write_scheme(actor: Member, record: SchemeRecord) -> Scheme:
    """For actions that have checked permission, hold the project's lock and will replan."""
    schemes = actor.project.schemes.select_for_update(no_key=True)
    scheme = schemes.filter(key=record.id).first()
    if scheme is None:
        scheme = Scheme(project=actor.project, key=record.id, subject=record.subject, version=0)
    elif as_record(scheme) == record:
        return scheme
    else:
        check_revision(scheme, record)
    for field, value in record.model_dump(exclude={"id", "subject"}).items():
        setattr(scheme, field, value)
    add_version(actor, scheme, scheme.text())
    return scheme


def add_version(actor: Member, scheme: Scheme, text: SchemeText) -> int:
    """Saves the scheme under its next number, with this wording in the history."""
    scheme.version += 1
    scheme.save()
    scheme.versions.create(
        number=scheme.version, text=text.model_dump(), name=scheme.name, ordered=scheme.ordered, author=actor
    )
    return scheme.version


def check_revision(scheme: Scheme, record: SchemeRecord) -> None:
    if scheme.subject != record.subject:
        raise Refused(f"{scheme.name} is asked of each {scheme.subject}. Make a new scheme for another kind.")
    for key in scheme.names.keys() - {label.id for label in record.labels}:
        uses = {"item__scheme": scheme, "value": key}
        if Label.objects.filter(**uses).exists() or Decision.objects.filter(**uses).exists():
            raise Refused(f"The label {scheme.names[key]!r} is in use. It can be renamed, but not removed.")
