"""A basis on whole images, the way back from responses, and the preprocessing that it remembers."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.lib.stride_tricks import sliding_window_view

import patchica
from patchica import InputError, learn, load_basis

GOLDEN = Path(__file__).parent / "golden"
KINDS = ["basis-1", "basis-1-color", "basis-1-ranked", "basis-2-given"]
QUICK = {"patch_size": 4, "patches": 4000}


def all_patches(basis, picture):
    windows = sliding_window_view(picture, basis.basis.shape[1:])
    return windows.reshape(-1, basis.basis[0].size), windows.shape[:2]


@pytest.mark.parametrize("name", KINDS)
def test_maps_are_the_linear_responses_to_every_patch(name, photo, monkeypatch):
    monkeypatch.setattr("patchica.basis.maps._STRIP_VALUES", 5000)
    basis, image = load_basis(GOLDEN / f"{name}.npz"), photo[100:150, 200:261]
    patches, sides = all_patches(basis, basis.preprocess(image))
    expected = basis.transform(patches.astype(float), normalize=False).T.reshape(-1, *sides)
    np.testing.assert_allclose(basis.responses(image), expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("keep", [0, 3])
def test_a_reconstruction_is_the_mean_of_the_rebuilt_patches(name, keep, photo, monkeypatch):
    monkeypatch.setattr("patchica.basis.maps._STRIP_VALUES", 2000)
    basis, image = load_basis(GOLDEN / f"{name}.npz"), photo[100:120, 200:231]
    picture, (height, width) = basis.preprocess(image), basis.shape
    patches, sides = all_patches(basis, picture)
    means = patches.mean(1, keepdims=True) if basis.mean is None else 0
    if keep:
        rebuilt = (
            basis.inverse_transform(basis.transform(patches, normalize=False)[:, :keep]) + means
        )
    else:
        rebuilt = np.broadcast_to(
            means if basis.mean is None else basis.mean.ravel(), patches.shape
        )
    total, count = np.zeros((2, *picture.shape))
    for (y, x), patch in zip(np.ndindex(sides), rebuilt, strict=True):
        total[y : y + height, x : x + width] += patch.reshape(basis.basis.shape[1:])
        count[y : y + height, x : x + width] += 1
    np.testing.assert_allclose(basis.reconstruct(image, keep), total / count, atol=1e-5)


def test_more_components_rebuild_better_and_all_rebuild_exactly(analysis, photo):
    basis, image = analysis.basis, photo[:128, 150:300]
    picture = basis.preprocess(image)
    errors = [np.std(basis.reconstruct(image, keep) - picture) for keep in (0, 5, 20, 50, None)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-6


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-12)])
def test_the_round_trip_is_exact(analysis, patches, dtype, tolerance):
    X = patches[:500].astype(dtype)
    back = analysis.basis.inverse_transform(analysis.basis.transform(X, normalize=False))
    assert back.dtype == dtype
    np.testing.assert_allclose(back, X - X.mean(1, keepdims=True), atol=tolerance)


def test_the_round_trip_of_a_ranked_basis_gives_the_patches(photographs):
    basis = load_basis(GOLDEN / "basis-1-ranked.npz")
    X = basis.sample_patches(photographs, 50)
    np.testing.assert_allclose(basis.inverse_transform(basis.transform(X)), X, atol=1e-6)
    np.testing.assert_allclose(np.square(basis.transform(X, normalize=True)).sum(1), 9, rtol=1e-5)


def test_a_saved_basis_applies_its_own_preprocessing(photographs, tmp_path):
    options = {"log": True, "downscale": 2, "stretch": True}
    learn(photographs, **QUICK, **options).save(tmp_path / "b.npz")
    basis = load_basis(tmp_path / "b.npz")
    np.testing.assert_array_equal(
        basis.sample_patches(photographs, 300, seed=5),
        patchica.sample_patches(photographs, 4, 300, seed=5, **options),
    )
    brick = patchica.read_image(photographs[1])
    logs = np.log(brick.reshape(256, 2, 256, 2).mean((1, 3)))
    expected = (logs - logs.min()) / np.ptp(logs)
    np.testing.assert_allclose(basis.preprocess(photographs[1]), expected, atol=1e-5)
    np.testing.assert_allclose(basis.reconstruct(brick), expected, atol=1e-5)
    assert basis.responses(brick).shape == (15, 253, 253)


def test_the_factor_that_auto_chose_holds_for_images_of_any_size(photo, monkeypatch):
    monkeypatch.setattr("patchica.images.preparing.AUTO_PIXELS", 100_000)
    assert learn(photo, **QUICK).preprocess(photo[:64, :64]).shape == (32, 32)
    assert learn(photo[:256, :256], **QUICK).preprocess(photo).shape == (512, 512)
    mixed = learn([photo, photo[:256, :256]], **QUICK)
    assert [len(mixed.preprocess(each)) for each in (photo, photo[:64, :64])] == [256, 64]


def test_masked_pixels_spoil_only_the_patches_that_hold_them(analysis, photo):
    basis, clean = analysis.basis, photo[:60, 200:260, 1] / 255
    holed = clean.copy()
    holed[30, 20] = np.nan
    expected = basis.responses(clean)
    expected[:, 23:31, 13:21] = np.nan
    np.testing.assert_allclose(basis.responses(holed), expected, atol=1e-3)
    np.testing.assert_allclose(basis.reconstruct(holed), holed, atol=1e-5)
    assert np.isnan(basis.responses(np.full((9, 9), np.nan))).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-25, 0), (1e25, 0), (1, 1e9), (1, -1000)])
def test_any_units_and_offset_give_the_same_maps(photo, scale, offset):
    image = photo[:150, 150:300, 1].astype(float)
    basis = learn(image * scale + offset, **QUICK)
    patches, _ = all_patches(basis, image * scale)
    expected = basis.transform(patches, normalize=False).T
    found = basis.responses(image * scale + offset).reshape(expected.shape)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_maps_take_little_memory_beside_themselves(analysis):
    image = np.random.default_rng(0).integers(256, size=(700, 700), dtype=np.uint8)
    tracemalloc.start()
    maps = analysis.basis.responses(image)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.1 * maps.nbytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.responses(np.eye(7)), "7×7, smaller than the basis's 8×8"),
        (lambda b: b.responses(np.ones((5, 20, 20))), "an image is"),
        (lambda b: b.reconstruct(np.eye(9), keep=64), "has 63 components"),
        (lambda b: b.reconstruct(np.eye(9), keep=-1), "`keep` must be"),
        (lambda b: b.inverse_transform(np.ones((2, 64))), r"shape \(n, 63\)"),
        (lambda b: b.inverse_transform(np.full((2, 63), np.inf)), "NaN or infinity"),
        (lambda b: b.transform(np.eye(20)), "call `responses`"),
        (lambda b: b.sample_patches(np.eye(7), 5), r"Use larger images\.$"),
        (lambda b: b.plot(kind="atoms"), "features, filters"),
    ],
)
def test_bad_input(analysis, call, message):
    with pytest.raises(InputError, match=message):
        call(analysis.basis)


def test_a_stack_is_not_taken_for_its_first_page(analysis, photo, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", photo[:50, :20, 0].reshape(5, 10, 20))
    with pytest.raises(InputError, match=r"5 images, from a.tif\[0\] to a.tif\[4\]"):
        analysis.basis.responses(tmp_path / "a.tif")


@pytest.mark.parametrize(("name", "shape"), [("given", (20, 3, 5)), ("frames", (10, 3, 3, 4))])
def test_format_2_opens_and_responds_as_when_it_was_written(name, shape):
    basis = load_basis(GOLDEN / f"basis-2-{name}.npz")
    with np.load(GOLDEN / f"basis-2-{name}-responses.npz") as expected:
        np.testing.assert_allclose(basis.responses(expected["image"]), expected["maps"], atol=1e-3)
    assert basis.basis.shape == shape
