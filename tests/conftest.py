import pytest
from django.conf import settings

from tests.isolation import POSTGRES, REDIS

pytest_plugins = ["tests.fixtures", "tests.browser", "tests.clock", "tests.admin_client", "tests.page_client"]


def pytest_configure():
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """The run's database is already a throw-away. Under its own name, subprocesses find it from the environment."""
    database = settings.DATABASES["default"]
    database.setdefault("TEST", {})["NAME"] = database["NAME"]


@pytest.fixture(scope="session")
def django_db_keepdb():
    return True


@pytest.fixture(scope="session")
def redis_server(pytestconfig):
    """The Redis that this process's settings name. A test that stops it must start it again."""
    return pytestconfig.stash[REDIS]


@pytest.fixture(scope="session")
def postgres_server(pytestconfig):
    """The PostgreSQL of a --postgres run. Elsewhere the test is skipped."""
    if POSTGRES not in pytestconfig.stash:
        pytest.skip("needs --postgres")
    return pytestconfig.stash[POSTGRES]


@pytest.fixture(scope="session")
def new_database_url(pytestconfig):
    """Makes a DATABASE_URL for a `Stack`, of the kind that this run tests: None stands for SQLite."""
    postgres = pytestconfig.stash.get(POSTGRES, None)
    return lambda: postgres and postgres.create_database()
