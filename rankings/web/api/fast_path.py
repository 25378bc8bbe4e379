"""Runs hot operations on the event loop, without Django's middleware or DRF's request and response.

It calls the view's own authentication, permission and throttle classes, and then its handler. Reads and plays are
idempotent, so a request that needs SQL, or cannot finish here for any other reason, falls back to the DRF view.
"""

import logging
from collections.abc import Callable
from functools import partial
from re import Match
from time import perf_counter
from typing import Any, NamedTuple

from django.core.exceptions import SynchronousOnlyOperation
from django.db import OperationalError
from rest_framework.exceptions import APIException

from rankings.engine.counters import count_request
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.rules.problems import Problem
from rankings.web.api.base import ApiView, Operation
from rankings.web.api.replies import Reply, build_problem_reply, to_problem
from rankings.web.api.urls import PREFIX, urlpatterns

logger = logging.getLogger(__name__)

# Validating a larger body would block the event loop.
MAX_BODY_BYTES = 2**20


class _HotRoute(NamedTuple):
    match: Callable[[str], Match[str] | None]
    route: str
    view_class: type[ApiView]
    operation: Operation


def _build_hot_routes() -> dict[str, list[_HotRoute]]:
    """Groups the hot operations by HTTP method, in URLconf order."""
    by_method: dict[str, list[_HotRoute]] = {}
    for route in urlpatterns:
        view_class: Any = getattr(route.callback, "cls")  # noqa: B009
        for method, operation in view_class.operations.items():
            if operation.is_hot:
                hot_route = _HotRoute(route.pattern.regex.match, f"{PREFIX}{route.pattern}", view_class, operation)
                by_method.setdefault(method, []).append(hot_route)
    return by_method


_HOT_ROUTES = _build_hot_routes()


def resolve_handler(path: str, environ: dict[str, Any]) -> Callable[[], Reply | None] | None:
    """Returns a function for `run_on_loop` that tries to answer a request, or None unless it is for a hot operation."""
    if path.startswith(PREFIX) and int(environ.get("CONTENT_LENGTH", 0)) <= MAX_BODY_BYTES:
        relative_path = path[len(PREFIX) :]
        for hot_route in _HOT_ROUTES.get(environ["REQUEST_METHOD"], ()):
            if path_match := hot_route.match(relative_path):
                return partial(_try_operation, hot_route, environ, path_match.groupdict())
    return None


def _try_operation(hot_route: _HotRoute, environ: dict[str, Any], arguments: dict[str, Any]) -> Reply | None:
    """Returns the reply, or None to fall back to Django."""
    started_at = perf_counter()
    try:
        view = hot_route.view_class.create_for_fast_path(hot_route.operation, environ)
        view.check_throttles(view.request)
        reply = view.run_operation(arguments)
    except (Problem, OperationalError) as error:
        # The DRF view would return the same error, and a write that timed out must not wait again.
        reply = build_problem_reply(to_problem(error))
    except SynchronousOnlyOperation, APIException, RedisUnavailableError:
        return None
    except Exception:
        logger.exception(
            "The fast path failed for %s %s. Retrying in a thread.", environ["REQUEST_METHOD"], hot_route.route
        )
        return None
    count_request(hot_route.route, environ["REQUEST_METHOD"], reply.status, perf_counter() - started_at)
    return reply
