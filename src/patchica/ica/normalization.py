"""Inki's preprocessing: patches that are white and all of one norm (eq. 3 and 4).

Alternating whitening with scaling each patch to a fixed norm is Tyler's estimator of scatter. The
whole loop equals one matrix followed by one scaling, so a round needs only a weighted covariance.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, library
from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.common.threads import serial_blas
from patchica.ica.sizes import Sizes
from patchica.ica.whitening import Whitening, fit_whitening

TOLERANCE = 1e-6  # between the largest eigenvalue and the smallest, as in the paper
_FLOAT32_REACH = 1e-4
_STAGE = "Whitening"

# Tyler's estimator has no solution when more than q/d of the patches lie in q dimensions: the
# matrix shrinks those dimensions for ever. It shows in rounds that fail to halve the eigenvalues'
# spread, which also caps their number, or in the matrix's condition.
_ROUNDS_TO_HALVE = 8
_MAX_CONDITION = 100
_CROWDED_ENERGY = 0.9  # a patch with this share of its energy in those dimensions is left out
_MAX_ATTEMPTS = 12

_WILD_CONTRAST = 30  # The patches of a scene leave no such gap between their contrasts.


@dataclass(frozen=True)
class Normalization:
    """The map of patches of n pixels to d white coordinates, and what fitting it left out."""

    matrix: Array  # (d, n), rows that sum to zero
    inverse: Array  # (n, d)
    fixed_norm: bool
    rounds: int
    flat: int  # patches without contrast
    repeated: int  # patches that crowd into a few directions
    notes: tuple[str, ...]
    contrast_limit: float | None  # beyond which patches were left out as wild, if any were

    def apply(self, patches: Array) -> Array:
        return project_patches(patches, self.matrix, self.fixed_norm)

    def without_wild(self, patches: Blocks) -> Blocks:
        return _within(patches, self.contrast_limit)


def project_patches(patches: Array, matrix: Array, fixed_norm: bool) -> Array:
    """Remove each patch's mean, apply `matrix`, and with `fixed_norm` scale to squared norm d.

    A flat patch has no direction, and gives zeros.
    """
    projected = (patches - patches.mean(1, np.float64, keepdims=True)) @ matrix.T
    projected[_is_flat(patches)] = 0
    if fixed_norm:
        projected = _to_fixed_norm(projected)
    return projected.astype(patches.dtype, copy=False)


def with_random_signs(block: Array, rng: np.random.Generator) -> Array:
    """Signs stand in for centring, which would break the fixed norm."""
    return block * beside(block, rng.choice([-1, 1], (len(block), 1)))


@serial_blas
def fit_normalization(
    patches: Blocks,
    components: int | None = None,
    fixed_norm: bool = True,
    progress: Progress = silent,
) -> tuple[Normalization, Blocks]:
    """Fit the map to floating-point patches.

    Returns
    -------
    normalization : the map
    white : the patches that it was fitted to, mapped, in float32 and with their own signs
    """
    progress(_STAGE, 0.0)
    kept = patches.map(lambda block: block[~_is_flat(block)])
    flat = patches.rows - kept.rows
    if not kept.rows:
        raise InputError(
            "Every patch is flat, so the data has no variance. Use images with detail."
        )
    # A few patches of enormous contrast would take all the digits of the first whitening.
    limit = min(Sizes.of(kept, _contrast).gaps(_WILD_CONTRAST), default=None)
    with_contrast, kept = kept.rows, _within(kept, limit)
    notes = _wild_notes(with_contrast - kept.rows, with_contrast)
    whitening = _whiten(kept, components)
    whitening = replace(whitening, notes=notes + whitening.notes)
    if not fixed_norm:
        progress(_STAGE, 1.0)
        plain = Normalization(
            whitening.matrix, whitening.inverse, False, 0, flat, 0, whitening.notes, limit
        )
        return plain, kept.map(whitening.apply)

    whitening, white, turn, rounds = _tyler_without_crowds(kept, whitening, progress)
    # Tyler's matrix has no scale of its own. Take the one that makes the mean square 1.
    (energy,) = white.sum(partial(_energy, turn))
    white = white.map(partial(_normalized, turn))
    turn /= np.sqrt(energy / (white.rows * white.columns))
    matrix, inverse = turn @ whitening.matrix, whitening.inverse @ np.linalg.inv(turn)

    repeated, notes = kept.rows - white.rows, whitening.notes
    if repeated:
        notes += (
            f"{repeated:,} of {patches.rows:,} patches repeat a few patterns, as in graphics or "
            "posterised skies. They were left out, since they would distort the whitening.",
        )
    progress(_STAGE, 1.0)
    return Normalization(matrix, inverse, True, rounds, flat, repeated, notes, limit), white


def _within(patches: Blocks, contrast_limit: float | None) -> Blocks:
    if contrast_limit is None:
        return patches
    return patches.map(lambda block: block[_contrast(block) <= contrast_limit])


def _wild_notes(wild: int, total: int) -> tuple[str, ...]:
    if not wild:
        return ()
    return (
        f"Patches with over {_WILD_CONTRAST} times the contrast of any other, as hot pixels and "
        f"no-data values give, were left out: {wild:,} of {total:,}.",
    )


@np.errstate(over="ignore")
def _contrast(patches: Array) -> Array:
    return library(patches).amax(patches, 1) - library(patches).amin(patches, 1)


def _whiten(patches: Blocks, components: int | None) -> Whitening:
    return fit_whitening(patches, components, center=False, remove_row_means=True)


def _tyler_without_crowds(
    patches: Blocks, whitening: Whitening, progress: Progress
) -> tuple[Whitening, Blocks, Array, int]:
    """Run the loop, and start again without the patches that keep it from converging.

    Returns the plain whitening of the remaining patches, those patches whitened, and the loop's
    matrix and rounds.
    """
    rank, rounds = len(whitening.matrix), 0
    for _ in range(_MAX_ATTEMPTS):
        white = patches.map(whitening.apply)
        turn, crowded, used = _tyler(white, progress)
        rounds += used
        if not crowded.size:
            return whitening, white, turn, rounds
        patches = patches.map(partial(_outside, whitening, crowded))
        if not rank < patches.rows < white.rows:
            break
        whitening = replace(_whiten(patches, rank), notes=whitening.notes)
        if len(whitening.matrix) < rank:  # The crowds were the data, and not a part of it.
            break
    raise InputError(
        "The patches cannot be made both white and of one norm: too many of them repeat a few "
        "patterns, as in graphics or enlarged images. Use photographs, --downscale or "
        "--no-normalize."
    )


def _tyler(white: Blocks, progress: Progress) -> tuple[Array, Array, int]:
    """Run the loop on plainly whitened patches.

    Returns
    -------
    turn : (d, d), the product of the rounds' whitening matrices
    crowded : (d, q), axes of a subspace that holds too many patches; q is 0 on success
    rounds : how many were run
    """
    turn = np.eye(white.columns)
    spreads: list[float] = []
    while True:
        precise = bool(spreads and spreads[-1] < _FLOAT32_REACH)
        (scatter,) = white.sum(partial(_normalized_scatter, turn, precise))
        variances, axes = np.linalg.eigh(scatter * white.columns / np.trace(scatter))
        spreads.append(np.log(variances[-1] / max(variances[0], np.finfo(float).tiny)))
        if spreads[-1] < TOLERANCE:
            return turn, axes[:, :0], len(spreads)
        stalled = (
            len(spreads) > _ROUNDS_TO_HALVE and spreads[-1] > spreads[-1 - _ROUNDS_TO_HALVE] / 2
        )
        if stalled or variances[0] <= 0 or np.linalg.cond(turn) > _MAX_CONDITION:
            return turn, np.linalg.qr(np.linalg.solve(turn, axes[:, variances > 1])).Q, len(spreads)
        turn = (axes / np.sqrt(variances)) @ axes.T @ turn
        progress(_STAGE, float(np.clip(np.log(spreads[-1]) / np.log(TOLERANCE), 0, 1)))


@np.errstate(over="ignore")
def _is_flat(patches: Array) -> Array:
    """Whether a patch's pixels differ by no more than their rounding."""
    xp = library(patches)
    low, high = xp.amin(patches, 1), xp.amax(patches, 1)
    return high - low <= 2 * xp.finfo(patches.dtype).eps * xp.maximum(-low, high)


def _to_fixed_norm(block: Array) -> Array:
    """Scale each row to a mean square of 1, in place. Rows of zeros stay."""
    xp = library(block)
    rms = xp.sqrt(xp.einsum("ij,ij->i", block, block) / block.shape[1])
    block *= (1 / xp.where(rms > 0, rms, 1))[:, None]
    return block


def _normalized(turn: Array, block: Array) -> Array:
    return _to_fixed_norm(block @ beside(block, turn).T)


def _normalized_scatter(turn: Array, precise: bool, block: Array) -> tuple[Array]:
    normalized = _normalized(
        turn, beside(block, block, library(block).float64 if precise else None)
    )
    return (normalized.T @ normalized,)


def _energy(turn: Array, block: Array) -> tuple[Array]:
    return (((block @ beside(block, turn).T) ** 2).sum(),)


def _outside(whitening: Whitening, crowded: Array, patches: Array) -> Array:
    white = whitening.apply(patches)
    inside = white @ beside(white, crowded)
    return patches[(inside**2).sum(1) < _CROWDED_ENERGY * (white**2).sum(1)]
