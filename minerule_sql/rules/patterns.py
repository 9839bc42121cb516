"""From a search's levels to the rules or itemsets that pass all but TOP k and LIMIT."""

from dataclasses import dataclass, replace
from itertools import count

from minerule_sql.binder.query import Role
from minerule_sql.engines.apriori.counter import Itemsets
from minerule_sql.engines.itemsets import Lattice
from minerule_sql.rules import generation, interest, itemsets, redundancy
from minerule_sql.rules import result as results
from minerule_sql.runtime.limits import guard_rules, refuse
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import union
from minerule_sql.steps import Change, Create, Fetch, Steps


@dataclass(frozen=True)
class Patterns:
    select: str
    at_most: int
    sides: dict[Role, str]  # for each side, a relation of (id, items)
    frequent: str = ""  # the same, before the minimums and the rule condition
    in_lattice: bool = True  # whether the sides' ids are those of the levels


def find_patterns(run: Run, lattice: Lattice) -> Steps[Patterns]:
    plan, query = lattice.plan, lattice.plan.query
    found = yield from (_rules if query.is_rules else _itemsets)(run, lattice)
    found = replace(
        found, select=results.passing(plan, found.select, found.sides), frequent=found.select
    )
    if query.thresholds.interest is not None:
        found = yield from _interesting(run, lattice, found)
    if query.condensed == "nonredundant":
        found = yield from _nonredundant(run, lattice, found)
    return found


def _rules(run: Run, lattice: Lattice) -> Steps[Patterns]:
    plan = lattice.plan
    if plan.encoding.tagged:
        select, at_most = generation.tagged_splits(lattice), sum(lattice.sizes[1:])
    else:
        select, at_most = yield from _split(run, lattice)
    if lattice.projected:
        select = yield from _recount(run, lattice, select)
    return Patterns(select, at_most, {role: lattice.sides(role) for role in plan.query.roles})


def _split(run: Run, lattice: Lattice) -> Steps[tuple[str, int]]:
    """Splits each itemset into body and head, in one round for each size of the grown side."""
    plan, grown = lattice.plan, generation.grown_side(lattice)
    wanted, limit = plan.pushed.sizes[grown], run.encoding.max_patterns
    select = generation.first_splits(lattice)
    if wanted.most == 1 == wanted.least:
        at_most = sum(k * size for k, size in enumerate(lattice.sizes[1:], 2))
        return generation.sized(lattice, f"({select})"), at_most
    rounds, total = [], 0
    for size in count(1):
        table, select = plan.table(f"splits{size}"), generation.worth_growing(lattice, select)
        bounded = select if run.dry else f"{select}\nLIMIT {limit + 1}"
        rows = yield Create(f"make the rules whose {grown} has {size} items", bounded, table)
        total += rows or 0
        if (rows or 0) > limit or (total > limit and not _is_filtered(lattice)):
            ways_out = f"Cap the cardinality (1..2 item AS {grown.upper()}), or raise a threshold."
            problem = f"With a {grown} of up to {size} items there are over {limit:,} rules"
            yield from refuse(run, problem, ways_out)
        if size >= wanted.least:
            rounds.append(generation.sized(lattice, table))
        if rows == 0 or size == wanted.most or size + 1 >= lattice.depth:
            break
        select = generation.next_splits(lattice, table, size + 1)
    return union(rounds) or f"SELECT * FROM ({generation.sized(lattice, table)}) WHERE false", total


def _is_filtered(lattice: Lattice) -> bool:
    """Whether fewer rules may be returned than are made."""
    query, grown = lattice.plan.query, generation.grown_side(lattice)
    has_sizes = query.sizes[grown].least > 1 or any(s.most for s in query.sizes.values())
    has_minimum = bool(set(query.thresholds.minimums) - {"confidence"})
    cuts = query.output.terms or query.output.limit or query.top or query.condensed
    return bool(has_sizes or has_minimum or cuts or query.thresholds.interest is not None)


def _recount(run: Run, lattice: Lattice, select: str) -> Steps[str]:
    """A projected search saw only some of the groups that hold a body or a head."""
    plan = lattice.plan
    width = max(min(s.most or lattice.depth, lattice.depth - 1) for s in plan.pushed.sizes.values())
    if width < 2:
        return select
    rules, sides, counts = map(plan.table, ("projected_rules", "sides", "side_counts"))
    yield Create(
        "keep the rules of the projected search", generation.hopeful(lattice, select), rules
    )
    rows = yield Create(
        "list their sides", generation.sides_to_recount(lattice, rules, width), sides
    )
    counted = yield from run.counter.count_itemsets(Itemsets(sides, width, rows or 0))
    yield Create("count the sides in all groups", f"SELECT id, count FROM {counted}", counts)
    return generation.recounted(rules, counts)


def _itemsets(run: Run, lattice: Lattice) -> Steps[Patterns]:
    plan = lattice.plan
    if not plan.keeps_generators or plan.query.condensed == "generator":
        return Patterns(
            itemsets.listed_sets(lattice), sum(lattice.sizes), {"body": lattice.sides("body")}
        )
    table = plan.table("generators")
    rows = yield Create("list the generators", itemsets.generators(lattice), table)
    closures = yield from run.counter.closures(Itemsets(table, lattice.depth, rows or 0))
    closed = plan.table("closed")
    rows = yield Create("keep the distinct closures", itemsets.closed_sets(plan, closures), closed)
    sides: dict[Role, str] = {"body": f"(SELECT id, items FROM {closed})"}
    return Patterns(itemsets.chosen_closed_sets(plan), rows or 0, sides, in_lattice=False)


def _interesting(run: Run, lattice: Lattice, found: Patterns) -> Steps[Patterns]:
    plan, rules = lattice.plan, lattice.plan.table("rules")
    yield from guard_rules(run, found.at_most, found.select, "rules for INTEREST to compare")
    yield Create(
        "order the rules, the most general first", interest.numbered_rules(found.select), rules
    )
    pairs = interest.ancestor_rules(plan, found.sides["body"], found.sides["head"])
    yield Create("compare each rule with its ancestors", pairs, plan.table("ancestor_rules"))
    for turn in count(2):
        yield Change(
            "drop the rules that an ancestor predicts", interest.drop_predicted(plan, turn)
        )
        later = interest.later_rules(plan, turn)
        left = yield Fetch("look for more special rules", f"{later} LIMIT 1")
        if not (yield from run.goes_on("rounds of INTEREST", turn, len(left), later)):
            break
    return replace(found, select=f"SELECT * FROM {rules}")


def _nonredundant(run: Run, lattice: Lattice, found: Patterns) -> Steps[Patterns]:
    plan, rules = lattice.plan, lattice.plan.table("compared")
    longest = min(plan.pushed.sizes["body"].most or lattice.depth, lattice.depth - 1)
    if longest < 2:
        return found
    yield from guard_rules(run, found.at_most, found.select, "rules for NONREDUNDANT to compare")
    yield Create("keep the rules to compare", found.select, rules)
    for size in range(longest, 0, -1):
        select = redundancy.bodies_below(lattice, rules, size, longest)
        yield Create(
            f"list the bodies of {size} items below rules", select, plan.table(f"below{size}")
        )
    for size in range(1, longest + 1):
        select = redundancy.best_below(lattice, size)
        yield Create("find the best confidence below them", select, plan.table(f"best{size}"))
    return replace(found, select=redundancy.nonredundant(lattice, rules, longest))
