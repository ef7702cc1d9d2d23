"""Vectors of 16 floats, so that hot loops do not depend on the auto-vectoriser.

A set of lanes is an integer whose low 16 bits are flags. `+`, `-` and `*` round as scalars do.
`simd_numpy` says what each operation does, and `simd_llvm` compiles it.
"""

from typing import Any

import numba

from . import simd_llvm, simd_numpy

_chosen: Any = simd_numpy if numba.config.DISABLE_JIT else simd_llvm
LANES = simd_numpy.LANES
load, store, splat, replace = _chosen.load, _chosen.store, _chosen.splat, _chosen.replace
smaller, larger, fused = _chosen.smaller, _chosen.larger, _chosen.fused
at_most, count_bits, first_bit = _chosen.at_most, _chosen.count_bits, _chosen.first_bit
absolute, sum_of = _chosen.absolute, _chosen.sum_of
