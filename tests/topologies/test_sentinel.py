"""Sentinel, with TLS and passwords throughout."""

import time

import pytest

from rankings.engine.redis.topology import LEASE_SECONDS
from tests.chaos.audit import verify_traffic
from tests.chaos.traffic import Traffic
from tests.servers import Stack, wait_until
from tests.topologies.checks import assert_log_is_clean, create_admin_caller, wait_for_redis_to_serve
from tests.topologies.servers import start_sentinel_group


@pytest.fixture
def sentinel_group(certificate):
    with start_sentinel_group(certificate) as servers:
        yield servers


def test_failover_under_load_loses_no_play_and_the_worker_continues(sentinel_group):
    sentinel, primary, replica = sentinel_group
    with Stack(**sentinel.environment) as stack:
        call = create_admin_caller(stack)
        with Traffic(call).set_up() as traffic:
            traffic.wait_for_plays(100)
            primary.kill()
            wait_until(lambda: sentinel.get_primary_port() == replica.port)
            traffic.wait_for_plays(100)
        wait_for_redis_to_serve(stack, call, "points")
        verify_traffic(traffic)  # its merge needs the worker
        assert stack.is_ready()
        stack.run("verify")
        assert_log_is_clean(stack)


def test_a_replaced_primary_that_still_runs_is_not_read(sentinel_group):
    sentinel, primary, replica = sentinel_group
    with Stack("--role", "web", **sentinel.environment) as stack:
        call = create_admin_caller(stack)
        call("POST", "/boards", {"slug": "race"})
        call("POST", "/boards/race/plays", {"id": "1", "player": "ana", "score": 1})
        assert call.list_rows("race") == {"ana": (1, 1, "ana")}

        sentinel.client.sentinel_failover(sentinel.NAME)
        wait_until(lambda: sentinel.get_primary_port() == replica.port)
        # A process may use the old primary until its lease expires. Polling would renew the lease.
        time.sleep(LEASE_SECONDS)
        # A new process, which connects only to the new primary.
        stack.run("shell", "-c", RENAME_SCRIPT)

        primary.client.config_resetstat()
        assert call.list_rows("race") == {"ana": (1, 1, "Ana")}
        wait_for_redis_to_serve(stack, call, "race")
        assert "cmdstat_evalsha" not in primary.client.info("commandstats")


RENAME_SCRIPT = """
from rankings.features.players.service import update_player
from rankings.audit import Moderator
update_player("ana", Moderator("test"), name="Ana")
"""
