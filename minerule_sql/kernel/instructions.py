"""Machine instructions that Numba has no word for. LLVM picks the best that the processor has.

Only compiled functions can call these.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Pointer = Any
VECTOR_WORDS, VECTOR_BYTES = 8, 64
_BYTE, _INDEX, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, VECTOR_WORDS)
instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


@instruction
def bit_count(_typing: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@instruction
def lowest_bit(_typing: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@instruction
def pointer(_typing: Any, array: Any) -> Any:
    """A contiguous array's first element. Unlike the array, it is free to index and to pass."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@instruction
def advanced(_typing: Any, start: Any, elements: Any) -> Any:
    """The pointer so many elements further on."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return start(start, types.int64), generate


@instruction
def take_ticket(_typing: Any, counter: Any) -> Any:
    """Gives a number and adds one to it, so that no two threads get the same."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", arguments[0], _WORD(1), "monotonic")

    return types.int64(counter), generate


@instruction
def prefetch(_typing: Any, place: Any) -> Any:
    """Starts bringing memory into the cache. Any address is harmless."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), *[_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(arguments[0], _BYTE.as_pointer())
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.none(place), generate


@instruction
def copy_32_bytes(_typing: Any, target: Any, source: Any) -> Any:
    """For a short value, copying a fixed length is far quicker than copying its own."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        to, of = (builder.bitcast(a, ir.VectorType(_BYTE, 32).as_pointer()) for a in arguments)
        builder.store(builder.load(of, align=1), to, align=1)

    return types.none(target, source), generate


@instruction
def vector_count(_typing: Any, one: Any, other: Any, shifts: Any, words: Any) -> Any:
    """Sums bit_count(one[i] & other[i]) << shifts[i], over a multiple of VECTOR_WORDS words.

    LLVM's own vector loop starts to pay only at 32 words, and most bitmaps are shorter.
    """

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        def call(name: str, result: Any, vector: Any) -> Any:
            kind, name = ir.FunctionType(result, [_VECTOR]), f"llvm.{name}.v{VECTOR_WORDS}i64"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, name), [vector]
            )

        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        steps = _WORD(0), arguments[3], _WORD(VECTOR_WORDS)
        with cgutils.for_range_slice(builder, *steps) as (word, _):
            left, right, shift = (
                builder.load(builder.bitcast(builder.gep(a, [word]), _VECTOR.as_pointer()), align=8)
                for a in arguments[:3]
            )
            counts = builder.shl(call("ctpop", _VECTOR, builder.and_(left, right)), shift)
            builder.store(builder.add(builder.load(total), counts), total)
        return call("vector.reduce.add", _WORD, builder.load(total))

    return types.int64(one, other, shifts, types.int64), generate


@instruction
def recast(_typing: Any, start: Any, kind: Any) -> Any:
    """The same memory, as elements of a NumPy type."""
    result = types.CPointer(kind.instance_type)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(start, kind), generate


@instruction
def count_less(_typing: Any, one: Any, other: Any, size: Any) -> Any:
    """How often one[i] < other[i], over a multiple of VECTOR_BYTES unsigned bytes."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_BYTE, VECTOR_BYTES).as_pointer()
        total = cgutils.alloca_once_value(builder, _WORD(0))
        with cgutils.for_range_slice(builder, _WORD(0), arguments[2], _WORD(VECTOR_BYTES)) as (
            at,
            _,
        ):
            left, right = (
                builder.load(builder.bitcast(builder.gep(a, [at]), kind), align=1)
                for a in arguments[:2]
            )
            bits = builder.bitcast(builder.icmp_unsigned("<", left, right), _WORD)
            builder.store(builder.add(builder.load(total), builder.ctpop(bits)), total)
        return builder.load(total)

    return types.int64(one, other, types.int64), generate
