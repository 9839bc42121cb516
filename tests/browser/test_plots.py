"""Selecting in the plots, by mouse, finger and keyboard, and reading what they draw."""

from itertools import combinations

from selenium.webdriver.common.keys import Keys

STRONGEST = "Instant food products, soda → hamburger meat"
CUPS, PLATES = "SET/6 RED SPOTTY PAPER CUPS", "SET/6 RED SPOTTY PAPER PLATES"


def written(rule):
    return f"{', '.join(rule['body'])} → {', '.join(rule['head'])}"


def test_a_dot_or_a_label_puts_its_rules_in_the_table(page, groceries):
    page.open(groceries.path)
    page.click("#scatter circle", STRONGEST)
    assert page.rules() == [STRONGEST]
    assert page.text("#picked-text") == (
        "Of 19 baskets with Instant food products and soda, 12 (63%) also had hamburger meat, "
        "19 times the usual rate."
    )
    page.click("#graph .dot", "rice, sugar → whole milk")
    assert page.rules() == ["rice, sugar → whole milk"]
    page.click("#matrix td button", "canned fish, hygiene articles → whole milk")
    assert page.rules() == ["canned fish, hygiene articles → whole milk"]

    body = ["oil", "other vegetables", "root vegetables", "yogurt"]
    page.click("#matrix th button", ", ".join(body))
    assert page.rules() == [written(rule) for rule in groceries.rules if rule["body"] == body]
    page.click("#matrix th button", "whole milk")
    assert page.count() == 2679  # as arules has it
    page.click("#show-picked")
    assert 0 <= page.boxes("#table-title")[0]["top"] < 100
    page.click("#clear-picked")
    assert page.count() == 5668


def test_dragging_zooms_in_on_the_rules_in_the_box(page, groceries):
    page.open(groceries.path)
    page.find("#scatter svg")
    [plot], lines = page.boxes("#scatter svg"), page.boxes("#scatter line")
    labels = page.texts("#scatter svg > text")
    left = lines[labels.index("0.5%")]["x"] - plot["x"] - plot["width"] / 2
    bottom = lines[labels.index("60%")]["y"] - plot["y"] - plot["height"] / 2
    drag = page.point("#scatter svg").move_by_offset(round(left), round(bottom)).click_and_hold()
    drag.move_by_offset(round(plot["width"] / 2 - left - 4), -150).release().perform()
    page.settle()

    def within(slack):
        return sum(
            rule["support"] >= 0.005 * (1 + slack) and rule["confidence"] >= 0.6 * (1 + slack / 4)
            for rule in groceries.rules
        )

    assert 10 < within(0.02) <= page.count() <= within(-0.02) < 40  # give or take a pixel
    assert f"Showing {page.count()} rules" in page.text("#scatter-note")


def test_a_name_in_the_graph_joins_the_search(page, groceries):
    page.open(groceries.path)
    page.sort_down("lift")
    page.fill("search", "cream")
    page.press(Keys.ESCAPE)
    page.click("#graph .node", "hard cheese")
    assert page.value("search") == 'cream "hard cheese"'
    items = [rule["body"] + rule["head"] for rule in groceries.rules]
    assert page.count() == sum("hard cheese" in one and "cream" in " ".join(one) for one in items)


def test_the_strongest_rules_are_on_top_and_stacks_are_marked(page, groceries):
    page.open(groceries.path)
    best = sorted(groceries.rules, key=lambda rule: -rule["lift"])[:10]
    page.find("#scatter")
    on_top = page.run(
        """return [...document.querySelectorAll('#scatter circle')].filter((dot) => {
               const {x, y, width, height} = dot.getBoundingClientRect();
               return document.elementFromPoint(x + width / 2, y + height / 2) === dot;
           }).map((dot) => dot.ariaLabel)"""
    )
    assert set(map(written, best)) <= set(on_top)
    page.point("#scatter circle", STRONGEST).perform()
    assert "18.996" in page.wait(lambda: page.texts("#popup"))[0]

    # The rules that always hold, in 10 baskets, all lie at one point.
    stack = [r for r in groceries.rules if r["confidence"] == 1 and r["support"] == 10 / 9835]
    page.choose("#page-size", "200")
    page.find("#scatter")
    corner = min(page.boxes("#scatter .stack"), key=lambda box: box["x"] + box["y"])
    dot = page.run(
        "return document.elementFromPoint(...arguments)", corner["x"] + 4, corner["y"] + 4
    )
    page.click("#scatter .stack", dot.get_attribute("aria-label"))
    assert len(stack) > 1
    assert set(map(written, stack)) <= set(page.rules())


def test_long_names_and_pop_ups_are_whole(page, countries):
    page.open(countries.path)
    page.tick("France")
    page.fill("search", "spotty")
    assert {CUPS, PLATES} <= set(page.texts("#graph .node"))
    assert {CUPS, PLATES} <= set(page.texts("#matrix th[scope=col]"))
    clipped = """return [...document.querySelectorAll('#graph .node, #matrix button')].filter(
        (e) => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1).length"""
    assert page.run(clipped) == 0
    for a, b in combinations(page.boxes("#graph button"), 2):
        apart = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert apart or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]

    for mark in ("#matrix td button", "#graph .dot"):
        page.point(mark, f"SET/20 RED RETROSPOT PAPER NAPKINS, {PLATES} → {CUPS}").perform()
        assert f"39 (98%) also had {CUPS}" in page.wait(lambda: page.texts("#popup"))[0]
        [box] = page.boxes("#popup")
        assert 0 <= box["left"] < box["right"] <= page.width
        assert 0 <= box["top"] < box["bottom"] <= 800


def test_a_finger_scrolls_over_a_plot_and_taps_its_dots(page, groceries):
    page.open(groceries.path)
    page.run("""for (const type of ['touchstart', 'touchmove'])
                    addEventListener(type, (event) => (window.held ||= event.defaultPrevented))""")
    for plot in ("#scatter", "#graph", "#matrix"):
        target, before = page.find(plot), page.run("return scrollY")
        finger = page.finger()
        finger.pointer_action.move_to(target).pointer_down()
        for _ in range(4):
            finger.pointer_action.move_by(0, 30)
        finger.pointer_action.pause(0.1).pointer_up()
        finger.perform()
        # Firefox's driver sends touches to the page, but not to the part of it that scrolls.
        if page.browser.name != "firefox":
            page.wait(lambda before=before: page.run("return scrollY") < before - 50)
    assert page.run("return window.held") is False
    held = "return [...document.querySelectorAll('*')].map((e) => getComputedStyle(e).touchAction)"
    assert set(page.run(held)) == {"auto"}
    assert page.count() == 5668

    finger = page.finger()
    finger.pointer_action.move_to(
        page.find("#scatter circle", STRONGEST)
    ).pointer_down().pointer_up()
    finger.perform()
    page.wait(lambda: page.rules() == [STRONGEST])


def test_findings_come_first_and_no_measure_is_off_the_edge(page, countries):
    page.open(countries.path)
    first, table, plot = (page.boxes(one)[0] for one in ("#findings li", "#listing", "#scatter"))
    assert first["bottom"] < 800
    assert first["top"] < table["top"] < plot["top"]
    cells = page.boxes("#table .rule td")
    assert all(0 <= cell["left"] < cell["right"] <= page.width for cell in cells)
    assert "1 means no link" in page.text("#glossary")
    if page.is_phone:
        assert page.boxes("#filters")[0]["height"] < 200
        page.click("#to-table")
        assert 0 <= page.boxes("#table-title")[0]["top"] < 100


def test_keys_alone_select_what_a_plot_can(page, groceries):
    def tab_into(selector):
        for _ in range(8):
            page.press(Keys.TAB)
            if page.run("return document.activeElement.matches(arguments[0])", selector):
                return page.run("return document.activeElement.ariaLabel")
        raise AssertionError(f"Tab does not reach {selector}")

    page.open(groceries.path)
    page.run("document.querySelectorAll('.rule')[8].focus()")
    page.press(Keys.TAB, Keys.ENTER)
    assert len(page.texts(".sentence")) == 2

    assert tab_into("#scatter circle") == STRONGEST
    assert "18.996" in page.text("#popup")
    page.press(Keys.ARROW_RIGHT, Keys.ENTER)
    assert page.rules() == [written(sorted(groceries.rules, key=lambda rule: -rule["lift"])[1])]

    rule = tab_into("#graph .dot")
    page.press(Keys.SPACE)
    assert page.rules() == [rule] == [written(groceries.rules[0])]

    tab_into("#matrix button")
    page.press(Keys.ENTER)
    assert page.count() == 2679

    page.run("document.querySelector('#graph [tabindex=\"0\"]').focus()")
    page.press(Keys.END)
    name = page.run("return document.activeElement.textContent")
    page.press(Keys.ENTER)
    assert page.value("search") == f'"{name}"'
    assert page.run("return document.activeElement.textContent") == name
