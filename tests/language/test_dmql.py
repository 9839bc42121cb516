"""Each DMQL query gives the same table as its MINE RULE twin, row for row."""

import random

import pytest

import minerule_sql

THRESHOLDS = "WITH SUPPORT THRESHOLD = 5% WITH CONFIDENCE THRESHOLD = 30%"
EXTRACTING = "EXTRACTING RULES WITH SUPPORT: 5%, CONFIDENCE: 30%"
BUYS = "1..1 COLUMNS(buys) AS HEAD"
ALL_THREE = "COLUMNS(age, city, buys) AS BODY, COLUMNS(age, city, buys) AS HEAD"
ONLY_BUYS = "COLUMNS(buys) AS BODY, COLUMNS(buys) AS HEAD"


def count_of(name, side="BODY"):
    return f"len(list_filter({side}, lambda x: x LIKE '{name}=%'))"


@pytest.fixture
def shop(con):
    """A customer has one age, and shops in several cities."""
    rng = random.Random(5)
    ages = [rng.choice((22, 30, 35, 39, 40, 61)) for _ in range(40)]
    rows = [
        (customer, age, rng.choice(("Oslo", "Rome")), rng.choice(("tv", "pc", "pen", "ink")))
        for customer, age in enumerate(ages)
        for _ in range(rng.randint(1, 4))
    ]
    con.execute(f"""
        CREATE TABLE sales AS FROM (VALUES {str(rows)[1:-1]}) t(customer, age, city, buys);
        CREATE TABLE product AS FROM (VALUES
            ('tv', 'screens', 'electric', 900, 800), ('pc', 'screens', 'electric', 700, 680),
            ('pen', 'tools', 'office', 5, 1), ('ink', 'refills', 'office', 70, 20)
        ) t(buys, kind, aisle, price, cost)""")
    return con


def assert_twins(con, dmql, twin):
    expected = minerule_sql.mine(f"MINE RULE SELECT DISTINCT {twin} {EXTRACTING}", con)
    assert len(expected) > 0
    assert minerule_sql.mine(f"{dmql} {THRESHOLDS}", con).to_pylist() == expected.to_pylist()


@pytest.mark.parametrize(
    "task", ["MINE ASSOCIATIONS IN RELEVANCE TO", "FIND ASSOCIATION RULES RELATED TO"]
)
@pytest.mark.parametrize(
    "source", ["sales", "sales WHERE age < 61 GROUP BY customer HAVING count(*) > 1"]
)
def test_without_a_metarule(shop, task, source):
    assert_twins(shop, f"{task} age, city, buys FROM {source}", f"{ALL_THREE} FROM {source}")


@pytest.mark.parametrize(
    ("metarule", "twin"),
    [
        (
            "P(X: customer, W) ^ Q(X, Y) => buys(X, Z)",
            f"2..2 COLUMNS(age, city) AS BODY, {BUYS} HAVING {count_of('city')} = 1",
        ),
        (
            "P+(X, W) => buys(X, Z)",
            f"COLUMNS(age, city) AS BODY, {BUYS} HAVING {count_of('city')} <= 1",
        ),
        ("buys+(X, Y) => buys(X, Z)", ONLY_BUYS),
        (
            "city(X, W) ^ buys+(X, Y) => buys(X, Z)",
            f"2..n COLUMNS(city, buys) AS BODY, {BUYS} HAVING {count_of('city')} = 1",
        ),
        (
            "buys(X, 'tv') ^ buys(X, Y) => city(X, \"Rome\")",
            "2..2 COLUMNS(buys) AS BODY, COLUMNS(city) AS HEAD"
            " HAVING 'buys=tv' IN BODY AND 'city=Rome' IN HEAD",
        ),
        (
            "buys(X, Y) => P(X, V) ^ Q(X, W)",
            "1..1 COLUMNS(buys) AS BODY, 2..2 COLUMNS(age, city) AS HEAD"
            f" HAVING {count_of('city', 'HEAD')} = 1",
        ),
        (
            "P(X, 'Oslo') => Q(X, W)",
            "1..1 COLUMNS(city) AS BODY, COLUMNS(age, buys) AS HEAD HAVING 'city=Oslo' IN BODY",
        ),
        (
            "age(X, '30.0') => buys(X, Z)",
            f"1..1 COLUMNS(age) AS BODY, {BUYS} HAVING 'age=30' IN BODY",
        ),
        (
            'age(X, "30..39") ^ P(X, W) => buys(X, Z)',
            "2..2 COLUMNS(CASE WHEN age BETWEEN 30 AND 39 THEN '[30,39]' END AS age, city) AS BODY,"
            f" {BUYS} HAVING {count_of('age')} = 1",
        ),
    ],
)
def test_metarules(shop, metarule, twin):
    source = "FROM sales GROUP BY customer"
    dmql = f"MINE ASSOCIATIONS MATCHING {metarule} IN RELEVANCE TO age, city, buys {source}"
    assert_twins(shop, dmql, f"{twin} {source}")


def test_a_fixed_value_is_not_rounded(shop):
    dmql = "MINE ASSOCIATIONS MATCHING age(X, '30.4') => P(X, Z) RELATED TO age, buys FROM sales"
    assert len(minerule_sql.mine(f"{dmql} WITH SUPPORT THRESHOLD = 1%", shop)) == 0


@pytest.mark.parametrize(
    ("definition", "column", "levels"),
    [
        ("ON product AS [buys, kind, aisle]", "buys", "buys, kind, aisle FROM product"),
        (
            "FOR age ON sales AS level1: {young, old} < level0: all"
            " level2: {20, ..., 39} < level1: young level2: {40, ..., 89} < level1: old",
            "age",
            "age, if(age < 40, 'young', 'old') AS level1 FROM sales",
        ),
        (
            "FOR buys ON product AS level1: goods < level0: all"
            " level2: {big, small} < level1: goods"
            " level3: {tv, 'pc'} < level2: big level3: {pen} < level2: small",
            "buys",
            "buys, if(buys = 'pen', 'small', 'big') AS level2, 'goods' AS level1"
            " FROM product WHERE buys <> 'ink'",
        ),
        (
            "FOR price ON product AS {band(1), ..., band(2)} := cluster(default, price, 2)"
            " < all(price)",
            "price",
            "price, if(price < 700, 1, 2) AS band FROM product",
        ),
        (
            "ON product AS level_1: thin < level_0: all IF price - cost < 50"
            " level_1: fat < level_0: all IF price - cost >= 50",
            "buys",
            "buys, if(buys IN ('pc', 'pen'), 'thin', 'fat') AS level_1 FROM product",
        ),
    ],
)
def test_defined_hierarchies(shop, definition, column, levels):
    names = ", ".join(shop.sql(f"SELECT {levels}").create_view("levels").columns)
    source = "FROM sales JOIN product USING (buys) GROUP BY customer"
    sides = f"COLUMNS({column}, city) AS BODY, COLUMNS({column}, city) AS HEAD"
    twin = f"{sides} {source} USING HIERARCHY levels({names}) FOR {column}"
    define = f"DEFINE HIERARCHY h {definition};"
    task = f"USE HIERARCHY h FOR {column} MINE ASSOCIATIONS IN RELEVANCE TO {column}, city {source}"
    assert_twins(shop, f"{define} {task}", twin)
    named = (
        f"MINE RULE SELECT DISTINCT {sides} {source} USING HIERARCHY h FOR {column} {EXTRACTING}"
    )
    assert minerule_sql.mine(f"{define} {named}", shop).equals(
        minerule_sql.mine(f"MINE RULE SELECT DISTINCT {twin} {EXTRACTING}", shop)
    )


@pytest.mark.parametrize(
    ("metarule", "twin"),
    [
        ("age(X, 'young') => buys(X, Z)", "HAVING 'level1=young' IN BODY"),
        ("P(X, W) => buys(X, Z)", ""),
    ],
)
def test_a_metarule_over_a_hierarchy(shop, metarule, twin):
    define = (
        "DEFINE HIERARCHY ages FOR age ON sales AS level1: {young, old} < level0: all"
        " level2: {20, ..., 39} < level1: young level2: {40, ..., 89} < level1: old"
    )
    dmql = f"USE HIERARCHY ages FOR age MINE ASSOCIATIONS MATCHING {metarule} RELATED TO age, buys"
    with minerule_sql.connect(shop) as session:
        session.sql(define)
        found = session.sql(f"{dmql} FROM sales {THRESHOLDS}").fetchall()
        sides = f"1..1 COLUMNS(age) AS BODY, {BUYS} {twin}"
        rule = f"MINE RULE SELECT DISTINCT {sides} FROM sales USING HIERARCHY ages {EXTRACTING}"
        assert found
        assert found == session.sql(rule).fetchall()
