"""The /metrics endpoint, and the middleware that counts Django's requests. The fast path counts its own."""

import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import ResolverMatch
from msgspec import Raw
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from rankings.engine.counters import count_request
from rankings.metrics.families import Metrics
from rankings.web.api.access import ReadKey, UnrestrictedKey
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.replies import Reply

Handler = Callable[[HttpRequest], HttpResponse]


class MetricsView(ApiView):
    schema = None

    @define_operation("get_metrics", ReadKey, UnrestrictedKey)
    def get(self) -> Reply:
        return Reply(Raw(generate_latest(Metrics())), 200, {"Cache-Control": "no-store"}, CONTENT_TYPE_PLAIN_0_0_4)


def count_requests(get_response: Handler) -> Handler:
    def handle_request(request: HttpRequest) -> HttpResponse:
        started_at = time.perf_counter()
        response = get_response(request)
        route = _get_route_label(request.resolver_match)
        count_request(route, request.method or "", response.status_code, time.perf_counter() - started_at)
        return response

    return handle_request


def _get_route_label(match: ResolverMatch | None) -> str:
    """Returns the `route` label, from a fixed set. All admin URLs share one label."""
    if match is None or match.url_name == "no-such-path":
        return "other"
    return "/admin/" if match.app_name == "admin" else f"/{match.route}"
