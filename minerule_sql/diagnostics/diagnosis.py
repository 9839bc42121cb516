"""Small queries behind the notes and the refusals."""

from collections.abc import Iterable

from minerule_sql.binder.query import Attribute, Element, Membership
from minerule_sql.encode import labels
from minerule_sql.encode.dictionary import coded_rows, entries
from minerule_sql.encode.groups import counted_rows, group_keys, partition_keys
from minerule_sql.encode.items import counted_entries
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql_text import lines, listed

_SHOWN = 5
_MANY_VALUES = 50
_SAMPLED = 2000
_MAY_BE_JOINED = r"[,;|\t]|^[\[{]|^\S*\d\S* +\S*\d"  # the last is codes with a space between


def _some(text: str) -> str:
    """How many distinct values there are, and the first few."""
    return f"count(DISTINCT {text}), list_sort(list(DISTINCT {text}), 'ASC')[:{_SHOWN}]"


def folded(text: str) -> str:
    return rf"lower(trim(regexp_replace(nfc_normalize({text}), '[\s\pZ]+', ' ', 'g')))"


def _item_text(encoding: Encoding) -> str:
    columns = (f"{element.column}::VARCHAR" for element in encoding.source.distinct_elements)
    return f"coalesce({listed(columns)})"


def ubiquitous_items(encoding: Encoding) -> str:
    return lines(
        f"SELECT {_some(_item_text(encoding))} FROM {encoding.table('items')}",
        "WHERE count >= 0.9 * group_count AND group_count > 2 HAVING count(*) > 1",
    )


def largest_group(encoding: Encoding) -> str:
    sizes = lines(
        "SELECT count(DISTINCT base_item) AS size, min(min_count) AS least",
        f"FROM ({coded_rows(encoding)}) JOIN {encoding.table('items')} USING (code)",
        "GROUP BY gid",
    )
    return largest(f"({sizes})")


def largest(sizes: str) -> str:
    return f"SELECT * FROM {sizes} ORDER BY size DESC, least ASC LIMIT 1"


def thin_partitions(encoding: Encoding) -> str:
    keys = (f"coalesce({key}::VARCHAR, 'NULL')" for key in partition_keys(encoding))
    name = f"concat_ws('/', {listed(keys)})"
    table = encoding.table("partitions")
    return f"SELECT {_some(name)} FROM {table} WHERE min_count = 1 HAVING count(*) > 0"


def about_text(encoding: Encoding, element: Element) -> str:
    """How many sets of items are nearly the same, the first of them, and any `_joined` cells."""
    value = element.column
    names = f"list_sort(list_distinct(list({value})), 'ASC')[:{_SHOWN}] AS names"
    alike = f"GROUP BY {folded(value)} HAVING min({value}) <> max({value})"
    sets = f"SELECT {names} FROM {entries(encoding)} {alike}"
    return f"SELECT count(*), min(names), ({_joined(encoding, element)}) FROM ({sets})"


def _joined(encoding: Encoding, element: Element) -> str:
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


def odd_words(encoding: Encoding, column: str) -> str:
    return f"SELECT min({column}) AS odd FROM {encoding.table('source')} HAVING odd IS NOT NULL"


def nearly_everywhere(encoding: Encoding, attributes: Iterable[Attribute]) -> str:
    """The attributes that at most one group of a partition lacks, as a key that starts at 0 is."""
    return lines(
        f"SELECT DISTINCT attribute {counted_entries(encoding)}",
        f"WHERE attribute IN {[attribute.number for attribute in attributes]}",
        "  AND c.count >= greatest(pt.group_count - 1, 2) ORDER BY attribute ASC",
    )


def spread(select: str) -> str:
    """The number of values `x`, how many differ, and how many whole numbers their range holds."""
    number = "TRY_CAST(x::VARCHAR AS DOUBLE)"
    return (
        f"SELECT count(x), count(DISTINCT x), max({number}) - min({number}) + 1, "
        f"min({number}) FROM ({select})"
    )


def shared_values(encoding: Encoding, attributes: Iterable[Attribute]) -> str:
    """How many values occur in more than one of the columns."""
    return lines(
        f"SELECT count(*) FROM (SELECT text FROM {encoding.table('dictionary')}",
        f"WHERE attribute IN {[attribute.number for attribute in attributes]}",
        "GROUP BY text HAVING count(DISTINCT attribute) > 1)",
    )


def many_valued(encoding: Encoding, attributes: list[Attribute]) -> str:
    return lines(
        f"SELECT attribute, count(DISTINCT text) AS n FROM {encoding.table('dictionary')}",
        f"WHERE attribute IN {[attribute.number for attribute in attributes]}",
        f"GROUP BY attribute HAVING count(DISTINCT text) > {_MANY_VALUES} ORDER BY attribute ASC",
    )


def headless_groups(encoding: Encoding, attribute: Attribute | None) -> str:
    """How many groups hold a body item, but no value of the head or of this column of it."""
    body, head = (encoding.source.elements[role] for role in ("body", "head"))
    has_body = f"list_count({body.column}) > 0" if body.is_list else f"{body.column} IS NOT NULL"
    has_head = f"{head.column} IS NOT NULL"
    if attribute and head.is_list:
        own = f"lambda cell: starts_with(cell, '{attribute.number}=')"
        has_head = f"len(list_filter({head.column}, {own})) > 0"
    rows = f"FROM {counted_rows(encoding)} WHERE {has_body} AND NOT {has_head}"
    if keys := group_keys(encoding):
        rows = lines(
            f"SELECT 1 FROM {counted_rows(encoding)}",
            f"GROUP BY {listed(partition_keys(encoding), keys)}",
            f"HAVING bool_or({has_body}) AND NOT bool_or({has_head})",
        )
    return f"SELECT count(*) AS n FROM ({rows})"


def missing_leaves(encoding: Encoding, attribute: Attribute, number: int) -> str:
    table = labels.hierarchy_table(encoding, attribute, number)
    return lines(
        f"SELECT {_some('cell')}, min([cell, near.level0]) FILTER (near.level0 IS NOT NULL)",
        f"FROM {labels.cells(encoding, attribute)} ANTI JOIN {table} h ON h.level0 = cell",
        f"LEFT JOIN {table} near ON {folded('near.level0')} = {folded('cell')}",
        "HAVING count(*) > 0",
    )


def nearest_item(encoding: Encoding, member: Membership) -> str:
    """The closest item to a constant that equals none."""
    value, table = encoding.source.elements[member.role].column, entries(encoding)
    likeness = (
        f"jaro_winkler_similarity(lower({value}::VARCHAR), lower({member.constant}::VARCHAR))"
    )
    return lines(
        f"SELECT {value}::VARCHAR AS name FROM {table}",
        f"WHERE {value} IS NOT NULL",
        f"  AND NOT EXISTS (FROM {table} WHERE {value} = {member.constant})",
        f"ORDER BY {likeness} DESC, name ASC LIMIT 1",
    )


def group_total(encoding: Encoding) -> str:
    return f"SELECT coalesce(sum(group_count), 0) FROM {encoding.table('partitions')}"


def best_support(encoding: Encoding, patterns: str) -> str:
    return lines(
        f"SELECT count, group_count FROM {patterns}",
        f"JOIN {encoding.table('partitions')} USING (part)",
        "ORDER BY count / group_count::DOUBLE DESC, count DESC LIMIT 1",
    )


def all_items(encoding: Encoding) -> str:
    return f"(SELECT e.part, c.count {counted_entries(encoding)})"
