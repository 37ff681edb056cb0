import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest

from tests.fixtures.server import Server, wait_for
from tests.fixtures.team import pack_record
from tests.goldpack.remote import Person

ATTACH_PDF = """
from annotation.actions.pdfs import attach_pdf
from annotation.formats.files import InputFile
from tests.fixtures.pdfs import pdf
admin = Member.objects.get(name="admin")
paper = admin.project.references.create(title="A paper", keys=[])
attach_pdf(admin, paper, InputFile("paper.pdf", pdf(["A page."])))
"""
LABELS = "SELECT * FROM annotation_label WHERE final ORDER BY id"
KEPT = [
    "TABLE annotation_decision ORDER BY id",
    "SELECT sha256 FROM benchmark_releasefile ORDER BY id",
    "SELECT file_id, number, sha256(data) FROM benchmark_releasepiece ORDER BY id",
    "SELECT name, data FROM annotation_pdf",
]


@pytest.fixture(scope="module")
def taken(tmp_path_factory):
    """A backup, taken while an annotator labels, and what the installation held around that time."""
    folder = tmp_path_factory.mktemp("original")
    with Server(folder) as original, ThreadPoolExecutor() as pool:
        admin = Person(original.url, "admin", original.logins["admin"])
        admin.create_project(*(pack_record(f"p{n}") for n in range(300)))
        ann, bob = admin.invite("ann"), admin.invite("bob")
        bob.label_pack(pack=ann.label_pack()["id"])
        admin.post("items/accept/")
        release = admin.publish()
        original.cli("django", "shell", "-c", ATTACH_PDF)

        backed_up = threading.Event()

        def keep_labelling():
            while not backed_up.wait(0.02) and ann.label_pack():
                pass

        labelling = pool.submit(keep_labelling)
        try:
            before = wait_for(lambda: len(labels := original.sql(LABELS)) > 10 and labels)
            original.cli("backup", folder / "lab.backup")
        finally:
            backed_up.set()
        labelling.result()
        assert "never overwrites" in original.cli("backup", folder / "lab.backup", check=False).stderr
        assert "is in use" in original.cli("restore", folder / "lab.backup", check=False).stderr
        return SimpleNamespace(
            file=folder / "lab.backup",
            release=release,
            labels_before=before,
            labels_after=original.sql(LABELS),
            kept=[original.sql(query) for query in KEPT],
        )


def assert_whole(taken, database_url):
    with psycopg.connect(database_url) as database:
        assert all(taken.kept) and [database.execute(query).fetchall() for query in KEPT] == taken.kept
        labels = database.execute(LABELS).fetchall()
        assert len(labels) >= len(taken.labels_before) and labels == taken.labels_after[: len(labels)]
        [[handed_in]] = database.execute("SELECT count(handed_in_at) FROM annotation_slot")
        assert len(labels) == 5 * handed_in
        with pytest.raises(psycopg.errors.RestrictViolation):
            database.execute("DELETE FROM benchmark_releasepiece")


def test_a_backup_fills_a_new_folder_and_people_go_on(taken, tmp_path):
    assert taken.file.stat().st_mode & 0o077 == 0
    restored = Server(tmp_path)
    restored.cli("restore", taken.file)
    with restored:
        assert_whole(taken, restored.database_url)
        restored.cli("release", "download", "--out", tmp_path / "release.json")
        assert (tmp_path / "release.json").read_bytes() == taken.release
        assert Person(restored.url, "bob").label_pack()


def test_a_backup_fills_a_server_as_an_ordinary_user_or_changes_nothing(taken, tmp_path, database_url):
    with psycopg.connect(database_url, autocommit=True) as database:
        name = database.info.dbname
        database.execute(f"CREATE USER {name} PASSWORD 'plain'; ALTER DATABASE {name} OWNER TO {name}")
    restored = Server(tmp_path, env={"DATABASE_URL": re.sub("//.*@", f"//{name}:plain@", database_url)})
    whole = taken.file.read_bytes()
    for spoiled in (b"", b"not a backup", whole[: len(whole) * 3 // 4], whole[:-20]):
        (tmp_path / "spoiled").write_bytes(spoiled)
        assert "Nothing was changed" in restored.cli("restore", tmp_path / "spoiled", check=False).stderr
    restored.cli("restore", taken.file)
    assert_whole(taken, database_url)
