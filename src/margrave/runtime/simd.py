"""Explicit vector arithmetic for compiled functions.

A `Lanes` value holds `LANE_BYTES` of float32 or float64 and has the usual operators, with scalars
broadcast. It spans eight registers, so one expression keeps every pipeline full. Code that holds
several at once works on *parts*, which span a quarter of the processor's registers: all of a
vector, or half. LLVM lowers both to whatever instructions the processor has.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from margrave.runtime.arrays import Precision

# Numba passes an intrinsic's first argument itself, which its type hints do not know.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


def _registers() -> tuple[int, int]:
    """How many vector registers there are, and the bytes in each."""
    features = config.CPU_FEATURES  # type: ignore[attr-defined]
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    if "+avx512f" in features:
        return 32, 64
    return 32 if "+neon" in features else 16, 32 if "+avx" in features else 16


_REGISTERS, _REGISTER_BYTES = _registers()
LANE_BYTES, _PART_BYTES = 8 * _REGISTER_BYTES, _REGISTERS // 4 * _REGISTER_BYTES
SQUARE = 8


def padded(count: int, dtype: Precision) -> int:
    """`count`, rounded up to whole vectors."""
    return count + -count % (LANE_BYTES // np.dtype(dtype).itemsize)


class Lanes(types.Type):
    def __init__(self, dtype: Any, size: int = LANE_BYTES) -> None:
        self.dtype, self.count = dtype, size * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype}, {self.count})")


def _lanes_like(like: Any) -> Lanes:
    return like if isinstance(like, Lanes) else Lanes(like.dtype)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if given == lanes:
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _lanewise(emit: Callable[..., Any], *given: Any) -> Any:
    """The signature and code of an operation on vectors and scalars, given how to emit it."""
    lanes = next(kind for kind in given if isinstance(kind, Lanes))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pairs = zip(values, given, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, lanes) for pair in pairs))

    return lanes(*given), generate


def _define_operator(instruction: str, *spellings: Any) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])

    apply = intrinsic(lambda _, a, b: _lanewise(emit, a, b))

    def choose(a: Any, b: Any) -> Any:
        def on_lanes(a: Any, b: Any) -> Any:
            return apply(a, b)

        return on_lanes if isinstance(a, Lanes) or isinstance(b, Lanes) else None

    for spelling in spellings:
        overload(spelling, jit_options={"forceinline": True})(choose)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c on scalars, rounded as it would be in a lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        product = builder.fmul(values[0], values[1], flags=["contract"])
        return builder.fadd(product, values[2], flags=["contract"])

    return a(a, a, a), generate


def _address(context: Any, builder: Any, kind: Any, values: Any, vector: Any) -> Any:
    start = context.make_array(kind)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(start, [values[1]]), vector.as_pointer())


def _loading(array: Any, lanes: Lanes) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(_address(context, builder, array, values, vector), align=4)

    return lanes(array, types.intp), generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector at `offset` elements from the start of a contiguous array."""
    return _loading(array, Lanes(array.dtype))


@intrinsic
def load_part(_: Any, array: Any, offset: Any) -> Any:
    """The part at `offset`."""
    return _loading(array, Lanes(array.dtype, _PART_BYTES))


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """The reverse of `load` or `load_part`."""
    if lanes.dtype != array.dtype:
        return None

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values, values[2].type)
        builder.store(values[2], address, align=4)

    return types.none(array, types.intp, lanes), generate


@intrinsic
def transpose(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy the `SQUARE`-sided block at offset `start` of a matrix, transposed, to `place`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        vector = ir.VectorType(context.get_value_type(source.dtype), SQUARE)

        def lines(kind: Any, array: Any, offset: Any) -> Iterator[Any]:
            width = builder.extract_value(
                context.make_array(kind)(context, builder, array).shape, 1
            )
            for _ in range(SQUARE):
                yield _address(context, builder, kind, (array, offset), vector)
                offset = builder.add(offset, width)

        rows = [builder.load(line, align=4) for line in lines(source, *values[:2])]
        for step in 1, 2, 4:  # swap one bit of the row's number with that bit of the column's
            low = [i ^ (step + SQUARE) if i & step else i for i in range(SQUARE)]
            masks = [
                ir.VectorType(ir.IntType(32), SQUARE)([i + up for i in low]) for up in (0, step)
            ]
            rows = [
                builder.shuffle_vector(rows[i & ~step], rows[i | step], masks[bool(i & step)])
                for i in range(SQUARE)
            ]
        for row, line in zip(rows, lines(target, *values[2:]), strict=True):
            builder.store(row, line, align=4)

    return types.none(source, types.intp, target, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the cache. It need not exist."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values, ir.IntType(8))
        arguments = [address, *map(ir.IntType(32), (0, 3, 1))]  # to read, to keep, as data
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments
        )

    return types.none(array, types.intp), generate


@intrinsic
def accumulate(_: Any, totals: Any, offset: Any, lanes: Any) -> Any:
    """Add a vector of either precision to float64 `totals`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        wide = ir.VectorType(ir.DoubleType(), lanes.count)
        address = _address(context, builder, totals, values, wide)
        addend = values[2] if values[2].type == wide else builder.fpext(values[2], wide)
        builder.store(builder.fadd(builder.load(address, align=8), addend), address, align=8)

    return types.none(totals, types.intp, lanes), generate


@intrinsic
def splat(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, of a vector like `like`, or like one loaded from it."""
    lanes = _lanes_like(like)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[1], value, lanes)

    return lanes(like, value), generate


@intrinsic
def lane_count(_: Any, like: Any) -> Any:
    """The lanes in a vector like `like`: a constant to the compiler."""
    count = _lanes_like(like).count
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2, ... in a vector like `like`."""
    lanes = _lanes_like(like)
    numbers = [float(number) for number in range(lanes.count)]
    return lanes(like), lambda context, *_: context.get_value_type(lanes)(numbers)


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a > b else otherwise`, lane by lane."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _lanewise(emit, a, b, then, otherwise)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The greater of each pair of lanes; `b` where either is NaN."""
    return _lanewise(lambda ir, a, b: ir.select(ir.fcmp_ordered(">", a, b), a, b), a, b)


def _reduction(operation: str, lanes: Lanes, *start: float) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        element = values[0].type.element
        arguments = [*map(element, start), *values]
        kind = ir.FunctionType(element, [argument.type for argument in arguments])
        name = f"llvm.vector.reduce.{operation}.v{lanes.count}f{lanes.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, arguments, fastmath=["nnan", "nsz", "reassoc"])

    return lanes.dtype(lanes), generate


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """The greatest lane. None may be NaN."""
    return _reduction("fmax", lanes)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    return _reduction("fadd", lanes, 0.0)


@intrinsic
def exp2(_: Any, lanes: Any) -> Any:
    """2 to the power of each lane, correct to about the last bit, for powers up to 126.

    NaN and very low powers give a tiny normal number, as denormals are slow to multiply.
    """
    bits = lanes.dtype.bitwidth
    degree, mantissa, lowest = (5, 23, -60.0) if bits == 32 else (11, 52, -200.0)
    # Interpolating (2^x - 1) / x at Chebyshev nodes is nearly optimal, and keeps 2^0 exact.
    nodes = np.cos(np.pi * (np.arange(4 * degree) + 0.5) / (4 * degree)) / 2
    slopes = np.expm1(nodes * np.log(2)) / nodes
    series = [*np.polyfit(nodes, slopes, degree - 1, w=np.abs(nodes) / 2**nodes), 1.0]

    def emit(builder: Any, power: Any) -> Any:
        def constant(value: float, kind: Any = power.type) -> Any:
            return kind([kind.element(value)] * kind.count)

        integers = ir.VectorType(ir.IntType(bits), lanes.count)
        floor, rounder = constant(lowest), constant(1.5 * 2.0**mantissa)
        power = builder.select(builder.fcmp_ordered(">", power, floor), power, floor)
        whole = builder.fadd(power, rounder)  # leaves the nearest integer in the lowest bits
        fraction = builder.fsub(power, builder.fsub(whole, rounder))
        value = constant(float(series[0]))
        for term in series[1:]:
            product = builder.fmul(value, fraction, flags=["contract"])
            value = builder.fadd(product, constant(float(term)), flags=["contract"])
        exponent = builder.shl(builder.bitcast(whole, integers), constant(mantissa, integers))
        return builder.bitcast(builder.add(builder.bitcast(value, integers), exponent), power.type)

    return _lanewise(emit, lanes)
