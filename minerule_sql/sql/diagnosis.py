"""Small queries behind the notes and the refusals."""

from minerule_sql.binder.query import Attribute, Element, Membership
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql import labels
from minerule_sql.sql.dictionary import coded_rows, entries
from minerule_sql.sql.groups import counted_rows, partition_keys
from minerule_sql.sql.items import counted_entries
from minerule_sql.sql.text import lines, listed

_SHOWN = 5
_MANY_VALUES = 50


def _some(text: str) -> str:
    """How many distinct values there are, and the first few."""
    return f"count(DISTINCT {text}), list_sort(list(DISTINCT {text}), 'ASC')[:{_SHOWN}]"


def _folded(text: str) -> str:
    return f"lower(trim(nfc_normalize({text})))"


def _item_text(encoding: Encoding) -> str:
    columns = (f"{element.column}::VARCHAR" for element in encoding.baskets.distinct_elements)
    return f"coalesce({listed(columns)})"


def ubiquitous_items(encoding: Encoding) -> str:
    return lines(
        f"SELECT {_some(_item_text(encoding))} FROM {encoding.table('items')}",
        "WHERE count >= 0.9 * group_count AND group_count > 2 HAVING count(*) > 1",
    )


def largest_group(encoding: Encoding) -> str:
    sizes = lines(
        "SELECT count(DISTINCT thing) AS size, min(min_count) AS least",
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


def near_duplicates(encoding: Encoding, element: Element) -> str:
    """How many sets of items are nearly the same, and the first."""
    value = element.column
    names = f"list_sort(list_distinct(list({value})), 'ASC')[:{_SHOWN}] AS names"
    alike = f"GROUP BY {_folded(value)} HAVING min({value}) <> max({value})"
    sets = f"SELECT {names} FROM {entries(encoding)} {alike}"
    return f"SELECT count(*), min(names) FROM ({sets}) HAVING count(*) > 0"


def printed_collection(encoding: Encoding, element: Element) -> str:
    """A value that is Python's text for a set or a list, if most are."""
    test = rf"regexp_full_match({element.column}, '(frozenset\()?[{{\[][^:]+[}}\]]\)?')"
    return lines(
        f"SELECT min({element.column}) FILTER ({test}) FROM {encoding.table('dictionary')}",
        f"HAVING 2 * count(*) FILTER ({test}) > count({element.column})",
    )


def many_valued(encoding: Encoding, attributes: list[Attribute]) -> str:
    return lines(
        f"SELECT attribute, count(DISTINCT text) AS n FROM {encoding.table('dictionary')}",
        f"WHERE attribute IN {[attribute.number for attribute in attributes]}",
        f"GROUP BY attribute HAVING count(DISTINCT text) > {_MANY_VALUES} ORDER BY attribute ASC",
    )


def known_cells(encoding: Encoding, attribute: Attribute) -> str:
    return f"SELECT coalesce(sum(n), 0) FROM {labels.cells_once(encoding, attribute)}"


def row_counts(encoding: Encoding) -> str:
    """Of the rows that count, how many have a head and how many have none."""
    head = encoding.baskets.elements["head"].column
    return lines(
        f"SELECT {head} IS NOT NULL AS has_head, count(*) AS n",
        f"FROM {counted_rows(encoding)} GROUP BY ALL",
    )


def missing_leaves(encoding: Encoding, attribute: Attribute, number: int) -> str:
    table = labels.hierarchy_table(encoding, attribute, number)
    return lines(
        f"SELECT {_some('cell')}, min([cell, near.level0]) FILTER (near.level0 IS NOT NULL)",
        f"FROM {labels.cells(encoding, attribute)} ANTI JOIN {table} h ON h.level0 = cell",
        f"LEFT JOIN {table} near ON {_folded('near.level0')} = {_folded('cell')}",
        "HAVING count(*) > 0",
    )


def nearest_item(encoding: Encoding, member: Membership) -> str:
    """The closest item to a constant that equals none."""
    value, table = encoding.baskets.elements[member.role].column, entries(encoding)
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
