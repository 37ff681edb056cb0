"""The full texts of packs' papers, and who may read them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from accounts.errors import Forbidden
from accounts.models import PEOPLE, Member
from annotation.library.quotes import PaperText
from annotation.models import Label, Pack, Pdf, Reference, Subject


@dataclass(frozen=True)
class Section:
    """The abstract (page 0) or a page, as runs of text that are or are not part of the quotation."""

    page: int
    runs: list[tuple[str, bool]]


def _with_text(pack_ids: Iterable[int]) -> QuerySet[Subject]:
    ready = Reference.Text.READY
    return Subject.objects.filter(pack__in=pack_ids, removed=False, reference__text_state=ready)


def papers_with_text(pack: Pack) -> set[int]:
    """The primary keys of the pack's papers that have full text."""
    return set(_with_text([pack.pk]).values_list("pk", flat=True))


def full_texts(pack_ids: Iterable[int]) -> dict[int, dict[str, list[str]]]:
    """The text of each page, by pack and then by paper id. What has no full text is left out."""
    texts: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for pack_id, key, pages in _with_text(pack_ids).values_list("pack_id", "key", "reference__pdf__pages"):
        texts[pack_id][key] = pages
    return dict(texts)


def paper_text(abstract: str, reference: Reference | None) -> PaperText:
    pages = reference and Pdf.objects.filter(reference=reference).values_list("pages", flat=True).first()
    return PaperText(abstract, pages or [])


def require_reader(actor: Member, pack_id: int) -> None:
    actor.require(PEOPLE)
    if not (
        actor.is_curator
        or actor.slots.filter(pack=pack_id).exists()
        or actor.attempts.filter(pack=pack_id).exists()
        or Label.objects.filter(item__pack=pack_id, annotator=actor).exists()
    ):
        raise Forbidden("You can read a pack's papers once it has been handed to you.")


def sections(text: PaperText, quote: str = "", page: int = 0) -> list[Section]:
    spans = text.find(quote, page) if quote else []
    found = []
    for number, body in enumerate(text.pages):
        runs, position = [], 0
        for span in spans:
            if span.page == number:
                start = max(position, span.start)
                runs += [(body[position:start], False), (body[start : span.end], True)]
                position = span.end
        if body:
            found.append(Section(number, [*runs, (body[position:], False)]))
    return found
