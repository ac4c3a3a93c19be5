"""Which directories of a TIFF file are channels of each other, and which follow in time."""

import math
from pathlib import Path

import numpy as np
from tifffile import TiffFile

from patchica.common.errors import InputError
from patchica.images.formats.pages import Origin
from patchica.images.formats.tiff.directories import DirectoryReader
from patchica.images.formats.tiff.samples import named_errors
from patchica.images.formats.tiff.series import Series, list_directories, list_series

Video = list[list[Origin]]  # frames, each with the origins of its channels' page sequences

_CHANNELS, _TIME = "CSE", "T"  # tifffile's letters; E is the wavelength of emission
_UNNAMED = "QI"


def list_videos(path: Path) -> list[Video]:
    """Each series, or each of its places in depth, along time or else along its last axis."""
    with named_errors(path), TiffFile(path) as file, path.open("rb") as handle:
        reader = DirectoryReader(handle)
        directories = list_directories(path, file, reader, may_turn=True, not_kept=[])
        all_series = list_series(path, file, directories)
    return [video for series in all_series for video in _videos(path, series)]


def _videos(path: Path, series: Series) -> list[Video]:
    if series.directories[0].layout.depth > 1:  # A volume in one directory has no other axes.
        return []
    outer = series.axes.count("k")
    shape, letters = series.shape[:outer], (series.letters or "I")[:outer]
    long_axes = [axis for axis in range(outer) if shape[axis] > 1]
    channel_axes = [axis for axis in long_axes if letters[axis] in _CHANNELS]
    others = [axis for axis in long_axes if axis not in channel_axes]
    if sum(letters[axis] in _UNNAMED for axis in others) > 1:
        raise InputError(
            f"{path} has shape {series.shape}, and doesn't say which axes are channels and time. "
            "Save it with its axes, as OME-TIFF or an ImageJ hyperstack."
        )
    time_axes = [axis for axis in others if letters[axis] == _TIME] or others[-1:]

    origins = [
        (each.offset, repeat, 0) for each in series.directories for repeat in range(series.repeats)
    ]
    inner = [*time_axes, *channel_axes]
    numbers = np.arange(len(origins)).reshape(shape)
    numbers = np.moveaxis(numbers, inner, range(-len(inner), 0))
    frames, channels = (math.prod(shape[a] for a in axes) for axes in (time_axes, channel_axes))
    return [
        [[origins[number] for number in frame] for frame in video]
        for video in numbers.reshape(-1, frames, channels)
    ]
