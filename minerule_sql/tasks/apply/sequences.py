"""The steps of APPLY RULES with SEQUENCE BY."""

from functools import cache, partial

from minerule_sql.binder.apply import Application
from minerule_sql.encode.times import Clock
from minerule_sql.engines.given_sequences import GivenSearch
from minerule_sql.errors import MineRuleError
from minerule_sql.planner.plan import Encoding
from minerule_sql.rules.filters import with_measures
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed, union
from minerule_sql.steps import IN_KERNEL, Answer, Compute, Create, Read, Steps
from minerule_sql.tasks.apply import given, steps, walk
from minerule_sql.tasks.sequences import read_events


def apply_to_sequences(run: Run, application: Application) -> Steps[Answer]:
    encoding, table, form = run.encoding, run.encoding.table, application.returning
    yield from steps.read_rules(run, application)
    encoder = yield from read_events(run, None)
    yield from steps.look_up_items(run, application)
    select = f"SELECT id, code FROM {table('items')} WHERE code IN ({given.known_codes(encoding)})"
    items = yield Read("hand the rules' items to the kernel", select)
    has_heads = not application.of_itemsets and form != "recommendations"
    tokens = yield Read("hand the rules to the kernel", _steps(encoding, has_heads=has_heads))
    search = cache(partial(GivenSearch, run, encoder, items, tokens))
    yield Compute(
        "merge the rules that end alike",
        IN_KERNEL,
        lambda: search().nodes(counts_heads=has_heads and form == "measures"),
        table("nodes"),
    )
    finders = {
        "measures": lambda: search().counts(),
        "matches": lambda: search().ends("all"),
        "recommendations": lambda: search().ends("last"),
    }
    try:
        yield Compute(
            "follow the rules through the events", IN_KERNEL, finders[form], table("ends")
        )
    except LimitError as error:
        raise MineRuleError(
            error.problem, run.span, f"{steps.FEWER}. {error.last_resort}"
        ) from None
    found, order = _measured(encoding, application, encoder.clock), "r.rule ASC"
    if form != "measures":
        yield from steps.list_groups(run)
        found, order = yield from (
            _match(run, encoder.clock) if form == "matches" else _recommend(run, application)
        )
    return (yield from steps.respond(run, application, found, order))


def _steps(encoding: Encoding, *, has_heads: bool) -> str:
    """Each rule's items in the order of tokens. An item that the data lacks has the id 0."""
    rules = f"{encoding.table('rules')} JOIN {encoding.table('placed')} USING (rule)"
    sides = {"body": "unnest(steps) AS items, unnest(range(1, len(steps) + 1)) AS step"}
    sides |= {"head": "head AS items, 0 AS step"} if has_heads else {}
    selects = (
        lines(
            "SELECT DISTINCT rule, step, coalesce(id, 0) AS id",
            "FROM (SELECT rule, part, step, unnest(items) AS item",
            f"      FROM (SELECT rule, part, {columns} FROM {rules}))",
            given.join_ids(encoding, "head" if role == "head" else "body"),
        )
        for role, columns in sides.items()
    )
    return f"FROM ({union(selects)}) ORDER BY rule ASC, step DESC, id DESC"


def _measured(encoding: Encoding, application: Application, clock: Clock) -> str:
    """Every rule with its measures. A count that was not found is 0."""
    table = encoding.table
    counts = {"count": "whole.count", "group_count": "group_count", "event_count": "event_count"}
    if not application.of_itemsets:
        counts |= {"body_count": "body.count", "head_count": "head_count"}
    columns = (f"coalesce({sql}, 0) AS {name}" for name, sql in counts.items())
    gap = f"{clock.difference('whole.gap')} AS median_gap"
    select = lines(
        f"SELECT {listed('rule', columns, gap)}",
        f"FROM {table('rules')} LEFT JOIN {table('placed')} USING (rule)",
        f"LEFT JOIN {table('partitions')} USING (part) LEFT JOIN {table('nodes')} n USING (rule)",
        f"LEFT JOIN {table('ends')} whole ON whole.node = n.node",
        f"LEFT JOIN {table('ends')} body ON body.node = n.body_node",
    )
    return with_measures(select, application.measures, encoding.source.unit)


def _firings(encoding: Encoding) -> str:
    return f"{encoding.table('ends')} e JOIN {encoding.table('nodes')} n ON n.body_node = e.node"


def _match(run: Run, clock: Clock) -> Steps[tuple[str, str]]:
    encoding, table = run.encoding, run.encoding.table
    moments = f"SELECT DISTINCT {clock.ticks} AS ticks, time1 FROM {table('source')}"
    select = lines(
        "SELECT e.gid, rule, time1 AS time, followed.node IS NOT NULL AS satisfied",
        f"FROM {_firings(encoding)} JOIN ({moments}) t ON t.ticks = e.ticks",
        f"LEFT JOIN {table('ends')} followed",
        "  ON followed.node = n.node AND followed.gid = e.gid AND followed.ticks = e.ticks",
    )
    rows = yield Create("list the firings", steps.capped(run, select), table("matches"))
    steps.guard_rows(run, rows, "matches", f"{steps.FEWER}. MEASURES counts them without a list")
    return f"FROM {table('matches')}", "found.time ASC, r.rule ASC"


def _recommend(run: Run, application: Application) -> Steps[tuple[str, str]]:
    encoding = run.encoding
    offers = lines(
        f"SELECT gid, ref, rule FROM {_firings(encoding)}",
        f"JOIN ({given.side_items(encoding, 'head')}) USING (rule)",
    )
    yield from steps.rank_offers(run, application, offers)
    return walk.recommended(encoding), "found.rank ASC"
