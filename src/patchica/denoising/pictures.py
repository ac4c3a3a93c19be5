"""Denoising the channels of one picture: three together if they are colours, or each alone."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from patchica.common.layouts import RGB_CHANNELS
from patchica.common.progress import Progress, share_of
from patchica.denoising.estimation import NO_NOISE, noise_correlation
from patchica.denoising.model import shipped_denoiser
from patchica.denoising.storing import Channel
from patchica.denoising.tiles import denoise_channels


def denoise_picture(channels: Sequence[Channel], progress: Progress) -> bool:
    """Returns whether any channel had to be dithered."""
    originals: list[Channel] = []
    copies: list[tuple[Channel, Channel]] = []
    for channel in channels:
        # Grey is often saved as RGB, and its noise is then in all three.
        if original := next((each for each in originals if _is_same(each, channel)), None):
            copies.append((channel, original))
        elif channel.noise != NO_NOISE and not channel.missing.all():
            originals.append(channel)

    denoiser = shipped_denoiser()
    if len(originals) == RGB_CHANNELS:
        pixels, missing, noises, _ = zip(*originals, strict=True)
        correlation = noise_correlation(pixels, reduce(or_, missing), noises)
        return denoise_channels(denoiser.color, originals, correlation, progress)
    dithered = [
        denoise_channels(denoiser.grey, [each], np.eye(1), share_of(progress, done, len(originals)))
        for done, each in enumerate(originals)
    ]
    for copy, original in copies:
        np.copyto(copy.output, original.output, where=~copy.missing)
    return any(dithered)


def _is_same(first: Channel, second: Channel) -> bool:
    return np.array_equal(first.missing, second.missing) and bool(
        np.all((first.pixels == second.pixels) | first.missing)
    )
