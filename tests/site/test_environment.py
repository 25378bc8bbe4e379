import re
import ssl
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import get_commands
from kombu import Connection

from leaderboard_site import environment
from leaderboard_site.cli import OUR_APPS
from leaderboard_site.logs import redact_secrets

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("read", "value"),
    [
        (environment.get_flag, "maybe"),
        (lambda name: environment.get_integer(name, 1), "-1"),
        (environment.get_networks, "10.0.0.1/8"),
        (environment.get_database, "mysql://me:secret@localhost/db"),
        (environment.get_database, "postgresql://me:secret@localhost"),
        (environment.get_redis_url, "localhost:6379"),
        (environment.get_redis_url, "redis://:secret#1@localhost"),
    ],
)
def test_a_bad_value_names_its_variable_and_no_password(monkeypatch, read, value):
    monkeypatch.setenv("SOME_NAME", value)
    with pytest.raises(ImproperlyConfigured, match="SOME_NAME") as raised:
        read("SOME_NAME")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rediss://:p@ss@cache:6379/0", "rediss://:***@cache:6379/0"),
        ("GET /boards/a/?view=abc-1&period=all", "GET /boards/a/?view=***&period=all"),
        ("'Authorization': 'Bearer abc.def'", "'Authorization': 'Bearer ***'"),
        ("http://127.0.0.1:8000/players/a@b", "http://127.0.0.1:8000/players/a@b"),
    ],
)
def test_secrets_are_redacted(text, expected):
    assert redact_secrets(text) == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://:p%40ss@cache/3", {"hostname": "cache", "password": "p@ss", "virtual_host": "3"}),
        ("redis://cache?db=3&password=p%2Fss", {"password": "p/ss", "virtual_host": "3"}),
        ("rediss://cache", {"ssl": {"ssl_cert_reqs": ssl.CERT_REQUIRED}}),
    ],
)
def test_the_broker_is_the_same_redis_and_checks_certificates(url, expected):
    broker = Connection(environment.to_broker_url(url))
    assert {name: getattr(broker, name) for name in expected} == expected


def test_every_variable_is_documented():
    variables = set(re.findall(r'"(BANZUKE_\w+|[A-Z]+_URL)"', (ROOT / "leaderboard_site/settings.py").read_text()))
    documented = set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/operations.md").read_text(), re.MULTILINE))
    assert "REDIS_URL" in variables
    assert variables - documented == set()


def test_every_command_is_documented():
    our_commands = {name for name, app in get_commands().items() if app in OUR_APPS}
    table = (ROOT / "docs/operations.md").read_text().partition("## Commands")[2].partition("## Settings")[0]
    assert "verify" in our_commands
    assert our_commands - set(re.findall(r"`(\w+)", table)) == set()
