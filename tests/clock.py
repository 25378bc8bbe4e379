from datetime import UTC, datetime

import pytest
import time_machine

from rankings.engine.redis.connection import execute_command
from rankings.engine.redis.keys import build_install_key
from tests.fixtures import list_redis_keys


class Clock:
    """Runs in 2090, since Redis would immediately expire keys with a past expiry time."""

    def __init__(self, traveller):
        self.traveller = traveller

    def set_time(self, date_time):
        self.traveller.move_to(datetime.fromisoformat(f"2090-{date_time}").replace(tzinfo=UTC))
        # Redis's own clock has not moved, so delete the job leases that would have expired.
        for lease_key in list_redis_keys(build_install_key("job:*")):
            execute_command("DEL", lease_key)


@pytest.fixture
def clock(engine):
    """Starts on a Monday, in 2090-W02."""
    with time_machine.travel(datetime(2090, 1, 9, 12, tzinfo=UTC)) as traveller:
        yield Clock(traveller)
