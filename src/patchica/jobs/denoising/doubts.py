"""Signs that a picture is not what the options say. Each note goes on from the image's name."""

from collections.abc import Iterator, Sequence

import numpy as np

from patchica.common.arrays import Array
from patchica.denoising.estimation import NO_NOISE, measure_noise
from patchica.denoising.noise import GaussianNoise, Noise
from patchica.images.levels import level_step
from patchica.jobs.denoising.channels import MeasuredImage, Page, not_numbers

_SURVEYED, _LEAST_SURVEYED = 1 << 16, 64  # values, whose range is held against a given sigma
_ALPHA_PRECISION = 1e-4  # of its range: less is the rounding of floats, and no noise


def about_estimates(
    noises: Sequence[Noise | None], missing: Array, counts_photons: bool
) -> Iterator[str]:
    if any(noise is None and not missing[..., c].all() for c, noise in enumerate(noises)):
        yield (
            "has a picture with too few adjacent pixels to measure its noise, which is left as it "
            "is. Give `sigma`."
        )
    steady = [each for each in noises if isinstance(each, GaussianNoise) and each != NO_NOISE]
    if any(each.seems_of_photons for each in steady):
        yield (
            "has noise that changes with the brightness, and its level was taken from where it is "
            "least. To remove all of it, pass `noise='poisson'`."
        )
    if counts_photons and steady:
        yield (
            "has a picture in which no gain can be measured, as its noise hardly follows its "
            "brightness. That noise is taken to be Gaussian."
        )


def about_sigma(sigma: float, samples: Array, missing: Array) -> Iterator[str]:
    step = 1 + samples.size // _SURVEYED
    values = samples[::step][~missing[::step]].astype(np.float64)
    if len(values) >= _LEAST_SURVEYED and 0 < np.ptp(values) < sigma:
        yield "has a picture whose values span less than `sigma`. Give that in the image's units."


def about_alpha(image: MeasuredImage, page: Page) -> Iterator[str]:
    """A bare array does not say whether its last channel is alpha, or one more stain."""
    if not image.has_alpha or image.stored.metadata.suffix not in (None, ".npy"):
        return
    alpha = page.samples[..., -1]
    cure = f"If it is not alpha, pass `axes={image.stored.axes.replace('c', 'k')!r}`."
    if not alpha.any():
        yield f"has an empty last channel, which was taken for alpha and hides the others. {cure}"
    elif _is_noisy(alpha):
        yield f"has a noisy last channel, which was taken for alpha and left as it is. {cure}"


def _is_noisy(alpha: Array) -> bool:
    missing = not_numbers(alpha)
    noise = measure_noise(alpha, missing, counts_photons=False)
    if noise is None or noise == NO_NOISE:
        return False
    values = alpha[~missing].astype(np.float64)
    return noise.sigma > max(level_step(values) / 2, _ALPHA_PRECISION * np.ptp(values))
