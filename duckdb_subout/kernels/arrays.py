"""`np.empty` and `np.zeros` for kernels, with a type that must be given.

numba compiles several functions for each type and rank of its own, which would be a tenth of the
time that the first query takes after installing.
"""

# mypy: ignore-errors

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

_ALIGNMENT = 64  # a cache line


def _allocation(shape: Any, dtype: Any, is_zeroed: bool) -> Any:
    is_tuple = isinstance(shape, types.BaseTuple)
    kind = types.Array(dtype.dtype, len(shape) if is_tuple else 1, "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        given = (
            zip(cgutils.unpack_tuple(builder, values[0]), shape, strict=True)
            if is_tuple
            else [(values[0], shape)]
        )
        sizes = [context.cast(builder, value, own, types.intp) for value, own in given]
        item = context.get_data_type(kind.dtype)
        strides = [context.get_constant(types.intp, context.get_abi_sizeof(item))]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(strides[0], size))
        memory = context.nrt.meminfo_alloc_aligned(builder, strides[0], _ALIGNMENT)
        data, array = (
            context.nrt.meminfo_data(builder, memory),
            context.make_array(kind)(context, builder),
        )
        if is_zeroed:
            cgutils.memset(builder, data, strides[0], 0)
        data = builder.bitcast(data, item.as_pointer())
        populate_array(array, data, sizes, strides[1:], strides[-1], memory)
        return array._getvalue()

    return kind(shape, dtype), generate


@intrinsic
def _empty(_: Any, shape: Any, dtype: Any) -> Any:
    return _allocation(shape, dtype, False)


@intrinsic
def _zeros(_: Any, shape: Any, dtype: Any) -> Any:
    return _allocation(shape, dtype, True)


empty: Any = np.empty if numba.config.DISABLE_JIT else _empty
zeros: Any = np.zeros if numba.config.DISABLE_JIT else _zeros
