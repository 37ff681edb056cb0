import orjson
import pytest

from annotation.actions.adjudication import accept_agreed, decide
from annotation.actions.labelling import Answer
from annotation.actions.projects import describe_project
from annotation.actions.schemes import as_record, save_scheme
from annotation.formats.canonical import canonical, checksum
from benchmark.sealing import content_hash
from tests.fixtures.team import pack_record, set_record

NOTICE = "Model-written and model-labelled."


@pytest.fixture
def study(team):
    """A little of everything that a release records."""
    describe_project(team.admin, name="Lab", description="A <b>test</b> study.", notice=NOTICE)
    team.project.members.filter(pk=team.bob.pk).update(kind="model")
    imported = pack_record("007", question="=1+1 是否有效？", details={"review": "2020"})
    imported["conclusions"][0] |= {
        "gold": {"strength": {"label": "weak", "source": "A review"}},
        "labels": [{"scheme": "strength", "annotator": "Zelda Okafor", "label": "moderate"}],
    }
    sets = [set_record(f"s{number}", doi=f"10.1000/{number}", date="2024-05-01") for number in (1, 2, 3, 4)]
    team.load(pack_record("p1", origin="model-written"), pack_record("p2"), imported, *sets)

    team.label(team.ann, "p1", c2=Answer("weak", "Cat told me so"), g1=Answer("", "Ask Bob"))
    strength = team.project.schemes.get(key="strength")
    save_scheme(team.curator, as_record(strength).model_copy(update={"guideline": "Read twice."}), version=1)
    team.label(team.bob, "p1")
    for member in (team.ann, team.cat):
        team.label(member, "p2", b="other", c2="weak")
        team.label(member, "s1")
        team.label(member, "s2", s2="gives_it_away")
    decide(team.curator, team.item("c2"), "weak", "Ann is right, and so is Zelda Okafor: the plan is narrow.")
    decide(team.curator, team.item("g1"), None, "Unclear wording.")
    accept_agreed(team.curator)
    team.project.refresh_from_db()
    return team


@pytest.fixture
def saved(tmp_path):
    """Writes a release to a file. With `change`, it is edited first and its hashes are made to match."""

    def save(release, change=None, public=False):
        data = release.file(public=public).read()
        if change:
            raw = orjson.loads(data)
            change(raw)
            raw["content_hash"] = content_hash(raw)
            data = canonical(raw | {"checksum": checksum(raw)})
        path = tmp_path / f"v{release.version}{'-public' if public else ''}.json"
        path.write_bytes(data)
        return path

    return save
