"""A report in a browser, with what a reader can do to it."""

import csv
import io
from base64 import b64decode

from pypdf import PdfReader
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import minerule_sql

HEIGHT = 800


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder, self.width = browser, folder, None
        self.errors = []
        browser.script.add_javascript_error_handler(self.errors.append)

    @property
    def is_phone(self):
        return self.width < 600

    def resize(self, width):
        """A window cannot be as narrow as a phone, but its viewport can."""
        self.browser.get("about:blank")
        if width != self.width:
            viewport = {"width": width, "height": HEIGHT}
            context = self.browser.current_window_handle
            self.browser.browsing_context.set_viewport(context=context, viewport=viewport)
            self.width = width

    def open(self, path):
        self.browser.get(path.as_uri())
        self.settle()

    def show(self, rules):
        minerule_sql.report(rules, self.folder / "report.html")
        self.browser.get("about:blank")
        self.open(self.folder / "report.html")

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def wait(self, condition):
        return WebDriverWait(self.browser, 30, poll_frequency=0.02).until(lambda _: condition())

    def settle(self):
        self.wait(lambda: self.run("return document.body.ariaBusy == 'false'"))

    def find(self, selector, text=None):
        """The first such element, or the first with that text or label, scrolled into view."""
        found = self.run(
            """const found = [...document.querySelectorAll(arguments[0])].find(
                   (e) => !arguments[1] || [e.textContent, e.ariaLabel].includes(arguments[1]));
               found?.scrollIntoView({block: 'center'});
               return found""",
            selector,
            text,
        )
        assert found, (selector, text)
        return found

    def texts(self, selector):
        """Of the elements that can be seen."""
        script = """return [...document.querySelectorAll(arguments[0])]
                        .filter((e) => e.checkVisibility()).map((e) => e.textContent)"""
        return self.run(script, selector)

    def text(self, selector):
        [text] = self.texts(selector)
        return text

    def boxes(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
                        .map((e) => e.getBoundingClientRect().toJSON())"""
        return self.run(script, selector)

    def click(self, selector, text=None):
        """In its middle, where whatever lies on top gets the click."""
        self.point(selector, text).click().perform()
        self.settle()

    def point(self, selector, text=None):
        return webdriver.ActionChains(self.browser, 0).move_to_element(self.find(selector, text))

    def press(self, *keys):
        webdriver.ActionChains(self.browser, 0).send_keys(*keys).perform()
        self.settle()

    def finger(self):
        touch = PointerInput("touch", "finger")
        return ActionBuilder(self.browser, mouse=touch, duration=30)

    def open_filters(self):
        if not self.run("return document.getElementById('more').open"):
            self.run("document.activeElement.blur()")  # its suggestions may lie over the link
            self.click("#more summary")

    def field(self, name):
        if name != "search":
            self.open_filters()
        return self.find(f"[name='{name}']")

    def fill(self, name, text):
        self.run("arguments[0].focus(); arguments[0].select()", self.field(name))
        self.press(text or Keys.DELETE)

    def value(self, name):
        return self.run("return document.getElementsByName(arguments[0])[0].value", name)

    def tick(self, value):
        self.open_filters()
        self.click(f"[type=checkbox][value='{value}']")

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)
        self.settle()

    def sort_down(self, name):
        if self.texts(".sorting"):
            self.choose("#sort", f"descending {name}")
        else:
            self.click("#table th small", name)

    def count(self):
        """How many rules the table has, on all of its pages."""
        note = self.text("#table-title ~ .note")
        return int(note.split(" of ")[1].split(".")[0].replace(",", "")) if note else 0

    def rules(self):
        """Those on the table's present page, as they are written: `a, b → c`."""
        return self.run(
            """return [...document.querySelectorAll('#table .rule')].map((row) =>
                   [...row.querySelectorAll('.side')].map((e) => e.textContent).join(' → '))"""
        )

    def column(self, label):
        return self.texts(f"#table td[data-label='{label}']")

    def sentences(self):
        script = "return [...document.querySelectorAll('.sentence')].map((e) => e.textContent)"
        return self.run(script)

    def download(self, name="report.csv"):
        saved = self.folder / name
        saved.unlink(missing_ok=True)
        self.click("#download")
        self.wait(lambda: saved.exists() and saved.read_bytes().endswith(b"\r\n"))
        self.wait(lambda: not [*self.folder.glob("*.part"), *self.folder.glob("*.crdownload")])
        return list(csv.reader(io.StringIO(saved.read_bytes().decode("utf-8-sig"), newline="")))

    def printed(self):
        pages = PdfReader(io.BytesIO(b64decode(self.browser.print_page()))).pages
        return " ".join(" ".join(page.extract_text() for page in pages).split())
