import argparse
import contextlib
import random
import re
import signal
import sys
import time

from tests.chaos.audit import verify_history, verify_traffic
from tests.chaos.award_clients import AwardClients
from tests.chaos.caller import Caller, InvariantError
from tests.chaos.fault_injection import FaultInjector
from tests.chaos.league_clients import LeagueClients
from tests.chaos.match_clients import MatchClients
from tests.chaos.traffic import Traffic
from tests.servers import PostgresServer, RedisServer, Stack

# A flush repairs any corruption in Redis, so a single final audit would miss most of it.
KILLS_BETWEEN_AUDITS = 10


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description="Kills processes under load, then audits.")
    parser.add_argument("--kills", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--postgres", action="store_true", help="use a throw-away PostgreSQL, and kill it too")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="repeats the order of the faults")
    options = parser.parse_args()
    print(f"Seed {options.seed}, on {'PostgreSQL' if options.postgres else 'SQLite'}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    with contextlib.ExitStack() as servers:
        redis = servers.enter_context(RedisServer())
        postgres = servers.enter_context(PostgresServer()) if options.postgres else None
        database_url = postgres and postgres.create_database()
        stack = servers.enter_context(Stack(workers=2, REDIS_URL=redis.url, DATABASE_URL=database_url))
        try:
            run_chaos(stack, redis, postgres, options)
        except InvariantError as violation:
            sys.exit(f"The end of the log:\n{stack.log[-3000:]}\nBROKEN: {violation}")


def run_chaos(stack, redis, postgres, options):
    started_at = time.monotonic()
    traffic = Traffic(Caller([stack.url], stack.create_key()), options.seed).set_up()
    award_clients, league_clients, match_clients = (
        AwardClients(traffic),
        LeagueClients(traffic, options.kills),
        MatchClients(traffic),
    )
    injector = FaultInjector(stack, redis, postgres, traffic, random.Random(options.seed))
    while (remaining_kills := options.kills - injector.kills.total()) > 0:
        with traffic:
            for _ in range(min(remaining_kills, KILLS_BETWEEN_AUDITS)):
                traffic.wait_for_plays(20)
                time.sleep(injector.random.uniform(0, 2))
                if traffic.failures:
                    break
                injector.inject_fault()
        verify_traffic(traffic)
        verify_history(traffic)
        award_clients.verify_awards()
        league_clients.verify_seasons()
        match_clients.verify_ratings()
        check_servers(stack, postgres)
        summary = f"{traffic.acknowledged:,} plays acknowledged, {len(award_clients.granted):,} awards paid"
        summary += f", {len(match_clients.matches):,} matches rated"
        print(f"{injector.kills.total():4} kills, {summary}: all checks passed", flush=True)
    for fault, count in [*injector.kills.most_common(), *injector.other_fault_counts.most_common()]:
        print(f"{count:4} {fault}")
    counts, seconds = traffic.call.counts, time.monotonic() - started_at
    print(f"{counts['answered']:,} requests answered, {counts['retried']:,} retries, {seconds:.0f} s")


def check_servers(stack, postgres):
    if (verified := stack.run("verify", check=False)).returncode:
        raise InvariantError(f"verify says:\n{verified.stdout[:2000]}{verified.stderr[-2000:]}")
    if postgres and "deadlock detected" in postgres.log:
        raise InvariantError(f"PostgreSQL met a deadlock: {postgres.log.partition('deadlock detected')[2][:2000]}")
    # Responses would not reveal a script error, because reads fall back to SQL.
    if failed := re.search(r".*user_script.*", stack.log):
        raise InvariantError(f"a script failed in Redis: {failed[0]}")
    if traceback := re.search(r".*\nTraceback(.*\n){1,80}", stack.log):
        raise InvariantError(f"the log contains a traceback:\n{traceback[0]}")


if __name__ == "__main__":
    main()
