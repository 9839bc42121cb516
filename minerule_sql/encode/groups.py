"""From source rows to groups and partitions."""

from math import floor

from minerule_sql.binder.query import BOTH, FIRST, OTHER, Support, Thresholds
from minerule_sql.planner.plan import Encoding
from minerule_sql.quoting import identifier, literal
from minerule_sql.sql_text import all_of, ascending, lines, listed, same, union, where

NULL_SAFE = "IS NOT DISTINCT FROM"  # NULL is a partition like any other


def partition_keys(encoding: Encoding) -> list[str]:
    return [key.name for key in encoding.source.partition_keys]


def group_keys(encoding: Encoding) -> list[str]:
    return [key.name for key in encoding.source.group_keys]


def opposite(part: str) -> str:
    """Under COMPARE a first set has an odd number, and its other set the next."""
    return f"({part} + 2 * ({part} % 2) - 1)"


def pooled(encoding: Encoding, relation: str) -> str:
    """Under COMPARE, gives each set the other's rows too."""
    if not encoding.source.compared:
        return relation
    return f"(SELECT * REPLACE (unnest([part, {opposite('part')}]) AS part) FROM {relation})"


def rows_in_both_sets(encoding: Encoding) -> str:
    test = f"{partition_keys(encoding)[-1]} = {BOTH}"
    return f"SELECT count(*) AS n FROM {encoding.table('source')} WHERE {test} HAVING count(*) > 0"


def without_class(encoding: Encoding) -> str:
    """Deletes the groups whose head is NULL in every row."""
    table, head = encoding.table("source"), encoding.source.elements["head"].column
    if not encoding.source.group_keys:
        return f"DELETE FROM {table} WHERE {head} IS NULL"
    matches = all_of(same("s", "g", [*partition_keys(encoding), *group_keys(encoding)], NULL_SAFE))
    return f"DELETE FROM {table} s USING ({classless_groups(encoding)}) g WHERE {matches}"


def classless_groups(encoding: Encoding) -> str:
    keys = listed(partition_keys(encoding), group_keys(encoding))
    return lines(
        f"SELECT {keys} FROM {encoding.table('source')} {where(_has_key(encoding))}",
        f"GROUP BY {keys} HAVING count({encoding.source.elements['head'].column}) = 0",
    )


def _has_key(encoding: Encoding) -> list[str]:
    return [f"{key} IS NOT NULL" for key in group_keys(encoding)]


def rows_without_key(encoding: Encoding) -> str:
    missing = " OR ".join(f"{key} IS NULL" for key in group_keys(encoding))
    return f"SELECT count(*) AS n FROM {encoding.table('source')} WHERE {missing}"


def groups(encoding: Encoding) -> str:
    keys = [*partition_keys(encoding), *group_keys(encoding)]
    keyed = lines(f"FROM {encoding.table('source')}", where(_has_key(encoding)))
    condition = encoding.source.group_condition
    if not condition:
        return (
            f"SELECT row_number() OVER () AS gid, {listed(keys)}\n{keyed}\nGROUP BY {listed(keys)}"
        )
    # The user's columns are in scope here, so ours take names that theirs will not have.
    hidden = {key: identifier(f"minerule {key}") for key in keys}
    columns = listed(
        "unnest(kept1)",
        (f"{key} AS {name}" for key, name in hidden.items()),
        (f"{key} AS {identifier(alias)}" for alias, key in condition.aliases.items()),
    )
    return lines(
        f"SELECT row_number() OVER () AS gid, * FROM (SELECT {listed(hidden.values())}",
        f"FROM (SELECT {columns} {keyed})",
        f"GROUP BY {listed(hidden.values(), condition.grouped)}",
        f"HAVING {condition.sql}) AS passed({listed(keys)})",
    )


def counted_rows(encoding: Encoding) -> str:
    """The source rows of the groups that count."""
    if encoding.source.group_condition:
        return f"(SELECT s.* FROM {encoding.table('source')} s {_join_groups(encoding)})"
    return f"(SELECT * FROM {encoding.table('source')} {where(_has_key(encoding))})"


def members(encoding: Encoding) -> str:
    """The same rows, with their group's number as `gid` and their partition's as `part`."""
    part, join_partitions = partition_of("s", encoding)
    gids = {"row": "s.rowid", "part": part, "key": "s.key1::BIGINT", "table": "g.gid"}
    gid = gids[encoding.numbering]
    is_summed = bool(encoding.source.totals)
    columns = listed(f"{gid} AS gid, {part} AS part, s.*", "s.rowid AS row_id" * is_summed)
    select = lines(
        f"SELECT {columns} FROM {encoding.table('source')} s",
        _join_groups(encoding) if encoding.numbering == "table" else None,
        join_partitions,
        where(_has_key(encoding)) if encoding.numbering == "key" else None,
    )
    return f"({select})"


def partition_of(alias: str, encoding: Encoding) -> tuple[str, str]:
    """The partition number of rows that hold its keys, and the join that it needs."""
    if not encoding.source.partition_keys:
        return "1", ""
    matches = all_of(same(alias, "pt", partition_keys(encoding), NULL_SAFE))
    return "pt.part", f"JOIN {encoding.table('partitions')} pt ON {matches}"


def _join_groups(encoding: Encoding) -> str:
    matches = same("s", "g", group_keys(encoding))
    matches += same("s", "g", partition_keys(encoding), NULL_SAFE)
    return f"JOIN {encoding.table('groups')} g ON {all_of(matches)}"


def group_counts(encoding: Encoding) -> str:
    """Each partition's keys and number of groups. These add up over disjoint sets of groups."""
    keys = partition_keys(encoding)
    counted = "count(DISTINCT key1)" if encoding.numbering == "key" else "count(*)"
    table = encoding.table("groups" if encoding.numbering == "table" else "source")
    return f"SELECT {listed(keys, f'{counted} AS n')} FROM {table} GROUP BY ALL"


def partitions(encoding: Encoding, counts: str, thresholds: Thresholds | None) -> str:
    """One row for each partition, with its thresholds. `min_count` is the one being searched."""
    keys = partition_keys(encoding)
    number = f"row_number() OVER (ORDER BY {ascending(keys)})::INTEGER" if keys else "1"
    columns = [f"{number} AS part", *keys, "group_count"]
    if thresholds:
        supports = list(thresholds.level_supports.values())
        levels = {f"level_count{at}": support for at, support in enumerate(supports, 1)}
        plain = thresholds.support or (supports[-1] if supports else Support())
        least = {**levels, "plain_count": plain}
        columns += [f"{_least_count(support)} AS {name}" for name, support in least.items()]
        columns += [f"least({listed(least)}) AS lowest_count"]
        columns += ["lowest_count AS min_count"]
        columns += [f"{literal(at)} AS min_{name}" for name, at in thresholds.minimums.items()]
    if encoding.source.compared:  # both sets get a number, even if one has no group
        sets = f"unnest([{FIRST}, {OTHER}]) AS {keys[-1]}, 0 AS n"
        empty = f"SELECT {listed(keys[:-1], sets)} {'FROM counts' if keys[1:] else ''}"
        counts = f"WITH counts AS ({counts})\n{union(['FROM counts', empty], by_name=True)}"
    totals = listed(keys, "coalesce(sum(n), 0)::BIGINT AS group_count")
    return f"SELECT {listed(columns)}\nFROM (SELECT {totals} FROM ({counts}) GROUP BY ALL)"


def least_count(support: Support, group_count: int) -> int:
    """As `_least_count`, for where a query would take longer than the search."""
    guess = floor(support.ratio * group_count)
    return max(support.groups, guess + (guess / max(group_count, 1) < support.ratio))


def _least_count(support: Support) -> str:
    """The least c with c / group_count >= ratio, as floating point would judge that division."""
    if not support.ratio:
        return f"{support.groups}::BIGINT"
    ratio = literal(support.ratio)
    guess = f"floor({ratio} * group_count)"  # the answer is this or the next
    passes = f"{guess} / greatest(group_count, 1) >= {ratio}"
    return f"greatest({support.groups}, {guess} + (NOT {passes})::INTEGER)::BIGINT"
