"""Arlt and Brause's image events: sources that are present or absent (section 2).

Every single contrast is blind to such a source at some probability: tanh near 0.227 and 0.773,
kurtosis near 0.211 and 0.789, skew at 0.5. Skew and kurtosis together never are.
"""

import numpy as np
from scipy.linalg import null_space
from scipy.special import entr

from patchica.common.arrays import Array
from patchica.ica.geometry import nearest_orthonormal

_SEARCH_ROWS, _SEARCH_ROWS_PER_COMPONENT = 8192, 100
_MAX_STEPS, _PATIENCE = 300, 15
_WEAKEST_CONTRAST = 1 / 12  # of any two-valued source: the one at probability 0.5
_MAX_ROUNDS = 30
_MIN_COUNT = 10  # samples of each value
_SAME_SOURCE = 0.9  # correlation

# A source's spread about each of its two values, as a share of their distance; a uniform source
# has 0.29. Between the two bounds, the spread must be what the pixels' noise explains: the
# brightness of a photograph may well have two modes, but not two values.
_SHARP, _BLURRED = 0.08, 0.26
_NOISE_MARGIN = 1.5
_BAND = 0.125  # of the two values' distance, to either side of a place where samples are counted
_GAUSSIAN_LIMIT = 14  # χ² with two degrees of freedom passes this once in a thousand


def find_events(white: Array, noise: Array, rng: np.random.Generator) -> tuple[Array, int]:
    """The two-valued sources in white data, whose columns hold at most the variances `noise`.

    Returns
    -------
    high : (rows, sources), true where a source has the higher of its values
    steps : how many the search took
    """
    rows, k = white.shape
    count = min(rows, max(_SEARCH_ROWS, _SEARCH_ROWS_PER_COMPONENT * k))
    subset = white[rng.choice(rows, count, replace=False)].astype(np.float64)
    filters, steps, start = np.zeros((0, k)), 0, np.eye(k)
    # Events mostly lie among the leading principal axes, so the search starts from the axes. It
    # goes on in the directions that are left for as long as it finds more.
    while len(start):
        rotation, taken = _search(subset @ start.T)
        found, high = _settle(subset, np.vstack([filters, rotation @ start]), noise)
        steps += taken
        if len(found) <= len(filters):
            break
        filters, start = found, _principal_rest(rotation_towards(subset, high))
    if not len(filters):
        return np.zeros((rows, 0), bool), steps
    return _settle(white, filters, noise)[1], steps


def _principal_rest(rotation: Array) -> Array:
    """Orthonormal rows that complete a rotation, sorted like the principal axes."""
    rest = null_space(rotation)
    return (rest @ np.linalg.eigh(rest.T * np.arange(len(rest)) @ rest).eigenvectors).T


def rotation_towards(white: Array, high: Array) -> Array:
    """The orthonormal filters (sources, k) whose responses are nearest to the sources."""
    return nearest_orthonormal(_standardized(high).T @ white)


def _search(white: Array) -> tuple[Array, int]:
    """A fixed-point iteration on skew²/12 + kurtosis²/48, until no further source emerges."""
    rotation = np.eye(white.shape[1])
    best, best_step = 0.0, 0
    for step in range(1, _MAX_STEPS + 1):
        y = white @ rotation.T
        squares = y * y
        skew, kurtosis = (squares * y).mean(0), (squares * squares).mean(0) - 3
        pull = (squares * (3 * skew + kurtosis * y)).T @ white / len(y)
        rotation = nearest_orthonormal(pull - 3 * kurtosis[:, None] * rotation)
        emerged = np.minimum((skew**2 / 12 + kurtosis**2 / 48) / _WEAKEST_CONTRAST, 1).sum()
        if emerged > best + 0.1:
            best, best_step = emerged, step
        elif step - best_step >= _PATIENCE:
            break
    return rotation, step


def _settle(white: Array, filters: Array, noise: Array) -> tuple[Array, Array]:
    """The filters that lead to two-valued sources, refined, and where each source is high.

    Thresholds on the responses alternate with least-squares filters for the thresholded sources.
    Those need not be orthogonal, which the true ones are not under noise, nor in a finite sample,
    where sources correlate by chance.
    """
    high, precision = _best_split(white @ filters.T), np.linalg.pinv(white.T @ white)
    for _ in range(_MAX_ROUNDS):
        counts = high.sum(0)
        before = high[:, np.minimum(counts, len(high) - counts) >= _MIN_COUNT]
        filters = _standardized(before).T @ white @ precision
        y = white @ filters.T
        (low, top), (low_variance, top_variance) = _clusters(y, before)
        share, gap = before.mean(0), top - low
        pooled = (1 - share) * low_variance + share * top_variance
        # The likelier value under Gaussian noise, which moves the threshold to the rarer one.
        high = y > (low + top) / 2 + pooled / gap * np.log((1 - share) / share)
        if np.array_equal(before, high):
            break
    # A filter with nearly as many weights as samples could fit any split.
    spread = np.sqrt(np.maximum(low_variance, top_variance) * len(y) / (len(y) - white.shape[1]))
    explained = _NOISE_MARGIN * np.sqrt(np.square(filters) @ noise)
    two_valued = spread < np.clip(explained, _SHARP * gap, _BLURRED * gap)
    # Counted from the common value, 0, to the rare one, 1.
    position = np.where(share < 0.5, y - low, top - y) / gap
    two_valued &= _has_valley(position) | _is_gaussian(y - np.where(before, top, low))
    filters, high = filters[two_valued], before[:, two_valued]
    sources = _standardized(high)
    repeats = (np.abs(np.triu(sources.T @ sources, 1)) > _SAME_SOURCE * len(y)).any(0)
    return filters[~repeats], high[:, ~repeats]


def _has_valley(position: Array) -> Array:
    """Whether fewer samples lie half way to the rare value than at it. Not so in a heavy tail."""
    half_way, at_rare = ((np.abs(position - place) < _BAND).sum(0) for place in (0.5, 1))
    return half_way < at_rare


def _is_gaussian(residuals: Array) -> Array:
    """Gaussian noise may fill the valley before a rare event. This is Jarque and Bera's test."""
    centered, spread = residuals - residuals.mean(0), residuals.std(0)
    z = centered / np.where(spread > 0, spread, np.inf)
    skew, kurtosis = (z * z * z).mean(0), np.square(z * z).mean(0) - 3
    return len(z) * (skew**2 / 6 + kurtosis**2 / 24) < _GAUSSIAN_LIMIT


def _best_split(y: Array) -> Array:
    """For each column, the threshold that two Gaussians of one variance fit best, applied."""
    ordered = np.sort(y, axis=0)
    below = np.arange(1, len(y))[:, None] / len(y)
    between = (np.cumsum(ordered - y.mean(0), axis=0)[:-1] / len(y)) ** 2 / (below * (1 - below))
    within = np.maximum(y.var(0) - between, np.finfo(float).tiny)
    cost = np.log(within) / 2 + entr(below) + entr(1 - below)
    return y > np.take_along_axis(ordered, cost.argmin(0)[None], axis=0)


def _clusters(y: Array, high: Array) -> tuple[Array, Array]:
    """The means and the variances, (2, columns) each, of the low and of the high samples."""
    weights = np.stack([~high, high]).astype(float)
    weights /= weights.sum(1, keepdims=True)
    means = np.einsum("cij,ij->cj", weights, y)
    return means, np.maximum(np.einsum("cij,ij->cj", weights, y * y) - means**2, 0)


def _standardized(high: Array) -> Array:
    return (high - high.mean(0)) / high.std(0)
