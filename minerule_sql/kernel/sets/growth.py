"""Pattern growth: the loop that finds all frequent, closed or maximal sets.

For closed and maximal sets, a frame also keeps the earlier items that were passed over. A perfect
one shows that another branch finds all that this one could, as in LCM (Uno, Kiyomi and Arimura).
"""

from minerule_sql.kernel.compiling import compiled, inner, wide
from minerule_sql.kernel.instructions import Pointer, advanced, pointer, take_ticket
from minerule_sql.kernel.sets.extensions import add_weights, admits, count_extensions, descend
from minerule_sql.kernel.sets.projections import shared_count
from minerule_sql.kernel.sets.stack import (
    BASE,
    CHILDREN,
    CLOSED,
    COUNT,
    DEPTH,
    END,
    FIRST,
    FOUND,
    FRAME_FIELDS,
    FREQUENT,
    HELD,
    ITEM,
    MAXIMAL,
    MEMBERS,
    NEEDED,
    NEEDED_WORDS,
    NEXT,
    NODE,
    NODE_FIELDS,
    OFFSET,
    PATH,
    SHARED,
    SHORTEST_CUT,
    SIZE,
    STOP,
    SUPPORT,
    WIDTH,
    WORDS,
    WORK,
    WORK_AT_ONCE,
    WORK_PER_SET,
    Constraints,
    Stack,
    Task,
)
from minerule_sql.kernel.sorting import sort_tail


@compiled
def grow(task: Task, rules: Constraints, own: Stack) -> bool:
    """Searches for a while, or until it is short of room. True once no root is left."""
    state, frames = pointer(own.state), pointer(own.frames)
    items, counts, places = pointer(own.items), pointer(own.counts), pointer(own.places)
    cells, words, path = pointer(own.cells), pointer(own.words), pointer(own.path)
    tally, seen, found = pointer(own.tally), pointer(own.seen), pointer(own.found)
    kind, depth, pause = task.kind, state[DEPTH], state[WORK] + WORK_AT_ONCE
    condensed = kind >= CLOSED
    constrained = rules.families.size + rules.ancestors.size + rules.weights.size > 0
    shares_subtrees = kind == FREQUENT and not constrained
    while state[WORK] < pause:
        frame = advanced(frames, depth * FRAME_FIELDS)
        added, first, top = frame[NEXT], frame[FIRST], frame[END]
        if added >= frame[STOP]:
            if depth:
                depth -= 1
                continue
            frame[NEXT] = take_ticket(pointer(task.next_root))
            if frame[NEXT] >= top:
                return True
            frame[STOP] = frame[NEXT] + 1
            continue
        item, count, width = items[added], wide(counts[added]), frame[WIDTH]
        least, node = pointer(task.min_counts)[item], frame[NODE] + added - first
        if count < least or (task.longest == 1 and not condensed):
            frame[NEXT] += 1
            continue
        if shares_subtrees and count == frame[COUNT]:  # its subtree is that of its later siblings
            found[node * NODE_FIELDS + CHILDREN] = top - added - 1
            found[node * NODE_FIELDS + OFFSET] = 1
            frame[NEXT] += 1
            continue
        spread, size = top - first, frame[SIZE] + 1
        state[DEPTH], state[NEEDED] = depth, max(top, frame[PATH] + 2 * size) + spread
        state[NEEDED_WORDS] = frame[WORDS] + 2 * width
        if (
            state[NEEDED] >= len(own.items)
            or state[NEEDED_WORDS] > len(own.words)
            or state[FOUND] + spread >= len(own.found)
            or state[MEMBERS] + size + spread > len(own.members)
        ):
            return False

        # Count the extensions. Those from `top` to `later` were passed over; the rest end at `end`.
        low, source = (
            first if condensed else added + 1,
            pointer(task.words) if frame[SHARED] else words,
        )
        rows = advanced(pointer(task.cells) if frame[SHARED] else cells, frame[BASE])
        later, end, is_dead, work = count_extensions(
            frame, added, low, least, True, items, counts, places, source, words, rows, tally, seen
        )

        # Perfect extensions join a closed set at once, and can never join a generator.
        members, kept = advanced(path, frame[PATH] + frame[SIZE]), later
        if condensed and not is_dead:
            for at in range(size - 1):
                members[at] = path[frame[PATH] + at]
            members[size - 1] = pointer(task.ranks)[item]
        if constrained:
            add_weights(rules, own.sums, depth, item)
        if not shares_subtrees and not is_dead:
            for at in range(later, end):
                if kind != FREQUENT and counts[at] == count:
                    if condensed:
                        members[size] = pointer(task.ranks)[items[at]]
                        size += 1
                        # An item with just the root's groups need never be tried.
                        if not depth and counts[items[at]] == count:
                            pointer(task.min_counts)[items[at]] = count + 1
                elif not constrained or admits(rules, own.sums, depth, item, items[at]):
                    items[kept], counts[kept], places[kept] = items[at], counts[at], places[at]
                    kept += 1
            end = kept
        # A frequent set's children are found here, so it need not be entered for their sake.
        reach, children = size + 1 + (not condensed), end - later
        grows = not is_dead and children > (not condensed)
        if not is_dead and (size > task.longest or (grows and reach > task.longest)):
            cut = size if size > task.longest else reach
            state[SHORTEST_CUT] = min(state[SHORTEST_CUT], cut)
            is_dead, grows = size > task.longest, False

        if grows:
            room, child = task.longest - size, advanced(frame, FRAME_FIELDS)
            if not descend(
                own, frame, added, low, later, end, least, room, kind == MAXIMAL, source, rows
            ):
                return False
            child[STOP] = end - (not condensed)  # the last one has nothing to grow by
            child[NEXT], child[NODE], child[SIZE] = later, state[FOUND], size
            child[PATH] = frame[PATH] + frame[SIZE]
            if kind == MAXIMAL and child[WIDTH]:
                source = pointer(task.words) if child[SHARED] else words
                child[STOP] = _look_ahead(child, source, words, places, least)
            depth += 1

        frame[NEXT] += 1
        state[WORK] += work + WORK_PER_SET
        record = advanced(found, state[FOUND] * NODE_FIELDS)
        if not condensed:
            found[node * NODE_FIELDS + CHILDREN] = children
            found[node * NODE_FIELDS + OFFSET] = state[FOUND] - node
            for at in range(top, end):
                record[ITEM], record[SUPPORT] = items[at], counts[at]
                record[CHILDREN] = record[OFFSET] = 0
                record = advanced(record, NODE_FIELDS)
            state[FOUND] += children
            pointer(own.of_size)[size + 1] += children
        elif not is_dead and (grows or kind == CLOSED or end == top):
            sort_tail(members, frame[SIZE], size)
            if kind == CLOSED or end == top:
                record[ITEM], record[SUPPORT] = items[frames[NEXT] - 1], count
                record[CHILDREN], record[OFFSET] = size, state[MEMBERS]
                for at in range(size):
                    pointer(own.members)[state[MEMBERS] + at] = members[at]
                state[FOUND] += 1
                state[MEMBERS] += size
                pointer(own.of_size)[size] += 1
    state[DEPTH] = depth
    return False


@inner
def _look_ahead(
    frame: Pointer, source: Pointer, words: Pointer, places: Pointer, least: int
) -> int:
    """Where to stop: of last extensions that are frequent together, only the first is needed."""
    width, shifts = frame[WIDTH], advanced(source, frame[BASE])
    held, joint = advanced(words, frame[HELD]), advanced(words, frame[WORDS])
    stop: int = frame[END]
    while stop > frame[NEXT] + 1:
        bitmap = advanced(source, places[stop - 1])
        for word in range(width):
            joint[word] = held[word] & bitmap[word]
        held = joint
        if shared_count(joint, advanced(source, places[stop - 2]), shifts, width) < least:
            break
        stop -= 1
    return stop
