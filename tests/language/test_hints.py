"""Statements that could be misread stop, and their hints, when followed, give the right answer."""

import re
from decimal import Decimal

import pyarrow as pa
import pytest

import minerule_sql

COUNTERS = pytest.mark.parametrize("counting", ["sql", "kernel"])
BASKETS = [["tea", "jam", "bun"], ["tea", "jam"], ["tea", "bun"], ["jam", "tea"], ["oat"]]
THREE_RULES = {"bun => tea": 2, "jam => tea": 3, "tea => jam": 3}
ITEMS = ("tea", "jam", "bun", "oat")


def statement(body, source, *, head=None, where="", least="SUPPORT: 0.4, CONFIDENCE: 0.6"):
    return (
        f"MINE RULE SELECT DISTINCT 1..1 {body} AS BODY, {head or body} AS HEAD, COUNT {where} "
        f"FROM {source} EXTRACTING RULES WITH {least}"
    )


def rules(con, text, counting="sql"):
    found = minerule_sql.mine(text, con, counting=counting).to_pylist()
    return {f"{row['body'][0]} => {row['head'][0]}": row["count"] for row in found}


def refusal(con, text, counting="sql"):
    with pytest.raises(minerule_sql.MineRuleError) as raised:
        minerule_sql.mine(text, con, counting=counting)
    return raised.value


def advised_source(message, source):
    return re.search(r"write FROM (\(SELECT .* FROM )\.\.\.\)", message)[1] + f"{source})"


def one_hot(con, yes, no, keys=None):
    rows = ", ".join(
        f"({', '.join(yes if item in basket else no for item in ITEMS)}, {key})"
        for basket, key in zip(BASKETS, keys or ["NULL::VARCHAR"] * 5, strict=True)
    )
    con.execute(f"CREATE TABLE t AS FROM (VALUES {rows}) v({', '.join(ITEMS)}, extra)")


@pytest.fixture
def lists(con):
    con.execute("CREATE TABLE t AS SELECT unnest($1) AS items, unnest(range(5)) AS id", [BASKETS])
    return con


@pytest.fixture
def sales(con):
    con.execute("""
        CREATE TABLE sales AS FROM (VALUES
            (1, 'tea', 150, '2', 'UK'), (1, 'jam', 250, '3', 'UK'), (2, 'tea', 10, '2', 'UK'),
            (2, 'jam', 20, '3', 'UK'), (2, 'jam', 20, '3', 'UK'), (3, 'tea', 900, '2', 'FR')
        ) v(id, item, price, size, country)""")
    return con


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("'Y'", "'N'"),
        ("'t'", "'?'"),
        ("'x'", "NULL"),
        ("' Yes'", "''"),
        ("'1'", "'?'"),
        ("2", "-1"),
    ],
)
def test_ways_to_write_present(con, yes, no):
    one_hot(con, yes, no)
    assert rules(con, statement("PRESENT COLUMNS(*)", "t"), "kernel") == THREE_RULES


@COUNTERS
def test_another_word_for_present(con, counting):
    one_hot(con, "'bought'", "'left'")
    con.execute("BEGIN")
    error = refusal(con, statement("PRESENT COLUMNS(*)", "t"), counting)
    assert "tea holds 'bought'" in error.reason
    source = re.search(r"FROM (\(.*?\.\.\.\))", error.hint)[1].replace("...", "t")
    assert rules(con, statement("PRESENT COLUMNS(*)", source), counting) == THREE_RULES


@pytest.mark.parametrize(
    ("keys", "clause", "counting"),
    [
        ("1 2 3 4 5", "", "kernel"),
        ("0 1 2 3 4", "", "sql"),
        ("'T1' 'T2' 'T3' 'T4' 'T5'", "", "kernel"),
        ("101 105 109 120 133", "", "sql"),
        ("9 7 20 31 32", "GROUP BY extra", "sql"),
    ],
)
def test_a_key_among_flags(con, keys, clause, counting):
    one_hot(con, "1", "0", keys.split())
    hint = refusal(con, statement("PRESENT COLUMNS(*)", f"t {clause}"), counting).hint
    star = re.search(r"\* EXCLUDE \(extra\)", hint)[0]
    assert rules(con, statement(f"PRESENT COLUMNS({star})", f"t {clause}"), counting) == THREE_RULES


def test_a_stream_with_an_item_in_every_row(con):
    con.execute("BEGIN")
    con.register("s", pa.table({"tea": [1, 1, 1], "jam": [1, 0, 0]}).to_reader())
    assert rules(
        con, statement("PRESENT COLUMNS(*)", "s", least="SUPPORT: 0.3, CONFIDENCE: 1")
    ) == {"jam => tea": 1}
    con.register("s", pa.table({"id": [1, 2, 3], "jam": [1, 0, 0]}).to_reader())
    assert "EXCLUDE (id)" in refusal(con, statement("PRESENT COLUMNS(*)", "s")).hint


def test_words_joined_by_spaces_get_a_note(lists, caplog):
    source = "(SELECT id, array_to_string(items, ' ') AS items FROM t)"
    for grouping in ("", " GROUP BY id"):
        assert not rules(lists, statement("items", source + grouping))
        split = advised_source(caplog.messages[-1], source) + grouping
        assert rules(lists, statement("items", split)) == THREE_RULES


@pytest.mark.parametrize(
    ("item", "name"),
    [('"cast"', ""), ('v."cast"', ""), ('COLUMNS("cast")', "cast="), ("items", "")],
)
def test_conditions_see_the_items_that_a_note_cleans(con, caplog, item, name):
    source = """(SELECT *, ["cast"] AS items FROM
        (VALUES (1, 'Tea '), (1, 'jam'), (2, 'tea'), (2, 'JAM')) t(id, "cast")) v"""
    rules(con, statement(item, f"{source} GROUP BY id"))
    clean = f"{advised_source(caplog.messages[0], source)} GROUP BY id"
    where = f"""WHERE HEAD.{item if item == "items" else '"cast"'} = 'tea'"""
    found = rules(con, statement(item.removeprefix("v."), clean, where=where))
    assert found == {f"{name}jam => {name}tea": 2}


def test_conditions_on_text_that_is_split_in_the_elements(lists, caplog):
    source, split = "(SELECT array_to_string(items, ';') AS s FROM t)", "string_split(s, ';')"
    where = "WHERE BODY.s <> 'bun'"
    hint = refusal(lists, statement(split, source, where=where)).hint
    found = rules(lists, statement("s", advised_source(hint, source), where=where))
    assert found == {"jam => tea": 3, "tea => jam": 3}
    assert not rules(lists, statement(split, source, where="WHERE BODY.s < HEAD.s"))
    note = caplog.messages[-1]
    name = re.search(r"mine and test (\w+)", note)[1]
    text = statement(name, advised_source(note, source), where=f"WHERE BODY.{name} < HEAD.{name}")
    assert rules(lists, text) == {"bun => tea": 2, "jam => tea": 3}


@pytest.mark.parametrize("head", ["COLUMNS(jam)", "jam"])
def test_a_head_that_is_yes_or_blank(con, caplog, head):
    one_hot(con, "'Y'", "NULL")
    rules(con, statement("PRESENT COLUMNS(tea)", "t", head=head))
    [note] = caplog.messages
    assert "NULL in 1 row with a body item" in note
    assert "WHERE" not in note
    flag = re.search(r"COLUMNS\(.*\)", note)[0]
    found = rules(con, statement("PRESENT COLUMNS(tea)", "t", head=flag, least="SUPPORT: 0.2"))
    assert found == {"tea => has_jam=true": 3, "tea => has_jam=false": 1}


def test_the_note_on_a_number_with_many_values(con, caplog):
    source = '(SELECT range AS "my x", range < 20 AS y FROM range(100))'
    rules(con, statement("COLUMNS(*)", source))
    bins = re.search(r"DISCRETIZE.*BINS", caplog.messages[0])[0]
    found = rules(con, statement("COLUMNS(*)", f"{source} {bins}", least="SUPPORT: 0.2"))
    assert found["my x=(-inf,20) => y=true"] == 20


def test_a_quantity_that_looks_like_a_key(con):
    source = "(SELECT 1 + range * 3 AS tea, range % 2 AS jam FROM range(30))"
    star = re.search(
        r"\* REPLACE \(.*\)", refusal(con, statement("PRESENT COLUMNS(*)", source)).hint
    )
    assert rules(con, statement(f"PRESENT COLUMNS({star[0]})", source)) == {"jam => tea": 15}


@pytest.mark.parametrize(
    "amount", ["range % 3", "range * 37 % 59", "range * 7919 % 9999", "range / 8"]
)
def test_an_amount_in_every_row_is_no_key(con, amount):
    source = f"(SELECT 1 + {amount} AS tea, range % 2 AS jam FROM range(30))"
    assert rules(con, statement("PRESENT COLUMNS(*)", source)) == {"jam => tea": 15}


@pytest.mark.parametrize(
    ("write", "counting"),
    [
        (", ".join, "sql"),
        (", ".join, "kernel"),
        ("|".join, "sql"),
        (str, "sql"),
        (lambda basket: str(tuple(basket)), "sql"),
        (lambda basket: f"frozenset({set(basket)})", "sql"),
        (lambda basket: str(basket).replace(",", ""), "sql"),
        (lambda basket: str(basket).replace("'", '"'), "sql"),
        (lambda basket: f"{{{','.join(basket)}}}", "sql"),
    ],
)
def test_a_cell_that_holds_a_list(con, write, counting):
    cells = list(map(write, BASKETS))
    con.execute("CREATE TABLE t AS SELECT unnest($1) AS items, unnest(range(5)) AS id", [cells])
    hint = refusal(con, statement("items", "t GROUP BY id"), counting).hint
    assert "If each is one item, mine [items]" in hint
    text = statement(
        "items", f"{advised_source(hint, 't')} GROUP BY id", where="WHERE HEAD.items > 'c'"
    )
    assert rules(con, text, counting) == THREE_RULES


def test_splitting_printed_lists_keeps_a_cell_that_is_not_one(con):
    cells = [*(str(tuple(basket)) for basket in BASKETS), "tea"]
    con.execute("CREATE TABLE t AS SELECT unnest($1) AS items", [cells])
    split = advised_source(refusal(con, statement("items", "t")).hint, "t")
    assert con.sql(f"FROM {split}").fetchall()[-2:] == [(["oat"],), (["tea"],)]


def test_a_joined_cell_among_columns(lists):
    source = "(SELECT array_to_string(items, ';') AS items, id < 9 AS paid FROM t)"
    hint = refusal(lists, statement("COLUMNS(*)", source)).hint
    split, whole = advised_source(hint, source), re.search(r"mine (.*? AS items)", hint)[1]
    assert rules(lists, statement("COLUMNS(items)", split))["items=tea => items=jam"] == 3
    found = rules(lists, statement(f"COLUMNS({whole}, paid)", source, least="SUPPORT: 0.2"))
    assert found["items=tea;jam => paid=true"] == 1


@pytest.mark.parametrize(
    "names",
    [
        ["nuts, salted", "nuts, roasted", "crisps, salted", "nuts"],
        ["[0,10]", "[10,20]", "[20,30]"],
        ["(0.0, 18.0]", "(18.0, 35.0]", "(35.0, 60.0]", "(60.0, inf]"],
        ["[-Inf,30)", "[30,45)", "[45, Inf]"],
        ["[-Inf,30]", "[30,45]", "[45,Inf]"],
        ["(0,1e+03]", "(1e+03,5e+03]", "(5e+03,1e+04]"],
        ["[0, 1k)", "[1k, 5k)", "[5k, 10k)"],
        ["New York, New York", "Buffalo, New York", "Albany, New York"],
        ["1,5", "5,1", "2,5", "5"],
        ['{"a": 1}', '{"a": 2, "b": 1}', '{"b": 3}'],
    ],
)
def test_names_with_commas_are_items(con, names):
    con.execute("CREATE TABLE t AS SELECT unnest($1) AS item", [names])
    assert len(rules(con, statement("item", "t GROUP BY true"))) == len(names) * (len(names) - 1)


def test_columns_that_only_list_the_items(lists, caplog):
    slots = ", ".join(f'items[{at}] AS "Item {at}"' for at in (1, 2, 3))
    for source, pattern in [("", "Item"), ('len(items) AS "Item(s)", ', r"^Item \d+$")]:
        rules(lists, statement("COLUMNS('Item ')", f"(SELECT {source}{slots} FROM t)"), "kernel")
        assert f"[*COLUMNS('{pattern}')]" in caplog.messages[-1]
        text = statement(f"[*COLUMNS('{pattern}')]", f"(SELECT {source}{slots} FROM t)")
        assert rules(lists, text) == THREE_RULES


@pytest.mark.parametrize(
    "test",
    ["'jam' IN HEAD.items", "len(HEAD.items) > 2", "HEAD.items[1] = 'j'", "HEAD.items = ['jam']"],
)
def test_a_mined_list_is_not_tested_whole(lists, test):
    assert "HEAD.items = '" in refusal(lists, statement("items", "t", where=f"WHERE {test}")).hint


@COUNTERS
@pytest.mark.parametrize(
    ("head", "test", "expected"),
    [
        ("items", "HEAD.items = 'jam'", {"tea => jam": 3, "bun => jam": 1}),
        ("items", "BODY.items IN (SELECT 'bun') AND HEAD.id > 0", {"bun => tea": 1}),
        ("items", "BODY.items > HEAD.items", {"tea => jam": 3, "tea => bun": 2, "jam => bun": 1}),
        (
            "id % 2",
            "strlen(BODY.items) - 3 < HEAD.id - 2",
            {"jam => 1": 1, "tea => 1": 1, "oat => 0": 1},
        ),
    ],
)
def test_a_condition_tests_each_member(lists, head, test, expected, counting):
    text = statement("items", "t", head=head, where=f"WHERE {test}", least="SUPPORT: 0.2")
    assert rules(lists, text, counting) == expected


def test_a_copy_of_a_mined_list_is_whole(lists):
    hint = refusal(lists, statement("items", "t", where="WHERE len(BODY.items) = 2")).hint
    source = re.search(r"\(SELECT.*\)", hint)[0].replace("...", "t")
    found = rules(lists, statement("items", source, where="WHERE len(BODY.whole) = 2"))
    assert found == {"jam => tea": 2, "tea => jam": 2}


def test_a_test_of_one_of_several_columns(con):
    one_hot(con, "1", "0")
    hint = refusal(con, statement("PRESENT COLUMNS(*)", "t", where="WHERE HEAD.jam = 1")).hint
    head, having = re.search(r"write (.*) AS HEAD, or (HAVING .*? IN HEAD)", hint).groups()
    assert rules(con, statement("PRESENT COLUMNS(*)", "t", head=head)) == {"tea => jam": 3}
    assert rules(con, statement("PRESENT COLUMNS(*)", "t", where=having)) == {"tea => jam": 3}
    made = statement("[tea, jam]", "t", where="WHERE HEAD.jam = 1")
    assert "chooses rows" in refusal(con, made).reason


@pytest.mark.parametrize(
    "text",
    [
        statement("price", "sales GROUP BY id CLUSTER BY price // 100 AS price"),
        statement("item", "sales GROUP BY price // 100 AS price HAVING max(price) > 1"),
        statement("item", "sales GROUP BY id CLUSTER BY size AS price HAVING MAX(BODY.price) > 1"),
        statement("item", "sales PARTITION BY id AS price", where="HAVING MAX(BODY.price) > 1"),
    ],
)
def test_a_name_has_one_meaning(sales, text):
    assert "price could mean" in refusal(sales, text).reason


def test_a_renamed_key_frees_the_column(sales):
    source = "sales GROUP BY id CLUSTER BY {} HAVING BODY.{} < HEAD.{}"
    where, least = "WHERE BODY.price > 100", "SUPPORT: 1 GROUPS"
    shadowed = source.format("price // 100 AS price", "price", "price")
    assert rules(sales, statement("item", shadowed, least=least)) == {"tea => jam": 1}
    hint = refusal(sales, statement("item", shadowed, where=where)).hint
    key, name = re.search(r"as in (.* AS (\w+))", hint).groups()
    text = statement("item", source.format(key, name, name), where=where, least=least)
    assert rules(sales, text) == {"tea => jam": 1}


def test_the_note_on_clusters_without_a_condition(sales, caplog):
    source = "sales GROUP BY id CLUSTER BY country, price // 100"
    rules(sales, statement("item", source))
    having = re.search(r"HAVING .*[^.]", caplog.messages[0])[0]
    found = rules(sales, statement("item", f"{source} {having}", least="SUPPORT: 1 GROUPS"))
    assert found == {"tea => jam": 1, "jam => tea": 1}


def test_labels_of_sides_that_differ(sales):
    def first(labels):
        text = statement("item", f"sales GROUP BY id LABEL BY {labels}", head="country")
        return minerule_sql.mine(text, sales).drop(["body", "head", "count"]).to_pylist()[0]

    assert first("upper(item)") == {"body_labels": ["JAM"]}
    assert first("upper(item), len(country)") == {"body_labels": ["JAM"], "head_labels": [2]}


def test_top_by_sorts_by_its_measure(lists):
    text = statement("items", "t", least="SUPPORT: 0.2").replace("RULES", "TOP 3 BY {} RULES")
    # Jaccard is 3/4 between tea and jam, and 2/4 between tea and bun.
    for measure in ("JACCARD", "SUPPORT"):
        assert list(rules(lists, text.format(measure))) == [
            "jam => tea",
            "tea => jam",
            "bun => tea",
        ]


@pytest.mark.parametrize(
    ("form", "side", "expected"),
    [
        ("ITEMSETS {} SELECT DISTINCT item AS ITEMSET", "ITEMSET", [1060, 450, 290]),
        ("RULE {} SELECT DISTINCT item AS BODY, item AS HEAD", "BODY", [290, 160]),
    ],
)
def test_the_total_of_a_value_that_varies_by_row(sales, form, side, expected):
    kind = "RULES" if side == "BODY" else "ITEMSETS"
    text = f"MINE {form} FROM sales GROUP BY id EXTRACTING {kind} WITH SUPPORT: 0.5"
    hint = refusal(sales, f"{text.format('')} ORDER BY SUM({side}.price)").hint
    script = f"{text.format('found AS')}; {hint.partition('run:')[2]}"
    if side == "ITEMSET":
        total = re.search(r"TOTAL\(.*\)", hint)[0]
        script = f"{text.format('')} ORDER BY value DESC".replace(
            " FROM", f", {total} AS value FROM"
        )
    assert minerule_sql.mine(script, sales)["value"].to_pylist() == expected


@pytest.mark.parametrize(
    "total", ["SUM(BODY.size * 2) = 4", "SUM(BODY.size) = 2", "MAX(BODY.size) < 3"]
)
def test_text_where_a_number_is_needed(sales, total):
    error = refusal(sales, statement("item", "sales GROUP BY id", where=f"HAVING {total}"))
    assert "\n" not in error.reason
    assert "BODY.size is VARCHAR" in error.hint
    cast = total.replace("BODY.size", re.search(r"write (.*)\.", error.hint)[1])
    text = statement("item", "sales GROUP BY id", where=f"HAVING {cast}")
    assert rules(sales, text) == {"tea => jam": 2}


@pytest.mark.parametrize("head", ['"my y"', 'COLUMNS("my y", id)', '("my y", id)'])
def test_only_groups_without_a_head_get_a_note(con, caplog, head):
    rows = "(1, 'a', NULL), (1, NULL, 'b'), (1, NULL, 'c'), (2, NULL, NULL){}"
    source = f'(VALUES {rows}) v(id, x, "my y") GROUP BY id'
    rules(con, statement("x", source.format(""), head=head))
    assert not caplog.messages
    source, least = source.format(", (3, 'a', NULL)"), "SUPPORT: 0.3, CONFIDENCE: 1"
    assert not rules(con, statement("x", source, head=head, least=least))
    having = re.search(r"all the rows of 1 group.*add (.*) after", caplog.messages[0])[1]
    assert rules(con, statement("x", f"{source} {having}", head=head, least=least))


@pytest.mark.parametrize(
    ("kind", "values", "how", "expected"),
    [
        ("DECIMAL(26,0)", "0 1 2 5", "INTO 2 EQUAL WIDTH BINS", {"2.5": 3}),
        ("HUGEINT", "-17e37 0 1e26 17e37", "INTO 2 EQUAL WIDTH BINS", {"0": 1}),
        ("UHUGEINT", "0 1e26 2e26 3e38", "INTO 2 EQUAL WIDTH BINS", {"15e37": 3}),
        ("DECIMAL(38,2)", "1e26 2e26 3e26 4e26", "INTO 2 EQUAL WIDTH BINS", {"25e25": 2}),
        ("HUGEINT", "-1e30 2 3 1e30", "AT (3e26)", {"3e26": 3}),
    ],
)
def test_ranges_of_huge_numbers(con, kind, values, how, expected):
    """`expected` has the cut, and how many of the four values lie below it."""
    con.execute(f"CREATE TABLE t AS SELECT unnest($1)::{kind} AS x, 'a' AS y", [values.split()])
    [(cut, below)] = ((f"{Decimal(cut):f}", count) for cut, count in expected.items())
    counts = {f"x=(-inf,{cut}) => a": below, f"x=[{cut},inf) => a": 4 - below}
    mined = statement("x", f"t DISCRETIZE x {how}", head="y", least="SUPPORT: 1 GROUPS")
    applied = f"APPLY RULES ({mined}) TO x AS BODY, y AS HEAD FROM t RETURNING MEASURES (COUNT)"
    found = minerule_sql.mine(applied, con, counting="sql").to_pylist()
    assert {f"{row['body'][0]} => a": row["count"] for row in found} == counts
    assert all(row["count"] == row["rule_count"] for row in found)


@COUNTERS
def test_each_column_obeys_its_own_collation(con, counting):
    con.execute("CREATE TABLE t (a VARCHAR COLLATE nocase, b VARCHAR)")
    con.execute("INSERT INTO t VALUES ('tea', 'x'), ('TEA', 'x'), ('Tea', 'X')")
    found = rules(con, statement("COLUMNS(a, b)", "t", least="SUPPORT: 0.3"), counting)
    assert found == {"a=TEA => b=x": 2, "b=x => a=TEA": 2, "a=TEA => b=X": 1, "b=X => a=TEA": 1}


def test_a_collated_column_finds_its_leaves(con):
    con.execute("CREATE TABLE t AS SELECT unnest(['tea', 'TEA']) COLLATE nocase AS a, 'x' AS b")
    source = "t USING HIERARCHY (SELECT 'Tea' AS a, 'drink' AS kind)(a, kind)"
    found = rules(con, statement("COLUMNS(a, b)", source, head="COLUMNS(a)"))
    assert found == {"b=x => a=TEA": 2, "b=x => kind=drink": 2}


def test_a_listed_range_holds_values_that_its_table_lacks(sales):
    script = "DEFINE HIERARCHY h FOR price ON sales AS level1: {1, ..., 99} < level0: low; "
    source = "(VALUES (55, 'a')) v(price, y) USING HIERARCHY h AT LEVEL level0"
    assert rules(sales, script + statement("price", source, head="y")) == {"level0=low => a": 1}


def test_near_duplicates_in_a_list(con, caplog):
    source = "(VALUES (['Tea', 'jam']), (['tea' || chr(160), 'jam'])) v(items)"
    rules(con, statement("items", source))
    folded = advised_source(caplog.messages[0], source)
    assert rules(con, statement("items", folded)) == {"tea => jam": 2, "jam => tea": 2}


PLAIN = statement("item", "sales GROUP BY id")
BOTH = {"tea => jam": 2, "jam => tea": 2}


@pytest.mark.parametrize(
    ("old", "slip", "advice", "expected"),
    [
        ("SUPPORT: 0.4", "SUPPORT: 40", r"SUPPORT: 0[\d.]+", BOTH),
        ("CONFIDENCE: 0.6", "CONFIDENCE: 70", r"CONFIDENCE: \d+%", {"jam => tea": 2}),
        ("COUNT ", "COUNT HAVING HEAD = 'tea'", r"'tea' IN HEAD", {"jam => tea": 2}),
        ("COUNT ", "COUNT WHERE 'tea' IN BODY", r"BODY.item = 'tea'", {"tea => jam": 2}),
        ("COUNT ", "COUNT HAVING COUNT(*) > 1", r"COUNT(?= for)", BOTH),
        ("1..1 item", "1 item", r"1\.\.1 item", BOTH),
        ("SUPPORT: 0.4", "SUPPORT > 0.1", r"SUPPORT >= 0.1", BOTH),
    ],
)
def test_a_slip_is_put_right_by_its_hint(sales, old, slip, advice, expected):
    words = re.search(advice, refusal(sales, PLAIN.replace(old, slip)).hint)[0]
    kept = re.match(r"(COUNT (HAVING|WHERE) )?", slip)[0]
    mended = kept + words + " > 1" * slip.endswith("(*) > 1")
    assert rules(sales, PLAIN.replace(old, mended)) == expected


def test_the_hint_for_a_support_that_is_a_parameter(con):
    statement = """MINE RULE SELECT i AS BODY, i AS HEAD
        FROM (VALUES ([1, 2]), ([1, 2]), ([3, 4])) t(i)
        EXTRACTING RULES WITH SUPPORT: """
    with pytest.raises(minerule_sql.MineRuleError) as raised:
        minerule_sql.mine(statement + "$least", con, {"least": 2})
    assert raised.value.hint.startswith("Pass a share (0.02), or write SUPPORT: $least% for")
    assert len(minerule_sql.mine(statement + "$least%", con, {"least": 2})) == 4
    assert len(minerule_sql.mine(statement + "$least GROUPS", con, {"least": 2})) == 2
