"""`diff`: what it finds, what it does not, and its intervals."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from commands import run
from PIL import Image
from planted import disc_images
from scipy.ndimage import gaussian_filter1d

import patchica
from patchica import DataWarning, InputError, diff
from patchica.jobs.difference.resampling import Subsets, half_width_of_difference

QUICK = {"patch_size": 4, "patches": 16_000}


@pytest.fixture(scope="module")
def discs():
    return disc_images(16, 64)


def blurred(images, axis):
    return [gaussian_filter1d(image, 0.8, axis) for image in images]


def is_clear(table):
    return table["low"] * table["high"] > 0


@pytest.mark.parametrize("units", [3, 4, 12, 60])
def test_intervals_of_a_mean_hold_the_truth_nineteen_times_in_twenty(units):
    rng = np.random.default_rng(0)
    subsets, uncertainties, means = Subsets(units), [], []
    for spread in (1, 2):
        values = spread * rng.standard_normal((units, 4000))
        parts = np.array([values[list(each)].mean(0) for each in subsets.draw(6, rng)])
        uncertainties.append(subsets.uncertainty(parts))
        means.append(values.mean(0))
        assert uncertainties[-1].variance.mean() == pytest.approx(spread**2 / units, rel=0.3)
    missed = np.abs(means[1] - means[0]) > half_width_of_difference(*uncertainties)
    assert 0.02 < missed.mean() < 0.08


@pytest.mark.parametrize(("axis", "along", "across"), [(1, "x", "y"), (0, "y", "x")])
def test_a_blur_along_one_axis_is_found(discs, axis, along, across):
    tuning = diff(discs[:8], blurred(discs[8:], axis), **QUICK).tuning
    change = tuning["difference"]
    assert tuning.loc[f"frequency_{along}", "high"] < 0
    assert change[f"frequency_{along}"] < -3 * abs(change[f"frequency_{across}"])
    assert is_clear(tuning)[["anisotropy", "filter_anisotropy"]].all()
    np.testing.assert_array_equal(change, tuning["b"] - tuning["a"])


@pytest.mark.slow
def test_random_halves_differ_about_as_rarely_as_promised():
    images, found = disc_images(48, 64), []
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(images))
        a, b = ([images[index] for index in half] for half in np.split(order[:20], 2))
        halves = diff(a, b, seed=seed, patch_size=6, patches=30_000)
        found += list(is_clear(pd.concat([halves.tuning, halves.dependence]).dropna()))
    assert 0.005 < np.mean(found) < 0.1


def test_images_are_resampled_and_not_patches(discs):
    """Each image has a blur of its own, which no number of patches makes certain."""
    a = [*blurred(discs[:3], 0), *blurred(discs[3:4], 1)]
    b = [*blurred(discs[4:5], 0), *blurred(discs[5:8], 1)]
    mixed = diff(a, b, **QUICK).tuning.loc["anisotropy"]
    alike = diff(discs[:4], discs[4:8], **QUICK).tuning.loc["anisotropy"]
    assert mixed["low"] < 0 < mixed["high"]
    assert mixed["high"] - mixed["low"] > 3 * (alike["high"] - alike["low"])


def test_other_units_are_no_difference(discs):
    found = diff(discs[:6], [1e4 * image + 7e4 for image in discs[:6]], normalize=False, **QUICK)
    assert found.matches["similarity"].min() > 0.99
    assert found.summary.pairs["variance"].correlation > 0.99
    assert not is_clear(pd.concat([found.tuning, found.dependence])).any()


def test_images_of_two_sizes_are_compared_at_one_scale(discs, monkeypatch):
    monkeypatch.setattr("patchica.images.preparing.AUTO_PIXELS", 60 * 60)
    found = diff(discs[:6], [image[:60, :60] for image in discs[:6]], **QUICK)
    assert {each["downscale"] for each in found.results["inputs"]} == {1}
    assert not is_clear(found.tuning)[["frequency_x", "frequency_y"]].any()


def test_the_command_writes_one_page_and_its_tables(discs, tmp_path, visit):
    for name, images in {"a": discs[:5], "b": blurred(discs[5:10], 1)}.items():
        (tmp_path / name).mkdir()
        for index, image in enumerate(images):
            Image.fromarray(np.float32(image)).save(tmp_path / name / f"<i>{index}.tif")
    out = tmp_path / "out"
    said = run(f"diff {tmp_path}/a {tmp_path}/b -o {out} --patch-size 4 --patches 16000").stdout
    assert "lower in B" in next(line for line in said.splitlines() if line.startswith("anisotropy"))
    files = {path.relative_to(out).as_posix() for path in out.rglob("*.*")}
    assert files == set(patchica.Diff.output_files())
    tuning = pd.read_csv(out / "tuning.csv", index_col="measure")
    results = json.loads((out / "results.json").read_text())
    assert tuning.loc["anisotropy"].to_dict() == pytest.approx(results["tuning"]["anisotropy"])
    assert patchica.load_basis(out / "basis_b.npz").size == "4×4"
    page = visit((out / "report.html").as_uri())
    assert page.locator("#table-tuning tbody tr").count() == len(tuning)
    assert "B/<i>0.tif" in page.text_content("body")


def test_the_pages_of_a_stack_stay_together_where_there_are_files_enough(discs, tmp_path):
    for index in range(3):
        tifffile.imwrite(tmp_path / f"{index}.tif", discs[2 * index : 2 * index + 2])
    tifffile.imwrite(tmp_path / "one.tiff", discs[6:12])
    with pytest.warns(DataWarning, match="^Collection B: Its pages are resampled one by one"):
        found = diff(tmp_path / "*.tif", tmp_path / "one.tiff", **QUICK)
    counts = found.summary.collections.values()
    assert [(each.images, each.resampled) for each in counts] == [(6, 3), (6, 6)]


@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        (lambda d: d[:2], {}, "^Collection B: It has 2 images, too few to resample"),
        (lambda d: [d[0], d[0], d[1]], {}, "2 distinct, detailed images"),
        (lambda d: [d[0], d[1], 0 * d[2]], {}, "2 distinct, detailed images"),
        (lambda d: [each[:12, :12] for each in d[:4]], {}, "B: Too few patches to resample"),
        (lambda d: [each[:3] for each in d], {}, "B: The images are smaller"),
        (lambda d: "nowhere", {}, "^Collection B: .*nowhere"),
        (lambda d: d, {"patches": 1000}, "`patches` gives 500"),
        (lambda d: d, {"resamples": 2}, "`resamples` must be"),
        (lambda d: d, {"color": True}, "A: All the images are grey"),
    ],
)
def test_bad_input_gets_one_message_before_any_learning(discs, b, options, message, monkeypatch):
    monkeypatch.setattr("patchica.jobs.difference.run.learn_basis", None)
    with pytest.raises(InputError, match=message):
        diff(discs[:4], b(discs), **QUICK | options)
