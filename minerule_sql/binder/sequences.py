"""SEQUENCE BY: the time, the limits on its gaps, and the unit that is counted."""

from minerule_sql.binder.query import Column, Gap, Timeline, Unit
from minerule_sql.binder.references import Sides
from minerule_sql.binder.scope import Catalog, stand_in
from minerule_sql.binder.types import is_moment, is_number, is_text
from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression


def bind_timeline(source: tree.Source, times: list[Column], sides: Sides) -> Timeline:
    clause, catalog = source.sequence_by, sides.scope.catalog
    assert clause
    _refuse_other_clauses(source)
    written, time = clause.time.expression, times[0]
    if times[1:]:
        hint = "Make one time of them, as in SEQUENCE BY day + time_of_day."
        raise MineRuleError("SEQUENCE BY takes one time.", written.span, hint)
    if not (is_number(time.type) or is_moment(time.type)):
        raise MineRuleError(
            f"SEQUENCE BY needs a number, a date or a timestamp, but {time.title} is {time.type}.",
            written.span,
            _way_to_time(written.text, time.type),
        )
    gap_type = "INTERVAL"
    if not time.type.startswith("TIMESTAMP"):
        difference = f"SELECT t - t FROM {stand_in([('t', time.type)])}"
        [(_, gap_type)] = catalog.describe(difference, written.span, "SEQUENCE BY")
    given = {"AFTER": clause.after, "WITHIN": clause.within, "SPAN": clause.length}
    gaps = {word: _gap(word, sql, time, catalog) for word, sql in given.items() if sql}
    usual: Unit = "groups" if source.group_by and not sides.is_rules else "events"
    return Timeline(time, gaps, clause.counting or usual, gap_type)


def _way_to_time(text: str, kind: str) -> str:
    if kind.startswith("TIME"):
        return f"Add its date, as in SEQUENCE BY day + {text}."
    if kind == "INTERVAL":
        return f"Count its seconds, as in SEQUENCE BY epoch({text})."
    if not is_text(kind):
        return f"Make a number of it, as in SEQUENCE BY CAST({text} AS BIGINT)."
    return (
        f"Cast it, as in SEQUENCE BY CAST({text} AS TIMESTAMP), or AS DOUBLE if it holds numbers. "
        f"For dates of another form, give that form: strptime({text}, '%d/%m/%Y %H:%M')."
    )


def _gap(word: str, written: tree.Sql, time: Column, catalog: Catalog) -> Gap:
    if is_number(time.type):
        takes = f"a number, as in {word} 10"
    elif time.type == "DATE":
        takes = f"a number of days or an INTERVAL, as in {word} 30"
    else:
        takes = f"an INTERVAL, as in {word} INTERVAL 10 MINUTE"
    hint = f"{time.title} is {time.type}, so write {takes}."
    sql = f"({catalog.scalar(Expression.of(written))})"
    [(_, kind), *_] = catalog.describe(f"SELECT {sql}", written.span, word, hint)
    if kind == "VARCHAR" and time.type.startswith("TIMESTAMP"):
        catalog.check_cast(sql, "INTERVAL", written.span, word, hint)
        sql, kind = f"CAST({sql} AS INTERVAL)", "INTERVAL"
    if kind == "INTERVAL" and is_moment(time.type):
        return Gap(sql, True, written.span)
    if is_number(kind) and not time.type.startswith("TIMESTAMP"):
        return Gap(sql, False, written.span)
    if is_number(kind):
        number = written.span.text
        # INTERVAL n DAY takes only a whole number.
        days = f"INTERVAL {number} DAY" if number.isdigit() else f"({number}) * INTERVAL 1 DAY"
        hint = (
            f"{time.title} is {time.type}, so give a unit: {word} {days}, "
            "or another such as HOUR or MINUTE."
        )
    kind = kind.strip('"')
    raise MineRuleError(f"In {word}: {written.span.text} is {kind}.", written.span, hint)


def _refuse_other_clauses(source: tree.Source) -> None:
    if source.cluster_by:
        raise MineRuleError(
            "SEQUENCE BY stands in the place of CLUSTER BY.",
            source.cluster_by[0].expression.span,
            "Leave out CLUSTER BY: the rows of a group that share a time are already one event.",
        )
    if source.hierarchies:
        raise MineRuleError(
            "USING HIERARCHY does not work with SEQUENCE BY.",
            source.hierarchies.span,
            "Join the hierarchy in FROM, and mine the level that you want.",
        )
    for ranges in source.discretize:
        if ranges.merging:
            reason = "MERGING does not work with SEQUENCE BY."
            raise MineRuleError(reason, ranges.merging.span, "Leave it out, and use fewer bins.")


def refuse_links(condition: Expression, sides: Sides) -> None:
    for term in sides.terms(condition, "the mining condition"):
        if len(sides.roles(term)) > 1:
            raise MineRuleError(
                "Under SEQUENCE BY, a term of the mining condition cannot link BODY and HEAD.",
                term.span,
                "For the time between them, write AFTER or WITHIN. For a value that they must "
                "share, add it to GROUP BY. To compare their items, write a rule condition, as in "
                "HAVING head[1] NOT IN BODY.",
            )
