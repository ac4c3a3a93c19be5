"""Exact coding through Pillow and Zarr."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
import zarr
from PIL import Image, ImageOps, ImageSequence

import patchica
import patchica.pillow
from patchica import InputError
from patchica.zarr import PicaCodec


def reopened(image, **options):
    file = io.BytesIO()
    image.save(file, "PICA", **options)
    return Image.open(file)


@pytest.fixture
def picture(photo):
    return Image.fromarray(photo[100:130, 200:243])


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16"])
def test_pillow_is_exact(picture, mode):
    image = picture.convert("L" if mode == "I;16" else mode).convert(mode)
    opened = reopened(image, dpi=(300, 600), xmp=b"<x/>")
    assert (opened.mode, opened.tobytes()) == (mode, image.tobytes())
    assert opened.convert("RGB").tobytes() == image.convert("RGB").tobytes()
    assert (opened.info["dpi"], opened.info["xmp"]) == ((300, 600), b"<x/>")


def test_pillow_keeps_a_palettes_transparency_and_takes_a_bound(picture):
    image = picture.quantize(16)
    image.info["transparency"] = 3
    assert reopened(image).convert("RGBA").tobytes() == image.convert("RGBA").tobytes()
    errors = np.asarray(reopened(picture, max_error=2)) - np.asarray(picture, int)
    assert np.abs(errors).max() == 2


def test_pillow_turns_a_picture_by_the_exif_data_that_it_is_given(picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    opened = reopened(picture, exif=exif)
    assert opened.tobytes() == picture.transpose(Image.Transpose.ROTATE_270).tobytes()
    assert (opened.getexif()[0x0112], exif[0x0112]) == (1, 6)


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "JPEG"])
def test_pillow_turns_an_opened_picture_once_and_leaves_its_tags(picture, kind):
    file, exif = io.BytesIO(), Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker"})
    picture.save(file, kind, exif=exif)
    image, untouched = Image.open(file), Image.open(io.BytesIO(file.getvalue()))
    opened = reopened(image)
    assert opened.tobytes() == ImageOps.exif_transpose(untouched).tobytes()
    assert dict(image.getexif()) == dict(untouched.getexif())
    assert opened.getexif()[0x010F] == "Maker"


def test_pillow_has_a_frame_for_each_page(picture):
    frames = [picture.rotate(angle) for angle in (0, 10, 20)]
    opened = reopened(frames[0], save_all=True, append_images=frames[1:])
    seen = [frame.tobytes() for frame in ImageSequence.Iterator(opened)]
    assert seen == [frame.tobytes() for frame in frames]


def test_an_opened_image_can_be_changed_in_place_and_pickled(picture):
    opened = reopened(picture)
    for image in (picture, opened):
        image.thumbnail((20, 20))
        image.putalpha(100)
    assert (opened.mode, opened.size) == ("RGBA", (20, 14))
    assert pickle.loads(pickle.dumps(opened)).tobytes() == picture.tobytes()


def test_pillow_raises_an_oserror_for_a_damaged_file(picture):
    data = patchica.compress(np.asarray(picture))
    for damaged in (data[:-9], data[:40] + b"?" + data[41:]):
        with pytest.raises(OSError, match="damaged"):
            Image.open(io.BytesIO(damaged))


def zarr_array(store, data, chunks, fill_value=0, shards=None, **options):
    return zarr.create_array(
        store,
        shape=data.shape,
        dtype=data.dtype,
        chunks=chunks,
        shards=shards,
        fill_value=fill_value,
        compressors=None,
        serializer=PicaCodec(**options),
    )


@pytest.fixture
def stack(photo):
    return np.stack([photo[y : y + 30, 200:240, 1] for y in range(5)]).astype(np.int16) * 7 - 900


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", ">i2"])
@pytest.mark.parametrize(
    ("cut", "chunks", "shards"),
    [
        (np.s_[:], (2, 16, 16), None),
        (np.s_[:], (1, 16, 16), (4, 32, 32)),
        (np.s_[0, 0], (16,), None),
    ],
)
def test_zarr_is_exact(stack, dtype, cut, chunks, shards):
    data = stack[cut].astype(dtype)
    array = zarr_array({}, data, chunks, shards=shards)
    array[:] = data
    np.testing.assert_array_equal(array[:], data)


def test_zarr_errors_do_not_add_up_when_a_chunk_is_written_in_parts(stack):
    array = zarr_array({}, stack, (8, 30, 40), fill_value=-1, max_error=3)
    stack[0, 0, :2] = -32768, 32767
    for index, page in enumerate(stack[:-1]):
        array[index] = page
    assert np.abs(array[:-1] - stack[:-1].astype(int)).max() == 3
    assert (array[-1] == -1).all()


def test_zarr_refuses_floats_when_the_array_is_made(stack):
    with pytest.raises(InputError, match="float32"):
        zarr_array({}, stack.astype(np.float32), (1, 30, 40))


def test_zarr_finds_the_codec_without_an_import(stack, tmp_path):
    zarr_array(tmp_path, stack, (2, 30, 40))[:] = stack
    code = f"import zarr; print(zarr.open({str(tmp_path)!r})[:].sum())"
    assert int(subprocess.check_output([sys.executable, "-c", code])) == stack.sum()
