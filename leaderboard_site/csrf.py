"""Explains a CSRF failure that is caused by a proxy's configuration or by a non-ASCII cookie."""

import logging

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.csp import CSP
from django.views import csrf
from django.views.decorators.csp import csp_override

from players.addresses import is_from_trusted_proxy

logger = logging.getLogger(__name__)

# A key of `request.META`. Its value is true if the web server discarded the request's Cookie header.
COOKIE_HEADER_DROPPED = "banzuke.cookie_header_dropped"


# Django's built-in failure page has an inline style sheet, and is rendered without the request's nonce.
@csp_override(settings.SECURE_CSP | {"style-src": [CSP.UNSAFE_INLINE]})
def render_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if not (fault := _find_cookie_fault(request) or _find_proxy_fault(request)):
        return csrf.csrf_failure(request, reason)
    logger.warning("A form was rejected. %s", fault)
    return HttpResponse(f"The form was rejected. {fault}\n", "text/plain; charset=utf-8", status=403)


def _find_cookie_fault(request: HttpRequest) -> str | None:
    if not request.META.get(COOKIE_HEADER_DROPPED):
        return None
    return (
        "Your browser sent a cookie with a non-ASCII character, so the server could read none of its cookies. "
        "Another site on this domain has probably set it. Delete that cookie, or use a private window."
    )


def _find_proxy_fault(request: HttpRequest) -> str | None:
    """Returns the proxy misconfiguration that makes a same-origin request's Origin differ from ours, if any."""
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        return None
    scheme, _, host = request.headers.get("Origin", "").partition("://")
    if scheme == "https" and not request.is_secure():
        if is_from_trusted_proxy(request.META):
            return "The page was opened over HTTPS, but the proxy does not say so. Have it set X-Forwarded-Proto."
        return (
            f"The page was opened over HTTPS, but the proxy at {request.META['REMOTE_ADDR']} is not trusted to say so. "
            "Add that address to BANZUKE_TRUSTED_PROXIES, and have the proxy set X-Forwarded-Proto."
        )
    if host and host != request.headers.get("Host") and "X-Forwarded-For" in request.headers:
        return "The page was opened under another host name or port. Have the proxy pass the Host header on unchanged."
    return None
