"""Lists the routes, pages, commands and jobs for `wide` to time. Runs with an instance's settings."""

import json
import re
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import get_commands
from django.test import Client, RequestFactory
from django.urls import URLPattern, URLResolver, get_resolver, reverse

from benchmarks.load_generator import measure_time
from benchmarks.population import get_player_uuid
from leaderboard_site.cli import OUR_APPS
from rankings.features.scorekeeper.links import create_link
from rankings.jobs import schedule
from rankings.models import AwardList, Board, Merge, Webhook
from rankings.rules import clock
from rankings.web.admin.site import site
from rankings.web.api.urls import PREFIX

# These need a token, redirect, or end the session.
NOT_PAGES = {"admin:logout", "admin:login", "admin:view_on_site", "admin:autocomplete", "first-admin"}
# The admin forbids these for the existing rows: the current user and the built-in groups.
FORBIDDEN_PAGES = {"admin:auth_user_delete", "admin:auth_group_delete"}
# These run the code of the export commands, which are timed on the largest board.
DOWNLOADS = {"admin:rankings_board_download_ranking", "admin:rankings_board_download_plays"}
BOARDS = ["wide", "ladder"]


class Route(NamedTuple):
    name: str | None
    text: str
    pattern: str  # the regex for the full path
    parameters: list[str]
    entry: URLPattern


def iter_routes(resolver, namespace="", text="/", pattern="/"):
    for entry in resolver.url_patterns:
        full_text, full_pattern = text + str(entry.pattern), pattern + entry.pattern.regex.pattern.removeprefix("^")
        if isinstance(entry, URLResolver):
            inner = f"{namespace}{entry.namespace}:" if entry.namespace else namespace
            yield from iter_routes(entry, inner, full_text, full_pattern)
        else:
            name = entry.name and namespace + entry.name
            yield Route(name, full_text, full_pattern, list(re.compile(full_pattern).groupindex), entry)


def find_model_admin(route):
    for model, model_admin in site._registry.items():
        if (route.name or "").startswith(f"admin:{model._meta.app_label}_{model._meta.model_name}_"):
            return model_admin
    return None


def list_methods(route, request):
    """Lists the HTTP methods of `route`. In the admin, only action buttons count as POST."""
    if route.text.startswith(PREFIX):
        return list(route.entry.callback.view_class.operations)
    # Django's admin also has nameless redirects.
    if route.name in NOT_PAGES or (route.text.startswith("/admin/") and not route.name):
        return []
    if model_admin := find_model_admin(route):
        action = route.name.removeprefix(f"admin:{model_admin.opts.app_label}_{model_admin.opts.model_name}_")
        page = getattr(model_admin, "pages", {}).get(action)
        if (page and page.is_post_only) or "verdict" in route.entry.default_args:
            return ["POST"]
        allowed = {"add": model_admin.has_add_permission, "delete": model_admin.has_delete_permission}
        if not page and action in allowed and not allowed[action](request):
            return []
    return ["GET"]


def iter_paths(route, request, secrets):
    """Yields URLs of `route` that show the largest boards and the player with the most plays."""
    if not route.name:
        yield route.text
    elif route.name.startswith("pages:scorekeeper"):
        yield from (f"{reverse(route.name)}?token={secret}" for secret in secrets)
    elif route.name.startswith("pages:"):
        slugs = ["ladder"] if "match" in route.name else BOARDS
        for slug in ["wide"] if route.name in ("pages:league", "pages:cohort") else slugs:
            arguments = {"slug": slug, "player": get_player_uuid(0), "match": "seed-1", "match_id": "seed-1"}
            if arguments.keys() >= set(route.parameters):
                query = f"?player={get_player_uuid(0)}" if route.name == "pages:standing" else ""
                yield reverse(route.name, kwargs={name: arguments[name] for name in route.parameters}) + query
    elif route.name == "admin:app_list":
        yield reverse(route.name, args=["rankings"])
    elif not route.parameters:
        yield reverse(route.name)
        if route.name.endswith("_changelist") and find_model_admin(route).search_fields:
            yield f"{reverse(route.name)}?q=佐藤"
    elif route.parameters != ["key"]:
        model_admin = find_model_admin(route)
        slugs = ["ladder"] if route.name in DOWNLOADS else BOARDS
        preferred = {"board": {"slug__in": slugs}, "player": {"pk": get_player_uuid(0)}}
        filters = preferred.get(model_admin.opts.model_name, {})
        rows = model_admin.get_queryset(request).filter(**filters)
        # Only a later revision of awards has differences.
        rows = rows.order_by("-pk" if model_admin.model is AwardList else "pk")
        yield from (reverse(route.name, args=[row.pk]) for row in rows[: len(BOARDS) if filters else 1])


def measure_jobs():
    """Returns {step: seconds}. The worker has finished all due work, so these are idle or repeated runs."""
    board = Board.objects.get(slug="wide").pk
    first_rows = {"compute_merge": Merge.objects.first(), "deliver_webhooks": Webhook.objects.first()}
    first_rows |= {"run_import": None, "sync_boards": None}
    subjects = {name: row.pk if row else 0 for name, row in first_rows.items()}
    steps = {"tick": schedule.enqueue_due_jobs}
    for name, job in schedule.JOBS.items():
        steps[f"due query of {name}"] = lambda job=job: list(job.find_due(clock.get_time()))
        steps[name] = lambda job=job, name=name: job.run(subjects.get(name, board))
    times = {}
    for name, step in steps.items():
        with measure_time() as seconds:
            step()
        times[name] = seconds()
    return times


def build_inventory():
    user, _ = User.objects.get_or_create(username="benchmarks", defaults={"is_staff": True, "is_superuser": True})
    browser, request = Client(), RequestFactory().get("/admin/")
    browser.force_login(user, "django.contrib.auth.backends.ModelBackend")
    request.user = user
    secrets = [create_link(Board.objects.get(slug=slug), "timing")[1] for slug in BOARDS]
    operations, pages = [], []
    for route in iter_routes(get_resolver()):
        methods = list_methods(route, request)
        operations += [(method, route.pattern, route.text) for method in methods]
        if "GET" in methods and not route.text.startswith(PREFIX) and route.name not in FORBIDDEN_PAGES:
            pages += iter_paths(route, request, secrets)
    return {
        "routes": operations,
        "pages": list(dict.fromkeys(pages)),
        "suggestion_paths": [f"{reverse('pages:scorekeeper-players')}?token={secret}" for secret in secrets],
        "board": Board.objects.get(slug="wide").pk,
        "commands": [name for name, app in get_commands().items() if app in OUR_APPS],
        "cookies": {name: cookie.value for name, cookie in browser.cookies.items()},
        "csrf_cookie": settings.CSRF_COOKIE_NAME,
    }


def main(part="inventory"):
    print(json.dumps({"inventory": build_inventory, "jobs": measure_jobs}[part]()))
