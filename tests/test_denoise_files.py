"""`patchica denoise` on files as users save them. Other libraries write them and read them back."""

from pathlib import Path

import numpy as np
import OpenImageIO
import pytest
import tifffile
from astropy.io import fits
from commands import run
from PIL import Image, PngImagePlugin

from patchica import denoise, read_image


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def color(photo):
    clean = 40 + 0.7 * photo[90:138, 190:254]
    return (clean + np.random.default_rng(0).normal(0, 8, clean.shape)).round().astype(np.uint8)


@pytest.fixture(scope="module")
def grey(color):
    return color[..., 1]


@pytest.fixture(scope="module")
def hole(grey):
    missing = np.zeros(grey.shape, bool)
    missing[10:14, 20:50] = True
    return missing


def succeeds(arguments):
    result = run(f"denoise {arguments}")
    assert result.exit_code == 0, result.stderr
    return result


def masked(image, hole):
    return denoise(np.ma.array(image, mask=hole)).data


def test_a_png_keeps_its_alpha_and_text_and_the_level_is_printed(color):
    image = np.dstack([color, np.full(color.shape[:2], 99, np.uint8)])
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "moss")
    Image.fromarray(image).save("a.png", pnginfo=text, dpi=(254, 254))
    result = succeeds("a.png -o b.png")
    sigmas = result.stdout.partition("estimated noise of sigma ")[2].split(". ")[0].split(",")
    assert [float(each) for each in sigmas] == pytest.approx([8, 8, 8], rel=0.15)
    assert result.stderr == ""
    with Image.open("b.png") as written:
        assert (written.text, written.info["dpi"]) == ({"Title": "moss"}, (254, 254))
        assert np.array_equal(written, denoise(image))


def test_a_hyperstack_keeps_its_axes_and_calibration(color):
    stack = np.stack([color, color[::-1]]).transpose(0, 3, 1, 2) * np.array(100, np.uint16)
    metadata = {"axes": "ZCYX", "spacing": 0.5, "unit": "um"}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata)
    assert "sigma 800, as given" in succeeds("a.tif -o b.tif --sigma 800").stdout
    with tifffile.TiffFile("a.tif") as source, tifffile.TiffFile("b.tif") as written:
        assert written.imagej_metadata == source.imagej_metadata
        assert written.pages.first.resolution == (4, 4)
        assert np.array_equal(written.asarray(), denoise(stack, 800, axes="kkhw"))


@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize("how", ["tag", "sidecar", "mask"])
def test_no_data_in_a_geotiff_stays_and_does_not_bleed(grey, hole, dtype, how):
    heights = np.where(hole, -9, grey.astype(dtype))
    with tifffile.TiffWriter("a.tif") as file:
        tags = [(42113, "s", 0, "-9")] * (how == "tag") + [(33550, "d", 3, (30, 30, 0))]
        file.write(heights, extratags=tags, metadata=None)
        if how == "mask":
            file.write(~hole, photometric="mask", subfiletype=4, metadata=None)
    if how == "sidecar":
        band = '<PAMRasterBand band="1"><NoDataValue>-9</NoDataValue></PAMRasterBand>'
        Path("a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert ("a.tif.aux.xml" in succeeds("a.tif -o b.tif").stderr) == (how == "sidecar")
    with tifffile.TiffFile("b.tif") as written:
        assert written.pages[0].tags[33550].value == (30, 30, 0)
        assert np.array_equal(written.pages[0].asarray(), masked(heights, hole))
        if how == "mask":
            assert np.array_equal(written.pages[1].asarray(), ~hole)


@pytest.mark.parametrize("order", ["PMPMPM", "PPPMMM", "PPMPM"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_each_page_has_its_own_mask(grey, hole, order, orientation):
    holes = [np.roll(hole, 12 * page, axis=0) & (order != "PPMPM" or page > 0) for page in range(3)]
    pages = [np.where(each, 255, grey) for each in holes]
    arrays = {"P": iter(pages), "M": (~each for each in holes if each.any())}
    kinds = {"P": {}, "M": {"photometric": "mask", "subfiletype": 4}}
    with tifffile.TiffWriter("a.tif") as file:
        for kind in order:
            tags = [(274, "H", 1, orientation)]
            file.write(next(arrays[kind]), extratags=tags, metadata=None, **kinds[kind])
    succeeds("a.tif -o b.tif")
    with tifffile.TiffFile("b.tif") as written:
        clean = [page.asarray() for page in written.pages if not page.is_mask]
    turns = -1 if orientation == 6 else 0
    expected = [
        masked(np.rot90(page, turns), np.rot90(each, turns))
        for page, each in zip(pages, holes, strict=True)
    ]
    assert np.array_equal(clean, expected)


def test_a_narrow_tile_that_was_never_written_stays_missing(grey):
    tiles = iter([grey[:, :48], None])
    tifffile.imwrite("a.tif", tiles, shape=(48, 51), dtype="u1", tile=(48, 48))
    succeeds("a.tif -o b.tif")
    stored = tifffile.imread("a.tif")
    assert np.array_equal(tifffile.imread("b.tif"), masked(stored, stored == 0))


def test_a_tile_that_one_band_lacks_is_there_in_the_other(grey):
    left, right = grey[:, :32], grey[:, 32:]
    layout = {"tile": (48, 32), "planarconfig": "separate", "photometric": "minisblack"}
    tiles = iter([left, None, left, right])
    tifffile.imwrite("a.tif", tiles, shape=(2, 48, 64), dtype="u1", **layout)
    succeeds("a.tif -o b.tif")
    expected = [masked(band, band == 0) for band in tifffile.imread("a.tif")]
    assert np.array_equal(tifffile.imread("b.tif"), expected)


def test_no_value_becomes_the_no_data_value():
    heights = np.random.default_rng(0).normal(0, 5, (48, 48)).round().astype(np.int16)
    tifffile.imwrite("a.tif", heights, extratags=[(42113, "s", 0, "0")])
    succeeds("a.tif -o b.tif")
    written = tifffile.imread("b.tif")
    assert np.array_equal(written == 0, heights == 0)
    assert written.std() < 1.5


def test_a_given_sigma_is_not_that_of_a_pyramids_smaller_levels(grey):
    half = grey.reshape(24, 2, 32, 2).mean((1, 3)).astype(np.uint8)
    with tifffile.TiffWriter("a.tif") as file:
        file.write(grey, subifds=1, tile=(16, 16))
        file.write(half, subfiletype=1, tile=(16, 16))
    succeeds("a.tif -o b.tif --sigma 8")
    assert np.array_equal(tifffile.imread("b.tif"), denoise(grey, 8))
    assert np.array_equal(tifffile.imread("b.tif", level=1), denoise(half))


def test_fits_is_in_physical_units_and_its_errors_stay(grey, hole):
    stored = np.where(hole, -1, grey.astype(np.int16))
    science = fits.ImageHDU(stored, name="SCI")
    science.header.update(BSCALE=0.25, BZERO=1000.0, BLANK=-1, BUNIT="Jy")
    errors = fits.ImageHDU(grey.astype(np.float32), name="ERR")
    fits.HDUList([fits.PrimaryHDU(), science, errors]).writeto("a.fits")
    printed = succeeds("a.fits -o estimated.fits").stdout
    assert float(printed.split()[-1]) == pytest.approx(2, rel=0.15)
    succeeds("a.fits -o b.fits --sigma 2")
    with fits.open("b.fits", do_not_scale_image_data=True) as written:
        assert (written["SCI"].header["BUNIT"], written["SCI"].header["BSCALE"]) == ("Jy", 0.25)
        expected = denoise(np.ma.array(stored, mask=hole)[::-1], 8).data[::-1]
        assert np.array_equal(written["SCI"].data, expected)
        assert np.array_equal(written["ERR"].data, grey)


def test_a_look_up_table_is_kept_and_a_palette_becomes_rgb(grey, color):
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite("a.tif", grey, colormap=green)
    assert succeeds("a.tif -o b.tif").stderr == ""
    with tifffile.TiffFile("b.tif") as written:
        assert np.array_equal(written.pages.first.colormap, green)
        assert np.array_equal(written.asarray(), denoise(grey))

    Image.fromarray(color).quantize().save("a.png")
    assert "became RGB" in succeeds("a.png -o b.png --sigma 8").stderr
    assert np.array_equal(read_image("b.png"), denoise(read_image("a.png"), 8))


def test_photon_noise_prints_its_gain_and_offset():
    counts = np.random.default_rng(0).poisson(np.linspace(1, 60, 256), (256, 256))
    np.save("a.npy", 500 + 4 * counts)
    words = succeeds("a.npy -o b.npy --noise poisson").stdout.replace(";", "").split()
    gain, offset = (float(words[words.index(name) + 1]) for name in ("gain", "offset"))
    assert (gain, offset) == (pytest.approx(4, rel=0.05), pytest.approx(500, abs=2))
    assert "--noise poisson" in succeeds("a.npy -o c.npy").stderr


def test_a_folder_keeps_its_layout_and_goes_on_past_a_bad_file(grey, color):
    Path("in/deep").mkdir(parents=True)
    Image.fromarray(grey).save("in/a.png")
    Image.fromarray(color).save("in/a.jpg", quality=98, subsampling=0)
    Image.fromarray(color).save("in/deep/b.jpg")
    OpenImageIO.ImageBuf((color / 255).astype(np.float32)).write("in/c.exr")
    Path("in/broken.tif").write_bytes(b"II*\0")
    Path("in/notes.txt").write_text("day 1")
    result = run("denoise in -o out")
    assert result.exit_code == 1
    assert "Wrote 4 files in out; 1 failed" in result.stdout
    assert all(name in result.stderr for name in ("broken.tif", "notes.txt"))
    names = {"a.png": "a.png", "a.jpg": "a.jpg.png", "deep/b.jpg": "deep/b.png", "c.exr": "c.tif"}
    for source, output in names.items():
        assert np.array_equal(read_image(f"out/{output}"), denoise(read_image(f"in/{source}")))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.png -o a.png --force", "one of the inputs"),
        ("a.png -o taken.png", "--force"),
        ("a.png -o b.jpg", "must end in .png"),
        ("f.npy -o b.png", "Write it as .tif"),
        ("none.png -o b.png", "is not a file"),
        ("mask.png -o b.png", "holds bool"),
        (". -o . --force", "is the input"),
        ("a.png -o b.png --sigma 3 --noise poisson", "Leave out --sigma or --noise poisson"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(grey, arguments, message):
    Image.fromarray(grey).save("a.png")
    Image.fromarray(grey > 100).save("mask.png")
    np.save("f.npy", grey / 255)
    Path("taken.png").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(f"denoise {arguments}")
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
