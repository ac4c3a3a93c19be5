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
from patchica.images.formats.exif import UPRIGHT
from patchica.images.formats.stored import Metadata, StoredImage

COLOR_CHANNELS = {"grey": 1, "inverted": 1, "palette": 1, "rgb": 3, "cmyk": 4}

Origin = tuple[int, ...]  # a place in a file, in the terms of its format


@dataclass(frozen=True)
class DecodedPage:
    """A picture's samples, with what it takes to turn them into upright grey or RGB."""

    samples: Array  # (H, W, C) as stored, in a masked array if some are missing
    metadata: Metadata = field(default_factory=Metadata)
    orientation: int = UPRIGHT  # as in EXIF


@dataclass(frozen=True)
class PageSequence:
    """Pages that can only be decoded in turn, such as an animation's. Most sequences have one.

    It may be sent to a cluster's worker, so `decode` holds no pixels, and takes the file's path.
    """

    decode: Callable[[Path], Iterator[DecodedPage]]
    count: int = 1
    bands: int = 1  # so many pages in a row are the channels of one frame
    # Sequences with one origin hold further channels of the same frames.
    origin: Origin | None = None
    is_extra: bool = False  # whether these are channels besides the picture's, as infrared is


def stored_pages(
    read: Callable[[Path, bool], list[StoredImage]], path: Path
) -> Iterator[DecodedPage]:
    """Decode through the format's `read`, where reading all its metadata takes no time."""
    strip = True
    for image in read(path, strip):
        for samples in image.pages():
            yield from bands(DecodedPage(samples, image.metadata))


def band_count(channels: int, metadata: Metadata) -> int:
    """The channels of a grey image are pictures of their own: stains, wavelengths or slices."""
    return channels - metadata.alpha_channels if metadata.color in ("grey", "inverted") else 1


def bands(page: DecodedPage) -> Iterator[DecodedPage]:
    """A page for each band of a grey image, each with the alpha channel. Any other stays whole."""
    count = band_count(page.samples.shape[2], page.metadata)
    if count == 1:
        yield page
        return
    for band in range(count):
        channels = [band, -1] if page.metadata.alpha else [band]
        yield replace(page, samples=page.samples[..., channels])


def extra_channels(channels: int, metadata: Metadata) -> range:
    """Those of a colour image that lie between its colours and its alpha."""
    if metadata.color not in ("rgb", "cmyk", "palette"):
        return range(0)
    return range(COLOR_CHANNELS[metadata.color], channels - metadata.alpha_channels)


def decoder_threads() -> int:
    """How many threads a decoder may use. Off the main thread, other images keep the cores busy."""
    if threading.current_thread() is not threading.main_thread():
        return 1
    with serial_blas as threads:
        return threads
