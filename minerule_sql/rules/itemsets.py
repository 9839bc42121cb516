"""The itemsets that a statement asks for, where the search has found more than those."""

from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.rules.patterns import Patterns
from minerule_sql.steps import Steps


def choose_itemsets(itemsets: Itemsets) -> Steps[Patterns]:
    """A condensed set is told by its immediate subsets or supersets."""
    plan, kind, total = itemsets.plan, itemsets.plan.query.condensed, sum(itemsets.sizes)
    select = f"SELECT part, id AS body_id, count FROM {itemsets.sides('body')} s"
    # The depth-first engine compares a generator with only one of its subsets.
    if not kind or (plan.condenses and not (kind == "generator" and itemsets.is_held)):
        return Patterns(itemsets, select, total, itemsets.is_held)
    edges, _ = yield from itemsets.edges()
    if kind == "generator":
        tied = f"ANTI JOIN {edges} e ON e.id = s.id AND e.count = e.subset_count"
        in_all = f"(part, count) IN (SELECT part, group_count FROM {plan.table('partitions')})"
        return Patterns(itemsets, f"{select}\n{tied}\nWHERE NOT {in_all}", total)
    if plan.query.thresholds.level_supports:  # searched at the lowest, so not all are frequent
        meets = f"JOIN {plan.table('items')} i ON i.id = e.item AND e.count >= i.level_count"
        edges = f"(FROM {edges} WHERE id IN (SELECT e.id FROM {edges} e {meets}))"
    as_frequent = " AND e.count = e.subset_count" if kind == "closed" else ""
    return Patterns(
        itemsets, f"{select}\nANTI JOIN {edges} e ON e.subset = s.id{as_frequent}", total
    )
