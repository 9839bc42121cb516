"""Random terms for each kind of condition."""

from tests.oracle.expressions import (
    aggregate,
    between,
    binary,
    both,
    column,
    either,
    is_null,
    measure,
    member,
    negation,
    one_of,
    size,
)
from tests.oracle.measures import COUNTS
from tests.oracle.tables import ITEMS

ORDERS = ("<", "<=", ">", ">=")
COMPARISONS = (*ORDERS, "=", "<>")


def combined(rng, term):
    """A term from `term()`, now and then under OR or NOT."""
    return rng.choice(
        [term] * 6
        + [
            lambda: either(term(), term()),
            lambda: either(both(term(), term()), term()),
            lambda: negation(term()),
            lambda: negation(both(term(), term())),
        ]
    )()


def row_term(rng, variable=None):
    item, qty = column("item", variable), column("qty", variable)
    return rng.choice(
        [
            binary(item, rng.choice(("=", "<>", ">")), rng.choice(ITEMS[:3])),
            one_of(item, rng.sample(ITEMS, 3)),
            binary(column("price", variable), rng.choice(ORDERS), rng.randint(1, 5)),
            binary(qty, rng.choice(COMPARISONS), rng.randint(1, 2)),
            between(column("day", variable), 1, rng.randint(2, 3)),
            either(is_null(qty), binary(column("store", variable), "=", 1)),
        ]
    )


def _across(rng, symbols, operand):
    """Compare operand(BODY) with operand(HEAD), written either way round."""
    left, right = rng.sample(("BODY", "HEAD"), 2)
    return binary(operand(left), rng.choice(symbols), operand(right))


def linking_term(rng):
    name = rng.choice(("day", "store", "qty", "price", "item"))
    # Equal items can never pair within one cluster, which is an error and not an empty answer.
    symbols = ("<", ">") if name == "item" else COMPARISONS
    return rng.choice(
        [
            _across(rng, symbols, lambda variable: column(name, variable)),
            _across(rng, ("=",), lambda variable: column("store", variable)),
            binary(binary(column("qty", "BODY"), "+", column("qty", "HEAD")), ">", 2),
            either(row_term(rng, "BODY"), row_term(rng, "HEAD")),
        ]
    )


def group_term(rng):
    return rng.choice(
        [
            binary(size(), rng.choice(ORDERS), rng.randint(2, 5)),
            binary(aggregate("SUM", "qty"), rng.choice(ORDERS), rng.randint(2, 6)),
            binary(aggregate("MIN", "price"), "<", 3),
            binary(aggregate("COUNT", "item"), ">=", 3),
            binary(column("basket"), "<>", 1),
        ]
    )


def one_cluster_term(rng, key, variable):
    return rng.choice(
        [
            binary(column(key, variable), rng.choice(COMPARISONS), rng.randint(1, 2)),
            binary(aggregate("SUM", "qty", variable), rng.choice(ORDERS), 2),
            binary(aggregate("COUNT", "item", variable), ">=", 2),
        ]
    )


def key_term(rng, key, symbols=COMPARISONS):
    return _across(rng, symbols, lambda variable: column(key, variable))


def window_terms(rng, key):
    body, head = column(key, "BODY"), column(key, "HEAD")
    near = rng.randint(0, 1)
    far = near + rng.randint(0, 2)
    return rng.choice(
        [
            [between(binary(head, "-", body), near, far)],
            [between(binary(head, "-", body), -1, far)],
            [between(head, binary(body, "+", near), binary(body, "+", far))],
            [binary(body, "<", head), binary(head, "<=", binary(body, "+", far + 1))],
        ]
    )


def cluster_aggregate_term(rng):
    function = rng.choice(("SUM", "MIN", "MAX", "COUNT"))
    name = rng.choice(("qty", "price"))
    return _across(rng, COMPARISONS, lambda variable: aggregate(function, name, variable))


def figure(rng, name):
    """A value in the measure's range, often one that small tables hit exactly."""
    if name in COUNTS:
        return rng.choice((2, 3))
    if name in ("lift", "conviction", "odds_ratio", "relative_risk", "chi_squared"):
        return rng.choice((0.75, 1, 1.2, 1.5))
    if name in ("cosine", "phi", "p_value"):
        # Their last digit may differ from the oracle's, so no rule may lie on the figure.
        return rng.choice((0.1013, 0.7013))
    if name == "leverage":
        return rng.choice((0, 0.04))
    return rng.choice((0.2, 0.4, 0.5, 0.6))


def rule_term(rng, sides, measures):
    def price(variable):
        return aggregate(rng.choice(("SUM", "SUM", "MIN", "MAX", "AVG")), "price", variable)

    side = rng.choice(sides)
    name = rng.choice(measures)
    priced = [s.variable for s in sides if s.element.sql in ("item", "item, colour")]
    terms = [
        binary(size(side.variable), rng.choice(COMPARISONS), 2),
        binary(measure(name), rng.choice(ORDERS), figure(rng, name)),
    ]
    if side.element.sql in ("item", "items"):
        wanted = rng.choice(ITEMS[:4])
        terms += [member(wanted, side.variable, negated) for negated in (False, False, True)]
    if side.variable in priced:
        bound = rng.randint(-1, 9)
        terms += [
            binary(price(side.variable), rng.choice(("<", "<=")), bound),
            binary(price(side.variable), rng.choice(COMPARISONS), bound),
            binary(bound, rng.choice(ORDERS), price(side.variable)),
            between(price(side.variable), bound - 3, bound + 2),
        ]
    if len(sides) == 2:
        terms.append(_across(rng, COMPARISONS, size))
    if len(priced) == 2:
        terms += [_across(rng, ORDERS, price), _across(rng, COMPARISONS, price)]
    return rng.choice(terms)
