"""Logging in and out, changing or resetting a password, and joining by invitation."""

from typing import Any

from django.contrib.auth import login, views
from django.contrib.auth.forms import AuthenticationForm, SetPasswordForm
from django.contrib.messages.views import SuccessMessageMixin
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse_lazy
from django.views.decorators.http import require_http_methods
from django.views.generic import FormView

from accounts.actions.members import accept_invitation, find_invitation
from accounts.actions.users import ResetTokenGenerator, create_user, set_password
from accounts.forms import JoinForm
from accounts.models import User
from accounts.throttle import count_attempt, counter_for, forget_attempts, remember_browser
from accounts.web import bound, go, refusals_on

type PasswordForm = SetPasswordForm[User]


class LoginForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        assert self.request is not None
        counter = counter_for(self.request, self.cleaned_data.get("username", ""))
        with refusals_on(self):
            count_attempt(counter)
            super().clean()
            if self.get_user():
                forget_attempts(counter)
        return self.cleaned_data


class Login(views.LoginView):
    form_class = LoginForm

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        return remember_browser(super().form_valid(form), form.get_user())


class NewPasswordMixin(SuccessMessageMixin[PasswordForm], FormView[PasswordForm]):
    template_name = "registration/password.html"
    success_url = reverse_lazy("projects")
    success_message = "Your password is changed."

    def get_form(self, form_class: type[PasswordForm] | None = None) -> PasswordForm:
        form = super().get_form(form_class)
        form.fields["new_password1"].help_text = JoinForm.base_fields["password"].help_text
        return form

    def form_valid(self, form: PasswordForm) -> HttpResponse:
        set_password(form.user, form.cleaned_data["new_password1"])
        return remember_browser(super().form_valid(form), form.user)


class ChangePassword(NewPasswordMixin, views.PasswordChangeView):
    pass


class ResetPassword(NewPasswordMixin, views.PasswordResetConfirmView):
    post_reset_login = True
    token_generator = ResetTokenGenerator()


@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = find_invitation(secret)
    if request.method == "POST" and isinstance(request.user, User):
        return go(accept_invitation(request.user, secret), "home")
    form = JoinForm(**bound(request))
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            member = accept_invitation(create_user(**form.cleaned_data), secret)
            login(request, member.user)
            return remember_browser(go(member, "home"), member.user)
    return render(request, "accounts/join.html", {"invitation": invitation, "form": form})


site_urlpatterns = [
    path("login/", Login.as_view(), name="login"),
    path("logout/", views.LogoutView.as_view(), name="logout"),
    path("password/", ChangePassword.as_view(), name="password_change"),
    path("password/<uidb64>/<token>/", ResetPassword.as_view(), name="password_reset_confirm"),
    path("join/<slug:secret>/", join, name="join"),
]
