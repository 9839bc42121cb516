"""Stops a statement from another thread, whichever phase it is in."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from minerule_sql.workers import CancelledError

_RETRY_SECONDS = 0.02


class Cancellation:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._lock = threading.RLock()
        self._busy: tuple[duckdb.DuckDBPyConnection, ...] = ()
        self._insisting: threading.Thread | None = None
        self._idle = threading.Event()
        self.stop = bytearray(1)

    def reset(self) -> None:
        self.stop = bytearray(1)

    def interrupt(self) -> None:
        with self._lock:
            self.stop[0] = 1
            if self._busy and not self._insisting:
                self._idle.clear()
                self._insisting = threading.Thread(target=self._insist, daemon=True)
                self._insisting.start()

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
                finished = None if earlier else self._insisting
                if finished:
                    self._insisting = None
                    self._idle.set()
            if finished:  # it holds the connection, and so must not outlive the statement
                finished.join()

    def _insist(self) -> None:
        """DuckDB forgets an interrupt that comes just before its statement starts."""
        while True:
            with self._lock, suppress(duckdb.ConnectionException):
                if not self._busy or not self.stop[0]:
                    return
                for connection in self._busy:
                    connection.interrupt()
            self._idle.wait(_RETRY_SECONDS)
