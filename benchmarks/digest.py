"""Reduces an answer to one number, so that answers of millions of rows are cheap to compare."""

from hashlib import blake2b
from typing import Any

import numpy as np

_BATCH_ROWS = 200_000


def digest(answer: Any) -> int:
    """A sum of hashes of the rows, which no order of rows or of items changes.

    The Arrow table has `count`, and either `body` and `head` or `itemset`.
    """
    sides = ["itemset"] if "itemset" in answer.column_names else ["body", "head"]
    total = 0
    for batch in answer.to_batches(_BATCH_ROWS):
        hashes = batch["count"].cast("uint64").to_numpy()
        for side in sides:
            hashes = _mix(_mix(hashes) + _hash_sets(batch[side]))
        total += int(hashes.sum())
    return total % 2**64


def _hash_sets(sets: Any) -> Any:
    """Items are hashed as text, since some routes print them."""
    items = sets.flatten().dictionary_encode()
    texts = (str(item).encode() for item in items.dictionary.to_pylist())
    hashes = np.frombuffer(b"".join(blake2b(each, digest_size=8).digest() for each in texts), "<u8")
    running = np.zeros(len(items) + 1, np.uint64)
    np.cumsum(hashes[items.indices.to_numpy()], out=running[1:])
    offsets = sets.offsets.to_numpy()
    return np.diff(running[offsets - offsets[0]])


def _mix(values: Any) -> Any:
    values = values * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> np.uint64(32))
