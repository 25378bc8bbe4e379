"""Fixtures for an install that a release's code filled and the current code serves."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.servers import RedisServer, Stack

RELEASE_COMMITS = {"0.1.0": "a4b756d", "0.2.0": "e06646e"}
HERE = Path(__file__).parent


@pytest.fixture(scope="class")
def release_code(request, tmp_path_factory):
    """The source tree of the release that the test class names in `version`."""
    commit = RELEASE_COMMITS[request.cls.version]
    archive = subprocess.run(["git", "archive", commit], cwd=HERE.parent.parent, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {commit}: clone the repository, or run `git fetch --unshallow`")
    directory = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=directory, check=True)
    return directory


@pytest.fixture(scope="class")
def receiver():
    """A webhook receiver that records each request's body and headers in `messages`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="class")
def install(request, release_code, receiver, new_database_url):
    """The running `stack` of the current code, and `before`: the report of the release's fill script."""
    with RedisServer() as redis:
        stack = Stack(DATABASE_URL=new_database_url(), REDIS_URL=redis.url, BANZUKE_PRIVATE_WEBHOOKS=1)
        try:
            release_environment = {
                "PYTHONPATH": str(release_code),
                "DJANGO_SETTINGS_MODULE": "leaderboard_site.settings",
            }
            fill_result = subprocess.run(
                [
                    sys.executable,
                    HERE / f"fill_{request.cls.version.replace('.', '_')}.py",
                    f"http://127.0.0.1:{receiver.server_port}/",
                ],
                env=stack.environment | release_environment,
                cwd=stack.directory,
                capture_output=True,
                encoding="utf-8",
                timeout=300,
            )
            assert fill_result.returncode == 0, fill_result.stderr[-3000:]
            before = json.loads(fill_result.stdout)
            assert Path(before["code"]).is_relative_to(release_code)
            assert before["empty_tables"] == request.cls.empty_tables, ", ".join(before["empty_tables"])
            assert any(redis.client.type(key) == b"zset" for key in redis.client.keys("banzuke:*"))
            assert not receiver.messages
            yield SimpleNamespace(stack=stack.start(), before=before)
        finally:
            stack.close()
