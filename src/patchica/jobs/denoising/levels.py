"""The noise that was found in an image, as its user sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array
from patchica.denoising.noise import Noise, PhotonNoise
from patchica.jobs.denoising.channels import MeasuredImage


@dataclass(frozen=True)
class NoiseLevel:
    """The noise of an image, in its own units.

    For one grey picture, each attribute is a number. Otherwise it is an array, with the axes of
    the stack and then one for the channels other than alpha.

    Attributes
    ----------
    sigma : float or ndarray
        The standard deviation; for photon noise, at the median brightness.
    gain, offset : float or ndarray
        Photon noise has the variance gain · (value − offset). Both are NaN for Gaussian noise.
    coarse : float or ndarray
        The deviation at low frequencies, in the flattest quarter of the picture; NaN for photon
        noise. Far above `sigma`, it is texture, or noise that neighbouring pixels share, as in CT.
        To remove that, give it to `denoise` as `sigma`.

    Examples
    --------
    >>> import numpy as np
    >>> import patchica
    >>> stack = np.random.default_rng(0).normal(size=(2, 128, 128)) * [[[1]], [[4]]]
    >>> patchica.estimate_noise(stack).sigma.round()
    array([1., 4.])
    """

    sigma: Array
    gain: Array
    offset: Array
    coarse: Array


def noise_level(image: MeasuredImage, noises: Sequence[Noise]) -> NoiseLevel:
    """From the noise of each channel of each page."""
    channels = (image.channel_count,) if "c" in image.stored.axes else ()
    rows = [
        (each.sigma, each.gain, each.offset, np.nan)
        if isinstance(each, PhotonNoise)
        else (each.sigma, np.nan, np.nan, each.coarse)
        for each in noises
    ]
    sigma, gain, offset, coarse = np.transpose(rows).reshape(
        -1, *image.stored.stack_shape, *channels
    )
    scale, zero = image.quantity.scale, image.quantity.zero
    return NoiseLevel(abs(scale) * sigma, scale * gain, zero + scale * offset, abs(scale) * coarse)
