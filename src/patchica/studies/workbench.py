"""Gabor fits and tuning of any filter bank, from a file or an array."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.gabor.axes import Shape, arrange, plausible_layouts, with_single_field
from patchica.gabor.fitting import fit_bank
from patchica.images.arrays import array_shapes, choose_array, read_array
from patchica.results.basis import load_basis


@dataclass(frozen=True)
class Bank:
    filters: Array  # (k, h, w) or (k, h, w, 3)
    origin: str  # which array it is, and how its axes were read
    kind: str = "filter"  # or "feature", for the basis vectors of a basis


def fit_gabors(
    bank: ArrayLike | str | os.PathLike[str],
    *,
    key: str | None = None,
    axes: str | None = None,
    shape: tuple[int, int] | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Fit a Gabor function plus a constant to each filter, and measure its tuning.

    Parameters
    ----------
    bank : an array, usually (k, h, w) or (k, h, w, 3), or a .npy, .npz, .mat or .safetensors file
    key : which array of the file, if several could be a bank
    axes : what the axes are, if the shape leaves that open: k counts filters, h rows, w columns and
        c channels. Commas part the axes where some are flattened: "kchw", "k,hw", "wh,k".
    shape : the (h, w) of flattened filters that aren't square

    Returns
    -------
    DataFrame with a row for each filter, and the columns
        x, y : the centre in pixels; the top-left pixel's centre is (0, 0), and y runs down
        orientation : radians in [0, π), the direction across the stripes
        frequency : cycles per pixel
        phase : in (−π, π], of cos(2π·frequency·r1 + phase)
        amplitude, offset : the Gabor's positive factor, and the constant
        width, length : the envelope's σ across and along the stripes
        r2 : the share of the filter's variance that the fit explains
        reliable, status : whether the parameters mean something, and if not, why
        red, green, blue : for colour, the Gabor's weight in each channel; the largest is 1
        frequency_bandwidth (octaves), orientation_bandwidth (radians) : full widths at half
            amplitude of the spectrum; NaN where the band reaches frequency 0 or the Nyquist limit
        aspect_ratio, nx, ny

    A filter that is constant or not finite gets NaN, and doesn't stop the others.
    """
    return fit_bank(open_bank(bank, key, axes, shape).filters, progress)


def open_bank(
    bank: ArrayLike | str | os.PathLike[str], key: str | None, axes: str | None, shape: Shape | None
) -> Bank:
    shape = tuple(shape) if shape else None
    if isinstance(bank, str | os.PathLike):
        return _open_file(Path(bank), key, axes, shape)
    array = np.asarray(bank)
    if array.dtype.kind not in "biuf":
        raise InputError(f"A bank is an array of real numbers, not of {array.dtype}.")
    layouts = with_single_field(plausible_layouts(array.shape, shape), array, shape)
    # In Python, the documented layouts come first.
    if array.ndim == 3 and (not layouts or max(array.shape[1:]) <= 2 * min(array.shape[1:])):
        layouts = ["k,h,w"]
    layout = axes or _only_layout(layouts, "The bank", array.shape)
    return Bank(arrange(array, layout, shape), f"axes {layout}")


def _open_file(path: Path, key: str | None, axes: str | None, patch: Shape | None) -> Bank:
    shapes, matlab = array_shapes(path), path.suffix.lower() == ".mat"
    ours = {"basis", "filters"} <= shapes.keys() and _is_our_basis(path)
    if ours:
        key, axes = key or "basis", axes or "khwc"[: len(shapes["basis"])]
    likely = [name for name, each in shapes.items() if plausible_layouts(each, patch, matlab)]
    key = choose_array(path, shapes, key, likely)
    array = read_array(path, key)
    layouts = with_single_field(plausible_layouts(array.shape, patch, matlab), array, patch)
    layout = axes or _only_layout(layouts, f"{key} in {path}", array.shape)
    kind = "feature" if ours and key == "basis" else "filter"
    return Bank(arrange(array, layout, patch), f"{key} in {path.name}, axes {layout}", kind)


def _is_our_basis(path: Path) -> bool:
    try:
        load_basis(path)
    except InputError:
        return False
    return True


def _only_layout(layouts: list[str], name: str, shape: Shape) -> str:
    if len(layouts) == 1:
        return layouts[0]
    choices = " or ".join(layouts) or "such as khw, kchw or k,hw, and with --shape if flattened"
    raise InputError(
        f"{name} has shape {shape}, which doesn't settle what its axes are. Say so with --axes "
        f"{choices} (k filters, h rows, w columns, c channels)."
    )
