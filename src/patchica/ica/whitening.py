"""Whitening that finds the rank of the data, whatever its scale, offset and units."""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, centered_responses, library
from patchica.common.errors import InputError
from patchica.ica.rank import without_rounding
from patchica.ica.spectrum import measure_spectrum


@dataclass(frozen=True)
class Whitening:
    """The map of n columns to k principal components of unit variance, largest first."""

    mean: Array  # (n,)
    matrix: Array  # (k, n)
    inverse: Array  # (n, k)
    notes: tuple[str, ...]

    def apply(self, block: Array, precision: str = "float32") -> Array:
        """Whiten in float64, so that only the result is rounded."""
        white = centered_responses(self.mean, self.matrix, block)
        return beside(white, white, getattr(library(block), precision))


def fit_whitening(
    data: Blocks,
    components: int | None = None,
    *,
    center: bool = True,
    remove_row_means: bool = False,
) -> Whitening:
    """Whiten `data`, keeping as many components as its rank, and at most `components`.

    Without `center`, the second moments about zero take the place of the covariance.
    """
    spectrum, notes = without_rounding(
        measure_spectrum(data, center, remove_row_means), data, components
    )
    matrix, inverse = spectrum.whitening_matrix(), spectrum.inverse_matrix()
    principal = np.linalg.svd(inverse, full_matrices=False).Vh[:components]
    k = len(principal)
    if k >= data.rows - center:
        raise InputError(
            f"{data.rows} samples are too few for {k} components: each sample would get one of "
            "its own. Use more samples or fewer components."
        )
    if components is not None and k < components:
        notes.append(f"The data has rank {k}, so it gives {k} components, not {components}.")
    return Whitening(spectrum.mean, principal @ matrix, inverse @ principal.T, tuple(notes))
