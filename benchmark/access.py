"""Who may see which releases, and how much of them."""

from django.db.models import QuerySet, Subquery

from accounts.events import trail
from accounts.models import EVALUATORS, Member
from annotation.blind import Blinded, answered_by, hidden_in_any_wording, hidden_items
from annotation.models import Item
from benchmark.models import Release


def releases_for(actor: Member) -> QuerySet[Release]:
    """Newest first. Annotators get none, and evaluation tokens none that is withdrawn."""
    actor.require(EVALUATORS)
    releases = actor.project.releases.select_related("withdrawal", "disclosure").defer("summary")
    return releases if actor.is_curator else releases.filter(withdrawal=None)


def gets_public_view(actor: Member, release: Release) -> bool:
    """Whether the actor must learn nothing of the test split's gold."""
    return release.hidden and not actor.is_curator


def hidden_in(actor: Member, release: Release | None) -> QuerySet[Item]:
    """The actor's hidden items that the release can hold answers on. None stands for the next release."""
    if release is None:
        return hidden_items(actor)
    # Unlike `published_at`, the event has its time from the clock that stamps labels and gold.
    published = trail(actor.project).filter(action="release.publish", details__sha256=release.sha256)
    return answered_by(hidden_in_any_wording(actor), Subquery(published.values("at")[:1]))


def require_gold(actor: Member, release: Release | None) -> None:
    """Before anything that shows a release's labels or gold, which cannot be filtered item by item."""
    actor.require(EVALUATORS)
    if hidden := hidden_in(actor, release).count():
        raise Blinded(hidden)
