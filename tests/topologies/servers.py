"""A Redis Cluster, and a primary with a replica and a Sentinel, on loopback."""

import contextlib
import subprocess
from urllib.parse import quote

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from tests.servers import RedisServer, find_free_port, wait_until

PASSWORD = "s3cret/p@ss"


def make_certificate(directory):
    """Writes a self-signed certificate for 127.0.0.1 and its key to one file, and returns the path."""
    path = directory / "loopback.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=loopback"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names, "-keyout", path, "-out", path], check=True, capture_output=True)
    return path


class TlsRedisServer(RedisServer):
    """Requires TLS and PASSWORD."""

    def __init__(self, certificate, **options):
        files = dict.fromkeys(["tls_cert_file", "tls_key_file", "tls_ca_cert_file"], certificate)
        super().__init__(**options)
        self.options |= {"port": 0, "tls_port": self.port, "tls_auth_clients": "no", "tls_replication": "yes", **files}
        self.options |= {"requirepass": PASSWORD, "masterauth": PASSWORD}
        self.certificate = certificate
        self.url = self.build_url(f"127.0.0.1:{self.port}")
        self.client = redis.Redis.from_url(self.url, protocol=2)

    def build_url(self, host):
        return f"rediss://:{quote(PASSWORD, safe='')}@{host}/0?ssl_ca_certs={self.certificate}"


class Sentinel(TlsRedisServer):
    NAME = "Rankings"

    def __init__(self, primary):
        super().__init__(primary.certificate)
        lines = [
            f"sentinel monitor {self.NAME} 127.0.0.1 {primary.port} 1",
            f"sentinel auth-pass {self.NAME} {PASSWORD}",
            f"sentinel down-after-milliseconds {self.NAME} 2000",
            f"sentinel failover-timeout {self.NAME} 3000",
            *(f'{name.replace("_", "-")} "{value}"' for name, value in self.options.items() if name != "save"),
        ]
        (self.directory / "sentinel.conf").write_text("\n".join(lines))
        self.environment = {
            "REDIS_URL": primary.build_url(self.NAME),
            # Nothing listens on the first address.
            "REDIS_SENTINELS": f"127.0.0.1:{find_free_port()},127.0.0.1:{self.port}",
            "REDIS_SENTINEL_PASSWORD": PASSWORD,
        }

    def spawn_process(self):
        self._spawn(self.binary, "sentinel.conf", "--sentinel")

    def has_replica(self):
        return any(replica.get("master-link-status") == "ok" for replica in self.client.sentinel_slaves(self.NAME))

    def get_primary_port(self):
        return int(self.client.sentinel_master(self.NAME)["port"])


@contextlib.contextmanager
def start_sentinel_group(certificate):
    """Yields the Sentinel, the primary and the replica."""
    with TlsRedisServer(certificate, repl_diskless_sync_delay=0) as primary, TlsRedisServer(certificate) as replica:
        replica.client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: replica.client.info()["master_link_status"] == "up")
        with Sentinel(primary) as sentinel:
            wait_until(sentinel.has_replica)
            yield sentinel, primary, replica


class RedisCluster(contextlib.ExitStack):
    """Three primaries. With `certificate`, they require TLS and PASSWORD."""

    def __init__(self, certificate=None):
        super().__init__()
        self.certificate = certificate

    def __enter__(self):
        try:
            self.nodes = [self.enter_context(self._create_node()) for _ in range(3)]
            self._join_nodes()
        except BaseException:
            self.close()
            raise
        self.urls = ",".join(node.url for node in self.nodes)
        return self

    def _create_node(self):
        options = {"cluster_enabled": "yes", "cluster_port": find_free_port(), "cluster_require_full_coverage": "no"}
        return (
            TlsRedisServer(self.certificate, tls_cluster="yes", **options)
            if self.certificate
            else RedisServer(**options)
        )

    def _join_nodes(self):
        for number, node in enumerate(self.nodes):
            first, end = (REDIS_CLUSTER_HASH_SLOTS * part // len(self.nodes) for part in (number, number + 1))
            run_cluster_command(node, "ADDSLOTSRANGE", first, end - 1)
            run_cluster_command(node, "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.nodes):
            for other in self.nodes[:number]:
                run_cluster_command(node, "MEET", "127.0.0.1", other.port, other.options["cluster_port"])
        ready = [b"cluster_state:ok", b"cluster_slots_ok:%d" % REDIS_CLUSTER_HASH_SLOTS]
        wait_until(lambda: all(line in run_cluster_command(node, "INFO") for node in self.nodes for line in ready))

    def find_slot_owner(self, slot):
        return next(node for node in self.nodes if run_cluster_command(node, "COUNTKEYSINSLOT", slot))

    def migrate_slot(self, slot):
        """Moves a slot to another node as `redis-cli --cluster reshard` does, and yields after each step."""
        source = self.find_slot_owner(slot)
        target = self.nodes[self.nodes.index(source) - 1]
        run_cluster_command(target, "SETSLOT", slot, "IMPORTING", run_cluster_command(source, "MYID"))
        run_cluster_command(source, "SETSLOT", slot, "MIGRATING", run_cluster_command(target, "MYID"))
        yield
        password = source.options.get("requirepass")
        while keys := run_cluster_command(source, "GETKEYSINSLOT", slot, 5):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 5000, auth=password)
            yield
        for node in (target, source):
            run_cluster_command(node, "SETSLOT", slot, "NODE", run_cluster_command(target, "MYID"))
        yield


def run_cluster_command(node, *arguments):
    return node.client.execute_command("CLUSTER", *arguments)
