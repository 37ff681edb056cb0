"""The form on which a draft is edited: the pack editor's own, where it has one."""

from typing import Any

from django import forms

from accounts.forms import prose
from annotation.building.forms import SUBJECT_FORMS, EditForm, PaperForm, SubjectForm
from scoring.drafting.planning import Part
from scoring.models import Draft


def draft_form(draft: Draft, **binding: Any) -> EditForm:
    binding["revision"] = draft.pack.revision
    if draft.part in SUBJECT_FORMS:
        offering = SUBJECT_FORMS[draft.part](draft.content, **binding)
        offering.offer(draft.pack.current_subjects())
        return offering
    if draft.suggestion:
        form = EditForm({"label": draft.suggestion.value}, **binding)
        form.fields["label"] = forms.ChoiceField(
            label="Role", choices=[*draft.suggestion.scheme.names.items()]
        )
    elif draft.paper:
        form = PaperForm(draft.paper.content | draft.content, **binding)
        for name, field in form.fields.items():
            field.disabled = name not in draft.content
    else:
        form = EditForm(draft.content, **binding)
        for name in draft.content:
            form.fields[name] = prose(5) if draft.part == Part.CANDIDATE else forms.CharField(required=False)
    return form


def typed_edits(draft: Draft, form: EditForm) -> dict[str, Any]:
    values = form.values() if isinstance(form, SubjectForm) else form.typed(*form.stored)
    return {name: value for name, value in values.items() if name in draft.content or name == "label"}
