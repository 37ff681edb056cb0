"""A curator who labels gives up some packs, to see their labels."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme

from accounts.errors import count
from accounts.models import CURATORS, Member
from accounts.web import go, page, whole_number
from annotation.actions.team import reveal


@page(CURATORS, "POST")
def reveal_packs(request: HttpRequest, actor: Member) -> HttpResponse:
    sent = request.POST
    packs = reveal(
        actor, pack=whole_number(sent, "pack"), state=sent.get("state", ""), compared="compared" in sent
    )
    messages.info(request, f"{count(packs, 'pack')} revealed. A pack in your hands stays blind.")
    back = sent.get("next", "")
    return (
        redirect(back)
        if back.startswith("/") and url_has_allowed_host_and_scheme(back, None)
        else go(actor, "home")
    )


urlpatterns = [path("reveal/", reveal_packs, name="reveal")]
