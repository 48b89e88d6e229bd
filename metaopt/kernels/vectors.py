"""Floats side by side, as many as a kernel asks for, held in registers.

A sum over many columns for a few dozen rows is several times faster with its running totals in
registers than in an array, and needs more than one register to keep the processor busy. LLVM maps
a vector to whatever the processor has. In arithmetic, a plain number stands for itself in every
lane. Offsets count the elements of C-contiguous arrays, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)

# An operation maps argument types to a signature and the code for it. Widths must be constants.
_operation = intrinsic(prefer_literal=True)


class Vector(types.Type):
    """The Numba type of `width` floats."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _repeated(builder: Any, value: Any, width: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, width), None)
    first = builder.insert_element(blank, value, _INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT32, width), None))


def _lanewise(emit: Callable[..., Any], *kinds: Any, result: Any = None) -> Any:
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value
            if kind == vector
            else _repeated(builder, context.cast(builder, value, kind, vector.dtype), vector.width)
            for kind, value in zip(kinds, values, strict=True)
        ]
        return emit(builder, *operands)

    return (result or vector)(*kinds), code


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_operation
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """`width` elements from `offset` on."""
    kind = Vector(array.dtype, width.literal_value)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        pointer = builder.bitcast(address, context.get_value_type(kind).as_pointer())
        return builder.load(pointer, align=1)

    return kind(array, types.intp, width), code


@_operation
def broadcast(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """The element at `offset` in `width` lanes."""
    kind = Vector(array.dtype, width.literal_value)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = builder.load(_address(context, builder, array, *values[:2]))
        return _repeated(builder, element, kind.width)

    return kind(array, types.intp, width), code


@_operation
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector from `offset` on."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return types.void(array, types.intp, Vector(array.dtype, vector.width)), code


@_operation
def look_up(_: Any, table: Any, codes: Any, offset: Any, width: Any) -> Any:
    """The entries of `table` at the `width` codes from `offset` on."""
    kind = Vector(table.dtype, width.literal_value)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, codes, *values[1:3])
        vector = ir.Constant(context.get_value_type(kind), None)
        for lane in map(_INT32, range(kind.width)):
            place = builder.load(builder.gep(first, [lane]))
            entry = builder.load(_address(context, builder, table, values[0], place))
            vector = builder.insert_element(vector, entry, lane)
        return vector

    return kind(table, codes, types.intp, width), code


@_operation
def repeat(_: Any, value: Any, width: Any) -> Any:
    """One float in `width` lanes."""
    kind = Vector(value, width.literal_value)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeated(builder, values[0], kind.width)

    return kind(value, width), code


@_operation
def as_float64(_: Any, vector: Any) -> Any:
    """A vector of float32, widened."""
    wide, result = ir.VectorType(ir.DoubleType(), vector.width), Vector(types.float64, vector.width)
    return _lanewise(lambda builder, a: builder.fpext(a, wide), vector, result=result)


@_operation
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where there is one."""

    def emit(builder: Any, *operands: Any) -> Any:
        kind = operands[0].type
        name = f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}"
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind] * 3), name
        )
        return builder.call(fused, operands)

    return _lanewise(emit, a, b, c)


@_operation
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The lesser in each lane."""
    return _lanewise(_lesser, a, b)


@_operation
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The greater in each lane."""
    return _lanewise(_greater, a, b)


@_operation
def lowest(_: Any, vector: Any) -> Any:
    """The least of the lanes, whose number must be a power of two."""

    def emit(builder: Any, least: Any) -> Any:
        while half := least.type.count // 2:
            kind = ir.VectorType(_INT32, half)
            halves = [ir.Constant(kind, list(range(start, start + half))) for start in (0, half)]
            least = _lesser(builder, *(builder.shuffle_vector(least, least, h) for h in halves))
        return builder.extract_element(least, _INT32(0))

    return _lanewise(emit, vector, result=vector.dtype)


@_operation
def at_most(_: Any, a: Any, b: Any) -> Any:
    """An integer with bit i set if `a <= b` in lane i."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", x, y), ir.IntType(x.type.count))
        return builder.zext(bits, _INT64)

    return _lanewise(emit, a, b, result=types.int64)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @_operation
    def operate(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y), a, b)

    def compiled(a: Any, b: Any) -> Any:
        return operate(a, b)

    @overload(symbol)
    def on_vectors(a: Any, b: Any) -> Any:
        return compiled if isinstance(a, Vector) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
