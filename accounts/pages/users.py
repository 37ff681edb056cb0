"""A site admin's list of accounts, from which they hand out password reset links."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.actions.users import people, reset_path
from accounts.models import User
from accounts.web import paginate, public_link, site_page, whole_number


@site_page
def accounts(request: HttpRequest, admin: User) -> HttpResponse:
    user, link = None, ""
    if request.method == "POST":
        user = get_object_or_404(people(), pk=whole_number(request.POST, "user"))
        link = public_link(request, reset_path(admin, user))
    context = {"page": paginate(request, people(), 100), "reset": user, "link": link}
    return render(request, "accounts/users.html", context)


site_urlpatterns = [path("accounts/", accounts, name="accounts")]
