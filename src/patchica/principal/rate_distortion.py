"""Whole rate-distortion curves, which compare transforms at equal distortion."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.pchip import integral
from patchica.common.threads import map_in_order
from patchica.ica.solvers import Solve
from patchica.ica.whitening import fit_whitening
from patchica.principal.components import fit_components
from patchica.principal.jackknife import JackknifeGroups
from patchica.principal.orthogonal import orthogonal_ica
from patchica.principal.quantization import quantize_by_step
from patchica.principal.transform import Transform, dct

# Quantiser steps, as multiples of the patches' contrast: about 45 to 28 dB on photographs.
_STEPS = 2.0 ** np.linspace(-2, 2, 9)


def learn_pca_and_ica(
    training: Array, k: int | None, rng: np.random.Generator, solver: Solve
) -> dict[str, Transform]:
    pca = Transform.of(fit_whitening(LocalBlocks.of(training)))[:k]
    return {"pca": pca, "ica": fit_components(training, pca, rng, solver).transform}


def learn_transforms(
    training: Array, shape: tuple[int, ...], k: int | None, rng: np.random.Generator, solver: Solve
) -> dict[str, Transform]:
    learned = learn_pca_and_ica(training, k, rng, solver)
    orthogonal = orthogonal_ica(training, learned["pca"], _contrast(training))
    return {"dct": dct(training, shape)[:k], **learned, "orthogonal_ica": orthogonal}


def rate_distortion_curves(
    transforms: dict[str, Transform],
    patches: Array,
    groups: JackknifeGroups,
    pixels: int,
    peak: float,
) -> list[pd.DataFrame]:
    """Code patches of so many `pixels` with one step for all components.

    Returns a table for all the patches, and then one without each group. Each has a row for each
    `transform` and `step`: `rate` in bits a pixel, `mse` and `psnr`.
    """
    steps = _STEPS * _contrast(patches)
    coded = np.concatenate([_code(patches, each, steps, groups) for each in transforms.values()])
    rows = pd.DataFrame(product(transforms, steps), columns=["transform", "step"])
    return [
        rows.assign(rate=bits / pixels, mse=mse, psnr=10 * np.log10(peak**2 / mse))
        for bits, mse in coded.T
    ]


def _contrast(patches: Array) -> float:
    """The root mean square of the pixels about their patch's mean."""
    return float(
        np.sqrt(
            LocalBlocks.of(patches).sum(lambda block: (block.var(1, np.float64).sum(),))[0]
            / len(patches)
        )
    )


def _code(patches: Array, transform: Transform, steps: Array, groups: JackknifeGroups) -> Array:
    """(steps, 2, 1 + groups): the bits of a patch, and the mean squared error."""
    unit = transform.with_unit_basis()
    columns = np.ascontiguousarray(unit.encode(patches, np.float32).T)
    # What the subspace leaves out is orthogonal to the quantiser's error, so the two add up.
    dropped = null_space(unit.basis).T
    rest = Transform(unit.mean, dropped, dropped).encode(patches)
    outside = np.vecdot(rest, rest) / patches.shape[1]
    gram = (unit.basis @ unit.basis.T).astype(np.float32)

    def code(step: float) -> tuple[Array, Array]:
        bits, errors = np.zeros(1 + groups.count), np.empty_like(columns)
        for column, own_errors in zip(columns, errors, strict=True):
            counts, own_errors[:] = quantize_by_step(column, step, groups.labels)
            bits += groups.entropy(counts)
        inside = np.einsum("ij,ij->j", gram @ errors, errors) / patches.shape[1]
        return bits, groups.means(inside + outside)

    return np.array(list(map_in_order(code, steps.tolist())))


def rate_difference(
    curve: pd.DataFrame, reference: pd.DataFrame, within: tuple[float, float] = (-np.inf, np.inf)
) -> float | None:
    """Bjøntegaard's mean difference in `rate` at equal `psnr`, as a share; negative is smaller.

    The mean is over the range that both curves have, cut to `within` if it reaches into that.
    None if they have none.
    """
    ours, theirs = _rising_points(curve), _rising_points(reference)
    low = max(ours["psnr"].min(), theirs["psnr"].min())
    high = min(ours["psnr"].max(), theirs["psnr"].max())
    if min(len(ours), len(theirs)) < 2 or low >= high:
        return None
    if low < within[1] and high > within[0]:
        low, high = max(low, within[0]), min(high, within[1])

    def log_rate_integral(points: pd.DataFrame) -> float:
        return integral(points["psnr"].to_numpy(), np.log(points["rate"].to_numpy()), low, high)

    return float(np.expm1((log_rate_integral(ours) - log_rate_integral(theirs)) / (high - low)))


def _rising_points(curve: pd.DataFrame) -> pd.DataFrame:
    """The points through which the log of the rate can be interpolated."""
    return curve[curve["rate"] > 0].drop_duplicates("psnr").sort_values("psnr")
