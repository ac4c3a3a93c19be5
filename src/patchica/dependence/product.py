"""The paper's product model (eq. 7): a link of the product of one curve for each descriptor."""

from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array
from patchica.common.least_squares import least_squares
from patchica.common.pchip import Places, coefficients, coefficients_and_derivatives, pchip

CURVE_KNOTS = 5
LINK_QUANTILES = np.array([0, 5, 10, 20, 35, 50, 65, 80, 90, 95, 100]) / 100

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
        return pchip(self.knots[index], self.log_curves[index], values)

    def log_product(self, descriptors: Array) -> Array:
        return np.sum([self.log_curve(*column) for column in enumerate(descriptors.T)], axis=0)

    def link(self, log_product: Array) -> Array:
        return np.exp(pchip(self.link_knots, self.log_link, log_product))

    def predict(self, descriptors: Array) -> Array:
        """The statistic for (pairs, descriptors). Past its end knots, a curve stays level."""
        return self.link(self.log_product(descriptors))


def fit_product(descriptors: Array, statistic: Array) -> ProductModel:
    """Least squares on the raw statistic, from a log-linear start."""
    low, high = descriptors.min(0), descriptors.max(0)
    knots = np.linspace(low, np.maximum(high, low + _MIN_GAP), CURVE_KNOTS, axis=1)
    places = list(map(Places.of, knots, descriptors.T))
    weights = np.array([each.cubic_weights() for each in places], np.float32)
    start = _log_linear_start(np.vstack([each.linear_weights() for each in places]), statistic)
    target = _single(statistic)
    lower = np.full(len(start), -_LOG_LIMIT)
    lower[knots.size + 1 :] = 0  # The link's rises.

    def linearize(parameters: Array, _: Array) -> tuple[Array, Array]:
        predicted, slopes = _predict_with_slopes(knots, weights, parameters[0])
        return (predicted - target)[None], slopes[None]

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
    log_product = np.sum(list(map(Places.curve, places, coefficients(knots, log_curves))), axis=0)
    link_knots, _ = _link_knots(log_product)
    power = max(np.ptp(log_link[1:-1]) / np.ptp(link_knots[1:-1]), _MIN_POWER)
    return ProductModel(knots, power * log_curves, power * link_knots, log_link)


def _unpack(knots: Array, parameters: Array) -> tuple[Array, Array]:
    """The parameters are the curves' values, the link's first value, and its ten rises."""
    return parameters[: knots.size].reshape(knots.shape), np.cumsum(parameters[knots.size :])


def _log_linear_start(hats: Array, statistic: Array) -> Array:
    """`hats` has the weight of each curve's each knot in a linear interpolation."""
    target = np.log(statistic + _FLOOR_SHARE * statistic.mean())
    curves = np.linalg.solve(
        hats @ hats.T + _START_RIDGE * np.eye(len(hats)), hats @ (target - target.mean())
    )
    log_product = curves @ hats
    link = _link_knots(log_product)[0] + np.log(statistic.mean() / np.exp(log_product).mean())
    return np.concatenate([curves, np.diff(link, prepend=0)])


def _predict_with_slopes(knots: Array, weights: Array, parameters: Array) -> tuple[Array, Array]:
    """Predictions (pairs,), and their derivatives (parameters, pairs), both in float32.

    `weights` has each descriptor's `cubic_weights`.
    """
    log_curves, log_link = _unpack(knots, parameters)
    curves, by_values = coefficients_and_derivatives(knots, log_curves)
    log_product = _single(curves.ravel()) @ weights.reshape(curves.size, -1)
    slopes = np.empty((len(parameters), len(log_product)), np.float32)
    by_curves, by_rises = slopes[: knots.size], slopes[knots.size :]
    np.matmul(_single(by_values), weights, out=by_curves.reshape(*knots.shape, -1))

    link_knots, neighbours = _link_knots(log_product)
    on_link = Places.of(link_knots, log_product)
    link, by_link = coefficients_and_derivatives(link_knots, log_link)
    link_weights = on_link.cubic_weights()
    predicted = np.exp(_single(link) @ link_weights)
    np.matmul(_single(np.tri(len(log_link)).T @ by_link), link_weights, out=by_rises)
    by_rises *= predicted
    # The link's knots are quantiles, and move with the pairs around them. That carries the link
    # along, so only a pair's move against its two knots changes its prediction.
    knot_moves = np.stack(
        [by_curves.take(near, 1).sum(1) / len(near) for near in neighbours], axis=1
    )
    by_curves -= knot_moves @ on_link.linear_weights()
    by_curves *= on_link.slope(link) * predicted
    return predicted, slopes


def _single(array: Array) -> Array:
    return array.astype(np.float32)


def _link_knots(log_product: Array) -> tuple[Array, list[Array]]:
    """The link's knots, and for each the indices of the pairs that lie nearest to it."""
    order = np.argsort(log_product)
    ranks = np.round(LINK_QUANTILES * (len(order) - 1)).astype(int)
    reach = np.minimum(len(order) // _NEIGHBOUR_PARTS, np.minimum(ranks, len(order) - 1 - ranks))
    neighbours = [order[rank - r : rank + r + 1] for rank, r in zip(ranks, reach, strict=True)]
    return log_product[order[ranks]] + _MIN_GAP * np.arange(len(ranks)), neighbours
