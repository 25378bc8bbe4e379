from datetime import timedelta
from ipaddress import ip_network

import pytest
import time_machine
from django.contrib.auth.models import User
from django.test import Client

from players.addresses import get_client_address

pytestmark = pytest.mark.django_db


@pytest.fixture
def behind_proxy(settings):
    settings.TRUSTED_PROXIES = [ip_network("127.0.0.1")]


@pytest.fixture
def log_in():
    for name in ("ana", "bo"):
        User.objects.create_superuser(name, password="right")

    def log_in(username, password, address):
        form = {"username": username, "password": password}
        return Client().post("/admin/login/", form, headers={"X-Forwarded-For": address}).status_code

    return log_in


def test_failed_logins_lock_one_username_at_one_address_for_15_minutes(behind_proxy, log_in):
    assert [log_in("ana", "wrong", "192.0.2.1") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert log_in("ana", "right", "192.0.2.1") == 429
    assert log_in("ana", "right", "192.0.2.2") == 302
    assert log_in("bo", "right", "192.0.2.1") == 302
    with time_machine.travel(timedelta(minutes=16)):
        assert log_in("ana", "right", "192.0.2.1") == 302


def test_a_forged_address_does_not_bypass_the_lockout(log_in):
    assert [log_in("ana", "wrong", f"192.0.2.{n}") for n in range(5)][-1] == 429


@pytest.mark.parametrize(("peer", "status"), [("127.0.0.1", 200), ("::ffff:127.0.0.1", 200), ("192.0.2.1", 301)])
def test_only_a_trusted_proxy_can_set_the_https_scheme(behind_proxy, client, settings, peer, status):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/admin/login/", headers={"X-Forwarded-Proto": "https"}, REMOTE_ADDR=peer).status_code == status


@pytest.mark.parametrize(
    ("forwarded", "address"),
    [
        ("192.0.2.1:50000", "192.0.2.1"),
        ("198.51.100.9, 192.0.2.1:1, 127.0.0.1:2", "192.0.2.1"),
        ("[2001:db8::1]:50000", "2001:db8::"),
        ("[2001:db8::1]", "2001:db8::"),
        ("2001:db8::1:80", "2001:db8::"),
        ("[::ffff:192.0.2.1]:80", "192.0.2.1"),
        ("192.0.2.1:port", "127.0.0.1"),
    ],
)
def test_a_forwarded_address_may_have_a_port(behind_proxy, forwarded, address):
    assert get_client_address({"REMOTE_ADDR": "127.0.0.1", "HTTP_X_FORWARDED_FOR": forwarded}) == address


@pytest.mark.parametrize(
    ("peer", "headers", "words"),
    [
        ("192.0.2.1", {"X-Forwarded-Proto": "https"}, "192.0.2.1 is not trusted to say so. Add that address to BANZ"),
        ("127.0.0.1", {}, "Have it set X-Forwarded-Proto"),
        ("127.0.0.1", {"X-Forwarded-Proto": "https", "Origin": "https://testserver:8443"}, "pass the Host header"),
        ("192.0.2.1", {"Origin": "https://example.com", "Sec-Fetch-Site": "cross-site"}, "CSRF verification failed"),
        ("127.0.0.1", {"X-Forwarded-Proto": "https"}, "CSRF verification failed"),
    ],
)
def test_a_csrf_failure_caused_by_the_proxy_names_the_cause(behind_proxy, peer, headers, words):
    headers = {"Host": "testserver", "Origin": "https://testserver", "X-Forwarded-For": "198.51.100.9"} | headers
    reply = Client(enforce_csrf_checks=True).post("/admin/login/", headers=headers, REMOTE_ADDR=peer)
    assert reply.status_code == 403
    assert words in reply.text
