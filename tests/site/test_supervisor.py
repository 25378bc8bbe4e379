import pytest
from django.core.management import CommandError

from leaderboard_site.stack.programs import Program
from leaderboard_site.stack.supervisor import Supervisor
from tests.servers import list_processes, wait_until


def test_repeated_failed_starts_stop_all_children():
    with pytest.raises(CommandError, match="The beat process exited with status 3"), Supervisor() as supervisor:
        supervisor.start_process(Program("web", ["sleep", "60"]))
        supervisor.start_process(Program("beat", ["sh", "-c", "exit 3"]))
        wait_until(lambda: supervisor.poll_children(0))
    assert supervisor.children[0].process.pid not in list_processes()


def test_descendants_of_a_dead_child_are_killed(tmp_path):
    pids = tmp_path / "pids"
    pids.touch()
    with Supervisor() as supervisor:
        supervisor.start_process(Program("web", ["sh", "-c", 'sleep 60 & echo $! >> "$0"; wait', str(pids)]))
        orphan = int(wait_until(pids.read_text))
        supervisor.children[0].process.kill()
        wait_until(lambda: supervisor.poll_children(0) or len(pids.read_text().split()) == 2)
        wait_until(lambda: orphan not in list_processes())
        assert int(pids.read_text().split()[1]) in list_processes()
