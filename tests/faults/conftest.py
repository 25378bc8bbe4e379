import pytest

lazy from tests.faults.scenario import Scenario

pytest.register_assert_rewrite("tests.faults.scenario")


@pytest.fixture
def sqlite_only(pytestconfig):
    """Skips the test under --postgres, for tests that do not depend on the database engine."""
    if pytestconfig.option.postgres:
        pytest.skip("runs on SQLite only")


@pytest.fixture
def scenario(api, work, redis_server):
    return Scenario(api, work, redis_server.client)
