import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

from patchica.blocks.local import LocalBlocks
from patchica.dependence.conditional import conditional_statistics, control_statistics
from patchica.dependence.descriptors import DESCRIPTORS, describe_pairs
from patchica.dependence.mlp import fit_perceptron
from patchica.dependence.product import LINK_QUANTILES, ProductModel, fit_product
from patchica.dependence.validation import (
    Pairs,
    fit_folds,
    held_out_predictions,
    predict_held_out,
    relative_error,
)
from patchica.ica.sparseness import sparseness

OFF_DIAGONAL = ~np.eye(12, dtype=bool)


@pytest.fixture(scope="module")
def responses():
    """Twelve components of fixed norm, in which 0 and 1 share their scale and lean one way."""
    rng = np.random.default_rng(0)
    y = rng.laplace(size=(60_000, 12))
    y[:, 1] = 0.5 * y[:, 0] + y[:, 1] * np.abs(y[:, 0]) ** 0.5
    return y * np.sqrt(12) / np.linalg.norm(y, axis=1, keepdims=True)


@pytest.mark.parametrize("threshold", [0, 1.5, 2.8])
def test_conditionals_match_a_plain_loop(responses, threshold):
    found, coverage = conditional_statistics(LocalBlocks.of(responses), threshold)
    assert coverage == (np.abs(responses).max(1) > threshold).mean()
    for i in range(12):
        active = responses[np.abs(responses[:, i]) > threshold]
        signed = active * np.sign(active[:, [i]])
        assert found.set_sizes[i] == len(active)
        np.testing.assert_allclose(found.mean[i], signed.mean(0), atol=1e-10)
        np.testing.assert_allclose(found.variance[i], signed.var(0), atol=1e-10)


def test_empty_sets_are_nan(responses):
    found, coverage = conditional_statistics(LocalBlocks.of(responses), 4)
    assert coverage == 0
    assert np.isnan(found.variance).all()


def test_the_fixed_norm_ties_the_others_to_the_active_component(analysis):
    second = analysis.conditionals.variance + analysis.conditionals.mean**2
    others = (second.sum(1) - np.diag(second)) / 62
    np.testing.assert_allclose(others, (63 - np.diag(second)) / 62, rtol=1e-5)


@pytest.mark.parametrize("fixed_norm", [True, False])
def test_control_matches_eq_8_in_a_plain_loop(responses, fixed_norm):
    y = responses[:700]
    found = control_statistics(LocalBlocks.of(y), 1.5, fixed_norm)
    for i in range(12):
        made = []
        for t in np.flatnonzero(np.abs(y[:, i]) > 1.5):
            patch = y[(t + 1 + i) % len(y)].copy()
            patch[i] = 0
            if fixed_norm:
                patch *= np.sqrt(12 - y[t, i] ** 2) / np.linalg.norm(patch)
            patch[i] = abs(y[t, i])
            made.append(patch)
        np.testing.assert_allclose(found.mean[i], np.mean(made, 0), atol=1e-10)
        np.testing.assert_allclose(found.variance[i], np.var(made, 0), atol=1e-10)


def test_control_removes_a_planted_dependency(responses):
    observed, _ = conditional_statistics(LocalBlocks.of(responses), 2)
    control = control_statistics(LocalBlocks.of(responses), 2, fixed_norm=True)
    assert observed.mean[0, 1] > 0.5
    assert np.abs(control.mean[OFF_DIAGONAL]).max() < 0.06


def test_sparseness_of_known_distributions():
    rng = np.random.default_rng(0)
    found = sparseness(LocalBlocks.of(np.c_[rng.normal(size=10**6), rng.laplace(size=10**6)]))
    assert found["sparseness"] == pytest.approx([1 - 2 / np.pi, 0.5], abs=0.003)
    assert found["kurtosis"] == pytest.approx([0, 3], abs=0.1)


def test_descriptors_match_closed_forms():
    first = {"x": 24, "y": 24, "orientation": 0, "frequency": 0.2, "phase": np.pi / 2}
    first |= {"width": 2, "length": 3}
    changes = [{}, {"y": 30}, {"phase": 0}, {"orientation": np.pi / 6}, {"width": 4}]
    found = describe_pairs(pd.DataFrame([first | change for change in changes]), (49, 49))
    assert found["width"][[0, 4], [4, 0]] == pytest.approx([-np.log(2), np.log(2)])
    assert found["orientation"][0] == pytest.approx([0, 0, 0, 0.5, 0])
    assert found["collinearity"][0, :3] == pytest.approx([1, 1, 0], abs=1e-9)
    overlaps = [np.exp(-(6**2) / (4 * 3**2)), 1, np.sqrt(2 * 2 * 4 / (2**2 + 4**2))]
    assert found["overlap"][0, [1, 2, 4]] == pytest.approx(overlaps)


@pytest.fixture(scope="module")
def planted_product():
    descriptors = np.random.default_rng(0).random((4000, 4))
    a, b, c, _ = descriptors.T
    return descriptors, 0.5 + (np.exp(2 * a) * (1.2 - b) * np.exp(-4 * (c - 0.5) ** 2)) ** 1.5


def test_product_model_recovers_a_planted_one(planted_product):
    descriptors, truth = planted_product
    model = fit_product(descriptors[:3000], truth[:3000])
    assert model.log_curves.size + model.log_link.size == 31
    assert relative_error(model.predict(descriptors[3000:]), truth[3000:]) < 0.003
    rising, falling, peaked, unused = model.log_curves
    assert (np.diff(rising) > 0).all()
    assert (np.diff(falling) < 0).all()
    assert peaked.argmax() == 2
    assert np.ptp(unused) < 0.02 * np.ptp(rising)


@pytest.mark.parametrize("statistic", ["variance", "mean"])
def test_product_model_has_the_papers_form_and_scipy_cannot_improve_it(analysis, statistic):
    descriptors, values = analysis.pairs[list(DESCRIPTORS)].to_numpy(), analysis.pairs[statistic]
    model = analysis.models[statistic]
    quantiles = np.quantile(model.log_product(descriptors), LINK_QUANTILES, method="nearest")
    np.testing.assert_allclose(model.link_knots, quantiles, atol=1e-4)
    np.testing.assert_allclose(
        model.knots, np.linspace(descriptors.min(0), descriptors.max(0), 5).T
    )
    assert (np.diff(model.log_link) >= 0).all()

    def residuals(p):
        curves = ProductModel(model.knots, p[:20].reshape(4, 5), None, None)
        knots = np.quantile(curves.log_product(descriptors), LINK_QUANTILES)
        whole = ProductModel(model.knots, curves.log_curves, knots, np.sort(p[20:]))
        return whole.predict(descriptors) - values

    start = np.r_[model.log_curves.ravel(), model.log_link]
    peer = least_squares(residuals, start, max_nfev=15)
    assert 2 * peer.cost > 0.99 * np.square(model.predict(descriptors) - values).sum()


def test_product_model_takes_a_descriptor_without_spread(planted_product):
    descriptors, truth = planted_product
    descriptors = descriptors * [1, 1, 1, 0]
    assert relative_error(fit_product(descriptors, truth).predict(descriptors), truth) < 0.003


def test_perceptron_learns_an_interaction_down_to_the_noise():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (3000, 2)) * [1, 100]
    truth = 5 + inputs.prod(1) / 100
    model = fit_perceptron(inputs[:2000], truth[:2000] + rng.normal(0, 0.05, 2000), 5, seed=0)
    assert relative_error(model.predict(inputs[2000:]), truth[2000:]) < 0.003


def test_held_out_models_see_no_pair_with_a_feature_of_the_fold():
    i, j = np.nonzero(OFF_DIAGONAL)

    class Spy:
        def __init__(self, descriptors, _):
            self.seen = np.unique(descriptors)

        def predict(self, descriptors):
            assert set(self.seen) == set(range(12)) - set(descriptors[:, 0])
            return descriptors @ [100, 1]

    pairs, observed = Pairs(np.c_[i, j], i % 5, j % 5), np.zeros(len(i))
    whole, parts = fit_folds(Spy, pairs, observed)
    assert len(whole.seen) == 12
    for predicted in (predict_held_out(parts, pairs), held_out_predictions(Spy, pairs, observed)):
        np.testing.assert_array_equal(predicted, 100 * i + j)
