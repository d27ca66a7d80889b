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
        kind = context.get_value_type(signature.return_type)
        first = builder.insert_element(kind(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))

    return Vector(scalar)(scalar), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return a(a, a, a), lambda context, builder, signature, abc: _call(builder, "fmuladd", abc)


@intrinsic
def least_positive(_: Any, a: Any, b: Any) -> Any:
    """Lane by lane, the smaller float32, with every negative number counted as too large."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = [builder.bitcast(vector, _BITS) for vector in arguments]
        return builder.bitcast(_call(builder, "umin", bits), arguments[0].type)

    return a(a, a), emit


@intrinsic
def negative_lanes(_: Any, vector: Any) -> Any:
    """Four bytes, whose bits tell which of the float32 lanes 0-7, ..., 24-31 are negative."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], _BITS)
        eight = ir.VectorType(ir.IntType(32), 8)
        masks = []
        for first in range(0, LANES, 8):
            part = builder.shuffle_vector(bits, bits, eight(list(range(first, first + 8))))
            mask = builder.bitcast(builder.icmp_signed("<", part, eight(None)), ir.IntType(8))
            masks.append(builder.zext(mask, context.get_value_type(types.intp)))
        return context.make_tuple(builder, signature.return_type, masks)

    return types.UniTuple(types.intp, LANES // 8)(vector), emit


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
