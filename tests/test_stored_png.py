"""PNG files and EXIF data, as stored."""

import io
import struct
import zlib
from dataclasses import replace
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, ImageSequence, PngImagePlugin

from patchica.common.errors import DamagedFileError, InputError
from patchica.images.formats.exif import exif_of, upright_exif
from patchica.images.formats.pictures import png, png_pixels
from patchica.images.formats.stored import Metadata, Resolution, StoredImage

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
SOURCE, BACK = Path("source"), Path("back")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(*shape, top=256, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, top, shape).astype(dtype)


def camera_exif(orientation=6):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Maker"})
    exif.get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    return exif.tobytes()


def round_trip(source=SOURCE, strip=False):
    (image,) = png.read(source, strip)
    assert png.write(BACK, [image]) == []
    (again,) = png.read(BACK)
    assert again.metadata == image.metadata
    np.testing.assert_array_equal(again.array(), image.array(), strict=True)
    return image


def tags(path):
    chunks, _ = png_pixels.split(path.read_bytes())
    return sorted(chunk for chunk in chunks if chunk[0] not in (b"IHDR", b"IDAT"))


def add_chunks(first=(), last=()):
    (header, *chunks), _ = png_pixels.split(SOURCE.read_bytes())
    chunks = [header, *first, *chunks, *last, (b"IEND", b"")]
    SOURCE.write_bytes(png_pixels.SIGNATURE + png_pixels.joined(chunks))


def shown(path):
    with Image.open(path) as file:
        return [
            (np.array(frame.convert("RGBA")).tolist(), frame.info.get("duration"))
            for frame in ImageSequence.Iterator(file)
        ]


def test_the_png_suite(test_data, caplog):
    for path in sorted((test_data / "formats/png").glob("*.png")):
        caplog.clear()
        assert (round_trip(path).not_kept, caplog.records) == ((), [])
        np.testing.assert_array_equal(
            imagecodecs.imread(path), imagecodecs.png_decode(BACK.read_bytes())
        )
        assert tags(path) == tags(BACK), path.name


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(5, 7), (1, 1), (5, 7, 2), (1, 7, 3), (5, 1, 4)])
def test_a_plain_file_has_plain_metadata(shape, dtype):
    pixels = noise(*shape, top=np.iinfo(dtype).max, dtype=dtype)
    SOURCE.write_bytes(imagecodecs.png_encode(pixels))
    image = round_trip()
    assert image.metadata == Metadata(".png")
    np.testing.assert_array_equal(image.array(), pixels, strict=True)
    assert tags(BACK) == []


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("transparency", [None, 1, b"\x80\0"])
def test_a_palette_keeps_its_indices(bits, transparency):
    indices, colors = noise(5, 7, top=2**bits), noise(2**bits, 3)
    picture = Image.fromarray(indices)
    picture.putpalette(colors.tobytes())
    picture.save(SOURCE, "PNG", transparency=transparency)
    image = round_trip()
    np.testing.assert_array_equal(image.array(), indices, strict=True)
    np.testing.assert_array_equal(np.array(image.metadata.palette)[:, :3], colors.astype(int) * 257)
    assert shown(BACK) == shown(SOURCE)


@pytest.mark.parametrize(("dtype", "top"), [(bool, 2), (np.uint8, 4), (np.uint8, 16)])
def test_low_depths_and_a_key(dtype, top):
    pixels = noise(5, 7, top=top, dtype=dtype)
    metadata = Metadata(".png", maximum=None if dtype is bool else top - 1, no_data=1)
    assert png.write(SOURCE, [StoredImage.of(pixels, "hw", metadata)]) == []
    assert round_trip().metadata == metadata
    grey, alpha = np.moveaxis(imagecodecs.png_decode(SOURCE.read_bytes()), 2, 0)
    np.testing.assert_array_equal(grey, pixels * (255 // (top - 1)))
    np.testing.assert_array_equal(alpha == 0, pixels == 1)


def test_tags_are_kept_or_stripped():
    profile = PROFILE + bytes(1_500_000)
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "ÿ", zip=True)
    text.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    Image.fromarray(noise(5, 7, 3)).save(
        SOURCE, "PNG", pnginfo=text, icc_profile=profile, exif=camera_exif(), dpi=(300, 600)
    )
    color = [(b"gAMA", (100_000).to_bytes(4)), (b"cICP", bytes([9, 16, 0, 1]))]
    others = [(b"prVt", b"\0\xff"), (b"tIME", bytes(7))]
    add_chunks(color + others[:1], others[1:])
    metadata = round_trip().metadata
    assert (metadata.icc_profile, metadata.resolution) == (profile, Resolution(600, 300, "inch"))
    assert (metadata.exif, metadata.xmp) == (camera_exif(1)[6:], XMP.replace(b"6", b"1"))
    assert set(color + others) < set(tags(BACK))
    assert round_trip(strip=True).shape == (7, 5, 3)
    assert [kind for kind, _ in tags(BACK)] == [b"cICP", b"gAMA", b"iCCP", b"pHYs"]


@pytest.mark.parametrize("orientation", range(10))
def test_the_orientation_is_applied_as_pillow_does(orientation):
    Image.fromarray(noise(5, 7)).save(SOURCE, "PNG", exif=camera_exif(orientation))
    with Image.open(SOURCE) as file:
        np.testing.assert_array_equal(round_trip().array(), ImageOps.exif_transpose(file))


@pytest.mark.parametrize(
    ("mode", "disposal", "blend"),
    [
        *product(["L", "P"], [0], [0, 1]),
        *product(["RGB", "RGBA"], [0, 1], [0, 1]),
        *product(["RGB", "RGBA"], [2], [0]),  # Pillow fails to restore what it has blended over.
    ],
)
@pytest.mark.parametrize("poster", [False, True])
def test_animations_match_pillow(mode, disposal, blend, poster):
    pixels = np.stack([noise(6, 8, 4)] * 4)
    for index, frame in enumerate(pixels):
        frame[index : index + 2, 2:5] = 40 * index
    pixels[..., 3] = 255 * (pixels[..., 3] > 60)
    pictures = [Image.fromarray(frame).convert(mode) for frame in pixels]
    if mode == "P":
        pictures = [Image.fromarray(frame[..., 0]).convert("P") for frame in pixels]
    # Pillow departs from the standard where the first frame is blended or disposed of.
    options = {"disposal": [0, *[disposal] * 3], "blend": [0, *[blend] * 3], "loop": 3}
    options["default_image"] = poster
    pictures[0].save(
        SOURCE, "PNG", append_images=pictures[1:], duration=[10, 20, 30, 40], **options
    )
    image = round_trip()
    assert (image.shape[0], image.metadata.native["animation"]["plays"]) == (4, 3)
    for (before, delay), (after, same_delay) in zip(shown(SOURCE), shown(BACK), strict=True):
        before, after = np.array(before), np.array(after)
        np.testing.assert_array_equal(after * after[..., 3:], before * before[..., 3:])
        assert delay == same_delay


def test_partly_clear_frames_blend():
    pictures = [Image.fromarray(frame) for frame in noise(2, 6, 8, 4)]
    pictures[0].save(SOURCE, "PNG", append_images=pictures[1:], blend=1)
    blended = np.array(Image.alpha_composite(*pictures))
    np.testing.assert_allclose(round_trip().array()[1], blended, atol=1)


def test_from_another_format():
    planes = noise(3, 5, 7, top=4096, dtype=np.uint16)
    resolution = Resolution(30769, 30769, "centimeter")
    metadata = Metadata(".tif", "rgb", maximum=4095, resolution=resolution, native={"chunks": 1})
    lost = png.write(BACK, [StoredImage.of(planes, "chw", metadata)])
    assert lost == ["that 4095 is white"]
    np.testing.assert_array_equal(
        imagecodecs.png_decode(BACK.read_bytes()), planes.transpose(1, 2, 0)
    )
    assert tags(BACK) == [(b"pHYs", struct.pack(">IIB", 3076900, 3076900, 1))]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
def test_inverted_grey_gives_the_same_picture(dtype):
    pixels = noise(5, 7, top=2, dtype=dtype)
    assert png.write(BACK, [StoredImage.of(pixels, "hw", Metadata(color="inverted"))])
    np.testing.assert_array_equal(png.read(BACK)[0].array(), ~pixels, strict=True)


def test_chunks_of_a_palette_that_is_gone_are_named():
    metadata = Metadata(".png", native={"chunks": [["bKGD", "\1"], ["hIST", "\0\1"]]})
    lost = png.write(BACK, [StoredImage.of(noise(5, 7, 3), "hwc", metadata)])
    assert (lost, tags(BACK)) == (["the background colour", "the palette's histogram"], [])


@pytest.mark.parametrize(
    ("pixels", "axes", "metadata"),
    [
        (noise(5, 7, dtype=np.int16), "hw", Metadata()),
        (noise(5, 7, 5), "hwc", Metadata()),
        (noise(2, 5, 7), "khw", Metadata()),
        (noise(2, 2, 5, 7), "kkhw", Metadata()),
        (noise(5, 7, 4), "hwc", Metadata(color="cmyk")),
        (noise(5, 7, 3), "hwc", Metadata(color="grey")),
        (noise(5, 7, 4), "hwc", Metadata(color="rgb", alpha="premultiplied")),
        (noise(5, 7), "hw", Metadata(maximum=15)),
    ],
)
def test_what_png_cannot_hold(pixels, axes, metadata):
    with pytest.raises(InputError, match=r"Write it as \.tif"):
        png.write(BACK, [StoredImage.of(pixels, axes, metadata)])


@pytest.mark.parametrize(
    "native",
    [
        {"chunks": 3},
        {"chunks": [["IDAT", ""]]},
        {"chunks": [["tEXt", "Ā"]]},
        {"last_chunks": [["ab", ""]]},
        {"profile_name": 3},
        {"animation": {"delays": [[1, 0]], "plays": 0}},
        {"animation": {"delays": [], "plays": 0}},
        {"animation": []},
    ],
)
def test_malformed_metadata(native):
    metadata = Metadata(".png", icc_profile=PROFILE, native=native)
    with pytest.raises(InputError, match="malformed"):
        png.write(BACK, [StoredImage.of(noise(5, 7), "hw", metadata)])


def test_size_is_checked_from_the_header():
    header = png_pixels.PngHeader(20_000, 20_000, 8, png_pixels.GREY)
    chunks = [header.chunk(), (b"IDAT", zlib.compress(bytes(99))), (b"IEND", b"")]
    SOURCE.write_bytes(png_pixels.SIGNATURE + png_pixels.joined(chunks))
    with pytest.raises(InputError, match="the limit is"):
        png.read(SOURCE)
    chunks[0] = header._replace(width=20, height=20).chunk()
    SOURCE.write_bytes(png_pixels.SIGNATURE + png_pixels.joined(chunks))
    with pytest.raises(DamagedFileError):
        png.read(SOURCE)


def test_pages_are_asked_for_once():
    image, calls = StoredImage.of(noise(5, 7), "hw"), []

    def pages():
        calls.append("start")
        yield from image.pages()
        calls.append("end")

    png.write(BACK, [replace(image, pages=pages)])
    assert calls == ["start", "end"]


def test_exif_of_leaves_a_tiff_untouched():
    file = io.BytesIO()
    Image.fromarray(noise(5, 7)).save(file, "TIFF", exif=camera_exif(1))
    with Image.open(file) as picture:
        before = dict(picture.getexif()), dict(picture.tag_v2)
        exif = Image.Exif()
        exif.load(exif_of(picture))
        assert (dict(picture.getexif()), dict(picture.tag_v2)) == before
    assert (set(exif), exif.get_ifd(0x8769)[0x9003]) == ({0x010F, 0x8769}, "2020:01:02 03:04:05")
    assert upright_exif(camera_exif()[:20]) == camera_exif()[6:20]
