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

import numpy as np

from minerule_sql.kernel import ranking
from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import compiled, inner, wide
from minerule_sql.kernel.extensions import add_weights, admits, count_extensions, descend
from minerule_sql.kernel.instructions import Pointer, advanced, pointer, take_ticket
from minerule_sql.kernel.projections import seek, shared_count, sort_tail
from minerule_sql.kernel.ranking import (
    BODY,
    BODY_ITEMS,
    BODY_SERIAL,
    GROUPS,
    HEAD_ITEMS,
    HEADS,
    JOINT,
    LAST_ITEM,
    PART,
    SERIAL,
    qualifies,
)
from minerule_sql.kernel.stack import (
    BASE,
    BODY_COUNT,
    BODY_SIZE,
    CHILDREN,
    COUNT,
    DEPTH,
    END,
    FIRST,
    FOUND,
    FRAME_FIELDS,
    HEAD,
    HEAD_SIZE,
    IDLE,
    IS_REPEAT,
    ITEM,
    LATER,
    MARKS,
    MEMBERS,
    NEEDED,
    NEEDED_MEMBERS,
    NEEDED_WORDS,
    NEXT,
    NODE,
    OFFERED,
    OFFERED_BEFORE,
    OFFSET,
    RANKED,
    RULE_FIELDS,
    SCOPE,
    SHARED,
    STOP,
    SUPPORT,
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

# The columns of `Goal.items`. A side's marks are 0 if it cannot have the item.
BODY_MARKS, HEAD_MARKS, ITEM_COUNT, GROUP_COUNT, PARTITION, FLOOR = range(6)
ITEM_FIELDS = 6
ALLOWED = 1  # every further bit of the marks stands for a kind of item that an answer needs
_WORK_PER_EXTENSION, _WORK_PER_JUDGING = 3, 24


class Goal(NamedTuple):
    """What an answer must be like. An itemset is a body whose head has at most no items."""

    items: Array  # a row for each
    marks: int  # that its items must have between them
    least_body: int
    most_body: int
    least_head: int
    most_head: int
    confidence: float
    criteria: Array  # the minimums, and then the keys of the ranking
    minimums: int
    ranks_by_count: bool
    floors: Array  # the key of the last answer so far, in each scope of the ranking
    top: int  # if it is not 0, every record is an answer, and a heap of so many gives the floor
    most_idle: int
    drops_redundant: bool


@compiled
def branch(task: Task, rules: Constraints, own: Stack, goal: Goal) -> bool:
    """Searches for a while, or until it is short of room. True once no root is left."""
    state, frames, path = pointer(own.state), pointer(own.frames), pointer(own.path)
    items, counts, places = pointer(own.items), pointer(own.counts), pointer(own.places)
    words, tally, seen = pointer(own.words), pointer(own.tally), pointer(own.seen)
    table, criteria = pointer(goal.items), pointer(goal.criteria)
    found, members = pointer(own.found), pointer(own.members)
    known, heap = pointer(own.heap), advanced(pointer(own.heap), ranking.SCRATCH)
    minimums, keys = goal.minimums, len(goal.criteria) - goal.minimums
    judges, is_single = len(goal.criteria) > 0, goal.most_head == 1
    constrained = rules.families.size + rules.ancestors.size + rules.weights.size > 0
    depth, pause = state[DEPTH], state[WORK] + WORK_AT_ONCE
    while state[WORK] < pause:
        frame = advanced(frames, depth * FRAME_FIELDS)
        added, first, top = frame[NEXT], frame[FIRST], frame[END]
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
        item, count, size = items[added], wide(counts[added]), depth + 1
        about, in_head = advanced(table, item * ITEM_FIELDS), frame[BODY_SIZE] > 0
        if about[FLOOR] != state[SCOPE]:
            state[SCOPE], state[RANKED] = about[FLOOR], 0
        floor = advanced(pointer(goal.floors), about[FLOOR] * keys)
        if 0 < goal.top == state[RANKED]:
            floor = heap
        least = pointer(task.min_counts)[item]
        if goal.ranks_by_count and floor[0] > least:
            least = int(floor[0])
        body_size = frame[BODY_SIZE] if in_head else size
        body = advanced(frames, body_size * FRAME_FIELDS)
        body_count = body[COUNT] if in_head else count
        own_marks = about[HEAD_MARKS if in_head else BODY_MARKS]
        marks = frame[MARKS] | own_marks
        is_spare = not in_head and depth >= goal.least_body and marks == frame[MARKS]
        is_idle = is_spare and count == frame[COUNT]
        # The twins of an idle item's rules have all been tried. If none was offered, none is now.
        is_hopeless = is_idle and (
            frame[IDLE] >= goal.most_idle or state[OFFERED] == frame[OFFERED_BEFORE]
        )
        is_weak = count < least or (in_head and count / body_count < goal.confidence)
        if not state[IS_REPEAT] and (
            is_weak or not own_marks or is_hopeless or body_size > goal.most_body
        ):
            frame[NEXT] -= 1
            continue
        spread, head_size, width = top - first, size + 1 - body_size, frame[WIDTH]
        state[DEPTH], state[NEEDED] = depth, max(top + spread, size + 1)
        state[NEEDED_WORDS] = frame[WORDS] + 2 * width
        state[NEEDED_MEMBERS] = size + in_head * head_size * spread
        if (
            state[NEEDED] >= len(own.items)
            or state[NEEDED_WORDS] > len(own.words)
            or state[FOUND] + spread >= len(own.found)
            or state[MEMBERS] + state[NEEDED_MEMBERS] > len(own.members)
        ):
            return False

        low = first if goal.most_head and not in_head else added + 1
        source = pointer(task.words) if frame[SHARED] else words
        rows = advanced(pointer(task.cells) if frame[SHARED] else pointer(own.cells), frame[BASE])
        later, end, _, work = count_extensions(
            frame, added, low, least, False, items, counts, places, source, words, rows, tally, seen
        )
        if constrained:
            add_weights(rules, own.sums, depth, item)
        path[depth] = pointer(task.ranks)[item]
        child, serial = advanced(frame, FRAME_FIELDS), state[VISITED]
        if not state[IS_REPEAT]:
            child[OFFERED_BEFORE] = state[OFFERED]
        child[NODE], child[MARKS], child[IDLE] = serial, marks, frame[IDLE] + is_idle
        known[GROUPS], known[PART] = about[GROUP_COUNT], about[PARTITION]
        is_sized = body_size >= goal.least_body and not state[IS_REPEAT]
        listed, root = -1, items[frames[STOP]]

        # An itemset is offered once, and a body with each head. Then its extensions are sifted.
        kept, passed, heads, bodies, last_head, reachable = top, 0, 0, 0, top, marks
        for at in range(top - (goal.most_head == 0), end):
            other, both = (item, count) if at < top else (items[at], wide(counts[at]))
            if constrained and at >= top and not admits(rules, own.sums, depth, item, other):
                continue
            its = advanced(table, other * ITEM_FIELDS)
            head_marks = its[HEAD_MARKS]
            is_offered = at < top or (head_marks > 0 and head_size >= goal.least_head)
            is_offered &= is_sized & (marks | head_marks == goal.marks)
            is_offered &= both / body_count >= goal.confidence
            if is_offered and goal.drops_redundant and is_spare:
                shorter = counts[seek(items, first, top, other)]
                is_offered = both / count > shorter / frame[COUNT]
            if is_offered and judges:
                known[JOINT], known[BODY], known[HEADS] = both, body_count, its[ITEM_COUNT]
                known[BODY_ITEMS], known[BODY_SERIAL] = body_size, body[NODE]
                known[HEAD_ITEMS], known[SERIAL], known[LAST_ITEM] = head_size, serial, other
                is_offered = qualifies(criteria, minimums, keys, floor, known, False)
                work += _WORK_PER_JUDGING
            if is_offered:
                if goal.top and _rank(criteria, minimums, keys, known, heap, goal.top, state):
                    floor = heap
                if listed < 0:
                    listed = _list(path, body_size, members, state)
                record = advanced(found, state[FOUND] * RULE_FIELDS)
                record[ITEM], record[SUPPORT], record[BODY_COUNT] = root, both, body_count
                record[CHILDREN], record[OFFSET] = body_size, listed
                record[HEAD_SIZE], record[HEAD] = head_size, other
                if in_head:
                    path[size] = pointer(task.ranks)[other]
                    record[HEAD] = _list(advanced(path, body_size), head_size, members, state)
                state[FOUND] += 1
                state[OFFERED] += 1
            if at < top:
                continue

            may_head = head_marks > 0 and (not in_head or both / body_count >= goal.confidence)
            is_certain = both == count and size >= goal.least_body
            if goal.drops_redundant and is_certain and marks | head_marks == goal.marks:
                may_head = False
            may_join = at >= later and not in_head and its[BODY_MARKS] > 0 and size < goal.most_body
            if is_certain and child[IDLE] >= goal.most_idle and marks | its[BODY_MARKS] == marks:
                may_join = False
            # A measure can be NULL when every group holds the rule, and not when fewer do.
            if judges and (may_head or (may_join and not goal.most_head)) and both < known[GROUPS]:
                known[JOINT], known[BODY], known[HEADS] = both, both, its[ITEM_COUNT]
                known[BODY_ITEMS], known[BODY_SERIAL] = size + (goal.most_head <= 1), np.inf
                known[HEAD_ITEMS], known[SERIAL] = head_size + in_head, np.inf
                if in_head:
                    known[BODY], known[BODY_ITEMS], known[BODY_SERIAL] = (
                        body_count,
                        body_size,
                        body[NODE],
                    )
                if not qualifies(criteria, minimums, keys, floor, known, True):
                    may_head, may_join = False, may_join and goal.most_head > 0
                work += _WORK_PER_JUDGING
            if may_head or may_join:
                items[kept], counts[kept], places[kept] = other, both, places[at]
                reachable |= may_head * head_marks | may_join * its[BODY_MARKS]
                passed, heads, bodies = passed + (at < later), heads + may_head, bodies + may_join
                last_head = kept if may_head else last_head
                kept += 1
        work += WORK_PER_SET + _WORK_PER_EXTENSION * (end - top)

        has_longer_heads = heads > 1 and head_size < goal.most_head and size >= goal.least_body
        grows = has_longer_heads or (bodies > 0 and (heads > 0 or not goal.most_head))
        grows &= reachable == goal.marks and body_size + bodies >= goal.least_body
        if grows and is_single and heads == 1 and width:
            held, shifts = advanced(words, frame[WORDS]), advanced(source, frame[BASE])
            work += (kept - top) * (2 + (width >> 3))
            kept = _beside_head(
                items,
                counts,
                places,
                top + passed,
                kept,
                last_head,
                held,
                source,
                shifts,
                width,
                least,
            )
            grows = kept > top + passed
        if grows:
            later, room = top + passed * is_single, goal.most_body + goal.most_head - size
            if not descend(own, frame, added, low, later, kept, least, room, True, source, rows):
                state[IS_REPEAT] = True  # its patterns have been offered
                return False
            child[BODY_SIZE] = body_size if has_longer_heads else 0
            child[LATER], child[NEXT] = top + passed, kept - 1 - has_longer_heads
            child[STOP] = top if has_longer_heads else child[LATER]
            depth += 1
        frame[NEXT] -= 1
        state[VISITED], state[WORK], state[IS_REPEAT] = serial + 1, state[WORK] + work, False
    state[DEPTH] = depth
    return False


@inner
def _rank(
    criteria: Pointer,
    minimums: int,
    keys: int,
    known: Pointer,
    heap: Pointer,
    top: int,
    state: Pointer,
) -> bool:
    """Puts an answer's key among the best, and says whether there are enough for a floor."""
    is_full = state[RANKED] == top
    ranking.write_key(
        criteria, minimums, keys, known, advanced(heap, 0 if is_full else state[RANKED] * keys)
    )
    state[RANKED] += not is_full
    if state[RANKED] < top:
        return False
    for at in range(0 if is_full else top // 2, -1, -1):
        ranking.sift_down(heap, top, keys, at)
    return True


@inner
def _list(ranks: Pointer, size: int, members: Pointer, state: Pointer) -> int:
    """Adds a side's members in ascending order, and gives where they start."""
    start: int = state[MEMBERS]
    for at in range(size):
        members[start + at] = ranks[at]
    sort_tail(advanced(members, start), 0, size)
    state[MEMBERS] += size
    return start


@inner
def _beside_head(
    items: Pointer,
    counts: Pointer,
    places: Pointer,
    later: int,
    end: int,
    head: int,
    held: Pointer,
    source: Pointer,
    shifts: Pointer,
    width: int,
    least: int,
) -> int:
    """Keeps the later extensions that are frequent beside the only head, and gives their end."""
    joint, bitmap, kept = advanced(held, width), advanced(source, places[head]), later
    for word in range(width):
        joint[word] = held[word] & bitmap[word]
    for at in range(later, end):
        items[kept], counts[kept], places[kept] = items[at], counts[at], places[at]
        kept += shared_count(joint, advanced(source, places[at]), shifts, width) >= least
    return kept
