"""Levenberg-Marquardt for many small problems at once.

SciPy's `least_squares` solves one problem a call, and factorises the whole Jacobian at each step.
Here a thousand Gabor fits share each NumPy call, and a tall Jacobian costs one product.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array

Linearization = Callable[[Array, Array], tuple[Array, Array]]
"""From parameters (b, p) and the problems' indices (b,) to residuals (b, m) and their derivatives
(b, p, m)."""

# The damping is a share of the mean curvature. The data behind these values is not on record.
_FIRST_DAMPING = 1e-2
_MIN_DAMPING = 1e-9  # keeps the equations solvable where a parameter has no effect
_MAX_DAMPING = 1e6  # Steps are then too short to gain anything, so the problem is done.
_AFTER_GAIN, _AFTER_LOSS = 1 / 3, 4  # the factors by which a step changes the damping
_MIN_CURVATURE = 1e-30  # for a problem whose derivatives are all zero

# With many parameters, the Hessian costs most of a step.
_MANY_PARAMETERS = 100
_TERMS_PER_PARAMETER = 12


def least_squares(
    linearize: Linearization,
    start: Array,
    bounds: tuple[Array | float, Array | float] = (-np.inf, np.inf),
    *,
    tolerance: float,
    max_steps: int,
    patience: int = 1,
    ridge: float = 0,
) -> tuple[Array, Array]:
    """Minimise each problem's sum of squares, from `start` of shape (problems, parameters).

    `ridge` times the parameters' own squares counts too. They should be of like scale, as all are
    damped alike. A problem is done when `patience` good steps in a row each gain less than the
    share `tolerance` of its cost, or when no step gains at all. Returns the parameters and costs.
    """
    lower, upper = bounds
    best = np.clip(start, lower, upper)
    active = np.arange(len(best))
    terms = _Terms(best, *linearize(best, active), ridge)
    cost, gradient, hessian = terms.cost(), terms.gradient(), terms.hessian()
    identity = np.eye(best.shape[1])
    damping = np.full(len(best), _FIRST_DAMPING)
    small_gains = np.zeros(len(best), int)

    for _ in range(max_steps):
        current, slope = best[active], gradient[active]
        # A parameter that presses against its bound takes no part in the step.
        free = ~(((current <= lower) & (slope > 0)) | ((current >= upper) & (slope < 0)))
        system = hessian[active] * (free[:, :, None] & free[:, None, :])
        mean_curvature = np.einsum("bii->b", hessian[active]) / len(identity) + _MIN_CURVATURE
        system += (damping[active] * mean_curvature)[:, None, None] * identity
        step = np.linalg.solve(system, (slope * free)[..., None])[..., 0]
        trial = np.clip(current - step, lower, upper)

        terms = _Terms(trial, *linearize(trial, active), ridge)
        new_cost = terms.cost()
        better = new_cost < cost[active]
        moved = active[better]
        small = new_cost[better] > (1 - tolerance) * cost[moved]
        small_gains[moved] = np.where(small, small_gains[moved] + 1, 0)
        best[moved], cost[moved] = trial[better], new_cost[better]
        if better.any():
            gradient[moved], hessian[moved] = terms.gradient()[better], terms.hessian()[better]
        factors = np.where(better, _AFTER_GAIN, _AFTER_LOSS)
        damping[active] = np.maximum(damping[active] * factors, _MIN_DAMPING)
        active = active[(small_gains[active] < patience) & (damping[active] < _MAX_DAMPING)]
        if not len(active):
            break
    return best, cost


class _Terms(NamedTuple):
    """The cost and half its derivatives, for residuals r (b, m) and their Jacobian J (b, p, m)."""

    parameters: Array
    residuals: Array
    jacobian: Array
    ridge: float

    def cost(self) -> Array:
        squares = np.square(self.residuals).sum(1, dtype=np.float64)
        return squares + self.ridge * np.vecdot(self.parameters, self.parameters)

    def gradient(self) -> Array:
        return (self.jacobian @ self.residuals[..., None])[..., 0] + self.ridge * self.parameters

    def hessian(self) -> Array:
        """Gauss and Newton's J Jᵀ. It only aims the steps, so a sample of its terms will do."""
        count, terms = self.jacobian.shape[1:]
        some = self.jacobian
        if count >= _MANY_PARAMETERS:
            some = some[..., :: max(1, terms // (_TERMS_PER_PARAMETER * count))].copy()
        return terms / some.shape[2] * (some @ some.mT) + self.ridge * np.eye(count)
