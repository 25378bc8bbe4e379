"""Two web nodes on one PostgreSQL and one Redis."""

import time

import pytest

from tests.chaos.caller import Caller
from tests.servers import RedisServer, Stack
from tests.topologies.checks import fetch_metric_sums

MAX_REVOCATION_SECONDS = 2
REVOKE_SCRIPT = "from django.utils.timezone import now; ApiKey.objects.filter(scope='read').update(revoked_at=now())"


@pytest.fixture(scope="module")
def nodes(postgres_server):
    with RedisServer() as redis:
        shared = {"DATABASE_URL": postgres_server.create_database(), "REDIS_URL": redis.url}
        with Stack("--role", "web", workers=2, **shared) as one, Stack("--role", "web", **shared) as other:
            key = one.create_key()
            yield [(stack, Caller([stack.url], key)) for stack in (one, other)]


def test_a_play_acknowledged_by_one_node_is_read_from_the_other(nodes):
    calls = [call for _, call in nodes]
    calls[0]("POST", "/boards", {"slug": "shared"})
    for number in range(1, 41):
        calls.reverse()
        calls[0]("POST", "/boards/shared/plays", {"id": number, "player": "ana", "score": 1})
        assert calls[1].list_rows("shared") == {"ana": (1, number, "ana")}


def test_revoking_a_key_and_making_a_board_private_reach_both_nodes(nodes):
    (one, admin), _ = nodes
    admin("POST", "/boards", {"slug": "closing", "public": True})
    key_headers = {"Authorization": f"Bearer {one.create_key('read')}"}

    def get_statuses():
        path = "/api/v1/boards/closing/entries"
        return {
            stack.http.get(path, headers=headers).status_code for stack, _ in nodes for headers in (key_headers, {})
        }

    assert get_statuses() == {200}
    admin("PATCH", "/boards/closing", {"public": False})
    one.run("shell", "-c", REVOKE_SCRIPT)
    # docs/guarantees.md promises 2 seconds, so the delay is the condition under test.
    time.sleep(MAX_REVOCATION_SECONDS)
    assert get_statuses() == {401}


def test_a_node_counts_the_plays_of_all_its_workers_and_no_others(nodes):
    (one, call), (other, _) = nodes
    call("POST", "/boards", {"slug": "counted"})
    before = [fetch_metric_sums(stack, call)["banzuke_plays_total"] for stack in (one, other)]
    for number in range(50):
        # Either web process may accept each new connection.
        play = {"id": number, "player": "ana", "score": 1}
        call.http.post(f"{one.url}/api/v1/boards/counted/plays", json=play, headers={"Connection": "close"})
    assert fetch_metric_sums(one, call)["banzuke_plays_total"] == before[0] + 50
    assert fetch_metric_sums(other, call)["banzuke_plays_total"] == before[1]
