"""The notice on pages whose figures a pending bulk job is still changing."""

from typing import Any

from django import template
from django.template import RequestContext

from annotation.bulk.jobs import get_pending_jobs

register = template.Library()


@register.inclusion_tag("annotation/jobs/notice.html", takes_context=True)
def show_pending_job(context: RequestContext) -> dict[str, Any]:
    actor = vars(context.request)["actor"]
    return {"project": actor.project, "job": actor.is_curator and get_pending_jobs(actor.project).first()}
