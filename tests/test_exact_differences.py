"""The intervals of `compare --exact`. The file's name puts it with the compiled exact coder."""

import numpy as np
import pytest

import patchica
from patchica.cli.comparison import describe_exact_comparison


def against_png(images):
    found = patchica.compare(images, exact=True)
    row = found.results["tables"][0]["differences"]["PNG"]
    return row, describe_exact_comparison(found.summary)


def crops(photo, count):
    return [photo[64 * index : 64 * (index + 1), 200:264] for index in range(count)]


def test_photographs_have_a_winner(photo):
    row, said = against_png(crops(photo, 5))
    assert row["low"] < row["value"] < row["high"] < 0
    assert said.count("lower with patchica") == 8
    assert "({low:+.1%} to {high:+.1%}): lower with patchica".format(**row) in said


def test_a_saving_that_rests_on_one_image_has_none(photo):
    noise = np.random.default_rng(0).integers(256, size=(3, 32, 32), dtype=np.uint8)
    row, _ = against_png([photo[:128, :128], *noise])
    assert row["value"] < -0.1
    assert (row["winner"], row["finding"]) == (None, "no clear difference")


def test_copies_count_once(photo):
    first, second = crops(photo, 2)
    with pytest.warns(patchica.DataWarning, match="array 2 repeats array 0"):
        row, said = against_png([first, second, first.copy(), first.copy()])
    assert row == against_png([first, second])[0]
    assert (row["images"], row["low"]) == (2, None)
    assert "too few images for an interval" in said
