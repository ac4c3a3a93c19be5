"""Every way to write the other formats gives their pictures back, or a refusal by name."""

import struct
from itertools import product

import imagecodecs
import numpy as np
import OpenImageIO
import pytest
import simplejpeg
import tifffile
from image_files import (
    SIDES,
    assert_cuts_are_noticed,
    assert_pictures,
    assert_refused,
    at_full_scale,
    noise,
    pictures,
    smooth,
)
from PIL import Image, ImageOps
from threadpoolctl import threadpool_limits

from patchica import DataWarning, read_image, sample_patches, sample_photographs
from patchica.common.errors import DamagedFileError
from patchica.images.formats.pictures import gif_blocks, png_pixels

EXACT = {
    "png": (imagecodecs.png_encode, {}),
    "jp2": (imagecodecs.jpeg2k_encode, {"level": 0, "codecformat": "jp2", "planar": False}),
    "j2k": (imagecodecs.jpeg2k_encode, {"level": 0, "codecformat": "j2k", "planar": False}),
    "jxl": (imagecodecs.jpegxl_encode, {"lossless": True, "effort": 1}),
    "webp": (imagecodecs.webp_encode, {"lossless": True}),
    "jpg": (imagecodecs.jpeg8_encode, {"lossless": True}),
}


def encoded(folder, suffix, pixels, **more):
    encode, options = EXACT[suffix]
    (path := folder / f"a.{suffix}").write_bytes(encode(pixels, **options, **more))
    return path


@pytest.mark.parametrize(
    ("suffix", "dtypes", "channels"),
    [
        ("png", "u1 u2", [1, 2, 3, 4]),
        ("jp2", "u1 i1 u2 i2", [1, 2, 3, 4]),
        ("j2k", "u1 i1 u2 i2", [1, 2, 3, 4]),
        ("jxl", "u1 u2 f2 f4", [1, 2, 3, 4]),
        ("webp", "u1", [3]),
        ("jpg", "u1", [1, 3]),
    ],
)
def test_dtypes_and_channels(tmp_path, suffix, dtypes, channels):
    for dtype, count in product(dtypes.split(), channels):
        pixels = noise(*SIDES, count, dtype=dtype).squeeze()
        assert_pictures(encoded(tmp_path, suffix, pixels), [pixels])
    assert_cuts_are_noticed(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(
    ("suffix", "dtype", "bits"),
    [
        *product(["jp2", "jxl", "jpg"], ["u2"], [10, 12, 16]),
        ("jp2", "i2", 12),
        ("jp2", "u4", 20),
        ("jxl", "u1", 4),
    ],
)
def test_fewer_bits_than_the_dtype_reach_full_scale(tmp_path, suffix, dtype, bits):
    stored = noise(*SIDES, dtype=dtype) >> (8 * np.dtype(dtype).itemsize - bits)
    path = encoded(tmp_path, suffix, stored, bitspersample=bits)
    assert_pictures(path, [at_full_scale(stored, bits)])


def test_the_bands_of_a_jpeg_2000_are_images(tmp_path):
    stored = noise(*SIDES, 6, dtype="u2")
    assert_pictures(encoded(tmp_path, "jp2", stored), list(np.moveaxis(stored, 2, 0)))


@pytest.mark.parametrize(
    ("suffix", "modes", "options"),
    [
        ("png", "1 L LA P RGB RGBA", {}),
        ("bmp", "1 L P RGB", {}),
        ("tga", "L LA P RGB RGBA", {}),
        ("tga", "L P RGBA", {"rle": True, "orientation": 1}),
        ("pnm", "1 L RGB", {}),
        ("gif", "1 L P", {"interlace": True}),
        ("webp", "RGB RGBA", {"quality": 60}),
        ("jpg", "L RGB CMYK", {}),
        ("jpg", "L RGB", {"progressive": True, "restart_marker_blocks": 1}),
        ("jpg", "RGB", {"keep_rgb": True, "restart_marker_rows": 1}),
        ("sgi", "L RGB RGBA", {}),
    ],
)
def test_pillow_s_modes_look_as_in_pillow(tmp_path, suffix, modes, options):
    path = tmp_path / f"a.{suffix}"
    for mode in modes.split():
        Image.fromarray(noise(*SIDES, 4 if "A" in mode else 3)).convert(mode).save(path, **options)
        with Image.open(path) as image:
            expected = np.array(image.convert("RGBA"), int)
        found = read_image(path)
        assert found.dtype == np.uint8
        shown = np.array(Image.fromarray(found).convert("RGBA"))
        np.testing.assert_allclose(shown, expected, atol=mode == "CMYK")
    if suffix != "sgi":
        assert_cuts_are_noticed(path)


@pytest.mark.parametrize(("mode", "key"), [("1", 0), ("L", 7), ("P", 7), ("RGB", (7, 7, 7))])
def test_a_png_s_transparent_colour_becomes_alpha(tmp_path, mode, key):
    grey = noise(*SIDES) % 9
    image = Image.fromarray(grey != 7 if mode == "1" else grey).convert(mode)
    image.save(tmp_path / "a.png", transparency=key)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png")[..., -1], 255 * (grey != 7))


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_exif_orientation_outside_jpeg(tmp_path, suffix):
    image, exif = Image.fromarray(noise(*SIDES, 3)), Image.Exif()
    exif[0x0112] = 6
    image.save(path := tmp_path / f"a.{suffix}", exif=exif, lossless=True)
    with Image.open(path) as saved:
        assert_pictures(path, [np.array(ImageOps.exif_transpose(saved))])


def test_metadata_that_only_the_codec_needs_is_not_looked_at(tmp_path):
    data = imagecodecs.png_encode(noise(*SIDES))
    broken = png_pixels.joined([(b"iCCP", b"name\0\0not deflated"), (b"pHYs", b"short")])
    (tmp_path / "a.png").write_bytes(data[:33] + broken + data[33:])
    assert_pictures(tmp_path / "a.png", [noise(*SIDES)])


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "mpo"])
def test_every_frame_counts(tmp_path, suffix):
    frames = [smooth() // 64 * 64 for _ in range(4)]
    for index, frame in enumerate(frames):
        frame[4 * index : 4 * index + 3, 5:9] = 255
    first, *others = map(Image.fromarray, frames)
    previews = [first.reduce(2)] if suffix == "mpo" else []
    path = tmp_path / f"a.{suffix}"
    first.save(path, save_all=True, append_images=others + previews, lossless=True)
    found = np.array([frame[..., :3] for frame in pictures(path)], int)
    errors = np.abs(found[:, None] - frames).mean((2, 3, 4))
    assert errors.argmin(1).tolist() == [0, 1, 2, 3]
    assert errors.diagonal().max() <= (9 if suffix == "mpo" else 0)
    assert_cuts_are_noticed(path)


def test_every_frame_of_a_jpeg_xl_counts(tmp_path):
    frames = noise(5, *SIDES, 3)
    assert_pictures(path := encoded(tmp_path, "jxl", frames), frames)
    assert_cuts_are_noticed(path)


def test_an_animation_is_not_decoded_anew_for_each_frame(tmp_path, monkeypatch):
    first, *others = map(Image.fromarray, noise(20, *SIDES))
    first.save(tmp_path / "a.gif", save_all=True, append_images=others)
    calls, decode = [], gif_blocks.GifFrame.indices
    monkeypatch.setattr(gif_blocks.GifFrame, "indices", lambda f: (calls.append(f), decode(f))[1])
    read_image(tmp_path / "a.gif")
    assert len(calls) == 1
    with threadpool_limits(1):
        sample_patches(tmp_path / "a.gif", 4, 200)
    assert len(calls) == 1 + 20


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
@pytest.mark.parametrize("side", [96, 513])
def test_a_jpeg_that_lacks_a_part_is_damaged(tmp_path, options, side):
    Image.fromarray(noise(side, side, 3)).save(path := tmp_path / "a.jpg", **options)
    data = path.read_bytes()
    scan = data.rindex(b"\xff\xda")
    third = (len(data) - scan) // 3
    for broken in (data[: scan + third] + data[-2:], data[: scan + third] + data[-third:]):
        path.write_bytes(broken)
        with pytest.raises(DamagedFileError, match="a part of its pixels is missing"):
            read_image(path)


def with_slip(data, slip):
    """As careless writers save it."""
    scan, last_scan = data.index(b"\xff\xda"), data.rindex(b"\xff\xda")
    adobe = b"\xff\xee\0\x0eAdobe\0d\0\0\0\0\7"
    start, stop, inserted = {
        "none": (0, 0, b""),
        "Se = 0": (scan + 12, scan + 13, b"\0"),
        "JFIF 3": (11, 12, b"\3"),
        "Adobe transform 7": (2, 20, adobe),
        "a broken profile": (20, 20, b"\xff\xe2\0\x12ICC_PROFILE\0\3\2ab"),
        "text between headers": (scan, scan, b"some text that is no segment"),
        "zeros before a scan": (last_scan, last_scan, bytes(99)),
        "zeros at the end": (-2, -2, bytes(99) + b"\xff" * 3),
        "a word at the end": (-2, -2, b"any word"),
        "an old buffer at the end": (-2, -2, bytes(range(200))),
    }[slip]
    return data[:start] + inserted + data[stop:]


SLIPS = ["none", "JFIF 3", "Adobe transform 7", "a broken profile", "text between headers"]
SLIPS += ["zeros before a scan", "zeros at the end", "a word at the end"]


@pytest.mark.parametrize(
    ("options", "slips"),
    [
        ({}, [*SLIPS, "Se = 0", "an old buffer at the end"]),
        ({"restart_marker_rows": 1}, [*SLIPS, "Se = 0", "an old buffer at the end"]),
        ({"progressive": True}, SLIPS),
    ],
)
def test_slips_in_a_jpeg_are_harmless_and_hide_no_damage(tmp_path, options, slips):
    Image.fromarray(noise(96, 96, 3)).save(path := tmp_path / "a.jpg", **options)
    data = path.read_bytes()
    scan = data.index(b"\xff\xda")
    for slip in slips:
        path.write_bytes(with_slip(data, slip) + b"a film that follows")
        assert_pictures(path, [imagecodecs.jpeg8_decode(data)])
        path.write_bytes(with_slip(data[: scan + 30] + data[scan + 4000 :], slip))
        with pytest.raises(DamagedFileError):
            read_image(path)


@pytest.mark.parametrize("options", [{"progressive": True}, {"restart_marker_rows": 1}])
def test_a_zeroed_sector_in_a_jpeg_is_mostly_noticed(tmp_path, options):
    photograph = Image.fromarray(read_image(sample_photographs()[0]))
    photograph.save(path := tmp_path / "a.jpg", quality=90, **options)
    data, noticed = path.read_bytes(), 0
    for start in np.linspace(len(data) // 4, len(data) - 600, 30, dtype=int):
        path.write_bytes(data[:start] + bytes(512) + data[start + 512 :])
        try:
            read_image(path)
        except DamagedFileError:
            noticed += 1
    assert noticed >= 20


@pytest.mark.parametrize("kind", ["12 bits", "lossless", "CMYK", "rare subsampling"])
def test_other_kinds_of_jpeg_are_checked_too(tmp_path, kind):
    deep = noise(48, 48, dtype="u2")
    if kind == "12 bits":
        data = imagecodecs.jpeg8_encode(deep >> 4, bitspersample=12)
    elif kind == "lossless":
        data = imagecodecs.jpeg8_encode(deep, lossless=True, bitspersample=16)
    elif kind == "CMYK":
        data = imagecodecs.jpeg8_encode(noise(48, 48, 4), colorspace="cmyk", outcolorspace="ycck")
    else:  # Three blocks of luma to one of chroma: a grey picture's blocks, dealt out anew
        data = imagecodecs.jpeg8_encode(noise(48, 80))
        frame, scan = data.index(b"\xff\xc0"), data.index(b"\xff\xda")
        components = bytes([3, 1, 0x31, 0, 2, 0x11, 0, 3, 0x11, 0])
        header = struct.pack(">2sHBHH", b"\xff\xc0", 17, 8, 48, 48) + components
        tables = b"\xff\xda\0\x0c" + bytes([3, 1, 0, 2, 0, 3, 0, 0, 63, 0])
        data = data[:frame] + header + data[frame + 13 : scan] + tables + data[scan + 10 :]
    (path := tmp_path / "a.jpg").write_bytes(data)
    assert read_image(path).std() > 0
    path.write_bytes(data[: len(data) * 2 // 3] + data[-2:])
    with pytest.raises(DamagedFileError, match="missing or garbled"):
        read_image(path)


def test_a_sound_jpeg_is_decoded_once(tmp_path, monkeypatch):
    Image.fromarray(smooth()).save(path := tmp_path / "a.jpg", progressive=True)
    expected, calls, decode = imagecodecs.imread(path), [], simplejpeg.decode_jpeg
    monkeypatch.setattr(imagecodecs, "jpeg8_decode", None)
    monkeypatch.setattr(
        simplejpeg, "decode_jpeg", lambda *a, **k: calls.append(a) or decode(*a, **k)
    )
    np.testing.assert_array_equal(read_image(path), expected)
    assert len(calls) == 1


def test_the_unused_byte_of_a_bmp_is_not_alpha(tmp_path):
    pixels = noise(*SIDES, 3)
    rows = np.dstack([pixels[::-1, :, ::-1], np.zeros(SIDES, "u1")]).tobytes()
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(rows), 54, 40, *SIDES[::-1], 1, 32)
    (tmp_path / "a.bmp").write_bytes(header + rows)
    assert_pictures(tmp_path / "a.bmp", [pixels])


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_netpbm_as_text_and_as_bytes(tmp_path, newline):
    stored, path = noise(*SIDES, dtype="u2") % 4096, tmp_path / "a.pgm"
    header = newline.join([b"", b"# a comment", b"%d %d" % SIDES[::-1], b"4095", b""])
    text = newline.join(b" ".join(b"%d" % value for value in row) for row in stored)
    for data in (b"P2" + header + text, b"P5" + header + stored.astype(">u2").tobytes()):
        path.write_bytes(data)
        assert_pictures(path, [at_full_scale(stored, 12)])
    path.write_bytes(2 * data)
    assert_pictures(path, 2 * [at_full_scale(stored, 12)])


def test_pfm_has_its_first_row_at_the_bottom(tmp_path):
    Image.fromarray(noise(*SIDES, dtype="f4")).save(tmp_path / "a.pfm")
    assert_pictures(tmp_path / "a.pfm", [noise(*SIDES, dtype="f4")])


def write_exr(path, *parts, tiled=False, compression="zip"):
    """Each part maps the names of its channels to their samples."""
    specs = []
    for index, channels in enumerate(parts):
        kinds = ["half" if each.dtype == "f2" else "float" for each in channels.values()]
        spec = OpenImageIO.ImageSpec(*SIDES[::-1], len(channels), kinds[0])
        spec.channelnames, spec.alpha_channel = tuple(channels), -1
        spec.channelformats = tuple(map(OpenImageIO.TypeDesc, kinds))
        spec["compression"], spec["name"] = compression, f"part {index}"
        if tiled:
            spec.tile_width = spec.tile_height = 16
        specs.append(spec)
    file = OpenImageIO.ImageOutput.create(str(path))
    assert file.open(str(path), tuple(specs))
    for index, (spec, channels) in enumerate(zip(specs, parts, strict=True)):
        assert index == 0 or file.open(str(path), spec, "AppendSubimage")
        assert file.write_image(np.dstack(list(channels.values())).astype("f4"))
    file.close()


def layer(prefix, pixels, names="RGBA"):
    return {
        prefix + name: pixels[..., index] for index, name in enumerate(names[: pixels.shape[2]])
    }


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("compression", ["none", "zip", "piz"])
def test_exr_layers_and_parts(tmp_path, tiled, compression):
    half, full = noise(*SIDES, 4, dtype="f2"), noise(*SIDES, 3, dtype="f4")
    path, depth, normals = tmp_path / "a.exr", {"Z": full[..., 0]}, layer("normal.", full, "XYZ")
    for parts, expected in [
        ([layer("", half) | depth | layer("diffuse.", full)], [half]),
        ([layer("left.", full) | layer("right.", half) | normals], [full, half]),
        ([layer("View.Albedo.", full) | layer("View.Combined.", half)], [half]),
        ([depth, layer("", full), layer("", half[..., :2], "YA")], [full, half[..., :2]]),
        ([depth], [full[..., 0]]),
    ]:
        write_exr(path, *parts, tiled=tiled, compression=compression)
        assert_pictures(path, expected)
    assert_cuts_are_noticed(path)


def test_exr_channels_that_are_left_out_get_a_note(tmp_path):
    write_exr(tmp_path / "a.exr", layer("", noise(*SIDES, 4, dtype="f4"), "RGBZ"))
    with pytest.warns(DataWarning, match="left out of a.exr"):
        sample_patches(tmp_path, 4, 10)


def test_radiance_rows_may_run_either_way(tmp_path):
    pixels, path = smooth().astype("f4"), tmp_path / "a.hdr"
    assert OpenImageIO.ImageBuf(pixels).write(str(path))
    data = path.read_bytes()
    path.write_bytes(data.replace(b"-Y", b"+Y", 1))
    assert_pictures(path, [pixels[::-1]])
    assert_cuts_are_noticed(path)
    path.write_bytes(data.replace(b"rgbe", b"xyze", 1))
    assert_refused(path, "XYZ colours")
    path.write_bytes(data)
    (tmp_path / "cube.hdr").write_text("ENVI\nsamples = 35")
    assert_pictures(tmp_path, [pixels])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tga", "a.exr", "a.fits", "a.data", "a"])
def test_the_contents_decide_and_not_the_suffix(tmp_path, name):
    stack = noise(5, *SIDES)
    tifffile.imwrite(tmp_path / name, stack)
    assert_pictures(tmp_path / name, stack)
    (tmp_path / name).write_bytes(imagecodecs.png_encode(stack[0]))
    assert_pictures(tmp_path / name, stack[:1])


def test_other_formats_under_an_image_s_suffix_are_named(tmp_path):
    (tmp_path / "a.jpg").write_bytes(imagecodecs.avif_encode(smooth()))
    assert_refused(tmp_path / "a.jpg", "HEIC or AVIF")
    (tmp_path / "a.tif").write_bytes(bytes(128) + b"DICM")
    assert_refused(tmp_path / "a.tif", "DICOM")
    (tmp_path / "a.qoi").write_bytes(imagecodecs.qoi_encode(smooth()))
    assert_refused(tmp_path / "a.qoi", "no format that patchica reads")


@pytest.mark.parametrize("suffix", ["png", "jp2", "jxl", "webp", "jpg", "gif", "bmp", "tga", "pgm"])
def test_the_limit_is_checked_before_decoding(tmp_path, suffix, monkeypatch):
    if suffix in EXACT:
        path = encoded(tmp_path, suffix, smooth())
    else:
        Image.fromarray(smooth(1)).save(path := tmp_path / f"a.{suffix}")
    monkeypatch.setattr("patchica.images.formats.refusals.MAX_PIXELS", SIDES[0] * SIDES[1] - 1)
    for name in ("png", "jpeg2k", "jpegxl", "webp", "jpeg8", "gif"):
        monkeypatch.setattr(imagecodecs, f"{name}_decode", None)
    monkeypatch.setattr(simplejpeg, "decode_jpeg", None)
    assert_refused(path, "35×21 pixels, and the limit")
