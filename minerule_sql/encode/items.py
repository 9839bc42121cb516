"""The frequent items, numbered from the rarest, which keeps the candidate join small."""

from minerule_sql.encode.dictionary import TEXT_COLUMNS, entries, label_tables
from minerule_sql.planner.plan import Encoding, Plan
from minerule_sql.quoting import literal
from minerule_sql.sql_text import ascending, lines, listed, union, where


def counted_entries(encoding: Encoding) -> str:
    """A FROM clause of each code `c` with its count, its entry `e` and its partition `pt`."""
    entry = "c.code // 2" if encoding.tagged else "c.code"
    return lines(
        f"FROM {encoding.table('C1')} c",
        f"JOIN {entries(encoding)} e ON e.entry = {entry}",
        f"JOIN {encoding.table('partitions')} pt ON pt.part = e.part",
    )


def items(encoding: Encoding, tests: list[str], extra: list[str]) -> str:
    """`rank` orders items by value. Two items share a `base_item` if only their side differs."""
    source = encoding.source
    values = [element.column for element in source.distinct_elements]
    tables = label_tables(encoding)
    rarest_first = ascending("e.part", "count", values, "code")
    columns = listed(
        f"row_number() OVER (ORDER BY {rarest_first})::INTEGER AS id",
        f"row_number() OVER (ORDER BY {ascending(values, 'code')})::INTEGER AS rank",
        "code, e.part, count",
        f"{'code % 2 = 1' if encoding.tagged else 'false'} AS is_head",
        f"{_base_item(encoding)} AS base_item",
        values,
        TEXT_COLUMNS if source.attributes else "",
        (known.column.name for known in source.properties),
        (f"{name}.name AS {name}" for name in tables),
        extra,
    )
    labels = (
        f"LEFT JOIN {encoding.table(table)} {name} ON {name}.entry = e.entry"
        for name, table in tables.items()
    )
    return lines(f"SELECT {columns}", counted_entries(encoding), *labels, where(tests))


def _base_item(encoding: Encoding) -> str:
    elements = encoding.source.distinct_elements
    if len(elements) == 1 or not any(element.attributes for element in elements):
        return "e.entry"
    # Sides that are written differently can still share a column.
    numbers = {a.origin: a.number for a in encoding.source.attributes if not a.present}
    attribute, text = "attribute", "label"
    for element in elements:
        if not element.attributes:
            name = element.origin
            attribute = f"coalesce(attribute, {numbers.get(name, 0)})"
            text = f"coalesce(text, {element.column}::VARCHAR)"
    return f"min(e.entry) OVER (PARTITION BY e.part, {attribute}, {text})"


def frequent_items(plan: Plan) -> str:
    query = plan.query
    tests = ["count >= pt.min_count"]
    for attribute in query.source.attributes:
        if attribute.bins and attribute.bins.merging:
            is_union = f"merged AND attribute = {attribute.number}"
            tests.append(f"(({is_union}) IS NOT TRUE OR {attribute.bins.merging})")
    for role, test in query.item_filters.items():
        tests.append(f"(code % 2 = {int(role == 'body')} OR {test})")
    if plan.most_items:
        commonest = (
            f"SELECT code FROM {plan.table('C1')} ORDER BY count DESC LIMIT {plan.most_items}"
        )
        tests.append(f"code IN ({commonest})")
    extra = ["pt.min_count", "pt.group_count"]
    if levels := query.thresholds.level_supports:
        cases = (f"WHEN {literal(name)} THEN level_count{at}" for at, name in enumerate(levels, 1))
        extra.append(f"CASE level {' '.join(cases)} ELSE plain_count END AS level_count")
    return items(plan.encoding, tests, extra)


def required(plan: Plan, allowed: str) -> str:
    """Of the sets of items that every answer must meet, the one that the fewest groups hold."""
    choices = union(
        f"SELECT * FROM (SELECT {number} AS choice, id, count, {test} AS passes "
        f"FROM {allowed}) WHERE passes"
        for number, test in enumerate(plan.pushed.required, 1)
    )
    return lines(
        "SELECT id, count",
        f"FROM (SELECT *, sum(count) OVER (PARTITION BY choice) AS n FROM ({choices}))",
        "QUALIFY rank() OVER (ORDER BY n ASC, choice ASC) = 1",
    )


def required_share(plan: Plan) -> str:
    """At most what share of the groups holds a required item."""
    groups = f"SELECT greatest(sum(group_count), 1) FROM {plan.table('partitions')}"
    return f"SELECT coalesce(sum(count), 0)::DOUBLE / ({groups}) FROM {plan.table('required')}"
