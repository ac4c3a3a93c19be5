import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from scipy.stats import kurtosis

import patchica
from patchica import DataWarning, InputError, learn, load_basis, sample_patches

GOLDEN = Path(__file__).parent / "golden"


def test_basis_and_filters_are_inverse_ordered_and_without_mean(analysis):
    basis, filters = analysis.basis.basis.reshape(63, 64), analysis.basis.filters.reshape(63, 64)
    np.testing.assert_allclose(filters @ basis.T, np.eye(63), atol=1e-9)
    np.testing.assert_allclose(basis.T @ filters, np.eye(64) - 1 / 64, atol=1e-9)
    assert (np.diff(analysis.basis.explained_variance) <= 0).all()
    assert (basis.max(1) >= -basis.min(1)).all()


def test_a_saved_basis_gives_the_responses_that_were_analysed(analysis, patches, tmp_path):
    analysis.basis.save(tmp_path / "plain name")
    responses = load_basis(tmp_path / "plain name").transform(patches)
    np.testing.assert_allclose(
        (np.abs(responses) > 3).sum(0), analysis.features["set_size"], atol=1
    )
    active = np.abs(responses[:, 5]) > 3
    signed = responses[active] * np.sign(responses[active, 5:6])
    mean_patch = np.tensordot(signed.mean(0), analysis.basis.basis, 1)
    np.testing.assert_allclose(analysis.mean_patches[5], mean_patch, atol=1e-4)


def test_learn_gives_the_basis_of_analyze(analysis, photographs):
    basis = learn(photographs, patch_size=8, patches=20_000, seed=np.int64(0))
    np.testing.assert_array_equal(basis.basis, analysis.basis.basis)
    assert json.dumps(basis.meta) == json.dumps(analysis.basis.meta)


def test_without_normalisation_responses_are_linear(photographs, patches):
    basis = learn(photographs, patch_size=8, patches=20_000, normalize=False)
    rebuilt = basis.transform(patches.reshape(-1, 8, 8)) @ basis.basis.reshape(63, 64)
    np.testing.assert_allclose(rebuilt, patches - patches.mean(1, keepdims=True), atol=1e-5)


def test_few_patches_are_remarked_on(photographs):
    with pytest.warns(DataWarning, match="patches are few for 63 components"):
        learn(photographs, patch_size=8, patches=1800)


def test_format_1_opens_and_responds_as_when_it_was_written():
    basis = load_basis(GOLDEN / "basis-1.npz")
    with np.load(GOLDEN / "basis-1-responses.npz") as expected:
        np.testing.assert_allclose(basis.transform(expected["patches"]), expected["responses"])
    assert basis.basis.shape == (15, 4, 4)
    assert basis.meta["settings"]["patches"] == 20_000


@pytest.mark.parametrize(("name", "shape"), [("color", (12, 3, 3, 3)), ("ranked", (9, 3, 3))])
def test_so_do_its_other_kinds(name, shape):
    basis = load_basis(GOLDEN / f"basis-1-{name}.npz")
    with np.load(GOLDEN / f"basis-1-{name}-responses.npz") as expected:
        np.testing.assert_allclose(basis.transform(expected["patches"]), expected["responses"])
    assert basis.basis.shape == shape


def rewritten(path, meta=None, **arrays):
    with np.load(GOLDEN / "basis-1.npz") as golden:
        text = json.dumps(json.loads(golden["meta"].item()) | (meta or {}))
        np.savez(path, **(dict(golden) | {"meta": text} | arrays))
    return path


def test_a_newer_format_says_so(tmp_path):
    with pytest.raises(InputError, match=r"basis format 3.*Upgrade patchica"):
        load_basis(rewritten(tmp_path / "a.npz", {"format_version": 3}))


@pytest.mark.parametrize(
    "changes",
    [
        {"meta": {"format": "other"}},
        {"meta": {"format_version": "1"}},
        {"meta": {"settings": {}}},
        {"meta": {"ica": None}},
        {"meta": {"components": {"explained_variance": [0.5, 0.5]}}},
        {"filters": np.zeros((3, 4, 4))},
        {"basis": np.full((15, 4, 4), np.nan)},
        {"basis": np.array([print], object)},
    ],
)
def test_foreign_content_is_refused_and_never_unpickled(tmp_path, changes):
    with pytest.raises(InputError, match="not a patchica basis"):
        load_basis(rewritten(tmp_path / "a.npz", **changes))


def test_damage_is_refused_or_harmless(tmp_path):
    content, golden = (GOLDEN / "basis-1.npz").read_bytes(), load_basis(GOLDEN / "basis-1.npz")
    refused = 0
    for place in [*range(200), *range(200, len(content) - 200, 97), *range(-200, 0)]:
        damaged = bytearray(content)
        damaged[place] ^= 0x11
        (tmp_path / "a.npz").write_bytes(damaged)
        try:
            np.testing.assert_array_equal(load_basis(tmp_path / "a.npz").basis, golden.basis)
        except InputError:
            refused += 1
    assert refused > 300


@pytest.mark.parametrize(
    ("data", "message"), [(np.ones((3, 25)), "takes patches"), (np.full((3, 16), np.nan), "NaN")]
)
def test_wrong_patches(data, message):
    with pytest.raises(InputError, match=message):
        load_basis(GOLDEN / "basis-1.npz").transform(data)


@pytest.mark.parametrize("options", [{}, {"normalize": False}, {"components": 20}])
def test_explained_variance_is_what_dropping_a_component_costs(photographs, options, tmp_path):
    learn(photographs, patch_size=6, patches=8000, **options).save(tmp_path / "a.npz")
    basis, raw = load_basis(tmp_path / "a.npz"), sample_patches(photographs, 6, 8000)
    centered = raw - raw.mean(1, float, keepdims=True)
    features, filters = basis.basis.reshape(-1, 36), basis.filters.reshape(-1, 36)
    responses, index = centered @ filters.T, np.arange(len(features))

    def error(kept):
        rebuilt = responses[:, kept] @ features[kept]
        return np.square(centered - rebuilt).sum() / np.square(centered).sum()

    costs = [error(index != dropped) - error(index) for dropped in index]
    np.testing.assert_allclose(basis.explained_variance, costs, rtol=1e-3)
    assert (np.diff(basis.explained_variance) <= 0).all()
    measures = basis.meta["components"]
    together = [1 - error(index <= last) for last in index]
    np.testing.assert_allclose(measures["explained_together"], together, atol=1e-4)
    principal = np.cumsum(np.linalg.svdvals(centered) ** 2) / np.square(centered).sum()
    np.testing.assert_allclose(measures["principal_together"], principal[index], atol=1e-4)
    both_signs = np.vstack([responses, -responses])
    np.testing.assert_allclose(measures["kurtosis"], kurtosis(both_signs), rtol=1e-3)


def test_a_patch_with_a_masked_pixel_has_no_responses(analysis, patches):
    some = np.ma.masked_array(patches[:3].reshape(3, 8, 8), copy=True)
    some[1, 2, 5] = np.ma.masked
    responses = analysis.basis.transform(some)
    assert responses.mask.all(1).tolist() == [False, True, False]
    np.testing.assert_allclose(responses[::2], analysis.basis.transform(patches[:3:2]), atol=1e-5)


@pytest.mark.parametrize("value", [1e9, 1e25])
def test_hot_pixels_have_no_part_in_the_components_measures(photo, value):
    clean = photo[:200, :200].mean(2, dtype=np.float32)
    hot, masked = clean.copy(), clean.copy()
    hot[100, 100], masked[100, 100] = value, np.nan
    options = {"patch_size": 4, "patches": 197**2 - 16}
    with pytest.warns(DataWarning, match="times the contrast of any other"):
        found = learn(hot, **options).meta["components"]
    expected = learn(masked, **options).meta["components"]
    assert found["principal_together"] == pytest.approx(expected["principal_together"], abs=0.005)
    assert max(found["kurtosis"]) < 2 * max(expected["kurtosis"])


def test_an_array_larger_than_any_basis_is_refused_by_its_header(folder, tmp_path):
    path = shutil.copy(folder / "basis.npz", tmp_path)
    with ZipFile(path, "a") as archive, archive.open("mean.npy", "w") as member:
        header = {"descr": "|u1", "fortran_order": False, "shape": (200_000_000,)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(patchica.InputError, match="larger than any basis"):
        patchica.load_basis(path)
