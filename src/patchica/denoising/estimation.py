"""Measuring the noise of a picture from the picture alone."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np
from scipy import special

from patchica.common.arrays import Array
from patchica.denoising.flats import missing_or_near_flats
from patchica.denoising.noise import GaussianNoise, Noise, PhotonNoise
from patchica.denoising.squares import (
    ROUNDING,
    Places,
    Squares,
    fitting_side,
    quiet_squares,
    usable_places,
)
from patchica.denoising.variance_line import Line, variance_line

NO_NOISE = GaussianNoise(0.0)

_MOST_CLIPPED = 1 / 16  # of a square's pixels
_LEAST_UNCLIPPED, _LEAST_UNCLIPPED_SHARE = 32, 0.05  # of the squares; or else all are used
_FLATTER_SHARE = 0.25  # of the squares
_END_SHARE = 0.01  # of the squares, which count as the darkest or the brightest
_LARGEST_RATIO = 1e50  # whose fourth power float64 still holds
_MOST_EXCESS = 1.5  # of the quiet squares' variance over what all squares allow
# Noise of over two levels repeats a value in under a seventh of the steps to a neighbour.
_COARSE_LEVELS, _MOST_REPEATS, _DRAWN_SQUARES = 2, 0.25, 1000
_CLEARANCE = 8  # pixels from a flat area: about half the pitch of lines of text


def measure_noise(channel: Array, missing: Array, counts_photons: bool) -> Noise | None:
    """None if too few pixels are there. Photon noise needs a variance that follows brightness."""
    side = fitting_side(missing)
    if side is None:
        return None
    # What lies beside a flat area may be a drawing's edges.
    if places := usable_places(missing_or_near_flats(channel, missing, _CLEARANCE), side):
        return _noise_at(places, channel, counts_photons)
    # But so it is everywhere in a narrow specimen on padding, and where photons are rare.
    unusable = missing if counts_photons else missing_or_near_flats(channel, missing, 0)
    places = usable_places(unusable, side)
    noise = _noise_at(places, channel, counts_photons) if places else NO_NOISE
    return noise if isinstance(noise, PhotonNoise) or noise.is_white else NO_NOISE


def _noise_at(places: Places, channel: Array, counts_photons: bool) -> Noise:
    pixels = _unclipped(places.cut(channel), counts_photons)
    if not len(pixels):
        return NO_NOISE
    unit = _spread(pixels)
    squares = Squares.of(pixels / unit)
    line = variance_line(squares)
    if counts_photons and line:
        offset = line.center - line.variance / line.slope
        at_median = line.deviation(float(np.median(squares.means)))
        return PhotonNoise(unit * line.slope, unit * offset, unit * at_median)
    noise = _gaussian_noise(squares, line, unit)
    return NO_NOISE if _is_drawn(pixels, noise.sigma) else noise


def _spread(pixels: Array) -> float:
    """A unit in which no square overflows, and which a stray value does not set."""
    low, high = np.quantile(pixels[:, 0], [_END_SHARE, 1 - _END_SHARE])
    return float(max(high - low, np.ptp(pixels) / _LARGEST_RATIO) if high > low else np.ptp(pixels))


def _is_drawn(pixels: Array, sigma: float) -> bool:
    """Labels and enlarged pixels often equal their neighbours, which such noise would not allow."""
    some = pixels[:: 1 + len(pixels) // _DRAWN_SQUARES]
    steps = np.abs(np.diff(some))
    is_inner = (some[:, 1:] > some.min()) & (some[:, 1:] < some.max())
    is_repeated = (is_inner & (steps == 0)).sum() > _MOST_REPEATS * is_inner.sum()
    return bool(is_repeated and sigma > _COARSE_LEVELS * steps.min(where=steps > 0, initial=np.inf))


def _gaussian_noise(squares: Squares, line: Line | None, unit: float) -> GaussianNoise:
    """If the noise varies over the picture, this is its least."""
    quiet = squares.high[quiet_squares(squares.detail, squares.grain)]
    variance = np.median(np.square(quiet).mean(0))  # A regular pattern has only a few frequencies.
    # One that fills the highest frequencies of the quiet squares leaves those of others empty.
    count = quiet.shape[1]
    typical = special.chdtri(count, 1 - _FLATTER_SHARE) / count
    variance = min(variance, _MOST_EXCESS * np.quantile(squares.grain, _FLATTER_SHARE) / typical)
    if variance < ROUNDING:
        return NO_NOISE
    sigma = unit * math.sqrt(variance)
    flatter = squares.detail <= np.quantile(squares.detail, _FLATTER_SHARE)
    tilt = squares.coarse[flatter].mean() / max(squares.grain[flatter].mean(), variance)
    ends = np.quantile(squares.means, [_END_SHARE, 1 - _END_SHARE])
    strongest = unit * max(map(line.deviation, ends)) if line else sigma
    return GaussianNoise(sigma, sigma * math.sqrt(tilt), strongest)


def _unclipped(pixels: Array, counts_photons: bool) -> Array:
    """Clipping hides noise. But a count of zero is as true as any other."""
    is_clipped = pixels == pixels.max()
    if not counts_photons:
        is_clipped |= pixels == pixels.min()
    if is_clipped.all():  # a mask, or a halftone
        return pixels[:0]
    clear = pixels[is_clipped.mean(1) <= _MOST_CLIPPED]
    is_enough = len(clear) >= max(_LEAST_UNCLIPPED, _LEAST_UNCLIPPED_SHARE * len(pixels))
    return clear if is_enough and np.ptp(clear) else pixels


def noise_correlation(channels: Sequence[Array], missing: Array, noises: Sequence[Noise]) -> Array:
    """Between the channels. Demosaicing and JPEG make them share much of their noise."""
    side = fitting_side(missing)
    unusable = reduce(or_, (missing_or_near_flats(each, missing, _CLEARANCE) for each in channels))
    places = usable_places(unusable, side) if side else None
    if places is None:
        return np.eye(len(channels))
    cuts = [
        noise.stabilized(places.cut(each)) for each, noise in zip(channels, noises, strict=True)
    ]
    unit = max(np.ptp(cut) for cut in cuts) or 1.0
    squares = [Squares.of(cut / unit) for cut in cuts]
    quiet = quiet_squares(
        np.sum([each.detail for each in squares], 0), np.sum([each.grain for each in squares], 0)
    )
    high = np.array([each.high[quiet].ravel() for each in squares])
    return np.corrcoef(high) if high.std(1).all() else np.eye(len(channels))
