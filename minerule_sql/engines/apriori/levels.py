"""Apriori's levels: the candidates Ck and the frequent itemsets Lk.

An itemset is a `prefix`, the id of an itemset one level down, and a later `item`. In Lk it also
lists its ascending `items`, and for each of them the id and count of the subset without it. Ids
run on from level to level, in the order of the items.
"""

from minerule_sql.planner.plan import Encoding, Plan
from minerule_sql.sql_text import lines, listed, where

COLUMNS = ("id", "part", "size", "prefix", "item", "count", "items", "subsets", "subset_counts")
# Sums are added in another order here than in the rule condition, so they may round differently.
_SLACK = "0.999999"
_FEW_SUBSETS = 4


def level(plan: Plan | Encoding, k: int) -> str:
    return plan.table(f"L{k}")


def first_level(plan: Plan) -> str:
    columns = ["*, 1 AS size, 0 AS prefix, id AS item"]
    columns += ["[id] AS items, [0] AS subsets, [group_count] AS subset_counts"]
    tests = ["count < group_count"] if plan.keeps_generators else []
    if plan.encoding.tagged:
        columns.append("is_head::INTEGER AS heads")
    for at, budget in enumerate(plan.pushed.sum_bounds, 1):
        columns += [f"({budget.weight})::DOUBLE AS total{at}", f"({budget.limit}) AS limit{at}"]
        columns += [f"({budget.weight})::DOUBLE AS heaviest{at}"]
        if not budget.spare:
            tests.append(_within(f"total{at}", f"limit{at}"))
    select = f"SELECT {listed(columns)} FROM {plan.table('items')}"
    return f"SELECT * FROM ({select})\n{where(tests)}" if tests else select


def _within(total: str, limit: str, spared: str = "") -> str:
    return f"({limit} = 'Infinity'::DOUBLE OR {total} * {_SLACK}{spared} <= {limit})"


def carried(plan: Plan, added: str = "added") -> dict[str, str]:
    """What the constraints need to know of an itemset, from its prefix `p` and its last item."""
    columns = {"heads": f"(p.heads + {added}.heads)"} if plan.encoding.tagged else {}
    for at in range(1, len(plan.pushed.sum_bounds) + 1):
        columns[f"total{at}"] = f"(p.total{at} + {added}.total{at})"
        columns[f"heaviest{at}"] = f"greatest(p.heaviest{at}, {added}.total{at})"
    return columns


def _named(columns: dict[str, str]) -> list[str]:
    return [f"{sql} AS {name}" for name, sql in columns.items()]


def _constraints(plan: Plan, k: int, added: str) -> list[str]:
    """The anti-monotone constraints, as predicates of the join."""
    known, tests = carried(plan, added), []
    if plan.encoding.tagged:
        sizes = {"head": known["heads"], "body": f"{k} - {known['heads']}"}
        for role, bounds in plan.pushed.sizes.items():
            if bounds.most and bounds.most < k:
                tests.append(f"{sizes[role]} <= {bounds.most}")
    for at, budget in enumerate(plan.pushed.sum_bounds, 1):
        spared = f" - {budget.spare} * {known[f'heaviest{at}']}" if budget.spare else ""
        tests.append(_within(known[f"total{at}"], f"{added}.limit{at}", spared))
    return tests


def _compatible(plan: Plan) -> list[str]:
    """Which two items may share a rule. The prune keeps the others apart at every later level."""
    source = plan.query.source
    tests = [plan.query.pair_filter] if plan.query.pair_filter else []
    if plan.encoding.tagged and not source.clusters:
        tests.append("p.base_item <> q.base_item")
    if merging := [a.number for a in source.attributes if a.bins and a.bins.merging]:
        two_ranges = "p.attribute = q.attribute AND p.label <> q.label"
        tests.append(f"({two_ranges} AND p.attribute IN {merging}) IS NOT TRUE")
    if source.same_level:
        tests.append("(p.attribute = q.attribute AND p.level <> q.level) IS NOT TRUE")
    if any(attribute.hierarchies for attribute in source.attributes):
        tests += [
            f"NOT EXISTS (FROM {plan.table('ancestry')} a "
            f"WHERE a.label = {one}.label AND a.ancestor = {other}.label)"
            for one, other in ("pq", "qp")
        ]
    return tests


def restricts_pairs(plan: Plan) -> bool:
    return bool(_compatible(plan) or carried(plan))


def admitted_pairs(plan: Plan, pairs: str) -> str:
    """The counted pairs that the statement allows, with what they carry."""
    return lines(
        f"(SELECT {listed('c.*', _named(carried(plan, 'q')))} FROM {pairs} c",
        f"JOIN {level(plan, 1)} p ON p.id = c.prefix",
        f"JOIN {level(plan, 1)} q ON q.id = c.item",
        where([*_compatible(plan), *_constraints(plan, 2, "q")]) + ")",
    )


def join_size(plan: Plan, k: int) -> str:
    """How many pairs the join makes, and the most itemsets that share a prefix."""
    siblings = f"SELECT count(*) AS n FROM {level(plan, k - 1)} GROUP BY prefix"
    return f"SELECT coalesce(sum(n * (n - 1) // 2), 0), coalesce(max(n), 0) FROM ({siblings})"


def candidate_table(plan: Plan) -> str:
    extra = (f"{name} {'INTEGER' if name == 'heads' else 'DOUBLE'}" for name in carried(plan))
    return listed("prefix INTEGER, item INTEGER", extra)


def join_and_prune(plan: Plan, k: int, *, streamed: bool) -> str:
    """Joins two itemsets with the same prefix, and keeps those whose other subsets are frequent.

    Those are p's subsets, each with q's item. A join for each of them streams, and is the quickest
    while they are few. Beyond that, planning the joins costs more than listing the failures.
    """
    previous, extra = level(plan, k - 1), carried(plan)
    still_frequent = "p.count >= pt.min_count AND q.count >= pt.min_count"
    join = lines(
        f"FROM {previous} p",
        f"JOIN {previous} q ON p.prefix = q.prefix AND p.item < q.item  -- join",
        f"JOIN {level(plan, 1)} added ON added.id = q.item" if extra else None,
        f"JOIN {plan.table('partitions')} pt ON pt.part = p.part" if plan.lowers_support else None,
    )
    tests = where([*_constraints(plan, k, "added"), still_frequent * plan.lowers_support])
    columns = listed("p.id AS prefix, q.item", _named(extra))
    if streamed or k <= _FEW_SUBSETS:
        subsets = ["p.item"] if k == 3 else [f"p.subsets[{j}]" for j in range(1, k - 1)]
        # One key, so that the optimizer can only join a subset after both p and q.
        key = "({}::BIGINT << 32) + {}.item".format
        prune = (
            f"JOIN {previous} s{j}  -- prune\n"
            f"  ON {key(f's{j}.prefix', f's{j}')} = {key(subset, 'q')}"
            for j, subset in enumerate(subsets, 1)
        )
        return lines(f"SELECT {columns}", join, *prune, tests)
    return lines(
        f"WITH joined AS MATERIALIZED (\nSELECT {columns}, p.subsets",
        join,
        f"{tests}),",
        "pruned AS (  -- prune: those with a subset that is not frequent",
        f"  FROM (SELECT prefix, item, unnest(subsets[:{k - 2}]) AS subset FROM joined) c",
        f"  ANTI JOIN {previous} s ON s.prefix = c.subset AND s.item = c.item)",
        f"SELECT {listed('prefix, item', extra)} FROM joined ANTI JOIN pruned USING (prefix, item)",
    )


def spelled_out(encoding: Encoding, k: int) -> str:
    """The candidates with their items as columns, which is how itemsets are counted."""
    items = (f"p.items[{j}] AS item{j}" for j in range(1, k))
    return lines(
        f"(SELECT c.rowid AS rowid, c.*, {listed(items)}, c.item AS item{k}",
        f" FROM {encoding.table(f'C{k}')} c JOIN {level(encoding, k - 1)} p ON p.id = c.prefix)",
    )


def frequent(
    encoding: Encoding, k: int, counted: str, extra: tuple[str, ...], *, only_generators: bool
) -> str:
    """The counted candidates that reach their partition's support, as a level."""
    previous = level(encoding, k - 1)
    last_id = f"SELECT max(id) FROM {encoding.table('items') if k == 2 else previous}"
    number = f"({last_id}) + row_number() OVER (ORDER BY prefix ASC, item ASC)"
    columns = listed(
        f"({number})::INTEGER AS id, part, {k} AS size, prefix, item, count, items",
        "list_append(ids, prefix) AS subsets, list_append(counts, prefix_count) AS subset_counts",
        extra,
    )
    return lines(
        "WITH kept AS MATERIALIZED (",
        f"  SELECT {listed('p.part, c.prefix, c.item, c.count', (f'c.{name}' for name in extra))},",
        "         list_append(p.items, c.item) AS items, p.subsets, p.count AS prefix_count",
        f"  FROM {counted} c JOIN {previous} p ON p.id = c.prefix",
        f"  JOIN {encoding.table('partitions')} pt ON pt.part = p.part",
        "  WHERE c.count >= pt.min_count),",
        "found AS (",
        "  SELECT c.prefix, c.item, list(s.id ORDER BY s.id DESC) AS ids,",
        "         list(s.count ORDER BY s.id DESC) AS counts",
        "  FROM (SELECT prefix, item, unnest(subsets) AS subset FROM kept) c",
        f"  JOIN {previous} s ON s.prefix = c.subset AND s.item = c.item GROUP BY ALL)",
        f"SELECT {columns}",
        "FROM kept JOIN found USING (prefix, item)",
        "WHERE count < least(list_min(counts), prefix_count)" if only_generators else None,
    )
