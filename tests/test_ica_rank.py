"""The rank is what the precision of the numbers can hold."""

import numpy as np
import pytest
from planted import worst_match
from source_kinds import planted

from patchica import ICA, DataWarning
from patchica.blocks.local import LocalBlocks
from patchica.ica.whitening import fit_whitening

SOURCES, LOW_RANK = planted(["laplace"] * 4, 5000, columns=9)
OFFSETS = np.random.default_rng(0).normal(scale=100, size=9)


def mixed_with_spreads(sources, spreads):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=(len(spreads),) * 2))
    return sources @ (left * spreads) @ right


@pytest.mark.parametrize(
    "save",
    [
        lambda x: x,
        lambda x: x.astype(">f4"),
        lambda x: x.astype("f2"),
        lambda x: x.astype("f2").astype("f8"),
        lambda x: (x + OFFSETS).astype("f4").astype("f8"),
        lambda x: (x + OFFSETS).astype("f4").astype("f8") * 1e-6,
        lambda x: (x + OFFSETS).astype("f4").astype(str).astype("f8"),
        lambda x: x.astype("f4") + OFFSETS.astype("f4"),
        lambda x: (300 * x).round().astype("i2"),
        lambda x: (300 * x).round(),
        lambda x: x.round(4),
    ],
    ids=[
        *("float64", "big-endian", "float16", "float16 widened", "float32 widened"),
        *("then scaled", "through text", "sums in float32", "int16", "whole", "four decimals"),
    ],
)
def test_rounding_gives_no_components(save):
    data = save(LOW_RANK)
    found = ICA(random_state=0).fit_transform(data)
    assert found.shape[1] == 4
    assert worst_match(SOURCES, found) > 0.99


@pytest.mark.parametrize(("dtype", "offset"), [("f2", 100), ("f4", 1e6), ("f8", 4e14)])
def test_an_offset_costs_no_direction_that_stands_above_the_rounding(dtype, offset):
    sources, _ = planted(["laplace"] * 20, 10_000)
    data = (mixed_with_spreads(sources, np.geomspace(8, 0.2, 20)) + offset).astype(dtype)
    assert worst_match(sources, ICA(random_state=0).fit_transform(data)) > 0.98


@pytest.mark.parametrize("weakest", [0.04, 1e-3])
def test_directions_that_sink_into_the_rounding_are_mentioned(weakest):
    data = (mixed_with_spreads(SOURCES, [3, 2, 1, weakest]) + 100).astype("f2")
    with pytest.warns(DataWarning, match="sink into the rounding of float16"):
        ICA(random_state=0).fit(data)


def test_float64_holds_more_than_its_covariance_does():
    data = mixed_with_spreads(SOURCES, np.geomspace(1, 1e-10, 4))
    assert worst_match(SOURCES, ICA(random_state=0).fit_transform(data)) > 0.99


def test_a_lone_faint_direction_is_the_users_choice():
    data = mixed_with_spreads(SOURCES, [1, 1, 1, 1e-10])
    with pytest.warns(DataWarning, match="taken for errors of arithmetic.* ask for 4"):
        assert ICA(random_state=0).fit(data).n_components_ == 3
    assert worst_match(SOURCES, ICA(4, random_state=0).fit_transform(data)) > 0.99


def test_a_flag_beside_whole_numbers_is_exact():
    flag = np.random.default_rng(0).random(5000) < 0.09  # It spreads as far as a rounding does.
    data = np.column_stack([(100 * LOW_RANK[:, :4]).round(), flag]).astype(int)
    assert ICA(random_state=0).fit(data).n_components_ == 5


@pytest.mark.parametrize("probability", [0.1, 0.2, 0.5])
@pytest.mark.parametrize("wide_columns", [1, 2])
def test_counts_that_differ_by_one_are_exact(probability, wide_columns):
    wide = (100 * SOURCES[:, :wide_columns]).round()
    extra = np.random.default_rng(1).random(5000) < probability
    data = np.column_stack([wide, wide.sum(1) + extra]).astype(int)
    assert worst_match(extra[:, None], ICA(random_state=0).fit_transform(data)) > 0.99


def test_columns_that_cancel_do_not_hide_a_small_one():
    data = np.column_stack([SOURCES[:, :3] - SOURCES[:, :3].mean(1)[:, None], 1e-6 * SOURCES[:, 3]])
    assert len(fit_whitening(LocalBlocks.of(data)).matrix) == 3


@pytest.mark.parametrize("center", [True, False])
def test_wide_data_needs_no_square_matrix_of_its_columns(center, monkeypatch):
    sources, data = planted(["laplace"] * 4, 300, columns=2000)
    data += 0.1 * np.random.default_rng(1).normal(size=data.shape) + 0.05
    _, spreads, axes = np.linalg.svd(data - center * data.mean(0), full_matrices=False)
    monkeypatch.delattr(np.linalg, "eigh")
    whitening = fit_whitening(LocalBlocks.of(data), 100, center=center)
    monkeypatch.undo()
    expected = axes[:100].T * spreads[:100] / np.sqrt(300)
    np.testing.assert_allclose(np.abs(whitening.inverse), np.abs(expected), atol=1e-9)
    assert worst_match(sources, ICA(4, center=center, random_state=0).fit_transform(data)) > 0.95
