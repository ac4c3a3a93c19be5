"""A compiled tanh. NumPy's would take a quarter of a pass."""

import numpy as np

from patchica.common.arrays import Array
from patchica.common.jit import kernel

# tanh x = x P(x²) / Q(x²) within 2e-8 up to ±9, where it is 1 in float32: a minimax fit.
_SATURATION = np.float32(9)
_ONE = np.float32(1)  # A plain 1 would make the arithmetic float64.
_P1, _P2, _P3, _P4 = map(np.float32, [0.133803078, 0.00349474665, 2.05958877e-05, 1.33377788e-08])
_Q1, _Q2, _Q3, _Q4 = map(np.float32, [0.467136252, 0.0258737476, 0.000328428526, 7.76934561e-07])


def tanh_and_slope_sums(y: Array) -> tuple[Array, Array]:
    """tanh y, and the column sums of its derivative, for float32 responses (rows, k)."""
    g = np.empty(y.shape, np.float32)
    _tanh(y.ravel(), g.ravel())
    return g, len(y) - np.einsum("ij,ij->j", g, g)


@kernel
def _tanh(values: Array, results: Array) -> None:
    for index in range(len(values)):
        x = min(max(values[index], -_SATURATION), _SATURATION)
        u = x * x
        numerator = _ONE + u * (_P1 + u * (_P2 + u * (_P3 + u * _P4)))
        denominator = _ONE + u * (_Q1 + u * (_Q2 + u * (_Q3 + u * _Q4)))
        results[index] = x * numerator / denominator
