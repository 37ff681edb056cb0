"""Deleting a library paper while another transaction writes a row that points to it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from accounts.database import fetch
from accounts.errors import Conflict
from annotation import search
from annotation.actions import editing, library
from annotation.formats.content import Kind, Paper
from annotation.library.identity import Citation
from annotation.models import Reference, ReferenceWords

pytestmark = pytest.mark.django_db(transaction=True)

TIMEOUT = 30
TITLE = "Sleep and recall in adolescents"


def run_interleaved(first, pause_after_sql, second):
    """Pause `first` after its statement that contains `pause_after_sql`, until `second` ends or blocks."""
    paused = threading.Event()
    resumed = threading.Event()

    def pause(execute, sql, *arguments):
        result = execute(sql, *arguments)
        if pause_after_sql in sql and not paused.is_set():
            paused.set()
            assert resumed.wait(TIMEOUT)
        return result

    def run(operation, wrapper=lambda execute, *arguments: execute(*arguments)):
        try:
            with connection.execute_wrapper(wrapper):
                return operation()
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        first_future = pool.submit(run, first, pause)
        assert paused.wait(TIMEOUT)
        second_future = pool.submit(run, second)
        deadline = time.monotonic() + TIMEOUT
        while not (second_future.done() or fetch("SELECT 1 FROM pg_locks WHERE NOT granted", {})):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        resumed.set()
    return first_future.exception(), second_future.exception()


@pytest.fixture
def remove_reference(lab):
    reference = library.save_reference(lab.curator, Citation(title=TITLE))
    library.shortlist(lab.curator, Reference.objects.all())
    return lambda: library.remove_reference(lab.curator, reference)


def test_remove_reference_paused_while_indexing(remove_reference):
    errors = run_interleaved(remove_reference, 'DELETE FROM "annotation_referencewords"', search.index_some)
    assert errors == (None, None)
    assert (Reference.objects.count(), ReferenceWords.objects.count()) == (0, 0)


def test_indexing_paused_while_removing_reference(remove_reference):
    errors = run_interleaved(search.index_some, "DELETE FROM annotation_referencewords", remove_reference)
    assert errors == (None, None)
    assert (Reference.objects.count(), ReferenceWords.objects.count()) == (0, 0)


def test_remove_reference_paused_while_linking_paper(lab, remove_reference):
    def add_paper():
        editing.add_subject(lab.curator, lab.pack(), Kind.PAPER, Paper(title=TITLE), key="new")

    assert run_interleaved(remove_reference, 'DELETE FROM "annotation_pdf"', add_paper) == (None, None)
    assert lab.item("new").subject.reference is None


def test_remove_reference_twice_conflicts(remove_reference):
    errors = run_interleaved(remove_reference, 'DELETE FROM "annotation_pdf"', remove_reference)
    assert errors[0] is None and isinstance(errors[1], Conflict)
