"""What the axes of a filter bank mean.

A layout names each axis: k counts filters, h rows, w columns and c channels. An axis with several
letters is flattened, with the last letter running fastest. So PyTorch has "k,c,h,w", and a MATLAB
dictionary with a patch in each column has "wh,k".
"""

import math

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.matrices import rows_are_related

MIN_SIDE, MAX_SIDE = 3, 128
_MAX_ASPECT = 2
_MAX_FIELD_ASPECT = 4

_USUAL = {
    2: ("h,w", "k,hw", "hw,k", "k,hwc", "k,chw", "hwc,k", "chw,k"),
    3: ("k,h,w", "h,w,k", "h,w,c"),
    4: ("k,h,w,c", "k,c,h,w", "h,w,c,k"),
}
_USUAL_COLUMN_MAJOR = _USUAL | {2: ("h,w", "k,wh", "wh,k", "k,cwh", "cwh,k")}

Shape = tuple[int, ...]


def plausible_layouts(shape: Shape, patch: Shape | None, column_major: bool = False) -> list[str]:
    """The usual layouts that make filters of a sensible shape. Square ones rule out the others."""
    usual = (_USUAL_COLUMN_MAJOR if column_major else _USUAL).get(len(shape), ())
    aspects = {}
    for layout in usual:
        # A network's deeper layers, such as (64, 64, 3, 3), are not three large colour filters.
        if (sizes := _sizes(layout, shape, patch)) and (layout != "h,w,c,k" or sizes["k"] > 3):
            aspects[layout] = max(sizes["h"], sizes["w"]) / min(sizes["h"], sizes["w"])
    most = 1 if 1 in aspects.values() else math.inf if patch else _MAX_ASPECT
    return [layout for layout, aspect in aspects.items() if aspect <= most]


def with_single_field(layouts: list[str], bank: Array, patch: Shape | None) -> list[str]:
    """A matrix with a side of 9, 16, 25... may be one filter, though it has a bank's shape.

    It is not, if its supposed filters have nothing to do with their neighbours.
    """
    if "h,w" in layouts or not _sizes("h,w", bank.shape, patch):
        return layouts
    if max(bank.shape) > _MAX_FIELD_ASPECT * min(bank.shape):
        return layouts
    filters = (bank if layout.startswith("k") else bank.T for layout in layouts)
    return ["h,w", *layouts] if any(map(rows_are_related, filters)) else layouts


def arrange(bank: Array, layout: str, patch: Shape | None) -> Array:
    """The bank as (k, h, w) or (k, h, w, 3). `patch` is (h, w), for filters that are flattened."""
    layout = layout if "," in layout else ",".join(layout)
    letters = layout.replace(",", "")
    if len(set(letters)) < len(letters) or not {"h", "w"} <= set(letters) <= set("khwc"):
        raise InputError(
            f"--axes {layout} must name h and w, and may name k and c, once each: such as "
            "khw, kchw, or wh,k for flattened columns."
        )
    sizes = _sizes(layout, bank.shape, patch)
    if not sizes:
        raise InputError(
            f"An array of shape {bank.shape} doesn't fit --axes {layout}. Filters have {MIN_SIDE} "
            f"to {MAX_SIDE} pixels a side and 1 or 3 channels, and flattened ones need --shape "
            "unless they are square."
        )
    letters += "".join(letter for letter in "kc" if letter not in letters)
    arranged = bank.reshape([sizes.get(letter, 1) for letter in letters])
    arranged = arranged.transpose([letters.index(letter) for letter in "khwc"])
    return arranged if arranged.shape[3] == 3 else arranged[..., 0]


def _sizes(layout: str, shape: Shape, patch: Shape | None) -> dict[str, int] | None:
    """The length of each letter's axis, if the layout can describe this shape."""
    groups, sizes = layout.split(","), {}
    if len(groups) != len(shape):
        return None
    for group, length in zip(groups, shape, strict=True):
        if len(group) == 1:
            sizes[group] = length
            continue
        side = math.isqrt(length // 3 if "c" in group else length)
        known = dict(zip("hwc", (*(patch or (side, side)), 3), strict=True))
        if math.prod(known.get(letter, 0) for letter in group) != length:
            return None
        sizes |= {letter: known[letter] for letter in group}
    sides = sizes["h"], sizes["w"]
    channels = (1, 3) if len(shape) == 4 else (3,)
    sensible = MIN_SIDE <= min(sides) <= max(sides) <= MAX_SIDE and sizes.get("c", 3) in channels
    return sizes if sensible and patch in (None, sides) else None
