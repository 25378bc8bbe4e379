"""The django-axes callbacks that throttle admin logins."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from players.addresses import get_client_address
from rankings.web.admin.site import site


def get_login_address(request: HttpRequest) -> str:
    return get_client_address(request.META)


def render_lockout(request: HttpRequest, *_: object) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    context = {"minutes": seconds // 60, "site_header": site.site_header}
    response = render(request, "site/locked_out.html", context, status=429)
    response["Retry-After"] = seconds
    return response
