"""Inki's preprocessing for filters that are given: each is scaled, and none is turned.

The responses get variance 1 on patches of one norm, but stay as correlated as they are. That is
Tyler's loop with a diagonal matrix.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from patchica.blocks.arithmetic import as_float64, asarray_like, column_sums, namespace_of, project
from patchica.blocks.base import Blocks, Sums
from patchica.common.arrays import TINY, Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress
from patchica.common.threads import serial_blas
from patchica.ica.normalization import (
    CROWDED_ENERGY,
    MAX_ATTEMPTS,
    Normalization,
    has_stalled,
    repeated_notes,
    screen_patches,
    to_fixed_norm,
    too_crowded,
)

_STAGE = "Scaling the filters"
_TOLERANCE = 1e-4  # between the largest variance and the smallest. float32 sums allow no less.
_MATCHING_ROUNDS = 6  # On photographs and planted images they match correlations to 0.0002.

# What is smaller than this, relative to the whole, is the rounding of float32: a filter's
# departure from a constant, a response, or a direction that the filters span.
ROUNDING = 1e-6


class Scaled(NamedTuple):
    normalization: Normalization  # Its matrix has the scaled filters, less their means.
    kept: Array  # the indices of those filters. The others respond to no patch.
    scales: Array  # the factor of each that was kept
    responses: Blocks  # as `fit_normalization` gives them


@serial_blas
def fit_scales(patches: Blocks, filters: Array, fixed_norm: bool, progress: Progress) -> Scaled:
    """Scale filters (k, n) to patches that lose their means."""
    progress(_STAGE, 0.0)
    usable, flat, limit, notes = screen_patches(patches)
    unit, norms = _directions(filters)
    (scatter,) = usable.sum(_scatter)
    variances = np.einsum("kn,kn->k", unit @ scatter, unit) / usable.rows
    kept = np.flatnonzero(variances > ROUNDING**2 * np.trace(scatter) / usable.rows)
    if not len(kept):
        raise InputError("None of the filters responds to these images. Use other images.")
    gains = 1 / np.sqrt(variances[kept])
    responses = usable.map(partial(_responses, gains[:, None] * unit[kept]))

    rounds = 0
    if fixed_norm:
        responses, factors, rounds = _scales_without_crowds(responses, progress)
        (squares,) = responses.sum(lambda y: (column_sums(y * y),))
        responses = responses.map(partial(_normalized, factors))
        # As in `fit_normalization`, the linear responses get a mean square of 1.
        gains *= factors / np.sqrt(np.mean(factors**2 * squares) / responses.rows)
    progress(_STAGE, 1.0)

    repeated = usable.rows - responses.rows
    normalization = Normalization(
        matrix=gains[:, None] * unit[kept],
        inverse=np.linalg.pinv(unit[kept], rtol=ROUNDING) / gains,
        fixed_norm=fixed_norm,
        rounds=rounds,
        flat=flat,
        repeated=repeated,
        notes=notes + repeated_notes(repeated, patches.rows),
        contrast_limit=limit,
    )
    return Scaled(normalization, kept, gains / norms[kept], responses)


@serial_blas
def matched_responses(patches: Blocks, filters: Array, like: Blocks, fixed_norm: bool) -> Blocks:
    """The responses to other patches, with just the variances and correlations of those `like`.

    In the coordinates in which those are white, these are whitened with a symmetric matrix, which
    turns the filters least.
    """
    (scatter,) = like.sum(lambda y: (y.T @ y,))
    variances, axes = np.linalg.eigh(scatter / like.rows)
    is_spanned = variances > _TOLERANCE
    variances, axes = variances[is_spanned], axes[:, is_spanned]
    to_white, from_white = (axes / np.sqrt(variances)).T, axes * np.sqrt(variances)
    white = screen_patches(patches).kept.map(partial(_responses, to_white @ filters))

    def respond(matrix: Array, block: Array) -> Array:
        responses = project(from_white @ matrix, block)
        return to_fixed_norm(responses) if fixed_norm else responses

    def scatter_sums(matrix: Array, block: Array) -> Sums:
        responses = respond(matrix, block)
        return (responses.T @ responses,)

    matrix = np.eye(len(variances))
    for _ in range(_MATCHING_ROUNDS if fixed_norm else 1):
        (scatter,) = white.sum(partial(scatter_sums, matrix))
        excess, directions = np.linalg.eigh(to_white @ scatter @ to_white.T / white.rows)
        if excess[0] < ROUNDING * excess[-1]:
            raise InputError("These patches lack directions that the others have.")
        matrix = directions / np.sqrt(excess) @ directions.T @ matrix
    return white.map(partial(respond, matrix))


def _directions(filters: Array) -> tuple[Array, Array]:
    """The filters less their means at length 1, and their lengths. A constant one gives zeros."""
    peaks = np.maximum(np.abs(filters).max(1, keepdims=True), TINY)
    centered = _centered(filters / peaks)
    lengths = np.linalg.norm(centered, axis=1, keepdims=True)
    is_constant = np.abs(centered).max(1, keepdims=True) < ROUNDING
    return centered / np.where(is_constant, np.inf, lengths), (lengths * peaks)[:, 0]


def _scales_without_crowds(responses: Blocks, progress: Progress) -> tuple[Blocks, Array, int]:
    """The responses that are in no crowd, their factors, and the rounds of all attempts."""
    k, rounds = responses.columns, 0
    responses = responses.map(partial(_outside_crowd, np.zeros(k, bool)))  # Zeros have no norm.
    for _ in range(MAX_ATTEMPTS):
        factors = np.ones(k)
        spreads: list[float] = []
        while not has_stalled(spreads):
            (squares,) = responses.sum(partial(_normalized_squares, factors))
            variances = np.maximum(squares / responses.rows, ROUNDING**2)
            spreads.append(float(np.log(variances.max() / variances.min())))
            if spreads[-1] < _TOLERANCE:
                return responses, factors, rounds + len(spreads)
            factors /= np.sqrt(variances)
            progress(_STAGE, float(np.clip(np.log(spreads[-1]) / np.log(_TOLERANCE), 0, 1)))
        rounds += len(spreads)
        rows = responses.rows
        responses = responses.map(partial(_outside_crowd, variances > 1))
        if not k < responses.rows < rows:
            break
    raise too_crowded()


def _centered(patches: Array) -> Array:
    wide = as_float64(patches)
    return wide - namespace_of(wide).mean(wide, axis=1, keepdims=True)


def _scatter(patches: Array) -> Sums:
    centered = _centered(patches)
    return (centered.T @ centered,)


def _responses(filters: Array, patches: Array) -> Array:
    xp = namespace_of(patches)
    return xp.astype(project(filters, _centered(patches)), xp.float32)


def _normalized(factors: Array, responses: Array) -> Array:
    return to_fixed_norm(responses * asarray_like(factors, responses))


def _normalized_squares(factors: Array, responses: Array) -> Sums:
    normalized = _normalized(factors, responses)
    return (column_sums(normalized * normalized),)


def _outside_crowd(is_crowded: Array, responses: Array) -> Array:
    squares = responses * responses
    return responses[squares @ asarray_like(is_crowded, squares) < CROWDED_ENERGY * squares.sum(1)]
