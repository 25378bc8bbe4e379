import asyncio
import io
import json
from urllib.parse import urlencode

import httpx
import pytest

from rankings.auth import keys
from rankings.engine.redis.topology import get_topology
from rankings.event_loop import run_on_loop
from rankings.web.api import fast_path
from tests.fixtures import Api
from tests.servers import RedisServer, Stack


@pytest.fixture(scope="package")
def shared_stack(new_database_url):
    limits = {"BANZUKE_STREAMS_PER_ADDRESS": 40, "BANZUKE_KEYLESS_READS_PER_MINUTE": 60}
    with (
        RedisServer() as redis,
        Stack(
            "--role=web",
            workers=2,
            REDIS_URL=redis.url,
            DATABASE_URL=new_database_url(),
            BANZUKE_TRUSTED_PROXIES="127.0.0.1",
            **limits,
        ) as stack,
    ):
        stack.key, stack.redis = stack.create_key(), redis
        yield stack


@pytest.fixture
def served_api(shared_stack):
    """The API of a real server, which the package's tests share."""
    return Api(shared_stack.http, shared_stack.key)


class Stream:
    def __init__(self, url, headers=None, **query):
        self.client = httpx.Client(trust_env=False, timeout=30, verify=False)
        self.reply = self.client.send(self.client.build_request("GET", url, headers=headers, params=query), stream=True)
        self.lines = self.reply.iter_lines()

    def read_event(self):
        """Returns the next event's data, or None once the stream has ended."""
        return next((json.loads(line[5:]) for line in self.lines if line.startswith("data:")), None)


@pytest.fixture
def open_stream(shared_stack):
    streams = []

    def open_board_stream(board, key=None, address="203.0.113.1", **query):
        headers = {"X-Forwarded-For": address} | ({"Authorization": f"Bearer {key}"} if key else {})
        streams.append(Stream(f"{shared_stack.url}/api/v1/boards/{board.slug}/stream", headers, **query))
        return streams[-1]

    yield open_board_stream
    for stream in streams:
        stream.client.close()


async def request_fast_path(method, path, body=None, key=None, headers=None, **query):
    content = b"" if body is None else json.dumps(body).encode()
    environ = {"REQUEST_METHOD": method, "QUERY_STRING": urlencode(query, doseq=True), "REMOTE_ADDR": "127.0.0.1"}
    environ |= {"wsgi.input": io.BytesIO(content), "HTTP_AUTHORIZATION": key and f"Bearer {key}"}
    environ |= {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in (headers or {}).items()}
    handler = fast_path.resolve_handler(f"/api/v1{path}", environ)
    return handler and await run_on_loop(handler)


@pytest.fixture
def run_requests(engine, monkeypatch):
    """Runs requests concurrently on the fast path, with caches that do not expire."""
    monkeypatch.setattr(keys, "CACHE_SECONDS", 600)
    monkeypatch.setattr("rankings.web.api.base.PUBLIC_SECONDS", 600)
    monkeypatch.setattr("rankings.engine.redis.reader.CHECK_SECONDS", 600)

    async def gather_replies(requests):
        return await asyncio.gather(*requests)

    with asyncio.Runner() as runner:
        yield lambda *requests: runner.run(gather_replies(requests))
    get_topology.cache_clear()  # its connections belong to that loop
