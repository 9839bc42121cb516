"""Small random tables named t, dense enough to hold rules and dirty enough to hide faults."""

from tests.oracle.expressions import literal

ITEMS = "abcde"
COLUMNS = {
    "region": "VARCHAR",
    "basket": "INTEGER",
    "item": "VARCHAR",
    "colour": "VARCHAR",
    "price": "INTEGER",
    "qty": "INTEGER",
    "day": "INTEGER",
    "store": "INTEGER",
    "note": "VARCHAR",
    "items": "VARCHAR[]",
}


def random_rows(rng):
    """The item determines the price, and nothing else. Some colours spell an item's name."""

    def sometimes_null(values):
        return None if rng.random() < 0.06 else rng.choice(values)

    items = ITEMS[: rng.randint(3, 5)]
    cheapest = rng.choice((0, 1, -4))
    prices = {item: sometimes_null(range(cheapest, 8)) for item in items}
    days = range(1, rng.randint(3, 6))
    rows = []
    for basket in range(rng.randint(2, 6)):
        home = sometimes_null(("north", "south"))
        for _ in range(rng.randint(1, 7)):
            item = sometimes_null(items)
            row = {
                "region": home if rng.random() < 0.9 else "north",
                "basket": sometimes_null([basket]),
                "item": item,
                "colour": sometimes_null(("a", "red")),
                "price": prices.get(item),
                "qty": sometimes_null((-1, 1, 2, 3)),
                "day": sometimes_null(days),
                "store": sometimes_null((1, 2)),
                "note": sometimes_null("xyz"),
                "items": sometimes_null(
                    [[sometimes_null(items) for _ in range(rng.randint(0, 4))]]
                ),
            }
            rows += [row] * (2 if rng.random() < 0.1 else 1)
    rng.shuffle(rows)
    return rows


def table_sql(rows):
    """A script that makes the table, fit to paste into a shell."""

    def cell(value):
        return f"[{', '.join(map(literal, value))}]" if isinstance(value, list) else literal(value)

    columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    values = ",\n".join(f"  ({', '.join(cell(row[name]) for name in COLUMNS)})" for row in rows)
    insert = f"\nINSERT INTO t VALUES\n{values};" if rows else ""
    return f"CREATE OR REPLACE TABLE t ({columns});{insert}"
