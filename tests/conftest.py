import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

TESTS = Path(__file__).parent

pytest_plugins = [f"tests.fixtures.{path.stem}" for path in sorted(TESTS.glob("fixtures/[!_]*.py"))]

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# No test, and no command that a test starts, may reach the developer's own installation.
for name in ("DATABASE_URL", "GOLDPACK_BROKER_URL", "GOLDPACK_DATA_DIR", "GOLDPACK_URL"):
    os.environ.pop(name, None)

# With tiny models and a busy machine, torch's threads would spend most of their time spinning for each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_collection_finish():
    """Each change of model collects garbage, which would comb through every imported library again."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets beside the checkout."""
    folder = TESTS.parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
