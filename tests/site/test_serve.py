"""`banzuke serve`, as real processes. Starting is slow, so each test follows one stack through several events."""

import re
import signal
import socket
import stat

import pytest
import redis

from leaderboard_site.data_directory import get_redis_socket
from leaderboard_site.management.commands import serve
from rankings.features.demo.game import GAME, SANDBOX
from rankings.features.demo.service import GAMES
from rankings.models import Board
from tests.servers import PostgresServer, RedisServer, find_free_port, list_processes, wait_until


def find_pid(stack, command_part):
    return next(pid for pid, command in stack.list_process_tree().items() if command_part in command)


def get_error_line(stack, *arguments):
    result = stack.run(*arguments, check=False)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


def count_command_calls(client, command):
    return client.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)


def test_a_new_install_serves_the_demo_restarts_redis_and_drains(new_stack, new_database_url, tmp_path):
    data_directory = tmp_path / ("too long, for a socket " * 5)
    stack = new_stack("--demo", BANZUKE_HOME=data_directory, DATABASE_URL=new_database_url()).start()
    wait_until(lambda: "Ctrl-C" in stack.log)

    assert stat.S_IMODE(data_directory.stat().st_mode) == 0o700
    assert stack.http.get("/static/admin/css/base.css").status_code == 200
    assert stack.http.get(re.search(r"First admin: +(\S+)", stack.log)[1]).status_code == 200
    assert len(stack.http.get(re.search(r"curl '(\S+)'", stack.log)[1]).json()["entries"]) == 3
    assert "Sumo Sprint" in stack.http.get(re.search(r"Play a game: +(\S+)", stack.log)[1], follow_redirects=True).text
    assert "already in use" in get_error_line(stack, "serve", "--port", stack.port)
    assert "already serving" in get_error_line(stack, "serve", "--port", find_free_port())

    stack.send_signal(signal.SIGKILL, [find_pid(stack, "unixsocket")])
    wait_until(lambda: "The redis process was killed by signal 9" in stack.log and stack.is_ready())
    with redis.Redis(unix_socket_path=str(get_redis_socket(data_directory)), protocol=2) as private_redis:
        assert private_redis.config_get("port") == {"port": "0"}
        wait_until(lambda: count_command_calls(private_redis, "lpush"))

    process_tree = stack.list_process_tree()
    body = b"username=nobody"
    with socket.create_connection(("127.0.0.1", stack.port)) as slow_client:
        slow_client.sendall(
            b"POST /admin/login/ HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nCookie: csrftoken=%s\r\n"
            b"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n" % (b"a" * 32, len(body))
        )
        assert slow_client.recv(100).startswith(b"HTTP/1.1 100")
        stack.process.terminate()
        wait_until(lambda: not stack.is_ready("/healthz"))
        slow_client.sendall(body)
        assert slow_client.recv(100).startswith(b"HTTP/1.1 403")
    assert stack.process.wait(60) == 0
    assert not process_tree.keys() & list_processes().keys()
    assert "Traceback" not in stack.log


def test_roles_survive_a_redis_outage_and_leave_no_orphans(new_stack, new_database_url):
    with RedisServer(requirepass="hunter2-hunter2") as server:
        server.stop()
        web = new_stack("--role", "web", REDIS_URL=server.url, DATABASE_URL=new_database_url())
        jobs = new_stack("--role", "worker", "--role", "beat", **web.environment)
        web.spawn_process()
        jobs.spawn_process()
        wait_until(lambda: web.is_ready("/healthz") and "Background jobs wait for Redis" in jobs.log)
        assert web.http.get("/readyz").json() == {"sql": True, "redis": False}
        assert "banzuke.W001" in web.log
        assert not any("celery" in command for command in web.list_process_tree().values())
        assert not jobs.is_ready("/healthz")

        server.start()
        wait_until(web.is_ready)
        wait_until(lambda: count_command_calls(server.client, "brpop"))
        server.client.flushall()
        server.client.config_resetstat()
        # Beat has published a tick, and the worker has consumed it.
        wait_until(lambda: count_command_calls(server.client, "lpush") and not server.client.keys("banzuke-*:tasks"))

        process_tree = web.list_process_tree() | jobs.list_process_tree()
        web.process.send_signal(signal.SIGINT)
        jobs.process.kill()
        assert web.process.wait(60) == 0
        wait_until(lambda: not process_tree.keys() & list_processes().keys())
        assert "hunter2" not in web.log + jobs.log
        assert "Traceback" not in web.log + jobs.log


@pytest.mark.usefixtures("postgres_server")
def test_a_database_outage_is_a_503_until_it_ends(new_stack, redis_server):
    with PostgresServer(fsync="off") as postgres:
        url = postgres.create_database()
        stack = new_stack("--role", "web", DATABASE_URL=url, REDIS_URL=redis_server.url).start()
        assert "Set `fsync = on`" in wait_until(lambda: "Ctrl-C" in stack.log and stack.log)

        def get_admin_page():
            return stack.http.get("/admin/", headers={"Cookie": f"sessionid={'a' * 32}"})

        postgres.stop()
        reply = get_admin_page()
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
        assert stack.is_ready("/healthz")
        assert get_error_line(stack, "clearsessions").startswith("The database is unavailable")

        postgres.start()
        wait_until(lambda: get_admin_page().status_code == 302)


@pytest.mark.usefixtures("sqlite_only")
def test_without_redis_the_error_names_the_package_to_install(new_stack):
    stack = new_stack(PATH="/nowhere")
    assert "apt-get install redis-server" in get_error_line(stack, "serve", "--port", stack.port)


@pytest.mark.slow
def test_deleted_demo_boards_stay_deleted(api, monkeypatch):
    monkeypatch.setattr(serve, "run_demo_loop", lambda: None)
    serve.start_demo()
    for slug in [*GAMES, GAME["slug"], SANDBOX["slug"]]:
        api("DELETE", f"/boards/{slug}").expect_status(204)
    serve.start_demo()
    assert not Board.objects.exists()


@pytest.mark.usefixtures("sqlite_only")
def test_two_installs_that_start_concurrently_do_not_share_a_port(new_stack):
    stacks = [new_stack(), new_stack()]
    stacks[1].port = stacks[0].port
    for stack in stacks:
        stack.spawn_process()
    wait_until(lambda: all("Ctrl-C" in stack.log or not stack.running for stack in stacks))
    [failed_stack] = [stack for stack in stacks if not stack.running]
    assert failed_stack.process.returncode == 1 and "already in use" in failed_stack.log
    assert stacks[0].is_ready("/healthz")
