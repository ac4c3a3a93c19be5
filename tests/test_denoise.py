"""`denoise` on arrays, against clean pictures and planted noise."""

import warnings

import numpy as np
import pytest
from PIL import Image, ImageDraw
from planted import psnr
from scipy import ndimage
from skimage import data, restoration

import patchica
from patchica import DataWarning, InputError, denoise, estimate_noise


def noisy(clean, sigma=20, seed=0):
    return clean + np.random.default_rng(seed).normal(0, sigma, np.shape(clean))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def color(photo):
    return photo[60:156, 170:282].astype(float)


@pytest.fixture(scope="module")
def grey(color):
    return color.mean(2)


@pytest.mark.parametrize("sigma", [5, 25, 100])
def test_it_beats_the_best_setting_of_total_variation(grey, sigma):
    image = noisy(grey, sigma)
    weights = sigma * np.array([0.25, 0.5, 0.75, 1, 1.5])
    peer = min(rms(restoration.denoise_tv_chambolle(image, each) - grey) for each in weights)
    assert rms(denoise(image, sigma) - grey) < 0.95 * peer


def test_colors_are_denoised_better_together_than_apart(color):
    image = noisy(color)
    assert rms(denoise(image, 20) - color) < 0.87 * rms(denoise(image, 20, axes="hwk") - color)


def test_unrelated_channels_do_not_cross(grey):
    stains = np.dstack([grey, np.full(grey.shape, 50), grey[::-1, ::-1]])
    image = noisy(stains)
    together, apart = denoise(image, 20), denoise(image, 20, axes="hwk")
    assert rms(together - stains) < 1.1 * rms(apart - stains)
    assert together[..., 1].std() < 0.1 * 20


def test_grey_that_was_saved_as_rgb_gives_the_same(grey):
    image = noisy(grey)
    for sigma in (None, 20):
        assert np.array_equal(
            denoise(np.dstack([image] * 3), sigma).T, [denoise(image, sigma).T] * 3
        )


def test_noise_that_the_channels_share_is_removed(color, monkeypatch):
    image = noisy(color + noisy(np.zeros((*color.shape[:2], 1)), 20, seed=1), 5)
    error = rms(denoise(image) - color)
    monkeypatch.setattr("patchica.denoising.pictures.noise_correlation", lambda *_: np.eye(3))
    assert error < 0.7 * rms(denoise(image) - color)


def test_channels_may_have_unequal_noise_or_be_empty(color):
    sigmas = np.array([5, 10, 30])
    image = noisy(color, sigmas)
    assert estimate_noise(image).sigma == pytest.approx(sigmas, rel=0.1)
    assert (np.std(denoise(image) - color, axis=(0, 1)) < 0.7 * sigmas).all()
    image[..., 0] = 0
    assert np.array_equal(denoise(image), denoise(image, axes="hwk"))


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9), (-1, 255), (1 / 255, -1000)]
)
@pytest.mark.parametrize("kind", ["grey", "color"])
def test_scale_and_offset_change_nothing(request, kind, scale, offset):
    image = noisy(request.getfixturevalue(kind)[:48, :56])
    assert (denoise(scale * image + offset) - offset) / scale == pytest.approx(
        denoise(image), abs=0.01
    )


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i2", "u4", "i8", "f2", ">f4", "g"])
def test_the_dtype_is_kept_and_its_values_are_those_of_floats(grey, dtype):
    image = (noisy(grey[:40, :40]).clip(0, 254) / 2).round().astype(dtype)
    image.flags.writeable = False
    result = denoise(image)
    assert result.dtype == image.dtype
    assert np.abs(result - denoise(image.astype(float))).max() <= 0.5


def test_the_ends_of_wide_integers_do_not_wrap():
    image = np.random.default_rng(0).integers(2**64 - 2**20, 2**64, (32, 32), np.uint64)
    image[3:6, 3:6] = 2**64 - 1
    assert denoise(image, 1000).min() >= 2**64 - 2**21


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (7, 2), (9, 17), (5, 5, 3), (2, 3, 9, 9, 1)])
def test_any_shape_is_kept(shape):
    image = noisy(np.zeros(shape))
    result = denoise(image, 20)
    assert result.shape == shape
    assert np.ptp(result) <= np.ptp(image)


def test_each_page_of_a_stack_has_its_own_noise(grey):
    stack = np.stack([noisy(grey[:64, :64], sigma) for sigma in (10, 40)] + [np.ones((64, 64))])
    expected = [denoise(page) for page in stack]
    assert np.array_equal(denoise(stack), expected)
    assert np.array_equal(denoise(stack.transpose(1, 0, 2), axes="hkw").swapaxes(0, 1), expected)
    assert estimate_noise(stack).sigma == pytest.approx([10, 40, 0], rel=0.12)


@pytest.fixture(scope="module")
def holes(grey):
    missing = np.random.default_rng(1).random(grey.shape) < 0.05
    missing[30:60, 40:80] = missing[:, :5] = True
    return missing


@pytest.mark.parametrize("fill", [np.nan, np.inf, -np.inf, np.finfo("f4").min])
def test_missing_pixels_stay_and_do_not_bleed(grey, holes, fill):
    image = noisy(grey + 1000)
    result = denoise(np.where(holes, fill, image))
    assert np.array_equal(result[holes], np.full(holes.sum(), fill), equal_nan=True)
    beside = ndimage.binary_dilation(holes) & ~holes
    errors = (result - grey - 1000)[beside]
    assert rms(errors) < 1.2 * rms((denoise(image) - grey - 1000)[beside])
    assert abs(errors.mean()) < 1


def test_what_is_masked_or_transparent_has_no_effect(color, holes):
    image = noisy(color).clip(0, 255).astype(np.uint8)
    hidden = np.dstack([holes] * 3)
    masked = denoise(np.ma.array(np.where(hidden, 255, image), mask=hidden, fill_value=7))
    assert (np.array_equal(masked.mask, hidden), masked.fill_value) == (True, 7)
    assert (masked.data[holes] == 255).all()

    alpha = np.where(holes, 0, 200).astype(np.uint8)
    result = denoise(np.dstack([image, alpha]))
    assert np.array_equal(result[..., 3], alpha)
    assert np.array_equal(result[..., :3], np.where(hidden, image, masked.data))
    assert rms((result[..., :3] - color)[~holes]) < 0.4 * 20


def test_noise_is_measured_between_many_holes(grey):
    image = noisy(np.tile(grey, (2, 2)))
    image[np.random.default_rng(1).random(image.shape) < 0.4] = np.nan
    assert estimate_noise(image).sigma == pytest.approx(20, rel=0.1)


def test_a_picture_without_pixels_or_noise_comes_back(grey):
    for image in (np.full((32, 32), np.nan), np.zeros((32, 32), np.uint8)):
        for options in ({}, {"sigma": 3}, {"noise": "poisson"}):
            assert np.array_equal(denoise(image, **options), image, equal_nan=True)
    assert np.array_equal(denoise(grey, 0), grey)


def test_a_noisy_last_channel_is_not_taken_for_alpha_in_silence(grey):
    stains = noisy(np.dstack([grey, grey[::-1]]))
    with pytest.warns(DataWarning, match="taken for alpha.*`axes='hwk'`"):
        assert np.array_equal(denoise(stains)[..., 1], stains[..., 1])
    with pytest.warns(DataWarning, match="empty last channel"):
        denoise(stains * [1, 0])
    assert rms(denoise(stains, axes="hwk")[..., 1] - grey[::-1]) < 10


def test_padding_stays_and_does_not_hide_the_noise(grey):
    inside = np.hypot(*(np.indices(grey.shape) - 48)) < 30
    image = np.where(inside, noisy(grey), 0).round().astype(np.int16)
    assert estimate_noise(image).sigma == pytest.approx(20, rel=0.12)
    result = denoise(image)
    assert not result[~ndimage.binary_dilation(inside, np.ones((3, 3)))].any()
    assert rms((result - grey)[inside]) < 0.55 * 20


def test_a_narrow_specimen_on_padding_shows_its_noise():
    image = np.zeros((64, 200))
    image[20:36] = noisy(np.full((16, 200), 500))
    assert estimate_noise(image).sigma == pytest.approx(20, rel=0.12)


def test_clipping_does_not_hide_the_noise(photo):
    image = noisy(2.0 * photo[..., 1] - 100, 25).clip(0, 255).astype(np.uint8)
    assert estimate_noise(image).sigma == pytest.approx(25, rel=0.05)


def test_a_very_bright_source_leaves_its_surroundings_alone():
    sky = np.zeros((64, 64))
    sky[30:33, 30:33] = 1e9
    errors = denoise(noisy(sky, 1)) - sky
    assert np.abs(errors).max() < 5
    assert rms(errors) < 0.35


def test_a_clean_photograph_is_nearly_unchanged(photo):
    assert psnr(photo[:256, :256], denoise(photo[:256, :256])) > 44


def printed_page():
    page = Image.new("L", (200, 96), 255)
    lines = "\n".join(["The five boxing wizards jump quickly."] * 6)
    ImageDraw.Draw(page).text((0, 0), lines, fill=0, spacing=8)
    return np.asarray(page, float)


@pytest.mark.parametrize(
    "name", ["phantom", "blobs", "ramp", "checks", "grating", "text", "zones", "labels"]
)
def test_a_drawing_is_unchanged(name):
    y, x = np.indices((96, 96))
    image = {
        "phantom": lambda: data.shepp_logan_phantom()[::2, ::2],
        "blobs": lambda: 255.0 * data.binary_blobs(96, 0.03, rng=0),
        "zones": lambda: np.cos(((x - 48) ** 2 + (y - 48) ** 2) * np.pi / 96),
        "labels": lambda: 1.0 * ndimage.label(ndimage.gaussian_filter(noisy(0 * x), 1) > 2)[0],
        "text": printed_page,
        "ramp": lambda: x + 0.3 * y,
        "checks": lambda: (x + y) % 2 + x / 100,
        "grating": lambda: np.sin(0.5 * x + 0.2 * y),
    }[name]()
    assert rms(denoise(image) - image) < 0.01 * np.ptp(image)


@pytest.mark.parametrize("shape", [(256, 256), (128, 128, 3)])
def test_pure_noise_comes_back_flat(shape):
    image = noisy(np.full(shape, 10.0), 1)
    result = denoise(image)
    assert result.std() < 0.06
    assert np.abs(result - 10).max() < 0.7
    assert result.mean() == pytest.approx(image.mean(), abs=0.005)


def test_faint_spots_keep_their_places_and_the_picture_its_flux():
    rng = np.random.default_rng(2)
    places = 16 + 32 * np.argwhere(np.ones((6, 6))) + rng.integers(-3, 4, (36, 2))
    spots = np.zeros((192, 192))
    spots[tuple(places.T)] = 1
    spots = ndimage.gaussian_filter(spots, 1.5)
    image = noisy(spots * 4 / spots.max(), 1)
    result = denoise(image)
    cuts = result.reshape(6, 32, 6, 32).swapaxes(1, 2).reshape(36, -1)
    found = np.transpose(np.divmod(cuts.argmax(1), 32))
    assert np.abs(found - places % 32).max() <= 1
    assert cuts.max(1).mean() > 0.7 * 4
    assert result.sum() == pytest.approx(image.sum(), rel=0.02)


@pytest.mark.parametrize(("peak", "read_noise"), [(2, 0), (30, 0), (30, 2), (300, 2)])
def test_photon_noise(photo, peak, read_noise):
    photons = peak * photo[:384, :384].mean(2) / 255
    counts = noisy(np.random.default_rng(1).poisson(photons), read_noise)
    image = 100 + 3 * counts
    level = estimate_noise(image, noise="poisson")
    assert level.gain == pytest.approx(3, rel=0.08)
    assert level.offset == pytest.approx(100 - 3 * read_noise**2, abs=0.03 * 3 * peak)
    result = (denoise(image, noise="poisson") - 100) / 3
    assert result.mean() == pytest.approx(photons.mean(), rel=0.015)
    assert rms(result - photons) < 0.95 * rms(denoise(counts, rms(counts - photons)) - photons)


def test_photon_noise_in_color_in_other_units_and_beside_padding(photo):
    photons = 5 + photo[:160, 100:300] / 5
    image = np.random.default_rng(1).poisson(photons) * [1.0, 2, 4] + 500
    image[:20] = 0
    result = denoise(image, noise="poisson")
    assert not result[:20].any()
    assert rms(((result - 500) / [1, 2, 4] - photons)[20:]) < 0.35 * np.sqrt(photons.mean())
    assert np.abs((denoise(image / 1e6 + 1, noise="poisson") - 1) * 1e6 - result).max() < 0.01


def test_each_kind_of_noise_is_told_from_the_other(photo):
    grey = photo[:256, :256].mean(2)
    with pytest.warns(DataWarning, match="`noise='poisson'`"):
        estimate_noise(np.random.default_rng(0).poisson(grey / 4))
    with pytest.warns(DataWarning, match="no gain can be measured"):
        level = estimate_noise(noisy(grey), noise="poisson")
    assert (np.isnan(level.gain), level.sigma) == (True, pytest.approx(20, rel=0.05))


def test_noise_that_neighbors_share_shows_at_low_frequencies(grey):
    white = noisy(np.zeros(grey.shape))
    level = estimate_noise(white)
    assert level.coarse == pytest.approx(level.sigma, rel=0.15)
    grey = ndimage.gaussian_filter(grey, 8)
    image = grey + ndimage.gaussian_filter(white, 0.7)
    level = estimate_noise(image)
    assert level.coarse > 3 * level.sigma
    assert rms(denoise(image, level.coarse) - grey) < 0.5 * rms(image - grey)


@pytest.mark.parametrize("rate", [0.005, 0.1, 2.3])
def test_rare_photons_keep_their_flux(rate):
    counts = np.random.default_rng(0).poisson(rate, (160, 160))
    for image, ground in ((counts / 3, 0), (counts.astype("u2"), 0), (9 - counts.astype("i2"), 9)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = denoise(image, noise="poisson")
        assert float(np.sum(result - ground)) == pytest.approx(
            float(np.sum(image - ground)), rel=0.05
        )
        is_dithered = any("dithered" in str(each.message) for each in caught)
        assert is_dithered == (image.dtype.kind != "f")
    blocks = (9 - result).reshape(10, 16, 10, 16).mean((1, 3))
    assert blocks.std() < 0.8 * counts.reshape(10, 16, 10, 16).mean((1, 3)).std()


def test_one_stray_value_does_not_hide_the_noise():
    image = noisy(np.zeros((64, 64)))
    image[5, 5] = 1e30
    assert estimate_noise(image).sigma == pytest.approx(20, rel=0.1)


def test_a_sigma_in_other_units_is_pointed_out(grey):
    with pytest.warns(DataWarning, match="span less than `sigma`"):
        denoise(grey / 255, 20)


def test_too_few_pixels_are_left_with_a_warning():
    image = noisy(np.zeros((12, 12)))
    with pytest.warns(DataWarning, match="too few adjacent pixels.*`sigma`"):
        assert np.array_equal(denoise(image), image)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros(9), {}, "at least two axes"),
        (np.zeros((0, 9)), {}, "no pixels"),
        (np.zeros((9, 9), bool), {}, "holds bool"),
        (np.zeros((9, 9), complex), {}, "holds complex128"),
        ("a.png", {}, "must be an array"),
        (np.zeros((9, 9)), {"sigma": -1}, "`sigma`"),
        (np.zeros((9, 9)), {"sigma": np.nan}, "`sigma`"),
        (np.zeros((9, 9)), {"sigma": np.ones(3)}, "one number"),
        (np.zeros((9, 9)), {"sigma": "3"}, "`sigma`"),
        (np.zeros((9, 9)), {"sigma": 1, "noise": "poisson"}, "no single deviation"),
        (np.zeros((9, 9)), {"noise": "speckle"}, "gaussian, poisson"),
        (np.zeros((9, 9)), {"axes": "khw"}, "does not fit"),
    ],
)
def test_mistakes_are_named(image, options, message):
    with pytest.raises(InputError, match=message):
        denoise(image, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("sigma", "least"), [(15, 31.40), (25, 28.90), (50, 25.90)])
def test_bsd68(test_data, sigma, least):
    scores = []
    for seed, path in enumerate(sorted(test_data.glob("images/bsd68/*.png"))):
        clean = patchica.read_image(path)
        image = noisy(clean, sigma, seed)
        scores.append([psnr(clean, denoise(image, given)) for given in (sigma, None)])
    given, estimated = np.mean(scores, axis=0)
    assert (len(scores), given > least, estimated > given - 0.1) == (68, True, True)


@pytest.mark.slow
def test_one_camera_has_one_gain_and_what_is_removed_is_white(test_data):
    for name in ("bright", "dim", "stained"):
        image = patchica.read_image(test_data / f"images/science/worms-{name}.tif").astype(float)
        level = estimate_noise(image, noise="poisson")
        assert (level.gain, level.offset) == pytest.approx((0.17, 56), rel=0.15)
        removed = (image - denoise(image, noise="poisson")) / np.sqrt(level.gain * (image - 56))
        assert 0.85 < removed.std() < 1.1
        assert abs(np.mean(removed[:, 2:] * removed[:, :-2])) < 0.05
