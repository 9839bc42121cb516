"""From frequent itemsets to rules, by splitting each into a body and a head."""

from dataclasses import replace
from itertools import count

from minerule_sql.binder.query import Role, Sizes
from minerule_sql.engines.apriori.counter import Candidates
from minerule_sql.engines.apriori.search import new_counter
from minerule_sql.engines.itemsets import Itemsets, of_sizes, padded_items
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.limits import too_many
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, union, where
from minerule_sql.steps import Create, Steps

_OTHER: dict[Role, Role] = {"body": "head", "head": "body"}
_COLUMNS = "part, body_id, head_id, count, body_count, head_count"


def generate_rules(run: Run, itemsets: Itemsets, *, prunes: bool = True) -> Steps[Patterns]:
    """If it `prunes`, rules below the minimum confidence may be left out."""
    plan = itemsets.plan
    confidence = plan.query.thresholds.confidence if prunes else 0.0
    if plan.pushed.sizes["head"] == Sizes(1, 1) and (itemsets.is_held or not plan.encoding.tagged):
        edges, at_most = yield from itemsets.edges(confidence=confidence, only_rules=True)
        select = _of_wanted_sizes(plan, f"({_first_round(plan, edges)})")
        found = Patterns(itemsets, select, at_most, itemsets.is_held)
    elif plan.encoding.tagged:
        yield from itemsets.publish()
        found = Patterns(itemsets, _tagged_rules(itemsets), sum(itemsets.sizes[1:]))
    else:
        found = yield from _in_rounds(run, itemsets, prunes=prunes)
    return (yield from recount(run, found)) if itemsets.projected else found


def _tagged_rules(itemsets: Itemsets) -> str:
    """A tagged itemset with items of both sides is a rule as it stands."""
    plan = itemsets.plan
    return lines(
        "SELECT r.part, b.id AS body_id, h.id AS head_id,",
        "       r.count, b.count AS body_count, h.count AS head_count",
        "FROM (SELECT part, count, list_filter(items, lambda i: NOT is_head[i]) AS body_items,",
        "             list_filter(items, lambda i: is_head[i]) AS head_items",
        f"      FROM {itemsets.sets(_rule_sizes(plan))},",
        "           (SELECT list(is_head ORDER BY id ASC) AS is_head",
        f"            FROM {plan.table('items')})) r",
        f"JOIN {itemsets.sides('body')} b ON b.items = r.body_items",
        f"JOIN {itemsets.sides('head')} h ON h.items = r.head_items",
    )


def _rule_sizes(plan: Plan) -> Sizes:
    return Sizes(plan.pushed.fewest_items, None)


def grown_side(plan: Plan) -> Role:
    """The side that gains an item in each round, while the other loses it."""
    body, head = (plan.pushed.sizes[role].most for role in ("body", "head"))
    return "body" if body and body < (head or body + 1) else "head"


def _in_rounds(run: Run, itemsets: Itemsets, *, prunes: bool) -> Steps[Patterns]:
    """One round for each size of the grown side. Without pruning, only the first that is wanted."""
    plan, grown, limit = itemsets.plan, grown_side(itemsets.plan), run.encoding.max_patterns
    limit = min(limit, itemsets.plan.most_held or limit)
    wanted, rounds, total = plan.pushed.sizes[grown], [], 0
    edges, at_most = yield from itemsets.edges()
    select = _first_round(plan, edges)
    if wanted.least == 1 and (wanted.most == 1 or not prunes):
        return Patterns(itemsets, _of_wanted_sizes(plan, f"({select})"), at_most)
    for size in count(1):
        table = plan.table(f"rules{size}")
        if grown == "head":  # confidence only falls as the head grows
            select = _confident(plan, select)
        bounded = select if run.dry else f"{select}\nLIMIT {limit + 1}"
        rows = yield Create(f"make the rules whose {grown} has {size} items", bounded, table)
        total += rows or 0
        is_all_returned = plan.keeps_all and not any(s.most for s in plan.query.sizes.values())
        if (rows or 0) > limit or (total > limit and is_all_returned):
            problem = f"With a {grown} of size {size} or less there are over {limit:,} rules"
            raise too_many(run, problem, is_of_answer=is_all_returned)
        if size >= wanted.least:
            rounds.append(_of_wanted_sizes(plan, table))
        if rows == 0 or size == wanted.most or size + 1 >= itemsets.depth:
            break
        select = _next_round(plan, edges, table, size + 1)
    nothing = f"SELECT * FROM ({_of_wanted_sizes(plan, table)}) WHERE false"
    return Patterns(itemsets, union(rounds) or nothing, total)


def _first_round(plan: Plan, edges: str) -> str:
    """The rules whose grown side has one item."""
    edges = of_sizes(edges, _rule_sizes(plan))
    return _split(plan, "e", "g", f"FROM {edges} e\nJOIN {plan.table('items')} g ON g.id = e.item")


def _next_round(plan: Plan, edges: str, previous: str, size: int) -> str:
    """Moves one more item across, a later one than the last, so that no rule is made twice."""
    grown = grown_side(plan)
    rests = of_sizes(edges, Sizes(plan.pushed.sizes[_OTHER[grown]].least + 1, None))
    # One key, so that the optimizer cannot join the grown sides before the edges.
    key = "({}::BIGINT << 32) + {}".format
    source = lines(
        f"FROM {previous} r",
        f"JOIN {rests} e ON e.id = r.{_OTHER[grown]}_id AND e.item > r.last_item",
        f"JOIN {of_sizes(edges, Sizes(size, size))} g",
        f"  ON {key('g.subset', 'g.item')} = {key(f'r.{grown}_id', 'e.item')}",
    )
    return _split(plan, "r", "r", source)


def _split(plan: Plan, whole: str, with_part: str, source: str) -> str:
    grown = grown_side(plan)
    rest = _OTHER[grown]
    return lines(
        f"SELECT {with_part}.part, e.subset AS {rest}_id, g.id AS {grown}_id, {whole}.count,",
        f"       e.subset_count AS {rest}_count, g.count AS {grown}_count,",
        "       e.size - 1 AS rest_size, e.item AS last_item",
        source,
    )


def _of_wanted_sizes(plan: Plan, rules: str) -> str:
    most = plan.pushed.sizes[_OTHER[grown_side(plan)]].most
    return f"SELECT {_COLUMNS} FROM {rules} {where([f'rest_size <= {most}' if most else ''])}"


def _confident(plan: Plan, rules: str) -> str:
    """Drops the rules below the minimum confidence, where the true one can only be lower still."""
    if "confidence" not in plan.query.thresholds.minimums:
        return rules
    return lines(
        f"SELECT r.* FROM ({rules}) r JOIN {plan.table('partitions')} USING (part)",
        f"WHERE {MEASURES['confidence'].sql} >= min_confidence",
    )


def recount(run: Run, found: Patterns) -> Steps[Patterns]:
    """A projected search saw only some of the groups that hold a side of several items.

    Branch and bound has counted its bodies, but none of its longer heads.
    """
    itemsets, plan = found.itemsets, found.itemsets.plan
    roles = plan.query.roles[-1:] if found.is_partial else plan.query.roles
    mosts = (plan.pushed.sizes[role].most or itemsets.depth for role in roles)
    width = min(max(mosts), itemsets.depth - 1)
    if width < 2:
        return found
    rules, sides, counts = map(plan.table, ("projected_rules", "sides", "side_counts"))
    yield from itemsets.publish()
    yield Create("keep the rules of the projected search", _confident(plan, found.select), rules)
    used = f"SELECT unnest([{', '.join(f'{role}_id' for role in roles)}]) FROM {rules}"
    longer = itemsets.sets(Sizes(2, None))
    select = f"SELECT id, {padded_items(width)} FROM {longer} WHERE id IN ({used})"
    rows = yield Create("list their sides", select, sides)
    counted = yield from new_counter(run).count_itemsets(Candidates(sides, width, rows or 0))
    yield Create("count the sides in all groups", f"SELECT id, count FROM {counted}", counts)
    select = lines(
        "SELECT r.* REPLACE (coalesce(b.count, body_count) AS body_count,",
        "                    coalesce(h.count, head_count) AS head_count)",
        f"FROM {rules} r",
        f"LEFT JOIN {counts} b ON b.id = r.body_id",
        f"LEFT JOIN {counts} h ON h.id = r.head_id",
    )
    return replace(found, select=select, is_held=False)
