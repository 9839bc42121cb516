"""What the page says of each kind of result. The counts are those published with the data."""

import numpy as np
import pyarrow as pa
import pytest

from minerule_sql import mine

RETAIL = "FROM '{data}/online_retail.parquet'"
SALES = f"{RETAIL} WHERE Quantity > 0 AND UnitPrice > 0"
PAIRS = "MINE RULE SELECT 1..1 StockCode AS BODY, StockCode AS HEAD"
BY_DAY = "GROUP BY CustomerID {} BY InvoiceDate::DATE"
SHOP = """FROM (VALUES (1, 'In/Out', 'tea', 1.5), (2, 'In/Out', 'tea', 1.5),
    (3, 'Up/Down', 'tea', 1.5), (4, 'Up/Down', 'pot', 40)) t(basket, aisle, item, price)"""

# A statement, a search, a sentence that it finds, and a part of the page's opening.
KINDS = {
    "later": (
        f"""{PAIRS} {RETAIL} {BY_DAY.format("CLUSTER")} AS day
        HAVING HEAD.day - BODY.day BETWEEN 1 AND 30 EXTRACTING RULES WITH SUPPORT: 2%""",
        "85123A",
        "Of 858 customers with 85123A, 160 (19%) had 85123A again later, within 30 days.",
        "17 rules, found in 4,372 customers from online_retail.parquet",
    ),
    "events": (
        f"""{PAIRS} {RETAIL} {BY_DAY.format("SEQUENCE")} WITHIN 30
        EXTRACTING RULES WITH SUPPORT: 100 EVENTS""",
        "85123A",
        "Of 1,980 events with 85123A, 404 (20%) were followed by 85123A within 30 days, 3 times "
        "the usual rate. The typical wait was 15 days.",
        "568 rules, found in 19,296 events",
    ),
    "comparison": (
        f"""{PAIRS} {SALES} COMPARE Country = 'Germany' VERSUS Country = 'France'
        GROUP BY InvoiceNo EXTRACTING RULES WITH SUPPORT: 3%, CONFIDENCE: 50%""",
        "23388",
        "In Germany, of 20 invoices with 23388, 2 (10%) also had 23390. In France, 14 of 16 (88%) "
        "did. That is more than chance explains.",
        "322 rules, found in 457 invoices in Germany and 392 in France",
    ),
    "itemsets": (
        f"""MINE ITEMSETS SELECT 2..2 StockCode AS ITEMSET, COUNT,
        TOTAL(Quantity * UnitPrice) AS revenue {SALES} AND CustomerID IS NOT NULL
        GROUP BY InvoiceNo EXTRACTING TOP 20 BY revenue ITEMSETS WITH SUPPORT: 1%""",
        "22386",
        "Of 18,532 invoices, 546 (2.9%) had 22386 and 85099B together. "
        "In those, the items' revenue came to 55,123.22.",
        "20 itemsets, found in 18,532 invoices",
    ),
    "two totals": (
        f"""MINE ITEMSETS SELECT item AS ITEMSET, COUNT, TOTAL(price) AS paid, TOTAL(1) AS units
        {SHOP} GROUP BY basket EXTRACTING TOP 2 BY units ITEMSETS WITH SUPPORT: 1 GROUPS""",
        "tea",
        "Of 4 baskets, 3 (75%) had tea. In those, the items' paid came to 4.50. "
        "In those, the items' units came to 3.",
        "2 itemsets, found in 4 baskets",
    ),
    "comparison without rates": (
        f"""MINE ITEMSETS SELECT item AS ITEMSET, TOTAL(price) {SHOP}
        COMPARE aisle = 'In/Out' VERSUS aisle = 'Up/Down' GROUP BY basket
        EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS""",
        "pot",
        "The share of baskets that had pot was above 0 in Up/Down, and 0 in In/Out. "
        "That could be chance.",
        "found in 2 baskets in In/Out and 2 in Up/Down",
    ),
    "sequences": (
        """MINE SEQUENCES SELECT item AS SEQUENCE
        FROM (VALUES (1, 1, 'pegs'), (1, 1, 'tent'), (1, 4, 'gas'), (2, 2, 'tent'), (2, 2, 'pegs'),
                     (2, 3, 'gas'), (3, 1, 'gas')) t(customer, day, item)
        GROUP BY customer SEQUENCE BY day WITHIN 7 EXTRACTING SEQUENCES WITH SUPPORT: 2 GROUPS""",
        "pegs, tent > gas",
        "Of 3 customers, 2 (67%) had pegs and tent, then gas, with at most 7 days between steps.",
        "7 sequences, found in 3 customers",
    ),
    "rule list": (
        """MINE RULE SELECT COLUMNS(sex) AS BODY, survived AS HEAD
        FROM '{data}/titanic.csv' EXTRACTING COVERING RULES WITH SUPPORT: 1%""",
        "",
        "Of 470 rows that no earlier rule decides, 344 (73%) had survived=yes.",
        "found in 2,201 rows from titanic.csv",
    ),
}


@pytest.fixture(scope="session")
def results(data):
    return {kind: mine(text.replace("{data}", str(data))) for kind, (text, *_) in KINDS.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_result_has_its_own_words(page, results, kind):
    _, search, sentence, opening = KINDS[kind]
    page.show(results[kind])
    assert opening in page.text(".lead")
    assert page.texts("#findings p")
    page.fill("search", search)
    assert sentence in page.sentences()


def test_the_findings_go_by_the_total_that_chose_them(page, results):
    page.show(results["two totals"])
    assert "with the greatest units" in page.text("#findings-note")
    assert page.texts("#findings .item") == ["tea", "pot"]


def test_the_page_opens_with_its_source_and_findings_that_differ(page, groceries):
    page.open(groceries.path)
    assert page.text(".lead") == "5,668 rules, found in 9,835 baskets from groceries_baskets.csv."
    assert "0.1% of the baskets (10 or more) and holds at least 50%" in page.text("#opening")
    assert "19 times the usual rate" in "".join(page.texts("#findings p"))
    items = page.texts("#findings .item")
    assert len(page.texts("#findings li")) == 5
    assert len(items) == len(set(items))
    page.click("#findings button")
    assert page.sentences() == page.texts("#findings p")[:1]


def test_flukes_are_not_findings(page):
    """Independent items give rules of high lift too. One pair is planted among them."""
    holds = np.random.default_rng(1).random((3000, 60)) < 0.04
    statement = """MINE RULE SELECT items AS BODY, items AS HEAD FROM baskets
        EXTRACTING RULES WITH SUPPORT: 3 GROUPS, CONFIDENCE: 30%"""

    def show():
        baskets = pa.table({"items": [np.flatnonzero(row).tolist() for row in holds]})
        page.show(mine(statement, tables={"baskets": baskets}))

    show()
    assert page.count() > 50
    assert "Nothing here is clear enough to rule out chance" in page.text("#findings-note")
    assert all(text.endswith("That could be chance.") for text in page.texts("#findings p"))
    holds[:2000, 1] |= holds[:2000, 0]
    show()
    assert sorted(page.texts("#findings .item")) == ["0", "1"]


def test_a_table_without_a_record_claims_no_counts(page):
    labels = {"body_labels": [["mug"], ["pot"]], "head_labels": [["tea"], ["tea"]]}
    rules = {"body": [[71], [72]], "head": [[9], [9]]} | labels
    page.show(pa.table(rules | {"confidence": [0.5, 0.9996], "lift": [0.5, 1.0]}))
    assert page.sentences() == [
        "Of the groups with mug, 50% also had tea, only 50% of the usual rate.",
        "Of the groups with pot, 99.9% also had tea, about the usual rate.",
    ]
    assert "could be flukes" in page.text("#findings-note")
    page.show(pa.table(rules))
    page.fill("search", "72")
    assert (page.rules(), page.texts("#scatter-section")) == (["pot → tea"], [])
