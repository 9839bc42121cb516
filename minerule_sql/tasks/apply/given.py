"""APPLY RULES: from the given rules to lists of item ids, and from what was found to the result."""

from minerule_sql.binder.apply import Application
from minerule_sql.binder.query import Role
from minerule_sql.encode.dictionary import entries
from minerule_sql.planner.plan import Encoding
from minerule_sql.quoting import identifier
from minerule_sql.sql_text import lines, listed, union

_SHOWN = 5


def mentioned_table(role: Role) -> str:
    return f"{role}_items"


def faulty_rule(encoding: Encoding, application: Application) -> str:
    """The first rule that means nothing. An empty body is in every group, but in no cluster."""
    roles = ["body"] if application.of_itemsets else ["body", "head"]
    tests = [f"{role} IS NULL OR list_count({role}) < len({role})" for role in roles]
    tests += [f"len({role}) = 0" for role in roles[not encoding.source.relates_sides :]]
    if encoding.source.timeline:
        tests.append("len(body) = 0 OR list_min([coalesce(len(step), 0) FOR step IN steps]) = 0")
        roles[0] = "steps"
    return _first_rule(encoding, roles, " OR ".join(tests))


def long_head(encoding: Encoding) -> str:
    return _first_rule(encoding, ["body", "head"], "list_unique(head) > 1")


def _first_rule(encoding: Encoding, roles: list[str], test: str) -> str:
    sides = listed(f"coalesce({role}::VARCHAR, 'NULL')" for role in roles)
    return lines(
        f"SELECT concat_ws(' => ', {sides})",
        f"FROM {encoding.table('rules')} WHERE {test} ORDER BY rule ASC LIMIT 1",
    )


def repeated_position(encoding: Encoding, position: str) -> str:
    return lines(
        f"SELECT {position} FROM {encoding.table('rules')}",
        f"JOIN {encoding.table('placed')} USING (rule)",
        f"GROUP BY part, {position} HAVING count(*) > 1 ORDER BY ALL ASC LIMIT 1",
    )


def mentioned(encoding: Encoding, role: Role) -> str:
    """A side's distinct items, whether or not the data has them, numbered in order of value."""
    distinct = f"SELECT DISTINCT unnest({role}) AS item FROM {encoding.table('rules')}"
    return f"SELECT (row_number() OVER (ORDER BY item ASC))::INTEGER AS ref, item FROM ({distinct})"


def known(encoding: Encoding, application: Application, role: Role) -> str:
    """The code of each mentioned item in each partition that has it."""
    code = f"2 * e.entry + {int(role == 'head')}" if encoding.tagged else "e.entry"
    found = union(
        lines(
            f"SELECT m.ref, e.part, {code} AS code",
            f"FROM {encoding.table(mentioned_table(role))} m JOIN {entries(encoding)} e ON {same}",
        )
        for same in application.same_item[role]
    )
    return f"SELECT ref, part, min(code) AS code FROM ({found}) GROUP BY ref, part"


def known_codes(encoding: Encoding) -> str:
    roles = encoding.source.elements
    return union(f"SELECT code FROM {encoding.table(f'{role}_codes')}" for role in roles)


def absent(encoding: Encoding, role: Role) -> str:
    """How many of a side's items the data lacks, out of how many, and the first few."""
    table = encoding.table(mentioned_table(role))
    value = encoding.source.elements[role].column
    return lines(
        f"SELECT count(*), (SELECT count(*) FROM {table}), min(item::VARCHAR, {_SHOWN}),",
        f"       (SELECT min({value}::VARCHAR, {_SHOWN}) FROM {entries(encoding)})",
        f"FROM {table} ANTI JOIN {encoding.table(f'{role}_codes')} USING (ref)",
        "HAVING count(*) > 0",
    )


def placed(encoding: Encoding, application: Application) -> str:
    """Each rule's partition. Rules whose partition the data lacks are left out."""
    return lines(
        f"SELECT rule, min(pt.part) AS part FROM {encoding.table('rules')} r",
        f"JOIN {encoding.table('partitions')} pt ON {application.same_partition} GROUP BY rule",
    )


def side_items(encoding: Encoding, role: Role) -> str:
    """A row for each item of each rule's side. Its id is NULL if no group holds it."""
    rules = f"{encoding.table('rules')} JOIN {encoding.table('placed')} USING (rule)"
    return lines(
        "SELECT rule, ref, id, base_item",
        f"FROM (SELECT rule, part, unnest({role}) AS item FROM {rules})",
        join_ids(encoding, role),
    )


def join_ids(encoding: Encoding, role: Role) -> str:
    """Gives rows of a rule's `item` and `part` that item's ref, id and base_item."""
    ids = lines(
        f"SELECT ref, k.part, id, base_item FROM {encoding.table(f'{role}_codes')} k",
        f"JOIN {encoding.table('items')} USING (code)",
    )
    return lines(
        f"JOIN {encoding.table(mentioned_table(role))} USING (item)",
        f"LEFT JOIN ({ids}) USING (ref, part)",
    )


def side_lists(encoding: Encoding, role: Role) -> str:
    """Each side as ascending ids, so the rarest first, unless it has an item that no group has."""
    ids = "list_sort(list_distinct(list(id)), 'ASC') AS items"
    return lines(
        f"SELECT rule, {ids} FROM ({side_items(encoding, role)})",
        "GROUP BY rule HAVING count(id) = count(*)",
    )


def without_body(encoding: Encoding) -> str:
    rules = f"{encoding.table('rules')} JOIN {encoding.table('placed')} USING (rule)"
    return f"SELECT rule, part FROM {rules} WHERE len(body) = 0"


def result(encoding: Encoding, application: Application, found: str, order: str) -> str:
    titled = (f"{column.sql} AS {identifier(column.title)}" for column in application.columns)
    by_group = application.returning != "measures"
    join = "LEFT JOIN" if application.returning == "predictions" else "JOIN"
    return lines(
        f"SELECT {listed(titled)}",
        f"FROM ({found}) found {join} {encoding.table('rules')} r ON r.rule = found.rule",
        f"JOIN {encoding.table('keys')} g ON g.gid = found.gid" if by_group else None,
        f"ORDER BY {listed('g.place ASC' if by_group else '', order)}",
    )
