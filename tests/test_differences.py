"""The comparisons that `rank` and `compare` state, and their intervals."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp

import patchica
from patchica.cli.ranking import describe_ranks
from patchica.common.progress import silent
from patchica.ica.solvers import solve
from patchica.jobs.contests import Contest
from patchica.principal.jackknife import JackknifeGroups, code_between_extremes
from patchica.principal.measurements import measure_patches
from patchica.principal.quantization import marginal_entropy
from patchica.principal.rate_distortion import rate_distortion_curves
from patchica.principal.transform import dct

CONTEST = Contest("Size", "ours", "theirs")


@pytest.mark.parametrize(("shift", "winner"), [(-0.004, "ours"), (0, None), (0.004, "theirs")])
def test_the_interval_of_a_mean_is_students(shift, winner):
    changes = np.linspace(-0.005, 0.005, 9) + shift
    row = CONTEST.judge_mean(changes)
    expected = ttest_1samp(changes, 0).confidence_interval()
    assert [row.low, row.high] == pytest.approx(expected, abs=1e-5)
    assert row.winner == winner


def test_equals_have_a_winner_one_time_in_twenty():
    draws = np.random.default_rng(0).normal(0, 0.05, (1000, 5))
    assert 30 < sum(CONTEST.judge_mean(changes).winner is not None for changes in draws) < 70


def test_runs_that_disagree_take_the_winner_away():
    left_out = [0.099, 0.1, 0.101]
    assert CONTEST.judge(0.1, left_out, 3, [0.09, 0.1, 0.11]).winner == "theirs"
    assert CONTEST.judge(0.1, left_out, 3, [-0.1, 0.1, 0.3]).winner is None


def test_rounding_names_no_winner():
    assert CONTEST.judge_mean(np.full(5, 1e-7)).winner is None


def test_two_images_name_no_winner():
    row = CONTEST.judge_mean(np.array([-0.5, -0.5]))
    assert (row.low, row.winner) == (None, None)
    assert row.finding == "too few images for an interval"


def test_left_out_results_are_those_of_the_other_images(patches):
    X = patches[:3000].astype(float)
    image = np.argsort(np.argsort(X.std(1))) // 700
    groups, transform = JackknifeGroups.of_images(image, X), dct(X, (8, 8))[:6]
    weights = transform.encode(X)
    rates, _ = code_between_extremes(weights, groups, 8)
    curves = rate_distortion_curves({"dct": transform}, X, groups, pixels=64, peak=1)
    assert groups.count == 5
    for place, others in enumerate(image != group for group in range(-1, 5)):
        np.testing.assert_allclose(rates[place], marginal_entropy(weights[others]), atol=2e-3)
        _, step, rate, mse, _ = curves[place].iloc[3]
        bins = np.round(weights[others] / step)
        shares = np.hstack([np.unique(each, return_counts=True)[1] for each in bins.T]) / len(bins)
        assert rate == pytest.approx(-(shares * np.log2(shares)).sum() / 64, rel=1e-4)
        assert mse == pytest.approx(np.square(transform.decode(bins * step) - X[others]).mean())


def test_left_out_tables_average_to_the_whole(patches):
    X = patches[:4000, :9]
    groups = JackknifeGroups.of_images(np.arange(len(X)) % 8, X)
    measured = measure_patches(X, None, np.random.default_rng(0), solve, silent, groups)
    mean = sum(measured.left_out_quantization) / 8
    np.testing.assert_allclose(mean, measured.quantization.query("bits == 8")[mean.columns], 0.02)


def test_flat_images_do_not_count():
    patches = np.array([[0, 1], [5, 5], [2, 3], [7, 7]])
    groups = JackknifeGroups.of_images(np.arange(4), patches)
    assert (groups.images, groups.count) == (2, 2)


def noise_images(draw, count=12):
    return list(draw(size=(count, 40, 40)))


@pytest.mark.usefixtures("undrawn")
def test_rank_names_ica_where_the_pixels_are_sparse(tmp_path):
    images = noise_images(np.random.default_rng(0).laplace)
    found = patchica.rank(images, patch_size=3, patches=12_000)
    rows = found.results["differences"]
    assert [rows[name]["winner"] for name in ("entropy", "ica")] == ["ICA", "ICA"]
    # Laplace's entropy is 0.104 bits under a Gaussian's, at about 2 bits a pixel.
    assert -0.1 < rows["ica"]["low"] < rows["ica"]["high"] < -0.01
    found.save(tmp_path)
    interval = "({low:+.1%} to {high:+.1%})".format(**rows["ica"])
    assert interval in (tmp_path / "report.html").read_text()
    assert f"{interval}: lower with ICA" in describe_ranks(found.summary)


@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
def test_rank_names_no_winner_on_white_gaussian_noise():
    """All rotations of it are alike. One interval in twenty may still leave out zero."""
    images = noise_images(np.random.default_rng(0).normal)
    rows = patchica.rank(images, patch_size=2, patches=6000).results["differences"].values()
    assert None not in [row["low"] for row in rows]
    assert sum(row["winner"] is not None for row in rows) <= 1


def test_rank_of_one_image_gives_no_interval():
    images = noise_images(np.random.default_rng(0).laplace, 1)
    summary = patchica.rank(images, patch_size=3, patches=1400).summary
    assert {row.low for row in summary.differences.values()} == {None}
    assert describe_ranks(summary).count("too few images for an interval") == 7
