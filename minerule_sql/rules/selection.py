"""From a search's itemsets to the rules or itemsets that pass all but TOP k and LIMIT."""

from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.rules.filters import passing
from minerule_sql.rules.generation import generate_rules
from minerule_sql.rules.interest import interesting
from minerule_sql.rules.itemsets import choose_itemsets
from minerule_sql.rules.patterns import Patterns
from minerule_sql.rules.redundancy import nonredundant
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Steps


def select_patterns(run: Run, itemsets: Itemsets) -> Steps[Patterns]:
    query = itemsets.plan.query
    found = yield from (
        generate_rules(run, itemsets) if query.is_rules else choose_itemsets(itemsets)
    )
    found = yield from passing(found)
    if query.thresholds.interest is not None:
        found = yield from interesting(run, found)
    if query.condensed == "nonredundant":
        found = yield from nonredundant(run, found)
    return found
