"""Branch and bound: the loop that records only the patterns that can still be in the answer.

Each set that it enters is a body. Its extensions, those that were passed over too, are the heads
of its rules, so a rule's counts are known at once and no other set has to be kept. A head is
dropped when even full confidence would not get it into the answer, and a body with no head left
does not grow. Longer heads grow in frames of their own, which have a BODY_SIZE, before the body
grows by the extensions from LATER on.

The commonest items come first, so that good patterns raise the floor early, and every set comes
after its subsets.

An item is idle in a body if the body has the same count without it. Each rule of that body then
has a shorter twin with the same counts, which ranks before it.
"""

from typing import NamedTuple

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import borrowing, compiled, inner, wide
from minerule_sql.kernel.instructions import Pointer, advanced, pointer, take_ticket
from minerule_sql.kernel.sets import pruning, ranking
from minerule_sql.kernel.sets.extensions import add_weights, admits, count_extensions, descend
from minerule_sql.kernel.sets.projections import shared_count
from minerule_sql.kernel.sets.pruning import Node, Pointers, Requirements
from minerule_sql.kernel.sets.stack import (
    BASE,
    BODY_SIZE,
    COUNT,
    DEPTH,
    END,
    FIRST,
    FOUND,
    FRAME_FIELDS,
    IDLE,
    IS_REPEAT,
    LATER,
    MARKS,
    MEMBERS,
    NEEDED,
    NEEDED_MEMBERS,
    NEEDED_WORDS,
    NEXT,
    NODE,
    RANKED,
    RECORDED,
    RECORDED_BEFORE,
    SCOPE,
    SHARED,
    STOP,
    VISITED,
    WIDTH,
    WORDS,
    WORK,
    WORK_AT_ONCE,
    WORK_PER_SET,
    Constraints,
    Stack,
    Task,
)

_WORK_PER_EXTENSION, _WORK_PER_JUDGING = 6, 24


class Goal(NamedTuple):
    needs: Requirements
    items: Array  # a row for each item, with the columns of `pruning`
    criteria: Array
    floors: Array  # the key of the last answer so far, in each scope of the ranking


@compiled
def branch(task: Task, rules: Constraints, own: Stack, goal: Goal) -> bool:
    """Searches for a while, or until it is short of room. True once no root is left."""
    state, frames, words = pointer(own.state), pointer(own.frames), pointer(own.words)
    items, counts, places = pointer(own.items), pointer(own.counts), pointer(own.places)
    tally, seen, known, needs = (
        pointer(own.tally),
        pointer(own.seen),
        pointer(own.heap),
        goal.needs,
    )
    lists = pointer(own.path), pointer(own.found), pointer(own.members)
    shared = pointer(goal.criteria), pointer(goal.items), pointer(task.ranks)
    memory = Pointers(
        state, items, counts, places, *lists, known, advanced(known, ranking.SCRATCH), *shared
    )
    constrained = rules.families.size + rules.ancestors.size + rules.weights.size > 0
    work_each = _WORK_PER_EXTENSION + _WORK_PER_JUDGING * (len(goal.criteria) > 0)
    depth, pause = state[DEPTH], state[WORK] + WORK_AT_ONCE
    while state[WORK] < pause:
        frame = advanced(frames, depth * FRAME_FIELDS)
        added, first, top, width = frame[NEXT], frame[FIRST], frame[END], frame[WIDTH]
        if added < frame[STOP]:
            if not depth:
                frame[NEXT] = frame[STOP] = top - take_ticket(pointer(task.next_root))
                if frame[NEXT] < 1:
                    return True
            elif frame[BODY_SIZE] == depth:  # its longer heads are done
                frame[BODY_SIZE], frame[NEXT], frame[STOP] = 0, top - 1, frame[LATER]
            else:
                depth -= 1
            continue
        item = items[added]
        node = _enter(needs, memory, frames, depth, pointer(goal.floors))
        least, floor = pointer(task.min_counts)[item], pruning.floor_of(needs, memory, node.floor)
        if needs.ranks_by_count and floor[0] > least:
            least = int(floor[0])
        if not state[IS_REPEAT] and (counts[added] < least or not node.marks):
            frame[NEXT] -= 1
            continue
        spread, in_head = top - first, node.body_size < node.size
        state[DEPTH], state[NEEDED] = depth, max(top + spread, node.size + 1)
        state[NEEDED_WORDS] = frame[WORDS] + 2 * width
        state[NEEDED_MEMBERS] = node.size * (1 + in_head * spread)
        if (
            state[NEEDED] >= len(own.items)
            or state[NEEDED_WORDS] > len(own.words)
            or state[FOUND] + spread >= len(own.found)
            or state[MEMBERS] + state[NEEDED_MEMBERS] > len(own.members)
        ):
            return False

        low = first if needs.most_head and not in_head else added + 1
        source = pointer(task.words) if frame[SHARED] else words
        rows = advanced(pointer(task.cells) if frame[SHARED] else pointer(own.cells), frame[BASE])
        later, end, _, work = count_extensions(
            frame, added, low, least, False, items, counts, places, source, words, rows, tally, seen
        )
        work += WORK_PER_SET + work_each * (end - top)
        if constrained:
            later, end = _admitted(rules, own.sums, depth, item, memory, top, later, end)
        child = advanced(frame, FRAME_FIELDS)
        if not state[IS_REPEAT]:
            child[RECORDED_BEFORE] = state[RECORDED]
            pruning.record_patterns(needs, memory, node, frame, end)
        later, end, head_grows, body_grows, only_head = pruning.prune_extensions(
            needs, memory, node, top, later, end
        )
        if body_grows and only_head and width:
            work += (end - later) * (2 + (width >> 3))
            end = _beside_head(memory, frame, source, words, later, end, only_head, least)
            body_grows = end > later
        if body_grows or head_grows:
            heads_only = later if needs.most_head == 1 else top
            room = needs.most_body + needs.most_head - node.size
            if not descend(
                own, frame, added, low, heads_only, end, least, room, True, source, rows
            ):
                state[IS_REPEAT] = True  # its patterns have been recorded
                return False
            child[NODE], child[MARKS], child[IDLE] = state[VISITED], node.marks, node.idle
            child[BODY_SIZE], child[LATER] = (
                node.body_size * head_grows,
                later if body_grows else end,
            )
            child[NEXT], child[STOP] = (end - 2, top) if head_grows else (end - 1, later)
            depth += 1
        frame[NEXT] -= 1
        state[VISITED], state[WORK], state[IS_REPEAT] = state[VISITED] + 1, state[WORK] + work, 0
    state[DEPTH] = depth
    return False


@inner
def _enter(
    needs: Requirements, memory: Pointers, frames: Pointer, depth: int, floors: Pointer
) -> Node:
    """The set that the frame's next extension makes. It has no marks if it can be skipped."""
    frame, state = advanced(frames, depth * FRAME_FIELDS), memory.state
    item, count, size = memory.items[frame[NEXT]], wide(memory.counts[frame[NEXT]]), depth + 1
    about = advanced(memory.table, item * pruning.ITEM_FIELDS)
    if about[pruning.FLOOR] != state[SCOPE]:
        state[SCOPE], state[RANKED] = about[pruning.FLOOR], 0
    memory.known[ranking.GROUPS], memory.known[ranking.PART] = (
        about[pruning.GROUP_COUNT],
        about[pruning.PARTITION],
    )
    memory.path[depth], body_size = memory.ranks[item], frame[BODY_SIZE]
    own_marks = about[pruning.HEAD_MARKS if body_size else pruning.BODY_MARKS]
    marks, idle, is_spare = frame[MARKS] | own_marks, frame[IDLE], False
    if body_size:
        body = advanced(frames, body_size * FRAME_FIELDS)
        body_count, serial = body[COUNT], body[NODE]
        is_hopeless = count / body_count < needs.confidence
    else:
        body_size, body_count, serial = size, count, state[VISITED]
        is_spare = depth >= needs.least_body and marks == frame[MARKS]
        is_idle = is_spare and count == frame[COUNT]
        idle += is_idle
        # The twins of an idle item's rules have all been tried. If none was recorded, none is now.
        is_hopeless = idle > needs.most_idle or (
            is_idle and state[RECORDED] == frame[RECORDED_BEFORE]
        )
    marks *= own_marks > 0 and not is_hopeless
    root, floor = (
        wide(memory.items[frames[STOP]]),
        advanced(floors, about[pruning.FLOOR] * needs.keys),
    )
    return Node(root, size, marks, idle, is_spare, body_size, body_count, serial, floor)


@borrowing
def _admitted(
    rules: Constraints,
    sums: Array,
    depth: int,
    item: int,
    memory: Pointers,
    first: int,
    later: int,
    end: int,
) -> tuple[int, int]:
    """Keeps the extensions that the constraints admit beside the item."""
    add_weights(rules, sums, depth, item)
    kept = passed_end = first
    for at in range(first, end):
        _move(memory, at, kept)
        kept += admits(rules, sums, depth, item, memory.items[at])
        passed_end = kept if at < later else passed_end
    return passed_end, kept


@inner
def _beside_head(
    memory: Pointers,
    frame: Pointer,
    source: Pointer,
    words: Pointer,
    later: int,
    end: int,
    head: int,
    least: int,
) -> int:
    """Keeps the later extensions that are frequent beside the only head, and gives their end."""
    width, held, shifts = frame[WIDTH], advanced(words, frame[WORDS]), advanced(source, frame[BASE])
    joint, bitmap, kept = advanced(held, width), advanced(source, memory.places[head]), later
    for word in range(width):
        joint[word] = held[word] & bitmap[word]
    for at in range(later, end):
        _move(memory, at, kept)
        kept += shared_count(joint, advanced(source, memory.places[at]), shifts, width) >= least
    return kept


@inner
def _move(memory: Pointers, at: int, to: int) -> None:
    memory.items[to], memory.counts[to], memory.places[to] = (
        memory.items[at],
        memory.counts[at],
        memory.places[at],
    )
