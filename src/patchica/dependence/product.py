"""The paper's product model (eq. 7): a link of the product of one curve for each descriptor."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from patchica.common.arrays import Array
from patchica.common.least_squares import least_squares

CURVE_KNOTS = 5
LINK_QUANTILES = np.array([0, 5, 10, 20, 35, 50, 65, 80, 90, 95, 100]) / 100

_PROBE = 1e-6  # the step of the differences that give PCHIP's slope in its knot values
_MIN_GAP = 1e-6  # between knots, where the data has no spread
_LOG_LIMIT = 25.0  # of each parameter, so that no exponential overflows
_MIN_POWER = 1e-3  # of the product, where the link is level: its knots must stay apart

# A fit ends once two steps in a row each gain less than this share of the squared error.
_TOLERANCE, _PATIENCE, _MAX_STEPS = 1e-4, 2, 100

# For the start. Absolute means come arbitrarily close to zero, and would swamp a fit of
# logarithms. And each curve's hats add up to 1, so the plain equations are singular.
_FLOOR_SHARE = 0.1  # of the statistic's mean
_START_RIDGE = 1e-3

_NEIGHBOUR_PARTS = 100  # A link's knot moves with the hundredth of the pairs to either side.


@dataclass(frozen=True)
class ProductModel:
    """Curves and link, all PCHIP and all stored as logarithms.

    The link can undo any factor or power of the product. So each curve peaks at 1, and the log link
    has a mean slope of 1 between its 5% and 95% knots: curves are in the statistic's own log units.
    """

    knots: Array  # (descriptors, 5), even over each descriptor's range
    log_curves: Array  # (descriptors, 5)
    link_knots: Array  # (11,) quantiles of the log product
    log_link: Array  # (11,) increasing

    def log_curve(self, index: int, values: Array) -> Array:
        return _pchip(self.knots[index], self.log_curves[index], values)

    def log_product(self, descriptors: Array) -> Array:
        return np.sum([self.log_curve(*column) for column in enumerate(descriptors.T)], axis=0)

    def link(self, log_product: Array) -> Array:
        return np.exp(_pchip(self.link_knots, self.log_link, log_product))

    def predict(self, descriptors: Array) -> Array:
        """The statistic for (pairs, descriptors). Past its end knots, a curve stays level."""
        return self.link(self.log_product(descriptors))


def fit_product(descriptors: Array, statistic: Array) -> ProductModel:
    """Least squares on the raw statistic, from a log-linear start."""
    low, high = descriptors.min(0), descriptors.max(0)
    knots = np.linspace(low, np.maximum(high, low + _MIN_GAP), CURVE_KNOTS, axis=1)
    start = _log_linear_start(knots, descriptors, statistic)
    lower = np.full(len(start), -_LOG_LIMIT)
    lower[knots.size + 1 :] = 0  # The link's rises.

    def linearize(parameters: Array, _: Array) -> tuple[Array, Array]:
        predicted, slopes = _predict_with_slopes(knots, descriptors, parameters[0])
        return (predicted - statistic)[None], slopes[None]

    (best,), _ = least_squares(
        linearize,
        start[None],
        (lower, _LOG_LIMIT),
        tolerance=_TOLERANCE,
        max_steps=_MAX_STEPS,
        patience=_PATIENCE,
    )
    log_curves, log_link = _unpack(knots, best)
    log_curves = log_curves - log_curves.max(1, keepdims=True)
    log_product = np.sum(list(map(_pchip, knots, log_curves, descriptors.T)), axis=0)
    link_knots, _ = _link_knots(log_product)
    power = max(np.ptp(log_link[1:-1]) / np.ptp(link_knots[1:-1]), _MIN_POWER)
    return ProductModel(knots, power * log_curves, power * link_knots, log_link)


def _unpack(knots: Array, parameters: Array) -> tuple[Array, Array]:
    """The parameters are the curves' values, the link's first value, and its ten rises."""
    return parameters[: knots.size].reshape(knots.shape), np.cumsum(parameters[knots.size :])


def _log_linear_start(knots: Array, descriptors: Array, statistic: Array) -> Array:
    hats = np.vstack(list(map(_hats, knots, descriptors.T)))
    target = np.log(statistic + _FLOOR_SHARE * statistic.mean())
    curves = np.linalg.solve(
        hats @ hats.T + _START_RIDGE * np.eye(len(hats)), hats @ (target - target.mean())
    )
    log_product = curves @ hats
    link = _link_knots(log_product)[0] + np.log(statistic.mean() / np.exp(log_product).mean())
    return np.concatenate([curves, np.diff(link, prepend=0)])


def _predict_with_slopes(
    knots: Array, descriptors: Array, parameters: Array
) -> tuple[Array, Array]:
    """Predictions (pairs,), and their derivatives (parameters, pairs)."""
    log_curves, log_link = _unpack(knots, parameters)
    curves = list(map(_pchip_with_slopes, knots, log_curves, descriptors.T))
    log_product = np.sum([values for values, _ in curves], axis=0)
    by_curves = np.vstack([slopes for _, slopes in curves])

    link_knots, neighbours = _link_knots(log_product)
    log_predicted, by_link = _pchip_with_slopes(link_knots, log_link, log_product)
    # The link's knots are quantiles, and move with the pairs around them. That carries the link
    # along, so only a pair's move against its two knots changes its prediction.
    knot_moves = np.stack([by_curves[:, near].mean(1) for near in neighbours], axis=1)
    by_curves -= knot_moves @ _hats(link_knots, log_product)
    by_curves *= PchipInterpolator(link_knots, log_link)(log_product, 1)
    by_rises = np.tri(len(log_link)).T @ by_link
    predicted = np.exp(log_predicted)
    return predicted, np.vstack([by_curves, by_rises]) * predicted


def _link_knots(log_product: Array) -> tuple[Array, list[Array]]:
    """The link's knots, and for each the indices of the pairs that lie nearest to it."""
    order = np.argsort(log_product)
    ranks = np.round(LINK_QUANTILES * (len(order) - 1)).astype(int)
    reach = np.minimum(len(order) // _NEIGHBOUR_PARTS, np.minimum(ranks, len(order) - 1 - ranks))
    neighbours = [order[rank - r : rank + r + 1] for rank, r in zip(ranks, reach, strict=True)]
    return log_product[order[ranks]] + _MIN_GAP * np.arange(len(ranks)), neighbours


def _pchip(knots: Array, values: Array, at: Array) -> Array:
    return PchipInterpolator(knots, values)(np.clip(at, knots[0], knots[-1]))


def _pchip_with_slopes(knots: Array, values: Array, at: Array) -> tuple[Array, Array]:
    """The curve (points,), and its derivatives in the knot values (knots, points)."""
    probes = values[:, None] + _PROBE * np.eye(len(values), len(values) + 1, 1)
    curves = _pchip(knots, probes, at).T
    return curves[0], (curves[1:] - curves[0]) / _PROBE


def _hats(knots: Array, at: Array) -> Array:
    """The weight of each knot in a linear interpolation: (knots, points)."""
    position = np.interp(at, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(position - np.arange(len(knots))[:, None]), 0)
