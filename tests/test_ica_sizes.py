"""Wide, narrow and long data: the quick ways give the slow ways' results, in few passes."""

import numpy as np
import pytest
from planted import mixed_sources, worst_match
from source_kinds import planted

from patchica import ICA, DataWarning, InputError
from patchica.blocks.local import LocalBlocks
from patchica.ica.leading import leading_axes
from patchica.ica.whitening import fit_whitening


@pytest.fixture
def passes(monkeypatch):
    """The rows of each pass."""
    rows, plain_sum = [], LocalBlocks.sum
    monkeypatch.setattr(LocalBlocks, "sum", lambda b, f: rows.append(b.rows) or plain_sum(b, f))
    return rows


def with_spectrum(spreads, rows=300, columns=900):
    rng = np.random.default_rng(0)
    return (rng.laplace(size=(rows, len(spreads))) * spreads) @ rng.normal(
        size=(len(spreads), columns)
    )


SPECTRA = {"gap": [1] * 5 + [0.01] * 200, "falling": 1 / np.arange(1, 251), "level": [1] * 250}


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 0), ("f4", 0), ("f4", 100), ("f8", 300)])
@pytest.mark.parametrize("center", [True, False])
def test_leading_axes_are_those_of_an_svd(spectrum, dtype, offset, center):
    data = (with_spectrum(SPECTRA[spectrum]) + center * offset).astype(dtype)
    centered = data - center * data.mean(0, float)
    _, spreads, axes = np.linalg.svd(centered / np.sqrt(len(data)), full_matrices=False)
    found = leading_axes(LocalBlocks.of(data), 5, center)
    np.testing.assert_allclose(found.spreads, spreads[:5], rtol=1e-5)
    np.testing.assert_allclose(np.abs(found.axes @ axes[:5].T), np.eye(5), atol=0.01)
    white = centered @ found.axes.T / found.spreads
    np.testing.assert_allclose(white.T @ white / len(data), np.eye(5), atol=1e-4)


def test_a_few_components_of_wide_data_take_a_few_passes(passes):
    fit_whitening(LocalBlocks.of(with_spectrum(SPECTRA["gap"])), 5)
    assert 3 < len(passes) < 9


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x,
        lambda x: x.astype(np.longdouble),
        lambda x: (x + 100).astype("f4"),
        lambda x: x.astype("f4") * 0.3048 + np.zeros(1),
        lambda x: x.astype("f2"),
        lambda x: (1e30 * x).astype("f4"),
        lambda x: (1e-30 * x).astype("f4"),
    ],
)
def test_rounding_does_not_pass_for_a_component_of_wide_data(stored):
    sources, mixed = planted(["laplace"] * 3, 400, columns=600)
    with pytest.warns(DataWarning, match="rank 3, so it gives 3 components, not 5"):
        assert ICA(5, random_state=0).fit(stored(mixed)).n_components_ == 3
    assert worst_match(sources, ICA(3, random_state=0).fit_transform(stored(mixed))) > 0.97


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN"), (np.inf, "NaN"), (1e300, "Rescale")]
)
@pytest.mark.parametrize("columns", [3, 600])
def test_a_bad_value_in_a_row_that_no_sample_has(value, message, columns):
    _, mixed = planted(["laplace"] * 3, 400, columns=columns)
    mixed[101, 1] = value
    with pytest.raises(InputError, match=message):
        ICA(3).fit(mixed)


def test_whole_numbers_leave_their_rounding_to_the_whole_spectrum():
    whole = LocalBlocks.of((100 * planted(["laplace"] * 3, 400, columns=600)[1]).astype("i2"))
    assert [leading_axes(whole, k, center=True) is None for k in (3, 4)] == [False, True]


def test_constant_wide_data():
    with pytest.raises(InputError, match="no variance"):
        ICA(2).fit(np.full((100, 500), 0.1))


def test_an_outlier_in_wide_data_is_left_out():
    sources, mixed = planted(["laplace"] * 4, 2000, columns=400)
    mixed += 0.1 * np.random.default_rng(0).normal(size=mixed.shape)
    mixed[7] = 1e4
    with pytest.warns(DataWarning, match="^Row 7 lies"):
        ica = ICA(4, random_state=0).fit(mixed)
    assert worst_match(sources[8:], ica.transform(mixed[8:])) > 0.99


@pytest.mark.parametrize(("laplacian", "uniform", "rows"), [(2, 2, 400_000), (25, 25, 100_000)])
def test_long_data_is_read_only_a_few_times(laplacian, uniform, rows, passes):
    sources, mixed = mixed_sources(laplacian, uniform, rows)
    assert worst_match(sources, ICA(random_state=0).fit_transform(mixed)) > 0.999
    assert 4 < sum(passes) / rows < 9


def test_a_slow_series_is_still_seen_once_its_rows_are_shuffled():
    _, mixed = planted(["slow gaussian"] * 2 + ["laplace"] * 48, 20_000)
    with pytest.warns(DataWarning, match=r"^2 of the 50 .* Gaussian noise with \d{3} ind"):
        ICA(random_state=0).fit(mixed)


def test_a_source_that_no_sample_holds_is_found():
    sources, _ = mixed_sources(3, 2, rows=300_000)
    sources[:, 0] = 0
    sources[150_000:150_012, 0] = np.random.default_rng(0).normal(size=12)
    mixed = sources @ np.random.default_rng(1).normal(size=(5, 5))
    for seed in range(3):
        assert worst_match(sources, ICA(random_state=seed).fit_transform(mixed)) > 0.99


@pytest.mark.parametrize(("offset", "gentle"), [(0, True), (1e4, False)])
def test_float32_whitens_only_where_that_costs_no_accuracy(offset, gentle):
    mixed = mixed_sources(3, 2)[1] + offset
    whitening = fit_whitening(LocalBlocks.of(mixed))
    assert whitening.is_gentle == gentle
    np.testing.assert_allclose(whitening.apply(mixed), whitening.apply(mixed, "float64"), atol=2e-4)
