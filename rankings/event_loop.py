"""Runs synchronous functions on the event loop, so that the fast path and the threads share one implementation.

Such a function runs in a greenlet. Instead of blocking on Redis or on a commit it calls `wait_for`, and the loop
serves other requests meanwhile. SQL and our blocking Redis code raise SynchronousOnlyOperation there.
"""

from asyncio import Future
from collections.abc import Callable
from typing import Any

from greenlet import getcurrent, greenlet

MAX_IDLE_GREENLETS = 1000


class _Runner(greenlet):
    """A reusable greenlet, since creating one costs more than a rank lookup."""

    result: Any = None

    def run(self, function: Callable[[], Any]) -> None:
        while True:
            self.result = function()
            function = self.parent.switch(None)


_idle_runners: list[_Runner] = []


async def run_on_loop[T](function: Callable[[], T]) -> T:
    """Runs `function`, which may call `wait_for`. Do not cancel the task: other tasks may await the same future."""
    runner = _idle_runners.pop() if _idle_runners else _Runner()
    awaited = runner.switch(function)
    while awaited is not None:
        try:
            outcome = await awaited
        except Exception as error:
            awaited = runner.throw(error)
        else:
            awaited = runner.switch(outcome)
    result, runner.result = runner.result, None
    if len(_idle_runners) < MAX_IDLE_GREENLETS:
        _idle_runners.append(runner)
    return result


def is_on_loop() -> bool:
    """Returns whether the caller runs inside `run_on_loop`."""
    return type(getcurrent()) is _Runner


def wait_for[T](future: Future[T]) -> T:
    """Yields to the event loop until `future` is done, and returns its result or raises its exception."""
    return getcurrent().parent.switch(future)
