"""The dictionary of all that could be an item, and the source as codes from it.

An entry is a partition's value of an element. Its code is its number or, where the sides are
tagged, twice that for a body and one more for a head. No entry has code 0.
"""

from minerule_sql.binder.query import Element, Members, Role
from minerule_sql.encode.canonical import canonical_items, canonical_labels
from minerule_sql.encode.groups import (
    NULL_SAFE,
    counted_rows,
    members,
    partition_keys,
    partition_of,
)
from minerule_sql.encode.labels import encode_ranges_and_levels, meanings, merged_attributes
from minerule_sql.errors import MineRuleError
from minerule_sql.planner.plan import Encoding
from minerule_sql.runtime.gathering import gathered
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import all_of, ascending, lines, listed, same, union, where
from minerule_sql.steps import PIECES, Check, Create, Steps

TEXT_COLUMNS = "attribute, label, text, level, height, merged"


def _with_members(encoding: Encoding, rows: str, element: Element) -> str:
    """A row for each member of a list, with what the conditions ask of it."""
    if not element.is_list:
        return rows
    asked = _asked_of_members(encoding, element)
    lists = dict.fromkeys([element.column, *(one.column for one in asked)])
    rows = (
        f"(SELECT * REPLACE ({listed(f'unnest({name}) AS {name}' for name in lists)}) FROM {rows})"
    )
    derived = [f"{column.sql} AS {column.name}" for one in asked for column in one.derived]
    return f"(SELECT *, {listed(derived)} FROM {rows} source_row)" if derived else rows


def _asked_of_members(encoding: Encoding, element: Element) -> list[Members]:
    asked = encoding.source.members
    return [asked[role] for role in _roles(encoding, element) if role in asked]


def _roles(encoding: Encoding, element: Element) -> list[Role]:
    return [role for role, known in encoding.source.elements.items() if known == element]


def extremes(encoding: Encoding) -> list[str]:
    """Merges the least and greatest value of each property. They differ if it is ambiguous."""
    names = (known.column.name for known in encoding.source.properties)
    return [f"min({name}) AS {name}, max({name}_max) AS {name}_max" for name in names]


def value_statistics(encoding: Encoding) -> str:
    """Each value with its number of rows. These merge over disjoint sets of groups."""
    source, selects = encoding.source, []
    for number, element in enumerate(source.distinct_elements, 1):
        columns = [
            *partition_keys(encoding),
            f"{number} AS element",
            element.column,
            "count(*) AS n",
        ]
        for known in source.properties:
            if known.role in _roles(encoding, element):
                name, test = known.column.name, source.row_filters.get(known.role)
                only = f" FILTER ({test.name})" if test else ""
                columns.append(f"min({name}){only} AS {name}, max({name}){only} AS {name}_max")
        rows = _with_members(encoding, counted_rows(encoding), element)
        known_values = f"WHERE {element.column} IS NOT NULL GROUP BY ALL"
        selects.append(lines(f"SELECT {listed(columns)}", f"FROM {rows}", known_values))
    return union(selects, by_name=True)


def merged_statistics(encoding: Encoding, table: str) -> str:
    values = (element.column for element in encoding.source.distinct_elements)
    totals = ["sum(n)::BIGINT AS n", *extremes(encoding)]
    columns = listed(partition_keys(encoding), "element", values, totals)
    return f"SELECT {columns} FROM {table} GROUP BY ALL"


def values(encoding: Encoding, statistics: str) -> str:
    """The statistics, numbered. Without text items, this is the dictionary."""
    part, join_partitions = partition_of("v", encoding)
    return lines(
        f"SELECT (row_number() OVER ())::INTEGER AS entry, {part} AS part, v.*",
        f"FROM ({statistics}) v",
        join_partitions,
    )


def text_dictionary(encoding: Encoding) -> str:
    """A cell may mean several items, such as its ranges or ancestors, and they share entries."""
    source, table = encoding.source, encoding.table("values")
    selects = [meanings(encoding)]
    selects += [
        f"SELECT * FROM {table} WHERE element = {number}"
        for number, element in enumerate(source.distinct_elements, 1)
        if not element.attributes
    ]
    identity = ascending(["part", "element", "attribute", "label"])
    return lines(
        f"SELECT * REPLACE (dense_rank() OVER (ORDER BY {identity},",
        "    CASE WHEN label IS NULL THEN entry END)::INTEGER AS entry)",
        f"FROM ({union(selects, by_name=True)})",
    )


def entries(encoding: Encoding) -> str:
    """One row for each entry, with the value that the result shows."""
    source, table = encoding.source, encoding.table("dictionary")
    if not source.attributes:
        return table
    shown = (
        f"CASE WHEN element = {number} THEN label END AS {element.column}"
        if element.attributes
        else element.column
        for number, element in enumerate(source.distinct_elements, 1)
    )
    totals = ["sum(n) AS n", *extremes(encoding)]
    columns = listed("entry, part, element", shown, TEXT_COLUMNS, totals)
    return f"(SELECT {columns} FROM {table} GROUP BY ALL)"


def size(encoding: Encoding) -> str:
    """At most how many rows `coded_rows` gives, and its greatest code."""
    sides = 2 if encoding.tagged else 1
    rows, code = f"{sides} * coalesce(sum(n), 0)", f"{sides} * (coalesce(max(entry), 0) + 1) - 1"
    return f"SELECT ({rows})::BIGINT, {code} FROM {encoding.table('dictionary')}"


def rows_by_code(encoding: Encoding) -> str:
    """Unlike a count of groups, this reads no row again."""
    elements = encoding.source.distinct_elements
    sides = encoding.source.elements.values() if encoding.tagged else elements
    return union(
        f"SELECT {f'2 * entry + {side}' if encoding.tagged else 'entry'} AS code, "
        f"n::BIGINT AS count FROM {entries(encoding)} WHERE element = {elements.index(element) + 1}"
        for side, element in enumerate(sides)
    )


def _join_dictionary(encoding: Encoding, element: Element, *, merged: bool = True) -> str:
    """Gives rows `r` their entries `d`. With `merged`, these include any runs of bins."""
    keys = [element.column, *(["part"] if encoding.source.partition_keys else [])]
    own = "own" if merged and merged_attributes(encoding) else "d"
    return lines(
        f"FROM {_with_members(encoding, members(encoding), element)} r",
        f"JOIN {encoding.table('dictionary')} {own} ON {all_of(same('r', own, keys))}",
        f"JOIN {encoding.table('ranges')} d ON d.member = own.entry" if own != "d" else None,
    )


def join_clusters(encoding: Encoding) -> str:
    """Gives rows `r` their cluster `c`, if there are clusters."""
    if not (clusters := encoding.source.clusters):
        return ""
    matches = same("r", "c", ["gid", *(key.name for key in clusters.keys)])
    return f"JOIN {encoding.table('clusters')} c ON {all_of(matches)}"


def _join_link_classes(encoding: Encoding, element: Element) -> str:
    source = encoding.source
    if not source.link:
        return ""
    foreign = {one.column for one in source.members.values()}  # the other side's members
    foreign -= {one.column for one in _asked_of_members(encoding, element)}
    compared = (column for column in source.link.columns if column not in foreign)
    matches = ["s.gid = r.gid", *same("r", "s", compared, NULL_SAFE)]
    matches += ["s.cluster = c.cluster"] if source.clusters else []
    return f"JOIN {encoding.table('link_classes')} s ON {all_of(matches)}"


def coded_rows(encoding: Encoding, *extra: str, merged: bool = True, placed: bool = True) -> str:
    """(gid, code), if `placed` any cluster and link class, and `extra` columns. Rows may repeat."""
    clusters, link, selects = encoding.source.clusters, encoding.source.link, []
    places = "s.cluster, s.link_class" if link else "c.cluster" if clusters else ""
    needs_clusters = placed or bool(clusters and clusters.filters)
    keys = clusters.keys if clusters and not needs_clusters else ()
    for element in encoding.source.distinct_elements:
        joins = [
            join_clusters(encoding) * needs_clusters,
            _join_link_classes(encoding, element) * placed,
        ]
        roles = _roles(encoding, element) if encoding.tagged else ["body"]
        tests = [_may_be(encoding, role) for role in roles]
        code, sides, test = "d.entry", "", tests[0]
        if len(roles) == 2:
            code, sides = "2 * d.entry + side.is_head", "CROSS JOIN (VALUES (0), (1)) side(is_head)"
            if tests != ["true", "true"]:
                test = f"CASE side.is_head WHEN 0 THEN {tests[0]} ELSE {tests[1]} END"
        elif encoding.tagged:
            code = f"2 * d.entry + {int(roles == ['head'])}"
        select = f"SELECT {listed('r.gid', f'{code} AS code', places * placed, extra)}"
        source = _join_dictionary(encoding, element, merged=merged)
        tests = [*[test] * (test != "true"), *(f"r.{key.name} IS NOT NULL" for key in keys)]
        selects.append(lines(select, source, *joins, sides, where(tests)))
    return union(selects)


def _may_be(encoding: Encoding, role: str) -> str:
    source = encoding.source
    tests = [f"r.{test.name}" for known, test in source.row_filters.items() if known == role]
    if source.clusters and role in source.clusters.filters:
        tests.append(f"c.can_be_{role}")
    return all_of(tests)


def label_tables(encoding: Encoding) -> dict[str, str]:
    """For each expression of LABEL BY, its source column and the table of its labels."""
    names = (label.name for label in encoding.source.labels.values())
    return dict(zip(dict.fromkeys(names), ("labels", "head_labels"), strict=False))


def label_counts(encoding: Encoding, name: str) -> str:
    """How often each entry has each value of that column. These add up over sets of groups."""
    source = encoding.source
    labelled = (source.elements[role] for role, one in source.labels.items() if one.name == name)
    return union(
        lines(
            f"SELECT d.entry, r.{name} AS name, count(*) AS n",
            _join_dictionary(encoding, element),
            f"WHERE r.{name} IS NOT NULL GROUP BY ALL",
        )
        for element in dict.fromkeys(labelled)
    )


def commonest_labels(counts: str) -> str:
    return lines(
        f"SELECT entry, name FROM ({counts}) GROUP BY entry, name",
        "QUALIFY row_number() OVER (PARTITION BY entry ORDER BY sum(n) DESC, name ASC) = 1",
    )


def ambiguous_property(encoding: Encoding, name: str, role: Role) -> str:
    value = encoding.source.elements[role].column
    return lines(
        f"SELECT {value}::VARCHAR, {name}::VARCHAR, {name}_max::VARCHAR",
        f"FROM {entries(encoding)} WHERE {name} <> {name}_max ORDER BY ALL ASC LIMIT 1",
    )


def encode_values(run: Run) -> Steps[None]:
    encoding, source, table = run.encoding, run.encoding.source, run.encoding.table
    select = value_statistics(encoding)
    merge = merged_statistics(encoding, PIECES)
    statistics = yield from gathered(encoding, "count the values", select, merge)
    select = values(encoding, statistics)
    yield Create("list the values", select, table("values" if source.attributes else "dictionary"))
    yield from canonical_items(run, "values" if source.attributes else "dictionary")
    if any(attribute.bins and attribute.bins.by for attribute in source.attributes):
        from minerule_sql.encode.entropy import cut_by_classes

        yield from cut_by_classes(encoding)
    if source.attributes:
        yield from encode_ranges_and_levels(run)
        yield Create("label the values", text_dictionary(encoding), table("dictionary"))


def describe_entries(run: Run) -> Steps[None]:
    """Finds the entries' labels, and checks their properties."""
    encoding, table = run.encoding, run.encoding.table
    for name, stored in label_tables(encoding).items():
        select = label_counts(encoding, name)
        commonest = commonest_labels((yield from gathered(encoding, "count labels", select)))
        yield Create("find each item's commonest label", commonest, table(stored))
    yield from canonical_labels(run, label_tables(encoding))
    yield from _check_properties(run)


def _check_properties(run: Run) -> Steps[None]:
    for known in run.encoding.source.properties:
        title = known.column.title
        failure = f"An item does not determine {title}"
        select = ambiguous_property(run.encoding, known.column.name, known.role)
        for item, one, other in (yield Check(f"check {title}", select, f"{failure}.")):
            reason = f"{failure}: {item} has both {one} and {other}."
            raise MineRuleError(reason, known.span, known.hint)
