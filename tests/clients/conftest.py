import subprocess

import pytest

from tests.clients.docs_examples import CLIENTS
from tests.clients.gateway import Gateway
from tests.servers import RedisServer, Stack


@pytest.fixture(scope="package")
def stack(new_database_url):
    """One server for all of these tests. `stack.call_api` calls it with `stack.key`, an admin key."""
    with RedisServer() as redis, Stack("--role", "web", REDIS_URL=redis.url, DATABASE_URL=new_database_url()) as stack:
        script = (
            "from django.core.management import call_command; from rankings.features.demo import game; "
            "game.create_game_boards(); call_command('create_key', 'tests', '--scope', 'admin')"
        )
        stack.key = stack.run("shell", "--no-imports", "-c", script).stdout.strip()

        def call_api(method, path, body=None, **query):
            headers = {"Authorization": f"Bearer {stack.key}"}
            reply = stack.http.request(method, f"/api/v1{path}", json=body, params=query, headers=headers)
            assert reply.is_success, reply.text
            return reply.content and reply.json()

        stack.call_api = call_api
        yield stack


@pytest.fixture(scope="package")
def gateway(stack):
    with Gateway(stack.url) as gateway:
        yield gateway


@pytest.fixture(scope="package")
def node_project(tmp_path_factory):
    """A directory outside the checkout, with the JavaScript client installed from its package."""
    directory = tmp_path_factory.mktemp("node")
    (directory / "package.json").write_text('{"type": "module"}')
    npm = ["npm", "--offline", "--no-audit", "--no-update-notifier"]
    subprocess.run([*npm, "pack", CLIENTS / "javascript"], cwd=directory, check=True)
    subprocess.run([*npm, "install", *directory.glob("*.tgz")], cwd=directory, check=True)
    return directory
