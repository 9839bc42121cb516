"""What work outside DuckDB may use: the connection's threads and memory, until it is cancelled."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TypeVar

from minerule_sql.steps import Fetch, Steps

T = TypeVar("T")
R = TypeVar("R")


class CancelledError(Exception):
    """The statement was interrupted."""


@dataclass
class Workers:
    stop: bytearray  # compiled loops poll its one byte
    resources: ExitStack = field(default_factory=ExitStack)  # closed when the statement ends
    threads: int = 1
    memory: int = 0  # bytes
    spill_folder: str = ""

    def read_settings(self) -> Steps[None]:
        memory = "try(parse_formatted_bytes(current_setting('memory_limit')))"
        select = f"SELECT current_setting('threads'), {memory}, current_setting('temp_directory')"
        [(self.threads, limit, self.spill_folder)] = yield Fetch("read the limits", select)
        self.memory = limit or 2**62

    def check(self) -> None:
        if self.stop[0]:
            raise CancelledError

    def map(self, work: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
        """The caller only waits, so that Ctrl-C reaches it. A pool would not survive a fork."""
        from concurrent.futures import ThreadPoolExecutor

        def checked(task: T) -> R:
            self.check()
            return work(task)

        with ThreadPoolExecutor(self.threads) as pool:
            try:
                results = list(pool.map(checked, tasks))
            except KeyboardInterrupt:
                self.stop[0] = 1
                raise
        self.check()  # a stopped loop returns early, with a wrong answer
        return results

    def shares(self, count: int) -> list[range]:
        """The numbers below `count`, dealt out among the threads."""
        return [range(first, count, self.threads) for first in range(min(self.threads, count))]
