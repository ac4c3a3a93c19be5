"""Whole rate-distortion curves, which compare transforms at equal distortion."""

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order
from patchica.ica.solvers import Solve
from patchica.ica.whitening import fit_whitening
from patchica.principal.components import fit_components
from patchica.principal.orthogonal import orthogonal_ica
from patchica.principal.quantization import entropies
from patchica.principal.transform import Transform, dct

# Quantiser steps, as multiples of the patches' contrast: about 45 to 28 dB on photographs.
_STEPS = 2.0 ** np.arange(-2, 2.1, 0.5)
_STAGE = "Rate and distortion"


def rate_distortion_curves(
    training: Array,
    held_out: Array,
    shape: tuple[int, ...],
    k: int | None,
    rng: np.random.Generator,
    solver: Solve,
    progress: Progress,
) -> pd.DataFrame:
    """Learn each transform on `training`, and code `held_out` with one step for all components.

    Returns a row for each `transform` and `step`: `rate` in bits a pixel, `mse`, and `psnr` with
    the patches' range as its peak.
    """
    progress(_STAGE, 0.0)
    pca = Transform.of(fit_whitening(LocalBlocks.of(training)))[:k]
    transforms = {
        "dct": dct(training, shape)[:k],
        "pca": pca,
        "ica": fit_components(training, pca, rng, solver).transform,
    }
    progress(_STAGE, 0.3)
    transforms["orthogonal_ica"] = orthogonal_ica(training, pca, _contrast(training))
    progress(_STAGE, 0.8)

    steps = _STEPS * _contrast(held_out)
    rows = [
        (name, step, bits / (shape[0] * shape[1]), mse)
        for name, transform in transforms.items()
        for step, (bits, mse) in zip(steps, _code(held_out, transform, steps), strict=True)
    ]
    progress(_STAGE, 1.0)
    table = pd.DataFrame(rows, columns=["transform", "step", "rate", "mse"])
    peak = float(max(training.max(), held_out.max()) - min(training.min(), held_out.min()))
    return table.assign(psnr=10 * np.log10(peak**2 / table["mse"]))


def _contrast(patches: Array) -> float:
    """The root mean square of the pixels about their patch's mean."""
    return float(np.sqrt(patches.var(1, dtype=np.float64).mean()))


def _code(patches: Array, transform: Transform, steps: Array) -> list[tuple[float, float]]:
    unit = transform.with_unit_basis()
    weights = unit.encode(patches)
    # What the subspace leaves out is orthogonal to the quantiser's error, so the two add up.
    outside = np.square(patches - unit.decode(weights)).mean()
    columns, gram = np.ascontiguousarray(weights.T, np.float32), unit.basis @ unit.basis.T

    def code(step: float) -> tuple[float, float]:
        bins = np.round(columns / np.float32(step))
        errors = columns - bins * np.float32(step)
        return entropies(bins.T).sum(), np.vdot(errors @ errors.T, gram) / patches.size + outside

    return list(map_in_order(code, steps.tolist()))


def rate_difference(
    curve: pd.DataFrame, reference: pd.DataFrame, within: tuple[float, float] = (-np.inf, np.inf)
) -> float | None:
    """Bjøntegaard's mean difference in `rate` at equal `psnr`, as a share; negative is smaller.

    The mean is over the range that both curves have, cut to `within` if it reaches into that.
    None if they have none.
    """
    points = [
        c[c["rate"] > 0].drop_duplicates("psnr").sort_values("psnr") for c in (curve, reference)
    ]
    low, high = max(p["psnr"].min() for p in points), min(p["psnr"].max() for p in points)
    if min(map(len, points)) < 2 or low >= high:
        return None
    if low < within[1] and high > within[0]:
        low, high = max(low, within[0]), min(high, within[1])
    ours, theirs = (
        PchipInterpolator(p["psnr"], np.log(p["rate"])).integrate(low, high) for p in points
    )
    return float(np.expm1((ours - theirs) / (high - low)))
