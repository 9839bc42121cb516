"""Finds each place's partners: the places of its group that may hold the head for a body there.

A place is a cluster or a link class. Its partners are stored as runs: the places from `first` to
`last` whose bit (modulo 64) is set. Places are numbered in the order of the condition's key, so
all the heads that its bounds allow are one run, however many they are.
"""

from typing import NamedTuple

from minerule_sql.binder.query import Window
from minerule_sql.binder.types import FLOATS, is_moment
from minerule_sql.runtime.gathering import fetch_gathered
from minerule_sql.runtime.limits import SAMPLED, guard_product
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import ascending, conjunction, lines, listed, union, where
from minerule_sql.steps import Drop, PerGroup, Steps

FEW_PLACES = 64  # in groups of about this size, comparing all is quicker than a search
_ALL_BITS = "~0::UBIGINT AS bits"


class Places(NamedTuple):
    table: str
    number: str  # the column that numbers a group's places from 0
    columns: tuple[str, ...]  # those that tell its places apart
    window: Window
    runs: str  # the table to make

    @property
    def numbering(self) -> str:
        """For `number`, over a place named head."""
        key = self.window.key.name if self.window.key else ""
        order = ascending(dict.fromkeys([*self.window.equal, key, *self.columns]))
        return f"(row_number() OVER (PARTITION BY gid ORDER BY {order}) - 1)::INTEGER"


def ordered_runs(places: Places) -> str:
    """One run for each place, by the equations and the plain order alone. No two are compared.

    Its `block` is the first of the places that it equals.
    """
    window, place = places.window, places.number
    key = [window.key.name] if window.key else []
    block, peers = (f"OVER (PARTITION BY {listed('gid', window.equal, own)})" for own in ([], key))
    first, last = f"min({place}) {block}", f"max({place}) {block}"
    first_peer, last_peer = f"min({place}) {peers}", f"max({place}) {peers}"
    if all(name in key or f"(head.{name})" in window.equal for name in places.columns):
        first_peer = last_peer = place
    low = {"<": f"{last_peer} + 1", "<=": first_peer}.get(window.operator, first)
    high = {">": f"{first_peer} - 1", ">=": last_peer}.get(window.operator, last)
    if odd := _is_odd(window):
        first, last = (f"{end}({place}) FILTER (NOT {odd}) {block}" for end in ("min", "max"))
        low, high = f"greatest({low}, {first})", f"least({high}, coalesce({last}, -1))"
    return lines(
        f"SELECT gid, {place} AS place, {low} AS first, {high} AS last, {_ALL_BITS},",
        f"       min({place}) {block} AS block",
        f"FROM {places.table} head",
        where(f"{value} IS NOT NULL" for value in (*window.equal, *key * bool(window.operator))),
    )


def _is_odd(window: Window) -> str | None:
    """A test for the heads that a search must leave out: arithmetic does not keep their order."""
    if not (window.key and window.is_searched):
        return None
    key, kind = f"head.{window.key.name}", window.key.type
    return (
        f"(isfinite({key}) IS NOT TRUE)"
        if kind in FLOATS or is_moment(kind)
        else f"({key} IS NULL)"
    )


def searched_runs(places: Places) -> str:
    """Narrows each run to the bounds, by a binary search that applies the condition as written.

    Most bounds lie near the body's own place, so the search goes only a growing `step` from there.
    """
    window, table, place = places.window, places.table, places.number
    lower, upper = conjunction(window.lower), conjunction(window.upper)
    low = "first" if window.upper else "if(is_upper, last + 1, first)"
    high = "last + 1" if window.lower else "if(is_upper, last + 1, first)"
    is_later = f"if(is_upper, ({upper}) IS TRUE, ({lower}) IS NOT TRUE)"
    near = "least(greatest((low + high) >> 1, place - step), place + step)"
    return lines(
        "WITH RECURSIVE minerule_search AS (",
        f"  SELECT run.gid, place, body, is_upper, {low} AS low, {high} AS high,",
        "         8::BIGINT AS step",
        f"  FROM ({ordered_runs(places)}) run",
        f"  JOIN {table} body ON body.gid = run.gid AND body.{place} = place,",
        "       (VALUES (false), (true)) ends(is_upper)",
        "  WHERE first <= last",
        "  UNION ALL",
        "  SELECT gid, place, body, is_upper,",
        "         if(is_later, middle + 1, low), if(is_later, high, middle),",
        "         least(4 * step, 1::BIGINT << 32)",
        f"  FROM (SELECT s.*, head.{place} AS middle, {is_later} AS is_later",
        f"        FROM minerule_search s JOIN {table} head",
        f"          ON head.gid = s.gid AND head.{place} = least(greatest({near}, low), high - 1)",
        "        WHERE low < high))",
        "SELECT gid, place, max(low) FILTER (NOT is_upper) AS first,",
        f"       max(low) FILTER (is_upper) - 1 AS last, {_ALL_BITS}",
        "FROM minerule_search WHERE low = high GROUP BY gid, place HAVING first <= last",
    )


def packed(pairs: str) -> str:
    """Packs each place's partners 64 to a row."""
    return lines(
        "SELECT gid, place, min(partner) AS first, max(partner) AS last,",
        "       bit_or(1::UBIGINT << (partner & 63)::UBIGINT) AS bits",
        f"FROM ({pairs}) GROUP BY gid, place, partner >> 6",
    )


def in_run(place: str) -> str:
    """Whether that place is one of the partners in `run`."""
    return (
        f"{place} BETWEEN run.first AND run.last AND (run.bits >> ({place} & 63)::UBIGINT) & 1 = 1"
    )


def join_partners(runs: str, place: str, body: str, head: str, *, are_few: bool) -> str:
    """A FROM clause that pairs the rows `body` and `head` of places that are partners.

    If the partners `are_few` they are listed, which spares comparing all of a group's rows.
    """
    if not are_few:
        return lines(
            f"FROM {body} body",
            f"JOIN {runs} run ON run.gid = body.gid AND run.place = body.{place}",
            f"JOIN {head} head ON head.gid = body.gid AND {in_run(f'head.{place}')}",
        )
    # The unnest comes after the first join, so that the optimizer cannot join by the group alone.
    return lines(
        "FROM (SELECT body, run.first, run.last, run.bits,",
        "             unnest(range(run.first, run.last + 1))::INTEGER AS partner",
        f"      FROM {body} body",
        f"      JOIN {runs} run ON run.gid = body.gid AND run.place = body.{place}) run",
        f"JOIN {head} head ON head.gid = body.gid AND head.{place} = run.partner",
        f" AND {in_run('run.partner')}",
    )


def partner_count(runs: str) -> str:
    """At most how many pairs the runs stand for."""
    return f"SELECT coalesce(sum(last - first + 1), 0) AS n FROM {runs} WHERE first <= last"


def _all_pairs(table: str) -> str:
    sizes = f"SELECT count(*) AS size FROM {table} GROUP BY gid"
    counts = "coalesce(sum(size::HUGEINT * size), 0) AS n"
    return f"SELECT {counts} FROM ({sizes})"


def join_all(body: str, head: str) -> str:
    return f"FROM {body} body JOIN {head} head ON body.gid = head.gid"


def encode_partners(
    run: Run, places: Places, what: str, way_out: str, clusters: Places | None = None
) -> Steps[None]:
    """Makes the table of runs. Link classes pair only if their `clusters` do."""
    window, table, place = places.window, places.table, places.number
    label = f"find the {what}"
    if window.is_order and not clusters:
        yield PerGroup(label, ordered_runs(places), places.runs)
        return
    is_exact = not (window.rest or clusters)
    searches = (is_exact or window.is_narrow) and (yield from _has_large_groups(run, table))
    if searches:
        windows = run.encoding.table("windows")
        yield PerGroup(
            "search for each one's first and last partner", searched_runs(places), windows
        )
        assert window.key
        odd_heads = f"(FROM {table} head WHERE {_is_odd(window)} AND {window.key.name} NOTNULL)"

    def passing(source: str, *, checks_clusters: bool = True) -> str:
        tests = [window.condition]
        if clusters and checks_clusters:
            pairs = "run.gid = body.gid AND run.place = body.cluster"
            source = f"FROM (SELECT body, head {source} WHERE {window.condition})"
            source += f"\nJOIN {clusters.runs} run ON {pairs}"
            tests = [in_run("head.cluster")]
        select = f"SELECT body.gid, body.{place} AS place, head.{place} AS partner"
        return lines(select, source, where(tests))

    def pairs(bodies: str) -> str:
        if searches:
            near = join_partners(windows, place, bodies, table, are_few=True)
            return union([passing(near), passing(join_all(bodies, odd_heads))])
        if clusters and clusters.window.is_narrow:
            near = join_partners(clusters.runs, "cluster", bodies, table, are_few=True)
            return passing(near, checks_clusters=False)
        return passing(join_all(bodies, table))

    if searches and is_exact:
        select = union([f"FROM {windows}", packed(passing(join_all(table, odd_heads)))])
    else:
        at_most = partner_count(windows) if searches else _all_pairs(table)
        sample = pairs(f"(FROM {table} WHERE {place} % {SAMPLED} = {SAMPLED // 2})")
        yield from guard_product(run, what, way_out, at_most, sample)
        select = packed(pairs(table))
    yield PerGroup(label, select, places.runs)
    if searches and not run.encoding.sharded:
        yield Drop(windows)


def _has_large_groups(run: Run, table: str) -> Steps[bool]:
    """A dry run says yes, so that an exported script suits any data."""
    spare = (
        f"SELECT n - {FEW_PLACES} * (SELECT count(*) FROM {table}) AS n FROM ({_all_pairs(table)})"
    )
    return all(
        n > 0 for (n,) in (yield from fetch_gathered(run.encoding, "size the groups", spare))
    )
