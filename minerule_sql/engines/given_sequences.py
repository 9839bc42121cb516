"""Finds given sequences and rules: the same search, which follows only their paths."""

from typing import Literal

import numpy as np
import pyarrow as pa

from minerule_sql.encode.events import EventEncoder
from minerule_sql.engines.sequences import guard_depth
from minerule_sql.kernel.arrays import Array, to_numpy, to_table
from minerule_sql.kernel.sequences import paths
from minerule_sql.kernel.sequences import stack as layout
from minerule_sql.kernel.sequences.events import places_by_item
from minerule_sql.kernel.sequences.search import Found, Progress, Search
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run

Ends = Literal["counted", "all", "last"]  # which are listed: none, all, or those that end a group


class GivenSearch:
    def __init__(self, run: Run, encoder: EventEncoder, items: pa.Table, steps: pa.Table) -> None:
        """`steps` has (rule, step, id) in the order of tokens, with a head as step 0."""
        self._run, self._encoder = run, encoder
        self._size = int(to_numpy(items["id"]).max(initial=0)) + 1
        self._rules, whole, body_stops = paths.from_steps(*map(to_numpy, steps.columns))
        self._bodies, self._heads = (
            whole._replace(stops=body_stops),
            whole._replace(firsts=body_stops),
        )
        self._trie = paths.new_trie(whole)
        self._body_nodes = paths.walk(self._bodies, self._trie.edges)
        self._trie.flags[self._trie.nodes] |= layout.IS_WANTED
        self._trie.flags[self._body_nodes] |= layout.IS_WANTED
        self._has_heads = "head" in run.encoding.source.elements
        self._item_of = {role: encoder.item_of(role, items) for role in ("body", "head")}
        self._body = self._head = encoder.log.side(self._item_of["body"])
        if run.encoding.tagged:
            self._head = encoder.log.side(self._item_of["head"])

    def nodes(self, *, counts_heads: bool) -> pa.Table:
        """Where each rule, and its body, are in the trie."""
        columns = {"rule": self._rules, "node": self._trie.nodes, "body_node": self._body_nodes}
        if counts_heads:
            held = places_by_item(self._head, self._size)
            events, by_group = self._encoder.log.events, self._encoder.timeline.unit == "groups"
            columns["head_count"] = paths.head_counts(
                self._heads, events, self._head, held, by_group
            )
        return to_table(columns)

    def counts(self) -> pa.Table:
        """(node, count, gap) for each node that occurs."""
        found = self._search("counted")
        counts, is_float = found.fields[:, layout.COUNT], self._encoder.log.events.is_float
        return to_table(
            {
                "node": found.fields[:, layout.NODE],
                "count": counts.astype(np.int64),
                "gap": found.gaps.view(np.float64) if is_float else found.gaps,
            }
        )

    def ends(self, which: Ends) -> pa.Table:
        """(node, gid, ticks) for each event at which a body fires, or a head then follows."""
        found, events = self._search(which), self._encoder.log.events
        gids, ticks = events.groups[found.members], events.times[found.members]
        if len(known := self._encoder.rows.keys.known):
            gids = to_numpy(known)[gids - 1]
        return to_table(
            {
                "node": np.repeat(found.fields[:, layout.NODE], found.fields[:, layout.SIZE]),
                "gid": gids,
                "ticks": ticks.view(np.float64) if events.is_float else ticks,
            }
        )

    def _search(self, ends: Ends) -> Found:
        run, log, size = self._run, self._encoder.log, self._size
        groups, lists = log.events.groups, ends != "counted"
        is_last = np.diff(groups, append=-1) != 0 if ends == "last" else None
        held = places_by_item(self._body, size, is_last)
        by_group = self._encoder.timeline.unit == "groups" and not lists
        task = layout.Task(
            log.events,
            self._body,
            self._head,
            held.places,
            np.array([1, layout.UNBOUNDED, self._has_heads, self._has_heads], np.int64),
            by_group,
            wants_gaps=self._has_heads and not lists,
            edges=self._trie.edges,
            flags=self._trie.flags,
            lists_ends=lists,
        )
        first = self._bodies._replace(stops=self._bodies.firsts + 1)
        items, places = np.unique(first.tokens[first.firsts] & paths.ITEM, return_index=True)
        nodes: Array = paths.walk(first.take(places[items > 0]), self._trie.edges)
        items = items[items > 0].astype(np.int64)
        counts = log.counts(self._item_of["body"], size, by_group=by_group, followed=False)

        def watch(progress: Progress) -> bool:
            # Each match may be listed twice: for its body, and for its head.
            if lists and progress.members > 2 * run.encoding.max_patterns:
                raise limits.too_many(run, "The rules fire too often")
            guard_depth(run, progress, len(log.codes))
            limits.guard_memory(run, "The search takes", progress.stack_bytes)
            return True

        return Search(task, held, items, counts[items], run.workers, nodes).run(watch)
