"""Bandwidths, against zero-padded FFTs and closed forms."""

import numpy as np
import pytest
from planted import gabor
from scipy.fft import fft2, fftshift
from scipy.ndimage import map_coordinates

from patchica import fit_gabors

PADDED = 512


def bandwidths_by_fft(pattern):
    """Octaves and degrees at half amplitude, through the peak of a zero-padded FFT."""
    spectrum = fftshift(np.abs(fft2(pattern, (PADDED, PADDED))))

    def amplitude(frequencies):
        at = np.array([frequencies.imag, frequencies.real]) * PADDED + PADDED // 2
        return map_coordinates(spectrum, at, order=1, cval=np.nan)

    row, column = np.unravel_index(spectrum.argmax(), spectrum.shape)
    peak = complex(column - PADDED // 2, row - PADDED // 2) / PADDED

    def edge(steps, frequencies):
        values = amplitude(frequencies)
        last = np.argmin(values >= spectrum.max() / 2)
        return steps[last] if last and np.isfinite(values[last]) else np.nan

    down, up, turn = np.linspace(1, 0, 4000), np.geomspace(1, 40, 4000), np.linspace(0, 180, 4000)
    degrees = sum(edge(turn, peak * np.exp(1j * np.radians(sense * turn))) for sense in (1, -1))
    return np.log2(edge(up, peak * up) / edge(down, peak * down)), degrees


def planted_gabors(shape, count, seed=0):
    """Of any phase, from narrow envelopes to those that the patch cuts, up to Nyquist's limit."""
    rng = np.random.default_rng(seed)
    return np.array(
        [
            gabor(
                shape,
                x=rng.uniform(0.1, 0.9) * (shape[1] - 1),
                y=rng.uniform(0.1, 0.9) * (shape[0] - 1),
                orientation=rng.uniform(0, np.pi),
                frequency=np.exp(rng.uniform(np.log(0.07), np.log(0.45))),
                phase=rng.uniform(-np.pi, np.pi),
                amplitude=1,
                width=np.exp(rng.uniform(np.log(0.8), np.log(min(shape) / 2))),
                length=np.exp(rng.uniform(np.log(1), np.log(min(shape) / 2))),
            )
            for _ in range(count)
        ]
    )


def measured(bank):
    fits = fit_gabors(bank)
    return np.c_[fits["frequency_bandwidth"], np.degrees(fits["orientation_bandwidth"])]


@pytest.mark.parametrize("shape", [(8, 8), (12, 12), (14, 24)])
def test_bandwidths_match_an_fft_of_planted_gabors(shape):
    bank = planted_gabors(shape, 40)
    expected = np.array([bandwidths_by_fft(each) for each in bank])
    found = measured(1e-3 * bank + 5)
    assert (np.isfinite(expected).sum(0) >= 10).all()
    np.testing.assert_allclose(found[:, 0], expected[:, 0], atol=0.02)
    np.testing.assert_allclose(found[:, 1], expected[:, 1], rtol=0.03)  # The FFT's grid is coarse.


def centered(nx, phase, frequency=0.08, side=33):
    middle = (side - 1) / 2
    return gabor((side, side), middle, middle, 0, frequency, phase, 1, nx / frequency, 4)


def test_an_odd_gabor_of_few_cycles_has_two_and_a_half_octaves():
    assert measured([centered(0.19, np.pi / 2)])[0, 0] == pytest.approx(2.50, abs=0.01)


def test_a_narrow_band_follows_the_envelopes_formula():
    half_height = np.sqrt(2 * np.log(2)) / (2 * np.pi)
    octaves, degrees = measured([centered(1.0, 1.0, frequency=0.25)])[0]
    assert octaves == pytest.approx(np.log2((1 + half_height) / (1 - half_height)), abs=0.002)
    assert degrees == pytest.approx(np.degrees(4 * np.arcsin(half_height / 2)), abs=0.02)


def test_bandwidths_that_do_not_exist_are_nan():
    blob, down_to_zero, up_to_nyquist = measured(
        [centered(0.1, 0), centered(0.24, 0), centered(0.5, 0, frequency=0.42)]
    )
    assert np.isnan(blob).all()
    assert np.isnan([down_to_zero[0], up_to_nyquist[0]]).all()
    assert np.isfinite([down_to_zero[1], up_to_nyquist[1]]).all()


def test_a_band_that_nears_zero_ends_without_absurd_values():
    octaves = measured([centered(0.19, phase) for phase in np.linspace(0.9, np.pi / 2, 80)])[:, 0]
    assert np.isnan(octaves[0])
    assert 4 < np.nanmax(octaves) <= 5
