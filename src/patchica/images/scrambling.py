"""Pictures with random phases: all that is left of one is its spectrum."""

import numpy as np
from scipy import fft, ndimage

from patchica.common.arrays import Array

_LARGE_HOLE = 5  # pixels a side. Filling such a hole would leave a patch without detail.


def scrambled(picture: Array, rng: np.random.Generator) -> Array:
    """A Gaussian texture with the picture's mean, spectrum and mask, in float32.

    All channels get the same turn of each phase, which keeps the relations between them.
    """
    channels = np.atleast_3d(picture).astype(np.float64)
    sides = channels.shape[:2]
    # The phases of real noise have the symmetry that keeps a picture real.
    noise = fft.rfft2(rng.standard_normal(sides))
    spectrum = (
        _periodic_spectrum(_with_small_holes_filled(channels)) * (noise / np.abs(noise))[..., None]
    )
    texture = fft.irfft2(spectrum, sides, axes=(0, 1)) + np.nanmean(channels, (0, 1))
    texture[np.isnan(channels)] = np.nan
    return texture.reshape(picture.shape).astype(np.float32)


def _with_small_holes_filled(channels: Array) -> Array:
    """Each dead pixel or line would otherwise add a little of every frequency."""
    masked = np.isnan(channels[..., 0])
    if not masked.any():
        return channels
    from skimage.restoration import inpaint_biharmonic  # Few images need it, and it loads slowly.

    large = ndimage.maximum_filter(ndimage.minimum_filter(masked, _LARGE_HOLE), _LARGE_HOLE)
    nearest = ndimage.distance_transform_edt(masked, return_distances=False, return_indices=True)
    filled = channels[tuple(nearest)]
    if (small := masked & ~large).any():
        filled = inpaint_biharmonic(filled, small, channel_axis=2)
    filled[large] = np.nan
    return filled


def _periodic_spectrum(channels: Array) -> Array:
    """The spectrum of the picture less its mean, without the jumps at its borders and its mask.

    The FFT joins opposite borders, and scrambling would spread that seam over the whole picture
    as upright stripes. So this takes the periodic picture whose steps are nearest to the visible
    ones, which without a mask is Moisan's (2011) periodic component.
    """
    height, width = channels.shape[:2]
    laplacian = np.zeros_like(channels)
    for axis in (0, 1):
        steps = np.diff(channels, axis=axis, append=np.nan)
        steps[np.isnan(steps)] = 0
        laplacian += steps - np.roll(steps, 1, axis)
    down, across = fft.fftfreq(height)[:, None], fft.rfftfreq(width)
    gains = 2 * np.cos(2 * np.pi * down) + 2 * np.cos(2 * np.pi * across) - 4  # the Laplacian's
    gains[0, 0] = np.inf
    # The visible part's energy will be spread over the masked part too.
    visible_share = np.mean(~np.isnan(channels))
    return fft.rfft2(laplacian, axes=(0, 1)) / (gains * np.sqrt(visible_share))[..., None]
