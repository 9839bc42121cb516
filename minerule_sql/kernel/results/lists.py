"""Builds the result's lists, from the ids of its sides."""

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, empty, to_arrow, to_numpy
from minerule_sql.kernel.compiling import compiled
from minerule_sql.kernel.instructions import advanced, copy_32_bytes, pointer, prefetch
from minerule_sql.kernel.sets.itemsets import PADDING, SIZE_BITS, Members
from minerule_sql.workers import Workers

_CHUNK_ROWS, _TEXT_ROWS = 2**15, 2**13
_CHUNK_BYTES = 2**31 - 1  # Arrow's limit for one array of text
_SIZE = (1 << SIZE_BITS) - 1
_AHEAD = 16


def list_column(ids: Array, members: Members, shown: pa.Array, workers: Workers) -> pa.ChunkedArray:
    """Each side as a list. `shown` is what to show for each rank."""
    values = _Values(shown)
    kind = pa.list_(pa.field("l", values.type))  # as DuckDB names it

    def lists(piece: Array) -> list[pa.Array]:
        places, offsets = empty(len(piece), np.int64), empty(len(piece) + 1, np.int32)
        size = _look_up(piece, members.places, places, offsets)
        if size < _CHUNK_BYTES // 8:
            ranks = empty(size + PADDING, members.ranks.dtype)
            _gather(places, offsets, members.ranks, ranks)
            if (taken := values.take(ranks[:size], must_fit=len(piece) == 1)) is not None:
                return [pa.ListArray.from_arrays(to_arrow(offsets), taken, kind)]
        return [*lists(piece[: len(piece) // 2]), *lists(piece[len(piece) // 2 :])]

    pieces = (ids[first : first + _CHUNK_ROWS] for first in range(0, len(ids), _CHUNK_ROWS))
    return pa.chunked_array([one for some in workers.map(lists, pieces) for one in some], kind)


def take(values: pa.Array | pa.ChunkedArray, places: Array) -> pa.Array:
    return _Values(values).take(np.require(places, np.int32), must_fit=True)


def take_in_chunks(values: pa.ChunkedArray, places: Array) -> pa.ChunkedArray:
    """For values that repeat so often that one array might not hold their text."""
    source, places = _Values(values), np.require(places, np.int32)
    pieces = (places[first : first + _TEXT_ROWS] for first in range(0, len(places), _TEXT_ROWS))
    return pa.chunked_array([source.take(piece, must_fit=True) for piece in pieces], source.type)


class _Values:
    """Arrow can take values of any type. Numbers and text have quicker loops of our own."""

    def __init__(self, shown: pa.Array | pa.ChunkedArray) -> None:
        if isinstance(shown, pa.ChunkedArray):
            shown = shown.combine_chunks() if shown.num_chunks else pa.nulls(0, shown.type)
        self._shown, self.type = shown, shown.type
        self._is_number = shown.type in (pa.int32(), pa.int64()) and not shown.null_count
        self._is_text = shown.type == pa.string() and not shown.null_count and len(shown) > 0
        if self._is_number:
            self._values = to_numpy(shown).copy()
        elif self._is_text:
            _, starts, text = shown.buffers()
            self._starts = np.frombuffer(starts, np.int32, len(shown) + 1, 4 * shown.offset).copy()
            self._values = np.pad(np.frombuffer(text or b"", np.uint8), (0, 32))

    def take(self, ranks: Array, *, must_fit: bool) -> pa.Array | None:
        """None if they are too much for one array."""
        if self._is_number:
            numbers = empty(len(ranks), self._values.dtype)
            _take(self._values, ranks, numbers)
            return to_arrow(numbers)
        if self._is_text:
            offsets = empty(len(ranks) + 1, np.int32)
            size = _measure_text(self._starts, ranks, offsets)
            if size <= _CHUNK_BYTES:
                text = empty(size + 32, np.uint8)
                _take_text(self._starts, self._values, ranks, offsets, text)
                buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
                return pa.Array.from_buffers(self.type, len(ranks), buffers)
            if not must_fit:
                return None
        try:
            return self._shown.take(to_arrow(ranks))
        except (pa.ArrowInvalid, pa.ArrowCapacityError):
            if must_fit:
                raise
            return None


@compiled
def _look_up(ids: Array, all_places: Array, places: Array, offsets: Array) -> int:
    for row in range(len(ids)):
        places[row] = pointer(all_places)[ids[row]]
    size = offsets[0] = 0
    for row in range(len(ids)):
        size += places[row] & _SIZE
        offsets[row + 1] = size
    return size


@compiled
def _gather(places: Array, offsets: Array, all_ranks: Array, ranks: Array) -> None:
    source, last = pointer(all_ranks), len(places) - 1
    for row in range(len(places)):
        prefetch(advanced(source, pointer(places)[min(row + _AHEAD, last)] >> SIZE_BITS))
        of, to = advanced(source, places[row] >> SIZE_BITS), advanced(pointer(ranks), offsets[row])
        at = 0
        while at < places[row] & _SIZE:
            copy_32_bytes(advanced(to, at), advanced(of, at))
            at += PADDING // ranks.itemsize


@compiled
def _take(values: Array, ranks: Array, taken: Array) -> None:
    for at in range(len(ranks)):
        taken[at] = pointer(values)[ranks[at]]


@compiled
def _measure_text(starts: Array, ranks: Array, offsets: Array) -> int:
    size = offsets[0] = 0
    for at in range(len(ranks)):
        start = advanced(pointer(starts), ranks[at])
        size += start[1] - start[0]
        offsets[at + 1] = size
    return size


@compiled
def _take_text(starts: Array, values: Array, ranks: Array, offsets: Array, text: Array) -> None:
    for at in range(len(ranks)):
        of, to = advanced(pointer(values), pointer(starts)[ranks[at]]), np.int64(offsets[at])
        while to < offsets[at + 1]:
            copy_32_bytes(advanced(pointer(text), to), of)
            of, to = advanced(of, 32), to + 32
