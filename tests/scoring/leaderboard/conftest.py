import pytest

from tests.fixtures.team import pack_record, set_record
from tests.scoring.leaderboard.helpers import PACKS, SETS


def fill(team):
    """Every set has the same true candidate, and c1 is moderate where c2 is weak."""
    sets = [set_record(f"s/{n}", question=f"Why does loaf {n} rise {n * 7}?") for n in range(SETS)]
    packs = [pack_record(f"p{n}") for n in range(PACKS)]
    for pack in packs:
        for conclusion, label in zip(pack["conclusions"], ["moderate", "weak"], strict=True):
            conclusion["gold"] = {"strength": label}
    team.load(*sets, *packs)


@pytest.fixture
def filled(team):
    fill(team)
    return team


@pytest.fixture
def shown(filled, publish):
    return publish()


@pytest.fixture
def hidden(filled, publish):
    return publish(hidden=True, dev_percent=25)
