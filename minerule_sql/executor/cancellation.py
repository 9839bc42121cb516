"""Stops a statement from another thread, whichever phase it is in."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from minerule_sql.counting.workers import CancelledError

_RETRY_SECONDS = 0.02


class Cancellation:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._lock = threading.RLock()
        self._busy: tuple[duckdb.DuckDBPyConnection, ...] = ()
        self.stop = bytearray(1)

    def reset(self) -> None:
        self.stop = bytearray(1)

    def interrupt(self) -> None:
        if not self.stop[0]:
            self.stop[0] = 1
            threading.Thread(target=self._insist, args=(self.stop,), daemon=True).start()

    @contextmanager
    def interruptible(self, cursor: duckdb.DuckDBPyConnection | None = None) -> Iterator[None]:
        """Only steps are interrupted, never the dropping of work tables."""
        earlier = self._busy
        try:
            self._busy = (*earlier, cursor or self._connection)
            if self.stop[0]:
                raise CancelledError
            yield
        except (duckdb.Error, OSError):  # which is how an interrupt comes out of an Arrow stream
            if self.stop[0]:
                raise CancelledError from None
            raise
        finally:
            with self._lock:
                self._busy = earlier

    def _insist(self, stop: bytearray) -> None:
        """DuckDB forgets an interrupt that comes just before its statement starts."""
        while True:
            with self._lock, suppress(duckdb.ConnectionException):
                if not self._busy or stop is not self.stop:
                    return
                for connection in self._busy:
                    connection.interrupt()
            time.sleep(_RETRY_SECONDS)
