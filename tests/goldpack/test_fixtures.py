"""The test plumbing itself: a fixture that silently did nothing would hide faults elsewhere."""

import pytest
from celery import shared_task
from django.db import transaction
from django.http import HttpResponse
from django.urls import path

from accounts.models import User

counted = []


@shared_task
def count_down(number):
    counted.append(number)
    if number:
        transaction.on_commit(lambda: count_down.delay(number - 1))


def careless_page(request):
    response = HttpResponse(f"<link rel=icon href=data:,><p>{User.objects.get()}<script>1</script>")
    response["Content-Security-Policy"] = "script-src 'self'"
    return response


urlpatterns = [path("", careless_page)]


@pytest.mark.urls(__name__)
@pytest.mark.allow_console_errors("Content Security Policy")
def test_page_sees_the_tests_rows_and_reports_faults(page, live_server, console_errors, assert_accessible):
    User.objects.create(username="ada")
    page.goto(live_server.url)
    assert page.inner_text("p") == "ada"
    with pytest.raises(AssertionError, match="html-has-lang"):
        assert_accessible(page)
    assert "Content Security Policy" in console_errors[0]


def test_work_runs_committed_tasks_and_those_they_enqueue(work):
    with transaction.atomic():
        transaction.on_commit(lambda: count_down.delay(99))
        transaction.set_rollback(True)
    transaction.on_commit(lambda: count_down.delay(2))
    assert counted == []
    assert work() == 3
    assert counted == [2, 1, 0]
    assert work() == 0
