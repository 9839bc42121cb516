"""The state of a depth-first search.

Items are in the order of their ids, the rarest first, and an itemset grows only by later items.
Each itemset on the stack has a frame, and its extensions: the items that are frequent beside it.
An extension is perfect if all of the itemset's groups hold it.

The loops allocate nothing and check no limit. They return to their caller for both, and go on
where they stopped when they are called again.
"""

from typing import NamedTuple

from minerule_sql.kernel.arrays import Array

FREQUENT, GENERATORS, CLOSED, MAXIMAL, BOUNDED = range(5)
# A frame. Its extensions run from FIRST to END, and those from NEXT to STOP are still to be tried.
# Its projection starts at BASE, in the cells or, if it has a WIDTH, in the words; in those of all
# threads if it is SHARED. HELD is the bitmap of its own groups, and NODE its first child.
FIRST, NEXT, STOP, END, BASE, WIDTH, SHARED, HELD, NODE, COUNT, SIZE, PATH, CELLS, WORDS = range(14)
# Only branch and bound uses these. It explains them.
LATER, BODY_SIZE, MARKS, IDLE, RECORDED_BEFORE = range(14, 19)
FRAME_FIELDS = 19
# A thread's state. The NEEDED fields say how much room it needs.
DEPTH, FOUND, MEMBERS, VISITED, WORK, SHORTEST_CUT, RECORDED, SCOPE, RANKED, IS_REPEAT = range(10)
NEEDED_CELLS, NEEDED_WORDS, NEEDED_MEMBERS, NEEDED = range(10, 14)
STATE_FIELDS = 14
# A frequent set is a node of a trie, whose CHILDREN start so many nodes after it. Any other record
# has its first item as ITEM, and a number of members in place of children, which start at OFFSET.
ITEM, SUPPORT, CHILDREN, OFFSET = range(4)
NODE_FIELDS = 4
# A rule is the record of its body and these. A HEAD of one item is its id, and else an offset.
BODY_COUNT, HEAD_SIZE, HEAD = range(4, 7)
RULE_FIELDS = 7
# Work is counted in steps of about one word or one item, so that it is the same on every machine.
WORK_PER_SET, WORK_AT_ONCE = 64, 2**23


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
    heap: Array  # for branch and bound: the variables of its formulas, and then the best keys
