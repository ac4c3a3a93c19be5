"""Ways to improve the axes. Each yields its iterates, and the caller says when to stop."""

from collections.abc import Iterable, Iterator

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.ica.geometry import (
    HierarchicalPoint,
    RotationPoint,
    limited,
    nearest_rotation,
    preconditioner,
)
from patchica.ica.objectives import Independence, Objective, SomePoint

# The data behind these values is not on record, beyond what their comments say.

# L-BFGS remembers as many steps as fit in so many values, within these bounds. On image patches, a
# long memory saves a third of the passes to a gradient of 1e-5.
_HISTORY_VALUES = 2_000_000
_MIN_HISTORY, _MAX_HISTORY = 7, 40
_MAX_TRIALS = 6  # of the line search, each of which costs a pass
_MAX_OVERSHOOT = 0.9  # the rising slope after a step, as a share of the falling one before it
_MIN_SHORTENING = 0.1  # the least share of a step that the next trial keeps

_MOMENTUM = 0.7  # the share of a step that carries over to the next
_HEBBIAN_RATE = 0.5  # as a share of Newton's step
_MIN_STABILITY = 0.01  # bounds the rate of a neuron whose output is nearly Gaussian
_STEPS_PER_CURVATURE = 10  # Measuring the curvature costs a pass of its own.


def fixed_point(white: Blocks, rotation: Array, objective: Independence) -> Iterator[RotationPoint]:
    """Symmetric FastICA (Hyvärinen 1999). The first iterate is the start."""
    while True:
        point = objective.measure(white, rotation)
        yield point
        rotation = fixed_point_step(point)


def fixed_point_step(point: RotationPoint) -> Array:
    """w ← E x g(y) − E g'(y) w for all rows at once, then the nearest rotation."""
    return nearest_rotation(point.products @ point.axes - point.mean_slope[:, None] * point.axes)


def hebbian(white: Blocks, rotation: Array, objective: Independence) -> Iterator[RotationPoint]:
    """The hierarchical non-linear Hebbian network (Hyvärinen and Oja 1996), a step for each epoch.

    A neuron moves by its input times g of its output. It learns the sign of that rule, Hebbian or
    anti-Hebbian, from its own output, and its rate too. The first iterate is the start.
    """
    velocity = np.zeros_like(rotation)
    while True:
        measured = objective.measure(white, rotation)
        point = HierarchicalPoint(rotation, measured.products, measured.mean_slope, measured.signs)
        yield point
        rates = _HEBBIAN_RATE / np.maximum(np.abs(point.stability), _MIN_STABILITY)
        # E x g(y), less the parts along the neuron itself and along the earlier ones.
        change = -(rates * point.signs)[:, None] * np.triu(point.products, 1) @ rotation
        velocity = _MOMENTUM * velocity + change
        # Gram-Schmidt is where the feedback from earlier neurons to later ones comes to rest.
        axes, lengths = np.linalg.qr((rotation + velocity).T)
        rotation = (axes * np.sign(np.diag(lengths))).T
        velocity = np.triu(velocity @ rotation.T, 1) @ rotation


def lbfgs(
    white: Blocks, axes: Array, objective: Objective[SomePoint], curvature: Array | None = None
) -> Iterator[SomePoint]:
    """L-BFGS, preconditioned by `curvature` or else by the ideal one.

    The first iterate is the start.
    """
    history = _History(axes.size)
    point = objective.measure(white, axes)
    while True:
        yield point
        signs, gradient = point.signs, point.own_gradient
        scale = point.ideal_curvature if curvature is None else preconditioner(point, curvature)
        step = limited(-history.inverse_hessian_times(gradient, scale))
        # The search compares slopes, not values: slopes come free with the pass, and stay
        # accurate in float32 where differences of values are lost in rounding.
        slope_before = float(np.vdot(gradient, step))
        for attempt in range(1, _MAX_TRIALS + 1):
            arrival = objective.measure(white, objective.moved(point.axes, step))
            change = arrival.gradient(signs) - gradient
            slope_after = slope_before + float(np.vdot(change, step))
            is_acceptable = slope_after <= -_MAX_OVERSHOOT * slope_before
            if is_acceptable or slope_before >= 0 or attempt == _MAX_TRIALS:
                break
            # To where the slope would be zero, if it changed linearly.
            share = max(_MIN_SHORTENING, slope_before / (slope_before - slope_after))
            step, slope_before = share * step, share * slope_before
        if slope_after > slope_before:
            history.add(step, change)
        if (arrival.signs != signs).any():
            history.clear()  # With other signs, the objective is another.
        point = arrival


class _History:
    """L-BFGS's last steps, and the changes of gradient that they made.

    They only aim later steps, so float32 will do. The newest takes the row of the oldest.
    """

    def __init__(self, size: int) -> None:
        length = min(max(_HISTORY_VALUES // size, _MIN_HISTORY), _MAX_HISTORY)
        self._steps, self._changes = np.empty((2, length, size), np.float32)
        self._products = np.zeros((length, length))  # of each step with its own and later changes
        self._count = 0

    def clear(self) -> None:
        self._count = 0

    def add(self, step: Array, change: Array) -> None:
        row = self._count % len(self._steps)
        self._count += 1
        self._steps[row], self._changes[row] = step.ravel(), change.ravel()
        self._products[row] = 0
        self._products[: self._count, row] = self._steps[: self._count] @ self._changes[row]
        self._products[row, row] = np.vdot(step, change)

    def inverse_hessian_times(self, gradient: Array, curvature: Array) -> Array:
        """Each of the recursion's two loops is a triangular system (Byrd, Nocedal and Schnabel)."""
        if not self._count:
            return gradient / curvature
        steps, changes = self._steps[: self._count], self._changes[: self._count]
        products = self._products[: self._count, : self._count]
        newest = (self._count - 1) % len(self._steps)
        scales = (1 / np.broadcast_to(curvature, gradient.shape)).astype(np.float32).ravel()
        scales *= products[newest, newest] / (np.square(changes[newest], dtype=float) @ scales)

        direction = gradient.astype(np.float32).ravel()
        first = np.linalg.solve(products, steps @ direction)
        direction = scales * (direction - first.astype(np.float32) @ changes)
        second = np.linalg.solve(products.T, products.diagonal() * first - changes @ direction)
        direction += second.astype(np.float32) @ steps
        return direction.reshape(gradient.shape).astype(np.float64)


def momentum(
    batches: Iterable[tuple[Blocks, float]], axes: Array, objective: Objective[SomePoint]
) -> Iterator[tuple[Array, Array]]:
    """Heavy-ball steps, each on a batch of rows and at the rate that comes with it.

    The noise of fresh batches carries the axes over the shallow optima that the nearly
    interchangeable features of images make, so it ends lower than descent on all rows does.
    Yields the axes with the running estimate of the curvature.
    """
    velocity = np.zeros_like(axes)
    curvature = None
    for taken, (batch, rate) in enumerate(batches):
        point = objective.measure(batch, axes)
        if taken % _STEPS_PER_CURVATURE == 0:
            measured = objective.curvature(batch, point)
            curvature = measured if curvature is None else (curvature + measured) / 2
        assert curvature is not None
        newton = point.own_gradient / preconditioner(point, curvature)
        velocity = limited(_MOMENTUM * velocity - rate * newton)
        axes = objective.moved(axes, velocity)
        yield axes, curvature
