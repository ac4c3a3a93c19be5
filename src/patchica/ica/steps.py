"""Ways to improve a rotation. Each yields its iterates, and the caller says when to stop."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.ica.contrasts import Contrast
from patchica.ica.geometry import (
    HierarchicalPoint,
    Point,
    limited,
    measure,
    nearest_orthonormal,
    pair_curvature,
    preconditioner,
    turned,
)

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

# The momentum steps have found independent sources once all components exceed both of these.
_SOURCE_STABILITY = 0.05  # a third of a Laplacian's, and more than a mixture of many has
_INDEPENDENT_CURVATURE = 0.4  # the least share of the ideal one, as a batch's noise leaves it


def fixed_point(white: Blocks, rotation: Array, contrast: Contrast) -> Iterator[Point]:
    """Symmetric FastICA (Hyvärinen 1999). The first iterate is the start."""
    while True:
        point = measure(white, rotation, contrast)
        yield point
        # w ← E x g(y) − E g'(y) w for all rows at once, then the nearest rotation.
        rotation = nearest_orthonormal(point.products - np.diag(point.mean_slope)) @ rotation


def hebbian(
    white: Blocks, rotation: Array, contrast: Contrast, fixed_signs: Array | None = None
) -> Iterator[Point]:
    """The hierarchical non-linear Hebbian network (Hyvärinen and Oja 1996), a step for each epoch.

    A neuron moves by its input times g of its output. It learns the sign of that rule, Hebbian or
    anti-Hebbian, from its own output, and its rate too. The first iterate is the start.
    """
    velocity = np.zeros_like(rotation)
    while True:
        measured = measure(white, rotation, contrast)
        point = HierarchicalPoint(rotation, measured.products, measured.mean_slope)
        yield point
        signs = point.signs if fixed_signs is None else fixed_signs
        rates = _HEBBIAN_RATE / np.maximum(np.abs(point.stability), _MIN_STABILITY)
        # E x g(y), less the parts along the neuron itself and along the earlier ones.
        change = -(rates * signs)[:, None] * np.triu(point.products, 1) @ rotation
        velocity = _MOMENTUM * velocity + change
        # Gram-Schmidt is where the feedback from earlier neurons to later ones comes to rest.
        axes, lengths = np.linalg.qr((rotation + velocity).T)
        rotation = (axes * np.sign(np.diag(lengths))).T
        velocity = np.triu(velocity @ rotation.T, 1) @ rotation


def lbfgs(
    white: Blocks,
    rotation: Array,
    contrast: Contrast,
    curvature: Array | None = None,
    fixed_signs: Array | None = None,
) -> Iterator[Point]:
    """L-BFGS on rotations, preconditioned by `curvature` or else by the ideal one.

    The first iterate is the start.
    """
    memory = int(np.clip(_HISTORY_VALUES // rotation.size, _MIN_HISTORY, _MAX_HISTORY))
    history: deque[tuple[Array, Array]] = deque(maxlen=memory)
    point = measure(white, rotation, contrast)
    while True:
        yield point
        signs = point.signs if fixed_signs is None else fixed_signs
        gradient = point.gradient(signs)
        scale = point.ideal_curvature if curvature is None else preconditioner(point, curvature)
        step = limited(-_inverse_hessian_times(gradient, scale, history))
        # The search compares slopes, not values: slopes come free with the pass, and stay
        # accurate in float32 where differences of values are lost in rounding.
        for attempt in range(1, _MAX_TRIALS + 1):
            arrival = measure(white, turned(point.rotation, step), contrast)
            slope_before = (gradient * step).sum()
            slope_after = (arrival.gradient(signs) * step).sum()
            is_acceptable = slope_after <= -_MAX_OVERSHOOT * slope_before
            if is_acceptable or slope_before >= 0 or attempt == _MAX_TRIALS:
                break
            # To where the slope would be zero, if it changed linearly.
            step = step * max(_MIN_SHORTENING, slope_before / (slope_before - slope_after))
        if slope_after > slope_before:
            history.append((step, arrival.gradient(signs) - gradient))
        if fixed_signs is None and (arrival.signs != signs).any():
            history.clear()  # With other signs, the objective is another.
        point = arrival


def _inverse_hessian_times(
    gradient: Array, curvature: Array, history: deque[tuple[Array, Array]]
) -> Array:
    """The two-loop recursion over pairs of a step and the change of gradient that it made."""
    direction = gradient.copy()
    weights = []
    for step, change in reversed(history):
        weights.append(np.vdot(step, direction) / np.vdot(step, change))
        direction -= weights[-1] * change
    direction /= curvature
    if history:
        step, change = history[-1]
        direction *= np.vdot(step, change) / np.vdot(change, change / curvature)
    for (step, change), weight in zip(history, reversed(weights), strict=True):
        direction += (weight - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction


def momentum(
    batches: Iterable[tuple[Blocks, float]], rotation: Array, contrast: Contrast
) -> Iterator[tuple[Array, Array]]:
    """Heavy-ball steps, each on a batch of rows and at the rate that comes with it.

    The noise of fresh batches carries the rotation over the shallow optima that the nearly
    interchangeable features of images make, so it ends lower than descent on all rows does.
    Yields each rotation with the running estimate of its pair curvature. Independent sources
    have no such optima, so it ends once they are found.
    """
    velocity = np.zeros_like(rotation)
    curvature = None
    for taken, (batch, rate) in enumerate(batches):
        point = measure(batch, rotation, contrast)
        if taken % _STEPS_PER_CURVATURE == 0:
            measured = pair_curvature(batch, point, contrast)
            if _has_independent_sources(point, measured):
                return
            curvature = measured if curvature is None else (curvature + measured) / 2
        assert curvature is not None
        newton = point.gradient(point.signs) / preconditioner(point, curvature)
        velocity = limited(_MOMENTUM * velocity - rate * newton)
        rotation = turned(rotation, velocity)
        yield rotation, curvature


def _has_independent_sources(point: Point, curvature: Array) -> bool:
    shares = curvature / point.ideal_curvature
    np.fill_diagonal(shares, 1)
    clear = np.abs(point.stability).min() > _SOURCE_STABILITY
    return bool(clear and shares.min() > _INDEPENDENT_CURVATURE)
