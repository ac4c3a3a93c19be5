"""What an analysis exports, draws and says about its fits, on photographs and on other images."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kurtosis

from patchica import DataWarning, InputError, analyze, fit_gabors, read_image
from patchica.gabor.quality import bank_notes
from patchica.jobs.analysis.verdicts import most_needed

ROWS, COLUMNS = np.indices((200, 200))


def test_features_and_filters_each_have_their_own_columns(analysis):
    for prefix, bank in (("", analysis.basis.basis), ("filter_", analysis.basis.filters)):
        expected = fit_gabors(bank).add_prefix(prefix)
        pd.testing.assert_frame_equal(analysis.features[expected.columns], expected, atol=1e-4)
    assert analysis.results["tuning"]["orientation_bandwidth"]["difference"]["high"] < 0


def test_kurtosis_is_exported_for_linear_and_for_normalised_responses(analysis, patches):
    linear = patches.astype(float) @ analysis.basis.filters.reshape(63, 64).T
    for column, y in (
        ("kurtosis", linear),
        ("normalized_kurtosis", analysis.basis.transform(patches)),
    ):
        y = y[y.any(1)] if column.startswith("normalized") else y
        np.testing.assert_allclose(analysis.features[column], kurtosis(np.r_[y, -y]), rtol=0.01)


def test_the_report_states_the_verdicts_of_the_results(analysis, folder):
    report = (folder / "report.html").read_text()
    for errors in analysis.summary.dependence.values():
        assert most_needed(errors.product) in report
    assert "Too few Gabor fits" not in report


def scrambled(image, rng):
    grey = image.reshape(*image.shape[:2], -1).mean(2)
    phases = np.exp(1j * np.angle(np.fft.rfft2(rng.standard_normal(grey.shape))))
    return np.fft.irfft2(np.abs(np.fft.rfft2(grey)) * phases, grey.shape)


@pytest.mark.usefixtures("undrawn")
def test_scrambled_photographs_are_said_to_have_too_few_sound_fits(photographs, tmp_path):
    rng = np.random.default_rng(0)
    images = [scrambled(read_image(path), rng) for path in photographs[2:5]]
    with pytest.warns(DataWarning) as caught:
        found = analyze(images, patch_size=8, patches=10_000)
    note = "Too few Gabor fits are sound: {reliable_selected} of the {selected} selected"
    note = note.format_map(found.results["gabor"])
    assert any(str(warning.message).startswith(note) for warning in caught)
    found.save(tmp_path)
    assert note in (tmp_path / "report.html").read_text()
    assert bank_notes(found.features)


@pytest.mark.parametrize(
    "images",
    [
        [(COLUMNS * share + ROWS * (1 - share)).round() for share in (0.2, 0.37, 0.61, 0.83)],
        [255 * ((COLUMNS // 8 + ROWS // 8) % 2)],
        [255 * ((COLUMNS % 9 == 0) & (ROWS % 9 == 0))],
    ],
    ids=["ramps", "checkerboard", "dots"],
)
def test_images_of_a_few_patterns_get_one_message(images):
    with pytest.raises(InputError, match="repeat a few patterns"):
        analyze([np.uint8(each) for each in images], patch_size=6, patches=5000, normalize=False)


def test_one_outlier_does_not_flatten_the_shape_plot(analysis):
    fits = analysis.features.copy()
    usual = analysis.plot("tuning").axes[3].get_ylim()
    fits.loc[fits.query("reliable")["ny"].idxmax(), "ny"] = 50
    axes = replace(analysis, features=fits).plot("tuning").axes[3]
    assert axes.get_ylim()[1] <= usual[1] < 4
    drawn = sum(len(line.get_xdata()) for line in axes.lines if line.get_marker() in "o^")
    assert drawn == fits["reliable"].sum()


def test_a_mean_near_zero_does_not_stretch_the_link_plot(analysis):
    pairs = analysis.pairs.copy()
    pairs.loc[0, "mean"] = 1e-9
    assert replace(analysis, pairs=pairs).plot("link").axes[0].get_ylim()[0] > 1e-4
