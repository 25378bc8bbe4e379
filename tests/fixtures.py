"""The product in this process: its real WSGI application, on the run's real database and Redis."""

import itertools
import json
from decimal import Decimal
from urllib.parse import quote

import httpx
import pytest
from django.core.cache import cache
from django.db.migrations.loader import MigrationLoader

_numbers = itertools.count(1)


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.text = response.status_code, response.headers, response.text

    @property
    def json(self):
        return json.loads(self.text, parse_float=Decimal)

    def expect_status(self, *statuses):
        assert self.status in statuses, self.text
        return self


class Api:
    """Calls the API with an admin key, unless given another or `key=None`."""

    def __init__(self, client, key):
        self.client, self.key = client, key

    def __call__(self, method, path, body=None, key=..., headers=None, **query):
        key = self.key if key is ... else key
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | (headers or {})
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        return Reply(
            self.client.request(method, f"/api/v1{path}", content=content, headers=headers, params=query or None)
        )

    def create_board(self, **fields):
        fields.setdefault("slug", f"board-{next(_numbers)}")
        self("POST", "/boards", fields).expect_status(201)
        return BoardApi(self, fields["slug"])

    def create_season(self, board, starts_at, ends_at, **fields):
        """Returns its period's name."""
        slug = fields.pop("slug", f"season-{next(_numbers)}")
        body = {"slug": slug, "starts_at": starts_at, "ends_at": ends_at, "boards": [board.slug]}
        self("POST", "/seasons", body | fields).expect_status(201)
        return f"season:{slug}"


class BoardApi:
    def __init__(self, api, slug):
        self.api, self.slug = api, slug

    def __call__(self, method, path="", body=None, **more):
        return self.api(method, f"/boards/{self.slug}{path}", body, **more)

    @property
    def snapshot(self):
        from rankings.engine import board_cache

        return board_cache.get_by_slug(self.slug)

    def get(self, path, **query):
        return self("GET", path, **query).expect_status(200).json

    def send_play(self, player, score, at=None, key=..., **fields):
        play = {"id": f"play-{next(_numbers)}", "player": player, "score": score, "played_at": at} | fields
        return self("POST", "/plays", play, key=key)

    def record_play(self, *arguments, **fields):
        return self.send_play(*arguments, **fields).expect_status(201).json

    def record_plays(self, pairs, at=None, **fields):
        body = [{"id": f"play-{next(_numbers)}", "player": p, "score": s, "played_at": at} | fields for p, s in pairs]
        for start in range(0, len(body), 1000):
            self("POST", "/plays", body[start : start + 1000]).expect_status(200)

    def request_player(self, player, **query):
        return self("GET", f"/players/{quote(player, safe='')}", **query)

    def get_entry(self, player, **query):
        return self.request_player(player, **query).expect_status(200).json["entry"]

    def list_rows(self, **query):
        """The first thousand entries, as (rank, player, score)."""
        return [(e["rank"], e["player"], e["score"]) for e in self.get("/entries", limit=1000, **query)["entries"]]


def list_redis_keys(pattern):
    """Returns Banzuke's keys that match `pattern`, from every Redis node."""
    from rankings.engine.redis.health import list_redis_clients

    keys = [key for client in list_redis_clients() for key in client.keys(pattern)]
    return [key for key in keys if key.startswith(b"banzuke:") or b":job:" in key]


def get_migration_apps(migration_name):
    """Returns the historical models that the `rankings` migration with this name leaves."""
    return MigrationLoader(None).project_state(("rankings", migration_name)).apps


def flush_redis():
    from rankings.engine.redis.health import list_redis_clients

    for client in list_redis_clients():
        client.flushall()


def reset_process_state():
    """Clears every in-process cache, as a restart would, and flushes Redis."""
    from rankings.auth import keys, rate_limits, token_cache
    from rankings.engine import board_cache
    from rankings.engine.redis.topology import get_topology
    from rankings.features.tokens import rejections

    get_topology.cache_clear()
    flush_redis()
    for remembered in (board_cache._by_id, board_cache._by_slug, keys._key_cache):
        remembered.clear()
    for remembered in (rate_limits._buffered_counts, rate_limits._rejected_until, rejections._buffered_counts):
        remembered.clear()
    token_cache._cache = token_cache._TokenCache()


@pytest.fixture
def engine(transactional_db):
    """An empty database whose commits are real, and an empty Redis."""
    reset_process_state()
    cache.clear()


@pytest.fixture
def http(engine):
    from leaderboard_site.wsgi import application

    def call_with_wsgi_path(environ, start_response):
        # httpx passes the path as text, where WSGI wants its bytes as Latin-1.
        return application(environ | {"PATH_INFO": environ["PATH_INFO"].encode().decode("latin-1")}, start_response)

    with httpx.Client(transport=httpx.WSGITransport(call_with_wsgi_path), base_url="http://localhost") as client:
        yield client


@pytest.fixture
def api(http):
    from rankings.auth.keys import create_key

    return Api(http, create_key("tests", "admin")[1])


@pytest.fixture
def work(engine):
    """Does what beat and a worker would: a tick, then every job on the real queue, until that is empty."""
    import base64

    from celery import current_app
    from django.conf import settings
    from django_redis import get_redis_connection

    from rankings import tasks

    def run():
        tasks.tick.apply()
        done = []
        while message := get_redis_connection().rpop(settings.CELERY_TASK_DEFAULT_QUEUE):
            message = json.loads(message)
            name, arguments = message["headers"]["task"], json.loads(base64.b64decode(message["body"]))[0]
            current_app.tasks[name].apply(arguments)
            done.append(name.removeprefix("rankings."))
        return done

    return run
