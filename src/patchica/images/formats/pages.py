"""A file's pictures one at a time, for the analyses.

Each format's module has `list_pages` beside `read`. Both decode with the same functions, but
`list_pages` looks only at what gives the samples their meaning, and leaves thumbnails out.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from patchica.common.arrays import Array
from patchica.common.threads import serial_blas
from patchica.images.formats.stored import Metadata, StoredImage

COLOR_CHANNELS = {"grey": 1, "inverted": 1, "palette": 1, "rgb": 3, "cmyk": 4}


@dataclass(frozen=True)
class Page:
    samples: Array  # (H, W, C) as stored, in a masked array if some are missing
    metadata: Metadata = field(default_factory=Metadata)
    orientation: int = 1  # as in EXIF


@dataclass(frozen=True)
class Run:
    """Pages that can only be decoded in turn, such as an animation's. Most pages are one alone.

    It goes to a cluster's workers, so `decode` holds no pixels, and is told where the file is.
    """

    decode: Callable[[Path], Iterator[Page]]
    count: int = 1
    drops_channels: bool = False  # whether the file has more than the picture's


def stored_pages(read: Callable[[Path, bool], list[StoredImage]], path: Path) -> Iterator[Page]:
    """For a format whose metadata takes no time to read."""
    for image in read(path, True):
        for samples in image.pages():
            yield from bands(Page(samples, image.metadata))


def band_count(channels: int, metadata: Metadata) -> int:
    """The channels of a grey image are pictures of their own: stains, wavelengths or slices."""
    return channels - bool(metadata.alpha) if metadata.color in ("grey", "inverted") else 1


def bands(page: Page) -> Iterator[Page]:
    count = band_count(page.samples.shape[2], page.metadata)
    if count == 1:
        yield page
        return
    for band in range(count):
        channels = [band, -1] if page.metadata.alpha else [band]
        yield replace(page, samples=page.samples[..., channels])


def drops_channels(channels: int, metadata: Metadata) -> bool:
    if metadata.color not in ("rgb", "cmyk", "palette"):
        return False
    return channels > COLOR_CHANNELS[metadata.color] + bool(metadata.alpha)


def decoder_threads() -> int:
    """In a worker, the other cores are busy with other images."""
    if threading.current_thread() is not threading.main_thread():
        return 1
    with serial_blas as threads:
        return threads
