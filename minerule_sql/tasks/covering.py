"""COVERING: hands each partition's rules and groups to the kernel, which chooses the list."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Query
from minerule_sql.encode.dictionary import coded_rows
from minerule_sql.encode.groups import group_keys, members
from minerule_sql.engines.apriori.counts import occurrences
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.errors import MineRuleError
from minerule_sql.kernel.arrays import Array, to_numpy, to_table
from minerule_sql.kernel.tasks.given import Lists
from minerule_sql.kernel.tasks.rule_lists import RuleLists
from minerule_sql.planner.plan import Encoding
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed, union
from minerule_sql.steps import IN_KERNEL, Answer, Compute, Create, Fetch, Note, Read, Steps
from minerule_sql.tasks.recount.counts import number_given_items
from minerule_sql.tasks.stages import conclude, keep

_WORDS_PER_PATTERN = 500  # that one step of the choice may read
_BYTES_PER_OCCURRENCE, _BYTES_PER_GROUP = 40, 64
_CHOSEN = ("part", "position", "place", "class", "covered", "correct", "count", "body_count")


def cover(run: Run, found: Patterns, query: Query) -> Steps[Answer]:
    encoding, table, searched = run.encoding, run.encoding.table, found.itemsets
    rules, _ = yield from keep(run, found)
    yield Create("list the bodies, with their heads", _bodies(searched, rules), table("bodies"))
    used = f"SELECT unnest(codes) FROM {table('bodies')}"
    classes = f"SELECT code FROM {table('C1')} WHERE code % 2 = 1"  # even the rare ones
    yield from number_given_items(run, union([used, classes]))
    yield from _guard(run)
    select = f"SELECT id, code, part, count, rank, is_head FROM {table('items')} ORDER BY id ASC"
    items = yield Read("hand the items over", select)
    select = f"FROM {table('bodies')} ORDER BY part ASC, place ASC"
    bodies = yield Read("hand the bodies over", select)
    held = yield Read("hand the groups over", f"SELECT gid, item FROM ({occurrences(encoding)})")
    if not run.dry:
        yield from _check_classes(run, items, held)
    choose = partial(_choose, run, query, items, bodies, held)
    yield Compute("choose the rules of the list", IN_KERNEL, choose, table("chosen"))
    rows = yield Create("measure the list", _listed(encoding), table("listed"))
    yield Create("list its sides", _sides(encoding), table("itemsets"))
    yield from _note_defaults(encoding)
    if rows == 0:
        yield Note("No rule was found: the source has no groups.")
    sides, rest = Itemsets(searched.plan, searched.sizes, projected=False), replace(query, top=None)
    return (yield from conclude(run, sides, rest, f"FROM {table('listed')}", rows))


def _bodies(searched: Itemsets, rules: str) -> str:
    """Each body's codes, and those of its heads. The shortest and commonest come first."""
    codes = f"SELECT list(code ORDER BY id ASC) AS code_of FROM {searched.plan.table('items')}"
    heads = lines(
        "SELECT body_id, min(body_count) AS body_count, list(h.items[1]) AS heads",
        f"FROM {rules} JOIN {searched.sets()} h ON h.id = head_id GROUP BY body_id",
    )
    return lines(
        "SELECT part, list_select(code_of, items) AS codes,",
        "       list_select(code_of, heads) AS heads,",
        "       row_number() OVER (ORDER BY size ASC, body_count DESC, items ASC) AS place",
        f"FROM ({heads}) JOIN {searched.sets()} ON id = body_id, ({codes})",
    )


def _guard(run: Run) -> Steps[None]:
    table = run.encoding.table
    select = lines(
        f"SELECT (SELECT count(*) FROM {table('bodies')} b WHERE b.part = i.part) AS bodies,",
        "       min(group_count) AS groups, count(*), sum(sum(count)) OVER ()",
        f"FROM {table('items')} i GROUP BY part",
    )
    for bodies, groups, items, occurring in (yield Fetch("size the choice", select)):
        if bodies * (groups // 64) > _WORDS_PER_PATTERN * run.encoding.max_patterns:
            problem = f"COVERING would try {bodies:,} bodies on {groups:,} groups at each step"
            raise limits.too_many(run, problem)
        needed = occurring * _BYTES_PER_OCCURRENCE + groups * (_BYTES_PER_GROUP + items / 8)
        limits.guard_memory(run, "COVERING holds the groups in memory, which takes", needed)


def _check_classes(run: Run, items: pa.Table, held: pa.Table) -> Steps[None]:
    encoding = run.encoding
    heads = to_numpy(held["gid"])[to_numpy(items["is_head"])[to_numpy(held["item"]) - 1]]
    select = f"SELECT coalesce(sum(group_count), 0) FROM {encoding.table('partitions')}"
    [(groups,)] = yield Fetch("count the groups", select)
    if len(heads) == groups == len(np.unique(heads)):
        return
    [(key, classes)] = yield Fetch("look for a group without one class", _odd_group(encoding))
    whose, held_classes = f"the group {key}" if key else "a row", " and ".join(classes) or "none"
    hint = (
        "Group by a finer key, or compute one class for each group in FROM. A class with a "
        "hierarchy needs AT LEVEL, and one with bins takes no MERGING."
    )
    if not classes and "head" in encoding.source.row_filters:
        hint = (
            "To list rules for one class only, write HAVING 'yes' IN HEAD in the place of the "
            "mining condition. To leave out rows, put the WHERE after FROM."
        )
    reason = f"COVERING needs one head in each group, but {whose} has {held_classes}."
    raise MineRuleError(reason, run.span, hint)


def _odd_group(encoding: Encoding) -> str:
    key = f"concat_ws('/', {listed('NULL', group_keys(encoding))})"
    value = encoding.source.elements["head"].column
    classes = lines(
        f"SELECT DISTINCT gid, {value}::VARCHAR AS class FROM ({coded_rows(encoding)})",
        f"JOIN {encoding.table('items')} USING (code) WHERE is_head",
    )
    return lines(
        "SELECT key, coalesce(min(class, 2), [])",
        f"FROM (SELECT DISTINCT gid, {key} AS key FROM {members(encoding)})",
        f"LEFT JOIN ({classes}) USING (gid)",
        "GROUP BY gid, key HAVING count(class) <> 1 ORDER BY ALL ASC LIMIT 1",
    )


def _choose(run: Run, query: Query, items: pa.Table, bodies: pa.Table, held: pa.Table) -> pa.Table:
    rows = np.array([*_decisions(run, query, items, bodies, held)], np.int64)
    return to_table(dict(zip(_CHOSEN, rows.reshape(-1, len(_CHOSEN)).T, strict=True)))


def _decisions(
    run: Run, query: Query, items: pa.Table, bodies: pa.Table, held: pa.Table
) -> Iterator[tuple[int, ...]]:
    """The kernel numbers a partition's items, groups and classes from 0."""
    _, codes, parts, counts, ranks, is_head = map(to_numpy, items.columns)
    holders = Lists.by_key(to_numpy(held["item"]) - 1, to_numpy(held["gid"]), len(items))
    sides = Lists.of(bodies["codes"]), Lists.of(bodies["heads"])
    number_of = np.zeros(run.last_code + 1, np.int32)
    body_parts, places = to_numpy(bodies["part"]), to_numpy(bodies["place"])
    for part in np.unique(parts):
        low, high = np.searchsorted(parts, [part, part + 1])
        first, stop = np.searchsorted(body_parts, [part, part + 1])
        heads = low + np.flatnonzero(is_head[low:high])
        heads = heads[np.lexsort((ranks[heads], -counts[heads]))]  # the commonest first
        number_of[codes[low:high]] = np.arange(high - low)
        number_of[codes[heads]] = np.arange(len(heads))
        gids: Array = np.concatenate([holders.at(head) for head in heads])
        order, own = np.argsort(gids), holders.sliced(low, high)
        classes = np.repeat(np.arange(len(heads)), counts[heads])[order]
        groups = Lists(own.starts, np.searchsorted(gids[order], own.values).astype(np.int32))
        own_bodies, own_heads = (side.sliced(first, stop).mapped(number_of) for side in sides)
        lists = RuleLists(groups, classes, own_bodies, own_heads, run.workers)
        chosen = lists.choose(query.top or len(classes))
        for position, (body, head, *figures) in enumerate(chosen, 1):
            place = places[first + body] if body >= 0 else 0
            yield part, position, place, heads[head] + 1, *figures


def _listed(encoding: Encoding) -> str:
    """The chosen rules as patterns. Each has two sides of its own."""
    return lines(
        "SELECT c.* REPLACE (c.part::INTEGER AS part), i.count AS head_count,",
        "       (2 * row_number() OVER ())::INTEGER AS body_id, body_id + 1 AS head_id",
        f"FROM {encoding.table('chosen')} c JOIN {encoding.table('items')} i ON i.id = class",
    )


def _sides(encoding: Encoding) -> str:
    table = encoding.table
    bodies = lines(
        "SELECT place, list(id) AS items",
        f"FROM (SELECT place, unnest(codes) AS code FROM {table('bodies')}",
        f"      SEMI JOIN {table('listed')} USING (place))",
        f"JOIN {table('items')} USING (code) GROUP BY place",
    )
    return lines(
        "SELECT unnest([body_id, head_id]) AS id,",
        "       unnest([coalesce(items, []), [class::INTEGER]]) AS items",
        f"FROM {table('listed')} LEFT JOIN ({bodies}) USING (place)",
    )


def _note_defaults(encoding: Encoding) -> Steps[None]:
    alone = f"SELECT part FROM {encoding.table('listed')} GROUP BY part HAVING count(*) = 1"
    select = f"SELECT count(*) FROM ({alone}) HAVING count(*) > 0"
    for (parts,) in (yield Fetch("look for a list without rules", select)):
        where = f" in {parts:,} of the partitions" if encoding.source.partition_keys else ""
        yield Note(
            f"The list has only its default{where}: no rule that meets the thresholds predicts "
            "better than the commonest class."
        )
