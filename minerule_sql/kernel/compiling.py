"""How the loops are compiled, and the two machine instructions that they need."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

Array = np.ndarray[Any, Any]
F = TypeVar("F", bound=Callable[..., Any])
ONE = np.uint64(1)
index = np.uint64  # Numba checks a signed index for being negative, which slows tight loops
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: F) -> F:
    """Without the GIL, so that threads run it side by side; kept on disk where that is allowed."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(F, numba.njit(**_OPTIONS)(function))


def inner(function: F) -> F:
    """For a function that only compiled ones call, which needs no way in from Python."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def _bit_count(_context: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


def _lowest_bit(_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return numba.int64(numba.uint64), generate


if TYPE_CHECKING:

    def bit_count(word: Any) -> int: ...
    def lowest_bit(word: Any) -> int: ...
else:
    bit_count = intrinsic(_bit_count)
    lowest_bit = intrinsic(_lowest_bit)
