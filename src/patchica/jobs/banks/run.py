"""Gabor fits and tuning of any filter bank, from a file or an array."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from patchica.basis.archive import is_basis_file
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.layouts import Shape, likely_layouts
from patchica.common.options import About
from patchica.common.settings import Watched
from patchica.common.signatures import takes
from patchica.gabor.axes import arrange, bank_policy, layout_in_file, layout_in_memory
from patchica.gabor.fitting import fit_bank
from patchica.images.arrays import array_shapes, choose_array, read_array
from patchica.jobs.banks.settings import BankSettings


@dataclass(frozen=True, eq=False)
class Bank:
    filters: Array  # (k, h, w) or (k, h, w, 3)
    origin: str  # which array it is, and how its axes were read
    kind: Literal["filter", "feature"] = "filter"  # A patchica basis has both.

    @property
    def title(self) -> str:
        return f"{self.kind.title()}s"


@dataclass(frozen=True)
class _Arguments(Watched, BankSettings):
    bank: Annotated[
        ArrayLike | str | os.PathLike[str],
        About(
            "An array, usually (k, h, w) or (k, h, w, 3), or a .npy, .npz, .mat or .safetensors "
            "file.",
            takes="array_like or path",
        ),
    ]


@takes(_Arguments)
def fit_gabors(arguments: _Arguments) -> pd.DataFrame:
    """Fit a Gabor function plus a constant to each filter, and measure its tuning.

    A Gabor function is a wave under a Gaussian window, the usual model of a simple cell [1]_. A
    filter that is constant or not finite gets NaN, and doesn't stop the others.

    Returns
    -------
    DataFrame
        A row for each filter, with these columns:

        x, y
            The centre in pixels. The top-left pixel's centre is (0, 0), and y runs down.
        orientation
            The direction across the stripes, in radians from 0 to π.
        frequency
            In cycles per pixel.
        phase
            From −π to π, of cos(2π · frequency · distance across + phase).
        amplitude, offset
            The Gabor's positive factor, and the constant.
        width, length
            The window's σ across and along the stripes.
        r2
            The share of the filter's variance that the fit explains.
        reliable, status
            Whether the parameters mean something, and if not, why.
        red, green, blue
            For colour, the Gabor's weight in each channel. The largest is 1.
        frequency_bandwidth, orientation_bandwidth
            The spectrum's full widths at half amplitude, in octaves and in radians. NaN where the
            band reaches frequency 0 or the Nyquist limit.
        aspect_ratio, nx, ny
            Length over width, and both in cycles, as in [2]_.

    References
    ----------
    .. [1] J. P. Jones and L. A. Palmer, "An Evaluation of the Two-Dimensional Gabor Filter Model of
       Simple Receptive Fields in Cat Striate Cortex", Journal of Neurophysiology, 1987.
    .. [2] D. L. Ringach, "Spatial Structure and Symmetry of Simple-Cell Receptive Fields in Macaque
       Primary Visual Cortex", Journal of Neurophysiology, 2002.

    Examples
    --------
    >>> import numpy as np
    >>> import patchica
    >>> y, x = np.mgrid[-7:8, -7:8]
    >>> gabor = np.exp(-(x**2 + y**2) / (2 * 2.5**2)) * np.cos(2 * np.pi * 0.2 * x)
    >>> patchica.fit_gabors([gabor])[["frequency", "width", "status"]].round(2)
       frequency  width status
    0        0.2    2.5     ok
    """
    return fit_bank(open_bank(arguments.bank, arguments).filters, arguments.progress)


def open_bank(bank: ArrayLike | str | os.PathLike[str], settings: BankSettings) -> Bank:
    patch = tuple(settings.shape) if settings.shape else None
    if isinstance(bank, str | os.PathLike):
        return _open_file(Path(bank), settings.key, settings.axes, patch)
    array = np.asarray(bank)
    if array.dtype.kind not in "biuf":
        raise InputError(f"A bank is an array of real numbers, not of {array.dtype}.")
    layout = settings.axes or layout_in_memory(array, patch)
    return Bank(arrange(array, layout, patch), f"axes {layout}")


def _open_file(path: Path, key: str | None, axes: str | None, patch: Shape | None) -> Bank:
    shapes = array_shapes(path)
    is_basis = {"basis", "filters"} <= shapes.keys() and is_basis_file(path)
    if is_basis:
        key = key or "basis"
        axes = axes or "khwc"[: len(shapes["basis"])]
    policy = bank_policy(patch, column_major=path.suffix.lower() == ".mat")
    likely = [name for name, shape in shapes.items() if likely_layouts(policy, shape, patch)]
    key = choose_array(path, shapes, key, likely)
    array = read_array(path, key)
    layout = axes or layout_in_file(array, f"{key} in {path}", policy, patch)
    return Bank(
        filters=arrange(array, layout, patch),
        origin=f"{key} in {path.name}, axes {layout}",
        kind="feature" if is_basis and key == "basis" else "filter",
    )
