"""Notes on data that would otherwise mislead in silence."""

from minerule_sql.binder.query import Membership
from minerule_sql.binder.types import is_moment, is_number
from minerule_sql.mining.gathering import fetch_gathered
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql import diagnosis, groups
from minerule_sql.steps import Fetch, Note, Steps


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
        keys = " or ".join(key.title for key in encoding.baskets.group_keys)
        yield Note(f"Left out {counted(rows, 'row')} whose group key ({keys}) is NULL.")


def about_values(encoding: Encoding) -> Steps[None]:
    yield from _near_duplicates(encoding)
    yield from _printed_collections(encoding)
    yield from _many_valued(encoding)
    yield from _missing_heads(encoding)
    yield from _missing_leaves(encoding)


def _near_duplicates(encoding: Encoding) -> Steps[None]:
    for element in encoding.baskets.distinct_elements:
        if element.type != "VARCHAR":
            continue
        select = diagnosis.near_duplicates(encoding, element)
        for sets, names in (yield Fetch("look for items that are nearly the same", select)):
            more = f" So do {counted(sets - 1, 'more set')} of items." if sets > 1 else ""
            yield Note(
                f"The items {_named(names, 0)} differ only by case, spaces or Unicode form, and "
                f"are counted apart.{more} To count them as one, mine "
                "lower(trim(nfc_normalize(...))) of the column."
            )


def _printed_collections(encoding: Encoding) -> Steps[None]:
    for element in () if encoding.baskets.group_keys else encoding.baskets.distinct_elements:
        if element.type != "VARCHAR" or element.is_list or element.attributes:
            continue
        select = diagnosis.printed_collection(encoding, element)
        for (example,) in (yield Fetch("look for sets that arrived as text", select)):
            yield Note(
                f"{element.origin} holds text such as {example[:60]}, and each is one item. For a "
                "pandas column of sets, use .map(list); for text like [a, b], cast to VARCHAR[]."
            )


def _many_valued(encoding: Encoding) -> Steps[None]:
    numbers = {
        a.number: a
        for a in encoding.baskets.attributes
        if (is_number(a.type) or is_moment(a.type))
        and not (a.present or a.bins or a.hierarchies or a.given_ranges)
    }
    if not numbers:
        return
    select = diagnosis.many_valued(encoding, list(numbers.values()))
    for number, values in (yield Fetch("look for numbers with many values", select)):
        name = numbers[number].name
        yield Note(
            f"{name} has {values:,} distinct values, and each is an item of its own. For ranges, "
            f"add DISCRETIZE {name} INTO 5 BINS."
        )


def _missing_heads(encoding: Encoding) -> Steps[None]:
    elements = encoding.baskets.elements
    body, head = elements["body"], elements.get("head", elements["body"])
    in_body = {attribute.number for attribute in body.attributes}
    own = [a for a in head.attributes if a.number not in in_body and not a.present]
    own = [attribute for attribute in own if not attribute.from_list]
    if not own and (head == body or head.attributes or head.is_list):
        return
    select = diagnosis.row_counts(encoding)
    counts = dict((yield from fetch_gathered(encoding, "count the rows with a head", select)))
    if rows := sum(counts.values()):
        missing = {} if own else {head.origin: counts.get(False, 0)}
        for attribute in own:
            [(known,)] = yield Fetch(
                "count the known cells", diagnosis.known_cells(encoding, attribute)
            )
            missing[attribute.name] = rows - known
        for name in filter(missing.get, missing):
            yield Note(
                f"{name} is NULL in {counted(missing[name], 'row')}. These hold no head, so they "
                f"lower confidence. To leave them out, add WHERE {name} IS NOT NULL after FROM."
            )


def _missing_leaves(encoding: Encoding) -> Steps[None]:
    for attribute in encoding.baskets.attributes:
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
    if not encoding.baskets.partition_keys:
        return []
    found = yield Fetch("look for small partitions", diagnosis.thin_partitions(encoding))
    return [
        f"One group meets the support in {counted(total, 'partition')}: {_named(names, total)}. "
        "To ask for more, add a count, as in WITH SUPPORT: 1%, SUPPORT: 5 GROUPS."
        for total, names in found
    ]
