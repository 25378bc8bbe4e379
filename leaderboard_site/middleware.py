import logging
from collections.abc import Callable

from django.db import DataError, InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware
from django.template.loader import render_to_string
from django.urls import resolve
from django.utils.deprecation import MiddlewareMixin

from leaderboard_site.logs import format_error_line
from players.addresses import is_from_trusted_proxy
from rankings.engine.sql.outages import drop_stale_connections

logger = logging.getLogger(__name__)

Handler = Callable[[HttpRequest], HttpResponse]


def serve_probes(get_response: Handler) -> Handler:
    """Exempts probes from the host check and the HTTPS redirect, since they call a node's address over HTTP."""

    def handle_request(request: HttpRequest) -> HttpResponse:
        if request.path_info in ("/healthz", "/readyz"):
            return resolve(request.path_info).func(request)
        return get_response(request)

    return handle_request


def trust_forwarded_scheme(get_response: Handler) -> Handler:
    """Like SECURE_PROXY_SSL_HEADER, but only for requests from TRUSTED_PROXIES."""

    def handle_request(request: HttpRequest) -> HttpResponse:
        scheme = request.headers.get("X-Forwarded-Proto", "").split(",")[0].strip()
        if scheme == "https" and is_from_trusted_proxy(request.META):
            request.META["wsgi.url_scheme"] = "https"
        return get_response(request)

    return handle_request


class PagesCommonMiddleware(CommonMiddleware):
    """Exempts the API from the host check, since it uses no cookies and builds no absolute URLs."""

    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        return None if request.path_info.startswith(("/api/v1/", "/metrics")) else super().process_request(request)


class DatabaseErrorMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, DataError):
            # Such as a NUL in a cookie or in an admin URL, which Django passes on to PostgreSQL.
            logger.warning("The database rejected a value in a request: %s", format_error_line(exception))
            return HttpResponse("The request contains a value that cannot be stored.", "text/plain", status=400)
        if not isinstance(exception, OperationalError | InterfaceError):
            return None
        logger.error("The database is unavailable: %s", format_error_line(exception))
        drop_stale_connections()
        # Rendered without the request, because loading its user and session needs the database.
        return HttpResponse(render_to_string("site/unavailable.html"), status=503, headers={"Retry-After": "5"})
