"""Every way to write a TIFF gives its pictures back, or a refusal that names the feature."""

from itertools import product

import imagecodecs
import numpy as np
import pytest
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
from PIL import Image

from patchica import DataWarning, read_image, sample_patches
from patchica.common.errors import DamagedFileError
from patchica.images.formats.files import read_stored

DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
LAYOUTS = {
    "grey": ("minisblack", 1, []),
    "grey and alpha": ("minisblack", 2, ["unassalpha"]),
    "RGB": ("rgb", 3, []),
    "RGBA": ("rgb", 4, ["assocalpha"]),
    "bands": ("minisblack", 3, ["unspecified"] * 2),
}
CHUNKS = [{}, {"rowsperstrip": 4}, {"tile": (16, 16)}]
NO_DATA = 42113


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def write_layout(path, name, dtype, planar, **options):
    """Returns the pictures of the file's two pages."""
    photometric, channels, extras = LAYOUTS[name]
    pages = noise(2, *SIDES, channels, dtype=dtype)
    stored = pages[..., 0] if channels == 1 else np.moveaxis(pages, 3, 1) if planar else pages
    if channels > 1:
        options |= {"planarconfig": "separate" if planar else "contig", "extrasamples": extras}
    tifffile.imwrite(path, stored, photometric=photometric, **options)
    pages = pages * np.uint8(255) if dtype == "?" else pages
    if name in ("grey", "bands"):
        return list(np.moveaxis(pages, 3, 1).reshape(-1, *SIDES))
    return list(pages)


def patch_tag(path, name, value):
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags[name].overwrite(value)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes_layouts_and_chunks(path, dtype):
    layouts = ["grey"] if dtype == "?" else LAYOUTS
    for index, (name, planar, chunks) in enumerate(product(layouts, (False, True), CHUNKS)):
        options = {"byteorder": "<>"[index % 2], "bigtiff": index % 5 == 0}
        if index % 4 > 1:
            options |= {"compression": "zlib", "predictor": dtype not in ("?", "u8", "i8")}
        assert_pictures(path, write_layout(path, name, dtype, planar, **options, **chunks))


@pytest.mark.parametrize(
    ("compression", "dtypes", "arguments"),
    [
        *((name, "u1 i2 f4 i8", {}) for name in ("lzw", "zstd", "lzma", "packbits", "deflate")),
        ("png", "u1 u2", {}),
        ("jpeg2000", "u1 i2 u2", {"reversible": True}),
        ("jpegxl", "u1 u2 f4", {"lossless": True, "effort": 1}),
        ("lerc", "u1 i2 f4", {}),
    ],
)
def test_exact_compressions(path, compression, dtypes, arguments):
    for dtype, name, planar, chunks in product(
        dtypes.split(), ("grey", "grey and alpha", "RGB", "bands"), (False, True), CHUNKS[1:]
    ):
        options = {"compression": compression, "compressionargs": arguments, **chunks}
        assert_pictures(path, write_layout(path, name, dtype, planar, **options))


@pytest.mark.parametrize("compression", ["jpeg", "webp", "jpegxr"])
@pytest.mark.parametrize("chunks", [{}, {"tile": (16, 16)}])
def test_lossy_compressions_give_rgb(path, compression, chunks):
    tifffile.imwrite(path, smooth(), compression=compression, **chunks)
    assert np.abs(read_image(path) - smooth().astype(int)).mean() < 3


def test_jpeg_planes(path):
    planes = np.moveaxis(smooth(), 2, 0)
    options = {"compression": "jpeg", "planarconfig": "separate"}
    tifffile.imwrite(path, planes, photometric="minisblack", **options)
    patch_tag(path, "PhotometricInterpretation", 2)
    assert np.abs(read_image(path) - smooth().astype(int)).mean() < 3


def test_the_mask_of_lerc_holds_gdal_s_nans(path):
    stored, valid = noise(16, 16, dtype="f4"), noise(16, 16, dtype="?")
    tiles = iter([bytes(imagecodecs.lerc_encode(stored, masks=valid))])
    tifffile.imwrite(path, tiles, shape=(16, 16), dtype="f4", tile=(16, 16), compression="lerc")
    expected = np.where(valid, stored, np.nan)
    assert_pictures(path, [expected])
    np.testing.assert_array_equal(read_stored(path)[0].array(), expected)


@pytest.mark.parametrize("compression", ["tiff_ccitt", "group3", "group4"])
def test_fax_compressions(path, compression):
    Image.fromarray(noise(*SIDES, dtype="?")).save(path, compression=compression)
    assert_pictures(path, [noise(*SIDES, dtype="?") * np.uint8(255)])


@pytest.mark.parametrize("bits", [2, 4, 7, 10, 12, 14])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_packed_samples_reach_full_scale(path, bits, photometric):
    stored = noise(*SIDES, dtype="u1" if bits < 8 else "u2") % 2**bits
    tifffile.imwrite(path, stored, bitspersample=bits, photometric=photometric)
    shown = 2**bits - 1 - stored if photometric == "miniswhite" else stored
    assert_pictures(path, [at_full_scale(shown, bits)])


@pytest.mark.parametrize(
    ("indices", "dtype", "widening"), [("u1", "u1", 257), ("u1", "u1", 1), ("u2", "u2", 1)]
)
def test_palettes_keep_their_depth(path, indices, dtype, widening):
    stored = noise(*SIDES, dtype=indices)
    colors = noise(np.iinfo(indices).max + 1, 3, dtype=dtype)
    tifffile.imwrite(path, stored, colormap=colors.T.astype("u2") * widening)
    assert_pictures(path, [colors[stored]])


@pytest.mark.parametrize(("mode", "tolerance"), [("CMYK", 1), ("YCbCr", 3), ("PA", 0)])
def test_other_colours_become_rgb_as_in_pillow(path, mode, tolerance):
    image = Image.fromarray(noise(*SIDES, 4), "CMYK").convert("RGB").quantize().convert(mode)
    if mode == "CMYK":
        image = Image.fromarray(noise(*SIDES, 4), "CMYK")
    image.save(path)
    expected = np.array(image.convert("RGBA" if mode == "PA" else "RGB"), int)
    np.testing.assert_allclose(read_image(path), expected, atol=tolerance)


def test_subsampled_chroma_outside_jpeg(path):
    luma = noise(16, 24)
    blocks = luma.reshape(8, 2, 12, 2).swapaxes(1, 2).reshape(-1, 4)
    data = np.hstack([blocks, np.full((len(blocks), 2), 128, "u1")]).tobytes()
    options = {"photometric": "ycbcr", "subsampling": (1, 1), "metadata": None}
    tifffile.imwrite(path, np.resize(np.frombuffer(data, "u1"), (16, 24, 3)), **options)
    patch_tag(path, "YCbCrSubSampling", (2, 2))
    patch_tag(path, "StripByteCounts", len(data))
    path.write_bytes(path.read_bytes()[: -len(data)])
    assert_pictures(path, [np.dstack([luma] * 3)])


def test_lab_greys_rise_with_their_lightness(path):
    lab = np.zeros((16, 16, 3), np.uint8)
    lab[..., 0] = np.arange(256).reshape(16, 16)
    tifffile.imwrite(path, lab, photometric="cielab")
    green = read_image(path)[..., 1].ravel().astype(int)
    assert (np.diff(green) >= 0).all()
    assert green[[0, 128, 255]] == pytest.approx([0, 122, 255], abs=8)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("photometric", ["rgb", "ycbcr"])
def test_orientation(path, orientation, photometric):
    options = {"photometric": photometric, "subsampling": (1, 1)}
    tifffile.imwrite(path, smooth(), **options)
    plain = Image.fromarray(read_image(path))
    tifffile.imwrite(path, smooth(), extratags=[(274, "H", 1, orientation)], **options)
    steps = [None, "FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM"]
    steps += ["TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"]
    step = steps[orientation - 1]
    assert_pictures(path, [np.array(plain.transpose(Image.Transpose[step]) if step else plain)])


def test_channels_beside_rgb_are_left_out_with_a_note(path):
    stored = noise(*SIDES, 5)
    tifffile.imwrite(path, stored, photometric="rgb", extrasamples=["unassalpha", "unspecified"])
    assert_pictures(path, [stored[..., :4]])
    tifffile.imwrite(path, stored[..., :4], photometric="rgb", extrasamples=["unspecified"])
    with pytest.warns(DataWarning, match="Channels besides the picture's are left out of a.tif"):
        found = sample_patches(path, 4, 50)
    np.testing.assert_array_equal(found, sample_patches(stored[..., :3], 4, 50))


def test_bands_share_their_alpha_and_gdal_may_name_their_colours(path):
    stored = noise(*SIDES, 3, dtype="u2")
    options = {"photometric": "minisblack", "planarconfig": "contig"}
    tifffile.imwrite(path, stored, extrasamples=["unspecified", "unassalpha"], **options)
    assert_pictures(path, [stored[..., [0, 2]], stored[..., [1, 2]]])
    items = "".join(
        f'<Item name="COLORINTERP" sample="{band}" role="colorinterp">{color}</Item>'
        for band, color in enumerate(["Blue", "Green", "Red"])
    )
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]
    tifffile.imwrite(path, stored, extratags=tags, **options)
    assert_pictures(path, [stored[..., ::-1]])


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TZCYX"}},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"ome": True, "metadata": {"axes": "TCZYX"}},
        {"truncate": True},
        {"metadata": None},
        {"volumetric": True},
        {"volumetric": True, "compression": "zlib"},
        {"volumetric": True, "tile": (2, 16, 16), "compression": "zlib"},
    ],
    ids=str,
)
def test_every_plane_of_a_hyperstack_is_an_image(path, options):
    stack = noise(2, 2, 3, *SIDES, dtype="u2")
    tifffile.imwrite(path, stack, photometric="minisblack", **options)
    assert_pictures(path, stack.reshape(-1, *SIDES))
    assert_cuts_are_noticed(path)


@pytest.mark.parametrize("kind", ["flagged", "SubIFDs", "OME", "Aperio", "unmarked"])
def test_levels_labels_and_thumbnails_do_not_count(path, kind):
    scan, macro, tiled = noise(64, 96, 3), noise(70, 120, 3), {"tile": (16, 16)}
    with tifffile.TiffWriter(path, ome=kind == "OME") as file:
        if kind == "Aperio":
            text = {"description": "Aperio Image Library", "metadata": None}
            for image, options in [(scan, tiled), (scan[::8, ::8], {}), (scan[::2, ::2], tiled)]:
                file.write(image, **options, **text)
            file.write(macro, **text)
        elif kind == "unmarked":
            for step in (1, 2, 4):
                file.write(scan[::step, ::step], metadata=None, **tiled)
        elif kind == "flagged":
            file.write(scan[::8, ::8], subfiletype=1)
            file.write(scan)
            file.write(scan[::2, ::2], extratags=[(255, "H", 1, 2)])
        else:
            file.write(scan, subifds=2, **tiled)
            file.write(scan[::2, ::2], subfiletype=1, **tiled)
            file.write(scan[::4, ::4], **tiled)
        if kind == "OME":
            file.write(macro, metadata={"Name": "macro image"})
    assert_pictures(path, [scan])


def test_pages_of_other_sizes_count(path):
    pages = [noise(64, 96), noise(32, 48, seed=1), noise(20, 20, 3)]
    with tifffile.TiffWriter(path) as file:
        for page in pages:
            file.write(page, metadata=None)
    assert_pictures(path, pages)


@pytest.mark.parametrize("planar", [False, True])
def test_one_page_is_decoded_without_the_others(path, planar):
    stack = noise(6, *SIDES)
    options = {"planarconfig": "separate"} if planar else {}
    tifffile.imwrite(path, stack, photometric="minisblack", compression="zlib", **options)
    with tifffile.TiffFile(path) as file:
        offsets = [offset for page in file.pages for offset in page.dataoffsets]
    with path.open("r+b") as file:
        for offset in offsets[1:]:
            file.seek(offset)
            file.write(bytes(8))
    np.testing.assert_array_equal(read_image(path), stack[0])


@pytest.mark.parametrize(
    ("dtype", "text", "marker"),
    [
        ("u1", "0", 0),
        ("i2", "-9999.0", -9999),
        ("u2", " 65535", 65535),
        ("i8", "-9223372036854775807", -(2**63) + 1),
        ("f2", "-9999", -9999),
        ("f4", "nan", np.nan),
        ("f4", "-9999.9", -9999.9),
        ("f4", "-99,5", -99.5),
        ("f4", "-3.40282e+38", np.finfo("f4").min),
        ("f4", "3.4028234663852886e+38", np.finfo("f4").max),
        ("f8", "-9999.9", np.float32(-9999.9)),
        ("f8", "-1.79769313486232e+308", np.finfo("f8").min),
    ],
)
def test_no_data_is_masked(path, dtype, text, marker):
    stored, hole = smooth(1).astype(dtype), noise(*SIDES) < 3
    stored[hole] = marker
    tifffile.imwrite(path, stored, extratags=[(NO_DATA, "s", 0, text)])
    expected = np.where(hole, np.nan, stored) if dtype[0] == "f" else np.ma.array(stored, mask=hole)
    assert_pictures(path, [expected])
    np.testing.assert_array_equal(sample_patches(path, 3, 99), sample_patches(expected, 3, 99))


@pytest.mark.parametrize(("dtype", "count"), [("u1", 1), ("u2", 2)])
def test_no_data_in_one_channel_is_a_colour_only_in_eight_bits(path, dtype, count):
    stored = smooth().astype(dtype)
    stored[0, 0], stored[5, 5, 1] = 0, 0
    tifffile.imwrite(path, stored, extratags=[(NO_DATA, "s", 0, "0")])
    assert read_image(path).mask.all(2).sum() == count


def test_a_no_data_tag_that_is_cut_off_is_damage(path):
    tifffile.imwrite(path, noise(*SIDES), extratags=[(NO_DATA, "s", 0, "0")])
    patch_tag(path, "GDAL_NODATA", "255.000000")  # which moves it to the end
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(DamagedFileError, match="tags are missing"):
        read_image(path)


def test_each_band_has_its_own_no_data(path):
    stored = noise(*SIDES, 2) % 9
    tags = [(NO_DATA, "s", 0, "0")]
    tifffile.imwrite(path, stored, photometric="minisblack", planarconfig="contig", extratags=tags)
    assert_pictures(path, [np.ma.masked_equal(stored[..., band], 0) for band in range(2)])


def test_no_data_in_an_aux_xml_file_overrules_the_tag(path):
    stored = noise(2, *SIDES).astype("i2") % 9 - 4
    options = {"photometric": "minisblack", "planarconfig": "separate"}
    tifffile.imwrite(path, stored, extratags=[(NO_DATA, "s", 0, "0")], **options)
    path.with_name("a.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1">\n<Metadata/></PAMRasterBand><PAMRasterBand band="2">'
        "\n<NoDataValue>-3.00000000000000E+00</NoDataValue></PAMRasterBand></PAMDataset>"
    )
    assert_pictures(path, [np.ma.masked_equal(stored[0], 0), np.ma.masked_equal(stored[1], -3)])


def test_a_mask_file_masks_its_picture(path):
    image, visible = noise(*SIDES), noise(*SIDES, dtype="?")
    tifffile.imwrite(path, image)
    tifffile.imwrite(sidecar := path.with_name("a.tif.msk"), visible * np.uint8(255))
    assert_pictures(path.parent, [np.ma.array(image, mask=~visible)])
    tifffile.imwrite(sidecar, visible[1:])
    with pytest.raises(DamagedFileError, match="not of the size of a"):
        read_image(path)


@pytest.mark.parametrize("dtype", ["i2", "u2", "i4"])
def test_an_alpha_of_255_is_opaque_in_wider_integers_too(path, dtype):
    image, visible = noise(*SIDES, dtype=dtype), noise(*SIDES) > 3
    stored = np.dstack([image, 255 * visible.astype(dtype)])
    tifffile.imwrite(path, stored, photometric="minisblack", extrasamples=["unassalpha"])
    expected = sample_patches(np.ma.array(image, mask=~visible), 3, 99)
    np.testing.assert_array_equal(sample_patches(path, 3, 99), expected)


def test_three_bands_in_jpeg_are_not_taken_for_ycbcr(path):
    """As libtiff writes them: with no marker, and the components numbered from 0."""
    data = bytearray(imagecodecs.jpeg8_encode(smooth(), 95, colorspace="rgb", outcolorspace="rgb"))
    frame, scan = data.index(b"\xff\xc0"), data.index(b"\xff\xda")
    data[frame + 10 : frame + 19 : 3] = data[scan + 5 : scan + 11 : 2] = b"\0\1\2"
    strips = iter([bytes(data).replace(b"Adobe", b"other")])
    options = {"photometric": "minisblack", "planarconfig": "contig", "compression": "jpeg"}
    tifffile.imwrite(path, strips, shape=(*SIDES, 3), dtype="u1", rowsperstrip=32, **options)
    assert np.abs(np.dstack(pictures(path)) - smooth().astype(int)).mean() < 3


def test_a_mask_page_masks_its_picture(path):
    image, visible = noise(*SIDES, 3), noise(*SIDES, dtype="?")
    with tifffile.TiffWriter(path) as file:
        file.write(image)
        file.write(image[::2, ::2], subfiletype=1)
        file.write(visible, subfiletype=4, photometric="mask")
        file.write(visible[::2, ::2], subfiletype=5, photometric="mask")
        file.write(image)
    assert_pictures(path, [np.ma.array(image, mask=np.dstack([~visible] * 3)), image])


def test_a_stack_of_masks_masks_the_stack_before_it(path):
    stack, visible = noise(5, *SIDES), noise(5, *SIDES, dtype="?")
    with tifffile.TiffWriter(path) as file:
        file.write(stack)
        file.write(visible, subfiletype=4, photometric="mask")
    assert_pictures(path, list(np.ma.array(stack, mask=~visible)))


def test_tiles_that_were_never_written_are_masked(path):
    tile = noise(16, 16)
    tiles = iter([tile, None, tile, tile, tile, None])
    tifffile.imwrite(path, tiles, shape=SIDES, dtype="u1", tile=(16, 16))
    missing = np.kron([[0, 1, 0], [0, 0, 1]], np.ones((16, 16)))[: SIDES[0], : SIDES[1]] > 0
    np.testing.assert_array_equal(pictures(path)[0].mask, missing)


def test_what_cannot_be_read_is_named(path):
    tifffile.imwrite(path, noise(*SIDES, dtype="c8"))
    assert_refused(path, "complex samples")
    tifffile.imwrite(path, noise(*SIDES, 3, dtype="u2"), photometric="cielab")
    assert_refused(path, "uint16 in CIELAB colours")
    tifffile.imwrite(
        path, smooth(), photometric="ycbcr", subsampling=(1, 1), compression="jpeg2000"
    )
    assert_refused(path, "YCbCr or Lab colours inside")
    tifffile.imwrite(path, noise(*SIDES))
    patch_tag(path, "Compression", 32809)
    assert_refused(path, "compression THUNDERSCAN")
    patch_tag(path, "ImageWidth", 20_000_000)
    assert_refused(path, "250 megapixels")


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16)}, {"compression": "lzw"}], ids=str)
def test_truncation(path, options):
    tifffile.imwrite(path, noise(5, *SIDES), **options)
    assert_cuts_are_noticed(path, 40)
