"""How the variance of photon noise grows with the brightness."""

from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array
from patchica.denoising.squares import ROUNDING, Squares, quiet_squares

_BINS = 12  # of brightness, in each of two ways
_LEAST_IN_BIN = 5
_NARROWEST_BIN = 0.5  # deviations of the noise. Narrower ones would sort squares by their noise.
_TIE = 1e-6  # of the values' spread. Rounding must not sort the means that equal an edge.
_MISFIT = 0.05  # the relative error of a bin's variance at best. Detail in its squares adds more.
_OUTLYING = 2  # errors above the line, at which a bin has half its weight
_REWEIGHTINGS = 20
_SIGNIFICANT = 4  # standard errors of the slope


class Line(NamedTuple):
    slope: float
    center: float  # a brightness
    variance: float  # at the centre

    def deviation(self, brightness: float) -> float:
        return max(self.variance + self.slope * (brightness - self.center), 0) ** 0.5


class _Bins(NamedTuple):
    means: Array
    variances: Array
    errors: Array  # of the variances, relative

    def losses(self, expected: Array) -> Array:
        """Detail can only add to a variance. So a bin above the line has Cauchy's mild loss."""
        distances = self._distances(expected)
        return np.where(distances > 0, np.log1p(distances**2), distances**2)

    def weights(self, expected: Array) -> Array:
        """Those of a least-squares step on these losses."""
        excess = np.maximum(self._distances(expected), 0)
        return 1 / ((1 + excess**2) * (self.errors * expected) ** 2)

    def _distances(self, expected: Array) -> Array:
        return np.log(self.variances / expected) / (_OUTLYING * self.errors)

    def floored(self, expected: Array) -> Array:
        """A line that dips towards zero must not give its last bins all the weight."""
        return np.maximum(expected, self.variances.min() / 2)


def variance_line(squares: Squares) -> Line | None:
    """None if its slope may be zero."""
    bins = _binned(squares)
    if len(bins.means) < 2:
        return None
    expected = _best_through_two(bins)
    for _ in range(_REWEIGHTINGS):
        weights = bins.weights(expected)
        center, variance = np.average([bins.means, bins.variances], 1, weights)
        distances = bins.means - center
        spread = weights @ distances**2
        slope = weights @ (distances * bins.variances) / spread
        expected = bins.floored(variance + slope * distances)
    if slope**2 * spread < _SIGNIFICANT**2:
        return None
    return Line(float(slope), float(center), float(variance))


def _best_through_two(bins: _Bins) -> Array:
    """The variances on that line through two bins which fits the others best."""
    means, variances = bins.means, bins.variances
    first, second = (index[:, None] for index in np.triu_indices(len(means), 1))
    slopes = (variances[second] - variances[first]) / (means[second] - means[first])
    lines = bins.floored(variances[first] + slopes * (means - means[first]))
    return lines[bins.losses(lines).sum(1).argmin()]


def _binned(squares: Squares) -> _Bins:
    """Bins of equal counts resolve a dark background, and of equal widths what is bright on it."""
    means, detail, grain = squares.means, squares.detail, squares.grain
    shares = np.arange(1, _BINS) / _BINS
    wanted = np.union1d(np.quantile(means, shares), means.min() + shares * np.ptp(means))
    narrowest = _NARROWEST_BIN * np.sqrt(grain[quiet_squares(detail, grain)].mean())
    edges = [means.min()]
    for edge in wanted:
        if edge > edges[-1] + narrowest:
            edges.append(edge)
    numbers, rows = np.digitize(means + _TIE, edges), []
    for number in np.flatnonzero(np.bincount(numbers) >= _LEAST_IN_BIN):
        members = np.flatnonzero(numbers == number)
        quiet = members[quiet_squares(detail[members], grain[members])]
        if (variance := grain[quiet].mean()) > ROUNDING:
            excess = np.log(max(detail[quiet].mean() / variance, 1))
            error = np.hypot(np.sqrt(2 / squares.high[quiet].size), _MISFIT * (1 + 2 * excess))
            rows.append((means[quiet].mean(), variance, error))
    return _Bins(*np.reshape(rows, (-1, 3)).T)
