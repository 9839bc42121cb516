"""The table of frequent items, as arrays by id."""

import numpy as np
import pyarrow as pa

from minerule_sql.kernel.arrays import Array, to_numpy
from minerule_sql.kernel.counting.relations import Sides
from minerule_sql.kernel.counting.store import Items

COLUMNS = "id, code, part, min_count, is_head, base_item"


def by_id(table: pa.Table, name: str, dtype: type, size: int | None = None) -> Array:
    """A column, with 0 for an id that the table lacks. Without a size, it lacks only id 0."""
    values: Array = np.zeros(size or len(table) + 1, dtype)
    values[to_numpy(table["id"])] = to_numpy(table[name])
    return values


def is_listed(table: pa.Table, items: Items) -> Array:
    return by_id(table, "id", np.bool_, len(items))


def read_items(table: pa.Table, single_sides: frozenset[str], *, linked: bool) -> Items:
    """Takes a table of COLUMNS. `single_sides` are the tagged sides that never have two items."""
    parts, is_head = by_id(table, "part", np.int32), by_id(table, "is_head", np.bool_)
    base_items, ids = by_id(table, "base_item", np.int32), np.arange(len(parts))
    opposites = np.bincount(base_items, ids)[base_items] - ids  # a base item is at most two items
    lone = np.where(is_head, 2 * ("head" in single_sides), "body" in single_sides)
    return Items(
        by_id(table, "code", np.int32),
        parts,
        np.searchsorted(parts, parts, side="right"),
        by_id(table, "min_count", np.int64),
        Sides(is_head, opposites.astype(np.int32), lone.astype(np.int8), linked),
    )
