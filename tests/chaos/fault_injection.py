"""Fault injection. Each fault returns once any server that it stopped has restarted."""

import json
import signal
import subprocess
import time
from collections import Counter

from tests.chaos.caller import InvariantError
from tests.servers import list_processes, wait_until

# More rows than an import commits in its first transaction.
IMPORT_ROWS = 3000


class FaultInjector:
    def __init__(self, stack, redis, postgres, traffic, random):
        self.stack, self.redis, self.postgres, self.traffic, self.random = stack, redis, postgres, traffic, random
        self.kills, self.other_fault_counts = Counter(), Counter()
        self._kills = {
            "a web worker": lambda: self._kill_random_process(self._find_web_worker_pids),
            "the Celery worker": lambda: self._kill_random_process(lambda: self._find_child_pids("celery worker")),
            "beat": lambda: self._kill_random_process(lambda: self._find_child_pids("celery beat")),
            "all of serve": lambda: self._restart_server(stack),
            "Redis, back empty": self._restart_redis_empty,
            "Redis, back on an old snapshot": self._restore_redis_snapshot,
            "an import": self._kill_import,
        }
        if postgres:
            self._kills["PostgreSQL"] = lambda: self._restart_server(postgres)
        self._cache_faults = {
            "FLUSHALL": redis.client.flushall,
            "SCRIPT FLUSH": redis.client.script_flush,
            "a key deleted": self._delete_random_key,
        }

    def inject_fault(self):
        if self.random.random() < 0.3:
            self._inject_random_fault(self._cache_faults, self.other_fault_counts)
            self._sleep_randomly(0.3)
        return self._inject_random_fault(self._kills, self.kills)

    def _inject_random_fault(self, faults, counts):
        name = self.random.choice(list(faults))
        faults[name]()
        counts[name] += 1
        return name

    def _sleep_randomly(self, max_seconds):
        time.sleep(self.random.uniform(0, max_seconds))

    def _find_child_pids(self, command_part):
        return [pid for pid, command in self.stack.list_process_tree().items() if f".{command_part}" in command]

    def _find_web_worker_pids(self):
        process_tree, table = self.stack.list_process_tree(), list_processes()
        parents = {pid: table[pid][0] for pid in process_tree if pid in table}
        return [
            pid
            for pid, parent in parents.items()
            if "granian_server" in process_tree.get(parent, "") and "resource_tracker" not in process_tree[pid]
        ]

    def _kill_random_process(self, find_pids):
        pid = self.random.choice(wait_until(find_pids))
        self.stack.send_signal(signal.SIGKILL, [pid])

    def _restart_server(self, server):
        server.kill()
        self._sleep_randomly(1)
        server.start()

    def _restart_redis_empty(self):
        (self.redis.directory / "dump.rdb").unlink(missing_ok=True)
        self._restart_server(self.redis)

    def _restore_redis_snapshot(self):
        self.redis.client.save()
        self._sleep_randomly(2)
        self._restart_server(self.redis)

    def _kill_import(self):
        """Kills `import_plays` once its first rows are committed, and reruns it."""
        stack, traffic = self.stack, self.traffic
        first = f"importer-{traffic.acknowledged}"
        plays = [traffic.build_play("points", first), *(traffic.build_play("points") for _ in range(IMPORT_ROWS))]
        path = stack.directory / f"{first}.jsonl"
        path.write_text("\n".join(map(json.dumps, plays)))
        arguments = ["import_plays", "points", path]

        def has_begun():
            return traffic.call("GET", "/boards/points/plays", player=first).json()["plays"]

        with subprocess.Popen([*stack.command, *arguments], env=stack.environment, stdout=subprocess.DEVNULL) as run:
            try:
                wait_until(lambda: run.poll() or has_begun())
            finally:
                run.kill()
        if run.returncode > 0:
            raise InvariantError(f"import_plays exited with {run.returncode} before it was killed")
        rerun = stack.run(*arguments)
        self.other_fault_counts["imports that the kill had left unfinished"] += "Nothing changed" not in rerun.stdout
        traffic.plays["points"] += plays

    def _delete_random_key(self):
        if keys := sorted(self.redis.client.keys("banzuke:{*")):
            self.redis.client.unlink(self.random.choice(keys))
