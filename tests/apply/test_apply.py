"""APPLY RULES against its definition, against the mined values, and through every interface."""

import random
from itertools import product

import duckdb
import pyarrow as pa
import pytest

import minerule_sql
from minerule_sql import MineRuleError
from minerule_sql.measures import MEASURES
from tests.searches import apriori_searches

COUNTS = "COUNT, BODY_COUNT, HEAD_COUNT, GROUP_COUNT"


def rows(text, con, **options):
    table = minerule_sql.mine(text, con, **options)
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


class Case:
    """Random sales, and rules that were not mined from them, with their meaning by brute force."""

    def __init__(self, con, seed):
        rng = random.Random(seed)
        self.partitioned = seed % 2
        stores = ["north", "south", None] if self.partitioned else ["north"]
        self.sales = [
            (rng.choice(stores), rng.choice([None, *range(7)]), item, rng.randrange(3))
            for item in rng.choices([None, *range(7)], k=rng.choice([0, 12, 50, 90, 90]))
        ]
        self.rules = [
            (
                rng.choice([*stores, "west"]) if self.partitioned else "north",
                rng.choices(range(8), k=rng.choice([0, 1, 1, 2, 2, 2, 3, 4, 5])),
                rng.choices(range(9), k=rng.choice([1, 1, 2, 3])),
                rng.choice([None, 0.25, 0.5, 1.0]),
            )
            for _ in range(60)
        ]
        self.rules += self.rules[:3]
        con.execute("CREATE TABLE sales (store TEXT, id INT, item INT, day INT)")
        con.execute(
            "CREATE TABLE rules (store TEXT, body INT[], head INT[], confidence DOUBLE, n INT)"
        )
        numbered = [(*rule, n) for n, rule in enumerate(self.rules)]
        for name, values in (("sales", self.sales), ("rules", numbered)):
            if values:
                columns = [pa.array(column) for column in zip(*values, strict=True)]
                con.from_arrow(pa.table(columns, list("abcde")[: len(columns)])).insert_into(name)
        self.clauses = f"FROM sales {'PARTITION BY store' * self.partitioned} GROUP BY id"
        self.groups = {}
        for store, group, item, day in self.sales:
            if group is not None:
                self.groups.setdefault((store, group), set()).add((item, day))

    def matches(self):
        """Each group in the result's order, with its items and the rules whose body it holds."""
        for store, group in sorted(self.groups, key=lambda key: (key[0] or "~", key[1])):
            items = {item for item, _ in self.groups[store, group]}
            fired = [
                (n, body, head, confidence)
                for n, (own, body, head, confidence) in enumerate(self.rules)
                if own == store and set(body) <= items
            ]
            yield (store, group) if self.partitioned else (group,), items, fired

    def counts(self, store, body, head, *, cluster, pairs, in_head, linked):
        groups = [held for (own, _), held in self.groups.items() if own == store]
        count = body_count = head_count = 0
        for held in groups:
            clusters = {cluster(day) for _, day in held}

            def days(item, key, allowed=lambda day: True, held=held):
                return [d for i, d in held if i == item and cluster(d) == key and allowed(d)]

            bodies = [key for key in clusters if all(days(b, key) for b in body)]
            heads = [key for key in clusters if all(days(h, key, in_head) for h in head)]
            body_count += bool(bodies)
            head_count += bool(heads)
            count += any(
                pairs(first, second)
                and not (first == second and set(body) & set(head))
                and all(
                    any(linked(*both) for both in product(days(b, first), days(h, second, in_head)))
                    for b, h in product(body, head)
                )
                for first, second in product(bodies, heads)
            )
        return count, body_count, head_count, len(groups)


def always(*_):
    return True


@pytest.mark.parametrize("seed", range(3))
def test_matches_follow_the_definition(con, seed):
    case = Case(con, seed)
    expected = [
        (*key, body, head, set(head) <= items, n)
        for key, items, fired in case.matches()
        for n, body, head, _ in fired
    ]
    statement = f"APPLY RULES rules TO item {case.clauses} RETURNING MATCHES"
    hidden = "rule_confidence" + ", rule_store" * (not case.partitioned)
    assert rows(f"SELECT * EXCLUDE ({hidden}) FROM ({statement})", con) == expected


@pytest.mark.parametrize("top", [None, 2])
@pytest.mark.parametrize("seed", range(6, 12))
def test_recommendations_follow_the_definition(con, seed, top):
    case, expected = Case(con, seed), []
    for key, items, fired in case.matches():
        best = {}
        for n, body, head, _ in sorted(fired, key=lambda r: (-(r[3] or 0), len(r[1]), r[1], r[2])):
            for item in sorted(set(head) - items):
                best.setdefault(item, (body, n))
        ranked = list(best.items())[:top]
        expected += [(*key, item, rank, *rule) for rank, (item, rule) in enumerate(ranked, 1)]
    form = f"TOP {top} RECOMMENDATIONS" if top else "RECOMMENDATIONS"
    statement = f"APPLY RULES rules TO item {case.clauses} RETURNING {form}"
    hidden = "rule_confidence" + ", rule_store" * (not case.partitioned)
    assert rows(f"SELECT * EXCLUDE ({hidden}) FROM ({statement})", con) == expected


CONDITIONS = {
    "plain": ("", "", {}),
    "one side": ("WHERE HEAD.day > 0", "", {"in_head": lambda day: day > 0}),
    "link": ("WHERE BODY.day < HEAD.day", "", {"linked": lambda b, h: b < h}),
    "any clusters": ("", "CLUSTER BY day", {"cluster": int}),
    "later": (
        "",
        "CLUSTER BY day HAVING BODY.day < HEAD.day",
        {"cluster": int, "pairs": lambda b, h: b < h},
    ),
    "clusters and link": (
        "WHERE BODY.day <= HEAD.day",
        "CLUSTER BY day // 2 AS half HAVING BODY.half + HEAD.half < 2",
        {
            "cluster": lambda day: day // 2,
            "pairs": lambda b, h: b + h < 2,
            "linked": lambda b, h: b <= h,
        },
    ),
}


@apriori_searches
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", CONDITIONS)
def test_counts_follow_the_definition(con, name, seed, search):
    case = Case(con, 12 + seed + 2 * list(CONDITIONS).index(name))
    condition, clusters, given = CONDITIONS[name]
    meaning = {"cluster": always, "pairs": always, "in_head": always, "linked": always} | given
    least = int(bool(clusters or "linked" in given))
    expected = [
        (n, *case.counts(store, body, head, **meaning))
        for n, (store, body, head, _) in enumerate(case.rules)
        if len(body) >= least
    ]
    statement = (
        f"APPLY RULES (FROM rules WHERE len(body) >= {least}) TO item {condition} "
        f"{case.clauses} {clusters} RETURNING MEASURES ({COUNTS})"
    )
    assert rows(f"SELECT rule_n, {COUNTS} FROM ({statement})", con, **search) == expected


@pytest.fixture
def shop(con):
    con.execute(
        """CREATE TABLE sales AS
           SELECT i % 40 AS id, (hash(i, 1) % 6)::INT AS item, 'c' || item // 2 AS category,
                  (hash(i, 2) % 3)::INT AS day, (hash(i, 3) % 70) / 7 AS price, id % 2 = 0 AS even,
                  DATE '2026-01-01' + day AS date, TIMESTAMP '2026-01-01' + to_seconds(price) AS ts
           FROM range(200) t(i);
           CREATE TABLE tree AS SELECT DISTINCT item, category FROM sales"""
    )
    return con


@pytest.mark.parametrize(
    ("body", "head", "clauses", "ranges"),
    [
        ("item", "item", "PARTITION BY even GROUP BY id HAVING count(DISTINCT item) > 2", ""),
        ("item", "category", "GROUP BY id", ""),
        ("(item, day)", "(item, day)", "GROUP BY id", ""),
        ("[item, day]", "[item, day]", "", ""),
        ("COLUMNS(item, day)", "COLUMNS(day, even)", "", ""),
        ("COLUMNS(item, day)", "day", "GROUP BY id", ""),
        ("PRESENT COLUMNS(item, day, even)", "PRESENT COLUMNS(item, day, even)", "", ""),
        ("item", "item", "GROUP BY id USING HIERARCHY tree(item, category)", ""),
        ("price", "item", "GROUP BY id", "DISCRETIZE price INTO 4 BINS MERGING UP TO 95%"),
        (
            "COLUMNS(item, date)",
            "ts",
            "",
            "DISCRETIZE item AT (2.5), date INTO 2 BINS, ts INTO 3 BINS",
        ),
        ("COLUMNS(price)", "item", "PARTITION BY even", "DISCRETIZE price INTO 3 EQUAL WIDTH BINS"),
    ],
)
def test_the_mined_data_gives_the_mined_values(shop, body, head, clauses, ranges):
    measures = ", ".join(MEASURES)
    mined = rows(
        f"MINE RULE r AS SELECT DISTINCT 1..2 {body} AS BODY, 1..2 {head} AS HEAD, {measures} "
        f"FROM sales {clauses} {ranges} EXTRACTING RULES WITH SUPPORT: 3 GROUPS",
        shop,
    )
    elements = body if body == head else f"{body} AS BODY, {head} AS HEAD"
    statement = f"APPLY RULES r TO {elements} FROM sales {clauses} RETURNING"
    again = rows(f"{statement} MEASURES ({measures})", shop)
    assert mined
    assert [row[: len(mined[0])] for row in again] == mined
    matched = rows(f"SELECT count(*), count_if(satisfied) FROM ({statement} MATCHES)", shop)
    assert matched == shop.sql("SELECT sum(body_count), sum(count) FROM r").fetchall()


FORMS = ["TOP 2 RECOMMENDATIONS", "MATCHES", "MEASURES"]
MINED = (
    "MINE RULE SELECT DISTINCT 1..2 item AS BODY, item AS HEAD FROM sales GROUP BY id "
    "EXTRACTING RULES WITH SUPPORT: 0.2"
)


@pytest.mark.parametrize("form", FORMS)
def test_explain_and_export(shop, form):
    shop.execute("CREATE TABLE later AS FROM sales WHERE day = 1")
    statement = f"APPLY RULES ({MINED}) TO item FROM later GROUP BY id RETURNING {form}"
    expected = rows(statement, shop)
    script = minerule_sql.to_sql(statement, shop)
    assert "read the rules" in [step for step, _ in rows(f"EXPLAIN {statement}", shop)]
    assert shop.sql("SHOW TABLES").fetchall() == [("later",), ("sales",), ("tree",)]
    assert expected
    assert shop.execute(script).fetchall() == expected


def test_an_exported_script_does_not_miss_a_longer_rule(shop):
    shop.execute("CREATE TABLE r AS SELECT [1] AS body, [2] AS head")
    statement = "APPLY RULES r TO item FROM sales GROUP BY id RETURNING MATCHES"
    script = minerule_sql.to_sql(statement, shop)
    shop.execute("INSERT INTO r VALUES ([1, 3], [2])")
    with pytest.raises(duckdb.Error, match="Export it again"):
        shop.execute(script).fetchall()


def test_rules_in_a_variable_are_applied_but_not_exported(shop):
    frame = pa.table({"body": [[1]], "head": [[2]]})
    statement = "APPLY RULES frame TO item FROM sales GROUP BY id RETURNING MEASURES (GROUP_COUNT)"
    assert (
        minerule_sql.mine(statement, shop).select(["body", "head"]).to_pylist() == frame.to_pylist()
    )
    with pytest.raises(MineRuleError, match="Python variable"):
        minerule_sql.to_sql(statement, shop)


@pytest.mark.parametrize("form", FORMS)
def test_the_limit_is_exact(shop, form):
    minerule_sql.mine(f"CREATE TABLE r AS ({MINED})", shop)
    statement = f"APPLY RULES r TO item FROM sales GROUP BY id RETURNING {form}"
    everything = rows(statement, shop)
    assert rows(statement, shop, max_patterns=len(everything)) == everything
    with pytest.raises(MineRuleError, match="max_patterns"):
        rows(statement, shop, max_patterns=len(everything) - 1)


def test_rows_are_numbered_from_one_inside_a_transaction(con):
    con.begin()
    con.execute("CREATE TABLE t AS FROM (VALUES ([1]), ([]), ([1, 2])) t(items)")
    statement = "APPLY RULES (SELECT [1] body, [2] head) TO items FROM t RETURNING MATCHES"
    assert rows(statement, con) == [(1, [1], [2], False), (3, [1], [2], True)]


def test_groceries_rules_from_parquet(con, data, tmp_path):
    """The 5,668 rules that arules finds, counted again by the other route."""
    source = "FROM read_baskets($baskets) GROUP BY basket"
    script = f"""
        COPY (MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD, COUNT, BODY_COUNT {source}
              EXTRACTING RULES WITH SUPPORT: 0.1%, CONFIDENCE: 50%) TO $rules;
        SELECT count(*), count_if(n = rule_body_count AND held = rule_count) FROM (
            SELECT body, head, rule_count, rule_body_count, count(*) n, count_if(satisfied) held
            FROM (APPLY RULES read_parquet($rules) TO item {source} RETURNING MATCHES)
            GROUP BY ALL)"""
    params = {"baskets": str(data / "groceries_baskets.csv"), "rules": str(tmp_path / "r.parquet")}
    assert rows(script, con, params=params) == [(5668, 5668)]
