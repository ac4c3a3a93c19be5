"""Exact and bounded-error coding of arrays: round trips, the plain decoder, and sizes."""

import io

import imagecodecs
import numpy as np
import plain_decoder
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image, ImageDraw, ImageFont
from planted import with_depth
from scipy import ndimage
from threadpoolctl import threadpool_limits

from patchica import compress, decompress, pica_info
from patchica.codec.encoder import slabs
from patchica.jobs.coding.comparison.exact_rivals import jpeg_xl

DTYPES = ["?", "u1", "i1", "u2", "i2", ">u2", ">i2"]


def assert_same(decoded, image):
    np.testing.assert_array_equal(decoded, image.astype(image.dtype.newbyteorder("=")), strict=True)


@pytest.fixture
def unpacked(monkeypatch):
    """LZMA wins on tiny images, and would hide the parts."""
    monkeypatch.setattr(slabs, "packed_slab", lambda *_: None)


@given(st.data(), st.sampled_from(DTYPES), arrays.array_shapes(min_dims=2, max_dims=5, max_side=6))
def test_any_array_comes_back_with_any_axes(data, dtype, shape):
    image = data.draw(arrays.arrays(dtype, shape))
    letters = data.draw(st.sampled_from(["hw", "hwc"]))[: len(shape)].ljust(len(shape), "k")
    axes = "".join(data.draw(st.permutations(letters)))
    assert_same(decompress(compress(image)), image)
    assert_same(decompress(compress(image, axes=axes)), image)
    assert pica_info(compress(image, axes=axes))["axes"] == axes


@pytest.mark.usefixtures("unpacked")
@pytest.mark.parametrize("dtype", DTYPES[1:5])
@pytest.mark.parametrize("bound", [0, 1, 2, 7, 200, 65535])
def test_no_sample_is_off_by_more_than_the_bound(photo, dtype, bound):
    rng, limits = np.random.default_rng(bound), np.iinfo(dtype)
    image = photo[100:140, 200:270].astype(int) * (limits.max - limits.min) // 200 + limits.min
    image[:9] = rng.choice([limits.min, limits.max], image[:9].shape)
    image[30:] = limits.max - rng.integers(3, size=image[30:].shape)
    image = np.clip(image, limits.min, limits.max).astype(dtype)
    data = compress(image, max_error=bound)
    assert np.abs(decompress(data) - image.astype(int)).max() <= bound
    assert pica_info(data)["max_error"] == bound
    assert len(data) <= len(compress(image))


def small_cases(photo):
    rng, grey = np.random.default_rng(0), photo[100:118, 200:236, 1]
    labels = ndimage.label(photo[100:140, 200:270, 1] > 150)[0].astype(np.uint16)
    stack = np.stack([photo[100 + shift : 108 + shift, 200:212] for shift in range(3)])
    return {
        "one pixel": (photo[:1, :1], {}),
        "a row": (photo[100:101, 200:270, 0], {}),
        "a column": (photo[100:140, 200:201], {}),
        "grey": (grey, {}),
        "rgb stack": (stack, {}),
        "signed hyperstack": (
            with_depth(stack, 16).view(np.int16).swapaxes(1, 3).swapaxes(2, 3),
            {"axes": "kkhw"},
        ),
        "six channels": (np.dstack([stack[0], stack[1]]), {}),
        "bounded": (grey, {"max_error": 3}),
        "bounded flats": (np.maximum(photo[100:130, 200:270, 1], 170), {"max_error": 6}),
        "labels": (labels * np.uint16(1000), {}),
        "mask": (labels > 0, {}),
        "colours": (rng.integers(0, 256, (99, 3), np.uint8)[labels], {}),
        "few levels": (grey // 16 * np.uint16(911), {}),
        "extremes": (
            rng.choice(np.array([0, 1, 65534, 65535], np.uint16), (9, 20)) ^ grey[:9, :20],
            {},
        ),
    }


@pytest.mark.usefixtures("unpacked")
def test_the_plain_decoder_reads_the_same(photo):
    for name, (image, options) in small_cases(photo).items():
        data = compress(image, **options)
        assert np.array_equal(decompress(data), plain_decoder.decode(data)), name


@pytest.mark.slow
def test_the_plain_decoder_agrees_after_the_network_has_settled(photo):
    image = photo[:270, 130:260, 1]
    assert_same(plain_decoder.decode(compress(image)), image)


@pytest.mark.usefixtures("unpacked")
def test_slabs_and_parts_are_read_in_their_places(photo, monkeypatch):
    for name, value in {"_SLAB_PAGES": 2, "_SLAB_SAMPLES": 1, "_PART_PIXELS": 16}.items():
        monkeypatch.setattr(slabs, name, value)
    stack = photo[100:125, 200:220, 1].reshape(5, 5, 20)
    data = compress(stack, axes="khw")
    assert_same(decompress(data), stack)
    assert_same(plain_decoder.decode(data), stack)


def test_bytes_depend_on_neither_threads_nor_layout(photo):
    image = with_depth(photo[:150], 16)
    with threadpool_limits(1):
        alone = compress(np.asfortranarray(image.astype(">u2")))
    assert alone == compress(image)


def test_a_photograph_is_smaller_than_with_jpeg_xl(photo):
    assert len(compress(photo[:256])) < 0.96 * len(jpeg_xl(photo[:256], 0))


def test_a_slice_is_coded_with_help_from_the_one_before(photo):
    noise = np.random.default_rng(0).integers(0, 2, (6, 64, 64), np.uint16)
    stack = noise + photo[200:264, 200:264, 1]
    assert len(compress(stack)) < 0.6 * sum(len(compress(page)) for page in stack)


def text(mode, lines):
    image = Image.new(mode, (500, 14 * len(lines)), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((3, 14 * row), line, "black", ImageFont.load_default(12))
    return np.asarray(image)


def test_labels_masks_and_text_are_no_larger_than_png(photo):
    mask, rng = ndimage.gaussian_filter(photo[..., 1], 3) > 150, np.random.default_rng(0)
    labels = ndimage.label(mask)[0].astype(np.uint16)
    words = [" ".join(rng.choice(dir(np), 8)) for _ in range(20)]
    images = [mask, mask * np.uint8(255), labels, labels * np.uint16(997), mask[:32, :32]]
    images += [np.zeros((300, 300), np.uint8), rng.integers(0, 256, (99, 3), np.uint8)[labels]]
    images += [text(mode, lines) for mode in ("1", "L", "RGB") for lines in (words, words[:1] * 40)]
    for index, image in enumerate(images):
        data, png = compress(image), io.BytesIO()
        Image.fromarray(image).save(png, "PNG", optimize=True)
        assert len(data) <= png.tell(), index
        assert_same(decompress(data), image)
    assert_same(plain_decoder.decode(compress(images[-1])), images[-1])


@pytest.mark.parametrize("kind", ["stretched", "offsets", "uneven steps", "steps", "colours"])
def test_few_levels_cost_no_more_than_with_jpeg_xl(photo, kind):
    rng, grey = np.random.default_rng(0), photo[:192, 100:356, 1].astype(int)

    def by_region(side, low, high):
        return np.kron(rng.integers(low, high, (192 // side, 256 // side)), np.ones((side, side)))

    image = {
        "stretched": np.rint((grey / 255) ** 0.5 * 65535),
        "offsets": 91 * grey + by_region(4, 0, 91),
        "uneven steps": np.rint(90.6 * grey) + by_region(16, 0, 91),
        "steps": grey * by_region(64, 3, 200),
        "colours": np.asarray(Image.fromarray(photo[:192]).quantize(32).convert("RGB")),
    }[kind].astype(np.uint8 if kind == "colours" else np.uint16)
    data = compress(image)
    assert len(data) <= len(imagecodecs.jpegxl_encode(image, lossless=True, effort=7))
    assert_same(decompress(data), image)
