import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score

from annotation.models import Label
from tests.fixtures.team import PASSWORD, pack_record, set_record

API = "/api/v1/projects/lab/agreement/"
GRADES = """Certainty ratings

review,id,finding,Ann,Ben
r1,1,<b>Aspirin</b> helps,low,low
r1,2,Rest helps,high,moderate
r2,3,Zinc helps,moderate,moderate
r2,4,Tea helps,high,high
r3,5,Sleep helps,low,high
r3,6,Music helps,NA,low
"""
WIDE = {"raters": ["Ann", "Ben"], "item": ["id"]}
NEW = WIDE | {
    "pack": "review",
    "new_scheme": "Certainty",
    "create_items": True,
    "text": "finding",
    "missing": ["NA"],
}
STRENGTH = "pack,id,Ann,Ben\np1,c1,Moderate,W\np1,c2,W,W\n"
ONTO = WIDE | {"scheme": "strength", "means": ["W=weak"]}


def post(team, path, table, member=None, **fields):
    data = {"files": [SimpleUploadedFile("labels.csv", table.encode())], **fields}
    return team.api(member or team.curator).post(f"{API}{path}/", data, format="multipart")


def refusal(response):
    assert 400 <= response.status_code < 500
    return " ".join([response.json()["error"]["message"], *response.json()["error"]["details"]])


def test_a_lab_with_nothing_in_the_project_gets_items_a_scheme_and_the_same_figures(team):
    order = ["low", "moderate", "high"]
    uploaded = post(team, "upload", GRADES, **NEW, order=order).json()
    expected = cohen_kappa_score([0, 2, 1, 2, 0], [0, 1, 1, 2, 2], weights="linear")
    assert uploaded["pairs"][0]["linear_kappa"]["value"] == pytest.approx(expected)
    preview = post(team, "import", GRADES, **NEW, order=order, preview=True).json()
    assert (preview["new"], preview["subjects"], preview["labels"], preview["applied"]) == (3, 6, 11, False)
    assert not team.project.packs.exists()

    assert post(team, "import", GRADES, **NEW, order=order).json() == preview | {"applied": True}
    [imported] = team.api(team.curator).get(API).json()["schemes"]
    assert (imported["name"], imported["report"]) == ("Certainty", uploaded)
    assert set(Label.objects.values_list("source", "annotator__kind")) == {("labels.csv", "imported")}
    assert str(team.pack("r1").subjects.get(key="2")) == "Rest helps"
    again = post(team, "import", GRADES, **NEW, order=order).json()
    assert (again["unchanged"], again["labels"], Label.objects.count()) == (3, 0, 11)


def test_label_import_rejects_plan_digest_of_another_table(team):
    plan_digest = post(team, "import", GRADES, **NEW, preview=True).json()["plan_digest"]
    edited = GRADES.replace("Tea helps,high,high", "Tea helps,high,low")
    assert post(team, "import", edited, **NEW, plan_digest=plan_digest).status_code == 409
    assert post(team, "import", GRADES, **NEW, plan_digest=plan_digest).json()["labels"] == 11


def test_items_with_no_pack_stay_independent(team):
    fields = WIDE | {"new_scheme": "强度", "create_items": True}
    table = "id,Ann,Ben\n1,强,弱\n2,弱,弱\n"
    assert [post(team, "import", table, **fields).json()["labels"] for _ in range(2)] == [4, 0]
    [imported] = team.api(team.curator).get(API).json()["schemes"]
    assert (imported["report"]["resampled"], set(imported["report"]["labels"])) == ("items", {"强", "弱"})


def test_labels_land_on_existing_items_and_raise_disputes(team):
    team.load(pack_record(), set_record())
    summary = post(team, "import", STRENGTH, **ONTO).json()
    assert (summary["new"], summary["subjects"], summary["labels"]) == (0, 0, 4)
    assert (team.item("c1").state, team.item("c2").state, team.pack().revision) == ("disputed", "agreed", 1)
    assert (
        post(team, "import", "id,Ann,Ben\ns1,sound,Sound\n", **WIDE, scheme="set_check").json()["labels"] == 2
    )


@pytest.mark.parametrize(
    ("text", "fields", "words"),
    [
        (STRENGTH + "p1,c9,W,W\n", {"pack": "pack"}, "row 4: the project has no conclusion “c9”"),
        (STRENGTH + "p2,c1,W,strong\n", {"pack": "pack"}, "'strong' is not a label of strength"),
        (STRENGTH, {}, "row 2: 2 packs have a conclusion “c1”"),
        (STRENGTH, {"pack": "pack", "text": "pack"}, "has another text in the project"),
        (STRENGTH, {"item": []}, "name the column that identifies each item"),
        (STRENGTH, {"scheme": "none"}, "no scheme"),
        (STRENGTH, {"new_scheme": "Both"}, "Either choose"),
        (
            STRENGTH + f"p1,{'x' * 300},W,W\n",
            {"pack": "pack", "create_items": True},
            "at most 200 characters",
        ),
    ],
)
def test_one_bad_row_stops_the_whole_import(team, text, fields, words):
    team.load(pack_record(), pack_record("p2"))
    assert words in refusal(post(team, "import", text, **ONTO | fields))
    assert not Label.objects.exists()


def test_a_changed_label_never_replaces_an_imported_one(team):
    team.load(pack_record())
    post(team, "import", STRENGTH, **ONTO)
    assert "'Ann' has another label" in refusal(
        post(team, "import", STRENGTH.replace("Moderate", "W"), **ONTO)
    )


def test_annotators_cannot_upload(team):
    assert [post(team, path, GRADES, team.ann, **NEW).status_code for path in ("upload", "import")] == [
        403
    ] * 2
    assert team.browser(team.ann).get("/projects/lab/agreement/upload/").status_code == 403


@pytest.mark.django_db(transaction=True)
def test_from_a_spreadsheet_to_a_disputed_item_in_the_browser(
    page, live_server, team, log_in, assert_accessible
):
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/agreement/")
    assert_accessible(page)
    page.get_by_role("link", name="Upload labels").first.click()
    page.set_input_files("#files", {"name": "grades.csv", "mimeType": "text/csv", "buffer": GRADES.encode()})
    for name in ("Ann", "Ben"):
        page.get_by_role("group", name="Annotators’ columns").get_by_label(name).check()
    page.get_by_label("Pack", exact=True).select_option("review")
    page.get_by_role("button", name="Show the report").click()
    expect(page.get_by_text("“NA” counts as a label")).to_be_visible()
    for label, place in {"low": "1", "moderate": "2", "high": "3", "NA": "missing"}.items():
        page.get_by_label(label, exact=True).select_option(place)
    page.get_by_role("button", name="Update the report").click()
    kappa = cohen_kappa_score([0, 2, 1, 2, 0], [0, 1, 1, 2, 2], weights="quadratic")
    expect(page.get_by_role("row", name="Quadratic weighted κ")).to_contain_text(f"{kappa:.3f}")
    with page.expect_download() as download:
        page.get_by_role("button", name="LaTeX").click()
    assert "Labels (unweighted) & 5 & 0.600" in download.value.path().read_text(encoding="utf-8")

    page.get_by_label("Its name").fill("Certainty")
    page.get_by_label("Create the items").check()
    page.get_by_role("button", name="Preview the import").click()
    expect(page.get_by_role("status")).to_contain_text("11 labels, 6 new items, 3 new packs")
    assert_accessible(page)
    page.get_by_label("Each item’s wording").select_option("finding")
    with page.expect_response("**/upload/"):
        page.get_by_role("button", name="Import 11 labels").click()
    expect(page.locator(".htmx-request, .htmx-settling")).to_have_count(0)
    assert not Label.objects.exists(), "a choice changed after the preview must be previewed again"
    page.get_by_role("button", name="Import 11 labels").click()

    expect(page.get_by_text("Imported 11 labels from grades.csv.")).to_be_visible()
    for link in ("Certainty", "By pack", "Report", "1 item: low, against low"):
        assert_accessible(page)
        with page.expect_navigation():
            page.get_by_role("link", name=link, exact=True).first.click()
    expect(page.get_by_role("link", name="<b>Aspirin</b> helps")).to_be_visible()
    assert_accessible(page)


@pytest.mark.django_db(transaction=True)
@pytest.mark.allow_console_errors
def test_a_file_that_is_gone_since_it_was_chosen_is_asked_for_again(
    page, live_server, team, log_in, tmp_path
):
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/agreement/upload/")
    (tmp_path / "labels.csv").write_text(STRENGTH)
    page.set_input_files("#files", tmp_path / "labels.csv")
    page.get_by_role("button", name="Show the report").click()
    expect(page.get_by_role("alert")).to_have_text("Tick the annotators’ columns.")
    (tmp_path / "labels.csv").unlink()
    page.get_by_role("button", name="Show the report").click()
    expect(page.get_by_text("choose it again")).to_be_visible()


@pytest.mark.django_db(transaction=True)
def test_a_file_that_is_chosen_before_the_scripts_arrive_is_read(page, live_server, team, log_in):
    log_in(page, live_server.url, "curator", PASSWORD)
    held = []
    page.route("**/agreement.js", lambda route: held.append(route))
    with page.expect_request("**/agreement.js"):
        page.goto(f"{live_server.url}/projects/lab/agreement/upload/", wait_until="commit")
    page.set_input_files("#files", {"name": "grades.csv", "mimeType": "text/csv", "buffer": GRADES.encode()})
    held[0].continue_()
    expect(page.get_by_role("group", name="Annotators’ columns")).to_be_visible()
