"""Sixteen numbers that move through a Numba kernel together, as one LLVM vector.

LLVM does not vectorise short inner loops around indirect loads by itself. These types make it do so on any
processor: a vector wider than the registers is split. No operation mixes lanes, so what one lane computes
never depends on its neighbours.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
HALF = WIDTH // 2
SHORT = np.uint16
"""The upper half of a single-precision number, as `load_at` and `store_at` take it: its range, and eight bits."""
_CACHE_LINE = 64
_SHORT, _WORDS = types.uint16, ir.VectorType(ir.IntType(32), WIDTH)


def aligned_zeros(*shape: int, dtype: type = np.float32, width: int = WIDTH) -> np.ndarray:
    """Zeros of shape (*shape, width), placed so that no vector straddles two cache lines."""
    size = int(np.prod(shape)) * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(*shape, width)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


def _llvm_type(dtype: Any) -> ir.VectorType:
    return ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), WIDTH)


def _words(number: int) -> ir.Constant:
    return ir.Constant(_WORDS, [number] * WIDTH)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _llvm_type(lanes.dtype))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, width: int = WIDTH) -> Any:
    array_type, row_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    vectors = builder.bitcast(data, ir.VectorType(context.get_data_type(array_type.dtype), width).as_pointer())
    return builder.gep(vectors, [context.cast(builder, arguments[1], row_type, types.intp)])


def _as_vector(context: Any, builder: Any, value: Any, source: Any, dtype: Any) -> Any:
    target = _llvm_type(dtype)
    if isinstance(source, Lanes):
        if source.dtype == dtype:
            return value
        return builder.fpext(value, target) if dtype.bitwidth == 64 else builder.fptrunc(value, target)
    undefined = ir.Constant(target, ir.Undefined)
    first = builder.insert_element(undefined, context.cast(builder, value, source, dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, undefined, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))


def _widest(*operands: Any) -> Lanes:
    return max((each for each in operands if isinstance(each, Lanes)), key=lambda each: each.dtype.bitwidth)


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    dtype = signature.return_type.dtype
    return [_as_vector(context, builder, *pair, dtype) for pair in zip(arguments, signature.args, strict=True)]


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """Vector number `row` of a C-contiguous array whose last axis has WIDTH entries."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return Lanes(array.dtype)(array, row), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Write a vector, rounded to the array's precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _as_vector(context, builder, arguments[2], value, array.dtype)
        builder.store(vector, _pointer(context, builder, signature, arguments), align=4)

    return types.void(array, row, value), generate


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def _repeating_load(width: int, order: list[int]) -> Any:
    @intrinsic
    def repeated(typing: Any, array: Any, row: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _shuffled(
                builder, builder.load(_pointer(context, builder, signature, arguments, width), align=4), order
            )

        return Lanes(array.dtype)(array, row), generate

    return repeated


load_half = _repeating_load(HALF, [*range(HALF)] * 2)
"""A row of HALF entries, in both halves of a vector."""
load_pair = _repeating_load(2, [0] * HALF + [1] * HALF)
"""A row of two entries, each filling its half of a vector."""


@intrinsic
def store_half(typing: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _shuffled(builder, _as_vector(context, builder, arguments[2], value, array.dtype), [*range(HALF)])
        builder.store(vector, _pointer(context, builder, signature, arguments, HALF), align=4)

    return types.void(array, row, value), generate


@intrinsic
def from_half(typing: Any, numbers: Any) -> Any:
    """A tuple of HALF numbers, in both halves of a vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_llvm_type(numbers.dtype), ir.Undefined)
        for lane in range(HALF):
            vector = builder.insert_element(vector, builder.extract_value(arguments[0], lane), ir.IntType(32)(lane))
        return _shuffled(builder, vector, [*range(HALF)] * 2)

    return Lanes(numbers.dtype)(numbers), generate


def _pointer_at(context: Any, builder: Any, signature: Any, arguments: Any, width: int = WIDTH) -> Any:
    array_type, offset_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    first = builder.gep(data, [context.cast(builder, arguments[1], offset_type, types.intp)])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(array_type.dtype), width).as_pointer())


@intrinsic
def load_at(typing: Any, array: Any, offset: Any) -> Any:
    """WIDTH consecutive entries of a flat array. Bytes and SHORTs become single precision, and int32 double."""
    dtype = {types.uint8: types.float32, _SHORT: types.float32, types.int32: types.float64}.get(
        array.dtype, array.dtype
    )

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, target = builder.load(_pointer_at(context, builder, signature, arguments), align=1), _llvm_type(dtype)
        if array.dtype == _SHORT:
            return builder.bitcast(builder.shl(builder.zext(vector, _WORDS), _words(16)), target)
        if array.dtype == dtype:
            return vector
        return builder.sitofp(vector, target) if array.dtype.signed else builder.uitofp(vector, target)

    return Lanes(dtype)(array, offset), generate


@intrinsic
def store_at(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Rounded to the nearest number of the array's type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if array.dtype == _SHORT:
            bits = builder.bitcast(_as_vector(context, builder, arguments[2], value, types.float32), _WORDS)
            upper = builder.lshr(builder.add(bits, _words(2**15)), _words(16))
            vector = builder.trunc(upper, ir.VectorType(ir.IntType(16), WIDTH))
        elif array.dtype == types.int32:
            nearest = _call("llvm.rint")(context, builder, value(value), arguments[2:])
            # Out of range it gives some wrong number, which the caller must notice.
            vector = builder.fptosi(nearest, _WORDS)
        else:
            vector = _as_vector(context, builder, arguments[2], value, array.dtype)
        builder.store(vector, _pointer_at(context, builder, signature, arguments), align=1)

    return types.void(array, offset, value), generate


@intrinsic
def load_twice_at(typing: Any, array: Any, offset: Any) -> Any:
    """HALF consecutive entries of a flat array, each in two neighbouring lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(_pointer_at(context, builder, signature, arguments, HALF), align=1)
        return _shuffled(builder, vector, [lane // 2 for lane in range(WIDTH)])

    return Lanes(array.dtype)(array, offset), generate


@intrinsic
def add_pair_sums_at(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Add the sums of neighbouring lanes to HALF consecutive entries."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _as_vector(context, builder, arguments[2], value, array.dtype)
        sums = builder.fadd(*(_shuffled(builder, vector, [*range(first, WIDTH, 2)]) for first in (0, 1)))
        pointer = _pointer_at(context, builder, signature, arguments, HALF)
        builder.store(builder.fadd(builder.load(pointer, align=1), sums), pointer, align=1)

    return types.void(array, offset, value), generate


@intrinsic
def where_finite(typing: Any, test: Any, value: Any) -> Any:
    """`value` in the lanes where `test` is below infinity, and 0 in the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        infinity = ir.Constant(arguments[0].type, [np.inf] * WIDTH)
        zero = ir.Constant(arguments[1].type, None)
        return builder.select(builder.fcmp_ordered("<", arguments[0], infinity), arguments[1], zero)

    return value(test, value), generate


@intrinsic
def single(typing: Any, value: Any) -> Any:
    """Rounded to single precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _vectors(context, builder, signature, arguments)[0]

    return Lanes(types.float32)(value), generate


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """One number in every lane, at its own precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _vectors(context, builder, signature, arguments)[0]

    return Lanes(number)(number), generate


def _call(name: str) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        dtype = signature.return_type.dtype
        vector = _llvm_type(dtype)
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * len(arguments)), f"{name}.v{WIDTH}f{dtype.bitwidth}"
        )
        return builder.call(function, _vectors(context, builder, signature, arguments))

    return generate


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c."""
    return _widest(a, b, c)(a, b, c), _call("llvm.fmuladd")


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return _widest(a, b)(a, b), _call("llvm.minnum")


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _widest(a, b)(a, b), _call("llvm.maxnum")


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    return value(value), _call("llvm.sqrt")


def _define(python_operator: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*_vectors(context, builder, signature, arguments))

        return _widest(a, b)(a, b), generate

    @overload(python_operator)
    def select(a: Any, b: Any) -> Any:
        if isinstance(a, Lanes) or isinstance(b, Lanes):

            def implementation(a: Any, b: Any) -> Any:
                return apply(a, b)

            return implementation
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
