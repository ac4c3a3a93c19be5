"""The descriptors without Gabors, their models, the bow ties and the stability index."""

import numpy as np
import pytest
from planted import mixed_sources
from scipy.signal import correlate2d

from patchica import ICA
from patchica.blocks.local import LocalBlocks
from patchica.common.progress import silent
from patchica.dependence.best import fit_mean, fit_variance
from patchica.dependence.conditional import conditional_statistics
from patchica.dependence.partners import BINS, REACH, find_partners
from patchica.dependence.shapes import describe_shapes
from patchica.dependence.validation import relative_error
from patchica.ica.solvers import solve
from patchica.ica.stability import stability


def test_descriptors_follow_the_signs_and_ignore_the_scale(analysis):
    basis, shapes = analysis.basis, analysis.shape_models.shapes
    signs = np.random.default_rng(0).choice([-1, 1], len(basis.basis))
    scale = 1e3 * signs[:, None, None]
    other = describe_shapes(basis.basis / scale, basis.filters * scale)
    for name, values in shapes.likeness.items():
        np.testing.assert_allclose(other.likeness[name], values.T, atol=1e-4)
    for name, values in shapes.signed.items():
        np.testing.assert_allclose(other.signed[name], values * np.outer(signs, signs), atol=1e-4)


def test_shifted_correlation_matches_a_plain_one():
    filters = np.linalg.qr(np.random.default_rng(0).standard_normal((25, 25))).Q.reshape(-1, 5, 5)
    bell = np.exp(-0.5 * (np.arange(-3, 4) / 1.5) ** 2)
    energy = bell @ correlate2d(filters[2], filters[7])[1:-1, 1:-1] ** 2 @ bell
    assert describe_shapes(filters, filters).likeness["far_shift"][2, 7] == pytest.approx(
        energy**0.5, 1e-5
    )


def test_best_models_learn_their_own_forms():
    x = np.random.default_rng(0).uniform(-1, 1, (9000, 5)).astype(np.float32)
    train, test = slice(0, 8000), slice(8000, None)
    variance = 3 * np.exp(x[:, 0] - x[:, 1] * x[:, 2])
    predicted = fit_variance(x[train], variance[train], 3).predict(x[test])
    assert relative_error(predicted, variance[test]) < 0.01
    mean = x[:, 3] * (1 + x[:, 0]) - x[:, 4]
    model = fit_mean(x[train], mean[train], 3)
    assert relative_error(model.predict(x[test]), np.abs(mean[test])) < 0.01
    np.testing.assert_allclose(model.predict(x * [1, 1, 1, -1, -1]), model.predict(x), atol=1e-5)


def test_bow_ties_are_the_conditional_histograms_of_the_partners():
    rng = np.random.default_rng(0)
    y = rng.laplace(size=(200_000, 6))
    y[:, 4] *= 0.5 + np.abs(y[:, 1])
    y[:, 2] += 0.4 * y[:, 1]
    blocks = LocalBlocks.of((y / y.std(0)).astype(np.float32))
    partners = find_partners(blocks, conditional_statistics(blocks, 3)[0])
    assert partners.components[1, :, 0].tolist() == [4, 2]
    pair = np.clip(blocks.to_array()[:, [1, 2]], -REACH, REACH - 1e-4)
    counts = np.histogram2d(*np.vstack([pair, -pair]).T, BINS, [(-REACH, REACH)] * 2)[0]
    expected = counts / counts.sum(1, keepdims=True)
    np.testing.assert_allclose(partners.histograms[1, 1, 0], expected, atol=0.02)


@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
def test_true_sources_are_stable_and_gaussian_ones_are_not():
    rng = np.random.default_rng(0)
    X = np.c_[mixed_sources(4, 0)[1], rng.standard_normal((5000, 8))]
    responses = LocalBlocks.of(ICA(random_state=0, max_iter=300).fit_transform(X))
    index = stability(responses, 4, solve, rng, silent)
    assert index[:4].min() > 0.93
    assert np.median(index[4:]) < 0.8
