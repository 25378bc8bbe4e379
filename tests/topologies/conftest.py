import os

import pytest

from tests.topologies.servers import make_certificate


@pytest.fixture
def certificate(pytestconfig, tmp_path, monkeypatch):
    """Skips the test under --postgres and --cluster, since it starts its own Redis servers and tests only them."""
    if pytestconfig.option.postgres or pytestconfig.option.cluster:
        pytest.skip("runs on SQLite only, with its own Redis servers")
    # redis-py loads all system CA certificates for each connection, which would dominate the tests' time.
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    return make_certificate(tmp_path)
