"""`fit_gabors` against SciPy's `least_squares` with two starts, on a learned basis."""

from argparse import Namespace

import numpy as np
from scipy.optimize import least_squares

import patchica
from benchmarks.measuring import print_header, print_row, timed
from patchica.common.arrays import Array

_FFT_SIZE = 64  # zero-padded, to find the frequency that a fit starts from
_START_WIDTH, _START_LENGTH = 1.5, 3  # in pixels, about those of a 12×12 patch's features
_START_PHASES = (0, 1.5)  # an even and a nearly odd Gabor


def run(arguments: Namespace) -> None:
    bank = patchica.learn(arguments.images).basis
    patchica.fit_gabors(bank[:2])
    ours, table = timed(patchica.fit_gabors, bank)
    theirs, r2 = timed(lambda: [scipy_r2(each) for each in bank])
    print_header("patchica", "SciPy", "Ratio", "Median R²", "SciPy's")
    scores = f"{table['r2'].median():.3f}", f"{np.median(r2):.3f}"
    print_row([f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.0f}", *scores])


def scipy_r2(pattern: Array) -> float:
    target = (pattern - pattern.mean()) / np.abs(pattern).max()
    rows, columns = np.indices(target.shape)

    def misfit(parameters: Array) -> Array:
        x, y, angle, frequency, width, length, phase, amplitude = parameters
        r = (columns - x + 1j * (rows - y)) * np.exp(-1j * angle)
        envelope = np.exp(-0.5 * ((r.real / width) ** 2 + (r.imag / length) ** 2))
        gabor = amplitude * envelope * np.cos(2 * np.pi * frequency * r.real + phase)
        return (gabor - gabor.mean() - target).ravel()

    y, x = np.unravel_index(np.abs(target).argmax(), target.shape)
    spectrum = np.abs(np.fft.fft2(target, (_FFT_SIZE, _FFT_SIZE)))
    row, column = np.unravel_index(spectrum.argmax(), spectrum.shape)
    peak = complex(*np.fft.fftfreq(_FFT_SIZE)[[column, row]])
    shape = (x, y, np.angle(peak), abs(peak), _START_WIDTH, _START_LENGTH)
    starts = [(*shape, phase, 1) for phase in _START_PHASES]
    cost = min(least_squares(misfit, start, max_nfev=100).cost for start in starts)
    return float(1 - 2 * cost / np.square(target).sum())
