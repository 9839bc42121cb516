"""Stops a statement from another thread, whichever phase it is in."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from minerule_sql.counting.workers import CancelledError

_RETRY_SECONDS = 0.02


class Cancellation:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._lock = threading.RLock()
        self._in_duckdb = False
        self.stop = bytearray(1)

    def reset(self) -> None:
        self.stop = bytearray(1)

    def interrupt(self) -> None:
        self.stop[0] = 1
        threading.Thread(target=self._insist, args=(self.stop,), daemon=True).start()

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Only steps are interrupted, never the dropping of work tables."""
        self._in_duckdb = True
        try:
            if self.stop[0]:
                raise CancelledError
            yield
        finally:
            with self._lock:
                self._in_duckdb = False

    def _insist(self, stop: bytearray) -> None:
        """DuckDB forgets an interrupt that comes just before its statement starts."""
        while True:
            with self._lock:
                if not self._in_duckdb or stop is not self.stop:
                    return
                self._connection.interrupt()
            time.sleep(_RETRY_SECONDS)
