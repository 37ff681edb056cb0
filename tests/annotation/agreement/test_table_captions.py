"""An agreement table says which labels it counts, and which coefficients are unweighted."""

import csv
import io

import krippendorff
import pytest
from sklearn.metrics import cohen_kappa_score

from annotation.actions.rounds import RoundPlan, open_round
from goldpack.cli import main
from tests.fixtures.team import pack_record

PAGE = "/projects/lab/agreement/"
API = "/api/v1/projects/lab/agreement/"
SCALE = ["moderate", "weak", "none"]
FIRST = [0, 0, 1, 1, 2, 2]
SECOND = [0, 1, 1, 2, 2, 2]


@pytest.fixture
def study(team):
    scheme = team.project.schemes.get(key="strength")
    scheme.labels.append({**scheme.labels[1], "id": "none", "name": "None"})
    scheme.save()
    team.load(*(pack_record(f"p{index}") for index in range(3)))
    for member, codes in [(team.ann, FIRST), (team.bob, SECOND)]:
        for index in range(3):
            team.label(member, f"p{index}", c1=SCALE[codes[2 * index]], c2=SCALE[codes[2 * index + 1]])
    return team


def read_csv(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_filtered_table_names_its_filters(study):
    pilot = open_round(study.curator, RoundPlan(name="Pilot", raters=2, size=15, seed=1))
    pack = study.pack("p1")
    query = {"round": pilot.pk, "pack": pack.pk, "annotator": [study.ann.pk, study.bob.pk]}
    client = study.browser(study.curator)
    tables = ("table", "schemes/strength/pairs")
    downloads = [
        f"{root}{table}/{format}/" for root in (PAGE, API) for table in tables for format in ("csv", "latex")
    ]
    for path in [PAGE, API, *downloads]:
        response = client.get(path, query)
        for expected in ("Only the items of the round “Pilot”", "(id p1)", "Only the labels of ann and bob."):
            assert expected in response.text, path
        if path in downloads:
            assert f"-round-{pilot.pk}-pack-{pack.pk}-annotators-" in response["Content-Disposition"]
    assert "Only" not in client.get(f"{PAGE}table/markdown/").text


def test_ordered_scheme_table_marks_unweighted_and_adds_weighted_figures(study):
    client = study.browser(study.curator)
    quadratic = cohen_kappa_score(FIRST, SECOND, weights="quadratic")
    ordinal = krippendorff.alpha([FIRST, SECOND], level_of_measurement="ordinal")

    nominal_row, scale_row, *_ = read_csv(client.get(f"{API}table/csv/"))
    assert float(scale_row["Cohen’s κ"]) == pytest.approx(cohen_kappa_score(FIRST, SECOND))
    assert float(scale_row["Quadratic weighted κ"]) == pytest.approx(quadratic)
    assert float(scale_row["Ordinal α"]) == pytest.approx(ordinal)
    assert "unweighted" in scale_row["Note"]
    assert nominal_row["Quadratic weighted κ"] == ""

    for path in (PAGE, f"{PAGE}table/markdown/"):
        text = client.get(path).text
        weighted_row = text.partition("Conclusion strength (weighted)")[2].partition("Gap relevance")[0]
        assert f"{quadratic:.3f}" in weighted_row and f"{ordinal:.3f}" in weighted_row
        assert "Conclusion strength (unweighted)" in text
    for path in ("schemes/strength/", "schemes/strength/packs/", "schemes/strength/pairs/markdown/"):
        assert "κ (unweighted)" in client.get(PAGE + path).text


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], "Fleiss’ κ (unweighted)"), (["--format", "markdown"], "| Labels (weighted) | 6 | – | – | 0.")],
)
def test_agreement_command_marks_unweighted_figures(tmp_path, capsys, options, expected):
    path = tmp_path / "labels.csv"
    path.write_text("a,b,c\n" + "".join(f"{a},{b},{a}\n" for a, b in zip(FIRST, SECOND, strict=True)))
    main(["agreement", str(path), "--raters", "a,b,c", "--order", "0,1,2", *options])
    assert expected in capsys.readouterr().out
