import signal
from collections import Counter
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from rankings.auth.keys import create_key
from rankings.models import Board, Delivery, Webhook
from tests.faults.outages import exhaust_memory, stop_server
from tests.fixtures import Api
from tests.servers import RedisServer, Stack, wait_until


def fetch_samples(client, key):
    """Returns {(sample name, *label values): value}, with the labels in alphabetical order."""
    response = client.get("/metrics", headers={"Authorization": f"Bearer {key}", "Host": "10.0.0.7"})
    families = text_string_to_metric_families(response.raise_for_status().text)
    samples = (sample for family in families for sample in family.samples)
    return Counter({(name, *map(labels.get, sorted(labels))): value for name, labels, value, *_ in samples})


@pytest.fixture
def scrape(http):
    return partial(fetch_samples, http, create_key("prometheus", "read")[1])


def test_metrics_require_an_unrestricted_key(http, api):
    api.create_board()
    restricted_key = create_key("restricted", "admin", Board.objects.all())[1]
    assert http.get("/metrics").status_code == 401
    assert http.get("/metrics", headers={"Authorization": f"Bearer {restricted_key}"}).status_code == 403


def test_requests_and_plays_are_counted_under_a_fixed_set_of_labels(http, api, scrape):
    board = api.create_board()
    before = scrape()
    for score in (1, 1, 2):
        board.send_play("ana", score, id="same")
    board.record_plays([("bo", 1), ("cy", 2)])
    board("BREW", "/plays")
    api("GET", "/made-up")
    http.get("/made-up")
    increase = scrape() - before

    plays = "/api/v1/boards/<str:slug>/plays"
    assert {key[1:]: count for key, count in increase.items() if key[0] == "banzuke_requests_total"} == {
        ("GET", "/metrics", "200"): 1,
        ("POST", plays, "201"): 1,
        ("POST", plays, "200"): 2,
        ("POST", plays, "409"): 1,
        ("other", plays, "405"): 1,
        ("GET", "other", "404"): 2,
    }
    assert increase["banzuke_request_seconds_bucket", "+Inf", "POST", plays] == 4
    assert increase["banzuke_request_seconds_sum", "POST", plays] > 0
    assert (increase["banzuke_plays_total", "accepted"], increase["banzuke_plays_total", "duplicate"]) == (3, 1)


def test_metrics_report_redis_outages_and_journal_lag(api, work, scrape, redis_server):
    board = api.create_board()
    board.record_play("ana", 1)
    assert scrape()["banzuke_tick_age_seconds",] == float("inf")
    work()
    with exhaust_memory(redis_server):
        board.record_play("ana", 1)
        board.record_play("ana", 1)
    before = scrape()
    assert (before["banzuke_redis_up",], before["banzuke_journal_lag_entries",]) == (1, 2)
    assert before["banzuke_tick_age_seconds",] < float("inf")
    with stop_server(redis_server):
        board.list_rows()
        after = scrape()
    assert after["banzuke_redis_up",] == 0
    assert (after - before)["banzuke_sql_fallbacks_total",] == 1


def test_metrics_report_the_webhook_backlog(scrape):
    webhook, hour = Webhook.objects.create(url="http://127.0.0.1/"), timedelta(hours=1)
    for due_at in (timezone.now() - hour, timezone.now() + hour, None):
        Delivery.objects.create(webhook=webhook, due_at=due_at)
    samples = scrape()
    assert samples["banzuke_webhook_backlog",] == 2
    assert 3600 <= samples["banzuke_job_age_seconds", "deliver"] < 7200


@pytest.mark.slow
@pytest.mark.usefixtures("sqlite_only")
def test_counters_sum_all_web_processes_and_survive_their_restart_while_redis_is_down():
    with RedisServer() as redis, Stack("--role=web", workers=2, REDIS_URL=redis.url) as stack:
        api = Api(stack.http, stack.create_key())
        board = api.create_board()
        redis.kill()
        # Either web process may accept each new connection.
        stack.http.headers["Connection"] = "close"
        for _ in range(10):
            board.record_play("ana", 1)

        web_pids = list(stack.list_process_tree())[1:]
        stack.send_signal(signal.SIGKILL, web_pids)
        wait_until(lambda: not stack.list_process_tree().keys() & web_pids and stack.is_ready("/healthz"))
        board.record_play("ana", 1)

        samples, route = fetch_samples(stack.http, api.key), "/api/v1/boards/<str:slug>/plays"
        assert samples["banzuke_plays_total", "accepted"] == 11
        assert samples["banzuke_requests_total", "POST", route, "201"] == 11
        assert samples["banzuke_request_seconds_bucket", "+Inf", "POST", route] == 11
        assert samples["banzuke_redis_up",] == 0
