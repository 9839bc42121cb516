"""INTEREST: drops the rules that a kept, more general rule predicts."""

from dataclasses import replace
from itertools import count

from minerule_sql.binder.query import Role
from minerule_sql.planner.plan import Plan
from minerule_sql.quoting import literal
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.limits import guard_rules
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, union
from minerule_sql.steps import Change, Create, Fetch, Steps

_HEIGHT = "coalesce(body_height, 0) + coalesce(head_height, 0)"


def interesting(run: Run, found: Patterns) -> Steps[Patterns]:
    plan, rules = found.itemsets.plan, found.itemsets.plan.table("rules")
    yield from guard_rules(run, found.at_most, found.select, "rules for INTEREST to compare")
    yield Create("order the rules, the most general first", _numbered_rules(found.select), rules)
    pairs = _ancestor_rules(plan, found.itemsets.sides("body"), found.itemsets.sides("head"))
    yield Create("compare each rule with its ancestors", pairs, plan.table("ancestor_rules"))
    for turn in count(2):
        yield Change("drop the rules that an ancestor predicts", _drop_predicted(plan, turn))
        later = _later_rules(plan, turn)
        left = yield Fetch("look for more special rules", f"{later} LIMIT 1")
        if not (yield from run.goes_on("rounds of INTEREST", turn, len(left), later)):
            break
    return replace(found, select=f"SELECT * FROM {rules}")


def _numbered_rules(rules: str) -> str:
    """A rule's ancestors are all in earlier rounds, since they stand higher."""
    turn = f"dense_rank() OVER (ORDER BY {_HEIGHT} DESC)"
    return f"SELECT row_number() OVER () AS rule, {turn} AS turn, * FROM ({rules})"


def _generalisations(plan: Plan, sides: str, role: Role) -> str:
    """Each side of a rule beside each other one that has ancestors in place of its items."""
    items = plan.table("items")
    stands_for = union(
        [
            f"SELECT id AS item, id AS general FROM {items}",
            lines(
                f"SELECT i.id, g.id FROM {items} i JOIN {plan.table('ancestry')} a USING (label)",
                f"JOIN {items} g ON g.label = a.ancestor",
                "AND g.part = i.part AND g.is_head = i.is_head",
            ),
        ]
    )
    return lines(
        "(WITH RECURSIVE",
        f"used AS (SELECT id, items FROM {sides}",
        f"         WHERE id IN (SELECT {role}_id FROM {plan.table('rules')})),",
        f"stands_for AS ({stands_for}),",
        "replaced AS (",
        "  SELECT id, items, []::INTEGER[] AS done FROM used",
        "  UNION ALL",
        "  SELECT id, items, list_append(done, general)",
        "  FROM replaced JOIN stands_for ON item = items[len(done) + 1])",
        "SELECT DISTINCT r.id, used.id AS general",
        "FROM replaced r JOIN used ON used.items = list_sort(r.done, 'ASC')",
        "WHERE len(r.done) = len(r.items))",
    )


def _ancestor_rules(plan: Plan, body_sides: str, head_sides: str) -> str:
    """Each rule and ancestor, and whether the rule beats what that ancestor predicts."""
    rules, factor = plan.table("rules"), literal(plan.query.thresholds.interest)
    # A side's weight is the product of its items' counts, so unchanged items cancel out.
    support = "r.count * a.body_weight * a.head_weight / (a.count * r.body_weight * r.head_weight)"
    confidence = "r.count * a.head_weight * a.body_count / (a.count * r.head_weight * r.body_count)"
    return lines(
        "SELECT r.rule, r.turn, a.rule AS ancestor,",
        f"       greatest({support}, {confidence}) >= {factor} AS surprises",
        f"FROM {rules} r",
        f"JOIN {_generalisations(plan, body_sides, 'body')} b ON b.id = r.body_id",
        f"JOIN {_generalisations(plan, head_sides, 'head')} h ON h.id = r.head_id",
        f"JOIN {rules} a ON a.body_id = b.general AND a.head_id = h.general AND a.rule <> r.rule",
    )


def _drop_predicted(plan: Plan, turn: int) -> str:
    """Deletes one round's rules that fail against a closest kept ancestor."""
    rules, pairs = plan.table("rules"), plan.table("ancestor_rules")
    return lines(
        f"DELETE FROM {rules} WHERE rule IN (",
        f"  WITH kept AS (FROM {pairs} WHERE turn = {turn}",
        f"                AND ancestor IN (SELECT rule FROM {rules}))",
        "  SELECT rule FROM kept",
        "  ANTI JOIN (SELECT k.rule, above.ancestor",
        f"             FROM kept k JOIN {pairs} above ON above.rule = k.ancestor)",
        "  USING (rule, ancestor)",
        "  WHERE NOT surprises)",
    )


def _later_rules(plan: Plan, turn: int) -> str:
    return f"SELECT rule FROM {plan.table('rules')} WHERE turn > {turn}"
