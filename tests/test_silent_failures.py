"""Inputs on which other ICA code returns nonsense without a word."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import mixed_sources, worst_match
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

from patchica import ICA, DataWarning, InputError

SOURCES, MIXED = mixed_sources(3, 2)
FOUND = ICA(random_state=0).fit_transform(MIXED)


def round_trip_error(ica, data):
    return np.abs(ica.inverse_transform(ica.transform(data)) - data).max() / np.abs(data).max()


@pytest.mark.parametrize(
    ("removed_in", "passed_as", "contrast", "error"),
    [
        ("f8", "f8", 1, 1e-12),
        ("f4", "f4", 1, 2e-6),
        ("f4", "f8", 1, 2e-6),
        ("f4", "f4", 0.01, 1e-4),
    ],
)
def test_patches_without_their_mean_lose_one_component(
    patches, removed_in, passed_as, contrast, error
):
    raw = (0.5 + contrast * (patches - 0.5)).astype(removed_in)
    data = (raw - raw.mean(1, keepdims=True)).astype(passed_as)
    ica = ICA(random_state=0).fit(data)
    assert ica.components_.shape == (63, 64)
    assert round_trip_error(ica, data) < error
    np.testing.assert_allclose(ica.components_, np.linalg.pinv(ica.mixing_), atol=1e-6 / contrast)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_more_columns_than_sources(dtype):
    data = (SOURCES @ np.random.default_rng(1).standard_normal((5, 40)) + 100).astype(dtype)
    with pytest.warns(DataWarning, match="rank 5, so it gives 5 components, not 8"):
        ica = ICA(8, random_state=0).fit(data)
    assert worst_match(SOURCES, ica.transform(data)) > 0.99


@pytest.mark.parametrize("level", [0, 0.1, -1e9 / 3])
def test_constant_first_column(level):
    data = np.column_stack([np.full(len(MIXED), level), MIXED])
    ica = ICA(random_state=0).fit(data)
    assert round_trip_error(ica, data) < 1e-13
    np.testing.assert_allclose(ica.transform(data), FOUND, atol=1e-3)


def test_pca_scores():
    scores = PCA().fit_transform(MIXED)
    ica = ICA(random_state=0).fit(scores)
    assert round_trip_error(ica, scores) < 1e-13
    assert worst_match(SOURCES, ica.transform(scores)) > 0.99


@pytest.mark.parametrize("scale", [1e-30, 1e-6, 1e6, 1e30])
def test_float32_at_any_scale(scale):
    found = ICA(random_state=0).fit_transform((MIXED * scale).astype(np.float32))
    np.testing.assert_allclose(found, FOUND, atol=1e-3)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_float64_whose_squares_cannot_be_held(scale):
    with pytest.raises(InputError, match="Rescale it"):
        ICA().fit(MIXED * scale)


def test_large_offset():
    np.testing.assert_allclose(ICA(random_state=0).fit_transform(MIXED + 1e10), FOUND, atol=1e-3)


@given(st.lists(st.integers(-30, 30), min_size=5, max_size=5))
def test_columns_in_any_units(exponents):
    found = ICA(random_state=0).fit_transform(MIXED * 10.0 ** np.array(exponents))
    np.testing.assert_allclose(found, FOUND, atol=1e-3)


def test_nearly_singular_mixing_keeps_every_source():
    left, _, right = np.linalg.svd(np.random.default_rng(0).standard_normal((5, 5)))
    data = SOURCES @ (left * np.logspace(0, -6, 5)) @ right
    assert worst_match(SOURCES, ICA(random_state=0).fit_transform(data)) > 0.99


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_integers_work_and_no_input_is_modified(dtype):
    data = np.round(255 * (MIXED - MIXED.min()) / np.ptp(MIXED)).astype(dtype)
    data.flags.writeable = False
    assert worst_match(SOURCES, ICA(random_state=0).fit_transform(data)) > 0.98


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("level", [0, 0.1, np.float32(0.1), np.uint8(7), 1e12 / 7])
def test_constant_data(level, center):
    with pytest.raises(InputError, match="The data has no variance"):
        ICA(center=center).fit(np.full((1000, 4), level))


@pytest.mark.parametrize("shape", [(300, 2), (5000, 6), (5000, 40)])
def test_gaussian_data_is_called_gaussian(shape):
    with pytest.warns(DataWarning, match=f"{shape[1]} of the {shape[1]} components .* Gaussian"):
        ICA(random_state=0).fit(np.random.default_rng(0).standard_normal(shape))


def test_one_gaussian_source_is_fine_and_two_are_not():
    noise = np.random.default_rng(1).standard_normal((len(MIXED), 2))
    assert ICA(random_state=0).fit(np.hstack([MIXED, noise[:, :1]])).converged_
    with pytest.warns(DataWarning, match="2 of the 7 components"):
        ICA(random_state=0).fit(np.hstack([MIXED, noise]))


@pytest.mark.parametrize("solver", ["lbfgs", "fastica"])
def test_too_few_iterations_are_not_blamed_on_the_data(solver):
    _, mixed = mixed_sources(0, 40)
    with pytest.warns(ConvergenceWarning, match="in 2 iterations.*Raise max_iter"):
        assert not ICA(solver=solver, max_iter=2, random_state=0).fit(mixed).converged_


@pytest.mark.parametrize("solver", ["lbfgs", "fastica"])
@pytest.mark.parametrize("seed", [1, 2, None, np.random.default_rng(3), np.random.RandomState(4)])
def test_order_and_sign_are_canonical(solver, seed):
    found = ICA(solver=solver, random_state=seed).fit_transform(MIXED)
    np.testing.assert_allclose(found, FOUND, atol=1e-3)


def test_too_few_samples():
    with pytest.raises(InputError, match="20 samples are too few for 19 components"):
        ICA().fit(np.random.default_rng(0).laplace(size=(20, 50)))
