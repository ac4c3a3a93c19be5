"""The intervals of `compare`. The file's name puts it with the compiled lossy codec."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp

import patchica


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_the_mean_has_an_interval_over_distinct_images(photo, tmp_path):
    crops = [photo[96 * index : 96 * (index + 1), 200:296] for index in range(4)]
    found = patchica.compare(crops, grey=True)
    row = found.results["differences"]["JPEG"]
    expected = ttest_1samp([each["JPEG"] for each in found.results["images"]], 0)
    assert row["high"] - row["low"] == pytest.approx(np.ptp(expected.confidence_interval()), 0.05)
    assert row["winner"] == "patchica"
    found.save(tmp_path)
    assert "({low:+.1%} to {high:+.1%})".format(**row) in (tmp_path / "report.html").read_text()

    with pytest.warns(patchica.DataWarning, match="array 1 repeats array 0"):
        copies = patchica.compare([crops[0].copy() for _ in range(3)], grey=True)
    assert copies.curves["image"].unique().tolist() == ["array 0"]
    assert copies.results["differences"]["JPEG"]["finding"] == "too few images for an interval"
