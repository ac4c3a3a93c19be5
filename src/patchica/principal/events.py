"""Arlt and Brause's image events: sources that are present or absent (section 2).

Every single contrast is blind to such a source at some probability: tanh near 0.227 and 0.773,
kurtosis near 0.211 and 0.789, skew at 0.5. Skew and kurtosis together never are.

The data behind the thresholds is not on record. Tests on planted events and photographs check them.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import entr

from patchica.blocks.arithmetic import as_float64, column_sums, project
from patchica.common.arrays import Array
from patchica.ica.geometry import nearest_orthonormal, nearest_rotation

# The search for directions with much skew or kurtosis.
_MIN_SEARCH_ROWS = 8192  # The search runs on a subset of the rows.
_SEARCH_ROWS_PER_COMPONENT = 100
_WEAKEST_CONTRAST = 1 / 12  # of any two-valued source: the one at probability 0.5
_MAX_STEPS = 300
# It ends sooner, after so many steps in which not even this share of a further source has emerged.
_PATIENCE = 15
_MIN_PROGRESS = 0.1

# The refinement of those directions.
_MAX_ROUNDS = 30  # for splits that keep changing
_ROUNDS_FOR_ALL = 3  # Only the splits that are narrow enough by then go on.
_MIN_COUNT = 10  # samples of each value. Fewer cannot be told from outliers.
_SAME_SOURCE = 0.9  # Two sources that correlate more are one that was found twice.

# A source's spread about each of its two values, as a share of their distance; a uniform source
# has 0.29. Between the two bounds, the spread must be what the pixels' noise explains: the
# brightness of a photograph may well have two modes, but not two values.
_SHARP_SPREAD, _BLURRED_SPREAD = 0.08, 0.26
_NOISE_MARGIN = 1.5  # the factor by which the spread may exceed that of the noise
_BAND = 0.125  # of the two values' distance, to either side of a place where samples are counted
_GAUSSIAN_LIMIT = 14  # χ² with two degrees of freedom passes this once in a thousand


class _Clusters(NamedTuple):
    """The mean and the variance of each source's low samples, and of its high ones."""

    low: Array
    high: Array
    low_variance: Array
    high_variance: Array

    @property
    def distance(self) -> Array:
        return self.high - self.low

    @property
    def spread(self) -> Array:
        return np.sqrt(np.maximum(self.low_variance, self.high_variance))


def find_events(white: Array, noise: Array, rng: np.random.Generator) -> tuple[Array, int]:
    """The two-valued sources in white data, whose columns hold at most the variances `noise`.

    Returns
    -------
    high : (rows, sources), true where a source has the higher of its values
    steps : how many the search took
    """
    rows, k = white.shape
    count = min(rows, max(_MIN_SEARCH_ROWS, _SEARCH_ROWS_PER_COMPONENT * k))
    subset = white[rng.choice(rows, count, replace=False)].astype(np.float64)
    filters = np.zeros((0, k))
    steps = 0
    # Events mostly lie among the leading principal axes, so the search starts from the axes. It
    # goes on in the directions that are left for as long as it finds more.
    start = np.eye(k)
    while len(start):
        rotation, taken = _search((subset @ start.T).astype(np.float32))
        found, high = _refine(subset, np.vstack([filters, rotation @ start]), noise)
        steps += taken
        if len(found) <= len(filters):
            break
        filters = found
        start = _principal_rest(rotation_towards(subset, high))
    if not len(filters):
        return np.zeros((rows, 0), bool), steps
    _, high = _refine(white.astype(np.float64, copy=False), filters, noise)
    return high, steps


def _principal_rest(rotation: Array) -> Array:
    """Orthonormal rows that complete a rotation, sorted like the principal axes."""
    rest = null_space(rotation)
    # With each principal axis weighted by its place, the eigenvectors come in that order.
    places = np.arange(len(rest))
    return (rest @ np.linalg.eigh((rest.T * places) @ rest).eigenvectors).T


def rotation_towards(white: Array, high: Array) -> Array:
    """The orthonormal filters (sources, k) whose responses are nearest to the sources."""
    return nearest_orthonormal(as_float64(_standardized(high).T.astype(white.dtype) @ white))


def _search(white: Array) -> tuple[Array, int]:
    """A fixed-point iteration, until no further source emerges.

    Its contrast is skew²/12 + kurtosis²/48, the expansion of negentropy in cumulants.
    """
    rotation = np.eye(white.shape[1])
    best, best_step = 0.0, 0
    for step in range(1, _MAX_STEPS + 1):
        y = project(rotation, white)
        squares = y * y
        skew, kurtosis = column_sums(squares * y) / len(y), column_sums(squares**2) / len(y) - 3
        # Six times the contrast's gradient, and then the part of it that a Gaussian would give.
        gradient = (squares * (3 * skew + kurtosis * y)).T @ white / len(y)
        rotation = nearest_rotation(gradient - 3 * kurtosis[:, None] * rotation)
        # A component counts as a whole source once it has the contrast that any event has.
        emerged = np.minimum((skew**2 / 12 + kurtosis**2 / 48) / _WEAKEST_CONTRAST, 1).sum()
        if emerged > best + _MIN_PROGRESS:
            best, best_step = emerged, step
        elif step - best_step >= _PATIENCE:
            break
    return rotation, step


def _refine(white: Array, filters: Array, noise: Array) -> tuple[Array, Array]:
    """The filters that lead to two-valued sources, refined, and where each source is high.

    Thresholds on the responses alternate with least-squares filters for the thresholded sources.
    Those need not be orthogonal, which the true ones are not under noise, nor in a finite sample,
    where sources correlate by chance.
    """
    inverse_scatter = np.linalg.pinv(white.T @ white, hermitian=True)
    next_high = _best_split(filters @ white.T).T
    for done in range(_MAX_ROUNDS):
        counts = next_high.sum(0)
        high = next_high[:, np.minimum(counts, len(white) - counts) >= _MIN_COUNT]
        filters = _standardized(high).T @ white @ inverse_scatter
        y = (filters @ white.T).T  # by columns, which all that follows runs along
        clusters = _clusters(y, high)
        next_high = y > _threshold(clusters, share_high=high.mean(0))
        if np.array_equal(high, next_high):
            break
        if done >= _ROUNDS_FOR_ALL:
            next_high = next_high[:, clusters.spread < _BLURRED_SPREAD * clusters.distance]
    noise_spread = np.sqrt(np.square(filters) @ noise)
    two_valued = _is_two_valued(y, high, clusters, noise_spread, weights=white.shape[1])
    filters, high = filters[two_valued], high[:, two_valued]
    sources = _standardized(high)
    repeats = (np.abs(np.triu(sources.T @ sources, 1)) > _SAME_SOURCE * len(y)).any(0)
    return filters[~repeats], high[:, ~repeats]


def _threshold(clusters: _Clusters, share_high: Array) -> Array:
    """Where both values are equally likely under Gaussian noise, which is nearer the rarer one."""
    pooled = (1 - share_high) * clusters.low_variance + share_high * clusters.high_variance
    shift = pooled / clusters.distance * np.log((1 - share_high) / share_high)
    return (clusters.low + clusters.high) / 2 + shift


def _is_two_valued(
    y: Array, high: Array, clusters: _Clusters, noise_spread: Array, weights: int
) -> Array:
    """For the responses y of filters with so many weights, which were fitted to `high`."""
    distance = clusters.distance
    # A filter with nearly as many weights as samples could fit any split.
    spread = clusters.spread * np.sqrt(len(y) / (len(y) - weights))
    explained = _NOISE_MARGIN * noise_spread
    is_narrow = spread < np.clip(explained, _SHARP_SPREAD * distance, _BLURRED_SPREAD * distance)
    # Counted from the common value, 0, to the rare one, 1.
    position = np.where(high.mean(0) < 0.5, y - clusters.low, clusters.high - y) / distance
    residuals = y - np.where(high, clusters.high, clusters.low)
    return is_narrow & (_has_valley(position) | _is_gaussian(residuals))


def _has_valley(position: Array) -> Array:
    """Whether fewer samples lie half way to the rare value than at it. Not so in a heavy tail."""
    half_way = (np.abs(position - 0.5) < _BAND).sum(0)
    at_rare = (np.abs(position - 1) < _BAND).sum(0)
    return half_way < at_rare


def _is_gaussian(residuals: Array) -> Array:
    """Gaussian noise may fill the valley before a rare event. This is Jarque and Bera's test."""
    spread = residuals.std(0)
    z = (residuals - residuals.mean(0)) / np.where(spread > 0, spread, np.inf)
    skew, kurtosis = (z * z * z).mean(0), np.square(z * z).mean(0) - 3
    return len(z) * (skew**2 / 6 + kurtosis**2 / 24) < _GAUSSIAN_LIMIT


def _best_split(y: Array) -> Array:
    """Whether each value is in the upper of two Gaussians of one variance that fit its row best."""
    ordered, rows = np.sort(y), y.shape[1]
    # For each possible threshold: the share beneath it, and the variance between its two sides.
    below = np.arange(1, rows) / rows
    means = np.cumsum(ordered - y.mean(1, keepdims=True), axis=1)[:, :-1] / rows
    between = means**2 / (below * (1 - below))
    within = np.maximum(y.var(1, keepdims=True) - between, np.finfo(float).tiny)
    # The negative log likelihood of that split, for one sample and less a constant.
    cost = np.log(within) / 2 + (entr(below) + entr(1 - below))
    return y > np.take_along_axis(ordered, cost.argmin(1)[:, None], axis=1)


def _clusters(y: Array, high: Array) -> _Clusters:
    sides = y * ~high, y * high
    counts = np.array([len(y) - high.sum(0), high.sum(0)])
    means = [side.sum(0) for side in sides] / counts
    variances = np.maximum([np.vecdot(side.T, side.T) for side in sides] / counts - means**2, 0)
    return _Clusters(*means, *variances)


def _standardized(high: Array) -> Array:
    share = np.count_nonzero(high, axis=0) / len(high)
    return (high - share) / np.sqrt(share * (1 - share))
