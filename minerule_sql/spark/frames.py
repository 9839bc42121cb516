"""Data that is spread over machines, as the rest of the package sees it. It imports no pyspark."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import pyarrow as pa

# Turns one piece's values into others. It is pickled, and may run more than once.
Work = Callable[[Iterator[Any]], Iterable[Any]]


class Pieces(Protocol):
    """Lazy, immutable pieces of values. What a method holds on the cluster lasts for `scope`."""

    @property
    def count(self) -> int: ...

    def map(self, work: Work, scope: ExitStack) -> Pieces: ...

    def shuffle(self, count: int) -> Pieces:
        """Takes (number, value), and moves each to the piece with that number."""

    def persist(self, scope: ExitStack) -> Pieces: ...

    def reduce(self, merge: Callable[[Any, Any], Any]) -> Any:
        """Runs one job. Each value is merged exactly once, in any order."""


class Frame(ABC):
    @property
    @abstractmethod
    def schema(self) -> pa.Schema: ...

    @property
    def collated(self) -> set[str]:
        """The columns with a collation, which Arrow does not carry."""
        return set()

    @abstractmethod
    def read(self, columns: list[str]) -> Pieces:
        """At least one piece, whose values are Arrow IPC streams."""

    @abstractmethod
    def shard_count(self, pieces: int) -> int: ...

    @abstractmethod
    def stoppable(self, stop: bytearray) -> AbstractContextManager[None]:
        """Within it, jobs end in CancelledError once the byte is set."""
