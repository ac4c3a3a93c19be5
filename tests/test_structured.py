"""Subspaces, maps and overcomplete bases, as estimators."""

import numpy as np
import pytest
from planted import (
    GROUP_SCALES,
    best_cosines,
    mixed_sources,
    sparse_mixture,
    subspace_sources,
    torus_sources,
    worst_purity,
)
from sklearn.decomposition import sparse_encode
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import orthogonal_mp
from sklearn.utils.estimator_checks import parametrize_with_checks

from patchica import (
    DataWarning,
    InputError,
    OvercompleteICA,
    PatchNormalizer,
    SubspaceICA,
    TopographicICA,
)
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import unit_rows
from patchica.ica.geometry import random_rotation
from patchica.ica.structured import atoms, pooling
from patchica.ica.structured.lasso import Lasso
from patchica.ica.structured.pursuit import sparse_code

KINDS = (SubspaceICA, TopographicICA, OvercompleteICA)


# The checks fit to a few rows of noise, about which the estimators rightly warn.
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([*(kind() for kind in KINDS), TopographicICA(grid=(10, 10))])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [*GROUP_SCALES, "sphere"])
@pytest.mark.parametrize(("count", "size"), [(4, 4), (6, 2)])
def test_planted_subspaces_from_every_seed(kind, count, size):
    sources, mixed = subspace_sources(count, size, 8000, kind=kind)
    for seed in range(3):
        fit = SubspaceICA(subspace_size=size, random_state=seed).fit(mixed)
        assert fit.groups_.tolist() == np.repeat(np.arange(count), size).tolist()
        assert worst_purity(sources, size, fit.transform(mixed), fit.groups_) > 0.99


def test_components_that_do_not_come_out_even_lose_nothing():
    sources, _ = subspace_sources(3, 4, 8000)
    mixed = sources[:, :10] @ np.random.default_rng(0).standard_normal((10, 15)) + 7
    fit = SubspaceICA(random_state=0).fit(mixed)
    found = fit.transform(mixed)
    assert np.bincount(fit.groups_).tolist() == [4, 4, 2]
    assert worst_purity(sources, 4, found, fit.groups_) > 0.99
    np.testing.assert_allclose(np.cov(found.T, bias=True), np.eye(10), atol=1e-4)
    np.testing.assert_allclose(fit.inverse_transform(found), mixed, atol=1e-8)


def test_a_glitch_does_not_bend_the_subspaces():
    sources, mixed = subspace_sources(3, 3, 8000)
    spoilt = mixed.copy()
    spoilt[17] = 1e6
    with pytest.warns(DataWarning, match="Row 17"):
        fit = SubspaceICA(subspace_size=3, random_state=0).fit(spoilt)
    assert worst_purity(sources, 3, fit.transform(mixed), fit.groups_) > 0.99


@pytest.mark.parametrize("estimator", [SubspaceICA, TopographicICA])
@pytest.mark.parametrize("kinds", [(25, 0), (0, 25)], ids=["Laplacian", "uniform"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_independent_sources_have_no_structure_and_it_says_so(estimator, kinds):
    with pytest.warns(DataWarning, match="do not clearly share their activity"):
        estimator(random_state=0).fit(mixed_sources(*kinds, rows=20_000)[1])


@pytest.mark.parametrize("estimator", [SubspaceICA, TopographicICA])
def test_nor_has_noise_of_one_norm(estimator):
    noise = PatchNormalizer().fit_transform(np.random.default_rng(0).normal(size=(10_000, 26)))
    with pytest.warns(DataWarning, match="do not clearly share their activity"):
        estimator(center=False, random_state=0).fit(noise)


def test_a_planted_map_comes_back_with_its_neighbours():
    sources, mixed = torus_sources(6, 15_000)
    fit = TopographicICA(grid=(6, 6), random_state=0).fit(mixed)
    matches = np.abs(np.corrcoef(fit.transform(mixed).T, sources.T)[:36, 36:])
    assert matches.max(1).min() > 0.95
    steps, planted_places = pooling.torus_offsets((6, 6)).max(0), matches.argmax(1)
    np.testing.assert_array_equal(steps[np.ix_(planted_places, planted_places)], steps)


def test_the_map_fits_the_rank():
    mixed = torus_sources(6, 5000)[1][:, :31]
    assert TopographicICA(random_state=0).fit(mixed).grid_ == (5, 6)
    with pytest.warns(DataWarning, match="rank 31"):
        fit = TopographicICA(grid=(10, 10), random_state=0).fit(mixed)
    assert (fit.grid_, fit.transform(mixed).shape) == ((5, 6), (5000, 30))


def test_planted_atoms_and_their_code():
    """About one seed in seven merges two atoms."""
    complete = 0
    for seed in range(8):
        planted, code, mixed = sparse_mixture(48, 24, 8000, seed, noise=0)
        fit = OvercompleteICA(48, transform_error=0.02, center=False, random_state=seed).fit(mixed)
        missed = np.count_nonzero(best_cosines(planted, fit.mixing_.T) < 0.98)
        assert missed <= 3
        if not missed:
            complete += 1
            found = fit.transform(mixed)
            assert np.abs(np.corrcoef(code.T, found.T)[:48, 48:]).max(1).min() > 0.95
            assert np.count_nonzero(found) < 1.1 * np.count_nonzero(code)
    assert complete >= 5


def test_the_code_keeps_its_error_and_the_filters_are_exact():
    mixed = sparse_mixture(16, 8, 3000, noise=0.1)[2] * np.geomspace(1e-3, 1e3, 8) + 5
    fit = OvercompleteICA(random_state=0).fit(mixed)
    assert fit.components_.shape == (16, 8)
    np.testing.assert_allclose(
        fit.inverse_transform((mixed - fit.mean_) @ fit.components_.T), mixed
    )
    energies = np.square((mixed - fit.mean_) @ fit.whitening_.T).sum(1)
    for error in (0.3, 0.05, 0):
        rebuilt = fit.inverse_transform(fit.set_params(transform_error=error).transform(mixed))
        left = np.square((mixed - rebuilt) @ fit.whitening_.T).sum(1) / energies
        assert error / 2 <= left.max() <= error + 1e-9


def test_fewer_atoms_than_columns_keep_as_many_dimensions():
    fit = OvercompleteICA(4, random_state=0).fit(mixed_sources(8, 0)[1])
    assert fit.whitening_.shape == fit.components_.shape == (4, 8)


def test_copies_and_idle_atoms_move_to_the_busiest():
    axes = np.eye(6)[[0, 1, 2, 3, 1]]
    point = atoms.AtomPoint(axes, np.zeros_like(axes), np.array([9, 2, 1, 0.001, 1]))
    moved = atoms.revived(point, np.random.default_rng(0))
    assert np.abs(moved).argmax(1).tolist() == [0, 1, 2, 1, 0]
    assert np.abs(np.triu(moved @ moved.T, 1)).max() < 0.99


def test_both_lassos_are_scikit_learns():
    planted, _, rows = sparse_mixture(20, 10, 200, noise=0.3)
    expected = sparse_encode(rows, planted, algorithm="lasso_lars", alpha=0.4)
    lasso = Lasso(planted, 0.4, tolerance=1e-8)
    np.testing.assert_allclose(lasso.encode(rows), expected, atol=1e-5)
    np.testing.assert_allclose(lasso.encode_by_products(rows), expected, atol=1e-5)


def plain_pursuit(planted, row, error):
    chosen, code = [], np.zeros(len(planted))

    def fitted(indices):
        weights = np.linalg.lstsq(planted[indices].T, row)[0]
        return np.square(row - weights @ planted[indices]).sum(), weights

    while np.square(row - code @ planted).sum() > error * row @ row:
        chosen.append(min(range(len(planted)), key=lambda atom: fitted([*chosen, atom])[0]))
        code[chosen] = fitted(chosen)[1]
    return code


def test_the_pursuit_is_its_plain_twin_and_no_worse_than_matching_pursuit():
    planted, _, rows = sparse_mixture(20, 10, 60, noise=0.3)
    rows = np.vstack([unit_rows(rows), np.zeros(10)])
    found = sparse_code(planted, rows, 0.05)
    expected = [plain_pursuit(planted, row, 0.05) for row in rows]
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert np.count_nonzero(found) <= np.count_nonzero(
        orthogonal_mp(planted.T, rows[:-1].T, tol=0.05)
    )


@pytest.mark.parametrize(
    ("pools", "curvature_error"),
    [(pooling.group_pools(np.arange(25) // 4), 1e-3), (pooling.torus_pools((5, 5)), 0.15)],
    ids=["groups", "map"],
)
def test_the_pooled_gradient_and_curvature_are_derivatives(pools, curvature_error):
    white = torus_sources(5, 3000)[0]
    white /= white.std(0)
    objective, blocks = pooling.PooledEnergy(pools, np.ones(25)), LocalBlocks.of(white)
    rotation = objective.moved(np.eye(25), (skew := 0.02 * np.triu(np.ones((25, 25)), 1)) - skew.T)
    point = objective.measure(blocks, rotation)
    step = np.zeros((25, 25))
    step[1, 13], step[13, 1] = 1e-3, -1e-3
    back, here, ahead = (
        np.sqrt(pooling.SMOOTHING + np.square(white @ turned.T) @ pools.T).mean(0)
        @ objective.weights
        for turned in (objective.moved(rotation, way * step) for way in (-1, 0, 1))
    )
    assert 2 * point.gradient(point.signs)[1, 13] == pytest.approx((ahead - back) / 2e-3, rel=1e-3)
    curvature = 2 * objective.curvature(blocks, point)[1, 13]
    assert curvature == pytest.approx((ahead - 2 * here + back) / 1e-6, rel=curvature_error)


def test_the_atoms_gradient_is_the_derivative_of_the_codes_cost():
    rng = np.random.default_rng(0)
    rows, axes = 2 * rng.laplace(size=(500, 6)), np.vstack([random_rotation(6, rng) for _ in "ab"])
    objective = atoms.SparseCoding(1.0)
    point = objective.measure(LocalBlocks.of(rows), axes)

    def cost(moved):
        code = Lasso(moved, 1.0, 1e-10).encode(rows)
        return (np.square(rows - code @ moved).sum() / 2 + np.abs(code).sum()) / len(rows)

    step = 1e-4 * point.gradient(point.signs)
    change = cost(objective.moved(axes, step)) - cost(objective.moved(axes, -step))
    assert 2 * np.vdot(point.gradient(point.signs), step) == pytest.approx(change, rel=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_a_memory_map_gives_the_same(kind, tmp_path):
    np.save(tmp_path / "rows.npy", mixed := torus_sources(5, 6000)[1])
    on_disk = kind(random_state=0).fit(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    np.testing.assert_array_equal(on_disk.mixing_, kind(random_state=0).fit(mixed).mixing_)


@pytest.mark.filterwarnings("ignore:The components do not clearly")  # Not yet.
@pytest.mark.parametrize("kind", KINDS)
def test_too_few_iterations_warn(kind):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        assert not kind(max_iter=2, random_state=0).fit(torus_sources(5, 5000)[1]).converged_


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SubspaceICA(subspace_size=0), "subspace_size must be"),
        (TopographicICA(grid=10), "rows and the columns"),
        (TopographicICA(grid=(2, 0.5)), "Each side of grid"),
        (OvercompleteICA(alpha=0), "alpha must be"),
        (OvercompleteICA(alpha=50), "alpha=50 leaves"),
        (OvercompleteICA(transform_error=1), "transform_error must be"),
        (OvercompleteICA(n_dimensions=0), "n_dimensions must be"),
    ],
)
def test_bad_settings(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(mixed_sources(2, 0)[1])
