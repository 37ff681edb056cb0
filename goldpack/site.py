"""The routes that belong to no one app."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import SiteView
from accounts.api.errors import error_body
from accounts.models import User, Worker
from accounts.web import POLICY, site_page
from goldpack.outage import detect_outage
from goldpack.status import SiteStatus, site_status


def health(request: HttpRequest) -> HttpResponse:
    if outage := detect_outage():
        return JsonResponse({"status": f"{outage.cause}.", "code": outage.code}, status=503)
    return JsonResponse({"status": "ok"})


@site_page
@require_GET
def status(request: HttpRequest, admin: User) -> HttpResponse:
    return render(request, "status.html", {"status": site_status(admin)})


class Status(SiteView[Worker]):
    @extend_schema(responses=SiteStatus)
    def get(self, request: Request) -> Response:
        """The disk, workers, queues and stuck work. For site admins who are logged in."""
        return Response(site_status(self.admin).model_dump(mode="json"))


class ApiSchema(SpectacularAPIView):
    renderer_classes = [OpenApiJsonRenderer2, OpenApiJsonRenderer]


def api_docs(request: HttpRequest) -> HttpResponse:
    response = render(request, "api_docs.html")
    # Swagger UI positions its parts with style attributes.
    response["Content-Security-Policy"] = f"{POLICY}; style-src 'self' 'unsafe-inline'"
    return response


@csrf_exempt
def no_such_endpoint(request: HttpRequest) -> HttpResponse:
    message = "There is no such endpoint. Addresses end with a slash, and /api/v1/schema/ lists them."
    return JsonResponse(error_body("not_found", message, []), status=404)
