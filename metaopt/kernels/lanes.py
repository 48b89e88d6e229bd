"""Eight numbers handled as one, and words of 64 bits, for kernels.

Numba vectorises only long, plain loops. These few operations let a kernel say outright that
eight columns or bins move together; LLVM turns them into the processor's vector instructions.
Arithmetic and comparisons take lanes of one type, or lanes and a single number.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
WORD = 64


class Lanes(types.Type):
    """The Numba type of `LANES` values of `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` and the seven values after it. `index` is a tuple."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _address(context, builder, signature, values, LANES)
        return builder.load(pointer, align=1)

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, LANES), align=1)

    return types.void(array, index, Lanes(array.dtype)), emit


@intrinsic
def pick(_: Any, array: Any, index: Any, offsets: Any) -> Any:
    """The values that lie `offsets`, an array of eight, after `array[index]`."""
    result = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(context.get_value_type(result), None)
        start = _address(context, builder, signature, values, 1)
        start = builder.bitcast(start, vector.type.element.as_pointer())
        steps = context.make_array(offsets)(context, builder, values[2]).data
        for lane in map(cgutils.int32_t, range(LANES)):
            offset = builder.zext(builder.load(builder.gep(steps, [lane])), cgutils.intp_t)
            vector = builder.insert_element(
                vector, builder.load(builder.gep(start, [offset])), lane
            )
        return vector

    return result(array, index, offsets), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing `array[index]` into the cache, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _address(context, builder, signature, values, 1)
        # For reading, into every level of the cache, as data.
        arguments = [builder.bitcast(pointer, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, arguments)

    return types.void(array, index), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """One number in every lane."""
    return Lanes(number)(number), lambda context, builder, _, values: _spread(builder, values[0])


@intrinsic
def convert(_: Any, lanes: Any, kind: Any) -> Any:
    """Integer lanes as `np.float32` or `np.float64`."""
    result = Lanes(kind.instance_type)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(result))

    return result(lanes, kind), emit


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Lanes of `yes` where the condition holds, and otherwise of `no`, which may be a number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], values[1], _as_lanes(context, builder, values[2], no, yes))

    return yes(condition, yes, no), emit


@intrinsic
def larger(_: Any, new: Any, old: Any) -> Any:
    """The larger of each pair of floats. A NaN in `new` is passed over."""
    return old(old, old), lambda context, builder, _, values: _larger(builder, *values)


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """The largest of the floats."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        (most,) = values
        for step in (4, 2, 1):
            most = _larger(builder, _pick(builder, most, step.__xor__), most)
        return builder.extract_element(most, cgutils.int32_t(0))

    return lanes.dtype(lanes), emit


@intrinsic
def first(_: Any, condition: Any) -> Any:
    """The first lane in which a condition holds, or 64."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(WORD))
        return builder.cttz(bits, cgutils.false_bit)

    return types.int64(condition), emit


@intrinsic
def running_sum(_: Any, lanes: Any, before: Any) -> Any:
    """The cumulative sums of integers, carrying on from the last lane of `before`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sums = values[0]
        # Within each half first, since moves across the halves are slow.
        for source in (
            lambda i: i - 1 if i % 4 >= 1 else LANES,
            lambda i: i - 2 if i % 4 >= 2 else LANES,
            lambda i: 3 if i >= 4 else LANES,
        ):
            sums = builder.add(sums, _pick(builder, sums, source))
        return builder.add(sums, _pick(builder, values[1], lambda i: LANES - 1))

    return lanes(lanes, lanes), emit


def _byte_test(test: str, summary: str) -> Any:
    def function(_: Any, array: Any, index: Any, byte: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            block = builder.load(_address(context, builder, signature, values, WORD), align=1)
            holds = builder.icmp_unsigned(test, block, _spread(builder, values[2], WORD))
            return builder.bitcast(holds, ir.IntType(WORD))

        return types.int64(array, index, types.uint8), emit

    function.__doc__ = summary
    return intrinsic(function)


bytes_below = _byte_test("<", "A bit for each of the 64 bytes from `array[index]`: below `byte`?")
bytes_equal = _byte_test("==", "A bit for each of the 64 bytes from `array[index]`: equal `byte`?")


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """How many bits of a word are set."""
    return types.int64(word), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest bit that is set."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(word), emit


def _define(function: Callable[..., Any], on_integers: str, on_floats: str) -> None:
    compares = on_integers in ("<", "<=", "==")

    @type_callable(function)
    def typing(_: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            if not isinstance(left, Lanes) or not (
                isinstance(right, types.Number) or right == left
            ):
                return None
            return Lanes(types.boolean) if compares else left

        return result

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, other = signature.args
        operands = values[0], _as_lanes(context, builder, values[1], other, kind)
        floats = isinstance(kind.dtype, types.Float)
        if compares:
            return (builder.fcmp_ordered if floats else builder.icmp_signed)(on_floats, *operands)
        return getattr(builder, on_floats if floats else on_integers)(*operands)


for _operation in (
    (operator.add, "add", "fadd"),
    (operator.iadd, "add", "fadd"),
    (operator.sub, "sub", "fsub"),
    (operator.mul, "mul", "fmul"),
    (operator.truediv, "sdiv", "fdiv"),
    (operator.lt, "<", "<"),
    (operator.le, "<=", "<="),
    (operator.eq, "==", "=="),
):
    _define(*_operation)


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    kind, index_kinds = signature.args[:2]
    index = [
        context.cast(builder, value, index_kind, types.intp)
        for value, index_kind in zip(
            cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True
        )
    ]
    array = context.make_array(kind)(context, builder, values[0])
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, vector.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, wanted: Lanes) -> Any:
    if kind == wanted:
        return value
    return _spread(builder, context.cast(builder, value, kind, wanted.dtype))


def _spread(builder: Any, number: Any, width: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(number.type, width), None)
    return _pick(builder, builder.insert_element(empty, number, cgutils.int32_t(0)), lambda i: 0)


def _pick(builder: Any, vector: Any, source: Callable[[int], int]) -> Any:
    """A vector whose lane `i` is lane `source(i)` of `vector`, or zero if that is past its end."""
    width = vector.type.count
    picks = ir.Constant(ir.VectorType(cgutils.int32_t, width), [source(i) for i in range(width)])
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), picks)


def _larger(builder: Any, new: Any, old: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", new, old), new, old)
