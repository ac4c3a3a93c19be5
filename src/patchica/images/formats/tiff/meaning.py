"""What the samples of a TIFF directory stand for."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from patchica.images.formats.pages import COLOR_CHANNELS
from patchica.images.formats.refusals import unsupported
from patchica.images.formats.stored import MAX_UINT8, WIDEN_TO_16_BITS, Metadata
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import TiffVariant, bytes_of
from patchica.images.formats.tiff.encoding import ALPHAS, COLORS, MAX_PALETTE_BITS
from patchica.images.formats.tiff.layout import Directory, SampleLayout

RENDERED_SPACES = {PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB}  # by libtiff, which turns them into RGB

_NOT_CMYK = 2  # as the InkSet tag says it
_GDAL_ROLE = re.compile(rb'sample="(\d+)" role="colorinterp">(\w+)')
_GDAL_RGB = (b"Red", b"Green", b"Blue")


@lru_cache(maxsize=4)  # The pages of a stack share one palette, which may be long.
def stored_meaning(layout: SampleLayout, variant: TiffVariant) -> Metadata:
    palette = _palette(layout, variant)
    bits = layout.bits
    color = COLORS.get(layout.photometric, "other")
    if (color == "palette" and not palette) or layout.channels < COLOR_CHANNELS.get(color, 1):
        color = "other"
    is_packed = layout.dtype.kind == "u" and bits != 8 * layout.dtype.itemsize
    has_extras = layout.extra_samples and layout.channels > 1
    return Metadata(
        color=color,
        alpha=ALPHAS.get(layout.extra_samples[-1]) if has_extras else None,
        palette=palette,
        maximum=2**bits - 1 if bits and is_packed else None,
    )


def meaning_of(
    path: Path, directory: Directory, variant: TiffVariant
) -> tuple[list[int], Metadata]:
    """The channels to analyse, with alpha last, and what they mean."""
    layout = directory.layout
    if layout.dtype.kind == "c":
        raise unsupported(path, "complex samples")
    is_plain = layout.channels == 3 and layout.bits == 8 and layout.depth == 1
    if layout.photometric in RENDERED_SPACES and is_plain:
        return [0, 1, 2], Metadata(color="rgb")
    metadata = stored_meaning(layout, variant)
    if layout.photometric not in (*COLORS, PHOTOMETRIC.MASK) and layout.channels > 1:
        names = {each.value: each.name for each in PHOTOMETRIC}
        space = names.get(layout.photometric, layout.photometric)
        raise unsupported(path, f"{layout.channels} channels of {layout.dtype} in {space} colours")
    # Microscopes write two stains as RGB, and a palette may have lost its colours.
    if metadata.color == "other" or variant.numbers(directory.tags, TagCode.INK_SET) == [_NOT_CMYK]:
        metadata = replace(metadata, color="grey")

    channels = list(range(layout.channels))
    alpha = _alpha(layout, metadata)
    found = _GDAL_ROLE.findall(bytes_of(directory.tags, TagCode.GDAL_METADATA))
    roles = {role: int(band) for band, role in found if int(band) in channels}
    if metadata.color == "grey" and roles.keys() >= set(_GDAL_RGB):
        channels = [roles[role] for role in _GDAL_RGB]
        metadata = replace(metadata, color="rgb")
    elif metadata.color in ("grey", "inverted"):
        channels = [channel for channel in channels if channel not in alpha]
    else:
        channels = channels[: COLOR_CHANNELS[metadata.color or "grey"]]
    return channels + alpha, replace(metadata, alpha="straight" if alpha else None)


def has_short_palette(layout: SampleLayout, variant: TiffVariant) -> bool:
    """Old programs wrote colour maps that run to 255. libtiff scales them too."""
    brightest = np.frombuffer(layout.color_map, variant.order + "u2").max(initial=0)
    return bool(0 < brightest <= MAX_UINT8)


def _alpha(layout: SampleLayout, metadata: Metadata) -> list[int]:
    """The first alpha channel, if there is one. libtiff takes RGB's unnamed fourth for one too."""
    extras = layout.extra_samples
    if not extras and (metadata.color, layout.channels) == ("rgb", 4):
        extras = (EXTRASAMPLE.UNASSALPHA,)
    kinds = enumerate(extras, layout.channels - len(extras))
    return [channel for channel, kind in kinds if kind in ALPHAS and channel > 0][:1]


def _palette(layout: SampleLayout, variant: TiffVariant) -> list[list[int]] | None:
    if layout.photometric != PHOTOMETRIC.PALETTE or not layout.color_map or not layout.bits:
        return None
    colors = np.frombuffer(layout.color_map, variant.order + "u2").reshape(3, -1).T
    palette = np.zeros((2 ** min(layout.bits, MAX_PALETTE_BITS), 3), int)
    palette[: len(colors)] = colors[: len(palette)]
    return (palette * WIDEN_TO_16_BITS if has_short_palette(layout, variant) else palette).tolist()
