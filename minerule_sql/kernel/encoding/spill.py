"""Keeps arrays in memory up to a budget, and in nameless temporary files beyond it."""

import os
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from minerule_sql.kernel.arrays import Array

_FILES = 7  # so that threads seldom wait for the same one


class _Spill:
    def __init__(self, folder: Path) -> None:
        self.file: IO[bytes] = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.lock = threading.Lock()


@dataclass(frozen=True)
class Spilled:
    spill: _Spill
    offset: int
    length: int
    dtype: np.dtype[Any]


Stored = Array | Spilled


class SpillStore:
    def __init__(self, budget: int, spill_folder: str) -> None:
        """`spill_folder` is DuckDB's temp_directory. Where that is empty, nothing may spill."""
        self._room = budget
        self._folder = spill_folder
        self._spills: list[_Spill] = []
        self._puts = 0
        self._lock = threading.Lock()

    def put(self, array: Array) -> Stored:
        with self._lock:
            if array.nbytes <= max(self._room, 0) or not self._folder:
                self._room -= array.nbytes
                return array
            if not self._spills:
                # DuckDB makes and removes its own folder, so use the nearest that is there.
                path = Path(self._folder).absolute()
                folder = next(folder for folder in (path, *path.parents) if folder.is_dir())
                self._spills = [_Spill(folder) for _ in range(_FILES)]
            spill = self._spills[self._puts % _FILES]
            self._puts += 1
        with spill.lock:
            offset = spill.file.seek(0, os.SEEK_END)
            spill.file.write(array.data)
        return Spilled(spill, offset, len(array), array.dtype)

    def get(self, stored: Stored, start: int = 0, stop: int | None = None) -> Array:
        if not isinstance(stored, Spilled):
            return stored[start:stop]
        array = np.empty((stored.length if stop is None else stop) - start, stored.dtype)
        with stored.spill.lock:
            stored.spill.file.seek(stored.offset + int(start) * array.itemsize)
            stored.spill.file.readinto(array.data)  # type: ignore[attr-defined]
        return array

    def close(self) -> None:
        for spill in self._spills:
            spill.file.close()


class Blocks:
    """A number of blocks, each a tuple of arrays, which can be read any number of times."""

    def __init__(self, count: int, spill_store: SpillStore) -> None:
        self.spill_store = spill_store
        self._blocks: list[tuple[Stored, ...]] = [()] * count

    def __len__(self) -> int:
        return len(self._blocks)

    def __setitem__(self, number: int, arrays: tuple[Array, ...]) -> None:
        self._blocks[number] = tuple(map(self.spill_store.put, arrays))

    def __getitem__(self, number: int) -> tuple[Array, ...]:
        return tuple(map(self.spill_store.get, self._blocks[number]))
