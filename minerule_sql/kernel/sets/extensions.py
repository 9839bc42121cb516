"""The steps that all depth-first searches share: count a set's extensions, and project for them."""

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import borrowing, fused, inner, wide
from minerule_sql.kernel.instructions import VECTOR_WORDS, Pointer, advanced, pointer
from minerule_sql.kernel.sets import projections
from minerule_sql.kernel.sets.projections import NONE, shared_count
from minerule_sql.kernel.sets.stack import (
    BASE,
    CELLS,
    COUNT,
    END,
    FIRST,
    FRAME_FIELDS,
    HELD,
    NEEDED_CELLS,
    NEEDED_WORDS,
    SHARED,
    WIDTH,
    WORDS,
    WORK,
    Constraints,
    Stack,
)
from minerule_sql.kernel.sorting import sort_tail


@fused
def count_extensions(
    frame: Pointer,
    added: int,
    low: int,
    least: int,
    stops_at_perfect: bool,
    items: Pointer,
    counts: Pointer,
    places: Pointer,
    source: Pointer,
    words: Pointer,
    rows: Pointer,
    tally: Pointer,
    seen: Pointer,
) -> tuple[int, int, bool, int]:
    """Counts the frame's extensions from `low` on beside the one that is `added`.

    It lists the frequent ones after the frame's own: first those that were passed over, then the
    later ones. It gives where each of those ends, whether it stopped at a perfect one that was
    passed over, and its work.
    """
    first, top, width, count = frame[FIRST], frame[END], frame[WIDTH], counts[added]
    end, later, is_dead = top, top, False
    if width:
        shifts, held = advanced(source, frame[BASE]), advanced(words, frame[WORDS])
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
            if (both == count) & (other < added) & stops_at_perfect:
                is_dead = True
                break
        work = (top - low + 1) * (2 + (width >> 3))
    else:
        holders = advanced(rows, places[added])
        distinct, work = (
            projections.count_rows(rows, holders, wide(count), low - first, tally, seen),
            8 * count,
        )
        for at in range(distinct):
            position = seen[at]
            items[end] = position
            is_kept = (tally[position] >= least) & (position != added - first)
            end += is_kept
            later += is_kept & (position < added - first)
            work += 2 + tally[position]
            tally[position] *= is_kept
        if (end - top) * 24 < top - low:
            sort_tail(advanced(items, top), 0, end - top)
        else:
            end = top
            for position in range(low - first, top - first):
                items[end] = position
                end += tally[position] > 0
        for at in range(top, end):
            position = items[at]
            items[at], counts[at], places[at] = items[first + position], tally[position], position
            is_dead |= (tally[position] == count) & (at < later) & stops_at_perfect
            tally[position] = 0
    return later, end, is_dead, work


@fused
def descend(
    own: Stack,
    frame: Pointer,
    added: int,
    low: int,
    later: int,
    end: int,
    least: int,
    room: int,
    passed_matter: bool,
    source: Pointer,
    rows: Pointer,
) -> bool:
    """Gives the next frame these extensions and a projection for them, if there is room.

    `room` is the number of items that the set may still gain.
    """
    counts, places, tally, seen = (
        pointer(own.counts),
        pointer(own.places),
        pointer(own.tally),
        pointer(own.seen),
    )
    child, top, width, count = (
        advanced(frame, FRAME_FIELDS),
        frame[END],
        frame[WIDTH],
        wide(counts[added]),
    )
    child[BASE], child[WIDTH], child[SHARED] = frame[BASE], width, frame[SHARED]
    child[HELD], child[CELLS], child[WORDS] = frame[WORDS], frame[CELLS], frame[WORDS] + width
    child[FIRST], child[END], child[COUNT] = top, end, count
    new_counts, new_places, size, fits = (
        advanced(counts, top),
        advanced(places, top),
        end - top,
        True,
    )
    if width:
        held, passed = advanced(pointer(own.words), frame[WORDS]), later - top
        form, held_rows = projections.cheaper_form(
            held, width, advanced(counts, later), passed, end - later, count, least, room
        )
        if form != projections.KEEP:
            fits = _compact(
                own, child, source, new_places, size, passed, held_rows, form, passed_matter
            )
    else:
        for at in range(size):
            tally[new_places[at]] = at + 1
            seen[at] = new_places[at]
        holders, start = advanced(rows, places[added]), low - frame[FIRST]
        fits = _project(own, child, rows, holders, count, start, new_counts, new_places, size)
        for at in range(size):
            tally[seen[at]] = 0
    return fits


@borrowing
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


@borrowing
def _compact(
    own: Stack,
    frame: Pointer,
    source: Pointer,
    places: Pointer,
    items: int,
    passed: int,
    rows: int,
    form: int,
    passed_matter: bool,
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
            source, places, items, passed, passed_matter, held, shifts, width, rows, new, spare
        )
    frame[SHARED] = False
    state[WORK] += rows * (8 + items // 4)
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


@borrowing
def add_weights(rules: Constraints, sums: Array, depth: int, item: int) -> None:
    for column in range(len(rules.limits)):
        weight = rules.weights[item, column]
        sums[depth + 1, column, 0] = sums[depth, column, 0] + weight
        sums[depth + 1, column, 1] = max(sums[depth, column, 1], weight)


@borrowing
def admits(rules: Constraints, sums: Array, depth: int, item: int, other: int) -> bool:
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
