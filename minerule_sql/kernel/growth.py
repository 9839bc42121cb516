"""Pattern growth: the inner loop of the depth-first search.

Items are in the order of their ids, the rarest first, and an itemset grows only by later items.
Each itemset on the stack has a frame, and its extensions: the items that are frequent beside it.
An extension is perfect if all of the itemset's groups hold it.

For closed and maximal sets, a frame also keeps the earlier items that were passed over. A perfect
one shows that another branch finds all that this one could, as in LCM (Uno, Kiyomi and Arimura).

The loop allocates nothing and checks no limit. It returns to its caller for both, and goes on
where it stopped when it is called again.
"""

from typing import NamedTuple

from minerule_sql.kernel import projections
from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import compiled, inner, wide
from minerule_sql.kernel.instructions import VECTOR_WORDS, Pointer, advanced, pointer, take_ticket
from minerule_sql.kernel.projections import NONE, shared_count, sort_tail

FREQUENT, GENERATORS, CLOSED, MAXIMAL = range(4)
# A frame. Its extensions run from FIRST to END, and those from NEXT to STOP are still to be tried.
# Its projection starts at BASE, in the cells or, if it has a WIDTH, in the words; in those of all
# threads if it is SHARED. HELD is the bitmap of its own groups, and NODE its first child.
FIRST, NEXT, STOP, END, BASE, WIDTH, SHARED, HELD, NODE, COUNT, SIZE, PATH, CELLS, WORDS = range(14)
FRAME_FIELDS = 14
# A thread's state. The last two say how much room it needs.
DEPTH, FOUND, MEMBERS, VISITED, SHORTEST_CUT, NEEDED_CELLS, NEEDED_WORDS, NEEDED = range(8)
STATE_FIELDS = 8
# A frequent set is a node of a trie, whose CHILDREN start so many nodes after it. A closed or
# maximal one has its first item as ITEM, and a number of members in place of children.
ITEM, SUPPORT, CHILDREN, OFFSET = range(4)
NODE_FIELDS = 4
_WORK_AT_ONCE = 2**22


class Constraints(NamedTuple):
    """Which items may share an itemset. The arrays have a row for each item."""

    families: Array  # in each column, two items of one family need the same variant; 0 is none
    variants: Array
    ancestors: Array  # padded with 0
    weights: Array  # each column's sum, less `spare` times its greatest, is at most its limit
    limits: Array
    spare: Array
    slack: float  # a sum is multiplied by it, in case of rounding


class Task(NamedTuple):
    """What all threads share."""

    kind: int
    longest: int
    min_counts: Array  # by item
    ranks: Array
    cells: Array  # the first projection, of all groups
    words: Array
    next_root: Array


class Stack(NamedTuple):
    """What each thread has to itself."""

    state: Array
    frames: Array
    items: Array  # of the extensions
    counts: Array
    places: Array  # of each one's holders or bitmap
    path: Array  # each frame's members, by rank
    cells: Array
    words: Array
    tally: Array
    seen: Array
    sums: Array  # for each frame and column of weights, the sum and the greatest
    found: Array
    members: Array
    of_size: Array  # how many sets of each size it has found


@compiled
def grow(task: Task, rules: Constraints, own: Stack) -> bool:
    """Searches for a while, or until it is short of room. True once no root is left."""
    state, frames = pointer(own.state), pointer(own.frames)
    items, counts, places = pointer(own.items), pointer(own.counts), pointer(own.places)
    cells, words, path = pointer(own.cells), pointer(own.words), pointer(own.path)
    tally, seen, found = pointer(own.tally), pointer(own.seen), pointer(own.found)
    kind, depth, work = task.kind, state[DEPTH], 0
    condensed = kind >= CLOSED
    constrained = rules.families.size + rules.ancestors.size + rules.weights.size > 0
    shares_subtrees = kind == FREQUENT and not constrained
    while work < _WORK_AT_ONCE:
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
        low, end, later, distinct = first if condensed else added + 1, top, top, 0
        source = pointer(task.words) if frame[SHARED] else words
        shifts, held = advanced(source, frame[BASE]), advanced(words, frame[WORDS])
        rows = advanced(pointer(task.cells) if frame[SHARED] else cells, frame[BASE])
        holders, is_dead = advanced(rows, places[added]), False
        if width:
            parent, bitmap = advanced(words, frame[HELD]), advanced(source, places[added])
            for word in range(width):
                held[word] = parent[word] & bitmap[word]
            for other in range(low, top):
                if other == added:
                    later = end
                    continue
                both = shared_count(held, advanced(source, places[other]), shifts, width)
                items[end], counts[end], places[end] = items[other], both, places[other]
                end += both >= least
                if (both == count) & (other < added):
                    is_dead = True
                    break
            work += (top - low + 1) * (2 + (width >> 3))
        else:
            distinct = projections.count_rows(rows, holders, count, low - first, tally, seen)
            for at in range(distinct):
                position = seen[at]
                items[end] = position
                is_kept = (tally[position] >= least) & (position != added - first)
                end += is_kept
                later += is_kept & (position < added - first)
                tally[position] *= is_kept
            if (end - top) * 24 < top - low:
                sort_tail(advanced(items, top), 0, end - top)
            else:
                end = top
                for position in range(low - first, spread):
                    items[end] = position
                    end += tally[position] > 0
            for at in range(top, end):
                position = items[at]
                items[at], counts[at], places[at] = (
                    items[first + position],
                    tally[position],
                    position,
                )
                is_dead |= (tally[position] == count) & (at < later)
                tally[position] = 0
            work += 8 * count + distinct

        # Perfect extensions join a closed set at once, and can never join a generator.
        members, kept = advanced(path, frame[PATH] + frame[SIZE]), later
        if condensed and not is_dead:
            for at in range(size - 1):
                members[at] = path[frame[PATH] + at]
            members[size - 1] = pointer(task.ranks)[item]
        if constrained:
            _add_weights(rules, own.sums, depth, item)
        if not shares_subtrees and not is_dead:
            for at in range(later, end):
                if kind != FREQUENT and counts[at] == count:
                    if condensed:
                        members[size] = pointer(task.ranks)[items[at]]
                        size += 1
                elif not constrained or _admits(rules, own.sums, depth, item, items[at]):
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
            child = advanced(frame, FRAME_FIELDS)
            child[BASE], child[WIDTH], child[SHARED] = frame[BASE], width, frame[SHARED]
            child[HELD], child[CELLS], child[WORDS] = (
                frame[WORDS],
                frame[CELLS],
                frame[WORDS] + width,
            )
            new_counts, new_places = advanced(counts, top), advanced(places, top)
            fits = True
            if not width:
                for at in range(end - top):
                    tally[new_places[at]] = at + 1
                    seen[at] = new_places[at]
                fits = _project(
                    own, child, rows, holders, count, low - first, new_counts, new_places, end - top
                )
                for at in range(end - top):
                    tally[seen[at]] = 0
            else:
                passed, room = later - top, task.longest - size
                form, held_rows = projections.cheaper_form(
                    held, width, advanced(counts, later), passed, children, count, least, room
                )
                if form != projections.KEEP:
                    fits = _compact(
                        own, child, source, new_places, end - top, passed, held_rows, form, kind
                    )
            if not fits:
                return False
            child[FIRST], child[NEXT], child[END] = top, later, end
            child[STOP] = end - (not condensed)  # the last one has nothing to grow by
            child[NODE], child[COUNT], child[SIZE] = state[FOUND], count, size
            child[PATH] = frame[PATH] + frame[SIZE]
            if kind == MAXIMAL and child[WIDTH]:
                source = pointer(task.words) if child[SHARED] else words
                child[STOP] = _look_ahead(child, source, words, places, least)
            depth += 1

        frame[NEXT] += 1
        state[VISITED] += 1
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
def _project(
    own: Stack,
    frame: Pointer,
    rows: Pointer,
    holders: Pointer,
    count: int,
    low: int,
    counts: Pointer,
    places: Pointer,
    items: int,
) -> bool:
    """Gives the frame a projection of its parent's rows, if there is room."""
    state, tally, occurrences = pointer(own.state), pointer(own.tally), 0
    for at in range(items):
        occurrences += counts[at]
    frame[SHARED] = False
    if projections.suits_bitmaps(count, items, occurrences):
        width, base = projections.bitmap_width(count), _aligned(frame[WORDS])
        state[NEEDED_WORDS] = base + (items + 3) * width
        if state[NEEDED_WORDS] > len(own.words):
            return False
        bitmaps = advanced(pointer(own.words), base)
        projections.fill_bitmaps(rows, holders, count, low, tally, items, bitmaps)
        _use_bitmaps(frame, pointer(own.words), base, width, places, items)
        return True
    frame[BASE], row_cells = frame[CELLS], occurrences + count
    frame[CELLS] = state[NEEDED_CELLS] = frame[BASE] + row_cells + occurrences
    if frame[CELLS] > len(own.cells):
        return False
    cursor = row_cells
    for at in range(items):
        places[at] = cursor
        cursor += counts[at]
    copy = advanced(pointer(own.cells), frame[BASE])
    projections.copy_rows(rows, holders, count, low, tally, copy, row_cells, places)
    for at in range(items):
        places[at] -= counts[at]
    return True


@inner
def _compact(
    own: Stack,
    frame: Pointer,
    source: Pointer,
    places: Pointer,
    items: int,
    passed: int,
    rows: int,
    form: int,
    kind: int,
) -> bool:
    """Gives the frame narrower bitmaps than its parent's, if there is room."""
    state, words, base = pointer(own.state), pointer(own.words), _aligned(frame[WORDS])
    result, scratch = projections.room_to_merge(rows, items)
    state[NEEDED_WORDS] = base + result + scratch
    if state[NEEDED_WORDS] > len(own.words):
        return False
    held, shifts = advanced(words, frame[HELD]), advanced(source, frame[BASE])
    new, spare, width = advanced(words, base), advanced(words, base + result), frame[WIDTH]
    if form == projections.NARROW:
        width = projections.narrow_rows(source, places, items, held, width, new, spare)
    else:
        width = projections.merge_rows(
            source, places, items, passed, kind == MAXIMAL, held, shifts, width, rows, new, spare
        )
    frame[SHARED] = False
    _use_bitmaps(frame, words, base, width, places, items)
    return True


@inner
def _aligned(word: int) -> int:
    return (word + VECTOR_WORDS - 1) & -VECTOR_WORDS


@inner
def _use_bitmaps(
    frame: Pointer, words: Pointer, base: int, width: int, places: Pointer, items: int
) -> None:
    frame[BASE], frame[WIDTH] = base, width
    frame[HELD], frame[WORDS] = base + (items + 1) * width, base + (items + 2) * width
    for at in range(items):
        places[at] = base + (at + 1) * width
    for word in range(frame[HELD], frame[WORDS]):
        words[word] = ~NONE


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


@inner
def _add_weights(rules: Constraints, sums: Array, depth: int, item: int) -> None:
    for column in range(len(rules.limits)):
        weight = rules.weights[item, column]
        sums[depth + 1, column, 0] = sums[depth, column, 0] + weight
        sums[depth + 1, column, 1] = max(sums[depth, column, 1], weight)


@inner
def _admits(rules: Constraints, sums: Array, depth: int, item: int, other: int) -> bool:
    """Whether `other` may follow `item`. Each was already admitted beside the items before them."""
    for column in range(rules.families.shape[1]):
        family = rules.families[item, column]
        is_related = family != 0 and family == rules.families[other, column]
        if is_related and rules.variants[item, column] != rules.variants[other, column]:
            return False
    for column in range(rules.ancestors.shape[1]):
        if rules.ancestors[item, column] == other or rules.ancestors[other, column] == item:
            return False
    for column in range(len(rules.limits)):
        weight = rules.weights[other, column]
        spared = rules.spare[column] * max(sums[depth + 1, column, 1], weight)
        if (sums[depth + 1, column, 0] + weight) * rules.slack - spared > rules.limits[column]:
            return False
    return True
