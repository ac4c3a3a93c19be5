"""Lossy round trips, targets, and the fast decoder against the plain one and the golden files."""

from pathlib import Path

import numpy as np
import pandas as pd
import plain_decoder
import pytest
from planted import psnr, with_depth
from threadpoolctl import threadpool_limits

import patchica
from patchica import InputError, compress, decompress
from patchica.codec.encoder import picture as encoder
from patchica.codec.format.model import SHIPPED, shipped_model
from patchica.principal.rate_distortion import rate_difference

GOLDEN = Path(__file__).parent / "golden"


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 1, 3), (1, 37, 2), (45, 1, 1), (3, 5, 4), (33, 70), (41, 38, 3)]
)
def test_any_shape_comes_back_as_the_plain_decoder_reads_it(photo, shape, bits):
    layers = np.dstack([photo, photo[::-1, :, 0]])[90 : 90 + shape[0], 150 : 150 + shape[1]]
    image = with_depth(layers[..., : shape[2]] if len(shape) == 3 else layers[..., 1], bits)
    data = compress(image, quality=75)
    decoded = decompress(data)
    assert (decoded.shape, decoded.dtype) == (shape, image.dtype)
    assert psnr(image, decoded) > 37
    if shape[2:] in ((2,), (4,)):
        np.testing.assert_array_equal(decoded[..., -1], image[..., -1])
    np.testing.assert_array_equal(decoded, plain_decoder.decode(data, shipped_model().arrays))


def test_tiles_and_large_magnitudes_read_alike(photo, monkeypatch):
    monkeypatch.setattr(encoder, "_TILE_SIDE", 32)
    image = with_depth(photo[200:240, 200:270], 16)
    for data in (compress(image, quality=20), compress(image[:20, :40, 0], psnr=95)):
        expected = plain_decoder.decode(data, shipped_model().arrays)
        np.testing.assert_array_equal(decompress(data), expected)


@pytest.mark.parametrize("name", sorted(path.stem for path in GOLDEN.glob("*.pica")))
def test_golden_files_decode_for_ever(name):
    model = GOLDEN / "model-1.npz" if "own" in name else None
    with np.load(GOLDEN / "pica-1-pixels.npz") as expected:
        decoded = decompress((GOLDEN / f"{name}.pica").read_bytes(), model=model)
        np.testing.assert_array_equal(decoded, expected[name], strict=True)


def test_the_plain_decoder_reads_version_1():
    data = (GOLDEN / "rgba-16.pica").read_bytes()
    expected = plain_decoder.decode(data, shipped_model().arrays)
    np.testing.assert_array_equal(decompress(data), expected, strict=True)


def test_released_models_still_ship():
    assert len(list(GOLDEN.glob("*.pica"))) >= 4
    assert [shipped_model(name).id for name in SHIPPED] == ["9baabfee7d99"]
    assert len(shipped_model().to_bytes()) < 2_000_000


@pytest.mark.parametrize(
    ("bits", "side", "channels", "target"),
    [
        (8, 128, 3, 24),
        (8, 128, 1, 37.3),
        (8, 96, 3, 50),
        (8, 24, 1, 35),
        (16, 96, 1, 45),
        (16, 64, 3, 90),
    ],
)
def test_psnr_lands_just_above_its_target(photo, bits, side, channels, target):
    image = with_depth(photo[60 : 60 + side, 160 : 160 + side, :channels], bits)
    assert target <= psnr(image, decompress(compress(image, psnr=target))) <= target + 0.2


@pytest.mark.parametrize("target", [0.15, 1, 5])
def test_bpp_lands_just_under_its_target(photo, target):
    assert 0.97 * target <= 8 * len(compress(photo[:160, 100:260], bpp=target)) / 160**2 <= target


def test_targets_beyond_the_curves_ends(photo):
    flat, part = np.full((40, 40, 3), (200, 30, 90), np.uint8), photo[:40, :40]
    np.testing.assert_array_equal(decompress(compress(flat, psnr=30)), flat)
    np.testing.assert_array_equal(decompress(compress(part, psnr=200)), part)
    np.testing.assert_array_equal(decompress(compress(part, bpp=100)), part)
    with pytest.raises(InputError, match=r"`bpp=0\.01` is out of reach"):
        compress(part, bpp=0.01)


def test_extreme_pixels_are_coded_finely():
    noise = np.random.default_rng(0).integers(0, 2, (40, 40, 3), np.uint16) * np.uint16(65535)
    assert psnr(noise, decompress(compress(noise, psnr=90))) >= 90


def rms_error(image, where=np.s_[:], **options):
    return np.sqrt(np.square(decompress(compress(image, **options)) - 1.0 * image)[where].mean())


@pytest.fixture
def dim(photo):
    return photo[:128, 150:278, 1] * np.uint16(4) + np.uint16(1000)


def test_quality_follows_the_range_in_use(photo, dim):
    expected = 4 * rms_error(photo[:128, 150:278, 1], quality=75)
    assert rms_error(dim, quality=75) == pytest.approx(expected, rel=0.1)
    assert rms_error(dim.astype(np.int16) - 9000, quality=75) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    "fault", ["rows", "columns", "border", "overscan", "both ends", "hot", "clusters"]
)
def test_quality_is_not_misled_by_what_is_no_picture(dim, fault):
    rng, spoiled = np.random.default_rng(0), dim + np.uint16(20_000)
    scattered = rng.random(dim.shape) < 0.01
    if fault == "rows":
        spoiled[:2] = 65535
    elif fault == "columns":
        spoiled[:, 60] = 65535
    elif fault == "border":
        spoiled[np.hypot(*(np.indices(dim.shape) - 64)) > 50] = 0
    elif fault == "overscan":
        spoiled[:, :30] = rng.poisson(3, (128, 30))
    elif fault == "both ends":
        spoiled[:10], spoiled[:, -30:] = 0, 65535
    elif fault == "hot":
        spoiled[scattered] = rng.integers(30_000, 65536, scattered.sum())
    else:
        spoiled[np.kron(scattered[:64, :64], np.ones((2, 2), bool))] = 65535
    picture = spoiled == dim + 20_000
    assert rms_error(spoiled, picture, quality=75) < 1.25 * rms_error(dim, picture, quality=75)


def test_hot_pixels_come_back_exactly_and_cost_little(dim):
    hot = np.random.default_rng(0).random(dim.shape) < 0.01
    data = compress(np.where(hot, 65535, dim), quality=60)
    assert (decompress(data)[hot] == 65535).all()
    assert len(data) < len(compress(dim, quality=60)) + 3 * hot.sum()
    np.testing.assert_array_equal(
        decompress(data), plain_decoder.decode(data, shipped_model().arrays)
    )


def test_loss_is_not_used_where_it_takes_more_bytes(photo):
    mask = (photo[:128, 150:278, 1] > 150) * np.uint8(255)
    np.testing.assert_array_equal(decompress(compress(mask, quality=75)), mask)


def test_a_psnr_that_a_flat_picture_meets_is_refused(dim):
    dim[:2] = 65535
    with pytest.raises(InputError, match=r"RMS error of 655\.4.* exceeds the spread"):
        compress(dim, psnr=40)
    assert rms_error(dim, psnr=70) <= 65535 / 10**3.5


@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 20, 24), "khw"), ((20, 24, 5), "hwc"), ((2, 4, 20, 24), "kchw")]
)
def test_stacks_and_channels_are_coded_page_by_page(photo, shape, axes):
    image = photo[100:200, 200:300, 1].ravel()[: np.prod(shape)].reshape(shape).view(np.int8)
    data = compress(image, psnr=35, axes=axes)
    expected = plain_decoder.decode(data, shipped_model().arrays)
    np.testing.assert_array_equal(decompress(data), expected, strict=True)
    assert 0 < np.square(expected - 1.0 * image).mean() <= 255**2 / 10**3.5
    assert 8 * len(compress(image, bpp=12, axes=axes)) <= 12 * image.size / dict(
        zip(axes, shape, strict=True)
    ).get("c", 1)


def test_bytes_depend_on_neither_threads_nor_layout(photo):
    image = with_depth(np.hstack([photo[:40], photo[:40]]), 16)
    with threadpool_limits(1):
        alone = compress(np.asfortranarray(image.astype(">u2")), quality=75)
    assert alone == compress(image, quality=75)


def test_smaller_than_avif_on_a_photograph_that_it_never_saw(photo, tmp_path):
    found = patchica.compare([photo[:256, 100:356]])
    assert max(found.results["rate_against"].values()) < -0.1
    found.save(tmp_path)
    assert f"{found.results['rate_against']['AVIF']:+.1%}" in (tmp_path / "report.html").read_text()
    _, ours, *rivals = found.crops[0]
    assert all(rival.size >= ours.size for rival in rivals)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((8, 8)), {}, "float64 pixels"),
        (np.zeros((8, 8), np.int32), {}, "int32 pixels"),
        (np.zeros(8, np.uint8), {}, "at least two axes"),
        (np.zeros((2, 8, 8), np.uint8), {"axes": "hw"}, "does not fit"),
        (np.zeros((200_001, 1, 1), np.uint8), {"axes": "khw"}, "200,000 pages"),
        (np.ma.masked_equal(np.eye(8, dtype=np.uint8), 1), {}, "has a mask"),
        (np.zeros((1, 70_000), np.uint8), {"quality": 50}, "65,535 pixels"),
        (np.zeros((8, 8), np.uint8), {"max_error": 1, "quality": 1}, "only one of"),
        (np.zeros((8, 8), np.uint8), {"max_error": 0.5}, "whole number"),
        (np.zeros((0, 8), np.uint8), {}, "limits are"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), {}, "250 megapixels"),
        (np.zeros((8, 8), np.uint8), {"psnr": 30, "bpp": 1}, "only one of"),
        (np.zeros((8, 8), np.uint8), {"quality": 101}, "from 0 to 100"),
        (np.zeros((8, 8), np.uint8), {"psnr": np.nan}, "positive number"),
    ],
)
def test_what_the_format_cannot_hold_is_named(image, options, message):
    with pytest.raises(InputError, match=message):
        compress(image, **options)


def test_training_on_a_texture_beats_the_default_on_the_rest_of_it(photographs, tmp_path):
    brick = patchica.read_image(photographs[1])
    model = patchica.train(brick[:, :320], amount=0.1)
    model.save(tmp_path / "brick.npz")
    unseen = brick[:, 320:]

    def curve(choice):
        files = [compress(unseen, quality=quality, model=choice) for quality in (50, 65, 80)]
        points = [(len(data), psnr(unseen, decompress(data, model=choice))) for data in files]
        return pd.DataFrame(points, columns=["rate", "psnr"])

    assert rate_difference(curve(tmp_path / "brick.npz"), curve(None)) < -0.01


def test_training_from_scratch_learns_and_repeats(photo):
    first, second = (patchica.train(photo[:192], from_scratch=True, amount=0.01) for _ in range(2))
    assert first.id == second.id
    unseen = photo[256:384, 128:256]
    assert len(compress(unseen, psnr=35, model=first)) < 1.5 * len(compress(unseen, psnr=35))
    with pytest.raises(InputError, match="Too little to train on"):
        patchica.train([photo[:20], np.zeros((300, 300), np.uint8)])


def test_copies_add_nothing_to_train_on(photo, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "patchica.jobs.coding.training.train_model",
        lambda pictures, start, *_: seen.extend(pictures) or start,
    )
    with pytest.warns(patchica.DataWarning, match="array 2 repeats array 0"):
        model = patchica.train([photo[:192], photo[192:], photo[:192].copy()])
    assert len(seen) == len(model.meta["inputs"]) == 2
