"""Judges a pattern by its counts: whether it meets the minimums, and ranks among the best so far.

A criterion is a row of numbers, with a formula in postfix order. Its value is turned by a sign so
that greater is always better, and NULL is the worst.
"""

import sys
from collections.abc import Sequence

import numpy as np

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.compiling import compiled, inner, wide
from minerule_sql.kernel.instructions import Pointer, advanced, pointer
from minerule_sql.planner.criteria import Criterion

# The last five settle ties. A set's serial is its place in the search, in which later sets win.
VARIABLES = (
    "count",
    "body_count",
    "head_count",
    "group_count",
    "part",
    "body_size",
    "body_serial",
    "head_size",
    "serial",
    "last_item",
)
JOINT, BODY, HEADS, GROUPS, PART, BODY_ITEMS, BODY_SERIAL, HEAD_ITEMS, SERIAL, LAST_ITEM = range(10)
_CODES = (*VARIABLES, "+", "-", "*", "/", "greatest", "determinant", "sqrt", "abs")
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _GREATEST, _DETERMINANT, _ROOT, _ABSOLUTE = range(10, 18)
_SIGN, _LEAST, _HAS_PEAK, _READS_HEAD, _LENGTH, _FORMULA = range(6)
_FIELDS = 64
SCRATCH = 32  # the variables, and then the operands
_LARGEST = sys.float_info.max


def encode(criteria: Sequence[Criterion]) -> Array:
    rows = np.zeros((len(criteria), _FIELDS))
    for row, one in zip(rows, criteria, strict=True):
        codes = [_CODES.index(word) for word in one.postfix]
        facts = one.sign, one.least, one.has_peak, HEADS in codes, len(codes)
        row[: _FORMULA + len(codes)] = *facts, *codes
    return rows


@inner
def _value(criterion: Pointer, variables: Pointer) -> float:
    top = wide(_ADD - 1)
    for at in range(int(criterion[_LENGTH])):
        code = int(criterion[_FORMULA + at])
        last = variables[top]
        if code < _ADD:
            top += 1
            variables[top] = variables[code]
        elif code >= _ROOT:
            variables[top] = np.sqrt(last) if code == _ROOT else abs(last)
        elif code == _DETERMINANT:
            top -= 3
            first = int(variables[top]) * int(variables[top + 1])
            variables[top] = first - int(variables[top + 2]) * int(last)
        else:
            top -= 1
            if code == _MULTIPLY:
                variables[top] *= last
            elif code == _DIVIDE:
                variables[top] /= last
            elif code == _GREATEST:
                variables[top] = max(variables[top], last)
            else:
                variables[top] += last if code == _ADD else -last
    value: float = variables[top] * criterion[_SIGN]
    return -np.inf if np.isnan(value) else min(max(value, -_LARGEST), _LARGEST)


@inner
def qualifies(
    criteria: Pointer, minimums: int, keys: int, floor: Pointer, variables: Pointer, at_peak: bool
) -> bool:
    """Whether it meets the minimums, which are the first criteria, and is not below the floor.

    Counts `at_peak` are the best that some patterns could have. They tell of those patterns only by
    the criteria that have a peak. A head count of 0 stands for any head.
    """
    for at in range(minimums + keys):
        criterion = advanced(criteria, at * _FIELDS)
        is_telling = criterion[_HAS_PEAK] > 0 and (
            variables[HEADS] > 0 or not criterion[_READS_HEAD]
        )
        value = _value(criterion, variables) if is_telling or not at_peak else 0.0
        # A measure can be NULL where every group holds the rule, and not where fewer do.
        is_exception = value == -np.inf and variables[JOINT] == variables[GROUPS]
        if at_peak and (is_exception or not is_telling):
            if at >= minimums:
                break
            continue
        if at < minimums:
            if value < criterion[_LEAST]:
                return False
        elif value != floor[at - minimums]:
            return bool(value > floor[at - minimums])
    return True


@inner
def write_key(
    criteria: Pointer, minimums: int, keys: int, variables: Pointer, key: Pointer
) -> None:
    for at in range(keys):
        key[at] = _value(advanced(criteria, (minimums + at) * _FIELDS), variables)


@compiled
def keys_of(criteria: Array, minimums: int, variables: Array) -> Array:
    """The key of each row of variables, which is SCRATCH wide."""
    keys = np.empty((len(variables), len(criteria) - minimums))
    for at in range(len(keys)):
        write_key(
            pointer(criteria), minimums, keys.shape[1], pointer(variables[at]), pointer(keys[at])
        )
    return keys


@inner
def _is_below(one: Pointer, other: Pointer, keys: int) -> bool:
    for at in range(keys):
        if one[at] != other[at]:
            return bool(one[at] < other[at])
    return False


@inner
def sift_down(heap: Pointer, size: int, keys: int, first: int) -> None:
    """Restores a heap of keys whose root is the lowest, from one place down."""
    at = first
    while 2 * at + 1 < size:
        child = 2 * at + 1
        own, lower = advanced(heap, at * keys), advanced(heap, child * keys)
        if child + 1 < size and _is_below(advanced(lower, keys), lower, keys):
            child, lower = child + 1, advanced(lower, keys)
        if not _is_below(lower, own, keys):
            return
        for field in range(keys):
            own[field], lower[field] = lower[field], own[field]
        at = child
