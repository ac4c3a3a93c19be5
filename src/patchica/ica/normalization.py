"""Inki's preprocessing: patches that are white and all of one norm (eq. 3 and 4).

Alternating whitening with scaling each patch to a fixed norm is Tyler's estimator of scatter. The
whole loop equals one matrix followed by one scaling, so a round needs only a weighted covariance.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from patchica.blocks.arithmetic import asarray_like, namespace_of, project
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.common.threads import serial_blas
from patchica.ica.histogram import LogHistogram
from patchica.ica.tyler import run_tyler, to_fixed_norm
from patchica.ica.whitening import Whitening, fit_whitening

_STAGE = "Whitening"

# Patches that crowd into a few dimensions keep Tyler's loop from converging. The data behind these
# values is not on record.
_CROWDED_ENERGY = 0.9  # A patch with this share of its energy in those dimensions is left out.
_MAX_ATTEMPTS = 12  # Each leaves out one crowd.

_OUTLIER_CONTRAST = 30  # a factor. The patches of a scene leave no such gap in their contrasts.
_FLAT_EPSILONS = 2  # the range of a patch whose pixels are each off by one rounding


@dataclass(frozen=True)
class Normalization:
    """The map of patches of n pixels to d white coordinates, and what fitting it left out."""

    matrix: Array  # (d, n), rows that sum to zero
    inverse: Array  # (n, d)
    fixed_norm: bool
    rounds: int  # of Tyler's loop
    flat: int  # patches without contrast
    repeated: int  # patches that crowd into a few directions
    notes: tuple[str, ...]
    contrast_limit: float | None  # beyond which patches were left out as outliers, if any were

    def apply(self, patches: Array) -> Array:
        return project_patches(patches, self.matrix, self.fixed_norm)

    def without_outliers(self, patches: Blocks) -> Blocks:
        return _within(patches, self.contrast_limit)


class ScreenedPatches(NamedTuple):
    kept: Blocks
    flat: int
    contrast_limit: float | None
    notes: tuple[str, ...]


class _TylerFit(NamedTuple):
    whitening: Whitening  # the plain one, of the patches that are in no crowd
    white: Blocks  # those patches after it
    matrix: Array  # (d, d), to be applied after the whitening
    rounds: int  # of all attempts


def project_patches(
    patches: Array, matrix: Array, fixed_norm: bool, whitening: Array | None = None
) -> Array:
    """Remove each patch's mean, apply `matrix`, and with `fixed_norm` scale to squared norm d.

    If the matrix does not whiten, that is the norm after `whitening`. A flat patch has no
    direction, and gives zeros.
    """
    centered = without_means(patches)
    projected = centered @ matrix.T
    if fixed_norm:
        white = None if whitening is None else centered @ whitening.T
        projected = to_fixed_norm(projected, white)
    return projected.astype(patches.dtype, copy=False)


def without_means(patches: Array) -> Array:
    """In float64. What only rounding had set apart in a flat patch becomes zero."""
    centered = patches - patches.mean(1, np.float64, keepdims=True)
    centered[_is_flat(patches)] = 0
    return centered


def with_random_signs(block: Array, rng: np.random.Generator) -> Array:
    """Signs stand in for centring, which would break the fixed norm."""
    return block * asarray_like(rng.choice([-1, 1], (len(block), 1)), block)


@serial_blas
def fit_normalization(
    patches: Blocks,
    components: int | None = None,
    fixed_norm: bool = True,
    progress: Progress = silent,
    span: Array | None = None,
) -> tuple[Normalization, Blocks]:
    """Fit the map to floating-point patches, or to their part along the rows of `span`.

    Those rows are orthonormal, and each sums to zero.

    Returns
    -------
    normalization : the map
    white : the patches that it was fitted to, mapped, in float32 and with their own signs
    """
    progress(_STAGE, 0.0)
    kept, flat, limit, notes = screen_patches(patches)
    whitening = _whiten(kept, components, span)
    notes += whitening.notes
    plain = Normalization(
        matrix=whitening.matrix,
        inverse=whitening.inverse,
        fixed_norm=False,
        rounds=0,
        flat=flat,
        repeated=0,
        notes=notes,
        contrast_limit=limit,
    )
    if not fixed_norm:
        progress(_STAGE, 1.0)
        return plain, kept.map(whitening.apply)

    whitening, white, tyler_matrix, rounds = _tyler_without_crowds(kept, whitening, span, progress)
    repeated = kept.rows - white.rows
    del kept  # before the next copy needs the memory
    # Tyler's matrix has no scale of its own. Take the one that makes the mean square 1.
    tyler_matrix /= np.linalg.norm(tyler_matrix) / np.sqrt(white.columns)
    white = white.map(partial(_normalized, tyler_matrix))

    if repeated:
        notes += (
            f"{repeated:,} of {patches.rows:,} patches repeat a few patterns, as in graphics or "
            "posterised skies. They were left out, since they would distort the whitening.",
        )
    progress(_STAGE, 1.0)
    normalization = replace(
        plain,
        matrix=tyler_matrix @ whitening.matrix,
        inverse=whitening.inverse @ np.linalg.inv(tyler_matrix),
        fixed_norm=True,
        rounds=rounds,
        repeated=repeated,
        notes=notes,
    )
    return normalization, white


def screen_patches(patches: Blocks) -> ScreenedPatches:
    """Leave out the flat patches, and those whose contrast is far beyond all others."""
    kept = patches.map(lambda block: block[~_is_flat(block)])
    flat = patches.rows - kept.rows
    if not kept.rows:
        raise InputError(
            "Every patch is flat, so the data has no variance. Use images with detail."
        )
    # A few patches of enormous contrast would take all the digits of the first whitening.
    limit = min(LogHistogram.of(kept, _contrast).gaps(_OUTLIER_CONTRAST), default=None)
    with_contrast = kept.rows
    kept = _within(kept, limit)
    notes = _outlier_notes(with_contrast - kept.rows, with_contrast)
    return ScreenedPatches(kept, flat, limit, notes)


def _within(patches: Blocks, contrast_limit: float | None) -> Blocks:
    if contrast_limit is None:
        return patches
    return patches.map(lambda block: block[_contrast(block) <= contrast_limit])


def _outlier_notes(outliers: int, total: int) -> tuple[str, ...]:
    if not outliers:
        return ()
    return (
        f"Patches with over {_OUTLIER_CONTRAST} times the contrast of any other, as hot pixels and "
        f"no-data values give, were left out: {outliers:,} of {total:,}.",
    )


@np.errstate(over="ignore")
def _contrast(patches: Array) -> Array:
    xp = namespace_of(patches)
    return xp.max(patches, axis=1) - xp.min(patches, axis=1)


def _whiten(patches: Blocks, components: int | None, span: Array | None) -> Whitening:
    if span is None:
        return fit_whitening(patches, components, center=False, remove_row_means=True)
    onto_span = Whitening(np.zeros(patches.columns), span, span.T, notes=())
    within = fit_whitening(patches.map(onto_span.apply), components, center=False)
    return Whitening(onto_span.mean, within.matrix @ span, span.T @ within.inverse, within.notes)


def _tyler_without_crowds(
    patches: Blocks, whitening: Whitening, span: Array | None, progress: Progress
) -> _TylerFit:
    """Run the loop, and start again without the patches that keep it from converging."""
    rank = len(whitening.matrix)
    rounds = 0
    for _ in range(_MAX_ATTEMPTS):
        white = patches.map(whitening.apply)
        run = run_tyler(white, partial(progress, _STAGE))
        rounds += run.rounds
        if not run.crowded.size:
            return _TylerFit(whitening, white, run.matrix, rounds)
        patches = patches.map(partial(_outside_crowd, whitening, run.crowded))
        if not rank < patches.rows < white.rows:
            break
        whitening = _whiten(patches, rank, span)
        if len(whitening.matrix) < rank:  # The crowds were the data, and not a part of it.
            break
    raise InputError(
        "The patches cannot be made both white and of one norm: too many of them repeat a few "
        "patterns, as in graphics or enlarged images. Use photographs, `downscale` or "
        "`normalize=False`."
    )


@np.errstate(over="ignore")
def _is_flat(patches: Array) -> Array:
    """Whether a patch's pixels differ by no more than their rounding."""
    xp = namespace_of(patches)
    low, high = xp.min(patches, axis=1), xp.max(patches, axis=1)
    return high - low <= _FLAT_EPSILONS * xp.finfo(patches.dtype).eps * xp.maximum(-low, high)


def _normalized(matrix: Array, block: Array) -> Array:
    return to_fixed_norm(project(matrix, block))


def _outside_crowd(whitening: Whitening, crowded: Array, patches: Array) -> Array:
    white = whitening.apply(patches)
    inside = white @ asarray_like(crowded, white)
    return patches[(inside**2).sum(1) < _CROWDED_ENERGY * (white**2).sum(1)]
