"""Runs the search for sequences on all threads.

A busy thread hands the later half of what it has left to an idle one. The work is thus shared by
pattern, and one long log shares out as well as many short ones.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from minerule_sql.kernel.arrays import Array, empty, enlarged, joined
from minerule_sql.kernel.sequences import stack as layout
from minerule_sql.kernel.sequences.events import Places
from minerule_sql.kernel.sequences.growth import grow
from minerule_sql.kernel.sequences.paths import KIND_SHIFT, STEP, Paths, packed
from minerule_sql.kernel.sequences.stack import EXTENSION, Stack, Task
from minerule_sql.workers import Workers

_FIRST_ROOM = 2**14
_CHUNK_PATTERNS, _CHUNK_MEMBERS = 2**16, 2**20
_SINK = 4


class Found(NamedTuple):
    """Patterns with the fields of `stack`, and their members end to end."""

    fields: Array
    gaps: Array
    members: Array

    def paths(self) -> Paths:
        sizes = self.fields[:, layout.SIZE]
        stops = np.cumsum(sizes, dtype=np.int64)
        return Paths(self.members, stops - sizes, stops)

    def take(self, chosen: Array) -> "Found":
        return Found(self.fields[chosen], self.gaps[chosen], packed(self.paths().take(chosen)))


NOTHING = Found(
    np.zeros((0, layout.FOUND_FIELDS), np.int32), np.zeros(0, np.int64), np.zeros(0, np.int32)
)


@dataclass
class _Branch:
    """A part of the search. Keys are in the order in which one thread would do the parts."""

    key: tuple[int, ...]
    stack: Stack | None
    chunks: list[Found] = field(default_factory=list)
    splits: int = 0
    split_at: int = 0  # its work, when it last split


class Progress(NamedTuple):
    patterns: int  # that are held
    members: int
    work: int  # the same at the end, however many threads there are
    stack_bytes: int  # of the deepest thread


class Search:
    def __init__(
        self,
        task: Task,
        held: Places,
        items: Array,
        counts: Array,
        workers: Workers,
        nodes: Array | None = None,
    ) -> None:
        """It starts from these items, which have those counts, and those nodes of the trie."""
        self._task, self._workers = task._replace(has_idle_thread=np.zeros(1, np.int8)), workers
        firsts, nodes = held.starts[items], 0 * items if nodes is None else nodes
        tokens, sizes = items | STEP << KIND_SHIFT, held.starts[items + 1] - firsts
        roots = np.column_stack((tokens, counts, sizes, firsts, nodes))
        stack = _new_stack(len(held.starts), roots.size, 64)
        stack.cells[_SINK : _SINK + roots.size] = roots.ravel()
        stack.frames[0, [layout.BASE, layout.NEXT]] = _SINK
        stack.frames[0, [layout.STOP, layout.TOP]] = _SINK + roots.size
        self._branches = [_Branch((), stack)]
        self._waiting = list(self._branches)
        self._change = threading.Condition()
        self._busy = self._idle = 0
        self._is_paused = False
        self.progress = Progress(0, 0, 0, 0)
        self.longest = 0  # the most items of any side that might have grown

    @property
    def is_finished(self) -> bool:
        return not self._waiting

    def run(self, goes_on: Callable[[Progress], bool]) -> Found:
        """All that is held, in order, once the search is finished or `goes_on` says no."""
        self._is_paused = False
        self._workers.map(lambda _: self._serve(goes_on), range(self._workers.threads))
        self._branches.sort(key=lambda branch: branch.key)
        chunks = [chunk for branch in self._branches for chunk in branch.chunks]
        return Found(*(joined(list(pieces)) for pieces in zip(*chunks, strict=True)))

    def keep(self, is_kept: Array) -> None:
        """Drops some of what `run` gave, and marks the rest with a NODE of 1."""
        first, patterns, members = 0, 0, 0
        for branch in self._branches:
            for at, chunk in enumerate(branch.chunks):
                chosen = np.flatnonzero(is_kept[first : first + len(chunk.gaps)])
                branch.chunks[at], first = chunk.take(chosen), first + len(chunk.gaps)
                branch.chunks[at].fields[:, layout.NODE] = 1
                patterns, members = patterns + len(chosen), members + len(branch.chunks[at].members)
        self.progress = self.progress._replace(patterns=patterns, members=members)

    def _serve(self, goes_on: Callable[[Progress], bool]) -> None:
        while branch := self._next_branch():
            try:
                self._work_on(branch, goes_on)
            except BaseException:
                self._is_paused = True
                raise
            finally:
                with self._change:
                    self._busy -= 1
                    self._waiting += [branch] if branch.stack else []
                    self._change.notify_all()

    def _next_branch(self) -> _Branch | None:
        with self._change:
            self._idle += 1
            while self._busy and not (self._waiting or self._is_paused):
                self._task.has_idle_thread[0] = 1
                self._change.wait()
            self._idle -= 1
            if self._is_paused or not self._waiting:
                return None
            self._busy += 1
            return self._waiting.pop()

    def _work_on(self, branch: _Branch, goes_on: Callable[[Progress], bool]) -> None:
        counted = [layout.FOUND, layout.MEMBERS, layout.WORK]
        while stack := branch.stack:
            before = stack.state[counted]
            is_finished = grow(self._task, stack)
            self._workers.check()
            with self._change:
                found, members, work = (self.progress[:3] + stack.state[counted] - before).tolist()
                held = [one.stack for one in self._branches if one.stack]
                self.progress = Progress(found, members, work, max(map(_needed_bytes, held)))
                self.longest = max(self.longest, int(stack.state[layout.LONGEST]))
                self._is_paused |= not goes_on(self.progress)
                is_paused = self._is_paused
                if self._idle > len(self._waiting) and not (is_finished or is_paused):
                    self._split(branch, stack)
                self._task.has_idle_thread[0] = self._idle > len(self._waiting)
            if is_finished or is_paused:
                branch.chunks.append(_taken(stack, copies=not is_finished))
                branch.stack = None if is_finished else stack
                return
            branch.stack = _with_room(stack, branch.chunks)

    def _split(self, branch: _Branch, stack: Stack) -> None:
        """Splits the first frame that has work left, if that has been worth a copy of the cells."""
        frames = stack.frames[: stack.state[layout.DEPTH] + 1]
        left = (frames[:, layout.STOP] - frames[:, layout.NEXT]) // EXTENSION
        [open_frames] = np.nonzero((left + frames[:, layout.KINDS])[:-1])
        depth = int(open_frames[0]) if len(open_frames) else len(frames) - 1
        frame = frames[depth]
        top, work = int(frame[layout.TOP]), int(stack.state[layout.WORK])
        if (not len(open_frames) and left[depth] < 2) or work - branch.split_at < top:
            return
        other = _new_stack(len(stack.cursors), top, len(stack.path))
        middle = frame[layout.NEXT] + left[depth] // 2 * EXTENSION
        other.cells[:top], other.path[:], other.frames[:] = (
            stack.cells[:top],
            stack.path,
            stack.frames,
        )
        other.state[layout.DEPTH], other.frames[depth, layout.NEXT] = depth, middle
        frame[layout.STOP], frame[layout.KINDS] = middle, 0
        branch.splits, branch.split_at = branch.splits + 1, work
        self._branches.append(later := _Branch((*branch.key, -branch.splits), other))
        self._waiting.append(later)
        self._change.notify()


def _new_stack(items: int, cells: int, depths: int) -> Stack:
    return Stack(
        state=np.zeros(layout.STATE_FIELDS, np.int64),
        frames=np.zeros((depths, layout.FRAME_FIELDS), np.int64),
        path=np.zeros(depths, np.int32),
        cells=empty(cells + 16 * _FIRST_ROOM, np.int32),
        scratch=empty(8 * _FIRST_ROOM, np.int32),
        tallies=np.zeros(2 * items, np.int64),
        seen=empty(items + 1, np.int32),
        cursors=np.zeros(items, np.int32),
        **_new_results(_FIRST_ROOM, 8 * _FIRST_ROOM),
    )


def _new_results(patterns: int, members: int) -> dict[str, Array]:
    return {
        "found": empty((patterns, layout.FOUND_FIELDS), np.int32),
        "gaps": empty(patterns, np.int64),
        "members": empty(members, np.int32),
    }


def _needed_bytes(stack: Stack) -> int:
    return 4 * int(stack.state[layout.NEEDED_CELLS])


def _taken(stack: Stack, *, copies: bool) -> Found:
    """Empties the stack's results."""
    count, members = stack.state[[layout.FOUND, layout.MEMBERS]]
    stack.state[[layout.FOUND, layout.MEMBERS]] = 0
    stack.state[layout.NEEDED_MEMBERS] = max(0, stack.state[layout.NEEDED_MEMBERS] - members)
    pieces = stack.found[:count], stack.gaps[:count], stack.members[:members]
    return Found(*(piece.copy() if copies else piece for piece in pieces))


def _with_room(stack: Stack, chunks: list[Found]) -> Stack:
    state = stack.state
    if state[layout.FOUND] == len(stack.gaps) or state[layout.NEEDED_MEMBERS] >= len(stack.members):
        chunks.append(_taken(stack, copies=False))
        members = max(_CHUNK_MEMBERS, 2 * state[layout.NEEDED_MEMBERS])
        stack = stack._replace(**_new_results(_CHUNK_PATTERNS, members))
    depths = state[layout.DEPTH] + 2
    needs = {"cells": state[layout.NEEDED_CELLS], "scratch": state[layout.NEEDED_SCRATCH]}
    for name, needed in (needs | {"frames": depths, "path": depths}).items():
        if needed >= len(old := getattr(stack, name)):
            kept = old[:0] if name == "scratch" else old
            stack = stack._replace(**{name: enlarged(kept, needed * 3 // 2)})
    return stack
