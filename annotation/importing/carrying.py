"""What importing a release takes beyond any other import."""

from collections.abc import Iterable, Mapping

from accounts.errors import Refused
from accounts.models import Member, Project
from annotation.actions.schemes import add_version
from annotation.formats.canonical import version_of
from annotation.formats.content import SchemeText
from annotation.formats.records import Bundle, Ruling
from annotation.importing.changes import Change
from annotation.importing.pseudonyms import came_from_release, pseudonym

MAX_NOTICE = 500


def joined_notice(project: Project, bundle: Bundle) -> str:
    """The project's new notice, if it needs one: a mark such as 'model-labelled' must stay with the data."""
    if bundle.notice in project.notice:
        return ""
    notice = f"{project.notice} {bundle.notice}".strip()
    if len(notice) > MAX_NOTICE:
        raise Refused(f"The project's notice has no room for that of {bundle.name}. Shorten it first.")
    return notice


def drop_own_work(project: Project, changes: Iterable[Change], source: str) -> None:
    """A project's own release must not give it every label a second time, under a pseudonym.

    Gold that this leaves without its labels or its decider is taken as plain imported gold.
    """
    own = {pseudonym(member) for member in project.members.all() if not came_from_release(member)}
    for change in changes:
        ours = {question for question, name in change.labels if name in own}
        change.labels = {key: answer for key, answer in change.labels.items() if key[1] not in own}
        for question, gold in list(change.gold.items()):
            if gold.basis != "imported" and (question in ours or gold.decider in own):
                del change.gold[question]
                if gold.label:
                    change.gold[question] = Ruling(gold.label, source)


def version_numbers(
    actor: Member, wanted: Iterable[tuple[str, str]], wordings: Mapping[str, Mapping[str, SchemeText]]
) -> dict[tuple[str, str], int]:
    """This project's number for each (scheme, version), where '' is the present version.

    A wording that the project never had joins the scheme's history, before the present one.
    """
    numbers: dict[tuple[str, str], int] = {}
    wanted = sorted(wanted)
    for scheme in actor.project.schemes.filter(key__in={key for key, _ in wanted}):
        known = {version_of(SchemeText.model_validate(row.text)): row.number for row in scheme.versions.all()}
        versions = [version for key, version in wanted if key == scheme.key]
        if missing := [version for version in versions if version and version not in known]:
            for version in missing:
                known[version] = add_version(actor, scheme, wordings[scheme.key][version])
            add_version(actor, scheme, scheme.text())
        known[""] = known[version_of(scheme.text())] = scheme.version
        numbers |= {(scheme.key, version): known[version] for version in versions}
    return numbers
