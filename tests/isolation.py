"""A pytest plugin that gives each run its own home, Redis and, with --postgres, PostgreSQL.

Django reads its settings before pytest reads conftest.py, so pyproject.toml loads this earlier.
"""

import contextlib
import os
import re
import tempfile

import pytest

from tests.servers import PostgresServer, RedisServer, clean_environment
from tests.topologies.servers import RedisCluster

pytest_plugins = ["tests.emptying"]

REDIS = pytest.StashKey[RedisServer]()
POSTGRES = pytest.StashKey[PostgresServer]()

# Tests that start whole servers or a browser, or that generate many cases, are slow without being marked.
SLOW_FIXTURES = {"chromium", "new_stack", "scenario"}
SLOW_PATHS = (
    "tests/web/api/test_document.py",
    "tests/web/api/test_generated_requests.py",
    "tests/web/api/test_quick_start.py",
    "tests/clients/",
    "tests/engine/test_against_the_model.py",
    "tests/site/server/",
    "tests/site/test_first_admin.py",
    "tests/test_benchmarks.py",
    "tests/topologies/",
    "tests/upgrade/",
)
# CI repeats a test on PostgreSQL if it uses `postgres_server`, or if it is under one of these paths and does not
# match EXCLUDED_PATHS. `make pytest ARGS=--postgres` runs all tests there.
DATABASE_PATHS = (
    "tests/engine/",
    "tests/faults/test_sql_faults.py",
    "tests/features/",
    "tests/upgrade/",
)
EXCLUDED_PATHS = re.compile("admin|browser|page|reading|result_sheets|scorekeeper|against_(a|the)_model")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="run on a throw-away PostgreSQL instead of SQLite")
    parser.addoption("--cluster", action="store_true", help="keep rankings on a throw-away Redis Cluster of three")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes over about 2 s. Leave these out with -m 'not slow'")
    config.addinivalue_line("markers", "database: CI repeats it on PostgreSQL")


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.nodeid.startswith(SLOW_PATHS) or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        path = item.nodeid.partition("::")[0]
        if "postgres_server" in item.fixturenames or (
            path.startswith(DATABASE_PATHS) and not EXCLUDED_PATHS.search(path)
        ):
            item.add_marker(pytest.mark.database)
        if config.option.cluster and "redis_server" in item.fixturenames:
            item.add_marker(pytest.mark.skip("acts on a single Redis"))


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    resources = contextlib.ExitStack()
    early_config.add_cleanup(resources.close)

    for name in os.environ.keys() - clean_environment().keys():
        del os.environ[name]
    os.environ["BANZUKE_HOME"] = resources.enter_context(tempfile.TemporaryDirectory(prefix="banzuke-"))
    early_config.stash[REDIS] = redis = resources.enter_context(RedisServer())
    os.environ["REDIS_URL"] = redis.url
    if early_config.known_args_namespace.cluster:
        os.environ["REDIS_CLUSTER_URLS"] = resources.enter_context(RedisCluster()).urls
    if early_config.known_args_namespace.postgres:
        # Statistics that autovacuum gathers from a few rows, at a moment of its choosing, would change query plans.
        postgres = resources.enter_context(PostgresServer(fsync="off", autovacuum="off"))
        early_config.stash[POSTGRES] = postgres
        os.environ["DATABASE_URL"] = postgres.create_database()
