"""nginx and PgBouncer on loopback, in front of servers that the test has started."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.servers import Server

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


def find_program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"needs `.ci/install {name}`")


def make_certificate(directory):
    """Returns the paths of a self-signed certificate for 127.0.0.1, and of its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [find_program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Proxy(Server):
    def is_ready(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


class Nginx(Proxy):
    """Terminates TLS, with the configuration block from docs/operations.md."""

    def __init__(self, upstream_port):
        self.binary = find_program("nginx")
        super().__init__()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, key = make_certificate(self.directory)
        block = MANUAL.read_text(encoding="utf-8").partition("```nginx\n")[2].partition("```")[0]
        assert "127.0.0.1:8000" in block
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        configuration = f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr;
            events {{}}
            http {{
                access_log off;
                {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{self.port} ssl;
                    ssl_certificate {self.certificate}; ssl_certificate_key {key};
                    {block.replace("127.0.0.1:8000", f"127.0.0.1:{upstream_port}")}
                }}
            }}
        """
        (self.directory / "nginx.conf").write_text(configuration, encoding="utf-8")

    def spawn_process(self):
        self._spawn(self.binary, "-p", self.directory, "-c", "nginx.conf", "-e", "stderr")


class PgBouncer(Proxy):
    """Pools by session, and otherwise has its defaults."""

    def __init__(self, postgres):
        self.binary = find_program("pgbouncer")
        super().__init__()
        self.account = postgres.account
        if self.account:
            shutil.chown(self.directory, "postgres")
        (self.directory / "users").write_text('"postgres" ""\n', encoding="utf-8")
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={postgres.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = trust",
            "auth_file = users",
            "pool_mode = session",
        ]
        (self.directory / "pgbouncer.ini").write_text("\n".join(lines) + "\n", encoding="utf-8")

    def spawn_process(self):
        self._spawn(self.binary, "pgbouncer.ini", **self.account)
