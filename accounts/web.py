"""What every page shares: who may open it, forms, downloads and paging."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, Protocol

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods

from accounts.errors import Refused
from accounts.exports import FORMATS, Export
from accounts.models import Access, Member, User

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)

View = Callable[..., HttpResponseBase]


def find_actor(user_id: int | None, slug: str) -> Member:
    """To an outsider, a project does not exist."""
    members = Member.objects.select_related("project")
    try:
        return members.get(user=user_id or 0, project__slug=slug, active=True)
    except Member.DoesNotExist:
        raise Http404("There is no such project, or you are not in it.") from None


def page(
    access: Access, methods: str = "GET"
) -> Callable[[Callable[Concatenate[HttpRequest, Member, ...], HttpResponseBase]], View]:
    """Makes a project's page: the view gets the acting member in place of the URL's `project`."""

    def decorate(view: Callable[Concatenate[HttpRequest, Member, ...], HttpResponseBase]) -> View:
        @login_required
        @require_http_methods(methods.split())
        @wraps(view)
        def guarded(request: HttpRequest, project: str, **kwargs: Any) -> HttpResponseBase:
            actor = find_actor(request.user.pk, project)
            # Templates read it as `request.actor`.
            vars(request)["actor"] = actor
            actor.require(access)
            return view(request, actor, **kwargs)

        vars(guarded)["access"] = dict.fromkeys(methods.split(), access)
        return guarded

    return decorate


def site_page(view: Callable[Concatenate[HttpRequest, User, ...], HttpResponseBase]) -> View:
    """Makes a page outside any project, for site admins: the view gets the acting user."""

    @login_required
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        assert isinstance(request.user, User)
        request.user.require_site_admin()
        return view(request, request.user, **kwargs)

    return guarded


def go(actor: Member, name: str, *args: object) -> HttpResponse:
    """Redirects to one of the project's pages."""
    return redirect(name, actor.project.slug, *args)


def is_login_redirect(response: HttpResponseBase) -> bool:
    """Return whether `login_required` answered in place of the view."""
    return response.status_code == 302 and response["Location"].startswith(f"{reverse('login')}?next=")


def public_link(request: HttpRequest, path: str) -> str:
    """For someone else to open, so it names GOLDPACK_URL, whatever address this request came by."""
    return request.build_absolute_uri(settings.PUBLIC_ORIGIN + path)


def bound(request: HttpRequest) -> dict[str, Any]:
    """Arguments that bind a form to a POST, and leave it unbound otherwise."""
    return {"data": request.POST, "files": request.FILES} if request.method == "POST" else {}


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Shows a refusal on the form, so that what was typed is not lost."""
    try:
        yield
    except Refused as refusal:
        for line in [str(refusal), *refusal.details]:
            form.add_error(None, line)


def download(data: bytes | str, filename: str, content_type: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=filename)
    return HttpResponse(data, content_type=content_type, headers={"Content-Disposition": disposition})


def table_download(table: Export, format: str, name: str, *, for_excel: bool = True) -> HttpResponse:
    if format not in FORMATS:
        raise Http404(f"The formats are {', '.join(FORMATS)}.")
    chosen = FORMATS[format]
    # Without the byte order mark, Excel garbles κ and every other letter beyond ASCII.
    data = chosen.write(table).encode("utf-8-sig" if for_excel and format == "csv" else "utf-8")
    return download(data, f"{name}.{chosen.extension}", chosen.content_type)


def whole_number(params: Mapping[str, Any], name: str, default: int = 0) -> int:
    text = str(params.get(name) or default)
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise Refused(f"{name} should be a whole number.")
    return int(text)


class Sliceable[Row](Protocol):
    """A query, a list, or something that makes only the rows asked for."""

    def __getitem__(self, part: slice, /) -> Iterable[Row]: ...


@dataclass(frozen=True)
class Slice[Row]:
    """One page of a list. It never counts the whole list, which is the slow part."""

    rows: list[Row]
    previous: int | None
    next: int | None


def paginate[Row](request: HttpRequest, rows: Sliceable[Row], size: int = 30) -> Slice[Row]:
    number = max(1, whole_number(request.GET, "page"))
    found = list(rows[(number - 1) * size : number * size + 1])
    return Slice(found[:size], number - 1 or None, number + 1 if len(found) > size else None)
