"""The encoder's side of a part: whether to list the colours or the levels that it uses."""

from dataclasses import dataclass

import numpy as np

from patchica.codec.encoder.errors import Errors
from patchica.codec.format.predictive.parts import MAX_COLORS, Alphabet, pack_part, place_samples
from patchica.codec.format.predictive.planes import Plan, code_planes, first_weights
from patchica.codec.format.rangecoder import write_stream
from patchica.common.arrays import Array

_WORTH_LISTING = 0.05  # bits a sample
_MOST_COLOR_CHANNELS, _PIXELS_PER_COLOR = 4, 16
_TRIAL_PIXELS = 1 << 13
_LEAST_TRIAL, _MOST_TRIAL = 16, 4  # A trial takes from a sixteenth to a quarter of the rows.


@dataclass(frozen=True)
class _Way:
    """One way to code a part."""

    planes: Array
    bound: int
    alphabets: list[Alphabet]
    colors: Array | None = None

    def code(self, planes: Array) -> tuple[bytes, Array]:
        """The chunk of its planes or a cut of them, and the samples that a reader will get."""
        period, samples = len(self.alphabets), np.empty(planes.shape, np.int32)
        # The plane before, the same channel of the page before, and the second plane before.
        lags = tuple(lag for lag in dict.fromkeys((1, period, 2)) if lag < len(planes))
        plan = Plan(self.bound, lags, tuple(alphabet.top for alphabet in self.alphabets))

        def write(registers: Array, stream: Array) -> None:
            for channel, alphabet in enumerate(self.alphabets):
                samples[channel::period] = _samples(planes[channel::period], alphabet)
            code_planes((registers, stream), samples, plan, first_weights())

        stream = write_stream(write, planes.nbytes + planes.size // 4 + 64)
        return pack_part(self.colors, plan, self.alphabets, stream), samples

    def likely_size(self, rows: slice) -> float:
        trial = self.planes[: 2 * len(self.alphabets), rows]
        lists = len(pack_part(self.colors, Plan(0, (), ()), self.alphabets, b""))
        return lists + (len(self.code(trial)[0]) - lists) * self.planes.size / trial.size


def encode_part(levels: Array, bound: int, period: int) -> tuple[bytes, Errors]:
    """(pages, h, w, channels) `levels` become those that a reader will get.

    Planes that lie `period` apart are of one channel.
    """
    way, *others = ways = _ways(levels, bound, period)
    if others:  # Numbers in a list hide the spacing of levels, which can do harm, so each is tried.
        rows = _trial_rows(levels[0])
        way = min(ways, key=lambda each: each.likely_size(rows))
    chunk, samples = way.code(way.planes)
    if not way.bound:
        return chunk, Errors(count=levels.size)
    original = levels.copy()
    place_samples(samples, way.alphabets, levels)
    return chunk, Errors.between(original, levels)


def _ways(levels: Array, bound: int, period: int) -> list[_Way]:
    planes = np.moveaxis(levels, 3, 1).reshape(-1, *levels.shape[1:3])
    dense, sparse = zip(
        *(_alphabets(planes[first::period]) for first in range(min(period, len(planes)))),
        strict=True,
    )
    ways = [_Way(planes, bound, list(dense))]
    if any(alphabet.listed is not None for alphabet in sparse):
        ways.insert(0, _Way(planes, 0, list(sparse)))
    if found := _few_colors(levels):
        colors, numbers = found
        ways.insert(0, _Way(numbers, 0, [Alphabet(0, len(colors) - 1)], colors))
    return ways


def _few_colors(levels: Array) -> tuple[Array, Array] | None:
    """The colours from dark to light, and each pixel's number among them."""
    channels = levels.shape[3]
    if not 1 < channels <= _MOST_COLOR_CHANNELS:
        return None
    most = min(MAX_COLORS, levels[..., 0].size // _PIXELS_PER_COLOR)
    shifts = 16 * np.arange(channels, dtype=np.uint64)
    keys = sum(levels[..., index].astype(np.uint64) << shift for index, shift in enumerate(shifts))
    used = np.unique(np.ravel(keys)[:: 1 + np.size(keys) // (4 * MAX_COLORS)])  # a quick glance
    if len(used) > most or len(used := np.unique(keys)) > most:
        return None
    colors = (used[:, None] >> shifts).astype(np.uint16)
    order = np.argsort(colors.sum(1), kind="stable")
    return colors[order], np.argsort(order).astype(np.uint16)[np.searchsorted(used, keys)]


def _trial_rows(page: Array) -> slice:
    """Those where the samples change most, and so no blank margin."""
    wanted = max(len(page) // _LEAST_TRIAL, _TRIAL_PIXELS // page.shape[1])
    count = max(min(wanted, len(page) // _MOST_TRIAL), 1)
    changes = (page[:, 1:] != page[:, :-1]).sum((1, 2))
    top = int(np.convolve(changes, np.ones(count), "valid").argmax())
    return slice(top, top + count)


def _samples(levels: Array, alphabet: Alphabet) -> Array:
    if alphabet.listed is None:
        return levels - alphabet.low
    ranks = np.zeros(alphabet.listed[-1] + 1, np.int32)
    ranks[alphabet.listed] = np.arange(len(alphabet.listed))
    return ranks[levels]


def _alphabets(levels: Array) -> tuple[Alphabet, Alphabet]:
    """The whole range; and the list of the levels in use, if that may pay."""
    low = int(levels.min())
    counts = np.bincount((levels - low).ravel())
    used, dense = np.flatnonzero(counts), Alphabet(low, len(counts) - 1)
    if len(used) == len(counts):
        return dense, dense
    sparse = Alphabet(low, len(used) - 1, used + low)
    # One very common level, such as padding, costs next to nothing either way.
    saved_bits = np.minimum(counts[used], levels.size / 16) @ np.log2(np.gradient(used))
    pays = saved_bits > _WORTH_LISTING * levels.size + 8 * len(sparse.pack())
    return dense, sparse if pays else dense
