"""Which layouts a bank of filters may have. `common.layouts` explains their letters."""

import math

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.layouts import (
    RGB_CHANNELS,
    Candidate,
    LayoutPolicy,
    Shape,
    in_standard_order,
    is_layout,
    likely_layouts,
    only_layout,
    sensible_lengths,
    split_layout,
)
from patchica.images.matrices import rows_are_related

# No data is recorded behind these limits.
MIN_SIDE, MAX_SIDE = 3, 128
_MAX_ASPECT = 2  # of the filters of a bank, whose shape is guessed
_MAX_FIELD_ASPECT = 4  # of a matrix that may be a single receptive field

_SIDES = range(MIN_SIDE, MAX_SIDE + 1)
_GREY_OR_RGB = (1, RGB_CHANNELS)  # Networks keep an axis for a single channel.
_SINGLE_FILTER = Candidate("h,w")
_UNFLATTENED = (
    Candidate("k,h,w"),
    Candidate("h,w,k"),
    Candidate("h,w,c"),
    Candidate("k,h,w,c", _GREY_OR_RGB),
    Candidate("k,c,h,w", _GREY_OR_RGB),
    # A network's deeper layers, such as (64, 64, 3, 3), are not three large colour filters.
    Candidate("h,w,c,k", _GREY_OR_RGB, unlikely_counts=(0, 1, 2, 3)),
)
_FLATTENED_BY_ROWS = tuple(map(Candidate, ("k,hw", "hw,k", "k,hwc", "k,chw", "hwc,k", "chw,k")))
_FLATTENED_BY_COLUMNS = tuple(map(Candidate, ("k,wh", "wh,k", "k,cwh", "cwh,k")))


def bank_policy(patch: Shape | None, *, column_major: bool = False) -> LayoutPolicy:
    """`patch` is the filters' height and width, if known. MATLAB flattens column by column."""
    flattened = _FLATTENED_BY_COLUMNS if column_major else _FLATTENED_BY_ROWS
    return LayoutPolicy(
        counted="filters",
        candidates=(_SINGLE_FILTER, *flattened, *_UNFLATTENED),
        sides=_SIDES,
        aspect_limits=(1, math.inf if patch else _MAX_ASPECT),
        examples="khw, kchw or k,hw, and with `shape` if flattened",
    )


def layout_in_memory(bank: Array, patch: Shape | None) -> str:
    """For an array from a Python caller, where the documented (k, h, w) comes first."""
    policy = bank_policy(patch)
    layouts = _possible_layouts(bank, policy, patch)
    if bank.ndim == 3:
        _, height, width = bank.shape
        if not layouts or max(height, width) <= _MAX_ASPECT * min(height, width):
            return "k,h,w"
    return only_layout(policy, layouts, "The bank", bank.shape)


def layout_in_file(bank: Array, name: str, policy: LayoutPolicy, patch: Shape | None) -> str:
    return only_layout(policy, _possible_layouts(bank, policy, patch), name, bank.shape)


def arrange(bank: Array, layout: str, patch: Shape | None) -> Array:
    """The bank as (k, h, w) or (k, h, w, 3). `patch` is (h, w), for filters that are flattened."""
    axes = split_layout(layout)
    layout, letters = ",".join(axes), "".join(axes)
    if not is_layout(letters):
        raise InputError(
            f"`axes={layout!r}` must name h and w, and may name k and c, once each: such as "
            "khw, kchw, or wh,k for flattened columns."
        )
    candidate = Candidate(layout, _GREY_OR_RGB) if len(axes) == 4 else Candidate(layout)
    lengths = sensible_lengths(candidate, _SIDES, bank.shape, patch)
    if lengths is None:
        raise InputError(
            f"An array of shape {bank.shape} doesn't fit `axes={layout!r}`. Filters have "
            f"{MIN_SIDE} to {MAX_SIDE} pixels a side and 1 or 3 channels, and flattened ones need "
            "`shape` unless they are square."
        )
    letters += "".join(letter for letter in "kc" if letter not in letters)
    unflattened = bank.reshape([lengths.get(letter, 1) for letter in letters])
    filters = in_standard_order(unflattened, letters)
    return filters if lengths.get("c") == RGB_CHANNELS else filters[..., 0]


def _possible_layouts(bank: Array, policy: LayoutPolicy, patch: Shape | None) -> list[str]:
    """A matrix with a side of 9, 16, 25... has a bank's shape, but may be one receptive field.

    It is not one, if the supposed filters have nothing to do with their neighbours.
    """
    layouts = likely_layouts(policy, bank.shape, patch)
    single = _SINGLE_FILTER.layout
    if single in layouts or not sensible_lengths(_SINGLE_FILTER, _SIDES, bank.shape, patch):
        return layouts
    if max(bank.shape) > _MAX_FIELD_ASPECT * min(bank.shape):
        return layouts
    filters_in_rows = (bank if layout.startswith("k") else bank.T for layout in layouts)
    return [single, *layouts] if any(map(rows_are_related, filters_in_rows)) else layouts
