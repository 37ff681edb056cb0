"""An import writes exactly what its preview showed, and erases nothing that the file omits."""

import random
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction

from accounts.errors import Conflict, Refused
from annotation.actions import editing, library
from annotation.actions.importing import import_bundle
from annotation.formats.content import CONTENT, Evidence, Heading, Kind
from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from annotation.importing.changes import OnConflict
from annotation.importing.uploads import read_upload
from annotation.library.identity import Citation
from annotation.models import Decision, Label, Pack, Subject
from tests.fixtures.html_forms import find_form
from tests.fixtures.team import jsonl, pack_record, set_record

API = "/api/v1/projects/lab"
SET_HEADER = "id,question,true hypothesis,false hypothesis 1,false hypothesis 2,doi,date\n"


def edit_subject(team, key, pack="p1", **fields):
    subject = team.pack(pack).subjects.get(key=key)
    content = CONTENT[subject.kind](**subject.content | fields)
    editing.save_subject(team.admin, subject.pack, Kind(subject.kind), content, key=key)


def get_content(team, key, pack="p1"):
    return team.pack(pack).subjects.get(key=key).content


def import_sheet(team, text, **options):
    bundle = read_upload(team.project, InputFile("sheet.csv", text.encode()), None, "")
    return import_bundle(team.curator, bundle, **options)


def open_preview(team, data, name="data.jsonl", path="import"):
    return team.browser(team.curator).post(f"/projects/lab/{path}/", {"file": SimpleUploadedFile(name, data)})


def make_random_pack(rng, key):
    def choose_text():
        return rng.choices(["Original", "Reworded"], [5, 1])[0]

    papers = rng.sample("abc", rng.randint(1, 3))
    conclusions = [
        {
            "id": f"c{number}",
            "text": choose_text(),
            "papers": [paper for paper in ["abc"[number % 3]] if paper in papers],
            "gold": rng.choice([{}, {"strength": "weak"}, {"strength": "moderate"}]),
            "labels": [
                {
                    "scheme": "strength",
                    "annotator": name,
                    "label": rng.choices(["weak", "moderate"], [9, 1])[0],
                }
                for name in rng.sample("xy", rng.randint(0, 2))
            ],
        }
        for number in rng.sample(range(5), rng.randint(1, 4))
    ]
    return {
        "id": key,
        "question": choose_text(),
        "papers": [{"id": paper, "title": choose_text()} for paper in papers],
        "conclusions": conclusions,
        "gaps": [{"id": f"g{rng.randrange(3)}", "text": "Gap", "conclusions": [conclusions[0]["id"]]}],
    }


def read_state():
    rows = Subject.objects.values_list("pack__key", "kind", "key", "removed", "content")
    subjects = {(pack, kind, key): (removed, content) for pack, kind, key, removed, content in rows}
    counts = {"new": Pack.objects.count(), "labels": Label.objects.count(), "gold": Decision.objects.count()}
    return subjects, counts


@pytest.mark.slow
def test_preview_equals_applied_changes_for_random_files(team):
    applied_conflict_count = 0
    for seed in range(12):
        rng = random.Random(seed)
        with transaction.atomic():
            team.load(*(make_random_pack(rng, key) for key in ("p1", "p2")))
            removed = rng.choice(team.pack().current_subjects())
            editing.remove_subject(team.admin, team.pack(), removed)
            records = [make_random_pack(rng, key) for key in rng.sample(["p1", "p2", "p3"], 2)]
            for on_conflict in OnConflict:
                with transaction.atomic():
                    applied_conflict_count += check_import(team, records, on_conflict, seed)
                    transaction.set_rollback(True)
            transaction.set_rollback(True)
    assert applied_conflict_count >= 12


def check_import(team, records, on_conflict, seed):
    """Compare the preview with the database's rows. Return whether a conflicting file was applied."""
    subjects_before, counts_before = read_state()
    try:
        preview = team.load(*records, on_conflict=on_conflict, preview=True)
    except Refused as refusal:
        assert on_conflict == OnConflict.UPDATE and "a label is never replaced" in refusal.details[0], seed
        return False
    if on_conflict == OnConflict.REFUSE and preview.conflicting:
        assert preview == team.load(*records, on_conflict=OnConflict.KEEP, preview=True), seed
        with pytest.raises(Conflict):
            team.load(*records)
        return False
    applied = team.load(*records, on_conflict=on_conflict, plan_digest=preview.plan_digest)
    subjects, counts = read_state()
    written = {key for key, value in subjects.items() if subjects_before.get(key) != value}
    assert applied == replace(preview, applied=True), seed
    assert preview.subjects == len(written), seed
    assert all(getattr(preview, name) == counts[name] - counts_before[name] for name in counts), seed
    if on_conflict == OnConflict.KEEP:
        assert written.isdisjoint(subjects_before), seed
    for record in records:
        for kind in ("paper", "conclusion", "gap"):
            for subject in record[f"{kind}s"]:
                is_reported = any(f"{kind} {subject['id']!r} cites" in line for line in preview.skipped)
                assert (record["id"], kind, subject["id"]) in subjects or is_reported, seed
    return bool(preview.conflicting)


def test_import_page_keep_adds_new_rows_of_conflicting_pack(team):
    team.load(pack_record())
    edit_subject(team, "c1", text="Edited here.")
    sheet = "pack,id,conclusion,strength\np1,c1,Old wording.,weak\np1,c2,,weak\np1,c3,New.,moderate\n"
    response = open_preview(team, sheet.encode(), "sheet.csv")
    plan = response.context["preview"].summaries["keep"]
    assert (plan.subjects, plan.gold, len(plan.skipped)) == (1, 2, 1)
    assert "<del>Edited here.</del><ins>Old wording.</ins>" in response.text
    find_form(response, "Import the rest").submit("Import the rest")
    assert (get_content(team, "c1")["text"], team.item("c1").gold) == ("Edited here.", None)
    assert (team.item("c2").gold.value, team.item("c3").gold.value) == ("weak", "moderate")


@pytest.mark.parametrize("edited_key", ["c1", "c2"])
def test_import_confirmation_rejects_edit_after_preview(team, edited_key):
    team.load(pack_record())
    record = pack_record()
    record["conclusions"][0]["text"] = "From the file."
    form = find_form(open_preview(team, jsonl(record)), "Update the project")
    edit_subject(team, edited_key, text="Edited_afterwards")
    response = form.submit("Update the project")
    assert response.context["refusal"].code == "stale" and "Edited_afterwards" in response.text
    assert get_content(team, edited_key)["text"] == "Edited_afterwards"
    assert find_form(response, "Update the project").submit("Update the project").status_code == 302
    assert get_content(team, "c1")["text"] == "From the file."


def test_import_confirmation_accepts_edit_to_omitted_field(team):
    team.load(pack_record())
    form = find_form(open_preview(team, jsonl(pack_record(title="From the file"))), "Update the project")
    edit_subject(team, "c1", scope="Adults")
    assert form.submit("Update the project").status_code == 302
    assert (team.pack().title, get_content(team, "c1")["scope"]) == ("From the file", "Adults")


def test_import_api_rejects_outdated_plan_digest(team):
    def post_import(**options):
        file = SimpleUploadedFile("data.jsonl", jsonl(pack_record()))
        body = {"file": file, "on_conflict": "update", **options}
        return team.api(team.curator).post(f"{API}/imports/", body, format="multipart").json()

    team.load(pack_record())
    preview = post_import(preview=True)
    edit_subject(team, "c1", text="Edited here.")
    assert post_import(plan_digest=preview["plan_digest"])["error"]["code"] == "stale"
    preview = post_import(preview=True)
    assert preview["differences"][0]["stored"] == "Edited here."
    assert post_import(plan_digest=preview["plan_digest"])["subjects"] == 1


def test_library_import_confirmation_rejects_edit_after_preview(team):
    title = "Sleep and recall in adolescents"
    reference = library.save_reference(team.curator, Citation(title=title, venue="Wrong"))
    table = f"Title,Journal\n{title},Wrong\n".encode()
    form = find_form(open_preview(team, table, "papers.csv", "library/import"), "Import")
    library.save_reference(team.admin, Citation(title=title), reference)
    response = form.submit()
    assert (response.context["refusal"].code, response.context["summary"].completed) == ("stale", 1)
    assert team.project.references.get().venue == ""
    assert find_form(response, "Import").submit().status_code == 302


def test_set_sheet_update_retains_additions_from_editor(team):
    import_sheet(team, SET_HEADER + "s1,Why?,Yeast.,Slat.,Air.,,\n")
    candidates = [*get_content(team, "s1", "s1")["candidates"], {"text": "Added.", "is_gold": False}]
    edit_subject(team, "s1", "s1", candidates=candidates, doi="10.1000/a", date="2024-03-01", background="B")
    editing.edit_heading(team.admin, team.pack("s1"), Heading(question="Why?", details={"notes": "N"}))
    assert import_sheet(team, SET_HEADER + "s1,Why?,Yeast.,Slat.,Air.,,\n").unchanged == 1
    for false_text in ("Salt.", "Sugar."):
        import_sheet(
            team, SET_HEADER + f"s1,Why?,Yeast.,{false_text},Air.,,\n", on_conflict=OnConflict.UPDATE
        )
        stored = get_content(team, "s1", "s1")
        assert [candidate["text"] for candidate in stored["candidates"]] == [
            "Yeast.",
            false_text,
            "Air.",
            "Added.",
        ]
    assert (stored["doi"], stored["date"], stored["background"]) == ("10.1000/a", "2024-03-01", "B")
    assert team.pack("s1").details == {"notes": "N"}


def test_set_update_replaces_candidate_reworded_in_editor(team):
    team.load(set_record())
    original = get_content(team, "s1", "s1")["candidates"]
    edit_subject(team, "s1", "s1", candidates=[each | {"text": each["text"] + "!"} for each in original])
    team.load(set_record(), on_conflict=OnConflict.UPDATE)
    assert get_content(team, "s1", "s1")["candidates"] == original


def test_set_sheet_update_rewords_true_candidate_of_set_built_here(team):
    hypotheses = CONTENT[Kind.HYPOTHESIS_SET](
        candidates=[{"text": "Yeats.", "is_gold": True}, {"text": "Air."}]
    )
    editing.create_pack(team.admin, Heading(question="Why?"), key="s1", hypotheses=hypotheses)
    import_sheet(team, SET_HEADER + "s1,Why?,Yeast.,Salt.,,,\n", on_conflict=OnConflict.UPDATE)
    assert [candidate["text"] for candidate in get_content(team, "s1", "s1")["candidates"]] == [
        "Yeast.",
        "Salt.",
        "Air.",
    ]


def test_conclusion_sheet_update_retains_additions_from_editor(team):
    sheet = "pack,question,id,conclusion,papers\np1,Why?,c1,{},First paper\np1,,c2,Other.,Second paper\n"
    import_sheet(team, sheet.format("Old."))
    first, second = (each.key for each in team.pack().current_subjects()[:2])
    editing.add_evidence(team.admin, team.pack(), team.item("c1").subject, Evidence(paper=second, quote="Q"))
    edit_subject(team, first, title="First paper, revised", doi="10.1000/a", abstract="Added.")
    import_sheet(team, sheet.format("New."), on_conflict=OnConflict.UPDATE)
    stored = get_content(team, "c1")
    assert (stored["text"], stored["papers"], len(stored["evidence"])) == ("New.", [first, second], 1)
    assert (get_content(team, first)["doi"], get_content(team, first)["abstract"]) == ("10.1000/a", "Added.")


def test_json_update_clears_field_only_if_given_empty(team):
    team.load(set_record(doi="10.1000/a", date="2024-03-01"))
    team.load(set_record(doi=""), on_conflict=OnConflict.UPDATE)
    stored = get_content(team, "s1", "s1")
    assert (stored["doi"], stored["date"]) == ("", "2024-03-01")


def test_read_bundle_rejects_two_schemes_with_one_id():
    labels = [{"id": "a", "name": "A"}, {"id": "b", "name": "B"}]
    scheme = {"id": "bias", "name": "Bias", "subject": "paper", "question": "Q?", "labels": labels}
    assert len(read_bundle(InputFile("f", jsonl(scheme, scheme))).schemes) == 1
    with pytest.raises(Refused) as refusal:
        read_bundle(InputFile("f", jsonl(scheme, scheme | {"question": "Other?"})))
    assert refusal.value.details[0].startswith("f, row 2, field id")
