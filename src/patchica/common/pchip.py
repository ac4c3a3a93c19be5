"""PCHIP curves, as SciPy's `PchipInterpolator` draws them, with derivatives in their knot values.

A curve is linear in its coefficients: its values at the knots, and then its slopes there. So a fit
can work out once how the points lie between the knots, which SciPy does anew for each curve.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from patchica.common.arrays import Array

_PROBE = 1e-6  # the step of the differences that give the slopes' derivatives


def coefficients(knots: Array, values: Array) -> Array:
    """(..., 2m), for values (..., m) at two or more knots, by Fritsch and Butland's rule."""
    widths = np.diff(knots)
    secants = np.diff(values) / widths
    if secants.shape[-1] == 1:
        return np.concatenate([values, secants, secants], axis=-1)
    before, after = secants[..., :-1], secants[..., 1:]
    near, far = widths[..., :-1], widths[..., 1:]
    # A weighted harmonic mean of the secants to either side, and level where they disagree.
    divisors = (2 * far + near) * after + (far + 2 * near) * before
    agree = before * after > 0
    inner = 3 * (near + far) * before * after * agree / np.where(agree, divisors, 1)

    own, other = secants[..., [0, -1]], secants[..., [1, -2]]
    share = widths[..., [0, -1]] / (widths[..., [0, -1]] + widths[..., [1, -2]])
    # At an end it is a parabola's, as far as that keeps the curve monotonic.
    parabola = own + share * (own - other)
    ends = np.clip(parabola, np.minimum(3 * own, 0), np.maximum(3 * own, 0))
    return np.concatenate([values, ends[..., :1], inner, ends[..., 1:]], axis=-1)


def coefficients_and_derivatives(knots: Array, values: Array) -> tuple[Array, Array]:
    """The `coefficients`, and their derivatives (..., m, 2m) in each value."""
    count = values.shape[-1]
    probes = values[..., None, :] + _PROBE * np.eye(count + 1, count, -1)
    probed = coefficients(knots[..., None, :], probes)
    return probed[..., 0, :], (probed[..., 1:, :] - probed[..., :1, :]) / _PROBE


@dataclass(frozen=True)
class Places:
    """Where n points lie between m knots. Those past the ends count as at the ends."""

    knots: int  # m
    left: Array  # (n,), the index of the knot before each
    share: Array  # (n,), of the way to the next
    width: Array  # (n,), from that knot to the next

    @classmethod
    def of(cls, knots: Array, points: Array) -> Self:
        left = (
            (points >= knots[1:-1, None]).sum(0, np.int8).astype(np.intp)
        )  # quicker than a search
        width = np.diff(knots).astype(points.dtype).take(left)
        share = np.clip((points - knots.astype(points.dtype).take(left)) / width, 0, 1)
        return cls(len(knots), left, share, width)

    def curve(self, coefficients: Array) -> Array:
        return np.sum([coefficients[rows] * weight for rows, weight in self._cubic_terms()], axis=0)

    def cubic_weights(self) -> Array:
        """(2m, n): the `curve` is its coefficients times these."""
        return self._matrix(2 * self.knots, self._cubic_terms())

    def linear_weights(self) -> Array:
        """(m, n): the same for straight lines between the knot values."""
        return self._matrix(self.knots, [(self.left, 1 - self.share), (self.left + 1, self.share)])

    def slope(self, coefficients: Array) -> Array:
        """The curve's derivative at the points."""
        values, slopes = coefficients.astype(self.share.dtype).reshape(2, -1)
        t, rest = self.share, 1 - self.share
        secant = np.diff(values)[self.left] / self.width
        at_knots = rest * (1 - 3 * t) * slopes[self.left] + t * (3 * t - 2) * slopes[self.left + 1]
        return 6 * t * rest * secant + at_knots

    def _cubic_terms(self) -> list[tuple[Array, Array]]:
        """Hermite's four polynomials, each with the indices of the coefficients that it weighs."""
        t, rest = self.share, 1 - self.share
        rising, bulge = t * t * (3 - 2 * t), self.width * t * rest
        left, slope = self.left, self.left + self.knots
        return [
            (left, 1 - rising),
            (left + 1, rising),
            (slope, bulge * rest),
            (slope + 1, -bulge * t),
        ]

    def _matrix(self, height: int, terms: list[tuple[Array, Array]]) -> Array:
        count = len(self.left)
        matrix, columns = np.zeros(height * count, self.share.dtype), np.arange(count)
        for rows, weight in terms:
            matrix[rows * count + columns] = weight
        return matrix.reshape(height, count)


def integral(knots: Array, values: Array, low: float, high: float) -> float:
    """Between two points within the knots. Simpson's rule is exact on each cubic piece."""
    edges = np.clip(knots, low, high)
    ends, middles = pchip(knots, values, edges), pchip(knots, values, (edges[:-1] + edges[1:]) / 2)
    return float(np.diff(edges) @ (ends[:-1] + 4 * middles + ends[1:]) / 6)


def pchip(knots: Array, values: Array, at: Array) -> Array:
    """Past its end knots, the curve stays level."""
    return (
        Places.of(knots, np.ravel(at).astype(float))
        .curve(coefficients(knots, values))
        .reshape(np.shape(at))
    )
