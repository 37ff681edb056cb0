"""Carries out a publication. The release, its files and the outcome are written in one transaction."""

from dataclasses import asdict
from itertools import islice

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.errors import Conflict, TooLarge
from accounts.jobs import attempt
from accounts.models import ADMINS, Member, Project
from annotation.bulk.jobs import finish_jobs, require_no_pending_job
from annotation.formats.canonical import sha256
from annotation.formats.files import MAX_PROBLEMS
from benchmark.disclosure import tracking
from benchmark.disclosure.matching import build_index
from benchmark.format import MAX_RELEASE_BYTES, Draft
from benchmark.models import Publication, Release
from benchmark.options import CROISSANT_FIELDS, Options
from benchmark.public import public_view
from benchmark.readiness import readiness
from benchmark.sealing import Sealed, seal
from benchmark.snapshot import one_snapshot, read_project
from benchmark.summary import summarise
from benchmark.verification import broken_rules


def unfinished() -> QuerySet[Publication]:
    return Publication.objects.filter(state__in=[Publication.State.WAITING, Publication.State.BUILDING])


def carry_out(pk: int) -> None:
    """Does nothing if the publication is finished, or is in the hands of a live process."""
    refusal = attempt(unfinished(), pk, _publish, state=Publication.State.BUILDING)
    if refusal:
        failure = {"state": Publication.State.FAILED, "error": str(refusal), "details": refusal.details}
        unfinished().filter(pk=pk).update(**failure)


def standing(project: Project) -> QuerySet[Release]:
    return project.releases.filter(withdrawal=None).defer("summary")


def require_same_secrets(project: Project, options: Options) -> None:
    """A hidden split is no secret while another version shows its gold."""
    for release in standing(project):
        theirs = release.splits()
        if (theirs.hidden or options.hidden) and theirs != options.splits():
            raise Conflict(
                f"{release} has other splits, so one version would show gold that the other hides. "
                f"Keep its splits, or withdraw version {release.version} first."
            )


def _publish(publication: Publication) -> None:
    from benchmark.audit.report import audit  # SciPy would slow the web server's start.

    options = Options.model_validate(publication.options)
    finish_jobs(publication.project)
    with one_snapshot():
        admin = Member.objects.select_related("project").get(pk=publication.requested_by_id)
        admin.require(ADMINS)
        require_no_pending_job(admin.project)
        readiness(admin).require()
        draft = _draft(admin.project, options)
    if faults := list(islice(broken_rules(draft), MAX_PROBLEMS)):
        raise Conflict("The release would not pass `goldpack verify`.", faults)
    draft.audit = audit(draft).model_dump(mode="json")
    index = build_index(draft)
    if options.hidden:
        draft.disclosure = tracking.compute_new_disclosure(admin.project, draft.version, index)
    disclosures = tracking.compute_disclosure_updates(admin.project, draft.version, index)
    full = seal(draft)
    if len(full.data) > MAX_RELEASE_BYTES:
        raise TooLarge(
            f"The file would be larger than {MAX_RELEASE_BYTES // 2**20} MB. Leave full texts out."
        )
    _require_change(admin.project, options, draft, full)
    public = seal(public_view(draft)).data if options.hidden else None
    with transaction.atomic():
        if not unfinished().filter(pk=publication.pk).select_for_update():
            return
        release = _store(admin, options, draft, full, public)
        tracking.save_index(release, index)
        if draft.disclosure:
            disclosures[release] = draft.disclosure
        for hidden_release, disclosure in disclosures.items():
            tracking.save_disclosure(hidden_release, disclosure)
        publication.state, publication.release = Publication.State.PUBLISHED, release
        publication.save(update_fields=["state", "release"])
        admin.record("release.publish", release, sha256=release.sha256)


def _draft(project: Project, options: Options) -> Draft:
    content, left_out = read_project(project, options.splits(), with_texts=options.full_texts)
    return Draft(
        **dict(content),
        view="full",
        project=project.slug,
        description=project.description,
        version=(project.releases.values_list("version", flat=True).first() or 0) + 1,
        published_at=timezone.now().replace(microsecond=0),
        notes=options.notes,
        licence=options.licence,
        url=options.url,
        creator=options.creator,
        citation=options.citation,
        left_out=left_out,
    )


def _require_change(project: Project, options: Options, draft: Draft, full: Sealed) -> None:
    latest = standing(project).first()
    if latest is None or (latest.content_hash, latest.splits()) != (full.content_hash, options.splits()):
        return
    if any(getattr(options, field) and not getattr(latest, field) for field in CROISSANT_FIELDS):
        return
    if (latest.outline().full_texts if latest.full_texts else {}) == draft.full_texts:
        raise Conflict(
            f"The data has not changed since version {latest.version}. "
            "To correct only its notes, licence, URL, creator or citation, withdraw it and publish again."
        )


def _store(admin: Member, options: Options, draft: Draft, full: Sealed, public: bytes | None) -> Release:
    release = admin.project.releases.create(
        **options.model_dump(),
        version=draft.version,
        notice=draft.notice,
        packs=len(draft.packs),
        hypothesis_sets=len(draft.hypothesis_sets),
        sha256=sha256(full.data),
        content_hash=full.content_hash,
        summary=asdict(summarise(draft, full.agreement)) | {"audit": draft.audit},
        published_by=admin,
        published_at=draft.published_at,
    )
    for data in filter(None, [full.data, public]):
        release.files.create(public=data is public, sha256=sha256(data), size=len(data)).write(data)
    return release
