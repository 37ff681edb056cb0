import pytest

from annotation.actions import editing
from annotation.formats.content import Heading
from tests.fixtures.html_forms import find_form


@pytest.mark.parametrize("uses_editor", [False, True])
def test_accept_draft_rejects_field_edited_after_page_load(loaded, draft, uses_editor):
    def set_title(title):
        editing.edit_heading(
            loaded.admin, loaded.pack(), Heading(**loaded.pack().heading() | {"title": title})
        )

    def open_form():
        path = f"{heading.pk}/" if uses_editor else f"packs/{heading.pack_id}/"
        response = loaded.browser(loaded.curator).get(f"/projects/lab/drafts/{path}")
        assert f"replaces the title:</strong> {loaded.pack().title}" in response.text
        return find_form(response, "Accept")

    heading = draft().drafts.get(part="heading")
    set_title("First edit")
    form = open_form()
    set_title("Second edit")
    form.submit()
    assert loaded.pack().title == "Second edit"
    open_form().submit()
    assert loaded.pack().title == heading.content["title"]
