"""ICA recovers planted sources or says that it has not, and says nothing about good data."""

import os
from collections import Counter

import numpy as np
import pytest
from planted import worst_match
from scipy import signal
from sklearn.exceptions import ConvergenceWarning
from source_kinds import SEPARABLE, outcome, planted, random_problem, series

from patchica import ICA, DataWarning, PrincipalICA

CASES = 150 * int(os.environ.get("PATCHICA_FUZZ", 1))
SPIKY = {"cauchy", "rare event", "sparse"}


def is_ordinary(problem):
    """Among spikes, or in few rows, nothing tells a mild glitch from a source's own tail."""
    return len(problem.data) >= 100 * len(problem.kinds) and (
        problem.clean.all() or not SPIKY & {*problem.kinds}
    )


def test_each_fit_recovers_its_sources_or_warns():
    outcomes = {s: outcome(s) for s in range(CASES) if is_ordinary(random_problem(s))}
    assert [seed for seed, result in outcomes.items() if result == "silently wrong"] == []
    assert Counter(outcomes.values())["recovered"] > len(outcomes) / 2


@pytest.mark.slow
def test_few_of_all_problems_end_silently_wrong():
    counts = Counter(outcome(seed) for seed in range(10_000, 10_500))
    assert counts["silently wrong"] <= 0.03 * counts.total()


@pytest.mark.parametrize("kind", SEPARABLE)
@pytest.mark.parametrize("copies", [2, 5])
def test_good_data_is_separated_without_a_word(kind, copies):
    sources, mixed = planted([kind] * copies + ["laplace", "uniform"], 10_000)
    ica = ICA(random_state=0).fit(mixed)
    assert worst_match(sources, ica.transform(mixed)) > 0.97
    assert not ica.wild_rows_.size


@pytest.mark.parametrize("probability", [0.15, 0.2, 0.211, 0.227, 0.25])
@pytest.mark.parametrize(
    "settings", [{}, {"solver": "fastica"}, {"solver": "hebbian"}, {"fun": "cube"}, {"fun": "exp"}]
)
def test_events_that_a_contrast_cannot_see(probability, settings):
    rng = np.random.default_rng(1)
    sources = np.hstack([rng.random((5000, 2)) < probability, rng.laplace(size=(5000, 2))])
    mixed = sources @ rng.normal(size=(4, 4))
    assert worst_match(sources, ICA(random_state=0, **settings).fit_transform(mixed)) > 0.97


@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_few_cycles_of_slow_waves_are_enough(noise):
    rng, time = np.random.default_rng(0), np.linspace(0, 8, 2000)
    waves = np.sin(2 * time), signal.square(3 * time), signal.sawtooth(2 * np.pi * time)
    sources = np.column_stack(waves) + noise * rng.normal(size=(2000, 3))
    found = ICA(random_state=0).fit_transform(sources @ rng.normal(size=(3, 3)))
    assert worst_match(sources, found) > 0.99


@pytest.mark.parametrize("shape", [(500, 100), (40, 30), (12, 3)])
def test_a_small_gaussian_sample_is_called_gaussian(shape):
    with pytest.warns(DataWarning, match=f"{shape[1]} of the {shape[1]} components .* Gaussian"):
        ICA(random_state=0).fit(np.random.default_rng(0).standard_normal(shape))


@pytest.mark.parametrize(("slow", "others"), [(2, 0), (8, 0), (2, 18)])
def test_a_slow_gaussian_series_has_few_independent_samples(slow, others):
    _, mixed = planted(["slow gaussian"] * slow + ["laplace"] * others, 20_000)
    with pytest.warns(DataWarning, match=rf"^{slow} of .* Gaussian noise with (\d+) ind") as caught:
        ICA(random_state=0).fit(mixed)
    samples = int(str(caught[0].message).split(" with ")[1].split()[0])
    # The fourth powers of the autocorrelations add up to 50.
    assert 0.5 < samples / (20_000 / 50) < 2


def test_repeating_each_row_adds_no_samples():
    with pytest.warns(DataWarning, match="6 of the 6 components .* Gaussian"):
        ICA(random_state=0).fit(np.random.default_rng(0).normal(size=(300, 6)).repeat(30, axis=0))


def test_a_series_of_clear_sources_draws_no_warning():
    rng = np.random.default_rng(0)
    sources = np.column_stack([series(rng.laplace(size=30_000), 0.5) for _ in range(8)])
    found = ICA(random_state=0).fit_transform(sources @ rng.normal(size=(8, 8)))
    assert worst_match(sources, found) > 0.99


@pytest.mark.parametrize(
    ("kinds", "rows"),
    [(["laplace"] * 160, 4800), (["laplace", "uniform"] * 30, 2400)],
    ids=["super", "both"],
)
def test_many_sources_with_few_rows_each_leave_no_mixture(kinds, rows):
    sources, mixed = planted(kinds, rows)
    assert worst_match(sources, ICA(random_state=0).fit_transform(mixed)) > 0.9


def test_mixtures_that_stay_are_not_called_converged_or_gaussian():
    with pytest.warns(ConvergenceWarning, match="60 of the 60 components are still mixtures"):
        assert not ICA(random_state=0).fit(planted(["uniform"] * 60, 900)[1]).converged_


def test_sources_that_partly_fit_noise_are_counted():
    sources, mixed = planted(["laplace"] * 30, 450)
    with pytest.warns(DataWarning, match="450 independent samples are few for 30 components"):
        assert worst_match(sources, ICA(random_state=0).fit_transform(mixed)) < 0.95


def test_another_seed_gives_the_same_order_on_a_long_recording():
    _, mixed = planted(["burst", "student 5", "laplace", "tone"] * 10, 200_000)
    first, second = (ICA(random_state=seed).fit(mixed).transform(mixed[:100]) for seed in (0, 1))
    np.testing.assert_allclose(first, second, atol=0.02)


SOURCES, MIXED = planted(["laplace"] * 8, 10_000)


def spoiled(rows, values, dtype="f8"):
    data = MIXED.copy()
    data[rows] = values
    return data.astype(dtype)


@pytest.mark.parametrize("estimator", [ICA, PrincipalICA])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("size", [300, 1e9, -3e38])
def test_an_outlier_is_named_and_left_out(estimator, dtype, size):
    data = spoiled(17, size, dtype)
    with pytest.warns(DataWarning, match="^Row 17 lies far outside"):
        ica = estimator(random_state=0).fit(data)
    assert (ica.n_components_, ica.wild_rows_.tolist()) == (8, [17])
    found = ica.transform(data[18:])
    assert worst_match(SOURCES[18:], found) > 0.995
    np.testing.assert_allclose(ica.inverse_transform(found), data[18:], atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        (np.s_[:500, 3], -9999),
        ((np.arange(300), np.arange(300) % 8), -9999),
        (np.s_[:100], 40 * np.random.default_rng(0).normal(size=(100, 8))),
        (np.s_[:3], [[1e12], [1e7], [1e3]]),
    ],
    ids=["no data in one column", "in all columns", "no gap", "some hide others"],
)
def test_many_outliers(rows, values):
    data = spoiled(rows, values)
    with pytest.warns(DataWarning, match="^Rows 0, 1, 2"):
        ica = ICA(random_state=0).fit(data)
    assert ica.wild_rows_.tolist() == np.flatnonzero((data != MIXED).any(1)).tolist()
    assert worst_match(SOURCES[500:], ica.transform(data[500:])) > 0.995


def test_blinks_stay_although_they_are_a_source_too_many():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        blinks = np.zeros(20_000)
        blinks[[3000, 9000, 16_000]] = 60
        blinks = np.convolve(blinks, np.hanning(100), "same")
        sources = np.column_stack([blinks, rng.laplace(size=(20_000, 12))])
        assert not ICA(random_state=0).fit(sources @ rng.normal(size=(13, 12))).wild_rows_.size


def test_a_mean_that_is_kept_in_is_mentioned():
    with pytest.warns(DataWarning, match="mean is large, and with center=False"):
        ICA(center=False, random_state=0).fit(MIXED + 5)


@pytest.mark.parametrize("dtype", [bool, float, np.longdouble])
def test_one_exact_flag(dtype):
    for count in range(10, 95, 5):
        flag = (np.arange(100) < count)[:, None].astype(dtype)
        assert PrincipalICA().fit(flag).two_valued_.all()


def test_an_outlying_patch_leaves_the_rank_of_patches(patches):
    data = patches[:5000, :16].copy()
    data[40, 3] = 1e9
    with pytest.warns(DataWarning, match="^Row 40 lies"):
        assert ICA(random_state=0).fit(data).n_components_ == 16


@pytest.mark.parametrize("probability", [0.002, 0.01])
@pytest.mark.parametrize("noise", [0, 1e-4, 0.01])
def test_rare_events_are_no_outliers(probability, noise):
    rng = np.random.default_rng(0)
    sources = (rng.random((6000, 4)) < probability) * rng.normal(size=(6000, 4))
    mixed = sources @ rng.normal(size=(4, 8)) + noise * rng.normal(size=(6000, 8))
    assert worst_match(sources, ICA(4, random_state=0).fit_transform(mixed)) > 0.9


@pytest.mark.parametrize("estimator", [ICA, PrincipalICA])
def test_masked_rows_are_left_out_and_stay_masked(estimator):
    data = np.ma.masked_invalid(spoiled(np.s_[:300, 2], np.nan))
    data[400] = 1e9
    with pytest.warns(DataWarning, match="^Row 400 lies"):
        ica = estimator(random_state=0).fit(data)
    found = ica.transform(data)
    assert worst_match(SOURCES[401:], found[401:]) > 0.995
    for result in (found, ica.inverse_transform(found)):
        assert result.mask[:300].all()
        assert not result.mask[300:].any()
