"""Which pages of a file, or parts of an array, make up each image.

Plainly each page is one. With `channels` or `frames` the pages are sorted into videos: a video is
a list of frames, and a frame is a list of the pages that hold its channels. Each run of so many
frames is then an image.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.layouts import Candidate, axis_lengths, in_standard_order, sensible_lengths
from patchica.common.settings import MAX_PIXELS, ArrayReading, Stacking
from patchica.images.composites import CompositePage, Frame, Page, RecentPages, single_channels
from patchica.images.formats.files import STACK_SUFFIXES, is_tiff, list_pages
from patchica.images.formats.pages import Origin, PageSequence
from patchica.images.formats.stored import MAX_PICTURE_CHANNELS
from patchica.images.reading import DecoderCache, FilePage
from patchica.images.stacks import MANY_CHANNELS, ArrayCache, Stack, StackPage

SomeFrame = TypeVar("SomeFrame")

_ANY_SIDE = range(1, MAX_PIXELS)


class FileImages(NamedTuple):
    pages: dict[str, Page | CompositePage]  # by what follows the file's name in theirs, as "[3]"
    drops_channels: bool  # whether the file has more than the picture's, which are left out


@dataclass(frozen=True)
class FileReader:
    """Lists the images of files, which share its caches."""

    reading: ArrayReading
    stacking: Stacking
    arrays: ArrayCache = field(default_factory=ArrayCache)
    decoders: DecoderCache = field(default_factory=DecoderCache)
    recent: RecentPages = field(default_factory=RecentPages)

    def images(self, path: Path) -> FileImages:
        sequences: list[PageSequence] = []
        pages: list[Page]
        if path.suffix.lower() in STACK_SUFFIXES:
            stack = Stack.open(path, self.reading, self.arrays, self.stacking)
            pages = [StackPage(stack, index) for index in range(len(stack))]
        else:
            sequences = list_pages(path)
            pages = [
                FilePage(sequence, index, self.decoders)
                for sequence in sequences
                if self.stacking.channels or not sequence.is_extra
                for index in range(sequence.count)
            ]
        drops = not self.stacking.channels and any(each.is_extra for each in sequences)
        if not self.stacking.is_stacked:
            return FileImages(dict(zip(_labels(len(pages)), pages, strict=True)), drops)
        videos = self._videos(path, pages)
        if axes := self._axes_of_pages(path, videos):
            return FileImages({"": CompositePage([pages], True, self.recent, axes)}, drops)
        composites: dict[str, Page | CompositePage] = {
            label: CompositePage(frames, self.stacking.channels, self.recent)
            for label, frames in _clips(videos, self.stacking.frames)
        }
        return FileImages(composites, drops)

    def _videos(self, path: Path, pages: list[Page]) -> list[list[Frame]]:
        if isinstance(pages[0], StackPage):
            return [[[page] for page in pages]]
        frames = _frames([page for page in pages if isinstance(page, FilePage)])
        videos = _hyperstack_videos(path, frames) if len(frames) > 1 and is_tiff(path) else []
        videos = videos or [list(frames.values())]
        if not self.stacking.channels:  # Each band is an image of its own, so it is a video too.
            return [[[page] for page in band] for video in videos for band in _bands(path, video)]
        return videos

    def _axes_of_pages(self, path: Path, videos: list[list[Frame]]) -> str | None:
        """Where a file of grey pages names no channels, they are one image, and these its axes."""
        frames = [frame for video in videos for frame in video]
        first = frames[0][0]
        if not (
            self.stacking.channels and self.stacking.frames == 1 and isinstance(first, FilePage)
        ):
            return None
        if len(frames) == 1 or max(map(len, frames)) > 1 or (page := first.pixels(path)).ndim > 2:
            return None
        if self.reading.axes and sorted(self.reading.axes) == sorted("hwc"):
            return self.reading.axes
        # Unless told otherwise, tifffile writes (H, W, 2) as H pages that are two pixels wide.
        width = page.shape[1]
        return "hwc" if width in MANY_CHANNELS and width < len(frames) else "chw"


def _frames(pages: list[FilePage]) -> dict[Origin, Frame]:
    """By the origin of their sequence, with their number within it."""
    frames: dict[Origin, Frame] = {}
    for page in pages:
        sequence = page.sequence
        origin = sequence.origin or (id(sequence),)
        frames.setdefault((*origin, page.index // sequence.bands), []).append(page)
    return frames


def _hyperstack_videos(path: Path, frames: dict[Origin, Frame]) -> list[list[Frame]]:
    from patchica.images.formats.tiff.hyperstacks import list_videos  # It loads tifffile.

    videos = [
        [[page for origin in origins for page in frames.get((*origin, 0), [])] for origins in video]
        for video in list_videos(path)
    ]
    videos = [video for video in videos if all(video)]  # The others are levels of a pyramid.
    covered = sum(len(frame) for video in videos for frame in video)
    return videos if covered == sum(map(len, frames.values())) else []


def _bands(path: Path, video: list[Frame]) -> list[tuple[Page, ...]]:
    if len(set(map(len, video))) > 1:
        raise InputError(f"The pages of {path} differ in their channels. Use pages of one kind.")
    return list(zip(*video, strict=True))


def _clips(videos: list[list[SomeFrame]], length: int) -> Iterator[tuple[str, list[SomeFrame]]]:
    """Each run of so many frames, with a label that tells it from the others."""
    for label, video in zip(_labels(len(videos)), videos, strict=True):
        for start in range(len(video) - length + 1):
            place = f"[{start}:{start + length}]" if length > 1 else f"[{start}]"
            yield label + (place if len(video) > length else ""), video[start : start + length]


def _labels(count: int) -> list[str]:
    return [f"[{index}]" for index in range(count)] if count > 1 else [""]


def require_real(array: Array, name: str) -> None:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} has dtype {array.dtype}, and pixels are real numbers.")


def array_images(
    arrays: dict[int, Array], axes: str | None, stacking: Stacking
) -> dict[int, dict[str, list[Array]]]:
    """The planes of each image by its label, under the place in the list where its video starts.

    With `frames`, single frames that follow each other in the list are one video.
    """
    videos: dict[int, list[Array]] = {}
    open_video = None
    for place, array in arrays.items():
        letters = _array_axes(array, f"array {place}", axes, stacking)
        ordered = in_standard_order(array, letters)
        if "k" in letters or stacking.frames == 1:
            videos[place] = list(ordered) if "k" in letters else [ordered]
            open_video = None
        elif open_video is None:
            open_video = videos[place] = [ordered]
        else:
            open_video.append(ordered)

    def planes(frames: list[Array]) -> list[Array]:
        if stacking.channels:
            return [channel for frame in frames for channel in single_channels(frame)]
        return frames

    return {
        place: {label: planes(frames) for label, frames in _clips([video], stacking.frames)}
        for place, video in videos.items()
    }


def _array_axes(array: Array, name: str, given: str | None, stacking: Stacking) -> str:
    """The channels are last, unless only an earlier axis is short enough to hold them."""
    require_real(array, name)
    counts = MANY_CHANNELS if stacking.channels else range(1, MAX_PICTURE_CHANNELS + 1)
    layouts = ("hw", "hwc", "khw" if stacking.frames > 1 else "chw", "khwc", "kchw")
    sensible = [
        layout
        for layout in layouts
        if sensible_lengths(Candidate(layout, counts), _ANY_SIDE, array.shape)
    ]
    letters = given or next(iter(sensible), "hwc" if array.ndim == 3 else "khwc")
    lengths = axis_lengths(letters, array.shape)
    if lengths is None or not (stacking.channels or lengths.get("c", 1) in counts):
        raise InputError(
            f"{name} has shape {array.shape}, which does not fit `axes={letters!r}` (k frames, "
            "h rows, w columns, c channels). More than four channels take `channels=True`."
        )
    return letters
