"""Every way that astropy writes an image gives it back, with its first row at the bottom."""

import gzip

import numpy as np
import pytest
from astropy.io import fits
from image_files import SIDES, assert_cuts_are_noticed, assert_pictures, assert_refused, noise

from patchica import read_image, sample_patches
from patchica.images.formats.files import read_stored

DTYPES = ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.fits"


def write(path, *units):
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto(path, overwrite=True)


def slices(array):
    return list(array.reshape(-1, *SIDES)[:, ::-1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_slice_of_every_image_counts(path, dtype):
    arrays = [noise(*stack, *SIDES, dtype=dtype) for stack in [(), (3,), (2, 1, 2)]]
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=np.ones(3))])
    write(path, table, fits.ImageHDU(np.ones(9)), *map(fits.ImageHDU, arrays))
    assert_pictures(path, [page for array in arrays for page in slices(array)])


@pytest.mark.parametrize(
    ("method", "dtypes"),
    [
        ("RICE_1", "u1 i2 u2 i4"),
        ("GZIP_1", "i2 u4 f4"),
        ("GZIP_2", "u2 i8 f8"),
        ("HCOMPRESS_1", "u1 i2"),
        ("PLIO_1", "u1"),
        ("NOCOMPRESS", "i2"),
    ],
)
def test_tile_compression(path, method, dtypes):
    for dtype in dtypes.split():
        image, cube = noise(*SIDES, dtype=dtype), noise(2, 3, *SIDES, dtype=dtype)
        options = {"compression_type": method, "quantize_level": 0}
        tiles = None if method == "HCOMPRESS_1" else (1, 2, 8, 16)
        write(
            path,
            fits.CompImageHDU(image, **options),
            fits.CompImageHDU(cube, tile_shape=tiles, **options),
        )
        assert_pictures(path, slices(image) + slices(cube))


@pytest.mark.parametrize("name", ["a.fits.gz", "a.fits", "a.FZ"])
def test_packed_files_are_found_in_a_folder(tmp_path, path, name):
    cube = noise(3, *SIDES, dtype="i2")
    write(path, fits.CompImageHDU(cube) if name == "a.FZ" else fits.ImageHDU(cube))
    data = path.read_bytes()
    path.unlink()
    (tmp_path / name).write_bytes(data if name == "a.FZ" else gzip.compress(data))
    assert_pictures(tmp_path, slices(cube))
    assert_cuts_are_noticed(tmp_path / name)


@pytest.mark.parametrize(("dtype", "physical"), [("i2", "f4"), ("i4", "f8"), ("f4", "f4")])
@pytest.mark.parametrize("is_tiled", [False, True])
def test_scaling_in_fortran_notation(path, dtype, physical, is_tiled):
    stored = noise(*SIDES, dtype=dtype)
    tiled = fits.CompImageHDU(stored, compression_type="GZIP_1", quantize_level=0)
    unit = tiled if is_tiled else fits.ImageHDU(stored)
    unit.header["XSCALE"], unit.header["XZERO"] = 1111111, 2222222
    write(path, unit)
    data = path.read_bytes().replace(b"XSCALE", b"BSCALE").replace(b"XZERO", b"BZERO")
    path.write_bytes(data.replace(b"1111111", b"2.5D-01").replace(b"2222222", b"1.0D+02"))
    assert_pictures(path, slices((stored.astype(float) / 4 + 100).astype(physical)))


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_blank_pixels_are_masked_and_leave_the_scale_as_it_is(path, kind):
    cube = np.abs(noise(2, *SIDES, dtype="i2") // 2)
    cube[0, 5:9, 7] = -1
    unit = kind(cube)
    unit.header["BLANK"] = -1
    write(path, unit)
    expected = [np.ma.masked_equal(page, -1) for page in slices(cube)]
    np.testing.assert_array_equal(sample_patches(path, 3, 200), sample_patches(expected, 3, 200))
    np.testing.assert_array_equal(np.isnan(read_image(path)), expected[0].mask)


@pytest.mark.parametrize(
    ("dtype", "kind", "card"),
    [
        ("i2", fits.CompImageHDU, b"ZBLANK  = -999"),
        ("i2", fits.ImageHDU, b"BLANK   = -999.0"),
        ("f4", fits.ImageHDU, b"BLANK   = -999"),
    ],
)
def test_other_spellings_of_blank(path, dtype, kind, card):
    image = noise(*SIDES).astype(dtype)
    image[3, 4] = -999
    unit = kind(image)
    unit.header["SPARE"] = 1
    write(path, unit)
    path.write_bytes(
        path.read_bytes().replace(unit.header.cards["SPARE"].image.encode(), card.ljust(80))
    )
    np.testing.assert_array_equal(np.isnan(read_image(path)), image[::-1] == -999)


def test_zblank_of_quantised_floats_is_nan(path):
    image = noise(*SIDES, dtype="f4")
    image[3, 4] = np.nan
    write(path, fits.CompImageHDU(image, quantize_level=64))
    np.testing.assert_allclose(read_image(path), image[::-1], atol=0.01)


def test_large_tables_and_odd_cards_do_not_matter(path, monkeypatch):
    monkeypatch.setattr("patchica.images.formats.fits.reading.MAX_OTHER_BYTES", 10)
    unit = fits.ImageHDU(noise(*SIDES))
    unit.header["EXPOSURE"] = 1111111
    write(path, fits.ImageHDU(np.ones(99)), unit)
    path.write_bytes(path.read_bytes().replace(b"1111111", b"3 min \xb0"))
    assert_pictures(path, slices(noise(*SIDES)))


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_error_and_quality_planes_count_only_without_science_planes(path, kind):
    names = ["ERR", "SCI", "DQ", "wht", "VAR_POISSON", "CHIP1.ERR", "MASK2", "UNCERT", "D2IMARR"]
    names += ["CHIP2", "SCI_MASKED", "PLANE"]
    planes = noise(len(names), *SIDES, dtype="i2")
    units = [kind(plane, name=name) for plane, name in zip(planes, names, strict=True)]
    units[-1].header["HDUCLAS2"] = "QUALITY"
    write(path, *units)
    assert_pictures(path, slices(planes[[1, 9, 10]]))
    np.testing.assert_array_equal(read_image(path), planes[1, ::-1])
    assert len(read_stored(path)) == len(names)
    write(path, kind(planes[0], name="WHT"))
    assert_pictures(path, slices(planes[0]))


@pytest.mark.parametrize("record", [b" ", b"\0", b"a note. "])
def test_records_after_the_last_unit_are_no_damage(path, record):
    write(path, fits.ImageHDU(noise(*SIDES)))
    path.write_bytes(path.read_bytes() + (record * 5760)[:5760])
    assert_pictures(path, slices(noise(*SIDES)))


def test_a_bayer_mosaic_is_refused_until_it_is_debayered(path):
    header = fits.Header({"BAYERPAT": "RGGB"})
    write(path, fits.ImageHDU(noise(*SIDES), header))
    assert_refused(path, "mosaic")
    write(path, fits.ImageHDU(noise(3, *SIDES), header))
    assert_pictures(path, slices(noise(3, *SIDES)))


def test_what_cannot_be_read_is_named(path):
    write(path, fits.ImageHDU(np.ones(9)))
    assert_refused(path, "only tables or spectra")
    write(path, fits.CompImageHDU(noise(*SIDES)))
    path.write_bytes(path.read_bytes().replace(b"RICE_1 ", b"BZIP2_1"))
    assert_refused(path, "compression BZIP2_1")
