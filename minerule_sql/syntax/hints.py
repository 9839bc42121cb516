"""Turns the place where a parse stopped into an error in the user's words."""

import re
from difflib import get_close_matches
from typing import NamedTuple

from minerule_sql.errors import MineRuleError
from minerule_sql.syntax.token_range import TokenRange

_END = "the end of the statement"
_TERMINALS = {
    "$END": _END,
    ",": "a comma",
    ":": "a colon",
    ".": "",  # never the likely fix
    "CARDINALITY": "",
    "COLUMNS": "",
    "TUPLE": "",
    "EXPRESSION": "an expression",
    "FROM_CLAUSE": "a table",
    "INTERVAL": "",
    "LEVEL": "a level and a colon",
    "NAME": "a name",
    "NUMBER": "a number",
    "RELATION": "a table",
    "TABLE": "a table of rules",
    "TEXT": "a quoted value",
    "TIME": "an expression",
    "TOTAL (": "",
}
_MOST_LISTED = 5

_SOURCE_ORDER = (
    "FROM, WHERE, PARTITION BY, COMPARE, GROUP BY, CLUSTER BY or SEQUENCE BY, DISCRETIZE, "
    "USING HIERARCHY"
)
_CLAUSE = (
    r"(FROM|WHERE|HAVING|(PARTITION|GROUP|CLUSTER|SEQUENCE|LABEL|ORDER) BY|DISCRETIZE"
    r"|COMPARE|USING HIERARCHY|EXTRACTING|LIMIT) "
)
_RULE_FORM = (
    "MINE RULE [name AS] SELECT item AS BODY, item AS HEAD FROM sales GROUP BY basket "
    "EXTRACTING RULES WITH SUPPORT: 1%, CONFIDENCE: 50%"
)
# An example of each statement, by a pattern for its first words.
_FORMS = {
    r"MINE (OR REPLACE )?ITEMSETS? ": "MINE ITEMSETS [name AS] SELECT item AS ITEMSET "
    "FROM sales GROUP BY basket EXTRACTING ITEMSETS WITH SUPPORT: 1%",
    r"MINE (OR REPLACE )?SEQUENCES? ": "MINE SEQUENCES [name AS] SELECT item AS SEQUENCE "
    "FROM sales GROUP BY customer SEQUENCE BY day EXTRACTING SEQUENCES WITH SUPPORT: 1%",
    r"APPLY ": "APPLY RULES rules TO item FROM sales GROUP BY basket RETURNING RECOMMENDATIONS",
    r"MINE ASSOCIATIONS? ": "MINE ASSOCIATIONS [AS name] [MATCHING P(X, Y) => buys(X, Z)] "
    "IN RELEVANCE TO age, buys FROM sales WITH SUPPORT THRESHOLD = 5%",
    r"(MINE|FIND) (OR REPLACE )?CHARACTERISTIC": "MINE CHARACTERISTICS [AS name] "
    "IN RELEVANCE TO age, city FROM sales WHERE buys = 'tent' WITH SUPPORT THRESHOLD = 5%",
    r"(MINE|FIND) (OR REPLACE )?(COMPARISON|DISCRIMINANT) ": "MINE COMPARISON [AS name] "
    "FOR young WHERE age < 40 VERSUS old WHERE age >= 40 IN RELEVANCE TO city, buys FROM sales "
    "WITH SUPPORT THRESHOLD = 5%",
    r"(MINE|FIND) (OR REPLACE )?CLASSIFICATION ": "MINE CLASSIFICATION [AS name] ANALYZE buys "
    "IN RELEVANCE TO age, city FROM sales WITH SUPPORT THRESHOLD = 1%",
    r"FIND ": "FIND ASSOCIATION RULES [AS name] RELATED TO age, buys FROM sales "
    "WITH SUPPORT THRESHOLD = 5%",
    r"DEFINE HIERARCHY \S+ FOR ": "DEFINE HIERARCHY ages FOR age ON customer AS "
    "level1: {young, old} < level0: all level2: {20, ..., 39} < level1: young",
    r"USE ": "USE HIERARCHY ages FOR age",
    r"DEFINE ": "DEFINE HIERARCHY place ON address AS [street, city, country]",
}


class _Hint(NamedTuple):
    expected: str  # a terminal that the parser could have taken
    found: str  # a pattern for the words that it met instead; a space alone is the end
    hint: str
    reason: str | None = None


_EXTRACTING = "EXTRACTING RULES WITH SUPPORT: 1% (or ITEMSETS, in MINE ITEMSETS)"
_HINTS = (
    _Hint("RULE", "RULES ", "Write MINE RULE, in the singular."),
    _Hint("AS", "SELECT ", "Write AS between the result's name and SELECT."),
    _Hint("SELECT", "(AS|<string>) ", "Write the result's name, then AS SELECT; or only SELECT."),
    _Hint(
        "BODY",
        "HEAD ",
        "Write item AS BODY, item AS HEAD.",
        "The body must come before the head.",
    ),
    _Hint("BODY", "ITEMSET ", "For itemsets, begin the statement with MINE ITEMSETS."),
    _Hint("ITEMSET", "(BODY|HEAD) ", "For rules, begin the statement with MINE RULE."),
    _Hint("SEQUENCE", "(BODY|HEAD) ", "For rules, write MINE RULE with SEQUENCE BY."),
    _Hint(
        "SEQUENCES",
        "(CLOSED|MAXIMAL|GENERATOR|NONREDUNDANT) ",
        "Leave it out. For fewer sequences, raise the support or ask for TOP k.",
        "MINE SEQUENCES takes none of CLOSED, MAXIMAL, GENERATOR and NONREDUNDANT.",
    ),
    _Hint("COUNTING", ", ", "Make one time of them, as in SEQUENCE BY day + time_of_day."),
    _Hint(
        "LABEL BY",
        "(AFTER|WITHIN|SPAN|COUNTING) ",
        "Keep this order: SEQUENCE BY time AFTER gap WITHIN gap SPAN length COUNTING EVENTS.",
    ),
    _Hint("NONREDUNDANT", "(CLOSED|MAXIMAL|GENERATOR|ITEMSETS) ", "That needs MINE ITEMSETS."),
    _Hint("CLOSED", "(NONREDUNDANT|COVERING|RULES) ", "That needs MINE RULE."),
    _Hint(
        "RULES",
        "(NONREDUNDANT|COVERING) ",
        "Write COVERING RULES: such a list has no rule that it could do without.",
        "NONREDUNDANT does not work with COVERING.",
    ),
    _Hint(
        "RECOMMENDATIONS",
        "PREDICTIONS ",
        "PREDICTIONS gives one row for each group. For "
        "several, write TOP 3 RECOMMENDATIONS INCLUDING HELD.",
    ),
    *(
        _Hint(kind, r"\( ", "Name it first, as in TOTAL(price) AS revenue ... TOP 20 BY revenue.")
        for kind in ("RULES", "ITEMSETS")
    ),
    _Hint("COUNT", "", "Write ANALYZE COUNT. For a sum, write MINE ITEMSETS with TOTAL(...)."),
    _Hint(">=", "(<|<=) ", "WITH sets minimums. For a maximum, put HAVING LIFT <= 2 before FROM."),
    _Hint(">=", "", "A threshold is an inclusive minimum: SUPPORT: 0.1 or SUPPORT >= 0.1."),
    _Hint(
        "HAVING",
        r"\( ",
        "After the sides come only names of measures, and TOTAL(...). Compute anything else "
        "around the statement: SELECT round(lift, 2) FROM (MINE RULE ...).",
    ),
    _Hint("BINS", "", "Write DISCRETIZE age INTO 5 BINS, or INTO 5 EQUAL WIDTH BINS."),
    _Hint("EXTRACTING", ", ", "This clause takes one expression. Join conditions with AND."),
    _Hint(
        "ORDER BY",
        r"AND |\w+ (:|>=) ",
        "Separate thresholds with commas: SUPPORT: 1%, CONFIDENCE: 50%.",
    ),
    _Hint("TEXT", "<number> ", 'Quote the value: age(X, "30") or age(X, "30..39").'),
    _Hint("THRESHOLD", "", "DMQL spells a threshold WITH SUPPORT THRESHOLD = 5%."),
    _Hint(
        "NUMBER", "[^,.}]", "Write a number or a $name parameter here; it cannot be an expression."
    ),
    _Hint(
        "EXTRACTING",
        "(ORDER BY|LIMIT) ",
        "Move them to the end: EXTRACTING RULES WITH SUPPORT: 1% ORDER BY lift DESC LIMIT 10.",
        "ORDER BY and LIMIT come after the EXTRACTING clause.",
    ),
    _Hint(
        "EXTRACTING",
        "(WITH | $)",
        f"End the statement with {_EXTRACTING}.",
        "The EXTRACTING clause is missing.",
    ),
    _Hint(
        "RETURNING",
        "(EXTRACTING | $)",
        "End the statement with RETURNING RECOMMENDATIONS, PREDICTIONS, MATCHES or MEASURES.",
        "The RETURNING clause is missing.",
    ),
    _Hint(
        "$END",
        "(MINE|APPLY|SELECT|CREATE|DEFINE|FIND) ",
        "Separate statements with a semicolon.",
    ),
    _Hint(
        "",
        "(UNION|EXCEPT|INTERSECT|QUALIFY) ",
        "Put the query or mining statement that it belongs to in parentheses.",
    ),
)


def syntax_error(sql: TokenRange, position: int, expected: set[str]) -> MineRuleError:
    """`expected` holds the keywords and terminals that could have stood at `position`."""
    span = sql.span_at(position)
    ahead = sql.phrase(position, 3)
    found = " ".join(span.text[:40].split()) or _END
    found = _TERMINALS[found] if found in (",", ":") else found
    reason = _mismatch(found, expected)
    for known in _HINTS:
        if known.expected in expected | {""} and re.match(known.found, ahead):
            return MineRuleError(known.reason or reason, span, known.hint)
    if re.match("(TOP|BY) ", ahead) and expected & {"RULES", "ITEMSETS", "SEQUENCES", "ORDER BY"}:
        return MineRuleError(f"{found} is out of place.", span, _top_order(sql.phrase(0, 4)))
    clause = re.match(_CLAUSE, ahead)
    if clause and expected & {"EXTRACTING", "RETURNING", "LIMIT"}:
        return MineRuleError(f"{clause[1]} is out of place.", span, _order(clause[1], expected))
    keywords = sorted(expected - _TERMINALS.keys())
    first_words = {keyword.split()[0]: keyword for keyword in keywords}
    if near := get_close_matches(found.upper(), first_words, n=1, cutoff=0.8):
        return MineRuleError(reason, span, f"Did you mean {first_words[near[0]]}?")
    opening = sql.phrase(0, 4)
    form = next((form for start, form in _FORMS.items() if re.match(start, opening)), _RULE_FORM)
    return MineRuleError(reason, span, f"The form is: {form}")


def _mismatch(found: str, expected: set[str]) -> str:
    options = sorted({_TERMINALS.get(terminal, terminal) for terminal in expected} - {""})
    if len(options) > _MOST_LISTED:
        return "The statement ends too soon." if found == _END else f"Did not expect {found} here."
    *others, last = options
    listed = f"{', '.join(others)} or {last}" if others else last
    return f"Expected {listed}, but found {found}."


def _top_order(opening: str) -> str:
    example = "LIFT NONREDUNDANT RULES"
    if kind := re.match(r"MINE (?:OR REPLACE )?(ITEMSETS|SEQUENCES) ", opening):
        example = "SUPPORT CLOSED ITEMSETS" if kind[1] == "ITEMSETS" else "SUPPORT SEQUENCES"
    return (
        "TOP k comes straight after EXTRACTING, and any BY straight after that, "
        f"as in EXTRACTING TOP 5 BY {example}."
    )


def _order(clause: str, expected: set[str]) -> str:
    if clause == "HAVING":
        return (
            "HAVING stands before FROM for rules, after GROUP BY for groups, "
            "or after CLUSTER BY for clusters."
        )
    ending = "RETURNING" if "RETURNING" in expected else "LABEL BY, EXTRACTING, ORDER BY, LIMIT"
    return f"Each clause comes once, in this order: {_SOURCE_ORDER}, {ending}."
