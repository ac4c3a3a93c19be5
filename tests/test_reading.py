import csv
import struct
import zlib

import numpy as np
import OpenImageIO
import pytest
import tifffile
from image_files import noise
from PIL import Image, ImageOps

from patchica import InputError, read_image, sample_patches
from patchica.images.appearance import full_scale


@pytest.mark.parametrize("shape", [(9, 14), (9, 14, 2), (9, 14, 3), (9, 14, 4)])
def test_png_comes_back_exactly_with_colours_unchanged_under_alpha(tmp_path, shape):
    Image.fromarray(noise(*shape)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), noise(*shape), strict=True)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bit_colour_keeps_its_depth(tmp_path, suffix):
    pixels = noise(9, 14, 3, dtype=np.uint16)
    assert OpenImageIO.ImageBuf(pixels).write(str(tmp_path / f"a.{suffix}"))
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), pixels, strict=True)


@pytest.mark.parametrize("orientation", range(9))
def test_exif_orientation_is_applied_as_pillow_does(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(noise(16, 24)).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as image:
        expected = np.array(ImageOps.exif_transpose(image))
    np.testing.assert_allclose(read_image(tmp_path / "a.jpg"), expected.astype(int), atol=1)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_white_is_zero_tiff_is_inverted_at_every_depth(tmp_path, dtype, white):
    stored = (np.linspace(0, 1, 60).reshape(6, 10) * white).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), white - stored)


@pytest.mark.parametrize("name", ["a.iml", "a.IMC"])
def test_van_hateren_image_is_returned_whole(tmp_path, name):
    pixels = noise(1024, 1536, dtype=np.uint16)
    pixels.astype(">u2").tofile(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), pixels, strict=True)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "ppm", "webp", "jp2", "gif", "tga"])
def test_truncated_file_is_refused_by_name(tmp_path, suffix):
    name = f"a.{suffix}"
    path = tmp_path / name
    Image.fromarray(noise(200, 200, 3)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        read_image(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.png", b"", "Cannot read"),
        ("a.png", b"a note", "Cannot read"),
        ("a.iml", bytes(100), "100 bytes, a van Hateren image has 3,145,728"),
        ("a.NEF", b"II*", "camera RAW"),
    ],
)
def test_what_is_no_image_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / name)


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match="is not a file"):
        read_image(tmp_path / "a.png")


def test_huge_image_is_refused_from_its_header(tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    png = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    (tmp_path / "a.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    with pytest.raises(InputError, match="limit is 250 megapixels"):
        read_image(tmp_path / "a.png")


def test_ordinary_files_match_other_decoders(test_data):
    with (test_data / "formats/expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 200
    for row in rows:
        pixels = np.atleast_3d(read_image(test_data / "formats" / row["file"]))
        colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1] / full_scale(pixels.dtype)
        height, width = int(row["height"]), int(row["width"])
        assert pixels.shape[:2] == (height, width), row
        means = colours.mean(), colours[: -(-height // 2), : -(-width // 2)].mean()
        expected = float(row["mean"]), float(row["top_left_mean"])
        assert means == pytest.approx(expected, abs=0.003), row


@pytest.mark.parametrize("suffix", ["pgm", "ppm", "bmp", "webp", "jp2", "tga", "tif", "png", "gif"])
def test_a_picture_gives_the_same_patches_however_it_was_saved(tmp_path, suffix):
    pixels = noise(40, 56) if suffix in ("pgm", "gif") else noise(40, 56, 3)
    Image.fromarray(pixels).save(tmp_path / f"a.{suffix}", lossless=True)
    found, expected = (sample_patches(image, 4, 500) for image in (tmp_path, pixels))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("suffix", ["webp", "jp2", "tif"])
def test_colours_do_not_change_under_alpha(tmp_path, suffix):
    Image.fromarray(noise(9, 14, 4)).save(tmp_path / f"a.{suffix}", lossless=True, exact=True)
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), noise(9, 14, 4))


@pytest.mark.parametrize("channels", [1, 3])
def test_exr_keeps_values_above_one(tmp_path, channels):
    pixels = noise(9, 14, channels).astype(np.float32) / 4
    assert OpenImageIO.ImageBuf(pixels).write(str(tmp_path / "a.exr"))
    np.testing.assert_array_equal(read_image(tmp_path / "a.exr"), pixels.squeeze())


def fits_unit(array, first=True, **keywords):
    cards = {
        **({"SIMPLE": "T"} if first else {"XTENSION": "'IMAGE   '".ljust(20)}),
        "BITPIX": 8 * array.itemsize * (-1 if array.dtype.kind == "f" else 1),
        "NAXIS": array.ndim,
        **{f"NAXIS{axis}": length for axis, length in enumerate(array.shape[::-1], 1)},
        **keywords,
    }
    header = "".join(f"{key:<8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    data = array.astype(array.dtype.newbyteorder(">")).tobytes() if array.ndim else b""
    return header.ljust(2880).encode() + data + bytes(-len(data) % 2880)


STORED = np.array([[-32768, -1, 0], [5, 100, 32767]], np.int16)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (fits_unit(STORED, BZERO=32768), (STORED.astype(int) + 32768).astype(np.uint16)),
        (fits_unit(STORED, BZERO="3.2768E4", BSCALE=1.0), STORED.view(np.uint16) ^ 32768),
        (fits_unit(STORED, BZERO=10, BSCALE=0.5), (STORED / 2 + 10).astype("f4")),
        (fits_unit(STORED, BLANK=-1), np.where(STORED == -1, np.nan, STORED).astype("f4")),
        (fits_unit(np.int16(0)) + fits_unit(STORED.astype("f4"), False), STORED.astype("f4")),
    ],
    ids=["unsigned", "unsigned by a float", "scaled", "blank", "in an extension"],
)
def test_fits_gives_physical_values_with_its_first_row_at_the_bottom(tmp_path, content, values):
    (tmp_path / "a.fits").write_bytes(content)
    np.testing.assert_array_equal(read_image(tmp_path / "a.fits"), values[::-1], strict=True)


@pytest.mark.parametrize(
    "marks", [{"photometric": "cfa"}, {"extratags": [(50706, "B", 4, (1, 4, 0, 0))]}]
)
def test_camera_raw_is_refused_under_another_suffix(tmp_path, marks):
    tifffile.imwrite(tmp_path / "a.tif", noise(20, 20), **marks)
    with pytest.raises(InputError, match="camera RAW"):
        read_image(tmp_path / "a.tif")
