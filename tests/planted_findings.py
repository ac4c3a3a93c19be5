"""Data on which the papers' claims are true or false, taken through the real experiments."""

from functools import cache

import numpy as np
import pandas as pd
from planted import gabor
from scipy.special import expit
from scipy.stats import ortho_group

import patchica
from patchica.basis.record import Basis
from patchica.blocks.local import LocalBlocks
from patchica.common.progress import silent
from patchica.common.threads import serial_blas
from patchica.dependence.descriptors import describe_pairs
from patchica.ica.importance import ComponentMeasures
from patchica.images.sources import gather_sources
from patchica.jobs.analysis.paper import follow_paper
from patchica.jobs.analysis.published import InSampleErrors
from patchica.jobs.analysis.settings import InkiSettings
from patchica.jobs.learning.result import PatchCounts
from patchica.jobs.papers.inki.measures import examine, in_sample_errors
from patchica.jobs.papers.inki.run import run_trial
from patchica.jobs.papers.inki.trial import PairFindings
from patchica.principal.letter_experiment import BLIND_SPOT, LetterRuns, separate_letters
from patchica.principal.letters import draw_events
from patchica.principal.measurements import measure_patches

# Inki: images

SMALL = InkiSettings(patch_size=5, patches=6000)


@cache
@serial_blas
def photographs():
    return run_trial(gather_sources(patchica.sample_photographs(), SMALL), SMALL, silent)[0]


@cache
@serial_blas
def white_noise():
    """Sparse pixels that are independent, so of one contrast everywhere."""
    images = np.random.default_rng(0).laplace(size=(100, 100))
    return run_trial(gather_sources(images, SMALL), SMALL, silent)[0]


# Inki: Gabors, and responses whose conditional statistics are functions of how they lie

SIDE, COUNT, ACTIVE = 12, 36, 4.0


def random_gabors():
    rng = np.random.default_rng(0)
    ranges = {
        "x": (3, 8),
        "y": (3, 8),
        "orientation": (0, np.pi),
        "frequency": (0.15, 0.3),
        "phase": (-np.pi, np.pi),
        "amplitude": (1, 1),
        "width": (1, 2),
        "length": (1.2, 2.4),
    }
    return pd.DataFrame({name: rng.uniform(*ends, COUNT) for name, ends in ranges.items()})


def descriptors(table):
    """Each from 0 to 1, and width from −1 to 1."""
    return [each / np.abs(each).max() for each in describe_pairs(table, (SIDE, SIDE)).values()]


def scaled(values, low, high):
    return low + (high - low) * (values - values.min()) / np.ptp(values)


@serial_blas
def planted_run(table, variance, mean, *, rows=600, share=0.012, blemish=0.0, perceptrons=False):
    """Each component is active in `rows` patches, a `share` of all, and no other ever is.

    There the others have the given mean and variance, (k, k) each, but for sampling noise.
    `blemish` is the noise on each feature, relative to the feature.
    """
    rng = np.random.default_rng(0)
    features = np.array([gabor((SIDE, SIDE), **row) for _, row in table.iterrows()])
    noise = rng.standard_normal(features.shape) * features.std((1, 2), keepdims=True)
    features += np.reshape(blemish, (-1, 1, 1)) * noise

    y = rng.choice([-1.0, 1.0], (round(rows / share), COUNT))
    for i in range(COUNT):
        own = slice(i * rows, (i + 1) * rows)
        y[own] = mean[i] + np.sqrt(variance[i]) * y[own]
        y[own, i] = ACTIVE
    y = rng.permutation(y) * rng.choice([-1, 1], (len(y), 1))
    unused = ComponentMeasures(*np.zeros((5, COUNT)))
    responses, settings = LocalBlocks.of(y), InkiSettings(normalize=False)
    found = follow_paper(Basis(features, features, {}), unused, responses, settings, silent, [])
    errors = in_sample_errors(found, 0) if perceptrons else without_perceptrons(found)
    unnormalized = PairFindings(found.pairs, {name: each.product for name, each in errors.items()})
    return examine(found, unnormalized, responses, PatchCounts(len(y), 0, 0, len(y), 0), errors)


def without_perceptrons(found):
    return {
        name: InSampleErrors(fit.errors.error, fit.errors.without, np.nan, np.nan, fit.noise_floor)
        for name, fit in found.products.items()
    }


def scatter(size, seed=1):
    """What no descriptor explains."""
    return np.random.default_rng(seed).uniform(-size, size, (COUNT, COUNT))


def sizes(table):
    return scaled((table["width"] * table["length"]).rank().to_numpy(), 0, 1)


@cache
def as_in_the_paper():
    table = random_gabors()
    width, orientation, collinearity, overlap = descriptors(table)
    alike = -((width - 0.15) ** 2)
    for_variance = 0.5 * alike - 1.2 * orientation + 0.9 * collinearity + 2.2 * overlap
    for_mean = 0.4 * alike - 0.3 * orientation + 0.9 * collinearity + 2.2 * overlap
    variance = 0.5 + 2.5 * expit(3 * (for_variance - np.median(for_variance))) + scatter(0.48)
    mean = scaled(for_mean, 0.2, 0.9) + scatter(0.06, seed=2)
    blemish = 0.2 * (1 - sizes(table))
    return planted_run(table, variance, mean, rows=2500, blemish=blemish, perceptrons=True)


@cache
def the_other_way_round():
    """Width matters most and overlap least, and the variance's curves are upside down."""
    table = random_gabors()
    width, orientation, collinearity, overlap = descriptors(table)
    for_variance = 3 * width + 0.5 * orientation - 1.2 * collinearity - 0.3 * overlap
    for_mean = -2 * width - 2 * orientation + 0.3 * collinearity + 0.3 * overlap
    variance = np.exp(scaled(for_variance, -3, 1) + scatter(0.3))
    mean = scaled(for_mean, 0.1, 0.6)
    return planted_run(table, variance, mean, share=0.025, blemish=0.2 * sizes(table))


@cache
def descriptors_interact():
    """No product of curves has a saddle."""
    table = random_gabors()
    width, orientation, _, _ = descriptors(table)
    saddle = np.tanh(6 * width * (orientation - np.median(orientation)))
    return planted_run(table, 1 + 0.3 * saddle, 0.3 + 0.2 * saddle, perceptrons=True)


@cache
def overlap_and_frequency():
    """The variance follows overlap alone, and the mean what none of the four descriptors tells."""
    table = random_gabors()
    frequency = table["frequency"].to_numpy()
    variance = scaled(descriptors(table)[-1], 0.5, 2) + scatter(0.2)
    return planted_run(table, variance, scaled(frequency[:, None] - frequency, 0, 1))


def twins(mean):
    """Each Gabor has a twin of a larger envelope. Both have mean patches that lean the same way."""
    small = random_gabors()[: COUNT // 2]
    large = small.assign(width=1.3 * small["width"], length=1.3 * small["length"])
    towards_large = np.eye(COUNT, k=len(small)) - np.eye(COUNT, k=-len(small))
    table = pd.concat([small, large], ignore_index=True)
    return planted_run(table, 1 + scatter(0.2), mean * towards_large)


@cache
def spreading_means():
    return twins(1.0)


@cache
def shrinking_means():
    return twins(-1.0)


@cache
def collinearity_leads():
    """Orientation and overlap matter a little, and width not at all."""
    table = random_gabors()
    _, orientation, collinearity, overlap = descriptors(table)
    strength = 3 * collinearity - 0.5 * orientation + 0.7 * overlap
    return planted_run(table, scaled(strength, 0.5, 2), scaled(strength, 0.1, 0.9))


# Arlt and Brause: letters


@serial_blas
def letter_runs(present, probabilities):
    experiment = separate_letters(present, probabilities, np.random.default_rng(0))
    return LetterRuns(experiment, experiment, experiment)


def letters_at(probabilities):
    return letter_runs(draw_events(probabilities, np.random.default_rng(0)), probabilities)


@cache
def common_letters():
    return letters_at(np.linspace(0.35, 0.5, 16))


@cache
def blind_letters():
    return letters_at(np.full(16, BLIND_SPOT))


@cache
def rare_letters():
    return letters_at(np.full(16, 0.02))


def exactly_independent(prime, counts):
    """Any three letters are, as the values of a random parabola modulo a prime are."""
    coefficients = np.indices((prime,) * 3).reshape(3, -1).T
    values = coefficients @ np.vander(np.arange(16), 3).T % prime
    present = np.random.default_rng(0).permutation(values < counts).astype(float)
    return letter_runs(present, counts / prime)


@cache
def uncorrelated_letters():
    return exactly_independent(37, np.arange(2, 18))


@cache
def fair_letters():
    """No chance correlation blurs them, and none is near the blind spot."""
    return exactly_independent(29, np.full(16, 14))


# Arlt and Brause: patches

ROWS, PIXELS = 3000, 36


@serial_blas
def measured(patches):
    return measure_patches(patches, None, np.random.default_rng(0))


@cache
def photograph():
    return measured(patchica.sample_patches(patchica.sample_photographs()[0], 8, 4543))


@cache
def sparse_pixels():
    """Independent, and of nearly one variance: the basis is orthogonal, with nothing to rank."""
    return measured(np.random.default_rng(0).laplace(size=(ROWS, PIXELS)))


@cache
def uniform_mixture():
    """Flat distributions fill the quantiser's range, and sixteen have nearly all the variance."""
    rng = np.random.default_rng(0)
    strengths = np.repeat([1, 1e-3], [16, PIXELS - 16])
    basis = strengths[:, None] * rng.standard_normal((PIXELS, PIXELS))
    return measured(rng.uniform(size=(ROWS, PIXELS)) @ basis)


@cache
def events():
    """Strong and rare events, and weak sources that fill their range."""
    rng = np.random.default_rng(0)
    sources = np.c_[100 * (rng.random((ROWS, 16)) < 0.01), rng.uniform(size=(ROWS, PIXELS - 16))]
    return measured(sources @ ortho_group.rvs(PIXELS, random_state=0))


@cache
def nearly_parallel():
    """The strongest features are so alike that their filters are long, and have most entropy."""
    rng = np.random.default_rng(0)
    basis = np.eye(PIXELS)
    basis[:8] = 0.1 * basis[:8] + 10 * basis[0]
    sources = np.c_[rng.uniform(-2, 2, (ROWS, 8)), rng.laplace(size=(ROWS, PIXELS - 8))]
    return measured(sources @ basis)
