"""The operations of `simd` for numba. LLVM splits a vector into the processor's registers."""
# mypy: ignore-errors

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .simd_numpy import LANES

_FLAGS = ir.VectorType(ir.IntType(1), LANES)
Emit = Callable[..., ir.Value]


class Vector(types.Type):
    def __init__(self, element: types.Float) -> None:
        self.element = element
        super().__init__(name=f"Vector({element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _spread(context: Any, builder: Any, value: ir.Value, given: Any, vector: Vector) -> ir.Value:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    scalar = context.cast(builder, value, given, vector.element)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


def _lanewise(emit: Emit) -> Emit:
    """Code for an operation whose first operand is a vector; scalar operands fill all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *p, signature.args[0]) for p in pairs))

    return generate


def _define_operator(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: a if isinstance(a, Vector) else None)
    generate = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b))
    for other in (Vector, types.Number):
        lower_builtin(operation, Vector, other)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    array, index = signature.args[:2]
    indices = cgutils.unpack_tuple(builder, values[1])
    indices = [context.cast(builder, *p, types.intp) for p in zip(indices, index, strict=True)]
    data = context.make_array(array)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, array, data, indices, wraparound=False)
    return builder.bitcast(pointer, context.get_value_type(Vector(array.dtype)).as_pointer())


def _call(builder: Any, name: str, *values: ir.Value) -> ir.Value:
    vector = values[0].type
    suffix = "f32" if isinstance(vector.element, ir.FloatType) else "f64"
    shape = ir.FunctionType(vector, [vector] * len(values))
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v16{suffix}")
    return builder.call(function, values)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    return Vector(array.dtype)(array, index), lambda *a: a[1].load(_address(*a), align=4)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(array, index, vector), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return _spread(context, builder, values[0], value, signature.return_type)

    return Vector(value)(value), generate


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), _lanewise(lambda ir, x, y: ir.select(ir.fcmp_ordered("<", x, y), x, y))


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), _lanewise(lambda ir, x, y: ir.select(ir.fcmp_ordered(">", x, y), x, y))


@intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), _lanewise(lambda builder, *values: _call(builder, "fmuladd", *values))


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return a(a), _lanewise(lambda builder, value: _call(builder, "fabs", value))


@intrinsic
def sum_of(_: Any, a: Any) -> Any:
    def emit(builder: Any, vector: ir.Value) -> ir.Value:
        while (half := vector.type.count // 2) > 0:
            kind = ir.VectorType(ir.IntType(32), half)
            halves = (kind(list(range(start, start + half))) for start in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, own) for own in halves))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return a.element(a), _lanewise(emit)


@intrinsic
def at_most(_: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, x: ir.Value, y: ir.Value) -> ir.Value:
        flags = builder.bitcast(builder.fcmp_ordered("<=", x, y), ir.IntType(LANES))
        return builder.zext(flags, ir.IntType(64))

    return types.int64(a, b), _lanewise(emit)


@intrinsic
def replace(_: Any, vector: Any, lanes: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        flags = builder.bitcast(builder.trunc(values[1], ir.IntType(LANES)), _FLAGS)
        return builder.select(flags, _spread(context, builder, values[2], other, vector), values[0])

    return vector(vector, types.int64, other), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, values: builder.ctpop(values[0])


@intrinsic
def first_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), generate
