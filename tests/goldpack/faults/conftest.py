import pytest

pytest.register_assert_rewrite(*(f"tests.goldpack.faults.{name}" for name in ("lab", "jobs", "runs")))


@pytest.fixture
def site(request, installation):
    """The module's installation, with its `PROCESSES` running and no trap set."""
    installation.start("database", *request.module.PROCESSES)
    installation.sql("DELETE FROM traps")
    logs = {path: path.stat().st_size for path in installation.folder.glob("*.log")}
    yield installation
    for path, start in logs.items():  # pytest shows these if the test failed.
        print(f"{path.name}:\n{path.read_bytes()[start:].decode()[-6000:]}")
    ended = [name for name, process in installation.processes.items() if process.poll() is not None]
    installation.kill(*ended)  # So that the next test starts them again.
    assert ended == [], "a worker must live through whatever was done to the others"
