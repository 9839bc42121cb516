"""Refuses data that the statement would misread: a key or a word as a flag, a list as an item."""

import re
from collections import Counter, defaultdict

from minerule_sql.binder.cautions import key_among_flags
from minerule_sql.binder.query import Element
from minerule_sql.binder.scope import as_written
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.mining.gathering import gathered
from minerule_sql.mining.run import Run
from minerule_sql.quoting import literal
from minerule_sql.sql import diagnosis
from minerule_sql.steps import PIECES, Check, Fetch, Steps

_KEY_NAME = re.compile(
    r"(?i:(.*[\W_])?(t?id|key|no|nr|number|index)|transaction|invoice|order|basket|customer"
    r"|column0+|unnamed: 0)|.*[a-z](Id|ID|No)"
)
_FEWEST_COUNTED = 5  # rows numbered 1, 2, 3 and 4 could be quantities
_FEWEST_SCATTERED = 20

_PRINTED = re.compile(r"(?:<\w+>\s*|\w+\()?[\[{(](.*)[\]})](?:\s*Length: .*)?", re.DOTALL)
_QUOTED = r"""'[^']*'|"[^"]*\""""
_ALL_QUOTED = re.compile(rf"[\[{{]?(?:(?:{_QUOTED})[,\s]*)+[\]}}]?")


def refuse_odd_words(run: Run) -> Steps[None]:
    if not (odd := run.encoding.baskets.odd_word):
        return
    label, failure = "check the words", "PRESENT COLUMNS cannot tell if a word means present"
    select, merge = (
        diagnosis.odd_words(run.encoding, odd.name),
        f"FROM {PIECES} ORDER BY odd LIMIT 1",
    )
    select = yield from gathered(run.encoding, label, select, merge)
    for ((name, word),) in (yield Check(label, select, f"{failure}.")):
        column = as_written(name)
        raise MineRuleError(
            f"{failure}: {name} holds {word[:60]!r}.",
            run.span,
            f"If the column is no item, leave it out with * EXCLUDE ({column}). Otherwise name the "
            f"word that means present: * REPLACE ({column} = 'bought' AS {column}), or for all "
            "columns FROM (SELECT COLUMNS(*)::VARCHAR = 'bought' FROM ...). If any word does, "
            "write IS NOT NULL there.",
        )


def refuse_keys(run: Run) -> Steps[None]:
    """Only a column that is present nearly everywhere is read again, so clean data pays little."""
    probes = run.encoding.baskets.key_probes
    if not probes:
        return
    found = yield Fetch("look for a key", diagnosis.nearly_everywhere(run.encoding, probes))
    for attribute, select in probes.items():
        if (attribute.number,) not in found:
            continue
        is_named = bool(_KEY_NAME.fullmatch(attribute.name))
        [(rows, distinct, width, least)] = yield Fetch("look at it", diagnosis.spread(select))
        if not rows:  # a stream or a Spark frame, which gives its rows only once
            is_key = is_named
        elif least is None or least < 0:
            is_key = False
        else:
            is_counted = rows == distinct == width >= _FEWEST_COUNTED
            is_scattered = rows >= _FEWEST_SCATTERED and 2 * distinct > rows
            is_key = is_counted or is_scattered or (is_named and least + width > 2)
        if is_key:
            reason, hint = key_among_flags(attribute.name)
            raise MineRuleError(reason, run.span, hint)


def refuse_joined(sample: list[str], element: Element, number: int, span: Span) -> None:
    """Is given some values of the element, or of its attribute with that number."""
    attribute = next((a for a in element.attributes if a.number == number), None)
    sql = attribute.sql if attribute else element.written[0]
    if not (split := _splitter(sample, sql)):
        return
    name = f" AS {as_written(attribute.name)}" if attribute else ""
    example = max(sample, key=lambda text: (min(len(text), 60), text))
    raise MineRuleError(
        f"{sql} holds lists written as text, such as {example[:60]!r}, and each would be one item.",
        span,
        f"For their members, mine {split}{name}. If each is one item, mine [{sql}]{name}."
        + " For a pandas column of sets or arrays, use .map(list)." * bool(_PRINTED.match(example)),
    )


def _splitter(sample: list[str], sql: str) -> str | None:
    """The expression that takes the values apart, if they are clearly lists."""
    printed = [found[1] for found in map(_PRINTED.fullmatch, sample) if found]
    if 2 * len(printed) > len(sample):
        if 2 * sum(bool(_ALL_QUOTED.fullmatch(text)) for text in printed) > len(printed):
            if all(text.startswith(('["', "[]")) for text in sample):
                return f"({sql})::JSON::VARCHAR[]"
            return f"[x[2:-2] FOR x IN regexp_extract_all({sql}, {literal(_QUOTED)})]"
        sample = [text.strip("[]{}") for text in printed]
        sql = rf"regexp_extract({sql}, '([^\[{{(]*?)[\]}})]', 1)"
    are_numbers = all(re.fullmatch(r"[\d\s]*", text) for text in sample)
    for separator in " " if are_numbers else ",;|\t":
        if _are_lists([[*filter(None, map(str.strip, text.split(separator)))] for text in sample]):
            sign = "chr(9)" if separator == "\t" else literal(separator)
            return f"[trim(x) FOR x IN string_split({sql}, {sign}) IF trim(x) <> '']"
    return None


def _are_lists(rows: list[list[str]]) -> bool:
    """A list's members move about. The parts of `nuts, salted` or `Salem, OR` keep their places."""
    long = [parts for parts in rows if len(parts) > 1]
    uses, places = Counter(part for parts in long for part in parts), defaultdict(set)
    for parts in rows:
        for place, part in enumerate(parts):
            places[part].add(place)
    if len(long) < 2 or 4 * len(long) <= len(rows):
        return False
    if not any(map(str.isalpha, "".join(uses))):  # such as 1,5 and 1,500, or a point or an interval
        is_one_number = all(len(part) == 3 for parts in long for part in parts[1:])
        if is_one_number or len(set(map(len, long))) == 1:
            return False
    return 2 * sum(count for part, count in uses.items() if len(places[part]) > 1) >= uses.total()
