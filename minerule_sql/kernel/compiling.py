"""How the kernel's loops are compiled, and kept on disk for the next process.

A function that Python calls is `@compiled`. One that only compiled code calls is `@inner`. In a
tight loop, counting references to arrays can cost more than the work. `@borrowing` is `@inner`
without that, for a function that allocates nothing, and `@fused` also merges it into its caller.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])
ONE = np.uint64(1)
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # a key times this has well-mixed high bits
index = np.uint64  # Numba checks a signed index for being negative, which slows tight loops
wide: Callable[[Any], Any] = np.int64  # so that a function is not compiled again for 32 bits
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
).hexdigest()


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba would look only at the function's own file, and miss a change to one that it calls.
        self._cache_file._source_stamp = _SOURCES

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler, which takes longer than most statements."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def compiled(function: F) -> F:
    """Without the GIL, so that threads run it side by side; kept on disk where that is allowed."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        dispatcher._cache = _KernelCache(function)
    return cast(F, dispatcher)


def borrowing(function: F) -> F:
    """An inner function that allocates nothing, and so need not count references to its arrays."""
    return cast(F, numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))


def inner(function: F) -> F:
    """For a function that only compiled ones call, which needs no way in from Python."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def fused(function: F) -> F:
    """As `borrowing`, and LLVM merges it into its caller, so its arguments cost nothing."""
    return cast(
        F, numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)
    )
