"""Finding rules, keeping one's place, and taking them away on paper or in a file."""

import json
import math

import numpy as np
import pyarrow as pa
import pytest
from selenium.webdriver.common.keys import Keys

import minerule_sql

SHOP = pa.table(
    {
        "store": ["north", "north", "south", None],
        "body": [["bread"], ["bread", "jam"], ["crème fraîche"], ["baker's tea"]],
        "head": [["butter"], ["nuts, salted"], ["bread"], ["jam"]],
        "support": [0.4, 0.001, 0.2, 0.3],
        "confidence": [1.0, 0.8, 0.6, 0.5],
        "lift": [2.0, 10.0, None, 9.0],
        "conviction": [math.inf, 3.0, None, 1.5],
    }
)


def test_several_countries_without_postage_by_number_of_invoices(page, countries):
    invoices = {"France": 392, "Germany": 457}
    page.open(countries.path)
    page.tick("France")
    page.tick("Germany")
    kept = [rule for rule in countries.rules if rule["Country"] in invoices]
    assert page.count() == len(kept) < len(countries.rules)
    page.fill("without", "postage")
    kept = [rule for rule in kept if "POST" not in rule["body"] + rule["head"]]
    assert page.count() == len(kept)
    page.fill("min count", "40")
    counts = [round(rule["support"] * invoices[rule["Country"]]) for rule in kept]
    assert page.column("Invoices") == [str(count) for count in counts if count >= 40][:10]
    assert page.count() == sum(count >= 40 for count in counts)
    assert not any("POSTAGE" in finding for finding in page.texts("#findings p"))


def test_search_takes_what_the_page_prints_and_suggests_items(page, groceries):
    def holding(*items):
        return sum(set(items) <= {*rule["body"], *rule["head"]} for rule in groceries.rules)

    page.open(groceries.path)
    for query, items in {
        "rice, sugar": ["rice", "sugar"],
        "ham, sugar → whole milk": ["ham", "sugar", "whole milk"],
        "“ham”": ["ham"],
    }.items():
        page.fill("search", query)
        assert page.count() == holding(*items) > 0
    page.fill("search", "rice, sug")
    assert page.texts("[role=option]") == ["sugar"]
    page.press(Keys.ARROW_DOWN, Keys.ENTER)
    assert (page.value("search"), page.count()) == ('rice, "sugar" ', holding("rice", "sugar"))
    page.fill("search", "hard ch")
    page.click("[role=option]", "hard cheese")
    assert page.count() == holding("hard cheese")


def test_accents_sides_and_missing_values(page):
    page.show(SHOP)
    for query, head in {
        "CREME": "bread",
        "baker\u2019s": "jam",
        "nuts, salted": "nuts, salted",
    }.items():
        page.fill("search", query)
        assert page.column("Then") == [head]
    page.click("#reset")
    page.fill("in-head", "bread")
    assert page.rules() == ["crème fraîche → bread"]
    page.click("#reset")
    page.tick("(missing)")
    assert page.column("Then") == ["jam"]
    page.click("#reset")
    page.sort_down("lift")
    assert page.column("Times the usual rate") == ["10.000", "9.000", "2.000", "\u2013"]
    page.choose("#up", "conviction")
    assert "Left out for a missing or infinite value: 2." in page.text("#scatter-note")
    page.fill("min conviction", "3")
    assert page.column("Conviction") == ["3.000", "∞"]


def test_a_bound_is_read_as_it_is_shown_or_typed(page, groceries):
    def having(measure, least):
        return sum(rule[measure] >= least for rule in groceries.rules)

    page.open(groceries.path)
    for measure, typed, least in [
        ("support", "0.102%", 10 / 9835),  # which is 0.10168%
        ("support", "0.122", 12 / 9835),
        ("support", "0.002", 0.002),
        ("confidence", "80%", 0.8),
        ("confidence", "0,8", 0.8),
        ("lift", "3.914", 3.9135),
        ("lift", "2,5", 2.5),
    ]:
        page.fill(f"min {measure}", typed)
        assert page.count() == having(measure, least), typed
        page.fill(f"min {measure}", "")
    page.fill("min lift", "high")
    assert "“high” is not a number" in "".join(page.texts(".problem"))


def test_reload_back_and_reset(page, groceries):
    page.open(groceries.path)
    opening = page.rules()
    page.sort_down("lift")
    page.choose("#colour", "count")
    by_lift = page.rules()
    page.fill("search", "soda")
    page.press(Keys.ESCAPE)
    page.click("#next")
    second_page = page.rules()

    page.browser.refresh()
    page.settle()
    assert (page.value("search"), page.rules()) == ("soda", second_page)
    page.click("#reset")
    assert (page.rules(), page.value("colour"), page.value("search")) == (opening, "lift", "")
    page.browser.back()
    page.wait(lambda: page.rules() == second_page)
    page.browser.back()
    page.browser.back()
    page.wait(lambda: page.rules() == by_lift != opening)


def test_an_empty_result_has_a_reason_and_no_blank_plots(page):
    page.show(SHOP)
    page.fill("search", "butter")
    page.fill("min lift", "5")
    assert page.text("#reason p") == "No rule passes all of these filters."
    assert page.texts(".view, #leading") == []
    page.click("#reason button", "Remove “Search: butter” to see 2 rules")
    assert page.count() == 2

    page.show(SHOP.slice(0, 0))
    assert page.text("#reason").startswith("The table holds no rules.")
    assert page.texts(".view, #leading") == []


def test_items_stay_apart_on_paper(page):
    page.show(SHOP)
    page.fill("in-body", "jam")
    printed = page.printed().replace(" ,", ",")
    assert "Of the groups with bread and jam" in printed
    assert "bread, jam → nuts, salted" in printed
    assert "Among the If items: jam" in printed
    assert "Reset" not in printed


def test_the_download_starts_with_names_and_is_named_after_the_report(page, countries):
    page.open(countries.path)
    page.tick("France")
    header, *rows = page.download("Rules by country.csv")
    assert header[:7] == ["If", "Then", "Country", "count", "support", "confidence", "lift"]
    french = [rule for rule in countries.rules if rule["Country"] == "France"]
    assert [
        (row[0], row[1], float(row[6]), json.loads(row[header.index("body")])) for row in rows
    ] == [
        (", ".join(rule["body_labels"]), rule["head_labels"][0], rule["lift"], rule["body"])
        for rule in french
    ]


def test_items_are_text_on_the_page_and_in_the_download(page):
    items = ["it's", "<b>&", "=1+1", "牛奶", "&lt;", "</script><!--", "a;=1+1", '<img src="x">']
    items += ["{{ 1 }}", "x" * 120]
    keys = ["=1+1", "+1", "-1", "@a", "a;=1", " =1"] + ["<b>&"] * 4
    rules = {"=<i>k</i>": keys, "body": [[item] for item in items], "head": [["<b>&"]] * 10}
    record = {"format": 2, "kind": "rules", "sources": ["<i>s</i>"], "elements": {"body": "<b>e"}}
    table = pa.table(rules | {"<b>m</b>": [-0.5] * 9 + [-math.inf]})
    page.show(table.replace_schema_metadata({"minerule": json.dumps(record)}))

    assert page.texts("td.body .item") == page.texts("#matrix th[scope=row]") == items
    assert sorted(page.texts("#graph .node")) == sorted(items)
    page.point("#graph .dot", '<img src="x"> → <b>&').perform()
    assert '<img src="x">' in page.wait(lambda: page.texts("#popup"))[0]
    page.field("search").send_keys("<")
    assert "</script><!--" in page.texts("[role=option]")
    assert page.run("return document.querySelectorAll('b, i, img').length") == 0

    page.fill("search", "")
    header, *rows = page.download()
    assert header == ["If", "Then", "'=<i>k</i>", "<b>m</b>", "In words", "body", "head"]
    assert [json.loads(row[5]) for row in rows] == rules["body"]
    assert [row[2] for row in rows[:6]] == ["'=1+1", "'+1", "'-1", "'@a", "a;'=1", "' =1"]
    assert [row[3] for row in rows[-2:]] == ["-0.5", "'-inf"]
    assert not any(cell.startswith("=") or ";=" in cell for row in rows for cell in row)


@pytest.fixture(scope="session")
def many(tmp_path_factory):
    random, count = np.random.default_rng(1), 100_000
    hits = random.integers(10, 1000, count)
    confidence = hits / (hits + random.integers(0, 1000, count))
    bodies, heads = random.integers(0, 500, (count, 3)), random.integers(500, 550, (count, 1))
    table = pa.table(
        {"body": bodies.tolist(), "head": heads.tolist(), "support": hits / 10_000}
        | {"confidence": confidence, "lift": confidence * 9, "count": hits}
    )
    minerule_sql.report(table, path := tmp_path_factory.mktemp("reports") / "many.html")
    return path, heads[:, 0], hits


def test_many_rules_are_filtered_exactly_and_few_are_drawn(page, many):
    path, heads, hits = many
    page.open(path)
    assert "Showing 100,000 rules" in page.text("#scatter-note")
    assert "of 100,000 rules" in page.text("#graph-note")
    assert page.run("return document.querySelectorAll('*').length") < 5000
    page.fill("in-head", "517")
    page.fill("min count", "500")
    assert page.count() == ((heads == 517) & (hits >= 500)).sum()
