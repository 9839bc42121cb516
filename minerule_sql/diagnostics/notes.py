"""Notes on data that would otherwise mislead in silence."""

import re
from collections.abc import Iterable

from minerule_sql.binder.query import Attribute, Element, Membership
from minerule_sql.binder.rewrites import change_in_from, replaced_in_from, written
from minerule_sql.binder.scope import as_written
from minerule_sql.binder.types import is_moment, is_number
from minerule_sql.diagnostics.misreads import joined_samples, refuse_joined
from minerule_sql.encode import groups, labels
from minerule_sql.encode.dictionary import entries
from minerule_sql.encode.groups import counted_rows, group_keys, partition_keys
from minerule_sql.errors import Span
from minerule_sql.planner.plan import Encoding
from minerule_sql.quoting import literal
from minerule_sql.runtime.gathering import fetch_gathered
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed, union
from minerule_sql.steps import Fetch, Note, Steps

_SLOT_NAME = re.compile(r"item|product|article|sku", re.IGNORECASE)
_MOST_ANSWERS = 12
_SHOWN = 5
_MANY_VALUES = 50


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _named(names: list[str], total: int) -> str:
    return ", ".join(map(repr, names)) + (", ..." if total > len(names) else "")


def about_source(run: Run) -> Steps[None]:
    """Comes after encoding. The look at the items' text can also refuse them."""
    encoding = run.encoding
    yield from _rows_without_key(run)
    yield from _about_text(run)
    yield from _slots(encoding)
    yield from _many_valued(encoding)
    yield from _fewer_bins(encoding)
    if not encoding.source.timeline:  # an event need not hold a head
        yield from _missing_heads(encoding)
    yield from _missing_leaves(encoding)


def _rows_without_key(run: Run) -> Steps[None]:
    encoding, rows = run.encoding, run.rows_without_key
    if rows is None and encoding.source.group_keys:
        label, select = "count the rows without a group", groups.rows_without_key(encoding)
        rows = sum(count for (count,) in (yield from fetch_gathered(encoding, label, select)))
    if rows:
        keys = " or ".join(key.title for key in encoding.source.group_keys)
        yield Note(f"Left out {counted(rows, 'row')} whose group key ({keys}) is NULL.")


def _about_text(run: Run) -> Steps[None]:
    for element in run.encoding.source.distinct_elements:
        if element.type != "VARCHAR":
            continue
        select = _about_text_query(run.encoding, element)
        for sets, names, samples in (yield Fetch("look at the items' text", select)):
            for number, sample in samples or ():
                refuse_joined(sample, element, number, run.span)
            if not sets:
                continue
            more = f" So do {counted(sets - 1, 'more set')} of items." if sets > 1 else ""
            remedy = _folding(element, names[0], run.span)
            yield Note(
                f"The items {_named(names, 0)} differ only by case, spaces or Unicode form, and "
                f"are counted apart.{more} To count them as one, write {remedy}."
            )


def _folding(element: Element, item: str, span: Span) -> str:
    """What to write so that the items of the column that gave this one have one spelling."""
    own = [a for a in element.attributes if item.startswith(f"{a.name}=")] or element.attributes
    if len(own) > 1:
        return f"{replaced_in_from(_folded('x'), 'x')}, where x is their column"
    mined: Element | Attribute = own[0] if own else element
    is_list = own[0].from_list if own else element.is_list
    folded = f"[{_folded('x')} FOR x IN {written(mined)}]" if is_list else _folded(written(mined))
    return change_in_from(folded, mined, span)


def _slots(encoding: Encoding) -> Steps[None]:
    """The answers to numbered questions share values too, but only a few."""
    for pattern, attributes in encoding.source.slots.items():
        is_named = _SLOT_NAME.match(attributes[0].name)
        if not is_named and attributes[0].type != "VARCHAR":
            continue
        select = _shared_values(encoding, attributes)
        for (shared,) in (yield Fetch("look for values that columns share", select)):
            if shared > (0 if is_named else _MOST_ANSWERS):
                yield Note(
                    f"{attributes[0].name} and {attributes[1].name} share values, and a value is a "
                    "different item in each column. If the columns only list a basket's items, "
                    f"mine [*COLUMNS({literal(pattern)})] in place of COLUMNS(...)."
                )


def _many_valued(encoding: Encoding) -> Steps[None]:
    numbers = {
        a.number: a
        for a in encoding.source.attributes
        if (is_number(a.type) or is_moment(a.type))
        and not (a.present or a.bins or a.hierarchies or a.given_ranges)
    }
    if not numbers:
        return
    select = _many_valued_query(encoding, list(numbers.values()))
    for number, values in (yield Fetch("look for numbers with many values", select)):
        name = as_written(numbers[number].name)
        yield Note(
            f"{name} has {values:,} distinct values, and each is an item of its own. For ranges, "
            f"add DISCRETIZE {name} INTO 5 BINS. If it is a key, leave it out."
        )


def _fewer_bins(encoding: Encoding) -> Steps[None]:
    asked = {a.number: (a.name, a.bins.count) for a in encoding.source.attributes if a.bins}
    asked = {number: (name, count) for number, (name, count) in asked.items() if count > 1}
    select = lines(
        "SELECT attribute, min(bins) FROM (",
        union(
            f"SELECT {number} AS attribute, count(DISTINCT k.bin) + 1 AS bins "
            f"FROM (SELECT DISTINCT part FROM {encoding.table('dictionary')} "
            f"WHERE attribute = {number}) "
            f"LEFT JOIN {encoding.table(f'cuts{number}')} k USING (part) GROUP BY part"
            for number in asked
        ),
        ") GROUP BY attribute ORDER BY attribute ASC",
    )
    for number, bins in (yield Fetch("count the bins", select)) if asked else ():
        name, count = asked[number]
        if bins < count:
            where = " in some partition" if encoding.source.shown_keys else ""
            yield Note(
                f"{name} has {counted(bins, 'bin')}{where}, not {count:,}, since equal values "
                f"share a bin. To choose the cuts, write DISCRETIZE {as_written(name)} AT (...)."
            )


def _missing_heads(encoding: Encoding) -> Steps[None]:
    if encoding.source.has_class:  # such groups are left out
        return
    elements = encoding.source.elements
    body, head = elements["body"], elements.get("head", elements["body"])
    in_body = {attribute.number for attribute in body.attributes}
    own = [a for a in head.attributes if a.number not in in_body and not a.present]
    own = [attribute for attribute in own if not attribute.from_list]
    if not own and (head == body or head.attributes or head.is_list):
        return
    for attribute in own or (None,):
        select = _headless_groups(encoding, attribute)
        for (lacking,) in (
            yield from fetch_gathered(encoding, "count groups without a head", select)
        ):
            if not lacking:
                continue
            parts = (attribute.sql,) if attribute else head.written
            test = " AND ".join(f"{part} IS NOT NULL" for part in parts)
            where, remedy = counted(lacking, "row"), f"WHERE {test} after FROM"
            if encoding.source.group_keys:
                where = f"all the rows of {counted(lacking, 'group')}"
                remedy = f"HAVING bool_or({test}) after GROUP BY"
            name = attribute.name if attribute else " or ".join(parts)
            advice = (
                f"These hold no head, so they lower confidence. To leave them out, add {remedy}."
            )
            # Without its NULLs, a column with one value would give every rule a confidence of 1.
            if len(parts) == 1 and (yield from _has_one_value(encoding, head, attribute)):
                advice = "It has just one other value. If NULL means no, confidence is right."
                if not encoding.source.group_keys:
                    flag = "has_" + re.sub(r"\W+", "_", name).strip("_")
                    advice += f" To make an item of no too, mine COLUMNS({test} AS {flag})."
            yield Note(f"{name} is NULL in {where} with a body item. {advice}")


def _has_one_value(encoding: Encoding, head: Element, attribute: Attribute | None) -> Steps[bool]:
    values = f"text) FILTER (attribute = {attribute.number}" if attribute else head.column
    select = f"SELECT count(DISTINCT {values}) FROM {encoding.table('dictionary')}"
    [(count,)] = yield Fetch("count the head's values", select)
    return bool(count == 1)


def _missing_leaves(encoding: Encoding) -> Steps[None]:
    for attribute in encoding.source.attributes:
        for number, hierarchy in enumerate(attribute.hierarchies):
            select = _missing_leaves_query(encoding, attribute, number)
            for total, names, near in (yield Fetch("look for items without a leaf", select)):
                alike = (
                    near
                    and f" {near[0]!r} differs from its leaf {near[1]!r} only by case or spaces."
                )
                yield Note(
                    f"The hierarchy {hierarchy.title} lacks {counted(total, 'item')}, so they have "
                    f"no ancestors: {_named(names, total)}.{alike or ''}"
                )


def unknown_members(encoding: Encoding, members: tuple[Membership, ...]) -> Steps[None]:
    for role, constant in dict.fromkeys((member.role, member.constant) for member in members):
        select = _nearest_item(encoding, Membership(role, constant, False))
        for (nearest,) in (yield Fetch(f"look for the item {constant}", select)):
            yield Note(f"No item equals {constant}. The nearest is {nearest!r}.")


def small_partitions(encoding: Encoding) -> Steps[list[str]]:
    if not encoding.source.partition_keys:
        return []
    found = yield Fetch("look for small partitions", _small_partitions_query(encoding))
    unit, what = encoding.source.unit, "partition" if encoding.source.shown_keys else "set"
    return [
        f"One {unit[:-1]} meets the support in {counted(total, what)}: "
        f"{_named(names, total)}. To ask for more, add a count, as in "
        f"WITH SUPPORT: 1%, SUPPORT: 5 {unit.upper()}."
        for total, names in found
    ]


def some_of(text: str) -> str:
    """How many distinct values there are, and the first few."""
    return f"count(DISTINCT {text}), list_sort(list(DISTINCT {text}), 'ASC')[:{_SHOWN}]"


def _folded(text: str) -> str:
    return rf"lower(trim(regexp_replace(nfc_normalize({text}), '[\s\pZ]+', ' ', 'g')))"


def _small_partitions_query(encoding: Encoding) -> str:
    keys = [f"coalesce({key.name}::VARCHAR, 'NULL')" for key in encoding.source.shown_keys]
    if compared := encoding.source.compared:
        keys.append(f"['the first set', 'the other set'][{compared.name}]")
    name = f"concat_ws('/', {listed(keys)})"
    table, is_thin = encoding.table("partitions"), "min_count = 1 AND group_count > 0"
    return f"SELECT {some_of(name)} FROM {table} WHERE {is_thin} HAVING count(*) > 0"


def _about_text_query(encoding: Encoding, element: Element) -> str:
    """How many sets of items are nearly the same, the first of them, and any joined cells."""
    value = element.column
    names = f"list_sort(list_distinct(list({value})), 'ASC')[:{_SHOWN}] AS names"
    alike = f"GROUP BY {_folded(value)} HAVING min({value}) <> max({value})"
    sets = f"SELECT {names} FROM {entries(encoding)} {alike}"
    return f"SELECT count(*), min(names), ({joined_samples(encoding, element)}) FROM ({sets})"


def _shared_values(encoding: Encoding, attributes: Iterable[Attribute]) -> str:
    """How many values occur in more than one of the columns."""
    return lines(
        f"SELECT count(*) FROM (SELECT text FROM {encoding.table('dictionary')}",
        f"WHERE attribute IN {[attribute.number for attribute in attributes]}",
        "GROUP BY text HAVING count(DISTINCT attribute) > 1)",
    )


def _many_valued_query(encoding: Encoding, attributes: list[Attribute]) -> str:
    return lines(
        f"SELECT attribute, count(DISTINCT text) AS n FROM {encoding.table('dictionary')}",
        f"WHERE attribute IN {[attribute.number for attribute in attributes]}",
        f"GROUP BY attribute HAVING count(DISTINCT text) > {_MANY_VALUES} ORDER BY attribute ASC",
    )


def _headless_groups(encoding: Encoding, attribute: Attribute | None) -> str:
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


def _missing_leaves_query(encoding: Encoding, attribute: Attribute, number: int) -> str:
    table = labels.hierarchy_table(encoding, attribute, number)
    return lines(
        f"SELECT {some_of('cell')}, min([cell, near.level0]) FILTER (near.level0 IS NOT NULL)",
        f"FROM {labels.cells(encoding, attribute)} ANTI JOIN {table} h ON h.level0 = cell",
        f"LEFT JOIN {table} near ON {_folded('near.level0')} = {_folded('cell')}",
        "HAVING count(*) > 0",
    )


def _nearest_item(encoding: Encoding, member: Membership) -> str:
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
