"""The report as a reader uses it, in headless Chromium."""

import csv
import json
import math
import os
import shutil

import numpy as np
import pyarrow as pa
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

import minerule_sql

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1200,800",
]
PLOTS = ("scatter", "graph", "matrix")

SHOP = pa.table(
    {
        "store": ["north", "north", "south", "south"],
        "body": [["bread"], ["bread", "jam"], ["buttermilk"], ["tea"]],
        "head": [["butter"], ["tea"], ["bread"], ["jam"]],
        "support": [0.4, 0.1, 0.2, 0.3],
        "confidence": [1.0, 0.8, 0.6, 0.5],
        "lift": [2.0, 10.0, None, 9.0],
        "conviction": [math.inf, 3.0, None, 1.5],
    }
)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Page:
    def __init__(self, browser, path, downloads):
        self.browser = browser
        self.path = path
        self.downloads = downloads

    def open(self, rules):
        minerule_sql.report(rules, self.path)
        self.browser.get(self.path.as_uri())

    def wait(self, condition):
        return WebDriverWait(self.browser, 20, poll_frequency=0.02).until(lambda _: condition())

    def settle(self):
        self.wait(lambda: self.browser.execute_script("return document.body.ariaBusy == 'false'"))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        [text] = self.texts(selector)
        return text

    def type(self, selector, text):
        self.find(selector).send_keys(text)
        self.settle()

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def column(self, number):
        return self.texts(f"tbody td:nth-child({number})")

    def sort(self, number):
        self.click(f"th:nth-child({number}) button")

    def dots(self):
        """How many rules each plot has drawn. The graph's other traces are links and items."""
        traces = ("#scatter .trace", "#graph .trace:nth-child(3)", "#matrix .trace")
        return [len(self.texts(f"{trace} .point")) for trace in traces]

    def mouse(self, selector):
        return webdriver.ActionChains(self.browser, 0).move_to_element(self.find(selector))

    def download(self):
        behaviour = {"behavior": "allow", "downloadPath": str(self.downloads)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
        self.click("#download")
        saved = self.downloads / "rules.csv"
        self.wait(lambda: saved.exists() and saved.stat().st_size)
        return saved.read_text(encoding="utf-8-sig").splitlines()

    def requests(self):
        log = self.browser.get_log("performance")
        events = [json.loads(entry["message"])["message"] for entry in log]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        return {event["params"]["request"]["url"] for event in sent}


@pytest.fixture
def page(browser, tmp_path, tmp_path_factory):
    """Every test also checks for a silent console, and that only the file itself was loaded."""
    # With one address for all tests, Chromium compiles Plotly only once.
    page = Page(browser, tmp_path_factory.getbasetemp() / "report.html", tmp_path)
    page.requests()
    yield page
    assert browser.get_log("browser") == []
    inline = ("data:", "blob:", "chrome:")
    assert {url for url in page.requests() if not url.startswith(inline)} == {page.path.as_uri()}


def test_filters_and_sorting_act_on_every_view(page):
    page.open(SHOP)
    assert page.text("#summary") == "4 rules"
    assert page.dots() == [4, 4, 4]
    assert "Grey: lift is missing" in page.text("#scatter-note")
    assert page.texts(".modebar-btn[data-title*=Share]") == []

    page.sort(6)
    assert page.column(6) == ["10.000", "9.000", "2.000", "–"]  # noqa: RUF001
    assert page.texts("#matrix .ytick") == ["bread, jam", "tea", "bread", "buttermilk"]
    page.sort(6)
    assert page.column(6) == ["2.000", "9.000", "10.000", "–"]  # noqa: RUF001
    page.sort(3)
    assert page.column(3) == ["bread", "butter", "jam", "tea"]

    page.type("#search", "BUTTER")
    assert (page.column(3), page.dots()) == (["bread", "butter"], [2, 2, 2])
    page.type("#in-body", "milk")
    assert (page.text("#summary"), page.dots()) == ("1 of 4 rules", [1, 1, 1])
    page.type("#in-head", "milk")
    assert (page.text("#table-note"), page.dots()) == ("No rule passes the filters.", [0, 0, 0])

    page.click("#reset")
    page.type("[aria-label='min conviction']", "3")
    assert page.column(7) == ["∞", "3.000"]
    page.click("#reset")
    page.type("[aria-label=store]", "south")
    page.type("[aria-label='max lift']", "9")
    assert page.column(3) == ["jam"]

    page.click("#reset")
    page.type("#up", "conviction")
    assert page.dots() == [2, 4, 4]
    assert "Left out for a missing or infinite value: 2." in page.text("#scatter-note")

    # Sorted by head, the graph's first item is buttermilk and its third is butter.
    page.mouse("#graph .trace:last-child .point:nth-of-type(3)").pause(0.1).click().perform()
    page.settle()
    assert page.find("#search").get_property("value") == '"butter"'
    assert page.column(3) == ["butter"]


def test_items_are_text_on_the_page_and_in_the_download(page):
    items = ["nuts, salted", "it's", "<b>&", "=1+1", "牛奶", "&lt;", "</script><!--", "a;=1+1"]
    items += ['<img src="x">', '<a href="x">y</a>', "%{x} {{ 1 }}"]
    keys = ["=1+1", "+1", "-1", "@a", "a;=1", " =1"] + ["<b>&"] * 5
    rules = {"=<i>k</i>": keys, "body": [[item] for item in items], "head": [["<b>&"]] * 11}
    page.open(pa.table(rules | {"<b>m</b>": [-0.5] * 10 + [-math.inf]}))

    assert page.texts("td.body .item") == items[:10]
    assert page.texts("#matrix .ytick") == items
    assert sorted(page.texts("#graph .textpoint")) == sorted(items)
    assert page.text("#scatter .xtitle") == page.text("#matrix .cbtitle text") == "<b>m</b>"
    page.mouse("#matrix .point:nth-of-type(3)").perform()
    assert page.wait(lambda: page.texts("#matrix .hovertext"))[0].startswith("<b>& ⇒ <b>&=<i>k</i>")
    assert page.texts("body :is(b, i, img), svg a") == []

    lines = page.download()
    header, *rows = csv.reader(lines)
    assert header == ["'=<i>k</i>", "body", "head", "<b>m</b>"]
    assert [json.loads(row[1]) for row in rows] == rules["body"]
    assert [row[0] for row in rows[:6]] == ["'=1+1", "'+1", "'-1", "'@a", "a;'=1", "' =1"]
    assert [row[3] for row in rows[-2:]] == ["-0.5", "'-inf"]
    assert not any(";=" in line for line in lines)


def test_labels_without_measures(page):
    labels = {"body_labels": [["mug"], ["pot"]], "head_labels": [["tea"], ["tea"]]}
    page.open(pa.table({"body": [[71], [72]], "head": [[9], [9]]} | labels))
    assert page.text("#scatter-note") == "The table has no measures to plot."
    assert page.dots() == [0, 2, 2]
    page.type("#search", "72")
    assert page.texts("td") == ["pot", "tea"]
    assert list(csv.reader(page.download()))[1:] == [['["72"]', '["pot"]', '["9"]', '["tea"]']]


def test_no_rules(page):
    page.open(SHOP.slice(0, 0))
    assert page.text("#summary") == "0 rules"
    assert page.texts(".note") == ["The table holds no rules."] * 4


def test_each_view_of_many_rules_says_that_it_shows_only_some(page):
    count = 100_000
    random = np.random.default_rng(1)
    support, confidence = random.integers(1, 1000, (2, count)) / 1000
    support[-1] = 2.0
    bodies, heads = random.integers(0, 40, (count, 2)), random.integers(40, 90, (count, 1))
    sides = {"body": bodies.tolist(), "head": heads.tolist()}
    page.open(pa.table(sides | {"support": support, "confidence": confidence}))

    for plot, dots in zip(PLOTS, page.dots(), strict=True):
        assert 0 < dots <= 2000
        assert f"Showing only {dots:,} of 100,000 rules" in page.text(f"#{plot}-note")
    assert page.browser.execute_script("return Math.max(...scatter.data[0].x)") == 2.0
    page.click("#next")
    assert page.text("#table-note").startswith("Rows 11 to 20 of 100,000.")
    assert page.column(2) == [str(head) for head in heads[10:20, 0]]

    page.type("#in-head", "57")
    assert page.text("#summary") == f"{(heads == 57).sum():,} of 100,000 rules"
    page.mouse("#scatter .nsewdrag").click_and_hold().move_by_offset(-60, 60).release().perform()
    page.wait(lambda: "Zoomed in" in page.text("#scatter-note"))
    assert 0 < page.dots()[0] < (heads == 57).sum() / 4
