"""What could hold a secret reaches neither a result's record nor its report."""

import json

import pytest

import minerule_sql
from minerule_sql.command.runner import Runner
from minerule_sql.errors import Span
from minerule_sql.session.recording import source_names

SECRET = "hunter2"
URL = f"https://ann:{SECRET}@example.com/{SECRET}/x.csv?token={SECRET}"
ROWS = "basket,day,item\n1,1,tea\n1,2,jam\n2,1,tea\n2,2,jam\n"
PLAIN = {
    "select": "item AS BODY, item AS HEAD",
    "from": "sales",
    "by": "GROUP BY basket",
    "end": "",
}

# Each changes some clauses of a plain statement.
WAYS = [
    {"from": "'{folder}/sales.csv'"},
    {"from": '"{folder}/sales.csv"'},
    {"from": "read_csv(['{folder}/*.csv'], nullstr = 'hunter2.csv') AS hunter2"},
    {"from": "read_csv($path)"},
    {"from": "read_csv('{folder}/' || 'sales.csv', filename = true)"},
    {"from": "read_baskets($baskets)"},
    {"from": "read_baskets('{folder}/baskets.txt', nullstr := $secret)"},
    {"from": f"sales WHERE item <> '{SECRET}' AND item <> '{URL}' AND item <> $secret"},
    {"from": "sales WHERE item NOT IN (FROM hunter2)"},
    {"from": "(SELECT *, 'hunter2.csv', trim('a' FROM 'hunter2.csv') FROM sales) /* hunter2 */"},
    {"from": "(FROM sales WHERE item IS DISTINCT FROM 'hunter2.csv' OR item IN (FROM hunter2))"},
    {"from": "sales JOIN (VALUES ('hunter2.csv')) t(x) ON x IS DISTINCT FROM 'hunter2.txt'"},
    {"from": "sales, unnest(['hunter2.csv']), query_table($secret)"},
    {"select": "replace(item, $secret, '') AS BODY, replace(item, $secret, '') AS HEAD"},
    {"select": "(item, item = $secret) AS BODY, item AS HEAD"},
    {"select": "COLUMNS(item, item = $variable) AS BODY, COLUMNS(item) AS HEAD"},
    {"select": "item AS BODY, item AS HEAD, TOTAL(len($secret)) AS n HAVING $secret NOT IN BODY"},
    {"select": f"item AS BODY, item AS HEAD WHERE BODY.item <> $secret AND HEAD.item <> '{URL}'"},
    {"select": "item AS BODY, item AS HEAD WHERE BODY.item -- hunter2\n <> '{folder}'"},
    {"select": "item AS BODY, item AS HEAD WHERE HEAD.item NOT IN (SELECT 'hunter2' FROM sales)"},
    {"by": f"PARTITION BY item = $secret, item = '{URL}' GROUP BY basket"},
    {"by": "GROUP BY basket || $secret HAVING min(item) <> $variable LABEL BY item"},
    {"by": "COMPARE basket = 1 OR item = $secret VERSUS basket = 2 GROUP BY basket"},
    {"by": "COMPARE item = '{folder}' OR item = 'hunter2/a.csv' GROUP BY basket"},
    {"by": "COMPARE parse_dirpath(item) = 'a/hunter2' OR item ^@ 'a/hunter2' GROUP BY basket"},
    {"by": "COMPARE item = 'a/hunter2' || '/a.csv' OR item IN ('x://hunter2') GROUP BY basket"},
    {"by": "GROUP BY basket CLUSTER BY day + $number AS d HAVING HEAD.d < BODY.d + $number"},
    {"by": "GROUP BY basket SEQUENCE BY day + $number WITHIN $number"},
    {"by": "GROUP BY basket USING HIERARCHY '{folder}/tree.csv'(item, kind)"},
    {"end": "ORDER BY $secret IN BODY LIMIT $number"},
]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / SECRET).mkdir()
    (folder / "sales.csv").write_text(ROWS)
    (folder / "baskets.txt").write_text("tea,jam\ntea,jam\n")
    return folder


def statement(way, folder):
    return (
        (
            "MINE RULE r AS SELECT {select} FROM {from} {by} EXTRACTING RULES "
            "WITH SUPPORT: $least {end}"
        )
        .format_map(PLAIN | way)
        .replace("{folder}", str(folder))
    )


@pytest.mark.parametrize("way", WAYS, ids=range(len(WAYS)))
def test_no_secret_is_in_the_record_or_the_page(con, folder, way):
    if "tree.csv" in way.get("by", ""):
        (folder / "tree.csv").write_text("item,kind\ntea,drink\njam,spread\n")
    con.sql(f"CREATE TABLE sales AS FROM '{folder}/sales.csv'; SET VARIABLE variable = '{SECRET}'")
    con.sql("CREATE TABLE hunter2 AS SELECT 'x' AS other")
    paths = {"path": f"{folder}/sales.csv", "baskets": f"{folder}/baskets.txt"}
    params = paths | {"secret": SECRET, "number": 7654321, "least": 0.25}
    rules = minerule_sql.mine(statement(way, folder), con, params)
    minerule_sql.report(rules, folder / "rules.html")

    [(comment,)] = con.sql("SELECT comment FROM duckdb_tables() WHERE table_name = 'r'").fetchall()
    assert comment == rules.schema.metadata[b"minerule"].decode()
    assert json.loads(comment)["thresholds"] == {"support": 0.25}
    for text in (comment, (folder / "rules.html").read_text("utf-8")):
        assert not any(
            word in text for word in (SECRET, "7654321", "example.com", folder.parent.name)
        )


def test_the_commands_report_names_the_file_and_not_its_folder(con, folder):
    text = statement({"from": "'{folder}/sales.csv'"}, folder).replace("$least", "50%")
    runner = Runner(minerule_sql.connect(con), "table", 10, keep_last=True)
    runner.run(f"{text}; FROM r WHERE lift > 0")
    runner.report(str(folder / "May.html"))
    page = (folder / "May.html").read_text("utf-8")
    assert "<title>May</title>" in page
    assert "in 2 baskets from sales.csv" in page
    assert SECRET not in page


@pytest.mark.parametrize(
    ("tables", "names"),
    [
        (f"'{URL}'", ["x.csv"]),
        ("read_parquet('s3://hunter2/2024/sales.parquet#hunter2')", ["sales.parquet"]),
        ("read_csv('https://example.com/export?file=a/hunter2.csv')", []),
        ("read_csv('https://hunter2.csv')", []),
        ("read_json('https://example.com/feed/hunter2')", []),
        ("read_csv('https://example.com/a%2Fhunter2%2Fx.csv')", []),
        ("read_csv('https://example.com/x;key=hunter2.csv')", []),
        (r"'C:\Users\hunter2\sales.csv'", ["sales.csv"]),
        ("read_csv('hunter2.csv' || '/sales.csv')", []),
        ("delta_scan('lake/hunter2')", []),
        ("postgres_scan('host=db password=hunter2', 'public', 'sales')", []),
        (
            'hunter2.main.sales s, LATERAL (FROM "my items"), t: stores',
            ["sales", "my items", "stores"],
        ),
    ],
)
def test_a_source_is_known_by_its_own_name_alone(tables, names):
    assert source_names(Span(tables, 0, len(tables))) == names
