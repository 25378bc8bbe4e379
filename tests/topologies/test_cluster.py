"""Redis Cluster, with TLS and passwords throughout. `pytest --cluster` runs the ranking tests on one too."""

from redis.crc import key_slot

from tests.chaos.audit import verify_traffic
from tests.chaos.traffic import Traffic
from tests.servers import Stack
from tests.topologies.checks import assert_log_is_clean, create_admin_caller, wait_for_redis_to_serve
from tests.topologies.servers import RedisCluster, TlsRedisServer


def test_boards_are_sharded_and_survive_slot_migration_and_node_loss(certificate):
    with (
        RedisCluster(certificate) as cluster,
        TlsRedisServer(certificate) as plain,
        Stack(REDIS_URL=plain.url, REDIS_CLUSTER_URLS=cluster.urls) as stack,
    ):
        call = create_admin_caller(stack)
        traffic = Traffic(call).set_up()
        verify_traffic(traffic)
        # Only `points` has teams. It has the merge too.
        [slot] = {key_slot(key) for node in cluster.nodes for key in node.client.keys("banzuke:*teams")}
        source = cluster.find_slot_owner(slot)

        with traffic:
            for _ in cluster.migrate_slot(slot):
                call("POST", "/boards/points/merges/recent/refresh", expect=[202])
                traffic.wait_for_plays(10)
        wait_for_redis_to_serve(stack, call, "points")
        verify_traffic(traffic)
        assert cluster.find_slot_owner(slot) is not source
        stack.run("verify")

        for number in range(40):
            call("POST", "/boards", {"slug": f"spread-{number}"})
            call.list_rows(f"spread-{number}")
        assert all(node.client.keys("banzuke:*:head") for node in cluster.nodes)
        assert not plain.client.keys("banzuke:*")

        source.kill()
        assert not stack.is_ready()
        for number in range(40):
            call("POST", f"/boards/spread-{number}/plays", {"id": "1", "player": "ana", "score": number})
            assert call.list_rows(f"spread-{number}") == {"ana": (1, number, "ana")}
        assert_log_is_clean(stack)
