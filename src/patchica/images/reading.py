"""From one image file to an array."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.settings import MAX_PIXELS

VAN_HATEREN_SUFFIXES = frozenset({".iml", ".imc"})
VAN_HATEREN_SHAPE = (1024, 1536)

# Most of these open as TIFF, and would give a thumbnail or the sensor's mosaic.
RAW_SUFFIXES = frozenset(
    {".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}
)

_PHOTOMETRIC, _WHITE_IS_ZERO, _BLACK_IS_ZERO = "tiff:PhotometricInterpretation", 0, 1

# EXIF orientation: (transpose first, then the step along rows, the step along columns).
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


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
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.suffix.lower() in RAW_SUFFIXES:
        raise InputError(f"{path} is a camera RAW file. Develop it to a 16-bit TIFF first.")
    if path.suffix.lower() in VAN_HATEREN_SUFFIXES:
        return _read_van_hateren(path)
    with _open(path) as file:
        spec = file.spec()
        channels = _picture_channels(spec, path)
        pixels = file.read_image("unknown")
        # A truncated JPEG comes back as a picture with a grey end; only the error tells.
        if pixels is None or file.has_error:
            raise _unreadable(path, file.geterror())
    if channels != list(range(spec.nchannels)):
        pixels = pixels[..., channels]
    # OpenImageIO inverts such files up to 8 bits only.
    if spec.get(_PHOTOMETRIC) == _WHITE_IS_ZERO and pixels.itemsize > 1:
        pixels[..., 0] = full_scale(pixels.dtype) - pixels[..., 0]
    transpose, down, across = _UPRIGHT.get(spec.get("Orientation"), (False, 1, 1))
    pixels = (pixels.swapaxes(0, 1) if transpose else pixels)[::down, ::across]
    return np.ascontiguousarray(pixels[..., 0] if len(channels) == 1 else pixels)


def page_count(path: Path) -> int:
    """How many pictures a readable file holds."""
    if path.suffix.lower() in VAN_HATEREN_SUFFIXES:
        return 1
    with _open(path) as file:
        count = 1
        while file.seek_subimage(count, 0):
            count += 1
        file.geterror()  # An error that nobody fetched is printed at exit.
    return count


def what_reading_loses(path: Path) -> str | None:
    """The pixels of a readable file that `read_image` converts or leaves out, if any."""
    if path.suffix.lower() in VAN_HATEREN_SUFFIXES:
        return None
    with _open(path) as file:
        spec = file.spec()
    if {spec.get("jpeg:ColorSpace"), spec.get("tiff:ColorSpace")} & {"CMYK", "YCbCrK"}:
        return "CMYK pixels"
    return (
        f"{spec.nchannels} channels"
        if len(_picture_channels(spec, path)) < spec.nchannels
        else None
    )


def full_scale(dtype: np.dtype[Any]) -> int:
    """The value of white: an integer type's largest, and otherwise 1."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    config = OpenImageIO.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    file = OpenImageIO.ImageInput.open(str(path), config)
    if file is None:
        raise _unreadable(path, OpenImageIO.geterror())
    try:
        yield file
    finally:
        file.close()


def _picture_channels(spec: Any, path: Path) -> list[int]:
    """The indices of the grey or RGB channels and of alpha, once the header has passed."""
    if spec.width * spec.height > MAX_PIXELS:
        raise InputError(
            f"{path} has {spec.width}×{spec.height} pixels, and the limit is "
            f"{MAX_PIXELS // 10**6} megapixels. Crop it or cut it into tiles."
        )
    if spec.depth > 1:
        raise InputError(f"{path} is a volume of {spec.depth} slices. Save each as an image.")
    alpha = [spec.alpha_channel] if spec.alpha_channel > 0 else []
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


def _unreadable(path: Path, reason: str) -> InputError:
    reason = reason.strip().partition("\n")[0].rstrip(".") or "the file is damaged"
    return InputError(f"Cannot read {path} as an image ({reason}). Replace it or leave it out.")
