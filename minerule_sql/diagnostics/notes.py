"""Notes on data that would otherwise mislead in silence."""

import re

from minerule_sql.binder.query import Membership
from minerule_sql.binder.scope import as_written
from minerule_sql.binder.types import is_moment, is_number
from minerule_sql.diagnostics import diagnosis
from minerule_sql.diagnostics.misreads import refuse_joined
from minerule_sql.encode import groups
from minerule_sql.planner.plan import Encoding
from minerule_sql.quoting import literal
from minerule_sql.runtime.gathering import fetch_gathered
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Fetch, Note, Steps

_SLOT_NAME = re.compile(r"item|product|article|sku", re.IGNORECASE)
_MOST_ANSWERS = 12


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _named(names: list[str], total: int) -> str:
    return ", ".join(map(repr, names)) + (", ..." if total > len(names) else "")


def rows_without_key(encoding: Encoding) -> Steps[None]:
    select = groups.rows_without_key(encoding)
    for (rows,) in (yield from fetch_gathered(encoding, "count the rows without a group", select)):
        yield from left_out(encoding, rows)


def left_out(encoding: Encoding, rows: int) -> Steps[None]:
    if rows:
        keys = " or ".join(key.title for key in encoding.source.group_keys)
        yield Note(f"Left out {counted(rows, 'row')} whose group key ({keys}) is NULL.")


def about_values(run: Run) -> Steps[None]:
    encoding = run.encoding
    yield from _about_text(run)
    yield from _slots(encoding)
    yield from _many_valued(encoding)
    yield from _missing_heads(encoding)
    yield from _missing_leaves(encoding)


def _about_text(run: Run) -> Steps[None]:
    for element in run.encoding.source.distinct_elements:
        if element.type != "VARCHAR":
            continue
        select = diagnosis.about_text(run.encoding, element)
        for sets, names, samples in (yield Fetch("look at the items' text", select)):
            for number, sample in samples or ():
                refuse_joined(sample, element, number, run.span)
            if not sets:
                continue
            more = f" So do {counted(sets - 1, 'more set')} of items." if sets > 1 else ""
            folded = f"{diagnosis.folded('...')} of the column"
            if element.is_list and element.written:
                folded = f"[{diagnosis.folded('x')} FOR x IN {element.written[0]}]"
            yield Note(
                f"The items {_named(names, 0)} differ only by case, spaces or Unicode form, and "
                f"are counted apart.{more} To count them as one, mine {folded}."
            )


def _slots(encoding: Encoding) -> Steps[None]:
    """The answers to numbered questions share values too, but only a few."""
    for pattern, attributes in encoding.source.slots.items():
        is_named = _SLOT_NAME.match(attributes[0].name)
        if not is_named and attributes[0].type != "VARCHAR":
            continue
        select = diagnosis.shared_values(encoding, attributes)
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
    select = diagnosis.many_valued(encoding, list(numbers.values()))
    for number, values in (yield Fetch("look for numbers with many values", select)):
        name = as_written(numbers[number].name)
        yield Note(
            f"{name} has {values:,} distinct values, and each is an item of its own. For ranges, "
            f"add DISCRETIZE {name} INTO 5 BINS. If it is a key, leave it out."
        )


def _missing_heads(encoding: Encoding) -> Steps[None]:
    elements = encoding.source.elements
    body, head = elements["body"], elements.get("head", elements["body"])
    in_body = {attribute.number for attribute in body.attributes}
    own = [a for a in head.attributes if a.number not in in_body and not a.present]
    own = [attribute for attribute in own if not attribute.from_list]
    if not own and (head == body or head.attributes or head.is_list):
        return
    for attribute in own or (None,):
        select = diagnosis.headless_groups(encoding, attribute)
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
            yield Note(
                f"{attribute.name if attribute else ' or '.join(parts)} is NULL in {where}. These "
                f"hold no head, so they lower confidence. To leave them out, add {remedy}."
            )


def _missing_leaves(encoding: Encoding) -> Steps[None]:
    for attribute in encoding.source.attributes:
        for number, hierarchy in enumerate(attribute.hierarchies):
            select = diagnosis.missing_leaves(encoding, attribute, number)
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
        select = diagnosis.nearest_item(encoding, Membership(role, constant, False))
        for (nearest,) in (yield Fetch(f"look for the item {constant}", select)):
            yield Note(f"No item equals {constant}. The nearest is {nearest!r}.")


def thin_partitions(encoding: Encoding) -> Steps[list[str]]:
    if not encoding.source.partition_keys:
        return []
    found = yield Fetch("look for small partitions", diagnosis.thin_partitions(encoding))
    return [
        f"One group meets the support in {counted(total, 'partition')}: {_named(names, total)}. "
        "To ask for more, add a count, as in WITH SUPPORT: 1%, SUPPORT: 5 GROUPS."
        for total, names in found
    ]
