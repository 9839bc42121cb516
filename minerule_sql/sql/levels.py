"""Apriori's levels: the candidates Ck and the frequent itemsets Lk.

An itemset has its items in ascending order as item1..itemk. subsetj is the id of the itemset
without itemj, so subsetk is its prefix. Ids run on from level to level, in the order of the items.
"""

from minerule_sql.planner.plan import Plan
from minerule_sql.sql.text import all_of, lines, listed, numbered, where

# Sums are added in another order here than in the rule condition, so they may round differently.
_SLACK = "0.999999"


def level(plan: Plan, k: int) -> str:
    return plan.table(f"L{k}")


def first_level(plan: Plan) -> str:
    columns = ["*", "id AS item1", "0 AS subset1"]
    tests = ["count < group_count"] if plan.keeps_generators else []
    if plan.encoding.tagged:
        columns += [
            "is_head::INTEGER AS heads",
            "id * (1 - heads) AS body_id",
            "id * heads AS head_id",
        ]
    for at, budget in enumerate(plan.pushed.budgets, 1):
        columns += [f"({budget.weight})::DOUBLE AS total{at}", f"({budget.limit}) AS limit{at}"]
        columns += [f"({budget.weight})::DOUBLE AS heaviest{at}"]
        if not budget.spare:
            tests.append(_within(f"total{at}", f"limit{at}"))
    select = f"SELECT {listed(columns)} FROM {plan.table('items')}"
    return f"SELECT * FROM ({select})\n{where(tests)}" if tests else select


def _within(total: str, limit: str, spared: str = "") -> str:
    return f"({limit} = 'Infinity'::DOUBLE OR {total} * {_SLACK}{spared} <= {limit})"


def _carried(plan: Plan, subsets: list[str], added: str) -> dict[str, tuple[str, str]]:
    """What a candidate knows from its subsets and its last item: name -> (type, SQL)."""
    columns = {}
    if plan.encoding.tagged:
        columns["heads"] = "INTEGER", f"p.heads + {added}.heads"
        for side in ("body_id", "head_id"):  # the longest is the whole side, and has the last id
            columns[side] = "INTEGER", f"greatest({listed(f'{s}.{side}' for s in subsets)})"
    for at in range(1, len(plan.pushed.budgets) + 1):
        columns[f"total{at}"] = "DOUBLE", f"(p.total{at} + {added}.total{at})"
        columns[f"heaviest{at}"] = "DOUBLE", f"greatest(p.heaviest{at}, {added}.total{at})"
    if plan.keeps_generators:
        columns["subset_count"] = "BIGINT", f"least({listed(f'{s}.count' for s in subsets)})"
    return columns


def _constraints(plan: Plan, k: int, added: str) -> list[str]:
    """The anti-monotone constraints, as predicates of the join."""
    carried = {name: sql for name, (_, sql) in _carried(plan, [], added).items()}
    tests = []
    if plan.encoding.tagged:
        sizes = {"head": carried["heads"], "body": f"{k} - ({carried['heads']})"}
        for role, bounds in plan.pushed.sizes.items():
            if bounds.most and bounds.most < k:
                tests.append(f"{sizes[role]} <= {bounds.most}")
    for at, budget in enumerate(plan.pushed.budgets, 1):
        spared = f" - {budget.spare} * {carried[f'heaviest{at}']}" if budget.spare else ""
        tests.append(_within(carried[f"total{at}"], f"{added}.limit{at}", spared))
    return tests


def _compatible(plan: Plan) -> list[str]:
    """Which two items may share a rule. The prune keeps the others apart at every later level."""
    baskets = plan.query.baskets
    tests = [plan.query.pair_filter or ""]
    if plan.encoding.tagged and not baskets.clusters:
        tests.append("p.thing <> q.thing")
    if merging := [a.number for a in baskets.attributes if a.bins and a.bins.merging]:
        two_ranges = "p.attribute = q.attribute AND p.label <> q.label"
        tests.append(f"({two_ranges} AND p.attribute IN {merging}) IS NOT TRUE")
    if baskets.same_level:
        tests.append("(p.attribute = q.attribute AND p.level <> q.level) IS NOT TRUE")
    if any(attribute.hierarchies for attribute in baskets.attributes):
        tests += [
            f"NOT EXISTS (FROM {plan.table('ancestry')} a "
            f"WHERE a.label = {one}.label AND a.ancestor = {other}.label)"
            for one, other in ("pq", "qp")
        ]
    return tests


def pair_candidates(plan: Plan, pairs: str) -> str:
    """The counted pairs, in the shape of counted candidates."""
    carried = (f"{sql} AS {name}" for name, (_, sql) in _carried(plan, ["p", "q"], "q").items())
    columns = "p.part, c.item1, c.item2, c.item2 AS subset1, c.item1 AS subset2"
    return lines(
        f"(SELECT {listed(columns, carried, 'c.count')}",
        f"FROM {pairs} c",
        f"JOIN {level(plan, 1)} p ON p.id = c.item1",
        f"JOIN {level(plan, 1)} q ON q.id = c.item2",
        where([*_compatible(plan), *_constraints(plan, 2, "q")]) + ")",
    )


def join_size(plan: Plan, k: int) -> str:
    siblings = f"SELECT count(*) AS n FROM {level(plan, k - 1)} GROUP BY subset{k - 1}"
    return f"SELECT coalesce(sum(n * (n - 1) // 2), 0) FROM ({siblings})"


def _candidate_columns(plan: Plan, k: int) -> dict[str, str]:
    names = ["part", *numbered("item", k), *numbered("subset", k)]
    carried = {name: kind for name, (kind, _) in _carried(plan, [], "").items()}
    return dict.fromkeys(names, "INTEGER") | carried


def candidate_table(plan: Plan, k: int) -> str:
    return listed(f"{name} {kind}" for name, kind in _candidate_columns(plan, k).items())


def join_and_prune(plan: Plan, k: int, *, stored: bool) -> str:
    """Joins two itemsets with the same prefix, and keeps those whose other subsets are frequent.

    A `stored` join is pruned on all threads, and in full vectors.
    """
    previous, last, others = level(plan, k - 1), k - 1, numbered("s", k - 2)
    carried = _carried(plan, ["p", "q"], "added")
    needs_added = plan.encoding.tagged or plan.pushed.budgets
    join = lines(
        f"  SELECT p.part, {listed(numbered('p.item', last))}, q.item{last} AS item{k},",
        f"         {listed(numbered('p.subset', k - 2))}, q.id AS q_id, p.id AS p_id",
        *(f"         , {sql} AS {name}" for name, (_, sql) in carried.items()),
        f"  FROM {previous} p JOIN {previous} q",
        f"    ON p.subset{last} = q.subset{last} AND p.item{last} < q.item{last}",
        f"  JOIN {level(plan, 1)} added ON added.id = q.item{last}" if needs_added else None,
        where(_constraints(plan, k, "added")),
    )
    # One key, or the optimizer may join the subsets with each other, on their last item alone.
    key = "({0}.subset{1}::BIGINT << 32) + {0}.item{2}".format
    prune = (
        f"JOIN {previous} {s} ON {key(s, last, last)} = {key('c', j, k)}"
        for j, s in enumerate(others, 1)
    )
    completed = (_completed(name, others) for name in carried)
    return lines(
        f"WITH joined AS {'' if stored else 'NOT '}MATERIALIZED (",
        "  -- join: two itemsets with the same prefix",
        f"{join})",
        "-- prune: every other subset, a subset of p with the new item, must be frequent too",
        f"SELECT c.part, {listed(numbered('c.item', k))},",
        f"       {listed((f'{s}.id' for s in others), 'c.q_id, c.p_id', completed)}",
        "FROM joined c",
        *prune,
    )


def _completed(name: str, subsets: list[str]) -> str:
    """A carried column, once the prune has found the remaining subsets."""
    if name == "subset_count":
        return f"least(c.{name}, {listed(f'{s}.count' for s in subsets)})"
    if name in ("body_id", "head_id"):
        return f"greatest({listed(f'{s}.{name}' for s in ('c', *subsets))})"
    return f"c.{name}"


def frequent(plan: Plan, k: int, counted: str) -> str:
    """The candidates that reach their partition's support."""
    columns = [f"c.{name}" for name in _candidate_columns(plan, k) if name != "subset_count"]
    ids = plan.table("items") if k == 2 else level(plan, k - 1)
    number = f"row_number() OVER (ORDER BY c.subset{k} ASC, c.item{k} ASC)"
    tests = ["c.count >= pt.min_count", "c.count < c.subset_count" if plan.keeps_generators else ""]
    select = lines(
        f"SELECT ((SELECT max(id) FROM {ids}) + {number})::INTEGER AS id, {listed(columns)}, c.count",
        f"FROM {counted} c JOIN {plan.table('partitions')} pt ON pt.part = c.part",
        where(tests),
    )
    if not plan.encoding.tagged:
        return select
    body = "CASE WHEN heads = 0 THEN id ELSE body_id END AS body_id"
    head = f"CASE WHEN heads = {k} THEN id ELSE head_id END AS head_id"
    return f"SELECT * REPLACE ({body}, {head}) FROM ({select})"
