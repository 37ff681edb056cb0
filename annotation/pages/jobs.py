"""The progress of a bulk change."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.models import CURATORS, Member
from accounts.queues import DEFAULT, is_served, unserved_notice
from accounts.web import go, page
from annotation.actions.jobs import cancel_job, get_jobs, retry_job
from annotation.bulk.jobs import get_pending_jobs


def redirect_after_change(actor: Member, page_name: str) -> HttpResponse:
    """Redirect to the actor's newest pending job or, if there is none, to `page_name`."""
    job = get_pending_jobs(actor.project).filter(requested_by=actor).last()
    return go(actor, "job", job.pk) if job else go(actor, page_name)


@page(CURATORS)
def show_job(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    job = get_object_or_404(get_jobs(actor), pk=pk)
    context = {
        "job": job,
        "earlier_job": get_pending_jobs(actor.project).filter(pk__lt=pk).first(),
        "notice": "" if is_served(DEFAULT) else unserved_notice(DEFAULT),
    }
    return render(request, "annotation/jobs/job.html", context)


@page(CURATORS, "POST")
def post_retry(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    retry_job(actor, get_object_or_404(get_jobs(actor), pk=pk))
    return go(actor, "job", pk)


@page(CURATORS, "POST")
def post_cancel(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    cancel_job(actor, get_object_or_404(get_jobs(actor), pk=pk))
    return go(actor, "job", pk)


urlpatterns = [
    path("jobs/<int:pk>/", show_job, name="job"),
    path("jobs/<int:pk>/retry/", post_retry, name="job-retry"),
    path("jobs/<int:pk>/cancel/", post_cancel, name="job-cancel"),
]
