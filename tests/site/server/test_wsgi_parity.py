"""Each hot operation gives the same response through WSGI, which most API tests use, and through the fast path."""

import itertools
import json
import os
from typing import NamedTuple

import pytest
from django.urls import URLResolver, get_resolver, resolve

from tests.fixtures import Api
from tests.players import create_player_token, create_scoped_key
from tests.servers import Stack, wait_until

# DRF and Django's middleware add these, so a response without them came from the fast path.
DJANGO_ONLY_HEADERS = {
    "allow",
    "content-language",
    "content-security-policy",
    "cross-origin-opener-policy",
    "referrer-policy",
    "vary",
    "x-frame-options",
}
# The HTTP server adds these.
TRANSPORT_HEADERS = {"content-length", "date", "server"}
INTERFACES = ("wsgi", "rsgi")

PLAY = {"id": "ATTEMPT", "player": "dee", "score": 3}
STORED_PLAY = PLAY | {"id": "stored"}
MATCH = {"id": "ATTEMPT", "sides": [{"players": ["ana"], "place": 1}, {"players": ["cy"], "place": 2}]}
STORED_MATCH = MATCH | {"id": "stored"}
LEAGUE = {"period": "week", "divisions": ["bronze", "gold"], "size": 3, "promote": 1, "demote": 1}


class Case(NamedTuple):
    """A request and its expected status.

    A write can succeed only once, so each interface has its own boards: INTERFACE in `path` or `body` is replaced by
    the interface's name. ATTEMPT is replaced by a unique id.
    """

    status: int
    path: str
    body: object = None
    caller: str = "admin"
    needs_sql: bool = False  # If true, the fast path passes the request to Django.

    @property
    def method(self):
        return "GET" if self.body is None else "POST"


READ_PATHS = [
    "/boards/public/entries?limit=2&offset=1&period=week",
    "/boards/public/entries?player=cy&player=nobody&player=ana",
    "/boards/public/players/b%2F%C3%A9%20n?around=1",
    "/boards/public/rank?score=4",
    "/boards/public/borders",
    "/boards/public/teams/wolves?limit=5",
    "/boards/league/league/ana",
    "/players/ana?board=public",
]
WRITES = [
    ("/boards/plays-INTERFACE/plays", PLAY),
    ("/boards/matches-INTERFACE/matches", MATCH),
    ("/plays", [PLAY | {"board": "plays-INTERFACE"}]),
]
CASES = [
    *(Case(200, path, caller=caller) for path in READ_PATHS for caller in ("admin", "reader", "token", "anonymous")),
    *(Case(400, f"{path.partition('?')[0]}?colour=red") for path in READ_PATHS),
    *(Case(401, path, caller="invalid_token") for path in READ_PATHS),
    Case(400, "/boards/public/entries?limit=0"),
    Case(404, "/boards/public/players/nobody"),
    Case(200, "/boards/league/entries", caller="restricted"),
    Case(403, "/boards/plays-INTERFACE/entries", caller="restricted", needs_sql=True),
    Case(401, "/boards/plays-INTERFACE/entries", caller="anonymous", needs_sql=True),
    Case(404, "/boards/unknown/entries", needs_sql=True),
    Case(201, "/boards/plays-INTERFACE/plays", PLAY),
    Case(201, "/boards/plays-INTERFACE/plays?include=movement", PLAY),
    Case(201, "/boards/plays-INTERFACE/plays", {"id": "ATTEMPT", "score": 2}, "token"),
    Case(200, "/boards/plays-INTERFACE/plays", STORED_PLAY),
    Case(200, "/boards/plays-INTERFACE/plays", [PLAY, STORED_PLAY]),
    Case(409, "/boards/plays-INTERFACE/plays", STORED_PLAY | {"score": 4}, needs_sql=True),
    Case(400, "/boards/plays-INTERFACE/plays", PLAY | {"colour": "red"}),
    Case(201, "/boards/matches-INTERFACE/matches", MATCH),
    Case(200, "/boards/matches-INTERFACE/matches", STORED_MATCH),
    Case(200, "/boards/matches-INTERFACE/matches", [MATCH]),
    Case(403, "/boards/matches-INTERFACE/matches", MATCH, "token"),
    Case(200, "/plays", [PLAY | {"board": "plays-INTERFACE"}]),
    Case(409, "/plays", [STORED_PLAY | {"board": "plays-INTERFACE", "score": 4}], needs_sql=True),
    Case(403, "/plays", [PLAY | {"board": "plays-INTERFACE"}], "token"),
    *(Case(400, path, "neither an object nor a list") for path, _ in WRITES),
    *(Case(401, path, body, "anonymous") for path, body in WRITES),
    *(Case(403, path, body, "reader") for path, body in WRITES),
    *(Case(403, path, body, "restricted", needs_sql=True) for path, body in WRITES),
]


def iter_operations(patterns):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from iter_operations(pattern.url_patterns)
        else:
            yield from getattr(getattr(pattern.callback, "cls", None), "operations", {}).values()


def test_each_hot_operation_has_a_success_case_and_an_error_case():
    def get_operation_name(case):
        return resolve(f"/api/v1{case.path.partition('?')[0]}").func.cls.operations[case.method].name

    hot_names = {operation.name for operation in iter_operations(get_resolver().url_patterns) if operation.is_hot}
    fast_cases = [case for case in CASES if not case.needs_sql]
    assert {get_operation_name(case) for case in fast_cases if case.status < 300} == hot_names
    assert {get_operation_name(case) for case in fast_cases if case.status >= 400} == hot_names


@pytest.fixture
def keys_by_caller(api):
    """Creates the boards that CASES use, and returns each caller's bearer token."""
    shared_fields = {"public": True, "client_plays": {"per_minute": 600}}
    public = api.create_board(slug="public", teams=True, tiers=[{"name": "gold", "top": 2}], **shared_fields)
    league = api.create_board(slug="league", league=LEAGUE, **shared_fields)
    public.record_plays([("ana", 5), ("b/é n", 5), ("cy", 1)], team="wolves")
    league.record_plays([("ana", 5), ("bo", 2), ("cy", 1)])  # The fast path serves only a full cohort.
    for interface in INTERFACES:
        plays = api.create_board(slug=f"plays-{interface}", client_plays=shared_fields["client_plays"])
        plays("POST", "/plays", STORED_PLAY).expect_status(201)
        matches = api.create_board(slug=f"matches-{interface}", operator="rating")
        matches("POST", "/matches", STORED_MATCH).expect_status(201)
    return {
        "admin": api.key,
        "reader": create_scoped_key("read"),
        "restricted": create_scoped_key("write", public),
        "token": create_player_token(api, "ana").token,
        "invalid_token": "bzt_invalid",
        "anonymous": None,
    }


def test_wsgi_and_the_fast_path_give_equal_responses(api, keys_by_caller):
    attempt_numbers = itertools.count()

    def send_request(client, interface, case, attempt, headers):
        body = None if case.body is None else json.dumps(case.body)
        body = body and body.replace("INTERFACE", interface).replace("ATTEMPT", attempt).encode()
        return client(
            case.method, case.path.replace("INTERFACE", interface), body, keys_by_caller[case.caller], headers
        )

    def normalize_reply(reply, interface):
        headers = {name: value for name, value in reply.headers.items() if name not in ignored_headers}
        return reply.status, headers, reply.text.replace(f"-{interface}", "-INTERFACE")

    def assert_parity(case, headers=None):
        """Repeats `case` until the fast path answers it, since Django answers while a key or board is not cached."""

        def compare_replies():
            attempt = f"attempt-{next(attempt_numbers)}"
            wsgi_reply = send_request(api, "wsgi", case, attempt, headers)
            rsgi_reply = send_request(served_api, "rsgi", case, attempt, headers)
            assert wsgi_reply.status == case.status, (case, wsgi_reply.text)
            assert "allow" in wsgi_reply.headers
            assert normalize_reply(rsgi_reply, "rsgi") == normalize_reply(wsgi_reply, "wsgi"), case
            used_fast_path = DJANGO_ONLY_HEADERS.isdisjoint(rsgi_reply.headers)
            return (used_fast_path or case.needs_sql) and rsgi_reply

        try:
            return wait_until(compare_replies, 10)
        except TimeoutError:
            pytest.fail(f"The fast path never answered {case}.")

    ignored_headers = DJANGO_ONLY_HEADERS | TRANSPORT_HEADERS
    this_install = {name: os.environ.get(name) for name in ("BANZUKE_HOME", "DATABASE_URL", "REDIS_URL")}
    with Stack("--role=web", REDIS_CLUSTER_URLS=os.environ.get("REDIS_CLUSTER_URLS"), **this_install) as stack:
        served_api = Api(stack.http, api.key)
        for case in CASES:
            reply = assert_parity(case)
            if (case.method, case.status) == ("GET", 200):
                assert_parity(case._replace(status=304), {"If-None-Match": reply.headers["ETag"]})
                assert_parity(case._replace(status=304), {"If-None-Match": f"W/{reply.headers['ETag']}"})
                assert_parity(case, {"If-None-Match": '"outdated"'})
