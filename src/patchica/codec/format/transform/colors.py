"""From filtered planes to the channels of pixels."""

from dataclasses import dataclass
from typing import NamedTuple

from patchica.codec.format.integers import rounded, within
from patchica.codec.format.transform.filter_loops import CORRECTION_BITS
from patchica.codec.format.transform.layout import BASIS_BITS, SAMPLE_BITS
from patchica.common.arrays import Array
from patchica.common.jit import kernel


@dataclass(frozen=True)
class Colors:
    """A pixel is `centers + axes @ planes`."""

    centers: Array  # (channels,), in pixel values
    axes: Array  # (channels, planes), with BASIS_BITS fractional bits


class FilteredArea(NamedTuple):
    samples: Array  # (planes, H, W), of the whole picture and unfiltered
    top: int
    left: int
    corrections: Array  # (planes, h, w): the filter's outputs in the area
    strengths: Array  # (planes,): the step times each plane's gain


@kernel
def mix_channel(area: FilteredArea, axis: Array, center: int, peak: int, channel: Array) -> None:
    """Fill (h, w) `channel`, given its weight for each plane in `axis`."""
    samples, top, left, corrections, strengths = area
    for row in range(len(channel)):
        totals = channel[row]
        for column in range(len(totals)):
            totals[column] = 0
        for plane in range(len(samples)):
            line, outputs = samples[plane, top + row, left:], corrections[plane, row]
            strength, weight = strengths[plane], axis[plane]
            for column in range(len(totals)):
                change = rounded(outputs[column] * strength, CORRECTION_BITS)
                totals[column] += weight * (line[column] + change)
        for column in range(len(totals)):
            pixel = center + rounded(totals[column], BASIS_BITS + SAMPLE_BITS)
            totals[column] = within(pixel, peak)
