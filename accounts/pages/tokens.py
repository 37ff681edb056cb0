"""A member's API tokens."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.actions.credentials import take_over_token
from accounts.actions.tokens import create_token, revoke_token, tokens_of
from accounts.forms import TokenForm
from accounts.models import ADMINS, PEOPLE, Member
from accounts.web import bound, go, page


@page(PEOPLE, "GET POST")
def tokens(request: HttpRequest, actor: Member) -> HttpResponse:
    form, secret = TokenForm(**bound(request)), ""
    if form.is_valid():
        _, secret = create_token(actor, **form.cleaned_data)
        form = TokenForm()
    if not actor.is_admin:
        del form.fields["evaluation"]
    return render(
        request, "accounts/tokens.html", {"form": form, "secret": secret, "tokens": tokens_of(actor)}
    )


@page(PEOPLE, "POST")
def revoke(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    revoke_token(actor, get_object_or_404(tokens_of(actor), pk=pk))
    messages.success(request, "The token is revoked.")
    return go(actor, "tokens")


@page(ADMINS, "POST")
def take_over(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    take_over_token(actor, get_object_or_404(tokens_of(actor), pk=pk))
    messages.success(request, "The token is yours now, and it works.")
    return go(actor, "tokens")


urlpatterns = [
    path("tokens/", tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", revoke, name="token-revoke"),
    path("tokens/<int:pk>/take-over/", take_over, name="token-take-over"),
]
