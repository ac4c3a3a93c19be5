"""Descriptors of pairs that come straight from the components' shapes, with no Gabor fit."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import gaussian_filter

from patchica.common.arrays import Array
from patchica.common.threads import map_in_order
from patchica.dependence.descriptors import cosines
from patchica.dependence.probes import STIMULI, fourth_moments
from patchica.ica.scaling import ROUNDING

# Gaussians' σ, in units of the finest detail that the basis holds: a pixel, for a whole one.
_SHIFTS = {"near_shift": 0.7, "far_shift": 1.5}
_WINDOWS = {"fine_spectrogram": 1.5, "coarse_spectrogram": 3.0}
_MAX_SHIFT = 3  # twice the larger σ
_WINDOW_REACH = 2.5  # in σ, where the window has fallen to 4%


@dataclass(frozen=True)
class Shapes:
    """In each (k, k) matrix, the row is the conditioning component."""

    likeness: dict[str, Array]  # (k, k), symmetric and the same for either sign of a component
    signed: dict[str, Array]  # (k, k), change sign with either component, as the mean does
    traits: dict[str, Array]  # (k,)

    def table(self, i: Array, j: Array) -> dict[str, Array]:
        pairwise = self.likeness | self.signed
        return {name: values[i, j].astype(np.float32) for name, values in pairwise.items()}

    def column(self, name: str, i: Array, j: Array) -> Array:
        """One descriptor without its sign. A trait is named with its owner, as in `energy_j`."""
        trait, _, owner = name.rpartition("_")
        if trait in self.traits:
            return self.traits[trait][i if owner == "i" else j]
        return np.abs((self.likeness | self.signed)[name][i, j])

    def matrix(self, i: Array, j: Array) -> Array:
        """All that is known of these pairs: first `unsigned_columns`, then the signed ones."""
        columns = [values[i, j] for values in self.likeness.values()]
        columns += [values[which] for values in self.traits.values() for which in (i, j)]
        columns += [values[pair] for values in self.signed.values() for pair in ((i, j), (j, i))]
        return np.stack(columns, axis=1, dtype=np.float32)

    @property
    def unsigned_columns(self) -> int:
        return len(self.likeness) + 2 * len(self.traits)


def describe_shapes(basis: Array, filters: Array) -> Shapes:
    """Takes (k, h, w) or (k, h, w, 3) each."""
    k, height, width = basis.shape[:3]
    unit = max(1.0, (height * width / (k + 1)) ** 0.5)
    filters = filters.reshape(k, height, width, -1) / np.abs(filters).max()
    axes, gains, directions = np.linalg.svd(filters.reshape(k, -1), full_matrices=False)
    rank = int((gains > ROUNDING * gains[0]).sum())  # under k if the basis is overcomplete
    axes, gains = axes[:, :rank], gains[:rank] / gains[0]
    # The zero-phase whitened vectors lie midway between features and filters. They are
    # orthonormal, or else a tight frame.
    white = (axes @ directions[:rank]).reshape(filters.shape).astype(np.float32)
    power = np.square(np.abs(fft.rfft2(white, (2 * height, 2 * width), axes=(1, 2))))

    likeness = _shifted_correlations(white, unit) | {
        "spectrum": cosines(power),
        "envelope": cosines(gaussian_filter(white**2, unit, mode="constant", axes=(1, 2))),
    }
    signed = {
        "basis_cosine": cosines(basis),
        "filter_cosine": cosines(filters),
        "log_gain": axes * np.log(gains**2) @ axes.T,
    }
    spectrograms = map_in_order(
        lambda name: _spectrogram(white, _WINDOWS[name] * unit), [*_WINDOWS]
    )
    probes = map_in_order(lambda name: fourth_moments(filters, name, unit), STIMULI)
    moments = [*spectrograms, *probes]
    for name, (even, odd) in zip([*_WINDOWS, *STIMULI], moments, strict=True):
        own = np.maximum(np.diag(even), np.finfo(np.float32).tiny)
        likeness[name] = np.sqrt(even / np.outer(np.sqrt(own), np.sqrt(own)))
        signed[f"signed_{name}"] = odd / own[:, None]
    return Shapes(likeness, signed, _traits(basis, white, power.sum(3)))


def _shifted_correlations(white: Array, unit: float) -> dict[str, Array]:
    """The root energy of two vectors' cross-correlation, weighted by a Gaussian of the shift."""
    k, height, width, _ = white.shape
    step = round(unit)
    reach = _MAX_SHIFT * step
    padded = np.pad(white, ((0, 0), (reach, reach), (reach, reach), (0, 0)))
    energies = {name: np.zeros((k, k), np.float32) for name in _SHIFTS}
    for down, across in product(range(-_MAX_SHIFT, _MAX_SHIFT + 1), repeat=2):
        shifted = padded[:, reach + down * step :, reach + across * step :][:, :height, :width]
        squares = np.square(white.reshape(k, -1) @ shifted.reshape(k, -1).T)
        for name, sigma in _SHIFTS.items():
            energies[name] += squares * np.exp(-0.5 * (down**2 + across**2) / sigma**2)
    return {name: np.sqrt(energy) for name, energy in energies.items()}


def _spectrogram(white: Array, sigma: float) -> tuple[Array, Array]:
    """The fourth moments of the responses to Gabors with this envelope, at all frequencies."""
    half, stride = round(_WINDOW_REACH * sigma), int(sigma + 0.5)
    bell = np.exp(-0.5 * ((np.arange(2 * half) - half + 0.5) / sigma) ** 2, dtype=np.float32)
    padded = np.pad(white, ((0, 0), (half, half), (half, half), (0, 0)))
    windows = sliding_window_view(padded, (2 * half,) * 2, axis=(1, 2))[:, ::stride, ::stride]
    even, odd = np.zeros((2, len(white), len(white)))
    for row in windows.swapaxes(0, 1):
        spectra = fft.rfft2(row * np.outer(bell, bell)).reshape(len(white), -1)
        power = np.square(np.abs(spectra))
        even += power @ power.T
        odd += (spectra * power).view(np.float32) @ spectra.view(np.float32).T
    return even, odd


def _traits(basis: Array, white: Array, power: Array) -> dict[str, Array]:
    fy, fx = np.fft.fftfreq(power.shape[1])[:, None], np.fft.rfftfreq(2 * white.shape[2])
    shares, angle = power / power.sum((1, 2), keepdims=True), np.arctan2(fy, fx)
    energy = np.log(np.square(basis).reshape(len(basis), -1).sum(1))
    return {
        "energy": energy - energy.mean(),
        "frequency": (shares * np.hypot(fy, fx)).sum((1, 2)),
        "area": -np.log((white**4).sum((1, 2, 3))),
        "oriented": np.abs((shares * np.exp(2j * angle)).sum((1, 2))),
        "upright": (shares * np.cos(4 * angle)).sum((1, 2)),
        "grey": np.square(white.mean(3)).sum((1, 2)) * (white.shape[3] - 1),
    }
