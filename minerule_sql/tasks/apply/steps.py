"""The steps of a whole APPLY RULES statement."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count

from minerule_sql.binder.apply import ROLES, Application
from minerule_sql.binder.query import Role
from minerule_sql.diagnostics.notes import counted
from minerule_sql.encode.canonical import canonical_keys
from minerule_sql.engines.apriori.counter import Candidates, Counter
from minerule_sql.engines.apriori.search import new_counter
from minerule_sql.errors import MineRuleError
from minerule_sql.runtime.limits import SAMPLED, guard_product
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import union
from minerule_sql.steps import Answer, Check, Create, Drop, Fetch, Note, Return, Steps
from minerule_sql.tasks.apply import given, recount, walk
from minerule_sql.tasks.groups import read_groups, restarting

_FEWER = "Apply fewer rules, as in APPLY RULES (FROM rules WHERE lift > 2), or to fewer groups"


def apply(run: Run, application: Application) -> Steps[Answer]:
    yield from _read_rules(run, application)
    yield from read_groups(run, None)
    yield from _find_items(run, application)
    forms = {"recommendations": _recommend, "matches": _match, "measures": _measure}
    found, order = yield from forms[application.returning](run, application)
    select = given.result(run.encoding, application, found, order)
    answer: Answer = yield Return("add the rules' columns, and sort", select)
    return answer


def _read_rules(run: Run, application: Application) -> Steps[None]:
    encoding = run.encoding
    rules = yield Create("read the rules", application.rules, encoding.table("rules"))
    if application.returning == "measures":
        _guard_result(run, rules, "rules to measure", "Apply fewer rules at a time")
    failure = "A rule has a NULL, or an empty side"
    check = Check("check the rules", given.faulty_rule(encoding), f"{failure}.")
    for body, head in (yield check):
        raise MineRuleError(
            f"{failure}: {body} => {head}.",
            application.span,
            "Leave it out in a subquery. Only a body may be empty, and not under CLUSTER BY or a "
            "condition that links the sides.",
        )
    for role in ROLES:
        table = encoding.table(given.mentioned_table(role))
        yield Create(f"list the {role} items", given.mentioned(encoding, role), table)


def _find_items(run: Run, application: Application) -> Steps[None]:
    encoding, table = run.encoding, run.encoding.table
    for role in ROLES:
        select = given.known(encoding, application, role)
        yield Create(f"look up the {role} items", select, table(f"{role}_codes"))
        yield from _note_absent(run, application, role)
    label = "number the rules' items, the rarest first"
    yield Create(label, given.known_items(encoding), table("items"))
    select = given.placed(encoding, application)
    yield Create("find each rule's partition", select, table("placed"))


def _note_absent(run: Run, application: Application, role: Role) -> Steps[None]:
    """A few new baskets lack most items, so for them only a total miss is worth a note."""
    if role == "head" and application.returning == "recommendations":
        return
    select = given.absent(run.encoding, role)
    for absent, total, names, others in (yield Fetch(f"look for absent {role} items", select)):
        shown = ", ".join(map(repr, names)) + (", ..." if absent > len(names) else "")
        if absent == total:
            instead = f" It has items such as {', '.join(map(repr, others))}." if others else ""
            yield Note(f"The data has none of the rules' {role} items ({shown}).{instead}")
        elif application.returning == "measures":
            yield Note(f"The data lacks {counted(absent, f'{role} item')} of the rules: {shown}.")


def _by_size(run: Run, roles: Iterable[Role], level: Callable[[int], Steps[None]]) -> Steps[str]:
    """Runs a level for each size that a rule may have, and gives the union of what they found."""
    sizes = given.sizes(run.encoding, roles)
    select = f"SELECT coalesce(max(size), 0) FROM ({sizes})"
    [(longest,)] = (yield Fetch("find the longest rule", select)) or [(0,)]
    for k in count(1):
        yield from level(k)
        longer = f"FROM ({sizes}) WHERE size > {k}"
        if not (yield from run.goes_on("levels", k, max(0, longest - k), longer)):
            break
    return union(f"SELECT * FROM {run.encoding.table(f'found{at}')}" for at in range(1, k + 1))


def _walk(run: Run, keep: Callable[[int], Steps[None]]) -> Steps[str]:
    encoding, table = run.encoding, run.encoding.table
    yield Create("list the groups", walk.keys(encoding), table("keys"))
    yield from canonical_keys(run)
    yield Create("list the groups' items", walk.holdings(encoding), table("holdings"))
    yield Create("gather each group's items", walk.baskets(encoding), table("baskets"))

    def level(k: int) -> Steps[None]:
        paths, edges = walk.paths(encoding, k), walk.edges(encoding, k)
        yield Create("follow each body by one item", paths, table(f"paths{k}"), level=k)
        yield Create("merge the bodies that start alike", edges, table(f"edges{k}"), level=k)
        reached = walk.reached(encoding, k)
        if k > 1:
            at_most = walk.most_reached(encoding, k)
            sample = f"FROM ({walk.reached(encoding, k, SAMPLED)})"
            yield from guard_product(run, "partial matches", f"{_FEWER}.", at_most, sample)
        yield Create("find the groups that get so far", reached, table(f"reached{k}"), level=k)
        yield from (Drop(table(f"{name}{k - 1}")) for name in ("paths", "edges", "reached"))
        yield from keep(k)

    return (yield from _by_size(run, ["body"], level))


def _match(run: Run, application: Application) -> Steps[tuple[str, str]]:
    total = 0

    def keep(k: int) -> Steps[None]:
        nonlocal total
        select = _capped(run, walk.matches(run.encoding, k))
        found = run.encoding.table(f"found{k}")
        total += (yield Create("keep the whole bodies", select, found, level=k)) or 0
        _guard_result(run, total, "matches", f"{_FEWER}. MEASURES counts matches without a list")

    found = yield from _walk(run, keep)
    return walk.satisfied(run.encoding, found), "r.rule ASC"


def _recommend(run: Run, application: Application) -> Steps[tuple[str, str]]:
    encoding, table = run.encoding, run.encoding.table
    way_out = f"{_FEWER}, or ask for fewer with TOP k RECOMMENDATIONS"
    yield Create("list each rule's offers", given.side_items(encoding, "head"), table("heads"))

    def keep(k: int) -> Steps[None]:
        select = _capped(run, walk.offers(encoding, k, application.top))
        rows = yield Create("keep the best offers", select, table(f"found{k}"), level=k)
        _guard_result(run, rows, "recommendations", way_out)

    found = yield from _walk(run, keep)
    select = _capped(run, walk.ranked(found, application.top))
    rows = yield Create("rank each group's offers", select, table("ranked"))
    _guard_result(run, rows, "recommendations", way_out)
    return walk.recommended(encoding), "found.rank ASC"


def _measure(run: Run, application: Application) -> Steps[tuple[str, str]]:
    encoding = run.encoding
    sets = recount.rule_sets(encoding)
    yield Create("list each rule's itemsets", sets, encoding.table("sets"))
    found = yield from restarting(
        run, lambda: _by_size(run, ROLES, partial(_count_level, run, new_counter(run)))
    )
    return recount.measured(encoding, application, found), "r.rule ASC"


def _count_level(run: Run, counter: Counter, k: int) -> Steps[None]:
    encoding, table = run.encoding, run.encoding.table(f"C{k}")
    counts = recount.single_items(encoding)
    if k > 1:
        rows = yield Create("list the itemsets", recount.itemsets(encoding, k), table, level=k)
        if rows == 0:
            counts = f"(SELECT *, 0::BIGINT AS count FROM {table})"
        else:
            counts = yield from counter.count_itemsets(Candidates(table, k, rows or 0))
    select = recount.set_counts(encoding, k, counts)
    yield Create("give the rules their counts", select, encoding.table(f"found{k}"), level=k)


def _capped(run: Run, select: str) -> str:
    """Stops a query one row past the limit, where `_guard_result` then refuses it."""
    return select if run.dry else f"{select}\nLIMIT {run.encoding.max_patterns + 1}"


def _guard_result(run: Run, rows: int | None, what: str, way_out: str) -> None:
    limit = run.encoding.max_patterns
    if rows and rows > limit:
        reason = f"There are more {what} than the limit of max_patterns = {limit:,}."
        raise MineRuleError(reason, run.span, f"{way_out}. If memory allows, raise max_patterns.")
