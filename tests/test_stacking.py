"""Bases of several channels, of several frames, and of patches that the user has cut."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from commands import run
from PIL import Image
from planted import disc_images

import patchica
from patchica import DataWarning, InputError, learn, load_basis
from patchica.common.settings import Reading, Stacking
from patchica.images.sources import gather_sources

RNG = np.random.default_rng(0)
VIDEO = RNG.integers(1, 255, (6, 2, 20, 24), np.uint8)  # time, channel, rows, columns
STAINS = RNG.integers(1, 255, (20, 24, 5), np.uint8)
QUICK = {"patch_size": 2, "patches": 350}
few_patches = pytest.mark.filterwarnings("ignore:.*(few|Gaussian|converge):patchica.DataWarning")


@pytest.fixture(scope="module")
def scene():
    return disc_images(1, 200)[0]


def planes(images, axes=None, **stacking):
    """Each image as (planes, H, W)."""
    sources = gather_sources(images, Reading(axes=axes), Stacking(**stacking)).sources
    return [source.pixels()[..., 0] for source in sources]


def best_shift(first, second):
    """The columns by which the second stack of patches lies to the right of the first."""
    shifts = range(-3, 4)
    fit = [(first[..., 3:-3] * np.roll(second, -shift, 2)[..., 3:-3]).sum() for shift in shifts]
    return shifts[np.argmax(fit)]


def test_a_planted_disparity_shows_in_the_features(scene, tmp_path):
    noise = 0.01 * RNG.standard_normal((200, 198, 2))
    pair = np.dstack([scene[:, 2:], scene[:, :-2]]) + noise
    tifffile.imwrite(tmp_path / "pair.tif", pair, photometric="minisblack", planarconfig="contig")
    options = "--channels --patch-size 8 --patches 20000 --components 40"
    assert "8×8×2" in run(f"learn {tmp_path}/pair.tif -o {tmp_path}/b.npz {options}").stdout
    features = load_basis(tmp_path / "b.npz").basis[1:]  # The first is the two eyes' levels.
    features = np.diff(features, axis=2)  # Each eye's own mean would be in the way.
    left, right = features[..., 0], features[..., 1]
    assert best_shift(left, right) == 2
    np.testing.assert_allclose(right[..., 2:], left[..., :-2], atol=0.05 * abs(left).max())


def test_a_planted_drift_shows_in_the_features(scene):
    video = np.stack([scene[:, t : t + 180] for t in range(12)])
    video += 0.01 * RNG.standard_normal(video.shape)
    basis = learn(video, frames=3, patch_size=8, patches=20_000, components=40)
    frames = np.moveaxis(basis.basis, 3, 0)
    assert [best_shift(frames[0], later) for later in frames] == [0, -1, -2]
    np.testing.assert_array_equal(
        basis.responses(video[2:5]), basis.responses(np.dstack(video[2:5]))
    )
    assert basis.responses(list(video[:3])).shape == (40, 193, 173)
    with pytest.raises(InputError, match="10 clips of 3 frames"):
        basis.responses(video)


def test_a_channels_offset_and_gain_change_only_the_levels(scene):
    stains = np.dstack([scene[:100, :100], scene[100:, 100:], scene[100:, :100]])
    gains, options = np.array([1, 0.01, 300]), {"channels": True, "patch_size": 3, "patches": 8000}
    plain, changed = learn(stains, **options), learn(stains * gains + [500, 0, 7], **options)
    assert changed.basis.shape == (26, 3, 3, 3)
    np.testing.assert_allclose(np.ptp(changed.basis[:2], axis=(1, 2)), 0)
    np.testing.assert_allclose(changed.basis[2:].mean((1, 2)) / gains, 0, atol=1e-6)
    first, second = (each.reshape(24, -1) for each in (plain.basis[2:], changed.basis[2:] / gains))
    # The offset's rounding may lead to another of the nearly equal optima, which all share this.
    np.testing.assert_allclose(
        second.T @ second, first.T @ first, atol=1e-3 * np.square(first).sum(0).max()
    )
    objectives = [each.meta["ica"]["objective"] for each in (plain, changed)]
    assert objectives[1] == pytest.approx(objectives[0], rel=0.02)


@pytest.mark.parametrize("value", [1e9, 1e25])
def test_a_hot_pixel_has_no_part_in_the_channels_levels(photo, value):
    hot = photo[:100, 150:250].astype(np.float32)
    hot[:, :40] = hot[60:] = 0  # Beside so many flat patches, the others are no outliers.
    masked = hot.copy()
    hot[50, 50, 1], masked[50, 50, 1] = value, np.nan
    options = {"channels": True, "patch_size": 3}
    with pytest.warns(DataWarning, match="times the contrast of any other.*: 9 of 3,600"):
        found = learn(hot, patches=98**2, **options)
    expected = learn(masked, patches=98**2 - 9, **options)
    np.testing.assert_allclose(found.basis[:2], expected.basis[:2], rtol=1e-4)
    np.testing.assert_allclose(found.explained_variance[:2], expected.explained_variance[:2], 1e-3)
    assert found.meta["patches"]["sampled"] == 98**2
    assert found.meta["patches"]["flat"] == 98**2 - 3600


def tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


FIRST = np.moveaxis(STAINS, 2, 0)
WAYS_TO_SAVE_CHANNELS = {
    "contiguous.tif": (5, tiff(STAINS, photometric="minisblack", planarconfig="contig")),
    "planar.tif": (5, tiff(FIRST, photometric="minisblack", planarconfig="separate")),
    "pages.tif": (5, tiff(FIRST)),
    "rows-as-pages.tif": (5, tiff(STAINS)),
    "pair.tif": (2, tiff(STAINS[..., :2])),
    "imagej.tif": (5, tiff(FIRST, imagej=True, metadata={"axes": "CYX"})),
    "stains.ome.tif": (5, tiff(FIRST, metadata={"axes": "CYX"})),
    "rgb-and-more.tif": (5, tiff(STAINS, photometric="rgb", extrasamples=[0, 0])),
    "rgba.tif": (4, tiff(STAINS[..., :4])),
    "grey-alpha.png": (2, lambda path: Image.fromarray(STAINS[..., :2]).save(path)),
    "rgb.png": (3, lambda path: Image.fromarray(STAINS[..., :3]).save(path)),
    "opaque.png": (3, lambda path: Image.fromarray(STAINS[..., :3]).convert("RGBA").save(path)),
    "bands.jp2": (
        5,
        lambda path: path.write_bytes(imagecodecs.jpeg2k_encode(STAINS, planar=False)),
    ),
    "cube.fits": (5, lambda path: fits.writeto(path, FIRST[:, ::-1])),
    "last.npy": (5, lambda path: np.save(path, STAINS)),
    "first.npy": (2, lambda path: np.save(path, FIRST[:2])),
}


@pytest.mark.parametrize("name", WAYS_TO_SAVE_CHANNELS)
def test_every_channel_is_kept_however_it_was_saved(name, tmp_path):
    count, write = WAYS_TO_SAVE_CHANNELS[name]
    write(tmp_path / name)
    (found,) = planes(tmp_path / name, "hwc" if name == "last.npy" else None, channels=True)
    np.testing.assert_array_equal(found, FIRST[:count])


def test_alpha_that_cuts_cleanly_is_a_mask(tmp_path):
    alpha = np.where(STAINS[..., 4] > 50, 255, 0).astype(np.uint8)
    Image.fromarray(np.dstack([STAINS[..., :3], alpha])).save(tmp_path / "a.png")
    (found,) = planes(tmp_path / "a.png", channels=True)
    np.testing.assert_array_equal(found.mask, [alpha == 0] * 3)


@pytest.mark.parametrize("array", [STAINS, STAINS[..., :2], np.tile(FIRST, 2)])
def test_an_array_has_its_channels_last_unless_they_can_only_be_first(array):
    (found,) = planes(array, channels=True)
    assert sorted(found.shape) == sorted(array.shape)
    assert len(found) == min(array.shape)


GREY = VIDEO[:, 0]


def animation(path):
    first, *others = map(Image.fromarray, GREY)
    first.save(path, save_all=True, append_images=others)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("pages.tif", tiff(GREY)),
        ("imagej.tif", tiff(GREY, imagej=True, metadata={"axes": "TYX"}, truncate=True)),
        ("animation.png", animation),
        ("animation.gif", animation),
        ("stack.npy", lambda path: np.save(path, GREY)),
    ],
)
def test_each_run_of_consecutive_pages_is_an_image(name, write, tmp_path):
    write(tmp_path / name)
    found = planes(tmp_path / name, "khw" if name == "stack.npy" else None, frames=4)
    np.testing.assert_array_equal(found, [GREY[start : start + 4] for start in range(3)])


def test_a_video_in_memory_is_an_array_or_a_list_and_never_runs_into_the_next():
    clips = [GREY[start : start + 5] for start in range(2)]
    np.testing.assert_array_equal(planes(GREY, frames=5), clips)
    np.testing.assert_array_equal(planes(list(GREY), frames=5), clips)
    np.testing.assert_array_equal(planes([GREY[:3], GREY[3:]], frames=3), [GREY[:3], GREY[3:]])


@pytest.mark.parametrize("order", ["TCYX", "CTYX"])
def test_a_hyperstack_is_read_by_its_own_axes(order, tmp_path):
    path = tmp_path / "a.ome.tif"
    stored = VIDEO if order == "TCYX" else VIDEO.swapaxes(0, 1)
    tifffile.imwrite(path, stored, metadata={"axes": order})
    np.testing.assert_array_equal(planes(path, channels=True), VIDEO)
    np.testing.assert_array_equal(planes(path, frames=6), VIDEO.swapaxes(0, 1))
    np.testing.assert_array_equal(
        planes(path, channels=True, frames=6), [VIDEO.reshape(12, 20, 24)]
    )


def test_frames_follow_time_and_not_depth(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VIDEO, imagej=True, metadata={"axes": "TZYX"})
    np.testing.assert_array_equal(planes(tmp_path / "a.tif", frames=6), VIDEO.swapaxes(0, 1))


@few_patches
@pytest.mark.parametrize(
    ("image", "options", "shape", "parts"),
    [
        (STAINS, {"channels": True}, (2, 2, 5), 5),
        (STAINS[..., :3], {"channels": True}, (2, 2, 3), 3),
        (GREY[:3], {"frames": 3}, (2, 2, 3), 3),
        (
            np.stack([STAINS[..., :3], STAINS[::-1, :, 2:]]),
            {"frames": 2, "color": True},
            (2, 2, 6),
            2,
        ),
        (np.moveaxis(VIDEO[:2], 1, 3), {"frames": 2, "channels": True}, (2, 2, 4), 4),
    ],
)
def test_such_a_basis_saves_loads_transforms_and_plots(image, options, shape, parts, tmp_path):
    learn(image, **QUICK, **options).save(tmp_path / "b.npz")
    with np.load(tmp_path / "b.npz") as arrays:
        assert json.loads(arrays["meta"].item())["format_version"] == 2
    basis = load_basis(tmp_path / "b.npz")
    X = basis.sample_patches(image, 40)
    back = basis.inverse_transform(basis.transform(X.reshape(-1, *shape), normalize=False))
    np.testing.assert_allclose(back, X - X.mean(1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(basis.reconstruct(image), basis.preprocess(image), atol=1e-5)
    first_row = basis.plot().axes[0].images[0].get_array()[0]
    blank = (first_row == 255).all(1)
    assert blank[: 3 * parts + 1].tolist() == [False, False, True] * parts + [True]
    assert run(f"info {tmp_path}/b.npz").exit_code == 0


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([STAINS, STAINS[..., :2]], {"channels": True}, "array 1 has 2, and array 0 has 5"),
        ([STAINS, GREY[0]], {"channels": True}, "array 1 has 1, and array 0 has 5"),
        (STAINS, {"channels": True, "color": True}, "only one of"),
        (STAINS, {"channels": 5}, "takes no count"),
        (STAINS, {"channels": True, "patch_size": 60}, "limit is 12,288"),
        (STAINS, {"channels": True, "components": 20}, "2×2×5 patches have 19"),
        (GREY, {"frames": 7}, "fewer in array 0"),
        (GREY, {"frames": 0}, "`frames` must be"),
        ([GREY[0], GREY[1, :15]], {"frames": 2}, "20×24 of uint8 and 15×24 of uint8"),
        (patchica.sample_photographs(), {"frames": 2}, "Save each video as one"),
    ],
)
def test_bad_images_get_one_message_before_any_learning(images, options, message, monkeypatch):
    monkeypatch.setattr("patchica.jobs.learning.separating.fit_normalization", None)
    with pytest.raises(InputError, match=message):
        learn(images, **QUICK | options)


def test_unnamed_axes_are_not_guessed(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VIDEO)
    with pytest.raises(InputError, match="which axes are channels and time"):
        learn(tmp_path / "a.tif", frames=2)


@few_patches
def test_what_is_left_out_or_missing_is_said():
    with pytest.warns(DataWarning, match="fewer than 3 pages: array 1"):
        learn([GREY, GREY[:2]], frames=3, **QUICK)
    with pytest.warns(DataWarning, match="finds only one in array 0"):
        assert learn(GREY[0], channels=True, **QUICK).size == "2×2"


def planted_patches(shape, rows=4000):
    """Sparse weights on features without a mean, and those features."""
    rng, n = np.random.default_rng(1), np.prod(shape)
    features = rng.standard_normal((n - 1, n))
    features -= features.mean(1, keepdims=True)
    return (rng.laplace(size=(rows, n - 1)) @ features).reshape(rows, *shape), features


@pytest.mark.parametrize("shape", [(3, 3), (2, 5), (1, 8), (2, 2, 2), (3, 3, 1), (2, 2, 3)])
def test_given_patches_of_any_shape_yield_their_planted_features(shape, tmp_path):
    X, planted = planted_patches(shape)
    learn(patches=X + 1e9, normalize=False).save(tmp_path / "b.npz")
    basis = load_basis(tmp_path / "b.npz")
    assert basis.basis.shape == (len(planted), *shape)
    mixing = np.abs(basis.filters.reshape(planted.shape) @ planted.T)
    assert (mixing.max(1) / np.linalg.norm(mixing, axis=1)).min() > 0.97
    np.testing.assert_allclose(basis.transform(X).std(0), 1, atol=0.02)
    assert basis.responses(np.tile(X[0], (3, 3, 1)[: len(shape)])).shape[1] == 2 * shape[0] + 1
    assert basis.plot().axes[0].images


def test_the_rows_of_sample_patches_are_squares(photographs, patches):
    assert learn(patches=patches[:6000], components=10).size == "8×8"
    X = patchica.sample_patches(photographs[0], 2, 3000, color=True)
    assert learn(patches=X, color=True).size == "2×2×3"


def test_integer_patches_and_integer_images_are_in_the_same_units(photo):
    image = photo[:90, 150:240, 1]
    X = np.lib.stride_tricks.sliding_window_view(image, (3, 3)).reshape(-1, 3, 3)
    basis = learn(patches=X)
    expected = basis.transform(X, normalize=False).T.reshape(-1, 88, 88)
    np.testing.assert_allclose(basis.responses(image), expected, atol=1e-3)


def test_patches_with_missing_values_are_left_out_and_the_array_stays():
    X = np.ma.array(planted_patches((2, 2))[0])
    X[0, 0, 0], X[1, 1, 1] = np.ma.masked, np.nan
    before = X.copy()
    with pytest.warns(DataWarning, match="2 of 4,000 patches hold"):
        assert learn(patches=X).meta["patches"]["used"] == 3998
    np.testing.assert_array_equal(X.data, before.data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give `images`, or"),
        ({"patches": np.ones((500, 3, 3)), "images": "photos"}, "not both"),
        ({"patches": np.ones((500, 3, 3)), "log": True}, "`log` is for `images`"),
        ({"patches": np.ones((500, 3, 3)), "patch_size": 5}, "Leave out `patch_size`"),
        ({"patches": np.ones((500, 10))}, "Reshape it"),
        ({"patches": np.ones((500, 2, 2, 2, 2))}, "Reshape it"),
        ({"patches": np.ones((5, 100, 100))}, "2 to 64 pixels"),
        ({"patches": np.ones((50, 3, 3))}, "Too few patches"),
        ({"patches": np.ones((500, 3, 3))}, "Every patch is flat"),
        ({"patches": np.ones((500, 3, 3), complex)}, "real numbers"),
        ({"patches": np.full((500, 3, 3), np.nan)}, "Every patch holds"),
        ({"patches": np.ones((500, 3, 3, 2)), "color": True}, "2 channels"),
    ],
)
def test_bad_patches(options, message):
    with pytest.raises(InputError, match=message):
        learn(**options)
