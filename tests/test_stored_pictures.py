"""JPEG, Netpbm, WebP, JPEG 2000, JPEG XL, GIF, BMP and TGA files, as stored."""

import io
import json
import struct
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import OpenImageIO
import pytest
from PIL import Image, ImageOps, ImageSequence
from test_stored_png import BACK, PROFILE, SOURCE, XMP, camera_exif, noise

from patchica.common.errors import DamagedFileError, InputError
from patchica.images.formats.pictures import (
    bmp,
    gif,
    jpeg,
    jpeg2000,
    jpegxl,
    netpbm,
    png,
    tga,
    webp,
)
from patchica.images.formats.pictures.boxes import joined_boxes, split_boxes
from patchica.images.formats.stored import Metadata, Resolution, StoredImage

FORMATS = {
    ".png": png,
    **dict.fromkeys([".pbm", ".pgm", ".ppm", ".pam"], netpbm),
    ".webp": webp,
    **dict.fromkeys([".jp2", ".j2k"], jpeg2000),
    ".jxl": jpegxl,
    ".gif": gif,
    ".bmp": bmp,
    ".tga": tga,
}
ADOBE_RGB = bytes(imagecodecs.cms_profile("adobergb"))


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def writer(suffix):
    return jpeg2000.write_codestream if suffix == ".j2k" else FORMATS[suffix].write


def round_trip(module, suffix, not_kept=(), source=SOURCE, strip=False):
    (image,) = module.read(source, strip)
    metadata = image.metadata
    assert (metadata.suffix, image.not_kept) == (suffix, not_kept)
    assert json.loads(json.dumps(metadata.native)) == metadata.native
    assert writer(suffix)(BACK, [image]) == []
    (again,) = FORMATS[suffix].read(BACK)
    assert again.metadata == metadata
    np.testing.assert_array_equal(again.array(), image.array(), strict=True)
    return image


def picture(mode):
    if mode == "P":
        return Image.fromarray(noise(9, 13, 3)).quantize(16)
    return Image.fromarray(noise(9, 13, 4)).convert(mode)


def shown(path):
    """Pillow's frames, with nothing under clear pixels, and their delays."""
    frames = []
    with Image.open(path) as file:
        still = not getattr(file, "is_animated", False)
        for frame in [ImageOps.exif_transpose(file)] if still else ImageSequence.Iterator(file):
            pixels = np.array(frame.convert("RGBA"))
            pixels[pixels[..., 3] == 0] = 0
            frames.append((pixels.tolist(), frame.info.get("duration") or 0))
    return frames


def samples(image):
    """GIF holds RGB only through a palette."""
    if not image.metadata.palette:
        return image.array()
    colors = (np.array(image.metadata.palette) // 257).astype(np.uint8)
    grey = (colors == np.arange(len(colors))[:, None]).all()
    return image.array() if grey else colors[image.array()]


def info(path):
    with Image.open(path) as file:
        file.load()
        return file.info


def moving(channels):
    frames = np.stack([noise(9, 13, channels, top=3) * 120] * 3)
    for index, frame in enumerate(frames):
        frame[index : index + 3, 2:6] = 20 * index + 1
    if channels == 4:
        frames[..., 3] = 255 * (frames[..., 3] > 50)
    return frames


@pytest.mark.parametrize(
    ("name", "suffix", "modes", "options"),
    [
        ("PPM", ".pbm", "1", {}),
        ("PPM", ".pgm", "L", {}),
        ("PPM", ".ppm", "RGB", {}),
        ("WEBP", ".webp", "RGB RGBA", {"lossless": True, "exact": True}),
        ("JPEG2000", ".jp2", "L LA RGB RGBA CMYK", {}),
        ("JPEG2000", ".j2k", "L RGB", {"no_jp2": True}),
        ("GIF", ".gif", "P", {}),
        ("GIF", ".gif", "P", {"transparency": 3, "comment": "note", "duration": 50}),
        ("BMP", ".bmp", "1 L P RGB", {"dpi": (300, 600)}),
        ("TGA", ".tga", "1 L LA P RGB RGBA", {"id_section": b"name"}),
    ],
)
def test_lossless_files_come_back_in_their_format(name, suffix, modes, options):
    for mode in modes.split():
        picture(mode).save(SOURCE, name, **options)
        image = round_trip(FORMATS[suffix], suffix)
        np.testing.assert_array_equal(image.array(), picture(mode), strict=True)
        assert shown(BACK) == shown(SOURCE)
        for key in ("dpi", "comment", "transparency", "id_section"):
            assert key not in options or info(BACK)[key] == info(SOURCE)[key]
        assert options or not image.metadata.native


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16, np.int16])
@pytest.mark.parametrize("shape", [(1, 1), (3, 4), (9, 1, 2), (1, 9, 3), (3, 4, 4), (3, 4, 5)])
def test_a_plain_array_is_held_exactly_or_refused(suffix, dtype, shape):
    pixels = noise(*shape, top=2 if dtype is bool else 30_000, dtype=dtype)
    try:
        lost = writer(suffix)(BACK, [StoredImage.of(pixels, "hwc"[: len(shape)])])
    except InputError as error:
        lost = str(error)
    if lost:
        assert "Write it as ." in lost
    else:
        (image,) = FORMATS[suffix].read(BACK)
        np.testing.assert_array_equal(samples(image), pixels, strict=True)
        assert (image.metadata.native, image.metadata.icc_profile) == ({}, None)


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_tag_is_held_or_named(suffix):
    tags = {
        "resolution": Resolution(300, 600, "inch"),
        "icc_profile": ADOBE_RGB,
        "exif": camera_exif(1)[6:],
        "xmp": b"<x:xmpmeta/>",
        "maximum": 127,
        "no_data": 3,
    }
    for field, value in tags.items():
        image = StoredImage.of(noise(3, 4, 3, top=100), "hwc", Metadata(**{field: value}))
        lost = writer(suffix)(BACK, [image])
        (again,) = FORMATS[suffix].read(BACK)
        np.testing.assert_array_equal(samples(again), image.array())
        assert len(lost) == (getattr(again.metadata, field) != value), field


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("value", [7.5, "Ā", [[1]], [["é", None]], {"delays": 1}, [None]])
def test_malformed_metadata_is_a_mistake_or_harmless(suffix, value):
    keys = "animation background boxes color_encoding color_space comments extensions name notes"
    for key in [*keys.split(), "riff_chunks"]:
        image = StoredImage.of(noise(3, 4, 3), "hwc", Metadata(suffix, native={key: value}))
        try:
            writer(suffix)(BACK, [image])
        except InputError:
            continue
        np.testing.assert_array_equal(samples(FORMATS[suffix].read(BACK)[0]), image.array())


@pytest.mark.parametrize("suffix", [*FORMATS, ".jpg"])
def test_a_file_that_is_cut_short_is_damaged(suffix):
    pixels = noise(9, 13, 3, top=5) * 50
    if suffix == ".jpg":
        Image.fromarray(pixels).save(BACK, "JPEG")
    else:
        writer(suffix)(BACK, [StoredImage.of(pixels, "hwc")])
    data = BACK.read_bytes()
    for length in range(0, len(data) - (26 if suffix == ".tga" else 2), 7):
        SOURCE.write_bytes(data[:length])
        with pytest.raises(DamagedFileError, match="source"):
            FORMATS.get(suffix, jpeg).read(SOURCE)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_full_disk(suffix):
    with pytest.raises(OSError, match="space"):
        writer(suffix)(Path("/dev/full"), [StoredImage.of(noise(3, 4, 3), "hwc")])


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_jpeg_comes_back_as_png(mode, options):
    tags = {"icc_profile": PROFILE * 200, "exif": camera_exif(), "xmp": XMP, "comment": "note"}
    picture(mode).save(SOURCE, "JPEG", dpi=(300, 600), **tags, **options)
    metadata = round_trip(jpeg, ".png").metadata
    assert (metadata.exif, metadata.resolution) == (
        camera_exif(1)[6:],
        Resolution(600, 300, "inch"),
    )
    assert (info(BACK)["icc_profile"], info(BACK)["Comment"]) == (PROFILE * 200, "note")
    assert shown(BACK) == shown(SOURCE)
    stripped = round_trip(jpeg, ".png", strip=True).metadata
    assert stripped == replace(metadata, exif=None, xmp=None, native={})


def test_real_jpeg_files(test_data):
    for path in (test_data / "formats/exif").glob("*.jpg"):
        with Image.open(path) as file:
            assert np.array_equal(jpeg.read(path)[0].array(), ImageOps.exif_transpose(file))


@pytest.mark.parametrize(("bits", "lossless"), [(12, False), (12, True), (16, True)])
def test_deep_jpeg(bits, lossless):
    pixels = noise(9, 13, top=2**bits, dtype=np.uint16)
    data = imagecodecs.jpeg8_encode(pixels, bitspersample=bits, lossless=lossless)
    SOURCE.write_bytes(data)
    (image,) = jpeg.read(SOURCE)
    assert image.metadata.maximum == (4095 if bits == 12 else None)
    expected = pixels if lossless else imagecodecs.jpeg8_decode(data)
    np.testing.assert_array_equal(image.array(), expected, strict=True)


def test_jpeg_oddities():
    picture("CMYK").save(SOURCE, "JPEG", comment="note")
    (image,) = jpeg.read(SOURCE)
    assert (image.metadata, image.not_kept) == (Metadata(".tif", "cmyk"), ("the JPEG comments",))
    with Image.open(SOURCE) as file:
        np.testing.assert_array_equal(image.array(), file)

    picture("RGB").save(SOURCE, "JPEG")
    data, expected = bytearray(SOURCE.read_bytes()), shown(SOURCE)
    data[data.index(b"\xff\xda") + 12] = 0  # as some phones write the scan's header
    SOURCE.write_bytes(data[:2] + b"\xff\xed\0\x0bPhotoshop" + data[2:] + b"video")
    round_trip(jpeg, ".png", ("the IPTC and Photoshop data", "5 bytes after the picture"))
    assert shown(BACK) == expected
    SOURCE.write_bytes(data[:-40] + data[-2:])
    with pytest.raises(DamagedFileError, match="pixels is missing"):
        jpeg.read(SOURCE)


def test_mpo():
    left, right = (Image.fromarray(frame) for frame in noise(2, 9, 13, 3))
    left.save(SOURCE, "MPO", append_images=[right, right.resize((4, 3))])
    (image,) = jpeg.read(SOURCE)
    assert (image.metadata.suffix, image.axes) == (".tif", "khwc")
    assert image.not_kept == ("a further picture of 4×3 pixels",)
    with Image.open(SOURCE) as file:
        file.seek(1)
        np.testing.assert_array_equal(image.array()[1], file)


@pytest.mark.parametrize(
    ("data", "expected", "maximum"),
    [
        (b"P5 #a\n2 1 # b\n4095\n\x0f\xff\0\x0a", np.array([[4095, 10]], np.uint16), 4095),
        (b"P5 2 1 255\n#\n", np.array([[35, 10]], np.uint8), None),
        (b"P2\n2 1\n100\n7 #c\n 100\n", np.array([[7, 100]], np.uint8), 100),
        (b"P1 3 1 01 0", np.array([[True, False, True]]), None),
        (b"P3 1 1 65535 1 2 300", np.array([[[1, 2, 300]]], np.uint16), None),
        (b"P5 1 1 9\n\1P5\n#2\n1 1 9\n\2\n", np.array([[[1]], [[2]]], np.uint8), 9),
    ],
)
def test_netpbm_values_are_not_scaled(data, expected, maximum):
    SOURCE.write_bytes(data)
    image = round_trip(netpbm, {b"1": ".pbm", b"3": ".ppm"}.get(data[1:2], ".pgm"))
    np.testing.assert_array_equal(image.array(), expected, strict=True)
    assert image.metadata.maximum == maximum
    assert BACK.read_bytes().count(b"#") == data.count(b"#")


def test_netpbm_of_several_sizes_and_of_floats():
    data = b"P5\n1 1\n255\n\1P6\n2 1\n255\nabcdef"
    SOURCE.write_bytes(data)
    assert (netpbm.write(BACK, netpbm.read(SOURCE)), BACK.read_bytes()) == ([], data)
    picture("F").save(SOURCE, "PPM")
    np.testing.assert_array_equal(netpbm.read(SOURCE)[0].array(), picture("F"), strict=True)


@pytest.mark.parametrize("lossless", [True, False])
@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("count", [1, 3])
def test_webp(lossless, channels, count):
    first, *others = map(Image.fromarray, moving(channels)[:count])
    tags = {"icc_profile": PROFILE, "exif": camera_exif(1), "xmp": b"<x/>", "loop": 2}
    first.save(
        SOURCE, "WEBP", append_images=others, duration=[10, 25, 30], lossless=lossless, **tags
    )
    image = round_trip(webp, ".webp" if lossless else ".png")
    assert (image.page_count, shown(BACK)) == (count, shown(SOURCE))
    assert all(info(BACK)[key] == tags[key] for key in ("icc_profile", "xmp"))


def test_webp_keeps_an_opaque_alpha_channel():
    pixels = np.full((3, 4, 4), 255, np.uint8)
    webp.write(SOURCE, [StoredImage.of(pixels, "hwc")])
    np.testing.assert_array_equal(round_trip(webp, ".webp").array(), pixels)


@pytest.mark.parametrize("container", ["jp2", "j2k"])
@pytest.mark.parametrize(
    ("dtype", "bits", "channels", "maximum"),
    [("u2", 12, 1, 4095), ("i2", 12, 1, 2047), ("i2", 16, 3, None), ("u1", 4, 5, 15)],
)
def test_jpeg2000_keeps_sign_and_depth(container, dtype, bits, channels, maximum):
    pixels = noise(9, 13, channels, top=2**bits, dtype=int).squeeze()
    pixels = (pixels - 2 ** (bits - 1) if dtype == "i2" else pixels).astype(dtype)
    options = {"codecformat": container, "bitspersample": bits}
    SOURCE.write_bytes(imagecodecs.jpeg2k_encode(pixels, level=0, **options))
    assert round_trip(jpeg2000, f".{container}").metadata.maximum == maximum
    np.testing.assert_array_equal(imagecodecs.jpeg2k_decode(BACK.read_bytes()), pixels, strict=True)
    SOURCE.write_bytes(imagecodecs.jpeg2k_encode(pixels, level=40, reversible=False, **options))
    assert jpeg2000.read(SOURCE)[0].metadata.suffix == (".png" if dtype == "u2" else ".tif")


def test_jpeg2000_tags():
    picture("RGB").save(SOURCE, "JPEG2000", comment="note")
    boxes = dict(split_boxes(SOURCE.read_bytes()))
    resolution = joined_boxes([(b"resc", struct.pack(">HHHHbb", 300, 254, 30769, 7, 4, 2))])
    header = dict(split_boxes(boxes[b"jp2h"])) | {
        b"colr": b"\2\0\0" + ADOBE_RGB,
        b"res ": resolution,
    }
    boxes |= {b"jp2h": joined_boxes(header.items()), b"uuid": b"a map's projection"}
    SOURCE.write_bytes(joined_boxes(boxes.items()))
    image = round_trip(jpeg2000, ".jp2")
    np.testing.assert_array_equal(image.array(), picture("RGB"))
    assert (image.metadata.icc_profile, image.metadata.native["comments"]) == (
        ADOBE_RGB,
        ["\0\1note"],
    )
    assert info(BACK)["dpi"] == pytest.approx(info(SOURCE)["dpi"], rel=1e-9)
    assert boxes[b"uuid"] in BACK.read_bytes()
    assert round_trip(jpeg2000, ".jp2", strip=True).metadata.native == {}


@pytest.mark.parametrize("suffix", [".jp2", ".gif", ".bmp", ".tga"])
@pytest.mark.parametrize("count", [2, 16, 256])
def test_a_palette_from_another_format(suffix, count):
    indices, colors = noise(9, 13, top=count), noise(count, 3)
    metadata = Metadata(suffix, "palette", palette=(colors.astype(int) * 257).tolist())
    assert writer(suffix)(SOURCE, [StoredImage.of(indices, "hw", metadata)]) == []
    image = round_trip(FORMATS[suffix], suffix)
    assert (image.metadata, image.array().tolist()) == (metadata, indices.tolist())
    if suffix == ".jp2":
        np.testing.assert_array_equal(imagecodecs.jpeg2k_decode(BACK.read_bytes()), colors[indices])
    else:
        np.testing.assert_array_equal(np.array(shown(BACK)[0][0])[..., :3], colors[indices])


def jxl_profile(path):
    Path("peer.jxl").write_bytes(path.read_bytes().ljust(128, b"\0"))
    return bytes(OpenImageIO.ImageBuf("peer.jxl").spec().getattribute("ICCProfile"))


@pytest.mark.parametrize("bits", [4, 8, 12, 16])
@pytest.mark.parametrize("shape", [(9, 13), (16, 24, 2), (9, 13, 3), (8, 8, 4), (3, 9, 13, 3)])
def test_jpegxl_keeps_depth_and_colour(bits, shape):
    pixels = noise(*shape, top=2**bits, dtype=np.uint8 if bits <= 8 else np.uint16)
    SOURCE.write_bytes(
        imagecodecs.jpegxl_encode(pixels, lossless=True, bitspersample=bits, effort=1)
    )
    image = round_trip(jpegxl, ".jxl", ("the frames' timing",) if len(shape) == 4 else ())
    assert image.metadata.maximum == (2**bits - 1 if bits % 8 else None)
    np.testing.assert_array_equal(image.array(), pixels, strict=True)
    assert jxl_profile(BACK) == jxl_profile(SOURCE)


@pytest.mark.parametrize("color", ["profile", "P3"])
def test_jpegxl_keeps_a_wide_gamut(color):
    spec = OpenImageIO.ImageSpec(13, 9, 3, "uint8")
    spec["compression"] = "jpegxl:100"
    if color == "profile":
        spec.attribute("ICCProfile", f"uint8[{len(ADOBE_RGB)}]", np.frombuffer(ADOBE_RGB, np.uint8))
    else:
        spec.attribute("CICP", "int[4]", (12, 13, 0, 1))
    file, source = OpenImageIO.ImageOutput.create("jxl"), Path("source.jxl")
    assert all([file.open(str(source), spec), file.write_image(noise(9, 13, 3)), file.close()])
    image = round_trip(jpegxl, ".png" if color == "profile" else ".jxl", source=source)
    assert image.metadata.icc_profile == jxl_profile(source)
    np.testing.assert_array_equal(image.array(), noise(9, 13, 3))


def test_lossy_and_float_jpegxl():
    SOURCE.write_bytes(imagecodecs.jpegxl_encode(noise(9, 13, 3), distance=1, lossless=False))
    assert round_trip(jpegxl, ".png").metadata == Metadata(".png")
    file = io.BytesIO()
    picture("RGB").save(file, "JPEG", exif=camera_exif())
    SOURCE.write_bytes(imagecodecs.jpegxl_encode_jpeg(file.getvalue()))
    image = round_trip(jpegxl, ".png", ("the data that rebuilds the original JPEG file",))
    assert (image.shape, image.metadata.exif) == ((13, 9, 3), camera_exif(1)[6:])
    SOURCE.write_bytes(imagecodecs.jpegxl_encode(np.ones((9, 13), np.float32), lossless=True))
    assert jpegxl.read(SOURCE)[0].dtype == np.float32
    planes = imagecodecs.jpegxl_encode(noise(5, 9, 13), planar=True, photometric="gray")
    SOURCE.write_bytes(planes)
    with pytest.raises(InputError, match="channels besides"):
        jpegxl.read(SOURCE)


@pytest.mark.parametrize("kind", ["indices", "RGB", "RGBA"])
@pytest.mark.parametrize("disposal", [0, 1, 2, 3])
def test_animated_gif(kind, disposal):
    first, *others = pictures = [
        Image.fromarray(frame) for frame in moving(4 if kind == "RGBA" else 3)
    ]
    options = {"duration": [10, 20, 30], "disposal": disposal, "loop": 2}
    if kind == "indices":
        first, *others = (one.getchannel(0).convert("P") for one in pictures)
        options["palette"] = first.getpalette()
    first.save(SOURCE, "GIF", append_images=others, **options)
    image = round_trip(gif, ".gif")
    assert (image.page_count, image.metadata.palette is not None) == (3, kind == "indices")
    assert (shown(BACK), info(BACK)["loop"]) == (shown(SOURCE), 2)
    for module in (png, webp) if kind != "indices" else (png,):
        assert module.write(BACK, [image]) == []
        assert (shown(BACK), info(BACK)["loop"]) == (shown(SOURCE), 3)


def test_a_gif_with_too_many_colours_comes_back_as_png():
    frames = np.stack([np.tile(noise(16, 16, 3), (2, 2, 1))] * 2)
    frames[1, :8] = 255 - frames[1, :8]
    frames[1, 16:24] = frames[0, 16:24]
    first, second = (Image.fromarray(frame).quantize(256) for frame in frames)
    patch = io.BytesIO()
    second.crop((0, 0, 16, 8)).save(patch, "GIF", include_color_table=True, optimize=False)
    first.save(SOURCE, "GIF")
    SOURCE.write_bytes(SOURCE.read_bytes()[:-1] + patch.getvalue()[13 + 768 :])
    round_trip(gif, ".png")
    assert shown(BACK) == shown(SOURCE)


@pytest.mark.parametrize("fourth", [0, 255, None])
def test_the_fourth_byte_of_a_plain_bmp_is_not_alpha(fourth):
    pixels = noise(9, 13, 4)
    if fourth is not None:
        pixels[..., 3] = fourth
    rows = pixels[::-1, :, [2, 1, 0, 3]].tobytes()
    # By hand, since newer versions of Pillow write a header that declares alpha.
    header = struct.pack("<2sI4xI IiiHH24x", b"BM", 54 + len(rows), 54, 40, 13, 9, 1, 32)
    SOURCE.write_bytes(header + rows)
    lost = ("the fourth byte of each pixel, which the file calls unused",)
    image = round_trip(bmp, ".bmp", lost if fourth is None else ())
    np.testing.assert_array_equal(image.array(), pixels[..., :3])


def test_bmp_with_alpha():
    SOURCE.write_bytes(imagecodecs.bmp_encode(noise(9, 13, 4)))
    round_trip(bmp, ".bmp")
    np.testing.assert_array_equal(imagecodecs.bmp_decode(BACK.read_bytes()), noise(9, 13, 4))


@pytest.mark.parametrize("suffix", [".tga", ".jp2"])
@pytest.mark.parametrize(("color", "channels"), [("rgb", 4), ("grey", 2)])
def test_premultiplied_alpha(suffix, color, channels):
    metadata = Metadata(suffix, color, "premultiplied")
    writer(suffix)(SOURCE, [StoredImage.of(noise(9, 13, channels), "hwc", metadata)])
    assert round_trip(FORMATS[suffix], suffix).metadata == metadata


def test_tga_keeps_its_extension_area():
    spec = OpenImageIO.ImageSpec(13, 9, 3, "uint8")
    spec["Artist"], spec["oiio:ColorSpace"] = "Someone", "g22_rec709"
    file, source = OpenImageIO.ImageOutput.create("tga"), Path("source.tga")
    assert all([file.open(str(source), spec), file.write_image(noise(9, 13, 3)), file.close()])
    round_trip(tga, ".tga", source=source)
    assert OpenImageIO.ImageBuf(str(BACK.rename("back.tga"))).spec()["Artist"] == "Someone"
