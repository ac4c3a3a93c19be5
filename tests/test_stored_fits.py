"""FITS files go round with their samples and headers, as astropy sees them."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits as peer

from patchica.common.errors import DamagedFileError, InputError
from patchica.images.formats import fits
from patchica.images.formats.stored import Metadata, Resolution, StoredImage


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source.fits"


def noise(shape, dtype="i2"):
    values = np.random.default_rng(0).integers(-(2**31), 2**31, shape)
    return values > 0 if dtype == "?" else values.astype(dtype)


def go_round(source, strip=False):
    """The images and the file written from them, which must read as the same images."""
    images, copy = fits.read(source, strip), source.with_name("copy")
    stored = [json.loads(json.dumps(image.metadata.native)) for image in images]
    assert stored == [image.metadata.native for image in images]
    assert fits.write(copy, images) == []
    for before, after in zip(images, fits.read(copy, strip), strict=True):
        assert (after.axes, after.metadata) == (before.axes, before.metadata)
        np.testing.assert_array_equal(after.array(), before.array(), strict=True)
    return images, copy


def observation(source):
    image = peer.ImageHDU(noise((3, 5, 7)), name="SCI")
    image.header.update(BSCALE=0.25, BZERO=10.0, BLANK=-32768, OBJECT="a long name " * 10)
    image.header.add_history("flat-fielded")
    image.header["HIERARCH ESO DET GAIN"] = 2.5, "electrons"
    lists = peer.Column("lists", "PJ()", array=[[1, 2], [3]])
    hdus = [peer.PrimaryHDU(), peer.BinTableHDU.from_columns([lists]), image]
    hdus += [peer.ImageHDU(noise((5, 7), "u1")), peer.ImageHDU(noise(9))]
    hdus.append(peer.TableHDU.from_columns([peer.Column("a", "I5", array=[1, 2])]))
    peer.HDUList(hdus).writeto(source, checksum=True)


@pytest.mark.parametrize("shape", [(5, 7), (3, 5, 7), (2, 1, 5, 7)])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i8", "f4"])
def test_plain_files(source, shape, dtype):
    peer.writeto(source, noise(shape, dtype))
    (image,), copy = go_round(source)
    np.testing.assert_array_equal(image.array(), noise(shape, dtype)[..., ::-1, :], strict=True)
    assert copy.read_bytes() == source.read_bytes()
    assert image.metadata.native == {}


def test_headers_and_tables_come_back_to_the_byte(source):
    observation(source)
    images, copy = go_round(source)
    assert copy.read_bytes() == source.read_bytes()
    assert [image.metadata.no_data for image in images] == [-32768, None]
    np.testing.assert_array_equal(images[0].array(), noise((3, 5, 7))[:, ::-1], strict=True)


def test_cards_that_break_the_standard(source):
    peer.writeto(source, noise((5, 7)), peer.Header({"A": 1, "B": 2, "BSCALE": 1}))
    whole = source.read_bytes()
    for name, card in ((b"A ", b"odd key = no quotes"), (b"B ", b"OBSERVER= 'Andr\xe9")):
        start = whole.index(name + b"      =")
        whole = whole[:start] + card.ljust(80) + whole[start + 80 :]
    source.write_bytes(whole)
    assert go_round(source)[1].read_bytes() == whole


@pytest.mark.parametrize("seed", range(5))
def test_checksums_follow_changed_samples(source, seed):
    observation(source)
    images = fits.read(source)
    changed = [
        StoredImage.of(each.array() // (seed + 2), each.axes, each.metadata) for each in images
    ]
    fits.write(source, changed)
    with peer.open(source, do_not_scale_image_data=True) as hdus:
        assert [(hdu.verify_checksum(), hdu.verify_datasum()) for hdu in hdus[2:4]] == [(1, 1)] * 2


def test_strip_keeps_the_scaling(source):
    observation(source)
    _, copy = go_round(source, strip=True)
    with peer.open(copy) as hdus:
        assert (len(hdus), "OBJECT" in hdus[0].header) == (2, False)
        np.testing.assert_array_equal(hdus[0].data, peer.getdata(source, "SCI"))


@pytest.mark.parametrize("was_primary", [True, False])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
@pytest.mark.parametrize(("shape", "tile"), [((20, 30), None), ((2, 5, 20, 30), (1, 2, 8, 8))])
def test_tile_compression(source, shape, tile, dtype, was_primary):
    array = noise(shape, dtype)
    header = (peer.PrimaryHDU if was_primary else peer.ImageHDU)(array).header
    header["OBJECT"] = "Sun"
    peer.CompImageHDU(array, header, tile_shape=tile).writeto(source, checksum=True)
    (image,), copy = go_round(source)
    assert "tile compression" in image.not_kept[0]
    with peer.open(copy, checksum=True) as hdus:
        hdus.verify("exception")
        assert hdus[1].header["OBJECT"] == "Sun"
        np.testing.assert_array_equal(hdus[1].data, array)
    go_round(source, strip=True)


def test_gzip_and_trailing_bytes_are_named(source):
    peer.writeto(source, noise((5, 7)))
    source.write_bytes(gzip.compress(source.read_bytes() + b"trailer"))
    (image,), _ = go_round(source)
    assert image.not_kept == ("the gzip compression of the file", "7 bytes after the last HDU")


@pytest.mark.parametrize("dtype", ["?", "i1", "u2"])
def test_other_sources(source, dtype):
    array, no_data = noise((2, 5, 7, 3), dtype), None if dtype == "?" else 1
    metadata = Metadata(".png", no_data=no_data, resolution=Resolution(1, 2, None))
    left_out = fits.write(source, [StoredImage.of(array, "khwc", metadata)] * 2)
    assert (left_out[0], len(left_out)) == ("the resolution", 3 if dtype == "?" else 2)
    with peer.open(source, ignore_blank=True) as hdus:
        hdus.verify("exception")
        np.testing.assert_array_equal(hdus[1].data, array[:, ::-1].transpose(0, 3, 1, 2))
    assert fits.read(source)[0].metadata.no_data == no_data


def test_refusals(source):
    observation(source)
    whole = source.read_bytes()
    for size in (0, 100, 2880 + 4, 2880 + 100, 2 * 2880 + 4, 4 * 2880 + 50):
        source.write_bytes(whole[:size])
        with pytest.raises(DamagedFileError, match=r"source\.fits"):
            fits.read(source)
    source.write_bytes(whole[: 3 * 2880])
    with pytest.raises(InputError, match="holds no image") as caught:
        fits.read(source)
    assert not isinstance(caught.value, DamagedFileError)


@pytest.mark.parametrize(
    "change",
    [
        {"unknown": 1},
        {"header": "SIMPLE"},
        {"header": ["SIMPLE  = T"]},
        {"header": [3]},
        {"before": [{"header": ["x" * 81], "data": ""}]},
        {"after": [{"header": ["SIMPLE  = T"], "data": ""}]},
        {"after": [{"header": ["XTENSION= 'A'"], "data": 3}]},
        {"after": 3},
    ],
)
def test_malformed_native(source, change):
    observation(source)
    image = fits.read(source)[0]
    metadata = replace(image.metadata, native=image.metadata.native | change)
    with pytest.raises(InputError, match="malformed"):
        fits.write(source.with_name("copy"), [replace(image, metadata=metadata)])
