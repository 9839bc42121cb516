"""Refuses data that the statement would misread: a key or a word as a flag, a list as an item."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from minerule_sql.binder.query import Attribute, Element
from minerule_sql.binder.rewrites import change_in_from, written
from minerule_sql.binder.scope import as_written
from minerule_sql.binder.warnings import key_among_flags
from minerule_sql.encode.items import counted_entries
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.planner.plan import Encoding
from minerule_sql.quoting import literal
from minerule_sql.runtime.gathering import gathered
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines
from minerule_sql.steps import PIECES, Check, Fetch, Steps

_KEY_NAME = re.compile(
    r"(?i:(.*[\W_])?(t?id|key|no|nr|number|index)|transaction|invoice|order|basket|customer"
    r"|receipt|column0+|unnamed: 0)|.*[a-z](Id|ID|No)"
)
_STREAM = re.compile(r'ARROW_SCAN",[^{}]*"Estimated Cardinality": "[01]"')  # of unknown length
_FEWEST_COUNTED = 5  # rows numbered 1, 2, 3 and 4 could be quantities
_FEWEST_SHUFFLED = 20

_SAMPLED = 2000
_MAY_BE_JOINED = r"[,;|\t]|^[\[{]|^\S*\d\S* +\S*\d"  # the last is codes with a space between
_PRINTED = re.compile(r"(?:\w+\()?(?:\[(.*)\]|\{(.*)\})\)?|\((.*)\)", re.DOTALL)
_BRACKETS = r"^(\w+\()?[\[{(]?|,?[\]})]\)?$"
_NUMBER = re.compile(r"\W*(\d|inf(inity)?\W*$)", re.IGNORECASE)  # at the start, as in 5k or 1e+03
_QUOTED = r"""'[^']*'|"[^"]*""" + '"'
_ALL_QUOTED = re.compile(rf"(?:(?:{_QUOTED})[,\s]*)+")


def refuse_odd_words(run: Run) -> Steps[None]:
    if not (odd := run.encoding.source.odd_word):
        return
    label, failure = "check the words", "PRESENT COLUMNS cannot tell if a word means present"
    select, merge = (
        _odd_words(run.encoding, odd.name),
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
    probes = run.encoding.source.key_probes
    if not probes:
        return
    found = yield Fetch("look for a key", _nearly_everywhere(run.encoding, probes))
    for attribute, select in probes.items():
        if (attribute.number,) in found and (yield from _is_key(run, attribute.name, select)):
            reason, hint = key_among_flags(attribute.name)
            raise MineRuleError(reason, run.span, hint)


def _is_key(run: Run, name: str, select: str) -> Steps[bool]:
    is_named = bool(_KEY_NAME.fullmatch(name))
    plans = yield Fetch("look for a stream", f"EXPLAIN (FORMAT JSON) {select}")
    if run.encoding.sharded or any(_STREAM.search(plan) for _, plan in plans):
        return is_named  # the rows cannot be read again
    [(rows, distinct, least, most, rises)] = yield Fetch(f"look at {name}", _spread(select))
    if least is None or least < 0:
        return False
    # Amounts repeat, have fractions, or are spread widely and in no order.
    width = most - least + 1
    is_close = width == rows or (rows >= _FEWEST_SHUFFLED and width < max(1.2 * rows, least / 10))
    is_numbering = rows == distinct >= _FEWEST_COUNTED and (rises or is_close)
    return bool(is_numbering or (is_named and most > 1))


def refuse_joined(sample: list[str], element: Element, number: int, span: Span) -> None:
    """Is given some values of the element, or of its attribute with that number."""
    attribute = next((a for a in element.attributes if a.number == number), None)
    sql = written(attribute or element)
    if not (split := _splitter(sample, sql)):
        return
    name = f" AS {as_written(attribute.name)}" if attribute else ""
    example = max(sample, key=lambda text: (min(len(text), 60), text))
    raise MineRuleError(
        f"{sql} holds lists written as text, such as {example[:60]!r}, and each would be one item.",
        span,
        f"For their members, write {change_in_from(split, attribute or element, span)}. "
        f"If each is one item, mine [{sql}]{name}."
        + " For a pandas column of sets or arrays, use .map(list)."
        * bool(_PRINTED.match(example)),
    )


def _splitter(sample: list[str], sql: str) -> str | None:
    """The expression that takes the values apart, if they are clearly lists."""
    printed = [found for found in map(_PRINTED.fullmatch, sample) if found]
    if 2 * len(printed) > len(sample):
        return _printed_splitter(printed, sql)
    words = [word for text in sample for word in text.split()]
    are_codes = 10 * sum(any(map(str.isdigit, word)) for word in words) >= 9 * len(words)
    for separator in ",;|\t" + " " * are_codes:
        if _are_lists(sample, separator):
            sign = "chr(9)" if separator == "\t" else literal(separator)
            return f"[trim(x) FOR x IN string_split({sql}, {sign}) IF trim(x) <> '']"
    return None


def _printed_splitter(printed: list[re.Match[str]], sql: str) -> str | None:
    """For a list, set or array as Python, NumPy, JSON or a database prints it."""
    insides = ["".join(found.groups("")) for found in printed]
    are_quoted = 2 * sum(bool(_ALL_QUOTED.fullmatch(text)) for text in insides) > len(insides)
    has_commas = any("," in re.sub(_QUOTED, "", text) for text in insides)
    if not are_quoted and not _are_lists(insides, "," if has_commas else " "):
        return None
    if not has_commas and are_quoted:
        return f"[x[2:-2] FOR x IN regexp_extract_all({sql}, {literal(_QUOTED)})]"
    if not has_commas:
        return rf"regexp_extract_all({sql}, '[^\s\[\]]+')"
    if all(found[0].startswith("[") for found in printed):
        is_json = all(text.startswith('"') for text in insides if text)
        return f"({sql}){'::JSON' * is_json}::VARCHAR[]"
    return f"('[' || regexp_replace({sql}, '{_BRACKETS}', '', 'g') || ']')::VARCHAR[]"


def _are_lists(texts: list[str], separator: str) -> bool:
    """A list's members move about. The parts of `nuts, salted` or `Salem, OR` keep their places."""
    rows = [[*filter(None, map(str.strip, text.split(separator)))] for text in texts]
    long = [parts for parts in rows if len(parts) > 1]
    uses, places = Counter(part for parts in long for part in parts), defaultdict(set)
    for parts in rows:
        for place, part in enumerate(parts):
            places[part].add(place)
    moving = [count for part, count in uses.items() if len(places[part]) > 1]
    if len(long) < 2 or len(moving) < 2 or 4 * len(long) <= len(rows):
        return False
    if all(map(_NUMBER.match, uses)):  # such as 1,5 and 1,500, or a point or an interval
        is_one_number = all(len(part) == 3 for parts in long for part in parts[1:])
        if is_one_number or len(set(map(len, long))) == 1:
            return False
    return 2 * sum(moving) >= uses.total()


def _odd_words(encoding: Encoding, column: str) -> str:
    return f"SELECT min({column}) AS odd FROM {encoding.table('source')} HAVING odd IS NOT NULL"


def _nearly_everywhere(encoding: Encoding, attributes: Iterable[Attribute]) -> str:
    """The attributes that at most one group of a partition lacks, as a key that starts at 0 is."""
    return lines(
        f"SELECT DISTINCT attribute {counted_entries(encoding)}",
        f"WHERE attribute IN {[attribute.number for attribute in attributes]}",
        "  AND c.count >= greatest(pt.group_count - 1, 2) ORDER BY attribute ASC",
    )


def _spread(select: str) -> str:
    """Of the values `x`: how many, how many whole numbers, their ends, and if they only rise."""
    return lines(
        "SELECT count(x), count(DISTINCT CASE WHEN n = floor(n) THEN n END), min(n), max(n),",
        "  bool_and(n > before)",
        "FROM (SELECT x, TRY_CAST(x::VARCHAR AS DOUBLE) AS n, lag(n) OVER () AS before",
        f"  FROM ({select}))",
    )


def joined_samples(encoding: Encoding, element: Element) -> str:
    """A sample of each column in which many values have a separator or a bracket."""
    plain = [a.number for a in element.attributes if a.type == "VARCHAR" and not a.from_list]
    if not plain and (element.attributes or element.is_list):
        return "NULL"
    number, text = ("attribute", "text") if plain else ("0", element.column)
    test = f"attribute IN {plain} AND height = 0" if plain else f"{text} IS NOT NULL"
    return lines(
        "SELECT list((number, sample) ORDER BY number ASC) FROM (",
        f"SELECT {number} AS number, min_by({text}, hash({text}), {_SAMPLED}) AS sample",
        f"FROM {encoding.table('dictionary')} WHERE {test} GROUP BY ALL",
        f"HAVING 4 * count_if(regexp_matches({text}, '{_MAY_BE_JOINED}')) > count(*))",
    )
