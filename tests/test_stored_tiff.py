"""TIFF files go round with their samples and tags, as tifffile and Pillow see them."""

import json
import struct
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image

from patchica.common.errors import DamagedFileError, InputError
from patchica.images.formats import tiff
from patchica.images.formats.stored import Metadata, Resolution, StoredImage
from patchica.images.formats.tiff import plan as tiff_plan
from patchica.images.formats.tiff import writing as tiff_writing
from patchica.images.formats.tiff.native import LAYOUT_CODES

GREY = {"photometric": "minisblack"}
RGB = {"photometric": "rgb"}
PLANAR = {"planarconfig": "separate"}
PLAIN = {"metadata": None, "software": False}
GEO = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (33922, "d", 6, (0, 0, 0, 4e5, 5e6, 0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
    (42113, "s", 0, "-9999"),
    (
        42112,
        "s",
        0,
        '<GDALMetadata><Item name="A">b</Item><Item role="scale">2</Item></GDALMetadata>',
    ),
]


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source.tif"


def noise(shape, dtype="u1", top=None):
    if dtype == "?":
        return noise(shape) > 127
    info = np.iinfo(dtype)
    return np.random.default_rng(0).integers(info.min, top or info.max, shape, dtype, True)


def color_map(bits):
    return noise((3, 2**bits), "u2")


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Maker"})
    exif.get_ifd(0x8769).update({0x9003: "2020:01:02 03:04:05", 0x829A: 0.25})
    exif.get_ifd(0x8825)[1] = "N"
    return exif


def go_round(source, strip=False):
    """The images and the file written from them, which must read as the same images."""
    images, copy = tiff.read(source, strip), source.with_name("copy")
    stored = [json.loads(json.dumps(image.metadata.native)) for image in images]
    assert stored == [image.metadata.native for image in images]
    assert tiff.write(copy, images) == []
    for before, after in zip(images, tiff.read(copy, strip), strict=True):
        assert (after.axes, after.metadata) == (before.axes, before.metadata)
        np.testing.assert_array_equal(after.array(), before.array(), strict=True)
    return images, copy


def peer_view(path):
    with tifffile.TiffFile(path) as file:
        levels = [level for series in file.series for level in series.levels]
        arrays = [level.asarray() for level in levels]
        view = [(level.kind, level.axes, level.shape, len(level.levels)) for level in levels]
    with tifffile.TiffFile(path) as file:
        for page in file.pages:
            for each in [page, *(page.pages or [])]:
                tags = [tag for tag in each.tags if tag.code not in LAYOUT_CODES]
                view.append([(tag.code, tag.dtype, repr(tag.value)) for tag in tags])
                view.append((each.bitspersample, each.photometric, each.extrasamples))
    return view, arrays


def assert_same_for_tifffile(source):
    images, copy = go_round(source)
    (view, arrays), (copy_view, copy_arrays) = peer_view(source), peer_view(copy)
    assert copy_view == view
    for before, after in zip(arrays, copy_arrays, strict=True):
        np.testing.assert_array_equal(after, before, strict=True)
    assert not any(image.not_kept for image in images)
    return images


# shape, dtype, options; then the axes and fields that are expected
KINDS = {
    "grey": ((20, 30), "u1", {}, "hw", {"color": "grey", "maximum": None}),
    "int8": ((20, 30), "i1", {}, "hw", {}),
    "int16": ((20, 30), "i2", {"byteorder": ">"}, "hw", {}),
    "int32": ((20, 30), "i4", {}, "hw", {}),
    "bilevel": ((20, 30), "?", {"photometric": "miniswhite"}, "hw", {"color": "inverted"}),
    "4 bits": ((20, 31), "u1", {"bitspersample": 4}, "hw", {"maximum": 15}),
    "12 bits": ((2, 20, 31), "u2", {"bitspersample": 12}, "khw", {"maximum": 4095}),
    "palette": ((20, 30), "u1", {"colormap": color_map(8)}, "hw", {"color": "palette"}),
    "deep palette": ((20, 30), "u2", {"colormap": color_map(16)}, "hw", {"color": "palette"}),
    "cmyk": ((20, 30, 4), "u1", {"photometric": "separated"}, "hwc", {"color": "cmyk"}),
    "lab": ((20, 30, 3), "u1", {"photometric": "cielab"}, "hwc", {"color": "other"}),
    "straight": ((20, 30, 4), "u2", RGB | {"extrasamples": [2]}, "hwc", {"alpha": "straight"}),
    "assoc": ((20, 30, 2), "u1", GREY | {"extrasamples": [1]}, "hwc", {"alpha": "premultiplied"}),
    "extras": ((20, 30, 5), "u1", RGB | {"extrasamples": [2, 0]}, "hwc", {"alpha": None}),
    "bands": ((20, 30, 7), "u2", GREY | {"planarconfig": "contig"}, "hwc", {"color": "grey"}),
    "planes": ((3, 20, 30), "u1", GREY | PLANAR, "chw", {"color": "grey"}),
    "planar stack": ((2, 3, 20, 30), "u2", RGB | PLANAR, "kchw", {"color": "rgb"}),
    "ones": ((1, 2, 1, 20, 30, 1), "u1", GREY, "kkkhwc", {}),
    "hyperstack": ((2, 5, 20, 30), "u2", {"metadata": {"axes": "TZYX", "a": 1}}, "kkhw", {}),
    "generic": ((9, 20, 30), "u2", PLAIN, "khw", {"native": {}, "resolution": None}),
    "truncated": ((2, 5, 20, 30), "u2", {"truncate": True}, "kkhw", {}),
    "imagej": ((2, 3, 2, 20, 30), "u2", {"imagej": True, "byteorder": ">"}, "kkkhw", {}),
    "imagej rgb": ((5, 20, 30, 3), "u1", {"imagej": True, "truncate": True}, "khwc", {}),
    "ome": ((2, 5, 20, 30), "u2", {"ome": True, "bigtiff": True}, "kkhw", {}),
    "volume": ((5, 20, 30), "u2", {"volumetric": True}, "khw", {}),
    "tiled volume": ((5, 20, 30), "u1", {"volumetric": True, "tile": (2, 16, 16)}, "khw", {}),
    "planar volume": ((3, 5, 20, 30), "u1", RGB | PLANAR | {"volumetric": True}, "ckhw", {}),
    "geo": ((20, 30), "i2", {"extratags": GEO, "tile": (16, 16)}, "hw", {"no_data": -9999}),
}


@pytest.mark.parametrize("compression", [None, "zstd"])
@pytest.mark.parametrize("kind", KINDS)
def test_kinds(source, kind, compression):
    shape, dtype, options, axes, fields = KINDS[kind]
    if compression and {"truncate", "bitspersample"} & set(options):
        compression = None
    array = noise(shape, dtype, fields.get("maximum"))
    tifffile.imwrite(source, array, compression=compression, **options)
    (image,) = assert_same_for_tifffile(source)
    np.testing.assert_array_equal(image.array(), array, strict=True)
    assert image.axes == axes
    if not compression:
        assert {name: getattr(image.metadata, name) for name in fields} == fields
    (stripped,), copy = go_round(source, strip=True)
    assert replace(stripped.metadata, native={}) == replace(image.metadata, native={})
    np.testing.assert_array_equal(tifffile.imread(copy), array, strict=True)


@pytest.mark.parametrize("tile", [None, (16, 32)])
@pytest.mark.parametrize("codec", ["lzw", "deflate", "packbits", "lzma", "png", "jpeg2000", "jpeg"])
def test_compressions(source, codec, tile):
    predictor = codec in ("lzw", "deflate")
    tifffile.imwrite(source, noise((40, 50, 3)), compression=codec, tile=tile, predictor=predictor)
    (image,), copy = go_round(source)
    assert image.metadata.color == "rgb"
    with Image.open(copy) as peer:
        assert peer.info["compression"] == "tiff_adobe_deflate"
        np.testing.assert_array_equal(peer, tifffile.imread(source))


def test_imagej_gets_its_tags_and_contiguous_samples(source):
    luts = [noise((3, 256))] * 2
    metadata = {"axes": "ZCYX", "unit": "um", "Info": "é", "LUTs": luts, "ROI": b"Iout" * 20}
    options = {"compression": "lzw", "resolution": ((40, 13), (40, 13)), "byteorder": ">"}
    tifffile.imwrite(source, noise((3, 2, 20, 30), "u2"), imagej=True, metadata=metadata, **options)
    assert_same_for_tifffile(source)
    assert tifffile.memmap(source.with_name("copy"), mode="r").shape == (3, 2, 20, 30)


@pytest.mark.parametrize("imagej", [True, False])
def test_files_too_large_for_classic_tiff(source, monkeypatch, imagej):
    for module in (tiff_plan, tiff_writing):
        monkeypatch.setattr(module, "CLASSIC_SIZE", 2000)
    tifffile.imwrite(source, noise((5, 20, 30)), imagej=imagej)
    assert tiff.write(source.with_name("copy"), tiff.read(source)) == []
    with tifffile.TiffFile(source.with_name("copy")) as file:
        assert (file.is_bigtiff, len(file.pages)) == ((False, 1) if imagej else (True, 5))
        np.testing.assert_array_equal(file.asarray(), noise((5, 20, 30)))


@pytest.mark.parametrize("options", [{"ome": True}, {}, {"shaped": False}])
def test_pyramids_and_several_series(source, options):
    stack = noise((2, 64, 96, 3))
    with tifffile.TiffWriter(source, **options) as file:
        file.write(stack, subifds=2, tile=(32, 32), compression="lzw")
        for step in (2, 4):
            file.write(stack[:, ::step, ::step], subfiletype=1, tile=(16, 16))
        file.write(noise((5, 10, 12), "u2"))
    shapes = [(2, 64, 96, 3), (2, 32, 48, 3), (2, 16, 24, 3), (5, 10, 12)]
    assert [image.shape for image in assert_same_for_tifffile(source)] == shapes
    assert [image.shape for image in go_round(source, strip=True)[0]] == shapes


def test_pages_of_several_kinds_keep_their_order_and_their_own_tags(source):
    with tifffile.TiffWriter(source, shaped=False) as file:
        for index in range(4):
            private = [(65000, "H", 2, (index, 7)), (65001, "s", 0, "all")]
            file.write(noise((20, 30)) + index, description=f"page {index}", extratags=private)
            file.write(noise((5, 7, 3)), subfiletype=1, resolution=(index + 1, 2))
        file.write(noise((20, 30), "?"), subfiletype=4, photometric="mask")
    images = assert_same_for_tifffile(source)
    assert [image.shape for image in images] == [(4, 20, 30), (4, 5, 7, 3), (20, 30)]
    assert [0, 4, 65001, 2, "all\0"] in images[0].metadata.native["tags"]


def test_a_slide(source):
    with tifffile.TiffWriter(source, shaped=False) as file:
        for step, tile in ((1, (32, 32)), (8, None), (4, (32, 32))):
            text = "Aperio Image Library v1\n128x128|MPP = 0.5"
            file.write(noise((128, 128, 3))[::step, ::step], tile=tile, description=text)
    assert len(assert_same_for_tifffile(source)) == 3


def test_frames_that_were_appended_one_by_one_are_a_stack(source):
    with tifffile.TiffWriter(source) as file:
        for frame in noise((120, 6, 7)):
            file.write(frame)
    (image,), _ = go_round(source)
    assert (image.shape, len(image.metadata.native["tags"])) == ((120, 6, 7), 2)


def test_a_file_of_an_ome_set_gives_its_own_pages(source):
    parts = "".join(
        f'<TiffData FirstC="{index}" PlaneCount="2"><UUID FileName="{name}">urn:{index}</UUID>'
        "</TiffData>"
        for index, name in enumerate(["source.tif", "other.tif"])
    )
    sizes = 'SizeX="30" SizeY="20" SizeZ="2" SizeC="2" SizeT="1" DimensionOrder="XYZCT"'
    text = f'<OME UUID="urn:0"><Image><Pixels {sizes}>{parts}</Pixels></Image></OME>'
    for path in (source, source.with_name("other.tif")):
        tifffile.imwrite(path, noise((2, 20, 30)), description=text, metadata=None)
    assert tifffile.imread(source).shape == (2, 2, 20, 30)
    assert [image.shape for image in assert_same_for_tifffile(source)] == [(2, 20, 30)]


def test_a_metamorph_stack_keeps_its_shape_and_names_its_loss(source):
    planes = struct.pack("<6I", 1, 1, 2451545, 0, 2451545, 0) * 3
    tags = [(33628, "I", 2, (0, 0), True), (33629, 5, 3, (1,) * 6, True), (65000, 7, 72, planes)]
    tifffile.imwrite(source, noise((3, 20, 30)), truncate=True, extratags=tags, **GREY)
    with tifffile.TiffFile(source, mode="r+") as file:
        found = file.pages.first.tags
        found[270].overwrite("Exposure: 5 ms")
        file.filehandle.seek(found[33629].offset + 8)
        file.filehandle.write(struct.pack("<I", found[65000].valueoffset))
    (image,), copy = go_round(source)
    assert image.not_kept == ("MetaMorph STK metadata",)
    np.testing.assert_array_equal(tifffile.imread(copy), noise((3, 20, 30)))


def test_fields_and_what_strip_leaves(source):
    tags = [*GEO, (700, "B", 6, b"<xmp/>"), (33723, "I", 2, (1, 2)), (315, "s", 0, "Artist")]
    options = {"resolution": ((400000, 13), (1, 3)), "resolutionunit": "centimeter"}
    tifffile.imwrite(source, noise((20, 30), "i2"), extratags=tags, iccprofile=b"icc!!", **options)
    (image,) = assert_same_for_tifffile(source)
    resolution = Resolution(400000 / 13, 1 / 3, "centimeter")
    kept = Metadata(".tif", "grey", no_data=-9999, resolution=resolution, icc_profile=b"icc!!")
    assert replace(image.metadata, native={}, exif=None) == replace(kept, xmp=b"<xmp/>")
    assert b"Artist" in image.metadata.exif
    (stripped,), _ = go_round(source, strip=True)
    scaling = '<GDALMetadata><Item role="scale">2</Item></GDALMetadata>\0'
    assert stripped.metadata == replace(kept, native={"tags": [[0, 1, 42112, 2, scaling]]})


def test_a_colour_map_that_runs_to_255(source):
    tifffile.imwrite(source, noise((20, 30)), colormap=np.tile(np.arange(256, dtype="u2"), (3, 1)))
    assert assert_same_for_tifffile(source)[0].metadata.palette[255] == [65535] * 3


@pytest.mark.parametrize("options", [{}, {"ome": True}, {"imagej": True}])
def test_a_palette_that_became_rgb(source, options):
    tifffile.imwrite(source, noise((5, 20, 30)), colormap=color_map(8), **options)
    metadata = replace(tiff.read(source)[0].metadata, color="rgb", palette=None)
    left_out = tiff.write(source, [StoredImage.of(noise((5, 20, 30, 3)), "khwc", metadata)])
    assert bool(left_out) == ("ome" in options)
    np.testing.assert_array_equal(tifffile.imread(source), noise((5, 20, 30, 3)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(source, orientation):
    tag = (274, "H", 1, orientation)
    tifffile.imwrite(source, noise((20, 30, 3)), extratags=[tag], resolution=(300, 600))
    (image,), copy = go_round(source)
    with source.open("rb") as file, Image.open(file) as peer:
        np.testing.assert_array_equal(tifffile.imread(copy), peer)
    with tifffile.TiffFile(copy) as file:
        assert file.pages.first.tags[274].value == 1
    assert image.metadata.resolution.across == (600 if orientation > 4 else 300)
    tifffile.imwrite(source, noise((20, 30)), extratags=[tag, *GEO])
    np.testing.assert_array_equal(assert_same_for_tifffile(source)[0].array(), noise((20, 30)))


@pytest.mark.parametrize("order", "<>")
def test_exif_goes_in_and_out(source, order):
    exif = camera_exif()
    exif.endian = order
    metadata = Metadata(".jpg", exif=exif.tobytes().removeprefix(b"Exif\0\0"))
    assert tiff.write(source, [StoredImage.of(noise((20, 30, 3)), "hwc", metadata)]) == []
    (image,) = assert_same_for_tifffile(source)
    from_field = Image.Exif()
    from_field.load(image.metadata.exif)
    with Image.open(source) as peer:
        for found in (peer.getexif(), from_field):
            assert (found[0x010F], found.get_ifd(0x8825)) == ("Maker", {1: "N"})
            assert found.get_ifd(0x8769) == exif.get_ifd(0x8769)
    assert go_round(source, strip=True)[0][0].metadata == Metadata(".tif", "rgb")


@pytest.mark.parametrize("dtype", ["?", "i1", "u2"])
@pytest.mark.parametrize(
    ("axes", "shape", "written"),
    [
        *(("hwc", (6, 7, count), None) for count in (1, 2, 3, 4, 9)),
        ("hw", (1, 1), None),
        ("khw", (1, 6, 7), None),
        ("khw", (3, 6, 3), None),
        ("chw", (1, 6, 7), None),
        ("kkchw", (2, 3, 4, 6, 7), None),
        ("hwk", (6, 7, 5), (2, 0, 1)),
        ("ckwh", (3, 2, 6, 7), (1, 3, 2, 0)),
    ],
)
def test_arrays(source, axes, shape, written, dtype):
    array = noise(shape, dtype)
    assert tiff.write(source, [StoredImage.of(array, axes)]) == []
    expected = array.transpose(written) if written else array
    np.testing.assert_array_equal(tifffile.imread(source), expected, strict=True)
    np.testing.assert_array_equal(tiff.read(source)[0].array(), expected, strict=True)


def test_what_tiff_cannot_hold_is_named(source):
    metadata = Metadata(".fits", maximum=1000, exif=b"II*\0junk", native={"header": []})
    left_out = tiff.write(source, [StoredImage.of(noise((6, 7), "u2", 1000), "hw", metadata)] * 2)
    assert [name.split()[1] for name in left_out] == ["damaged", "header", "at"]
    with tifffile.TiffFile(source) as file:
        assert (len(file.series), file.pages.first.tags[281].value) == (2, 1000)
    with pytest.raises(InputError, match="above its maximum"):
        tiff.write(source, [StoredImage.of(noise((6, 7), "u2"), "hw", Metadata(maximum=4095))])


@pytest.mark.parametrize(
    "native",
    [
        {"unknown": 1},
        {"bigtiff": "yes"},
        {"tile": [0, 16]},
        {"volumetric": True},
        {"sub_ifd": ""},
        {"extra_samples": 3},
        {"places": [[0, 9, 1]]},
        {"places": [[0, 1, 0]]},
        {"tags": 3},
        {"tags": [[0, 2, 305, 2, "a"]]},
        {"tags": [[0, 1, 273, 4, "abcd"]]},
        {"tags": [[0, 1, 65000, 4, "abc"]]},
        {"tags": [[0, 1, 65000, 2, "\u1234"]]},
        {"tags": [[0, 1, 34665, 4, "abcd"]]},
        {"tags": [[0, 1, 70000, 2, "a"]]},
    ],
)
def test_malformed_native(source, native):
    with pytest.raises(InputError, match="malformed"):
        tiff.write(source, [StoredImage.of(noise((6, 7)), "hw", Metadata(".tif", native=native))])


@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw"}, {"truncate": True}, {"imagej": True, "truncate": True}]
)
def test_a_file_that_is_cut_off_is_damaged(source, options):
    tifffile.imwrite(source, noise((5, 20, 30)), **options)
    whole = source.read_bytes()
    for size in (0, 6, 8, 100, 500, 1200, 2500, len(whole) - 60):
        source.write_bytes(whole[:size])
        with pytest.raises(DamagedFileError, match=r"source\.tif"):
            tiff.read(source)[0].array()


def test_changed_bytes_give_only_input_errors(source):
    tifffile.imwrite(source, noise((2, 6, 7, 3)), compression="deflate", extratags=GEO[3:4])
    whole, random = source.read_bytes(), np.random.default_rng(0)
    for _ in range(200):
        changed = bytearray(whole)
        changed[random.integers(300)] = random.integers(20)
        source.write_bytes(changed)
        try:
            tiff.write(source.with_name("copy"), tiff.read(source))
        except InputError:
            continue


def test_a_page_taken_out_of_a_stack_is_not_damaged(source):
    tifffile.imwrite(source, noise((20, 30)), description="ImageJ=1\nimages=5\nslices=5\n", **PLAIN)
    assert assert_same_for_tifffile(source)[0].shape == (20, 30)


@pytest.mark.parametrize(
    ("code", "value", "message"),
    [
        (262, 32803, "camera RAW"),
        (259, 32809, "compression THUNDERSCAN"),
        (256, 2**30, "megapixels"),
        (273, 0, "strips or tiles are missing"),
    ],
)
def test_refusals(source, code, value, message):
    tifffile.imwrite(source, noise((20, 30)))
    with tifffile.TiffFile(source, mode="r+") as file:
        file.pages.first.tags[code].overwrite(value)
    with pytest.raises(InputError, match=message) as caught:
        tiff.read(source)[0].array()
    assert isinstance(caught.value, DamagedFileError) == (code == 273)


@pytest.mark.parametrize(
    "options", [{"imagej": True, "truncate": True}, {"volumetric": True, "compression": "zstd"}]
)
def test_a_stack_goes_through_a_page_at_a_time(source, options):
    tifffile.imwrite(source, np.zeros((100, 256, 256), "u2"), **options)
    tracemalloc.start()
    try:
        tiff.write(source.with_name("copy"), tiff.read(source))
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_files_from_other_programs(test_data, source):
    paths = sorted((test_data / "formats/tiff").glob("*.tif*"))
    assert paths
    for path in paths:
        source.write_bytes(path.read_bytes())
        _, copy = go_round(source)
        with tifffile.TiffFile(path) as file:
            if file.pages.first.tags.valueof(274, 1) == 1:
                for before, after in zip(peer_view(path)[1], peer_view(copy)[1], strict=True):
                    np.testing.assert_array_equal(after, before, path.name, strict=True)
        go_round(source, strip=True)
