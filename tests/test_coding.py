"""Quantisers, section 5's tables and the rate-distortion curves."""

import numpy as np
import pandas as pd
import pytest
from scipy.fft import dctn
from scipy.stats import entropy, ortho_group

from patchica import ICA
from patchica.blocks.local import LocalBlocks
from patchica.common.threads import serial_blas
from patchica.ica.solvers import solve
from patchica.ica.whitening import fit_whitening
from patchica.principal.jackknife import JackknifeGroups
from patchica.principal.measurements import measure_patches
from patchica.principal.orthogonal import orthogonal_ica
from patchica.principal.quantization import quantize_by_step
from patchica.principal.rate_distortion import (
    learn_transforms,
    rate_difference,
    rate_distortion_curves,
)
from patchica.principal.transform import Transform, dct
from patchica.principal.truncation import reconstruct_picture


def pca_of(X):
    return Transform.of(fit_whitening(LocalBlocks.of(X)))


@pytest.fixture(scope="module")
def measured(patches):
    with serial_blas:
        return measure_patches(patches, None, np.random.default_rng(0))


def test_truncation_errors_are_those_of_real_reconstructions(measured, patches):
    errors = measured.truncation.set_index("kept")
    for name, transform in measured.orderings.items():
        rebuilt = transform[:9].decode(transform[:9].encode(patches))
        assert errors[name][9] == pytest.approx(np.square(rebuilt - patches).mean(), rel=1e-5)
    assert (errors["pca"] <= errors["energy"] + 1e-12).all()
    assert (errors.drop(columns="pca").min(axis=1) >= errors["energy"] - 1e-12).all()


def plainly_coded(patches, transform, bits):
    rate, columns = 0, []
    for weights in transform.encode(patches).T:
        counts, edges = np.histogram(weights, 2**bits)
        rate += entropy(counts, base=2)
        columns.append(((edges[1:] + edges[:-1]) / 2)[np.digitize(weights, edges[1:-1])])
    return rate, np.square(transform.decode(np.transpose(columns)) - patches).mean()


def test_section_5_matches_a_plain_coder(measured, patches):
    table = measured.quantization.set_index(["k", "bits"])
    assert len(table) == 6 * 4
    row = table.loc[17, 5]
    expected = plainly_coded(patches, pca_of(patches)[:17], 5)
    assert [row["pca_rate"], row["pca_mse"]] == pytest.approx(expected, rel=1e-3)
    ica = ICA(17, random_state=0).fit(patches)
    expected = plainly_coded(patches, Transform(ica.mean_, ica.components_, ica.mixing_.T), 5)
    assert [row["ica_rate"], row["ica_mse"]] == pytest.approx(expected, rel=0.08)

    assert (table["extra_rate"] <= table["pca_rate"]).all()
    assert table["ica_rate"][17 + row["extra"] + 1, 5] > row["pca_rate"]
    after = table["ica_mse"][17 + row["extra"] + 1, 5]
    assert after < row["matched_mse"] <= row["extra_mse"]
    dropping = measured.dropping.query("k == 20")
    assert dropping["ica_mse"].is_monotonic_increasing
    assert dropping["ica_mse"].iloc[0] == table["ica_mse"][20, 8]


def test_pictures_are_coded_tile_by_tile(patches):
    picture = np.random.default_rng(0).random((16, 24))
    transform = dct(patches, (8, 8))
    np.testing.assert_allclose(reconstruct_picture(picture, transform, 8), picture)
    tile = picture[8:, 16:].reshape(1, 64)
    coded = reconstruct_picture(picture, transform[:3], 8)[8:, 16:]
    np.testing.assert_allclose(coded.ravel(), transform[:3].decode(transform[:3].encode(tile))[0])
    expected = dctn((tile - transform.mean).reshape(8, 8), norm="ortho")
    np.testing.assert_allclose(np.sort(transform.encode(tile)[0]), np.sort(expected, None))


def test_orthogonal_ica_finds_a_sparse_basis_that_pca_cannot():
    rng = np.random.default_rng(0)
    basis = ortho_group.rvs(10, random_state=0)
    X = rng.laplace(size=(20_000, 10)) * np.repeat([1, 4], 5) @ basis
    found = orthogonal_ica(X, pca_of(X), 0.5)
    np.testing.assert_allclose(found.basis @ found.basis.T, np.eye(10), atol=1e-9)
    assert np.abs(basis @ found.basis.T).max(1).min() > 0.99
    assert np.abs(basis @ pca_of(X).with_unit_basis().basis.T).max(1).min() < 0.9


def test_curves_meet_the_closed_form_of_a_fine_quantiser():
    training, held_out = np.random.default_rng(0).standard_normal((2, 20_000, 4))
    transforms = learn_transforms(training, (2, 2), None, np.random.default_rng(0), solve)
    one_image = JackknifeGroups.of_images(np.zeros(len(held_out)), held_out)
    (curves,) = rate_distortion_curves(transforms, held_out, one_image, pixels=4, peak=1)
    finest = curves[curves["step"] == curves["step"].min()]
    assert finest["transform"].tolist() == ["dct", "pca", "ica", "orthogonal_ica"]
    step = finest["step"]
    np.testing.assert_allclose(finest["mse"], step**2 / 12, rtol=0.02)
    np.testing.assert_allclose(finest["rate"], np.log2(np.sqrt(2 * np.pi * np.e) / step), rtol=0.01)


def test_rate_difference():
    reference = pd.DataFrame({"psnr": [30, 34, 38, 42], "rate": [1, 2, 4, 8]})
    assert rate_difference(reference * [1, 0.9], reference) == pytest.approx(-0.1)
    assert rate_difference(reference - [4, 0], reference) == pytest.approx(1)
    assert rate_difference(reference + np.array([20, 0]), reference) is None


@pytest.mark.parametrize("spike", [1, 1e7])
def test_a_uniform_quantiser_counts_each_groups_multiples(spike):
    rng = np.random.default_rng(0)
    weights, groups = rng.laplace(size=3000), rng.integers(3, size=3000, dtype=np.uint8)
    weights[0] *= spike
    counts, errors = quantize_by_step(weights, 0.3, groups)
    multiples = np.round(weights / 0.3)
    np.testing.assert_allclose(errors, weights - 0.3 * multiples, atol=1e-8)
    expected = [
        np.bincount(groups[multiples == each], minlength=3) for each in np.unique(multiples)
    ]
    np.testing.assert_array_equal(counts[counts.any(1)], expected)
