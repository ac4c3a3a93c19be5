import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from patchica import DataWarning, InputError, read_image, sample_patches
from patchica.blocks.local import LocalBackend
from patchica.common.progress import silent
from patchica.common.settings import Reading
from patchica.images.cutting import Cutting
from patchica.images.preparing import downscale_factor, to_picture
from patchica.images.sampling import cut_in_batches, draw_sample
from patchica.images.sources import gather_sources


def numbered(height, width, first=0):
    """An image in which a pixel's value tells its place."""
    return np.arange(first, first + height * width, dtype=np.float32).reshape(height, width)


def whole(image, side, **options):
    """The prepared picture, as its one patch."""
    return sample_patches(image, size=side, count=1, **options).reshape(side, side)


def test_patches_are_windows_at_distinct_positions():
    patches = sample_patches(numbered(30, 40), size=5, count=900)
    assert (patches.shape, patches.dtype) == ((900, 25), np.float32)
    assert len(np.unique(patches[:, 0])) == 900
    assert (patches - patches[:, :1] == numbered(30, 40)[:5, :5].ravel()).all()


@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.integers(1, 300))
def test_images_contribute_equally_up_to_their_positions(sides, count):
    images = [numbered(side + 1, side + 1, 1000 * index) for index, side in enumerate(sides)]
    sample = draw_sample(gather_sources(images, Reading()), Cutting(shape=(2, 2), patches=count))
    shares = np.bincount(sample.patches[:, 0].astype(int) // 1000, minlength=len(sides))
    positions = np.square(sides)
    assert shares.tolist() == [use.patches for use in sample.images]
    assert shares.sum() == min(count, positions.sum()) == len(np.unique(sample.patches[:, 0]))
    assert ((shares == positions) | (shares >= shares.max() - 1)).all()


def test_all_positions_are_used_once_and_the_user_is_told():
    with pytest.warns(DataWarning, match="only 96 patch positions"):
        patches = sample_patches(numbered(10, 14), size=3, count=1000)
    expected = sliding_window_view(numbered(10, 14), (3, 3)).reshape(-1, 9)
    np.testing.assert_array_equal(patches[patches[:, 0].argsort()], expected)


def test_memory_follows_the_patches_not_the_positions():
    image = np.random.default_rng(0).integers(0, 255, (1500, 1500), np.uint8)
    tracemalloc.start()
    sample_patches(image, count=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * image.size  # All positions would take 576 times.


def test_images_are_mixed_within_any_few_rows():
    patches = sample_patches([numbered(60, 60), numbered(60, 60, 10_000)], size=2, count=4000)
    assert 0.4 < (patches[:400, 0] >= 10_000).mean() < 0.6


@pytest.mark.parametrize("count", [40, 9000, 100_000])
def test_groups_do_not_depend_on_how_many_hands_cut_them(monkeypatch, count):
    monkeypatch.setattr("patchica.common.arrays.GROUP_VALUES", 2000)
    monkeypatch.setattr("patchica.images.batches.GROUP_VALUES", 2000)
    images = [numbered(3 + index % 30, 30, 1000 * index) for index in range(100)]
    gathered, found = gather_sources(images, Reading()), []
    for workers in (1, 50):
        blocks, account = cut_in_batches(
            gathered, Cutting(shape=(2, 2), patches=count), LocalBackend().build, workers, silent
        )
        found.append(blocks.to_array())
    np.testing.assert_array_equal(*found)
    assert len(np.unique(found[0][:, 0])) == len(found[0]) == min(count, 44_950)
    shares = np.bincount(found[0][:, 0].astype(int) // 1000, minlength=100)
    assert shares.tolist() == [use.patches for use in account.images]


def test_an_absurd_count_gets_all_positions_at_once():
    with pytest.warns(DataWarning, match="only 96 patch positions"):
        assert len(sample_patches(numbered(10, 14), size=3, count=10**15)) == 96


def test_seed_decides_and_files_equal_their_arrays(photographs):
    patches = sample_patches(photographs, count=500, seed=3)
    arrays = [read_image(path) for path in photographs]
    np.testing.assert_array_equal(patches, sample_patches(arrays, count=500, seed=3))
    assert not np.array_equal(patches, sample_patches(arrays, count=500, seed=4))


def test_grey_is_rec_601():
    colours = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], np.uint8)
    np.testing.assert_allclose(whole(colours, 2), [[0.299, 0.587], [0.114, 1]], rtol=1e-6)


@pytest.mark.parametrize("log", [False, True])
def test_depth_and_layout_do_not_matter(log):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    deep, opaque = grey.astype(np.uint16) * 257, np.full_like(grey, 255)
    for image in (deep, deep.astype(">u2"), grey / 255, np.dstack([grey, grey, grey, opaque])):
        np.testing.assert_allclose(whole(image, 16, log=log), whole(grey, 16, log=log), atol=1e-6)


def test_downscale_averages_blocks_across_strips():
    image = np.random.default_rng(0).random((1001, 902))
    expected = image[:999, :900].reshape(333, 3, 300, 3).mean((1, 3))
    np.testing.assert_allclose(to_picture(image, 3), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("height", "width", "factor"), [(1000, 2000, 1), (1001, 2000, 2), (3024, 4032, 3)]
)
def test_auto_downscale_is_the_smallest_that_gives_two_megapixels(height, width, factor):
    assert downscale_factor("auto", height, width) == factor


def test_steps_run_in_the_order_downscale_log_stretch():
    image = np.random.default_rng(0).random((12, 12)) + 0.01
    logged = np.log(image.reshape(6, 2, 6, 2).mean((1, 3)))
    found = whole(image, 6, downscale=2, log=True, stretch=True)
    np.testing.assert_allclose(found, (logged - logged.min()) / np.ptp(logged), atol=1e-6)


def test_log_puts_zeros_just_below_the_darkest_level():
    found = whole(np.array([[0, 4], [8, 16]], np.uint16), 2, log=True)
    np.testing.assert_allclose(np.exp(found) * 65535, [[2, 4], [8, 16]], rtol=1e-5)


def test_van_hateren_filler_is_masked(tmp_path):
    pixels = np.full((1024, 1536), 65535, ">u2")
    pixels[2:-2, 2:-2] = np.random.default_rng(0).integers(0, 1000, (1020, 1532))
    pixels.tofile(tmp_path / "a.iml")
    for downscale, positions in [(1, 1019 * 1531), (3, 338 * 509)]:
        sample = draw_sample(
            gather_sources(tmp_path, Reading()),
            Cutting(shape=(2, 2), patches=300_000, downscale=downscale),
        )
        assert sample.images[0].positions == positions
        assert sample.patches.max() < 1000 / 65535


@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize("mask", ["nan", "inf", "alpha", "masked"])
def test_exactly_the_patches_with_a_masked_pixel_are_avoided(size, mask):
    values = numbered(20, 20)
    hole = values == 210
    image = {
        "nan": np.where(hole, np.nan, values),
        "inf": np.where(hole, np.inf, values),
        "alpha": np.dstack([values, ~hole]),
        "masked": np.ma.array(values, mask=hole),
    }[mask]
    with pytest.warns(DataWarning, match="All of them are used"):
        patches = sample_patches(image, size=size, count=1000)
    assert len(patches) == (21 - size) ** 2 - size**2
    assert np.isfinite(patches).all()
    assert 210 not in patches


def test_small_and_flat_images_are_named():
    images = [numbered(3, 3), np.ones((30, 30))]
    assert draw_sample(
        gather_sources(images, Reading()), Cutting(shape=(5, 5), patches=100)
    ).notes == [
        "No patch fits into the visible part of array 0.",
        "There is no contrast in array 1.",
    ]


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([], {}, "list is empty"),
        ("", {}, "path is empty"),
        (numbered(8, 30), {}, "smaller than a 12×12 patch.* 30×8"),
        (numbered(30, 30), {"downscale": 40}, "0×0 after `downscale`"),
        (np.zeros((30, 30, 4), np.uint8), {}, "transparent or NaN"),
        (np.zeros((30, 30, 10)), {}, "Pass a stack as a list"),
        (np.zeros((30, 30), complex), {}, "real numbers"),
        (numbered(30, 30, -400), {"log": True}, "not luminance"),
        (numbered(30, 30), {"count": 0}, "`count` must be a whole number"),
        (numbered(30, 30), {"downscale": 1.5}, "`downscale`"),
    ],
)
def test_bad_input(images, options, message):
    with pytest.raises(InputError, match=message):
        sample_patches(images, **options)


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("f4", -3.4028235e38), ("f4", -3.4028227e38), ("f4", 9.96921e36), ("f8", -1.797693e308)],
)
def test_fill_values_are_masked_without_being_declared(dtype, fill):
    image = numbered(20, 20).astype(dtype)
    filled, blank = (np.where(image % 50 == 0, np.array(x, dtype), image) for x in (fill, np.nan))
    np.testing.assert_array_equal(sample_patches(filled, 3, 99), sample_patches(blank, 3, 99))


@pytest.mark.parametrize(("dtype", "offset"), [("f8", -1e11), ("i4", 10**9), ("u8", 10**12)])
def test_an_offset_does_not_round_the_detail_away(dtype, offset):
    image = numbered(20, 20).astype(dtype)
    found, expected = sample_patches(image + offset, 3, 99), sample_patches(image, 3, 99)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(("unit", "problem"), [(1e40, "too large"), (1e-44, "too small")])
def test_values_beyond_float32_need_stretching(unit, problem):
    image = numbered(20, 20).astype(float)
    with pytest.raises(InputError, match=f"{problem} for float32. Pass `stretch=True`"):
        sample_patches(image * unit, 3, 99)
    found, expected = (sample_patches(x, 3, 99, stretch=True) for x in (image * unit, image))
    np.testing.assert_allclose(found, expected, rtol=1e-6)
