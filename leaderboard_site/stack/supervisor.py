"""Starts child processes, restarts them when they exit, and leaves no orphans."""

import contextlib
import logging
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Self

from django.core.management import CommandError

import leaderboard_site
from leaderboard_site.stack.programs import DRAIN_SECONDS, Program

logger = logging.getLogger("leaderboard_site.serve")

# `python -m` imports from the working directory first, so children must not run in the user's.
CODE_DIRECTORY = Path(leaderboard_site.__file__).parent.parent
MIN_UPTIME_SECONDS = 10
MAX_FAILED_STARTS = 5


class Child:
    """Runs one program in its own process group, so that Ctrl-C reaches only the supervisor, which stops it."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.failed_start_count = 0
        self.start_process()

    def start_process(self) -> None:
        # The guard reads a pipe that only this process has open. When this process exits, even by SIGKILL, the guard
        # kills its group.
        self.guard = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        self.process = subprocess.Popen(
            self.program.argv,
            env=os.environ | self.program.environment,
            cwd=CODE_DIRECTORY,
            stdin=subprocess.DEVNULL,
            process_group=self.guard.pid,
        )
        self.started_at = time.monotonic()

    def restart_if_dead(self) -> None:
        status = self.process.poll()
        if status is None:
            return
        self.kill_group()
        # SIGKILL is external, so it does not count as a failed start.
        failed_to_start = status != -signal.SIGKILL and time.monotonic() - self.started_at < MIN_UPTIME_SECONDS
        self.failed_start_count = self.failed_start_count + 1 if failed_to_start else 0
        exit_description = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        if self.failed_start_count >= MAX_FAILED_STARTS:
            raise CommandError(
                f"The {self.program.name} process {exit_description}, and has failed to start "
                f"{self.failed_start_count} times in a row. See {self.program.log or 'its output above'}."
            )
        logger.error("The %s process %s. Starting it again.", self.program.name, exit_description)
        self.start_process()

    def kill_group(self) -> None:
        # The group's id cannot be reused until the guard is reaped.
        if self.guard.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.guard.pid, signal.SIGKILL)
            self.guard.communicate()
        self.process.wait()


class Supervisor:
    def __init__(self) -> None:
        self.children: list[Child] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stops the children gracefully, Redis last. A second interrupt kills them immediately."""
        try:
            self._stop_children([child for child in self.children if child.program.name != "redis"])
            self._stop_children([child for child in self.children if child.program.name == "redis"])
        finally:
            for child in self.children:
                child.kill_group()

    def start_process(self, program: Program) -> None:
        self.children.append(Child(program))

    def poll_children(self, delay_seconds: float) -> None:
        time.sleep(delay_seconds)
        for child in self.children:
            child.restart_if_dead()

    @staticmethod
    def _stop_children(children: list[Child]) -> None:
        deadline = time.monotonic() + DRAIN_SECONDS + 1
        for child in children:
            child.process.terminate()
        for child in children:
            try:
                child.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                logger.warning("The %s process did not stop in time. Killing it.", child.program.name)
                child.kill_group()
