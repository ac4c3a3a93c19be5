"""A damaged or odd file gets patchica's message, and no line from a library."""

import logging
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import OpenImageIO
import pytest
import tifffile
from astropy.io import fits
from image_files import smooth
from PIL import Image
from scipy.io import savemat

from patchica import InputError, read_image
from patchica.images.formats.pictures import png_pixels

# In a process of its own: pytest's log handlers would keep Python from printing any record.
READ_ALL = """
import contextlib, pathlib, sys
import patchica
from patchica.images.formats.files import read_stored
for path in pathlib.Path(sys.argv[1]).iterdir():
    with contextlib.suppress(patchica.InputError):
        patchica.read_image(path)
    with contextlib.suppress(patchica.InputError):
        [image.array() for image in read_stored(path)]
"""


def png_with(header=b"", surplus=b""):
    """With sound checksums, so that only libpng sees the flaw."""
    header = header or bytes([0, 0, 0, 4, 0, 0, 0, 4, 8, 0, 0, 0, 0])
    rows = zlib.compress(bytes(4 * 5) + surplus)
    chunks = [(b"IHDR", header), (b"IDAT", rows), (b"IEND", b"")]
    return png_pixels.joined(chunks, png_pixels.SIGNATURE)


def save_odd_files(folder):
    """Each makes a library log a warning."""
    (folder / "long.png").write_bytes(png_with(surplus=bytes(50)))
    (folder / "depth.png").write_bytes(png_with(bytes([0, 0, 0, 4, 0, 0, 0, 4, 7, 0, 0, 0, 0])))
    strips = iter([png_with(surplus=bytes(50))])
    tifffile.imwrite(folder / "png.tif", strips, shape=(4, 4), dtype="u1", compression="png")
    tifffile.imwrite(folder / "tag.tif", smooth(), extratags=[(274, "H", 1, 77)])


def save_every_format(folder):
    for suffix in ["png", "jpg", "jp2", "webp", "gif", "bmp", "tga", "ppm"]:
        Image.fromarray(smooth()).save(folder / f"a.{suffix}")
    Image.fromarray(smooth()).convert("YCbCr").save(folder / "a.tif", compression="tiff_lzw")
    (folder / "a.jxl").write_bytes(imagecodecs.jpegxl_encode(smooth()))
    for suffix in ["exr", "hdr", "dpx", "sgi"]:
        assert OpenImageIO.ImageBuf(smooth() / np.float32(255)).write(str(folder / f"a.{suffix}"))
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(smooth(1))]).writeto(folder / "a.fits")
    savemat(folder / "a.mat", {"a": smooth()}, do_compression=True)


def output_of(script, folder):
    result = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def test_only_the_users_own_call_of_a_library_prints(tmp_path):
    save_every_format(tmp_path)
    for path in list(tmp_path.iterdir()):
        data = path.read_bytes()
        for place in (len(data) // 8, len(data) // 2):
            path.with_stem(f"cut{place}").write_bytes(data[:place])
            garbled = data[:place] + b"\xaa" * 16 + data[place + 16 :]
            path.with_stem(f"garbled{place}").write_bytes(garbled)
    save_odd_files(tmp_path)
    own_calls = """
import imagecodecs, tifffile
print("Now the user's calls.", file=sys.stderr)
imagecodecs.imread(path.with_name("long.png"))
tifffile.imread(path.with_name("tag.tif"))
"""
    first, from_libpng, from_tifffile = output_of(READ_ALL + own_calls, tmp_path).splitlines()
    assert first == "Now the user's calls."
    assert "Too much image data" in from_libpng
    assert "77 is not a valid ORIENTATION" in from_tifffile


def test_a_log_that_the_user_keeps_gets_the_libraries_records(tmp_path, caplog):
    save_odd_files(tmp_path)
    with caplog.at_level(logging.WARNING):
        read_image(tmp_path / "tag.tif")
        with pytest.raises(InputError, match="damaged"):
            read_image(tmp_path / "depth.png")
    assert {record.name for record in caplog.records} == {"imagecodecs", "tifffile"}
