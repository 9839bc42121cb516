"""Each test runs in Chromium and in Firefox, as wide as a desktop and as narrow as a phone."""

import os
import shutil

import pytest
from selenium import webdriver

import minerule_sql
from tests.browser.page import Page

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def _program(*names):
    for path in filter(None, map(shutil.which, names)):
        return path
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"{names[0]} is not on PATH")


def _chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = _program("chromium"), True
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in CHROMIUM_FLAGS + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def _firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = _program("firefox-esr", "firefox"), True
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # it has no business online
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))


@pytest.fixture(scope="session", params=[_chromium, _firefox], ids=["chromium", "firefox"])
def reader(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    with request.param(folder) as browser:
        yield Page(browser, folder)


@pytest.fixture(params=[1280, 390])
def page(request, reader):
    """Every test also checks that no script failed, nothing was fetched and nothing sticks out."""
    reader.resize(request.param)
    reader.errors.clear()
    yield reader
    assert reader.errors == []
    assert reader.run("return performance.getEntriesByType('resource').length") == 0
    assert reader.run("return document.documentElement.scrollWidth") <= request.param


class Report:
    def __init__(self, statement, path):
        self.path, self.table = path, minerule_sql.mine(statement)
        self.rules = self.table.to_pylist()
        minerule_sql.report(self.table, path)


@pytest.fixture(scope="session")
def groceries(data, tmp_path_factory):
    statement = f"""
        MINE RULE SELECT item AS BODY, item AS HEAD
        FROM read_baskets('{data}/groceries_baskets.csv') GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: 0.1%, CONFIDENCE: 50%"""
    return Report(statement, tmp_path_factory.mktemp("reports") / "groceries.html")


@pytest.fixture(scope="session")
def countries(data, tmp_path_factory):
    statement = f"""
        MINE RULE SELECT 1..2 StockCode AS BODY, StockCode AS HEAD
        FROM '{data}/online_retail.parquet'
        WHERE Quantity > 0 AND UnitPrice > 0 AND Country IN ('France', 'Germany', 'Spain')
        PARTITION BY Country GROUP BY InvoiceNo LABEL BY trim(Description)
        EXTRACTING RULES WITH SUPPORT: 5%, CONFIDENCE: 50%"""
    return Report(statement, tmp_path_factory.mktemp("reports") / "Rules by country.html")
