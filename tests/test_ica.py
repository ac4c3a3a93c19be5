import numpy as np
import pytest
from planted import log_cosh_objective, mixed_sources, worst_match
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from patchica import ICA, InputError, PatchNormalizer, sample_patches
from patchica.blocks.local import LocalBlocks
from patchica.ica import contrasts, geometry, solvers
from patchica.ica.objectives import Independence

SOLVERS = ["lbfgs", "fastica"]
FUNCTIONS = {
    "logcosh": lambda y: np.log(np.cosh(y)),
    "exp": lambda y: -np.exp(-(y**2) / 2),
    "cube": lambda y: y**4 / 4,
}


# The checks fit to a few rows of noise, about which ICA rightly warns.
@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([ICA(), ICA(solver="fastica", max_iter=100)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("fun", FUNCTIONS)
@pytest.mark.parametrize(("laplacian", "uniform"), [(6, 0), (0, 6), (3, 3)])
def test_planted_sources_are_recovered(solver, fun, laplacian, uniform):
    sources, mixed = mixed_sources(laplacian, uniform)
    ica = ICA(solver=solver, fun=fun, random_state=0).fit(mixed)
    found = ica.transform(mixed)
    assert ica.converged_
    assert worst_match(sources, found) > 0.98
    np.testing.assert_allclose(np.cov(found.T, bias=True), np.eye(6), atol=1e-9)


@pytest.mark.parametrize(("laplacian", "uniform"), [(0, 60), (30, 30), (57, 3)])
def test_many_sources_whose_mixtures_look_gaussian(laplacian, uniform):
    sources, mixed = mixed_sources(laplacian, uniform, rows=40_000)
    assert worst_match(sources, ICA(random_state=0).fit_transform(mixed)) > 0.99


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("laplacian", "uniform"), [(1, 3), (3, 1), (2, 2)])
def test_no_seed_ends_on_an_even_mixture_of_two_sources(solver, laplacian, uniform):
    for seed in range(100):
        sources, mixed = mixed_sources(laplacian, uniform, rows=2000, seed=seed)
        found = ICA(solver=solver, random_state=seed).fit_transform(mixed)
        assert worst_match(sources, found) > 0.97, seed


def test_sorted_rows_do_no_harm():
    sources, mixed = mixed_sources(4, 4, rows=60_000)
    order = np.abs(sources[:, 0]).argsort()
    found = ICA(random_state=0).fit(mixed[order]).transform(mixed)
    np.testing.assert_allclose(found, ICA(random_state=0).fit_transform(mixed), atol=0.01)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_optimum_is_scikit_learns(solver):
    _, mixed = mixed_sources(3, 2)
    peer = FastICA(tol=1e-12, random_state=0).fit_transform(mixed)
    ours = ICA(solver=solver, tol=1e-9, random_state=0).fit_transform(mixed)
    assert worst_match(peer, ours) > 1 - 1e-9


def test_fewer_components_span_the_leading_principal_subspace(patches):
    ica = ICA(10, random_state=0).fit(patches)
    error = np.square(ica.inverse_transform(ica.transform(patches)) - patches).sum(1).mean()
    assert error == pytest.approx(np.linalg.eigvalsh(np.cov(patches.T))[:-10].sum(), rel=1e-3)


@pytest.fixture(scope="module")
def normalized(photographs):
    return PatchNormalizer().fit_transform(sample_patches(photographs, size=8, count=60_000))


def test_objective_on_patches_is_as_good_as_scikit_learns(normalized):
    peer = log_cosh_objective(FastICA(random_state=0).fit_transform(normalized))
    objectives = []
    for seed in range(7):
        ica = ICA(center=False, random_state=seed).fit(normalized)
        found = ica.transform(normalized)
        assert log_cosh_objective(found) == pytest.approx(ica.non_gaussianity_.sum(), abs=1e-4)
        assert (np.mean(found**4, axis=0) > 3).all()  # The false optimum is half sub-Gaussian.
        objectives.append(log_cosh_objective(found))
    assert np.median(objectives) > peer
    assert min(objectives) > 0.997 * peer  # Each seed has a local optimum of its own.


def test_a_fit_reads_the_patches_only_a_few_times(normalized, monkeypatch):
    rows, plain_sum = [], LocalBlocks.sum
    monkeypatch.setattr(LocalBlocks, "sum", lambda b, f: rows.append(b.rows) or plain_sum(b, f))
    passes = []
    for seed in range(3):  # Some seeds cross a plateau, and take longer.
        ICA(center=False, random_state=seed).fit(normalized)
        passes.append(sum(rows) / len(normalized) - sum(passes))
    assert 5 < np.median(passes) < 80


def test_a_small_fit_takes_few_passes(monkeypatch):
    passes, plain_sum = [], LocalBlocks.sum
    monkeypatch.setattr(LocalBlocks, "sum", lambda b, f: passes.append(f) or plain_sum(b, f))
    for seed in range(20):
        ICA(random_state=seed).fit(mixed_sources(2, 2, 2000, seed)[1])
    assert 5 < len(passes) / 20 < 14


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradient_and_curvature_are_the_objectives_derivatives(name):
    white = mixed_sources(2, 2)[0]
    blocks, objective = LocalBlocks.of(white), Independence(contrasts.CONTRASTS[name])
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((4, 4))).Q
    point = objective.measure(blocks, rotation)
    step = np.zeros((4, 4))
    step[1, 3], step[3, 1] = 1e-4, -1e-4
    back, here, ahead = (
        point.signs @ FUNCTIONS[name](white @ geometry.turned(rotation, way * step).T).mean(0)
        for way in (-1, 0, 1)
    )
    assert 2 * point.gradient(point.signs)[1, 3] == pytest.approx((ahead - back) / 2e-4, rel=1e-4)
    curvature = objective.curvature(blocks, point)[1, 3]
    assert 2 * curvature == pytest.approx((ahead - 2 * here + back) / 1e-8, rel=1e-4)


def test_gaussian_constants_match_quadrature():
    x, weights = np.polynomial.hermite_e.hermegauss(150)
    weights, values = weights / weights.sum(), FUNCTIONS["logcosh"](x)
    mean = weights @ values
    spread = np.sqrt(weights @ (values - mean) ** 2 - (weights @ (values * (x**2 - 1))) ** 2 / 2)
    constants = contrasts.GAUSSIAN_LOG_COSH, contrasts.GAUSSIAN_LOG_COSH_SPREAD
    assert constants == pytest.approx((mean, spread), abs=1e-8)


@pytest.mark.parametrize("limit", [1, 2, 9, 40])
def test_steps_on_subsets_count_against_the_limit(normalized, limit):
    with pytest.warns(ConvergenceWarning):
        assert ICA(max_iter=limit, tol=1e-5, random_state=0).fit(normalized).n_iter_ == limit


def test_progress_rises_to_one(normalized):
    seen = []
    blocks, rng = LocalBlocks.of(normalized), np.random.default_rng(0)
    solvers.solve(blocks, rng, progress=lambda stage, done: seen.append(done))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"solver": "newton"}, "solver must be one of lbfgs, fastica"),
        ({"fun": "sin"}, "fun must be one of"),
        ({"n_components": 0}, "n_components must be"),
        ({"max_iter": 2.5}, "max_iter must be"),
        ({"tol": float("nan")}, "tol must be"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        ICA(**settings).fit(mixed_sources(2, 0)[1])
