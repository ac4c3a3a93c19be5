import numpy as np
import pandas as pd
import pytest
from planted import gabor
from scipy.optimize import least_squares as scipy_least_squares

from patchica import InputError, fit_gabors
from patchica.common.least_squares import least_squares
from patchica.gabor.function import draw_gabors
from patchica.gabor.projection import Projection
from patchica.gabor.selection import select_features


def random_gabors(shape, count):
    rng, side = np.random.default_rng(0), min(shape)
    truth = pd.DataFrame(
        {
            "x": rng.uniform(0.3, 0.7, count) * (shape[1] - 1),
            "y": rng.uniform(0.3, 0.7, count) * (shape[0] - 1),
            "orientation": rng.uniform(0.01, np.pi - 0.01, count),
            "frequency": rng.uniform(0.15, 0.45, count),
            "phase": rng.uniform(-3.1, 3.1, count),
            "amplitude": 10 ** rng.uniform(-12, 12, count),
            "width": rng.uniform(0.9, side / 5, count),
            "length": rng.uniform(0.9, side / 4, count),
        }
    )
    return truth, np.array([gabor(shape, **row) for row in truth.to_dict("records")])


@pytest.mark.parametrize("shape", [(7, 7), (12, 12), (10, 18)])
def test_noiseless_gabors_give_back_every_parameter(shape):
    truth, bank = random_gabors(shape, 100)
    fits = fit_gabors(bank)
    assert fits["reliable"].all()
    assert fits["r2"].min() > 0.99999
    np.testing.assert_allclose(fits["amplitude"], truth.pop("amplitude"), rtol=1e-3)
    np.testing.assert_allclose(fits[truth.columns], truth, atol=1e-3)


def test_one_function_has_one_set_of_parameters():
    fit = fit_gabors([gabor((12, 12), 5, 6, 0.7 + np.pi, 0.2, 1.0, -2.0, 1.5, 2.5) + 3]).iloc[0]
    found = fit[["orientation", "phase", "amplitude", "offset"]].tolist()
    assert found == pytest.approx([0.7, np.pi - 1.0, 2.0, 3.0], abs=1e-4)


def test_noisy_fits_stay_near_the_truth():
    truth, bank = random_gabors((12, 12), 60)
    bank /= np.linalg.norm(bank, axis=(1, 2), keepdims=True)
    fits = fit_gabors(bank + np.random.default_rng(1).normal(0, 0.025, bank.shape))
    error = (fits - truth)[["frequency", "x", "width"]].abs().median()
    assert (error < [0.01, 0.1, 0.1]).all()


def test_r2_is_that_of_the_reported_parameters(analysis):
    basis, fits = analysis.basis.basis, analysis.features
    misfit = np.square(draw_gabors(fits, (8, 8)) - basis).mean((1, 2))
    np.testing.assert_allclose(fits["r2"], 1 - misfit / basis.var((1, 2)), atol=1e-6)
    assert fits["orientation"].between(0, np.pi, inclusive="left").all()
    assert fits["phase"].between(-np.pi, np.pi, inclusive="right").all()


def test_a_bar_is_oriented_across_itself_however_its_strength_varies_along_it():
    y, x = np.indices((12, 12))
    rng = np.random.default_rng(0)
    bars = [np.exp(-((x - 11) ** 2) / 3) * np.cos(0.08 * y + shift) for shift in (-1, -0.5, 0, 0.3)]
    fits = fit_gabors(bars + rng.normal(0, 0.02, (4, 12, 12)))
    assert np.abs(np.sin(fits["orientation"])).max() < 0.2


@pytest.mark.parametrize("side", [3, 4, 7, 12])
def test_noise_is_never_reliable(side):
    noise = np.random.default_rng(0).standard_normal((150, side, side))
    assert not fit_gabors(noise)["reliable"].any()


def test_perfect_fits_that_say_nothing_are_not_reliable():
    spot = np.zeros((12, 12))
    spot[4, 7] = 1
    fits = fit_gabors([spot, gabor((12, 12), 5, 6, 1, 0.02, 0.5, 1, 1.5, 2)])
    assert (fits["r2"] > 0.99).all()
    assert not fits["reliable"].any()


def test_empty_filters_are_flagged_and_the_rest_go_on():
    _, bank = random_gabors((8, 8), 4)
    bank[0], bank[2, 3, 3] = 0, np.nan
    fits = fit_gabors(bank)
    assert fits["reliable"].tolist() == fits["r2"].notna().tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("bank", "message"),
    [
        (np.ones(64), "`axes`"),
        (np.ones((5, 2, 8)), "3 to 128"),
        (np.ones((5, 8, 8), complex), "real"),
    ],
)
def test_what_is_no_bank(bank, message):
    with pytest.raises(InputError, match=message):
        fit_gabors(bank)


@pytest.mark.parametrize("penalty", [0, 0.05])
def test_jacobian_gives_the_costs_gradient(penalty):
    target = np.random.default_rng(0).standard_normal((1, 80))
    shape = np.array([[4.2, 3.1, 2.0, 0.4, 0.3, 0.8]])

    def project(at):
        return Projection(at, target - target.mean(), (8, 10), np.array([penalty]))

    residuals, slopes = project(shape).linearize()
    differences = [
        np.square(project(shape + step).residuals).sum()
        - np.square(project(shape - step).residuals).sum()
        for step in 1e-6 * np.eye(6)
    ]
    np.testing.assert_allclose(
        2 * slopes[0] @ residuals[0], np.divide(differences, 2e-6), rtol=1e-5
    )


def test_batched_least_squares_agrees_with_scipy_at_and_off_a_bound():
    t = np.linspace(0, 1, 30)
    data = 2 * np.exp(np.outer([-3, 0.5, 4], t)) + np.random.default_rng(0).normal(0, 0.05, (3, 30))
    bounds = np.array([0, -5]), np.array([50, 2])

    def linearize(at, which):
        growth = np.exp(at[:, 1:] * t)
        return at[:, :1] * growth - data[which], np.stack([growth, at[:, :1] * t * growth], axis=1)

    ours, _ = least_squares(linearize, np.ones((3, 2)), bounds, tolerance=1e-12, max_steps=200)
    for found, values in zip(ours, data, strict=True):
        peer = scipy_least_squares(
            lambda p, y: p[0] * np.exp(p[1] * t) - y, [1, 1], bounds=bounds, args=(values,)
        )
        np.testing.assert_allclose(found, peer.x, rtol=1e-4)


def test_selection_takes_98_of_143_best_fits_but_not_the_smallest():
    table = pd.DataFrame({"r2": np.linspace(1, 0, 143), "width": np.arange(1, 144), "length": 1})
    table["status"] = "ok"
    eligible = np.arange(143) != 20
    expected = [index for index in range(15, 114) if index != 20]
    assert np.flatnonzero(select_features(table, eligible, (200, 200))).tolist() == expected


def test_selection_takes_unsound_fits_only_to_fill_the_papers_share():
    status = ["poor fit", "spot", "at a bound", "Nyquist limit", "spot", "at a bound", "ok"]
    table = pd.DataFrame({"r2": np.linspace(1, 0.8, 7), "width": [2, 1, 2, 2, 1, 2, 2]})
    table = table.assign(length=1, status=status)
    assert np.flatnonzero(select_features(table, np.ones(7, bool), (8, 8))).tolist() == [
        1,
        2,
        3,
        5,
        6,
    ]
    table["width"] = [2, 1, 9, 2, 2, 2, 2]
    table["status"] = ["poor fit", *["ok"] * 6]
    assert np.flatnonzero(select_features(table, np.ones(7, bool), (8, 8))).tolist() == [
        1,
        3,
        4,
        5,
        6,
    ]


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, "ok"),
        ({"x": 0.2}, "ok"),
        ({"x": -2}, "at a bound"),
        ({"y": 13}, "at a bound"),
        ({"length": 1000}, "at a bound"),
        ({"length": 0.2, "width": 4, "orientation": 0}, "at a bound"),
        ({"frequency": 0.46, "orientation": 0}, "ok"),
        ({"frequency": 0.5, "orientation": 0}, "Nyquist limit"),
        ({"frequency": 0.6, "orientation": np.pi / 4}, "ok"),
        ({"frequency": 0.5**0.5, "orientation": np.pi / 4}, "Nyquist limit"),
        ({"frequency": 0.5**0.5, "orientation": np.pi / 4, "width": 1e9, "length": 1e9}, "Nyquist"),
    ],
)
def test_fits_at_a_limit_are_flagged(changes, status):
    usual = {"x": 5, "y": 6, "orientation": 0.4, "frequency": 0.2, "phase": 0.3, "amplitude": 1}
    fit = fit_gabors([gabor((12, 12), **usual | {"width": 2, "length": 3} | changes)]).iloc[0]
    assert fit["r2"] > 0.9
    assert fit["status"].startswith(status)
    assert fit["reliable"] == (status == "ok")
