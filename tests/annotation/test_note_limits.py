import pytest

from accounts.errors import Refused
from annotation.actions.importing import import_bundle
from annotation.actions.projects import create_project
from annotation.formats.content import MAX_NOTE
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.models import Decision, Label, Signature
from annotation.verification.checks import PACK_CHECKLIST
from tests.fixtures.team import jsonl, pack_record


def make_record(note="", source=""):
    conclusion = {
        "id": "c1",
        "text": "It helps.",
        "labels": [{"scheme": "strength", "annotator": "x", "label": "weak", "note": note}],
        "gold": {"strength": {"label": "weak", "source": source}},
    }
    return pack_record(conclusions=[conclusion], gaps=[], papers=[])


@pytest.mark.parametrize(("field", "path"), [("note", "labels[0].note"), ("source", "gold.strength.source")])
def test_import_rejects_note_over_limit(team, field, path):
    with pytest.raises(Refused) as refusal:
        team.load(make_record(**{field: "n" * (MAX_NOTE + 1)}))
    assert path in refusal.value.details[0] and str(MAX_NOTE) in refusal.value.details[0]
    assert team.load(make_record(**{field: "n" * MAX_NOTE})).new == 1


def test_signature_api_rejects_note_over_limit(team):
    team.load(pack_record())
    path = f"/api/v1/projects/lab/verification/{team.pack().pk}/"
    body = {"revision": 1, "checked": list(PACK_CHECKLIST)}
    assert team.api(team.curator).post(path, body | {"note": "n" * (MAX_NOTE + 1)}).status_code == 400
    team.api(team.curator).post(path, body | {"note": "n" * MAX_NOTE})
    assert len(Signature.objects.get().note) == MAX_NOTE


def test_stored_note_over_limit_opens_publishes_and_reimports(team, publish):
    long_text = "n" * (MAX_NOTE + 1)
    bundle = read_bundle(InputFile("old.jsonl", jsonl(make_record())))
    # Assignment skips validation, which stores what earlier versions accepted.
    [conclusion] = bundle.entries[0].record.conclusions
    conclusion.labels[0].note = long_text
    conclusion.gold["strength"].source = long_text
    import_bundle(team.curator, bundle)
    assert Label.objects.get().note == long_text
    assert long_text in team.browser(team.curator).get(f"/projects/lab/items/{team.item('c1').pk}/").text
    release = publish()
    other = create_project(team.admin.user, "Copy")
    import_bundle(other, read_bundle(InputFile("release.json", release.file().read())))
    assert Decision.objects.get(item__project=other.project).reason == long_text
