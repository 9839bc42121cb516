"""The steps of a whole APPLY RULES statement."""

from collections.abc import Callable

from minerule_sql.binder.apply import Application
from minerule_sql.binder.query import Role
from minerule_sql.diagnostics.notes import counted
from minerule_sql.encode.canonical import canonical_keys
from minerule_sql.errors import MineRuleError
from minerule_sql.runtime.limits import SAMPLED, guard_product
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Answer, Check, Create, Drop, Fetch, Note, Return, Steps
from minerule_sql.tasks.apply import given, measures, walk
from minerule_sql.tasks.groups import read_groups
from minerule_sql.tasks.recount.counts import by_size, count_patterns, number_given_items

FEWER = "Apply fewer rules, as in APPLY RULES (FROM rules WHERE lift > 2), or to fewer groups"
_FEWER_OFFERS = f"{FEWER}, or ask for fewer with TOP k RECOMMENDATIONS"


def apply(run: Run, application: Application) -> Steps[Answer]:
    yield from read_rules(run, application)
    yield from read_groups(run, None)
    yield from look_up_items(run, application)
    yield from number_given_items(run, given.known_codes(run.encoding))
    forms = {
        "recommendations": _recommend,
        "predictions": _predict,
        "matches": _match,
        "measures": _measure,
    }
    found, order = yield from forms[application.returning](run, application)
    return (yield from respond(run, application, found, order))


def respond(run: Run, application: Application, found: str, order: str) -> Steps[Answer]:
    select = given.result(run.encoding, application, found, order)
    answer: Answer = yield Return("add the rules' columns, and sort", select)
    return answer


def read_rules(run: Run, application: Application) -> Steps[None]:
    encoding = run.encoding
    rules = yield Create("read the rules", application.rules, encoding.table("rules"))
    if application.returning == "measures":
        guard_rows(run, rules, "rules to measure", "Apply fewer rules at a time")
    failure = "A rule has a NULL, or an empty side"
    check = Check("check the rules", given.faulty_rule(encoding, application), f"{failure}.")
    for (rule,) in (yield check):
        raise MineRuleError(
            f"{failure}: {rule}.",
            application.span,
            "Leave it out in a subquery. Only a body may be empty, and not under CLUSTER BY, "
            "SEQUENCE BY or a condition that links the sides.",
        )
    for role in encoding.source.elements:
        table = encoding.table(given.mentioned_table(role))
        yield Create(f"list the {role} items", given.mentioned(encoding, role), table)


def look_up_items(run: Run, application: Application) -> Steps[None]:
    encoding, table = run.encoding, run.encoding.table
    for role in encoding.source.elements:
        select = given.known(encoding, application, role)
        yield Create(f"look up the {role} items", select, table(f"{role}_codes"))
        yield from _note_absent(run, application, role)
    select = given.placed(encoding, application)
    yield Create("find each rule's partition", select, table("placed"))


def _note_absent(run: Run, application: Application, role: Role) -> Steps[None]:
    """A few new baskets lack most items, so for them only a total miss is worth a note."""
    if role == "head" and application.returning == "recommendations":
        return
    select = given.absent(run.encoding, role)
    for absent, total, names, others in (yield Fetch(f"look for absent {role} items", select)):
        shown = ", ".join(map(repr, names)) + (", ..." if absent > len(names) else "")
        what = "item" if application.of_itemsets else f"{role} item"
        whose = "itemsets" if application.of_itemsets else "rules"
        if absent == total:
            instead = f" It has items such as {', '.join(map(repr, others))}." if others else ""
            yield Note(f"The data has none of the {whose}' {what}s ({shown}).{instead}")
        elif application.returning == "measures":
            yield Note(f"The data lacks {counted(absent, what)} of the {whose}: {shown}.")


def list_groups(run: Run) -> Steps[None]:
    yield Create("list the groups", walk.keys(run.encoding), run.encoding.table("keys"))
    yield from canonical_keys(run)


def _walk(run: Run, keep: Callable[[int], Steps[None]]) -> Steps[str]:
    """`keep(k)` stores what bodies of k items give, as the table found{k}. Gives their union."""
    encoding, table = run.encoding, run.encoding.table
    yield from list_groups(run)
    yield Create("list the groups' items", walk.holdings(encoding), table("holdings"))
    yield Drop(table("source"))
    yield Create("gather each group's items", walk.baskets(encoding), table("baskets"))

    def level(k: int) -> Steps[None]:
        paths, edges = walk.paths(encoding, k), walk.edges(encoding, k)
        yield Create("follow each body by one item", paths, table(f"paths{k}"), level=k)
        yield Create("merge the bodies that start alike", edges, table(f"edges{k}"), level=k)
        reached = walk.reached(encoding, k)
        if k > 1:
            at_most = walk.most_reached(encoding, k)
            sample = f"FROM ({walk.reached(encoding, k, SAMPLED)})"
            yield from guard_product(run, "partial matches", f"{FEWER}.", at_most, sample)
        yield Create("find the groups that get so far", reached, table(f"reached{k}"), level=k)
        yield from (Drop(table(f"{name}{k - 1}")) for name in ("paths", "edges", "reached"))
        yield from keep(k)

    return (yield from by_size(run, f"SELECT len(body) AS size FROM {table('rules')}", level))


def _match(run: Run, application: Application) -> Steps[tuple[str, str]]:
    total = 0

    def keep(k: int) -> Steps[None]:
        nonlocal total
        select = capped(run, walk.matches(run.encoding, k))
        found = run.encoding.table(f"found{k}")
        total += (yield Create("keep the whole bodies", select, found, level=k)) or 0
        guard_rows(run, total, "matches", f"{FEWER}. MEASURES counts matches without a list")

    found = yield from _walk(run, keep)
    return found if application.of_itemsets else walk.satisfied(run.encoding, found), "r.rule ASC"


def _recommend(run: Run, application: Application) -> Steps[tuple[str, str]]:
    encoding, table = run.encoding, run.encoding.table
    yield Create("list each rule's offers", given.side_items(encoding, "head"), table("heads"))
    is_matched = False

    def keep(k: int) -> Steps[None]:
        nonlocal is_matched
        select = walk.offers(
            encoding, k, application.top, including_held=application.including_held
        )
        rows = yield Create(
            "keep the best offers", capped(run, select), table(f"found{k}"), level=k
        )
        guard_rows(run, rows, "recommendations", _FEWER_OFFERS)
        any_match = Fetch("look for a match", f"{walk.matches(encoding, k)} LIMIT 1")
        is_matched = bool(is_matched or rows or (yield any_match))

    rows = yield from rank_offers(run, application, (yield from _walk(run, keep)))
    if is_matched and not rows:
        yield Note(
            "Nothing is recommended, since each group already holds the head of every rule that it "
            "matches. To get a head whether or not it is held, write RETURNING PREDICTIONS or "
            "RETURNING RECOMMENDATIONS INCLUDING HELD."
        )
    return walk.recommended(encoding), "found.rank ASC"


def rank_offers(run: Run, application: Application, offers: str) -> Steps[int | None]:
    select, table = capped(run, walk.ranked(offers, application.top)), run.encoding.table("ranked")
    rows: int | None = yield Create("rank each group's offers", select, table)
    guard_rows(run, rows, "recommendations", _FEWER_OFFERS)
    return rows


def _predict(run: Run, application: Application) -> Steps[tuple[str, str]]:
    encoding, failure = run.encoding, "PREDICTIONS gives one item, but a rule's head has several"
    for (rule,) in (yield Check("check the heads", given.long_head(encoding), f"{failure}.")):
        hint = "Mine with a head of 1..1, or write TOP 1 RECOMMENDATIONS INCLUDING HELD."
        raise MineRuleError(f"{failure}: {rule}.", application.span, hint)
    if application.position:
        failure = "The rules are not one list"
        select = given.repeated_position(encoding, application.position)
        for (position,) in (yield Check("check the positions", select, f"{failure}.")):
            raise MineRuleError(
                f"{failure}: several have the position {position}.",
                application.span,
                "If each partition has its own list, add the PARTITION BY that it was mined with.",
            )

    def keep(k: int) -> Steps[None]:
        select, found = walk.first_matches(encoding, k), encoding.table(f"found{k}")
        yield Create("keep each group's first match", select, found, level=k)

    found = yield from _walk(run, keep)
    yield from (Drop(encoding.table(name)) for name in ("holdings", "baskets"))
    return walk.predicted(encoding, found), ""


def _measure(run: Run, application: Application) -> Steps[tuple[str, str]]:
    encoding, sides, sums = run.encoding, run.encoding.table("sides"), None
    yield Create("list each rule's items", measures.sides(encoding), sides)
    counts = yield from count_patterns(run, sides)
    if encoding.source.totals:
        from minerule_sql.tasks.recount.totals import sum_patterns

        sums = yield from sum_patterns(run, sides)
    return measures.measured(encoding, application, counts, sums), "r.rule ASC"


def capped(run: Run, select: str) -> str:
    """Stops a query one row past the limit, where `guard_rows` then refuses it."""
    return select if run.dry else f"{select}\nLIMIT {run.encoding.max_patterns + 1}"


def guard_rows(run: Run, rows: int | None, what: str, way_out: str) -> None:
    limit = run.encoding.max_patterns
    if rows and rows > limit:
        reason = f"There are more {what} than the limit of max_patterns = {limit:,}."
        raise MineRuleError(reason, run.span, f"{way_out}. If memory allows, raise max_patterns.")
