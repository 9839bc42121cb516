"""Types a pandas object column by all of its values.

DuckDB looks at a sample, and then rounds a later 1.5 to the sample's integers, or fails on a later
text. It also reads a set or a pandas array as its printed text.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import TYPE_CHECKING, Any

import duckdb

from minerule_sql.executor.plain_arrow import typed_relation
from minerule_sql.quoting import identifier, literal

if TYPE_CHECKING:
    import pyarrow as pa

_READ_RIGHT = ("string", "bytes", "boolean", "empty")  # whichever values DuckDB samples


def typed_frames(
    connection: duckdb.DuckDBPyConnection, named: Mapping[str, object], script: str
) -> Mapping[str, object]:
    """The same names, with a stand-in for each pandas frame of the script that needs one."""
    frame_type = getattr(sys.modules.get("pandas"), "DataFrame", ())
    return {
        name: _typed(connection, name, value)
        if issubclass(type(value), frame_type) and _mentions(script, name)
        else value
        for name, value in named.items()
    }


def _mentions(script: str, name: str) -> bool:
    word = max(re.split(r"[\"'`]", name), key=len)  # the script would double a quote
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", script, re.IGNORECASE))


def _typed(connection: duckdb.DuckDBPyConnection, name: str, frame: Any) -> object:
    import pyarrow as pa

    infer = sys.modules["pandas"].api.types.infer_dtype
    doubtful = [
        at
        for at, kind in enumerate(frame.dtypes)
        if kind.name == "object" and infer(frame.iloc[:, at]) not in _READ_RIGHT
    ]
    if not doubtful:
        return frame
    rest, arrays, refusals = frame.copy(deep=False), {}, {}
    for at in doubtful:
        try:
            arrays[at] = _array(frame.iloc[:, at].tolist())
        except _MixedError as error:
            title = frame.columns[at]
            refusals[at] = (
                f"The column {title} of {name} mixes {error}. Give its values one type, as in "
                f"{name}[{title!r}].astype(str)."
            )
        except (pa.ArrowException, OverflowError):  # of one type, which only DuckDB may know
            continue
        rest.isetitem(at, False)
    try:
        relation = connection.from_df(rest)
        table = relation.to_arrow_table(2**16)
    except duckdb.Error:  # the statement that reads the frame will say so
        return frame
    for at, array in arrays.items():
        table = table.set_column(at, table.column_names[at], array)
    columns = enumerate(zip(relation.columns, relation.types, strict=True))
    types = {title: str(kind) for at, (title, kind) in columns if at not in arrays}
    typed = typed_relation(connection, table, types)
    # A mixed column is an error only where it is read.
    errors = [
        f"error({literal(reason)})::VARCHAR AS {identifier(typed.columns[at])}"
        for at, reason in refusals.items()
    ]
    return typed.project(f"* REPLACE ({', '.join(errors)})") if errors else typed


class _MixedError(Exception):
    pass


def _family(kind: type) -> str:
    import numpy as np

    arrays = np.ndarray, sys.modules["pandas"].api.extensions.ExtensionArray
    families: dict[str, Any] = {
        "lists": (list, tuple, set, frozenset, *arrays),
        "text": str,
        "booleans": (bool, np.bool_),
        "integers": (int, np.integer),
        "floats": (float, np.floating),
        "decimals": Decimal,
        "timestamps": datetime,
        "dates": date,
    }
    return next((name for name in families if issubclass(kind, families[name])), kind.__name__)


def _array(values: list[Any]) -> pa.Array:
    import numpy as np
    import pyarrow as pa

    missing = sys.modules["pandas"].isna(cells := np.fromiter(values, object, len(values)))
    present = cells[~missing].tolist()
    families = {_family(kind) for kind in set(map(type, present))}
    if families == {"lists"}:
        sizes = np.zeros(len(values) + 1, np.int64)
        sizes[1:][~missing] = list(map(len, present))
        members = _array(list(chain.from_iterable(present)))
        return pa.LargeListArray.from_arrays(sizes.cumsum(), members, mask=pa.array(missing))
    cells[missing] = None
    if families == {"dict"} and len({tuple(one) for one in present}) > 1:
        raise pa.ArrowInvalid  # DuckDB makes a MAP of these, where Arrow would make a STRUCT
    if not families or ("text" in families and "lists" not in families):
        texts = values if families == {"text"} else list(map(str, values))
        return pa.array(texts, pa.large_string(), mask=missing)
    mixed = _MixedError(" and ".join(sorted(families)))
    if families == {"dates", "timestamps"}:
        return pa.array([cell and sys.modules["pandas"].Timestamp(cell) for cell in cells])
    if len(families) > 1 and families not in ({"integers", "floats"}, {"integers", "decimals"}):
        raise mixed
    try:
        return pa.array(cells.tolist())
    except (pa.ArrowException, OverflowError):
        if families == {"integers"}:
            return pa.array(cells.tolist(), pa.decimal128(38, 0))
        if len(families) > 1:  # no float holds some integer exactly
            raise mixed from None
        raise
