"""How forms are drawn, and the forms of the account pages."""

from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting

from accounts.actions.tokens import DEFAULT_DAYS, MAX_DAYS
from accounts.models import PEOPLE, Role

PERSON_ROLES = [(role.value, role.label) for role in Role if role in PEOPLE]


class FormRenderer(TemplatesSetting):
    form_template_name = "parts/form.html"
    field_template_name = "parts/field.html"


def prose(rows: int = 3, **options: Any) -> forms.CharField:
    return forms.CharField(widget=forms.Textarea({"rows": rows}), **options)


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=PERSON_ROLES)
    labels = forms.BooleanField(
        label="Labels too",
        required=False,
        help_text="Annotators always label. A curator or admin who does is kept blind like them.",
    )


class InvitationForm(RoleForm):
    note = forms.CharField(label="Who is it for?", max_length=200, required=False)
    field_order = ["note"]


class JoinForm(forms.Form):
    username = forms.CharField(
        max_length=150,
        help_text="One word, with no spaces. The team sees it beside your work.",
        widget=forms.TextInput({"autocomplete": "username"}),
    )
    password = forms.CharField(
        strip=False,
        help_text="At least 10 characters.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class TokenForm(forms.Form):
    name = forms.CharField(label="What is it for?", max_length=100)
    days = forms.IntegerField(
        label="Days until it expires", initial=DEFAULT_DAYS, min_value=1, max_value=MAX_DAYS
    )
    evaluation = forms.BooleanField(
        label="Evaluation only",
        required=False,
        help_text="For an outside job: it reaches releases and runs, and nothing else.",
    )
