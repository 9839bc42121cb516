"""The recount and the totals, for groups that the kernel holds."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import BoundSource, Total
from minerule_sql.encode.dictionary import coded_rows
from minerule_sql.kernel.arrays import Array, to_numpy, to_table
from minerule_sql.kernel.counting.items import COLUMNS, by_id, read_items
from minerule_sql.kernel.counting.store import Amounts
from minerule_sql.kernel.tasks import totals
from minerule_sql.kernel.tasks.given import Given, Lists, distinct_sets
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import listed
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps, Stream


def read_given(run: Run, sides: str) -> Steps[tuple[pa.Table, Given]]:
    """From a relation of `rule` and each side's list. It gives the rules too."""
    roles = run.encoding.source.elements
    lists = listed(f"coalesce({role}, [0])::INTEGER[]" for role in roles)
    table = yield Read("hand the patterns to the kernel", f"SELECT rule, {lists} FROM {sides}")
    patterns = np.arange(len(table) * len(roles)).reshape(len(roles), -1).T
    return table.select(["rule"]), Given(Lists.of(*table.columns[1:]), patterns)


def read_found(run: Run, patterns: pa.Table) -> Steps[Given]:
    """From a search's patterns, whose sides are in its table of itemsets."""
    select = f"SELECT id, items FROM {run.encoding.table('itemsets')}"
    sets = yield Read("hand the itemsets to the kernel", select)
    ids = to_numpy(sets["id"])
    place_of = np.zeros(ids.max(initial=0) + 1, np.int32)
    place_of[ids] = np.arange(len(ids))
    sides = [place_of[to_numpy(patterns[f"{role}_id"])] for role in run.encoding.source.elements]
    return Given(Lists.of(sets["items"]), np.column_stack(sides))


def count_given(run: Run, given: Given) -> Steps[Array]:
    """The groups that hold the patterns, and then, for rules, their bodies and their heads."""
    select = f"SELECT {COLUMNS}, count FROM {run.encoding.table('items')}"
    table = yield Read("hand the items to the kernel", select)
    items = read_items(table, frozenset(), linked=bool(run.encoding.source.link))

    def count() -> Array:
        assert run.groups
        patterns, kinds = given.patterns, 2 * given.patterns.shape[1] - 1
        sides = np.flatnonzero(np.bincount(patterns.ravel()))  # each is counted once
        place_of = np.zeros(given.sides.number, np.int64)
        place_of[sides] = len(patterns) + np.arange(len(sides))
        alone = np.repeat(sides[:, None], patterns.shape[1], 1)
        numbers, sets = distinct_sets(Given(given.sides, np.concatenate((patterns, alone))))
        counts = np.zeros(sets.number + 1, np.int64)  # the last is for a set that has no number
        for some, rows in sets.by_size():
            if rows.shape[1] == 1:
                counts[some] = by_id(table, "count", np.int64)[rows[:, 0]]
            else:
                counts[some] = run.groups.count_itemsets(items, rows, None)
        return counts[numbers][np.vstack((np.arange(len(patterns)), place_of[patterns.T]))[:kinds]]

    counts: Array = yield Compute("count the patterns", IN_KERNEL, count)
    return counts


def counts_table(run: Run, sides: str, names: tuple[str, ...]) -> Steps[str]:
    rules, given = yield from read_given(run, sides)
    counts = yield from count_given(run, given)
    columns = {name: counts[at % len(counts)] for at, name in enumerate(names)}
    table = run.encoding.table("counted")
    yield Compute(
        "list the counts", IN_KERNEL, lambda: to_table({"rule": rules["rule"], **columns}), table
    )
    return table


def sum_given(run: Run, rows: pa.Table, given: Given) -> Steps[str]:
    """Is given a row for each pattern, and gives a relation that adds their totals."""
    encoding, source = run.encoding, run.encoding.source
    amounts = run.amounts or (yield from _read_amounts(run))
    items = yield Read("hand the items over", f"SELECT id, code FROM {encoding.table('items')}")

    def add() -> pa.Table:
        item_of = np.zeros(run.last_code + 1, np.int32)
        item_of[to_numpy(items["code"])] = to_numpy(items["id"])
        numbers, sets = distinct_sets(given)
        sums = totals.sum_sets(amounts.coded, columns, item_of, sets, _overlap(source), run.workers)
        named = {f"sum{at}": np.append(column, 0).take(numbers) for at, column in enumerate(sums)}
        return to_table({**dict(zip(rows.column_names, rows.columns, strict=True)), **named})

    columns: list[Array] = []
    formulas = []
    for total, values in zip(source.totals, pa.concat_tables(amounts.values).columns, strict=True):
        first = len(columns)
        columns += totals.limbs(values)
        formula = _from_limbs(total, range(first, len(columns)))
        if values.null_count:  # as in SQL, a sum of nothing but NULLs is NULL
            formula = f"CASE WHEN sum{len(columns)} > 0 THEN {formula} END"
            columns.append(totals.known(values))
        formulas.append(f"({formula})::{total.type} AS {total.name}")
    yield Compute("sum the amounts", IN_KERNEL, add, encoding.table("totals"))
    return f"(SELECT {listed(rows.column_names, formulas)} FROM {encoding.table('totals')})"


def _overlap(source: BoundSource) -> int:
    [element, *others] = source.distinct_elements
    if not source.group_keys:
        return totals.ALL
    return totals.SOME if others or element.is_list or element.attributes else totals.AT_MOST_ONE


def _from_limbs(total: Total, limbs: range) -> str:
    if total.type == "DOUBLE":
        return f"sum{limbs[0]}"
    units = " + ".join(
        f"sum{at}::BIGINT::HUGEINT" + f" * {2 ** (totals.LIMB_BITS * place)}" * bool(place)
        for place, at in enumerate(limbs)
    )
    unit = f"'1e-{total.scale}'::DECIMAL(38,{total.scale})"
    return f"({units})::DECIMAL(38,0) * {unit}" if total.scale else units


def _read_amounts(run: Run) -> Steps[Amounts]:
    encoding, amounts = run.encoding, Amounts()
    source, names = encoding.table("source"), (one.amount.name for one in encoding.source.totals)
    select = f"SELECT {listed(names)} FROM {source}"
    amounts.values.append((yield Read("hand the amounts over", select, in_order=True)))

    def load(pieces: Iterator[pa.Table]) -> None:
        amounts.coded += [list(map(to_numpy, piece.columns)) for piece in pieces]

    place = f"(row_id - (SELECT min(rowid) FROM {source}))::INTEGER"
    select = f"SELECT gid, code::INTEGER, {place} FROM ({coded_rows(encoding, 'row_id')})"
    yield Stream("stream each row's codes to the kernel", select, load)
    return amounts
