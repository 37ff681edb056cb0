from annotation.actions import labelling
from tests.fixtures.team import pack_record

API = "/api/v1/projects/lab/schemes"
PAGES = "/projects/lab/schemes"


def form_of(scheme, labels=None, **changes):
    """What a browser sends for the scheme's form."""
    fields = {name: getattr(scheme, name) for name in ("name", "question", "rule", "ordered", "version")}
    rows = labels or [(label["id"], label["name"], label["definition"]) for label in scheme.labels]
    columns = dict(zip(("label_id", "label_name", "label_definition"), zip(*rows, strict=True), strict=True))
    return fields | {"guideline": scheme.guideline.replace("\n", "\r\n")} | columns | changes


def edit(team, labels=None, **changes):
    scheme = team.project.schemes.get(key="strength")
    return team.browser(team.curator).post(f"{PAGES}/{scheme.pk}/edit/", form_of(scheme, labels, **changes))


def test_renaming_and_reordering_labels_keeps_their_answers(team):
    team.load(pack_record())
    team.label(team.ann, c2="weak")
    edit(team, [("weak", "Thin", ""), ("moderate", "Moderate", ""), ("", "Weak", "New."), ("", "", "")])

    item = team.item("c2")
    assert list(item.scheme.names.items()) == [("weak", "Thin"), ("moderate", "Moderate"), ("weak_2", "Weak")]
    assert (item.scheme.version, item.labels.get().value, item.labels.get().scheme_version) == (2, "weak", 1)


def test_a_label_in_use_cannot_be_removed_and_what_was_typed_stays(team):
    team.load(pack_record())
    team.label(team.ann, c2="weak")
    page = edit(team, [("moderate", "Moderate", ""), ("", "Weak", "Typed just now.")]).text
    assert "is in use" in page and "Typed just now." in page
    assert team.item("c2").scheme.version == 1


def test_saving_an_untouched_form_makes_no_version(team):
    assert edit(team).status_code == 302
    assert team.project.schemes.get(key="strength").version == 1


def test_a_stale_or_faulty_form_is_refused(team):
    edit(team, rule="First.")
    assert "Someone changed this scheme" in edit(team, rule="Second.", version=1).text
    assert "between 2 and 20" in edit(team, [("weak", "Weak", "")]).text
    assert "same id or name" in edit(team, [("weak", "Weak", ""), ("moderate", "WEAK", "")]).text
    assert "NUL" in edit(team, [("weak", "We\0ak", ""), ("moderate", "Moderate", "")]).text
    assert team.project.schemes.get(key="strength").rule == "First."


def test_names_in_any_script_get_ids(team):
    fields = {"name": "偏倚", "subject": "paper", "question": "有偏倚吗？", "version": 0}
    labels = {"label_id": ["", ""], "label_name": ["高", "低"], "label_definition": ["", ""]}
    team.browser(team.curator).post(f"{PAGES}/new/", fields | labels)
    assert team.project.schemes.get(key="scheme").names == {"label": "高", "label_2": "低"}


def test_annotators_read_guidelines_and_their_history_as_text(team):
    edit(
        team,
        question="How well do the papers support this conclusion?",
        guideline="**Look** <script>x</script>",
    )
    browser, scheme = team.browser(team.ann), team.project.schemes.get(key="strength")
    page, history = browser.get(f"{PAGES}/").text, browser.get(f"{PAGES}/{scheme.pk}/history/").text

    assert "<strong>Look</strong> &lt;script&gt;" in page and "Switch off" not in page
    assert "How <del>strongly</del><ins>well</ins> do" in history and "<script>x" not in history
    assert browser.get(f"{PAGES}/{scheme.pk}/edit/").status_code == 403


def test_grade_is_added_in_one_click_and_asked_of_those_who_handed_in(team):
    team.load(pack_record())
    team.label(team.ann)
    team.browser(team.curator).post(f"{PAGES}/grade/")
    asked = labelling.items_to_label(team.ann, labelling.take_pack(team.ann))
    assert [list(item.scheme.names) for item in asked] == [["high", "moderate", "low", "very_low"]] * 2


def test_schemes_through_the_api(team):
    team.load(pack_record())
    api, labels = team.api(team.curator), [{"id": "low", "name": "Low"}, {"id": "high", "name": "High"}]
    new = {"id": "bias", "name": "Bias", "subject": "paper", "question": "Risk?", "labels": labels}
    scheme = api.post(f"{API}/", new, format="json").json()
    assert api.post(f"{API}/", new, format="json").status_code == 409

    def put(**changes):
        return api.put(f"{API}/bias/", scheme | changes, format="json").status_code

    assert [put(id="role"), put(subject="gap"), put(rule="Be fair."), put(rule="Stale.")] == [
        400,
        400,
        200,
        409,
    ]
    versions = team.api(team.ann).get(f"{API}/bias/versions/").json()["results"]
    assert [(version["number"], version["rule"]) for version in versions] == [(2, "Be fair."), (1, "")]

    for active, items, status in [(False, 5, 404), (True, 7, 200)]:
        assert api.patch(f"{API}/bias/", {"active": active}, format="json").json()["active"] is active
        assert team.project.items.filter(retired=False).count() == items
        assert team.api(team.ann).get(f"{API}/bias/").status_code == status


def test_the_history_shows_a_new_name_and_a_scale_that_is_dropped(team):
    edit(team, name="Conclusion support", ordered=False)
    scheme = team.project.schemes.get(key="strength")
    history = team.browser(team.ann).get(f"{PAGES}/{scheme.pk}/history/").text
    assert "Conclusion <del>strength</del><ins>support</ins>" in history
    assert "<del>Yes</del><ins>No</ins>" in history
