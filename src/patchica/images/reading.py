"""From one image file to its pages, as arrays."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO
import tifffile

from patchica.common.arrays import Array
from patchica.common.errors import DamagedFileError, InputError
from patchica.common.settings import MAX_PAGES, MAX_PIXELS
from patchica.images.formats.exif import turned

VAN_HATEREN_SUFFIXES = frozenset({".iml", ".imc"})
VAN_HATEREN_SHAPE = (1024, 1536)

# Most of these open as TIFF, and would give a thumbnail or the sensor's mosaic.
RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc"),
    *(".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2"),
    *(".srf", ".srw", ".x3f"),
}
_ONE_PAGE_SUFFIXES = VAN_HATEREN_SUFFIXES | {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm"}
_LIMIT = f"{MAX_PIXELS // 10**6} megapixels"

_PHOTOMETRIC, _WHITE_IS_ZERO, _BLACK_IS_ZERO = "tiff:PhotometricInterpretation", 0, 1
_MOSAIC = 32803  # also a photometric interpretation


def read_image(path: str | os.PathLike[str]) -> Array:
    """Read the first picture in an image file, upright and in the file's own dtype.

    Returns
    -------
    ndarray of shape (H, W) for grey, or (H, W, C) for grey and alpha (C = 2), RGB (3) and
    RGBA (4). Colours are not multiplied by alpha.

    Raises
    ------
    InputError
        If the file is missing, damaged, not an image or larger than `MAX_PIXELS`.
    """
    return read_page(Path(path), list_pages(Path(path))[0])


def list_pages(path: Path) -> list[int]:
    """The indices of a file's pictures, less thumbnails and parts without pixels."""
    if not path.is_file():
        raise DamagedFileError(f"{path} is not a file. Check the path.")
    if path.suffix.lower() in RAW_SUFFIXES:
        raise camera_raw(path)
    if path.suffix.lower() in _ONE_PAGE_SUFFIXES:
        return [0]
    with _open(path) as file:
        if file.format_name() == "tiff":
            return _tiff_pages(path)
        pages, page = [], 0
        while file.seek_subimage(page, 0):
            pages += [page] * bool(file.spec().width)
            check_pages(path, page := page + 1)
        file.geterror()  # An error that nobody fetched is printed at exit.
    if not pages:
        raise _unreadable(path, "it holds no pixels")
    return pages


def read_page(path: Path, page: int) -> Array:
    if path.suffix.lower() in VAN_HATEREN_SUFFIXES:
        return _read_van_hateren(path)
    with _open(path) as file:
        if page and not file.seek_subimage(page, 0):
            raise _unreadable(path, file.geterror())
        spec, is_fits = file.spec(), file.format_name() == "fits"
        channels = _picture_channels(spec, path, is_fits)
        pixels = file.read_image("unknown")
        # A truncated JPEG comes back as a picture with a grey end; only the error tells.
        if pixels is None or file.has_error:
            raise _unreadable(path, file.geterror())
    if is_fits:
        pixels = _physical_values(pixels, spec)
    if channels != list(range(spec.nchannels)):
        pixels = pixels[..., channels]
    # OpenImageIO inverts such files up to 8 bits only.
    if spec.get(_PHOTOMETRIC) == _WHITE_IS_ZERO and pixels.itemsize > 1:
        pixels[..., 0] = full_scale(pixels.dtype) - pixels[..., 0]
    return turned(pixels[..., 0] if len(channels) == 1 else pixels, spec.get("Orientation"))


def check_pixels(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{path} has {width}×{height} pixels, and the limit is {_LIMIT}. Crop it or cut it "
            "into tiles."
        )


def check_pages(path: Path, count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"{path} has more than {MAX_PAGES:,} images, the limit. Split it.")


def full_scale(dtype: np.dtype[Any]) -> int:
    """The value of white: an integer type's largest, and otherwise 1."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    config = OpenImageIO.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    file = OpenImageIO.ImageInput.open(str(path), config)
    if file is None:
        reason = OpenImageIO.geterror()
        if re.search("header claims|may not exceed", reason):  # It has limits of its own.
            reason = f"it is too large, or its header is damaged; the limit is {_LIMIT}"
        raise _unreadable(path, reason)
    try:
        yield file
    finally:
        file.close()


def _tiff_pages(path: Path) -> list[int]:
    """OpenImageIO takes a chain of pages that is cut off for one that ends."""
    pages: list[int] = []
    try:
        with tifffile.TiffFile(path) as file:
            for index, page in enumerate(file.pages):
                check_pages(path, index + 1)
                kind = page.aspage()
                if kind.is_dng or kind.photometric == _MOSAIC:
                    raise camera_raw(path)
                pages += [index] * (not (kind.is_reduced or kind.is_mask))
            file.filehandle.seek(file.pages.next_page_offset or 0)
            cut_off = any(file.filehandle.read(file.tiff.offsetsize))
    except InputError:
        raise
    except Exception as error:  # A damaged directory can raise nearly anything.
        raise _unreadable(path, "its list of pages is damaged") from error
    if cut_off:
        raise _unreadable(path, "its later pages are missing")
    return pages or [0]


def _physical_values(stored: Array, spec: Any) -> Array:
    """OpenImageIO applies none of the keywords that say what a FITS file's numbers mean."""
    zero, scale, blank = spec.get("Bzero", 0), spec.get("Bscale", 1), spec.get("Blank")
    missing = stored == (np.nan if blank is None else blank)
    if scale == 1 and not missing.any():
        if zero == 0:
            return stored
        if stored.dtype.kind == "i" and zero == -np.iinfo(stored.dtype).min:
            return stored.view(f"u{stored.itemsize}") + int(zero)  # how FITS holds unsigned ones
    return np.where(missing, np.nan, stored * float(scale) + zero).astype(np.float32)


def _picture_channels(spec: Any, path: Path, is_fits: bool = False) -> list[int]:
    """The indices of the grey or RGB channels and of alpha, once the header has passed."""
    check_pixels(path, spec.width, spec.height)
    # OpenImageIO gives a FITS cube's first slice for each, or takes a few slices for channels.
    if spec.depth > 1 or (is_fits and spec.nchannels in (2, 4)):
        slices = spec.depth * spec.nchannels
        raise InputError(f"{path} is a volume of {slices} slices. Save it as a .npy stack.")
    # For a GIF, OpenImageIO names a channel past the last.
    alpha = [min(spec.alpha_channel, spec.nchannels - 1)] if spec.alpha_channel > 0 else []
    # The first three channels of a grey TIFF with many are named RGB too.
    grey_tiff = spec.get(_PHOTOMETRIC) in (_WHITE_IS_ZERO, _BLACK_IS_ZERO)
    if tuple(spec.channelnames[:3]) == ("R", "G", "B") and not (grey_tiff and spec.nchannels > 4):
        return [0, 1, 2, *alpha]
    if spec.nchannels == 1 + len(alpha):
        return [0, *alpha]
    raise InputError(
        f"{path} has {spec.nchannels} channels that are neither grey nor RGB. "
        "Save the one to analyse as a grey image."
    )


def _read_van_hateren(path: Path) -> Array:
    expected = 2 * VAN_HATEREN_SHAPE[0] * VAN_HATEREN_SHAPE[1]
    size = path.stat().st_size
    if size != expected:
        raise _unreadable(path, f"it has {size:,} bytes, a van Hateren image has {expected:,}")
    return np.fromfile(path, dtype=">u2").astype(np.uint16).reshape(VAN_HATEREN_SHAPE)


def camera_raw(path: Path) -> InputError:
    return InputError(f"{path} is a camera RAW file. Develop it to a 16-bit TIFF first.")


def _unreadable(path: Path, reason: str) -> DamagedFileError:
    reason = reason.strip().partition("\n")[0].rstrip(".") or "the file is damaged"
    return DamagedFileError(f"Cannot read {path} as an image ({reason}).")
