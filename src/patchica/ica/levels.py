"""Patches of several channels, as each channel's level and the detail about it.

Stains and bands differ in level by far more than their detail varies. Left in, a trace of that
would outweigh the detail in every feature. So the levels get components of their own.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from patchica.blocks.arithmetic import as_float64, asarray_like, namespace_of
from patchica.blocks.base import Blocks, Sums
from patchica.common.arrays import Array
from patchica.ica.geometry import strongest_positive
from patchica.ica.scaling import ROUNDING


@dataclass(frozen=True)
class ChannelLevels:
    """A patch is n values, which run through the channels fastest."""

    channels: int
    gains: Array  # (n,), which give each channel's detail one size
    filters: Array  # (m, n): the principal components of the levels less their common mean
    features: Array  # (m, n)

    @classmethod
    def of(cls, patches: Blocks, channels: int, most: int) -> Self:
        """With at `most` so many components, each with a mean square of 1."""
        scatter, sizes = patches.sum(partial(_sums, channels))
        variances, axes = np.linalg.eigh(scatter / patches.rows)
        count = min(most, channels - 1, int((variances > ROUNDING**2 * variances[-1]).sum()))
        spreads = np.sqrt(variances[::-1][:count, None])
        axes = axes.T[::-1][:count]
        pixels = patches.columns // channels
        patterns = np.tile(strongest_positive(axes)[:, None] * axes, pixels)
        gains = np.tile(
            np.divide(sizes.max(), sizes, where=sizes > 0, out=np.ones(channels)), pixels
        )
        return cls(channels, gains, patterns / (spreads * pixels), patterns * spreads)

    def details(self, patches: Array) -> Array:
        details = _split(self.channels, patches)[1].reshape(patches.shape)
        return namespace_of(patches).astype(
            details * asarray_like(self.gains, details), patches.dtype
        )


def _split(channels: int, patches: Array) -> tuple[Array, Array]:
    """The levels (rows, 1, channels) and the details (rows, pixels, channels), in float64."""
    pixels = as_float64(patches).reshape(len(patches), patches.shape[1] // channels, channels)
    levels = namespace_of(pixels).mean(pixels, axis=1, keepdims=True)
    return levels, pixels - levels


def _sums(channels: int, patches: Array) -> Sums:
    """Absolute values keep a few bright spots from deciding a channel's size."""
    levels, details = _split(channels, patches)
    xp = namespace_of(levels)
    differences = levels[:, 0] - xp.mean(levels, axis=2)
    return differences.T @ differences, xp.sum(abs(details), axis=(0, 1))
