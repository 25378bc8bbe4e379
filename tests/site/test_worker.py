"""A real worker and beat, on this process's database and Redis."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from celery import current_app
from kombu.utils.imports import symbol_by_name

import rankings
from rankings.engine.redis import job_leases, limits
from rankings.engine.sync import job_queue
from rankings.features.webhooks.service import create_webhook, send_test_event
from rankings.jobs.schedule import JOBS
from tests.faults.outages import exhaust_memory
from tests.servers import find_free_port, wait_until
from tests.site.peers import Receiver, Relay


@pytest.fixture
def start_jobs(engine, new_stack, settings):
    settings.PRIVATE_WEBHOOKS = True
    install_environment = {name: os.environ.get(name) for name in ("BANZUKE_HOME", "DATABASE_URL", "REDIS_URL")}

    def start_stack(**environment):
        stack = new_stack(
            "--role", "worker", "--role", "beat", BANZUKE_PRIVATE_WEBHOOKS=1, **install_environment | environment
        )
        stack.spawn_process()
        return stack

    return start_stack


def wait_for_ticks(count, seconds=60):
    tick_times = {None, job_leases.get_last_tick()}
    expected_count = len(tick_times) + count
    wait_until(lambda: tick_times.add(job_leases.get_last_tick()) or len(tick_times) >= expected_count, seconds)


@pytest.mark.slow
@pytest.mark.usefixtures("sqlite_only")
def test_a_worker_that_starts_on_a_full_redis_trims_finalizes_and_delivers(api, start_jobs, redis_server):
    board = api.create_board(periods=["all"], keep_top=1, tiers=[{"name": "gold", "top": 1}])
    start = datetime.now(UTC) - timedelta(hours=5)
    with time_machine.travel(start + timedelta(minutes=1)):
        period = api.create_season(board, start.isoformat(), (start + timedelta(hours=1)).isoformat())
        board.record_plays([(f"p{number}", number) for number in range(300)])
    [order_key] = redis_server.client.keys("banzuke:*:order:all*")
    with Receiver() as receiver, exhaust_memory(redis_server):
        create_webhook({"url": receiver.url, "events": ["awards.finalized"]})
        assert board.record_play("late", 0)["pending"]
        stack = start_jobs()
        wait_until(lambda: redis_server.client.zcard(order_key) == 101)
        wait_until(lambda: receiver.events == ["awards.finalized"])
        assert board.get("/awards", period=period)["awards"][0]["player"] == "p299"
        wait_for_ticks(1)
    assert "Traceback" not in stack.log


@pytest.mark.slow
@pytest.mark.usefixtures("sqlite_only")
def test_ticks_continue_despite_slow_webhooks_a_celery_variable_and_dropped_connections(start_jobs, redis_server):
    with Receiver() as receiver, Relay(redis_server.port) as relay:
        receiver.may_respond.clear()
        for _ in range(20):
            send_test_event(create_webhook({"url": receiver.url, "events": ["period.ended"]}))
        unreachable_url = f"redis://127.0.0.1:{find_free_port()}"
        stack = start_jobs(REDIS_URL=f"redis://127.0.0.1:{relay.port}/0", CELERY_BROKER_URL=unreachable_url)
        wait_until(lambda: len(receiver.events) == 4)
        wait_for_ticks(1)
        assert len(receiver.events) == 4
        receiver.may_respond.set()
        wait_until(lambda: len(receiver.events) == 20)

        relay.drop_connections()
        wait_for_ticks(2, seconds=40)  # With Celery's defaults, the worker would detect this after 51 s.
        assert stack.stop() == 0
    assert "Traceback" not in stack.log
    assert "cannot schedule" not in stack.log


class VirtualOutage:
    """A Redis outage on a virtual clock: `sleep` advances the clock, and restarts Redis after DURATION_SECONDS."""

    # Celery's own backoff retries after 90 s, and next after 110 s.
    DURATION_SECONDS = 95

    def __init__(self, server, traveller):
        self.server, self.traveller = server, traveller
        self.seconds_since_restart = -self.DURATION_SECONDS

    def sleep(self, seconds):
        self.traveller.shift(seconds)
        self.seconds_since_restart += seconds
        assert self.seconds_since_restart <= 10, "The broker is still unused 10 s after Redis restarted."
        if self.seconds_since_restart >= 0 and not self.server.running:
            self.server.start()


@pytest.fixture
def outage(engine, redis_server, monkeypatch):
    redis_server.kill()
    with time_machine.travel(datetime.now(UTC), tick=False) as traveller:
        outage = VirtualOutage(redis_server, traveller)
        monkeypatch.setattr("kombu.utils.functional.sleep", outage.sleep)
        yield outage
    if not redis_server.running:
        redis_server.start()


def test_worker_reconnects_within_10_seconds_of_a_redis_restart(outage):
    consumer_class = symbol_by_name(current_app.conf.worker_consumer)
    # The constructor needs a whole worker, and `ensure_connected` needs only these attributes.
    consumer = consumer_class.__new__(consumer_class)
    consumer.app, consumer.first_connection_attempt, consumer.broker_connection_retry_attempt = current_app, False, 0
    with consumer.connection_for_read() as connection:
        assert connection.connected and outage.seconds_since_restart >= 0


def test_beat_sends_a_tick_within_10_seconds_of_a_redis_restart(outage, redis_server, settings, tmp_path):
    scheduler_class = symbol_by_name(current_app.conf.beat_scheduler)
    scheduler = scheduler_class(current_app, schedule_filename=str(tmp_path / "schedule"))
    while not (redis_server.running and redis_server.client.llen(settings.CELERY_TASK_DEFAULT_QUEUE)):
        outage.sleep(1)
        scheduler.tick()
    assert list(tmp_path.iterdir()) == []


def test_celery_logs_a_failed_job_and_its_lease_delays_the_retry(engine, caplog):
    assert {job_queue.get_task_name(name) for name in JOBS} <= current_app.tasks.keys()
    result = current_app.tasks["rankings.trim_board"].apply(["no board's id", "token"])
    assert isinstance(result.result, ValueError)
    assert "rankings.trim_board" in caplog.text
    assert job_leases.is_leased("trim_board", "no board's id")


def test_installs_that_share_a_redis_share_no_limit_lease_or_tick(engine, settings):
    for settings.REDIS_PREFIX in ("banzuke-one", "banzuke-two"):
        assert job_leases.get_last_tick() is None
        assert job_leases.acquire_lease("sweep_old_rows", 0, settings.REDIS_PREFIX)
        assert limits.consume_quota("key:1", 1) == 0
        job_leases.record_tick(1)


def test_every_enqueued_job_name_is_registered():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(rankings.__file__).parent.rglob("*.py"))
    job_names = set(re.findall(r'(?:job_queue\.enqueue\w*|is_leased)\(\s*"(\w+)"', source))
    assert job_names
    assert job_names <= JOBS.keys()
