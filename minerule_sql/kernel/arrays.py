"""Between NumPy and Arrow without a copy. Arrow's own conversions would import pandas."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

Array = np.ndarray[Any, Any]


def empty(shape: int | tuple[int, ...], dtype: type | np.dtype[Any]) -> Array:
    """From Arrow's pool, which keeps freed pages. New ones cost more than most loops over them."""
    size = int(prod(shape) if isinstance(shape, tuple) else shape)
    buffer = pa.allocate_buffer(size * np.dtype(dtype).itemsize)
    return np.frombuffer(buffer, dtype).reshape(shape)


def enlarged(old: Array, rows: int) -> Array:
    new = empty((rows, *old.shape[1:]), old.dtype)
    new[: len(old)] = old
    return new


def joined(pieces: list[Array]) -> Array:
    if len(pieces) == 1:
        return pieces[0]
    shape = (sum(map(len, pieces)), *pieces[0].shape[1:])
    return np.concatenate(pieces, out=empty(shape, pieces[0].dtype))


def to_arrow(values: Array) -> pa.Array:
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(
        kind, len(values), [None, pa.py_buffer(np.ascontiguousarray(values))]
    )


def to_table(columns: Mapping[str, Array | pa.Array | pa.ChunkedArray]) -> pa.Table:
    arrays = [to_arrow(each) if isinstance(each, np.ndarray) else each for each in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


def to_numpy(column: pa.Array | pa.ChunkedArray) -> Array:
    """Numbers or booleans, with 0 for NULL."""
    if isinstance(column, pa.ChunkedArray):
        return joined([to_numpy(chunk) for chunk in column.chunks or [pa.nulls(0, column.type)]])
    validity, data = column.buffers()[:2]

    def flags(buffer: pa.Buffer) -> Array:
        bits = np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")
        return bits[column.offset : column.offset + len(column)].view(np.bool_)

    if pa.types.is_boolean(column.type):
        values = flags(data or b"")
    else:
        dtype = np.dtype("float64" if column.type == pa.float64() else str(column.type))
        values = np.frombuffer(data or b"", dtype, len(column), column.offset * dtype.itemsize)
    return values * flags(validity) if column.null_count else values


def frozen(column: Array) -> Array:
    """Read-only, as Arrow's arrays are, so that one compilation serves all."""
    view = column.view()
    view.flags.writeable = False
    return view


def text_array(texts: list[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    buffers = np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded)
    return pa.Array.from_buffers(pa.large_string(), len(texts), [None, *map(pa.py_buffer, buffers)])
