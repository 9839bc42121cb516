"""What the statement asks of every itemset, in a form that either engine can test."""

from minerule_sql.planner.plan import SLACK, Plan, SumBound
from minerule_sql.sql_text import lines, listed, where


def sum_bounds(plan: Plan) -> list[SumBound]:
    """Those of the rule condition and, where items are tagged, the greatest size of each side."""
    sides = plan.pushed.sizes.items() if plan.encoding.tagged else ()
    return [
        *plan.pushed.sum_bounds,
        *(
            SumBound(f"(is_head = {role == 'head'})::INTEGER", str(sizes.most), 0)
            for role, sizes in sides
            if sizes.most
        ),
    ]


def exclusions(plan: Plan) -> list[tuple[str, str]]:
    """Each is a family and a variant. Items of a family share a rule only in the same variant."""
    source, found = plan.query.source, []
    among = "CASE WHEN attribute IN {} THEN attribute END".format
    numbered = "dense_rank() OVER (ORDER BY {} ASC)".format
    if plan.encoding.tagged and not source.clusters:
        found.append(("base_item", "id"))
    if plan.query.single_attributes:
        found.append((among(list(plan.query.single_attributes)), "id"))
    if merging := [a.number for a in source.attributes if a.bins and a.bins.merging]:
        found.append((among(merging), numbered("label")))
    if source.same_level:
        found.append(("attribute", numbered("level")))
    return found


def has_ancestors(plan: Plan) -> bool:
    """Whether the table `ancestry` lists labels that may not share a rule."""
    return any(attribute.hierarchies for attribute in plan.query.source.attributes)


def within(total: str, limit: str, spared: str = "") -> str:
    return f"({limit} = 'Infinity'::DOUBLE OR {total} * {SLACK}{spared} <= {limit})"


def allowed_items(plan: Plan, *tests: str) -> str:
    """The items that can be in an answer, with their figures for each bound and exclusion."""
    columns, all_tests = ["*"], list(tests)
    for at, bound in enumerate(sum_bounds(plan), 1):
        columns += [
            f"({bound.weight})::DOUBLE AS total{at}",
            f"({bound.limit})::DOUBLE AS limit{at}",
        ]
        if bound.spare:
            columns.append(f"({bound.weight})::DOUBLE AS heaviest{at}")
        else:
            all_tests.append(within(f"total{at}", f"limit{at}"))
    for at, (family, variant) in enumerate(exclusions(plan), 1):
        columns += [f"{family} AS family{at}", f"{variant} AS variant{at}"]
    select = f"SELECT {listed(columns)} FROM {plan.table('items')}"
    return lines(f"SELECT * FROM ({select})", where(all_tests)) if all_tests else select
