"""Tests the manual's statements about nginx, PgBouncer, certificates, time zones and locales on real servers."""

import json
import os
import ssl
from importlib.resources import files

import httpx
import pytest
from django.contrib.auth.models import User
from django.db import connection

from rankings.features.webhooks import sending
from rankings.features.webhooks import service as webhooks_service
from tests.servers import Stack, wait_until
from tests.site.peers import Receiver
from tests.site.proxies import Nginx, PgBouncer, make_certificate

INSTALL_VARIABLES = ("BANZUKE_HOME", "DATABASE_URL", "REDIS_URL")


@pytest.fixture(scope="module")
def behind_nginx(pytestconfig, django_db_setup):
    """A web node on this process's database, deployed as the manual says."""
    if pytestconfig.option.postgres:
        pytest.skip("runs on SQLite only")
    environment = {name: os.environ.get(name) for name in INSTALL_VARIABLES}
    with (
        Stack("--role", "web", BANZUKE_TRUSTED_PROXIES="127.0.0.1", BANZUKE_HTTPS=1, **environment) as stack,
        Nginx(stack.port) as nginx,
    ):
        yield nginx


@pytest.fixture
def https_client(behind_nginx, api):
    tls = ssl.create_default_context(cafile=behind_nginx.certificate)
    with httpx.Client(base_url=behind_nginx.url, verify=tls, trust_env=False, timeout=30) as client:
        yield client


def log_in(https_client):
    User.objects.create_superuser("root", password="right")
    https_client.get("/admin/login/")
    form = {"username": "root", "password": "right", "csrfmiddlewaretoken": https_client.cookies["csrftoken"]}
    return https_client.post("/admin/login/", data=form, headers={"Origin": str(https_client.base_url).rstrip("/")})


@pytest.mark.slow
def test_nginx_passes_the_largest_requests(api, https_client):
    path, key = f"/api/v1/boards/{api.create_board().slug}", {"Authorization": f"Bearer {api.key}"}
    players = [f"{number:03}{'山' * 30}" for number in range(1000)]
    plays = [{"id": player, "player": player, "score": 1, "metadata": "x" * 1500} for player in players]
    assert https_client.post(f"{path}/plays", json=plays, headers=key).status_code == 200
    friends = https_client.get(f"{path}/entries", params={"player": players[:200], "limit": 200}, headers=key)
    assert len(friends.json()["entries"]) == 200


@pytest.mark.slow
def test_nginx_does_not_buffer_stream_events(api, https_client):
    board = api.create_board(public=True)
    with https_client.stream("GET", f"/api/v1/boards/{board.slug}/stream") as stream:
        assert stream.status_code == 200
        totals = (json.loads(line[5:])["total"] for line in stream.iter_lines() if line.startswith("data:"))
        assert next(totals) == 0
        board.record_play("ana", 1)
        assert next(totals) == 1


@pytest.mark.slow
def test_behind_nginx_login_works_and_a_truncated_export_is_detected(api, https_client, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    assert log_in(https_client).status_code == 302
    board = api.create_board()
    board.record_plays([(f"p{number}", 1) for number in range(10)])
    path = f"/admin/rankings/board/{board.snapshot.id}/download_plays/"
    assert len(https_client.get(path).text.splitlines()) == 11
    with connection.cursor() as cursor:
        cursor.execute("UPDATE rankings_play SET details = 'damaged'")
    with pytest.raises(httpx.RemoteProtocolError):
        https_client.get(path)


@pytest.mark.slow
def test_plays_jobs_and_session_settings_work_through_pgbouncer(postgres_server, new_stack):
    with PgBouncer(postgres_server) as pooler:
        url = postgres_server.create_database().replace(f":{postgres_server.port}/", f":{pooler.port}/")
        stack = new_stack(DATABASE_URL=url).start()
        stack.http.headers["Authorization"] = f"Bearer {stack.create_key()}"
        assert stack.http.post("/api/v1/boards", json={"slug": "b"}).status_code == 201
        for number in range(1, 12):  # enough for statements to be prepared
            play = {"id": str(number), "player": "ana", "score": 1}
            assert stack.http.post("/api/v1/boards/b/plays", json=play).json()["results"][0]["score"] == number
        wait_until(lambda: "banzuke_tick_age_seconds +Inf" not in stack.http.get("/metrics").text)
        script = "from rankings.engine.sql import server; print(*map(server.read_server_settings().get, %s))"
        assert stack.run("shell", "--no-imports", "-c", script % ["jit", "lock_timeout"]).stdout == "off 60000\n"
        stack.run("verify")
    assert "Traceback" not in stack.log


def test_webhooks_trust_only_the_configured_ca_bundle(engine, settings, tmp_path):
    settings.PRIVATE_WEBHOOKS = True
    certificate, key = make_certificate(tmp_path)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    with Receiver(tls) as receiver:
        webhook = webhooks_service.create_webhook({"url": receiver.url, "events": ["period.ended"]})

        def get_delivery_outcome(bundle):
            settings.WEBHOOK_CA_BUNDLE = bundle
            delivery = webhooks_service.send_test_event(webhook)
            sending.deliver_messages(webhook.pk)
            delivery.refresh_from_db()
            return delivery.attempts[-1]["outcome"]

        assert get_delivery_outcome("") == "SSLError"
        assert "REQUESTS_CA_BUNDLE" in get_delivery_outcome(str(tmp_path / "missing.pem"))
        assert get_delivery_outcome(str(certificate)) == "HTTP 204"
    assert receiver.events == ["test"]


@pytest.mark.slow
@pytest.mark.usefixtures("sqlite_only")
def test_host_time_zones_and_an_ascii_locale_have_no_effect(new_stack, tmp_path):
    (tmp_path / "Asia").mkdir()
    (tmp_path / "Asia/Tokyo").write_bytes(files("tzdata.zoneinfo").joinpath("UTC").read_bytes())
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0, "PYTHONWARNDEFAULTENCODING": 1}
    stack = new_stack(PYTHONTZPATH=tmp_path, REQUESTS_CA_BUNDLE="/bundle.pem", **ascii_only)
    script = (
        "import datetime, zoneinfo, rankings.tasks, leaderboard_site.urls; from django.conf import settings;"
        "print(zoneinfo.ZoneInfo('Asia/Tokyo').utcoffset(datetime.datetime(2020, 1, 1)), settings.WEBHOOK_CA_BUNDLE)"
    )
    result = stack.run("shell", "--no-imports", "-c", script)
    assert result.stdout == "9:00:00 /bundle.pem\n"
    assert not [
        line for line in result.stderr.splitlines() if "EncodingWarning" in line and "site-packages" not in line
    ]


@pytest.mark.usefixtures("sqlite_only", "db")
def test_sqlite_flushes_the_drives_cache_at_each_commit():
    with connection.cursor() as cursor:
        assert [cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in ("fullfsync", "synchronous")] == [1, 2]
