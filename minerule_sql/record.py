"""The record of how a result was mined, which travels with it as JSON.

Results are passed around, so it holds nothing that could be a secret. `session/recording.py`
writes it, and `session/recalling.py` finds it again.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Self, get_args, get_origin

FORMAT = 2
METADATA_KEY = b"minerule"


@dataclass(frozen=True)
class Record:
    kind: str = "rules"  # or itemsets, or sequences
    sources: list[str] = field(default_factory=list)  # names of tables and files
    elements: dict[str, str] = field(default_factory=dict)  # by side
    clauses: dict[str, str] = field(default_factory=dict)  # such as "group": "GROUP BY basket"
    measures: dict[str, str] = field(default_factory=dict)  # by the titles of their columns
    thresholds: dict[str, float] = field(default_factory=dict)  # minimums, by measure
    group_keys: list[str] = field(default_factory=list)
    partition_keys: list[str] = field(default_factory=list)
    compared: list[str] = field(default_factory=list)  # the conditions of COMPARE and VERSUS
    # How the head stands to the body: together, later, earlier, or linked in some other way.
    relation: str = "together"
    gaps: dict[str, str] = field(default_factory=dict)  # after, within and span, as in "30 days"
    gap_unit: str = ""  # of a difference of two times, if that is a number
    unit: str = "groups"  # or events
    count: int | None = None  # of the unit, in all partitions together
    other_count: int | None = None  # in the other set of a comparison
    partition_counts: dict[str, list[int]] = field(default_factory=dict)  # by `partition_digest`

    def to_json(self) -> str:
        said = {name: value for name, value in vars(self).items() if value or value == 0}
        return json.dumps({"format": FORMAT, **said}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes | None) -> Self | None:
        """None for anything else that a comment may hold."""
        try:
            given = json.loads(text or "")
        except (ValueError, RecursionError):
            return None
        if not isinstance(given, dict) or given.get("format") != FORMAT or "kind" not in given:
            return None
        known = [one for one in fields(cls) if one.name in given]
        if not all(_is_a(given[one.name], one.type) for one in known):
            return None
        return cls(**{one.name: given[one.name] for one in known})


def _is_a(value: object, kind: Any) -> bool:
    container = get_origin(kind)
    if container not in (list, dict):
        return isinstance(value, int | float if kind is float else kind)
    members: Any = value.values() if isinstance(value, dict) else value
    return isinstance(value, container) and all(_is_a(one, get_args(kind)[-1]) for one in members)


def partition_digest(keys: Iterable[str | None]) -> str:
    """Finds a partition by its keys as text, without naming it: a key can be a file's path."""
    from hashlib import sha256

    return sha256(json.dumps(list(keys)).encode()).hexdigest()[:12]
