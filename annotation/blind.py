"""The one rule of blindness. Whatever shows a label, a suggestion or gold filters through it.

Someone who labels in a project, whatever their role, sees others' answers on an item only once they have
handed in their own, or have given up labelling its pack.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from accounts.errors import Forbidden, count
from accounts.models import CURATORS, Member
from annotation.models import Decision, Exposure, Item, Label, Pack


class Blinded(Forbidden):
    code = "blinded"

    def __init__(self, hidden: int) -> None:
        super().__init__(f"This would show labels or gold on {count(hidden, 'item')} that you may yet label.")
        self.hidden = hidden


def current_items(actor: Member) -> QuerySet[Item]:
    """Every current item, blind or not: for counting and for wording, never for answers."""
    return Item.objects.filter(project=actor.project_id, retired=False)


def visible_items(actor: Member) -> QuerySet[Item]:
    """The current items on which the actor may see everyone's handed-in labels, suggestions and gold."""
    actor.require(CURATORS)
    return current_items(actor).filter(_lifted(actor)) if actor.labels else current_items(actor)


def blind_items(actor: Member) -> QuerySet[Item]:
    """The current items that the actor may yet be asked to label."""
    return current_items(actor).exclude(_lifted(actor)) if actor.labels else Item.objects.none()


def is_blind_to(actor: Member, pack: Pack) -> bool:
    """An archived pack has no current items, but can be restored and handed out."""
    if pack.archived and actor.labels:
        return not actor.exposures.filter(pack=pack).exists()
    return blind_items(actor).filter(pack=pack).exists()


def hidden_items(actor: Member) -> QuerySet[Item]:
    """The blind items that have something to hide."""
    return _answered(blind_items(actor))


def answered_by_others(member: Member) -> QuerySet[Item]:
    """The items with answers that labelling would hide from the member. Retired ones count too."""
    return _answered(Item.objects.filter(project=member.project_id).exclude(_lifted(member)))


def hidden_in_any_wording(actor: Member) -> QuerySet[Item]:
    """What a release could give away: answers on any wording of an item that the actor may yet be asked.

    That includes archived packs and schemes that are switched off, since they can come back.
    """
    if not actor.labels:
        return Item.objects.none()
    same = {field: OuterRef(field) for field in ("pack_id", "subject_id", "scheme_id")}
    askable = Item.objects.filter(project=actor.project_id, outdated=False).exclude(_lifted(actor))
    return askable.filter(Exists(answered_by_others(actor).filter(**same)))


def answered_by(items: QuerySet[Item], moment: Subquery) -> QuerySet[Item]:
    """Those that had a label or gold by then, on this wording or an earlier one."""
    by_then = Q(item__subject=OuterRef("subject_id"), item__scheme=OuterRef("scheme_id"), at__lte=moment)
    return items.filter(Exists(Decision.objects.filter(by_then)) | Exists(Label.objects.filter(by_then)))


def _answered(items: QuerySet[Item]) -> QuerySet[Item]:
    labels = Label.objects.filter(item=OuterRef("pk"), final=True)
    return items.filter(Q(gold__isnull=False) | Exists(labels))


def _lifted(actor: Member) -> Q:
    handed_in = Label.objects.filter(item=OuterRef("pk"), annotator=actor, final=True)
    given_up = Exposure.objects.filter(pack=OuterRef("pack_id"), member=actor)
    return Q(Exists(handed_in)) | Q(Exists(given_up))
