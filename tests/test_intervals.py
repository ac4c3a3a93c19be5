"""The intervals of the dependency models and of the tuning, and the verdicts that rest on them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import quantile_test

from patchica.common.progress import silent
from patchica.dependence.bands import validated_product
from patchica.dependence.conditional import Conditionals
from patchica.dependence.errors import Observed
from patchica.dependence.modelling import SelectedPairs, fit_products
from patchica.dependence.product import fit_product
from patchica.dependence.validation import Pairs, Predictions, relative_error
from patchica.gabor.tuning import MEASURES, median_tuning
from patchica.jobs.analysis.verdicts import most_needed, standing

FEATURES = 40
FIRST, SECOND = np.nonzero(~np.eye(FEATURES, dtype=bool))
FOLDS = np.arange(FEATURES) % 5


def planted_pairs(weights, seed, noise=0.1):
    """Descriptors that are distances between features, and a log statistic that is linear in them.

    As with images, each feature has an effect of its own, and (j, i) has the noise of (i, j).
    """
    rng = np.random.default_rng(seed)
    places, own = rng.random((FEATURES, 4)), rng.normal(0, noise, FEATURES)
    descriptors = np.abs(places[FIRST] - places[SECOND])
    shared = rng.normal(0, noise, (FEATURES, FEATURES))
    errors = own[FIRST] + own[SECOND] + (shared + shared.T)[FIRST, SECOND]
    return descriptors, np.exp(errors - descriptors @ weights)


def product_results(weights, seed):
    descriptors, values = planted_pairs(weights, seed)
    matrix = np.ones((FEATURES, FEATURES))
    matrix[FIRST, SECOND] = values
    observed = Conditionals(np.full(FEATURES, 100), matrix, matrix)
    pairs = SelectedPairs(FIRST, SECOND, descriptors, FOLDS)
    return fit_products(pairs, observed, observed, silent)["variance"].errors


def test_influences_tell_what_leaving_out_a_feature_would_change():
    descriptors, values = planted_pairs([1, 0, 0, 0], seed=0)
    predicted = np.exp(-descriptors[:, 0])
    others = [(feature != FIRST) & (feature != SECOND) for feature in range(FEATURES)]
    expected = [relative_error(predicted[rows], values[rows]) for rows in others]
    error = Observed(values, 3 * FIRST + 1, 3 * SECOND + 1).error(predicted)
    changes = np.subtract(expected, error.value)
    np.testing.assert_allclose(-error.influences.sum(1), changes, atol=0.15 * np.abs(changes).max())


def test_intervals_cover_the_mean_over_planted_samples_and_are_not_much_wider_than_that_takes():
    intervals = []
    for seed in range(300):
        descriptors, values = planted_pairs([1, 1, 0, 0], seed)
        observed = Observed(values, FIRST, SECOND)
        first, second = (observed.error(0.7 * np.exp(-each)) for each in descriptors.T[:2])
        intervals.append(
            [list(vars(each).values()) for each in (first.interval, first.above(second))]
        )
    for value, low, high in np.transpose(intervals, (1, 2, 0)):
        assert 0.92 < np.mean((low < value.mean()) & (value.mean() < high)) < 0.995
        assert np.mean(high - low) < 5 * value.std()


def test_the_descriptor_that_matters_most_is_named():
    product = product_results([0, 1, 0.5, 3], seed=0)
    assert product.loses_most == ["overlap"]
    assert product.lead.margin.low > 0
    assert most_needed(product).startswith("loses most without overlap: ")
    unused, used = product.loss_without["width"], product.loss_without["orientation"]
    assert unused.low < 0 < used.low


def test_of_two_equal_descriptors_neither_is_named():
    product = product_results([0, 2, 2, 0], seed=0)
    assert set(product.loses_most) == {"orientation", "collinearity"}
    assert product.lead.margin.low < 0 < product.lead.margin.value
    assert most_needed(product).startswith("has no clearly most needed descriptor")


@pytest.mark.slow
def test_one_of_two_equal_descriptors_wins_as_seldom_as_the_level_says():
    named = 0
    for seed in range(200):
        descriptors, values = planted_pairs([0, 2, 2, 0], seed)
        rests = (np.delete(descriptors, index, axis=1) for index in (1, 2))
        first, second = (
            Observed(values, FIRST, SECOND).error(fit_product(rest, values).predict(rest))
            for rest in rests
        )
        named += first.above(second).sign != 0
    assert 3 <= named <= 18  # At 5%, 99% of counts lie here.


@pytest.mark.parametrize(
    ("noise", "verdict"),
    [(0.05, "better"), (0.1, "no clear difference"), (0.2, "worse")],
)
def test_a_model_beats_the_product_model_only_where_it_does(noise, verdict):
    _, values = planted_pairs([1, 1, 0, 0], seed=0)
    first, second = np.random.default_rng(0).standard_normal((2, len(values)))
    predictions = Predictions(values + noise * first, held_out=values + noise * first)
    errors = Observed(values, FIRST, SECOND).rival_errors(predictions, values + 0.1 * second)
    assert standing(errors) == verdict


def test_bands_cover_the_planted_curves_and_follow_the_noise():
    weights, covered, reaches = np.array([0, 1, 0.5, 3]), [], []
    for seed, noise in enumerate([0.01, 0.1, 0.1, 0.1]):
        descriptors, values = planted_pairs(weights, seed, noise)
        model, _ = validated_product(Pairs(descriptors, FOLDS[FIRST], FOLDS[SECOND]), values)
        reaches.append(np.median(model.bands.reaches))
        for index, (grid, reach, rug) in enumerate(zip(*vars(model.bands).values(), strict=True)):
            shape = model.log_curve(index, grid) - model.log_curve(index, rug).mean()
            covered.append(np.abs(shape + weights[index] * (grid - rug.mean())) < reach)
    assert np.mean(covered) > 0.85
    assert 3 * reaches[0] < min(reaches[1:]) <= max(reaches) < 0.3


@pytest.mark.parametrize("count", [5, 6, 17, 60])
def test_median_tuning_has_the_sign_tests_interval_over_the_reliable_fits(count):
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.random((70, 3)), columns=MEASURES)
    filters = (features - 0.25).assign(reliable=True)
    features["reliable"] = np.arange(70) < count
    medians = median_tuning(features, filters)["aspect_ratio"]
    assert medians.filters.count == 70
    if count < 6:
        assert medians.features is medians.difference is None
        return
    peer = quantile_test(features["aspect_ratio"][:count]).confidence_interval(0.95)
    assert (medians.features.low, medians.features.high) == tuple(peer)
    assert medians.difference.high == pytest.approx(-0.25)
