"""Fixed-width vectors for numba kernels.

LLVM's own vectoriser cannot turn comparisons into bit masks, which the pair counter lives on. These
few operations emit generic LLVM vector code, which LLVM lowers to AVX2, AVX-512 or NEON as the
machine allows. A vector of float32 has 32 lanes and a vector of float64 has 4.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
COLUMNS = 4
CLOSE = 16
# The order in which AVX2 narrows four registers to one, so that it needs no shuffle afterwards.
LANE_OF_BIT = tuple(
    8 * part + 4 * half + i for half in (0, 1) for part in range(4) for i in range(4)
)
_WIDTH = {types.float32: LANES, types.float64: COLUMNS}
_BITS = ir.VectorType(ir.IntType(32), LANES)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, _WIDTH[vector.dtype]))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _spread(builder: Any, scalar: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


def _call(builder: Any, name: str, arguments: Any) -> Any:
    kind = arguments[0].type
    element = {"float": "f32", "double": "f64"}.get(str(kind.element), str(kind.element))
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(kind, [kind] * len(arguments)),
        f"llvm.{name}.v{kind.count}{element}",
    )
    return builder.call(function, arguments)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a flat index of a C-contiguous array. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return Vector(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at a flat index of a C-contiguous array. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, Vector(array.dtype)), emit


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """The vector with one value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0], context.get_value_type(signature.return_type))

    return Vector(scalar)(scalar), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return a(a, a, a), lambda context, builder, signature, abc: _call(builder, "fmuladd", abc)


def _to_bytes(context: Any, builder: Any, words: Any) -> Any:
    """Narrow 32 int32 to int8 with saturation, in the order of LANE_OF_BIT."""
    if "+avx2" not in context.codegen().magic_tuple()[2]:
        words = _call(builder, "smax", [words, _BITS([-128] * LANES)])
        words = _call(builder, "smin", [words, _BITS([127] * LANES)])
        narrow = builder.trunc(words, ir.VectorType(ir.IntType(8), LANES))
        return builder.shuffle_vector(narrow, narrow, _BITS(list(LANE_OF_BIT)))

    # LLVM lowers the generic form with three needless shuffles, which double its cost.
    def pack(name: str, a: Any, b: Any) -> Any:
        result = ir.VectorType(ir.IntType(a.type.element.width // 2), 2 * a.type.count)
        kind = ir.FunctionType(result, [a.type, a.type])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.avx2.{name}")
        return builder.call(function, [a, b])

    eight = ir.VectorType(ir.IntType(32), 8)
    a, b, c, d = (
        builder.shuffle_vector(words, words, eight(list(range(first, first + 8))))
        for first in range(0, LANES, 8)
    )
    return pack("packsswb", pack("packssdw", a, b), pack("packssdw", c, d))


@intrinsic
def compare_bits(_: Any, vector: Any, limit: Any) -> Any:
    """Compare each float32 lane's bit pattern, as an integer, with an int32 limit.

    Returns a mask whose bit i is set if lane LANE_OF_BIT[i] is below the limit, and whether any
    lane is from 0 to CLOSE - 1 above it. Narrowing to bytes makes each one step.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], _BITS)
        excess = _to_bytes(
            context, builder, builder.sub(bits, _spread(builder, arguments[1], _BITS))
        )
        narrow = excess.type
        word = ir.IntType(LANES)
        below = builder.bitcast(builder.icmp_signed("<", excess, narrow(None)), word)
        close = builder.bitcast(builder.icmp_unsigned("<", excess, narrow([CLOSE] * LANES)), word)
        results = [builder.zext(below, ir.IntType(64)), builder.icmp_unsigned("!=", close, word(0))]
        return context.make_tuple(builder, signature.return_type, results)

    return types.Tuple([types.int64, types.boolean])(vector, types.int32), emit


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """The number of set bits."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def unlikely(_: Any, condition: Any) -> Any:
    """The condition, marked as rare, so that the code it guards stays out of the hot loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit = ir.IntType(1)
        kind = ir.FunctionType(bit, [bit, bit])
        expect = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
        return builder.call(expect, [arguments[0], bit(0)])

    return types.boolean(types.boolean), emit


def _define(python_operator: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, ab: getattr(builder, instruction)(*ab)

    @overload(python_operator)
    def _(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if isinstance(a, Vector) and a == b else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
