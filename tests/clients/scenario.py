"""The shared scenario. Each client has a program in scenarios/ that runs it and prints a transcript.

A program's argument is the prefix of its board slugs. It prints `wait` and reads a line twice: when the server
should
be killed, and when it should be restarted. All programs share that one restart.
"""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from threading import Timer

from tests.clients.docs_examples import build_environment

PROGRAMS = Path(__file__).with_name("scenarios")
TIMEOUT_SECONDS = 90

SERVER_TRANSCRIPT = """\
exact: 76561198000000001 9007199254.740987 9007199254.740987
list: 4
movement: 4 2 ben cy
rank: 1 of 4, a/b é?#% dee ben
unranked: none
friends: ben cy
no friends: 0 of 4
borders: gold 35
team: ben=30 cy=10
batch rejected: out_of_bounds 400 score 1
across: 12 900
league: bronze ben=up
history: 1 gold
awards: gold 500
claim: 500 500 already_claimed
match: ana=1516 ben=1484
match list: 2
record: 3 1 1 1
matches: m3 ben=1 ana=none, m2 ana=1 ben=1, then m1
lost reply: duplicate 7
retry after: 8
not Banzuke: bad_reply
down: unreachable
through the restart: 11
sent again: 1011 1011
"""

DEVICE_TRANSCRIPT = """\
guest: 1 Ana 5
renamed: Anna
name: name_refused
rejected at once: 400, 0 queued
lost reply: queued 1, then 0 with 3
too fast: too_fast
replay: 0 1 254 255
no replay: none
record: held
own token: 4
queued two days ago: no_period, 0 queued, day none, all 1
clock set back: none, 0 queued, day 1, all 2
offline: queued queued queued 3
first launch offline: queued
rejected later: 400
next launch: same player, 0 queued, 35
first launch online: Ben 6
expired token: queued unauthorized, other player 0, new token 6
revoked guest: queued, then a new guest with 9
erased: none none
"""

ENDED_PERIOD = "2020"
# The server has no worker, which would do this within seconds.
SAMPLE_HISTORY = """
from rankings.features.history.sampling import sample_board
from rankings.models import Board
for board in Board.objects.filter(slug__endswith="-prizes"):
    sample_board(board.pk)
"""
BOARDS = {
    "exact": {"decimals": 6},
    "points": {"periods": ["all"], "teams": True, "tiers": [{"name": "gold", "top": 2}]},
    "kills": {"max_score": 50},
    "league": {"league": {"period": "week", "divisions": ["bronze", "silver"], "size": 4, "promote": 1, "demote": 1}},
    "prizes": {"periods": ["year"], "tiers": [{"name": "gold", "top": 1, "reward": {"gems": 500}}]},
    "ladder": {"operator": "rating", "periods": ["all"]},
    "faults": {},
    "game": {"client_plays": {"per_minute": 100}},
    "daily": {"periods": ["day"], "client_plays": {}},
    "mixed": {"periods": ["all", "day"], "client_plays": {}},
    "race": {"operator": "best", "keep_replays": 5, "client_plays": {"max_per_second": 1000}},
    "records": {"operator": "best", "client_plays": {"review_top": 1}},
}


def _create_boards(stack, name):
    for board, fields in BOARDS.items():
        stack.call_api("POST", "/boards", {"slug": f"{name}-{board}", "public": True, **fields})
    win = {"id": "win", "player": f"{name}-winner", "score": 1, "played_at": f"{ENDED_PERIOD}-06-01T00:00:00Z"}
    stack.call_api("POST", f"/boards/{name}-prizes/plays", [win])
    stack.call_api("POST", f"/boards/{name}-prizes/awards/finalize", period=ENDED_PERIOD)
    stack.call_api("POST", f"/boards/{name}-prizes/plays", {"id": "now", "player": "ana", "score": 1})


def run_scenario(stack, gateway, commands, directory, **variables):
    """Runs each of {name: command}, and returns {name: (its lines as a server, its lines as a device)}."""
    for name in commands:
        _create_boards(stack, name)
    stack.run("shell", "--no-imports", "-c", SAMPLE_HISTORY)
    options = {
        "cwd": directory,
        "env": build_environment(stack, GATEWAY_URL=gateway.url, **variables),
        "encoding": "utf-8",
    }
    lines = {name: [] for name in commands}
    with ExitStack() as cleanup:
        programs = {}
        for name, command in commands.items():
            program = subprocess.Popen([*command, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
            programs[name] = cleanup.enter_context(program)
            cleanup.callback(program.kill)
            deadline = Timer(TIMEOUT_SECONDS, program.kill)
            deadline.start()
            cleanup.callback(deadline.cancel)

        for change in (stack.kill, stack.start):
            for name, program in programs.items():
                lines[name] += _read_until_wait(program)
            change()
            for program in programs.values():
                if program.poll() is None:
                    print(file=program.stdin, flush=True)
        for name, program in programs.items():
            lines[name] += program.stdout
            assert program.wait() == 0, f"{name} failed after:\n{''.join(lines[name])}"
    return {
        name: (_extract_transcript(printed, "server "), _extract_transcript(printed, "device "))
        for name, printed in lines.items()
    }


def _read_until_wait(program):
    for line in program.stdout:
        if line == "wait\n":
            return
        yield line


def _extract_transcript(lines, prefix):
    return "".join(line.removeprefix(prefix) for line in lines if line.startswith(prefix))
