"""Whitening that finds the rank of the data, whatever its scale, offset and units."""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.arithmetic import as_dtype, asarray_like, centered_responses, project
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.ica.leading import leading_axes
from patchica.ica.rank import without_rounding
from patchica.ica.spectrum import measure_spectrum

_GENTLE_GAIN = 300  # That leaves errors of 2·10⁻⁵ in white data.
_GENTLE_RANGE = 1e20  # far from either end of float32


@dataclass(frozen=True)
class Whitening:
    """The map of n columns to k principal components of unit variance, largest first."""

    mean: Array  # (n,)
    matrix: Array  # (k, n)
    inverse: Array  # (n, k)
    notes: tuple[str, ...]
    is_gentle: bool = False  # whether it magnifies float32's rounding too little to matter

    def apply(self, block: Array, dtype: str = "float32") -> Array:
        """Unless it is gentle, it works in float64, so that only the result is rounded."""
        if self.is_gentle and dtype == "float32":
            white = project(self.matrix, as_dtype(block, dtype))
            white -= asarray_like(self.matrix @ self.mean, white)
            return white
        return as_dtype(centered_responses(self.mean, self.matrix, block), dtype)


def fit_whitening(
    data: Blocks,
    components: int | None = None,
    *,
    center: bool = True,
    remove_row_means: bool = False,
    exact_decimals: bool = False,
) -> Whitening:
    """Whiten `data`, keeping as many components as its rank, and at most `components`.

    Without `center`, the second moments about zero take the place of the covariance. With
    `exact_decimals`, what a rounding to whole numbers or decimals left counts as data.
    """
    if components and not remove_row_means and (found := leading_axes(data, components, center)):
        mean, axes, spreads = found
        matrix = axes / spreads[:, None]
        return Whitening(
            mean, matrix, axes.T * spreads, (), _is_gentle(matrix, abs(mean) + spreads[0])
        )
    spectrum = measure_spectrum(data, center, remove_row_means)
    spectrum, notes = without_rounding(spectrum, data, components, exact_decimals)
    matrix, inverse = spectrum.whitening_matrix(), spectrum.inverse_matrix()
    # The spectrum's axes are those of standardised columns. These are the data's own.
    principal = np.linalg.svd(inverse, full_matrices=False).Vh[:components]
    k = len(principal)
    degrees_of_freedom = data.rows - 1 if center else data.rows
    if k >= degrees_of_freedom:
        raise InputError(
            f"{data.rows} samples are too few for {k} components: each sample would get one of "
            "its own. Use more samples or fewer components."
        )
    if components is not None and k < components:
        notes.append(f"The data has rank {k}, so it gives {k} components, not {components}.")
    matrix, inverse = principal @ matrix, inverse @ principal.T
    sizes = np.abs(spectrum.mean)
    sizes[spectrum.varies] += spectrum.scale
    # A patch's contrast may be any amount smaller than its mean.
    is_gentle = not remove_row_means and _is_gentle(matrix, sizes)
    return Whitening(spectrum.mean, matrix, inverse, tuple(notes), is_gentle)


def _is_gentle(matrix: Array, sizes: Array) -> bool:
    """For columns whose values have these sizes."""
    if max(sizes.max(), np.abs(matrix).max()) > _GENTLE_RANGE:
        return False
    return bool((matrix**2 @ sizes**2).max() < _GENTLE_GAIN**2)
