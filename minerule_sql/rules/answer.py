"""Makes the result: in one query, or in the kernel if that is loaded."""

from minerule_sql.binder.types import SMALL_INTEGERS, survives_arrow
from minerule_sql.rules import result
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import listed
from minerule_sql.steps import Answer, Count, Fetch, Return, Steps

_FEW_RULES = 10_000
_PER_RULE, _PER_COLUMN, _PER_VALUE = 48, 8, 4  # bytes, by estimate


def answer(run: Run, found: Patterns) -> Steps[Answer]:
    itemsets, plan = found.itemsets, found.itemsets.plan
    rules, types = result.cut(plan, found.select), result.column_types(plan)
    yield from guard_result(run, found, rules)
    is_short = plan.query.top or plan.query.output.limit or found.at_most < _FEW_RULES
    if (
        run.groups
        and (itemsets.is_held or not is_short)
        and all(map(survives_arrow, types.values()))
    ):
        from minerule_sql.rules.in_kernel import result_table

        table = yield from result_table(run, found, rules)
        return Answer(len(table), table=table, types=types)
    yield from itemsets.publish()
    made: Answer = yield Return("measure, sort and decode", result.final(itemsets, rules))
    return made


def guard_result(run: Run, found: Patterns, rules: str) -> Steps[None]:
    """Counts the rules only if their upper bound is too many, or too large."""
    what = f"{found.itemsets.plan.query.source.pattern}s"
    count = yield from limits.guard_rules(run, found.at_most, rules, what, is_of_answer=True)
    if run.dry or (found.at_most if count is None else count) < _FEW_RULES:
        return
    each = yield from _bytes_per_row(found)
    # A trial counts its itemsets as the kernel would, so that both refuse alike.
    held = 0 if run.strategy.counting == "sql" else limits.itemset_bytes(found.itemsets.sizes)
    if count is None and found.is_held:
        count = found.at_most
    elif count is None and limits.shortage(run, held + found.at_most * each):
        [(count,)] = yield Count(f"count the {what}", f"SELECT count(*) FROM ({rules})")
    if count:
        subject = f"The {count:,} {what} take"
        limits.guard_memory(run, subject, held + count * each, is_of_answer=True)


def _bytes_per_row(found: Patterns) -> Steps[float]:
    plan, sizes = found.itemsets.plan, found.itemsets.sizes
    shown = dict.fromkeys(column for _, column in result.list_sources(plan).values())
    source, widths = plan.query.source, [_PER_VALUE]
    if source.label or any(e.type not in SMALL_INTEGERS for e in source.distinct_elements):
        lengths = listed(f"coalesce(avg(strlen({column}::VARCHAR)), 0)" for column in shown)
        [widths] = yield Fetch("size the items", f"SELECT {lengths} FROM {plan.table('items')}")
    members = sum(k * size for k, size in enumerate(sizes, 1)) / max(sum(sizes), 1)
    per_member: float = sum(width + _PER_VALUE for width in widths)
    per_key: float = 0
    if keys := [key.name for key in source.partition_keys]:
        length = " + ".join(f"coalesce(avg(strlen({key}::VARCHAR)), 0)" for key in keys)
        select = f"SELECT {length} FROM {plan.table('partitions')}"
        [(per_key,)] = yield Fetch("size the partitions' keys", select)
    return _PER_RULE + _PER_COLUMN * len(result.columns(plan)) + per_key + members * per_member
