import pytest

from tests.servers import Stack


@pytest.fixture
def sqlite_only(pytestconfig):
    """Skips the test under --postgres, for slow tests that do not depend on the database engine."""
    if pytestconfig.option.postgres:
        pytest.skip("runs on SQLite only")


@pytest.fixture
def new_stack():
    """Returns a factory of Stacks, which are not started, and are closed at teardown."""
    stacks = []

    def create_stack(*arguments, **environment):
        stacks.append(Stack(*arguments, **environment))
        return stacks[-1]

    yield create_stack
    for stack in stacks:
        stack.close()
