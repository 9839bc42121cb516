"""What work outside DuckDB may use: the connection's threads and memory, until it is cancelled."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_MOST_THREADS = 1024  # only as many start as the connections ask for
T = TypeVar("T")
R = TypeVar("R")


class CancelledError(Exception):
    """The statement was interrupted."""


@cache
def _pool(_process: int) -> "ThreadPoolExecutor":
    """Lasting, since a new thread starts on its parent's core. A forked child needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_THREADS, "minerule")


def _next(queue: deque[T]) -> T | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


@dataclass
class Workers:
    stop: bytearray  # compiled loops poll its one byte
    threads: int = 1
    memory: int = 2**62  # bytes
    spill_folder: str = ""
    report: Callable[[str], None] = lambda _progress: None
    resources: ExitStack = field(default_factory=ExitStack)  # closed when the statement ends

    def check(self) -> None:
        if self.stop[0]:
            raise CancelledError

    def map(self, work: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
        """The caller takes tasks too, so one task costs no hand-over."""
        queue = deque(enumerate(tasks))
        results: dict[int, R] = {}

        def drain() -> None:
            try:
                while not self.stop[0] and (task := _next(queue)):
                    results[task[0]] = work(task[1])
            finally:
                queue.clear()

        helpers = [
            _pool(os.getpid()).submit(drain) for _ in range(min(self.threads, len(queue)) - 1)
        ]
        try:
            drain()
        finally:
            # This waits for the helpers that have started.
            failures = [helper.exception() for helper in helpers if not helper.cancel()]
        for failure in filter(None, failures):
            raise failure
        self.check()  # a stopped loop returns early, with a wrong answer
        return [results[number] for number in range(len(results))]

    def together(self, *tasks: Callable[[], Any]) -> list[Any]:
        """Runs different tasks side by side."""
        return self.map(lambda task: task(), tasks)

    def shares(self, count: int) -> list[range]:
        """The numbers below `count`, dealt out among the threads."""
        return [range(first, count, self.threads) for first in range(min(self.threads, count))]
