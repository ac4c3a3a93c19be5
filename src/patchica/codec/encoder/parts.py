"""The encoder's side of a part: whether to code its levels, or their places in a list.

A part with few distinct colours or levels, such as a label image, may be smaller with a list.
"""

from dataclasses import dataclass

import numpy as np

from patchica.codec.encoder.errors import SampleErrors
from patchica.codec.format.predictive.parts import MAX_COLORS, Alphabet, pack_part, place_samples
from patchica.codec.format.predictive.planes import Plan, code_planes, first_weights
from patchica.codec.format.rangecoder import write_stream
from patchica.common.arrays import Array

# Nobody recorded the data that these were set on. They decide which trials run, and on what.
_WORTH_LISTING = 0.05  # the bits a sample that a list of levels must promise to save
_COMMON_LEVEL_SHARE = 1 / 16  # No level counts for more of the samples than this in that promise.
_PIXELS_PER_COLOR = 16  # A list of colours is tried if each is used so often, on average.
_GLANCE_PIXELS = 4 * MAX_COLORS  # So many are enough to rule out a photograph.
_TRIAL_PIXELS = 1 << 13
_LEAST_TRIAL_SHARE, _MOST_TRIAL_SHARE = 1 / 16, 1 / 4  # of the rows
_TRIAL_PLANES = 2  # of each channel

# A colour is looked up as one number of 64 bits.
_CHANNEL_BITS, _MOST_COLOR_CHANNELS = 16, 4

# A stream gets a little more room than its raw samples take, so that noise is coded only once.
_SPARE_BITS_PER_SAMPLE, _SPARE_BYTES = 2, 64


@dataclass(frozen=True)
class _Representation:
    """One way to turn a part into planes of samples."""

    planes: Array  # (planes, h, w), of levels or of colour numbers
    bound: int  # the largest error allowed
    alphabets: list[Alphabet]  # one for each channel
    colors: Array | None = None

    def code(self, planes: Array) -> tuple[bytes, Array]:
        """The chunk of its planes or a cut of them, and the samples that a reader will get."""
        period = len(self.alphabets)
        samples = np.empty(planes.shape, np.int32)
        # The plane before, the same channel of the page before, and the second plane before.
        distinct_lags = dict.fromkeys((1, period, 2))
        lags = tuple(lag for lag in distinct_lags if lag < len(planes))
        plan = Plan(self.bound, lags, tuple(alphabet.top for alphabet in self.alphabets))

        def write(registers: Array, stream: Array) -> None:
            for channel, alphabet in enumerate(self.alphabets):
                samples[channel::period] = _samples(planes[channel::period], alphabet)
            code_planes((registers, stream), samples, plan, first_weights())

        room = planes.nbytes + planes.size * _SPARE_BITS_PER_SAMPLE // 8 + _SPARE_BYTES
        return pack_part(self.colors, plan, self.alphabets, write_stream(write, room)), samples

    def estimated_size(self, rows: slice) -> float:
        """In bytes, from a trial on these rows of the first planes."""
        trial = self.planes[: _TRIAL_PLANES * len(self.alphabets), rows]
        list_bytes = len(pack_part(self.colors, Plan(0, (), ()), self.alphabets, b""))
        chunk, _ = self.code(trial)
        return list_bytes + (len(chunk) - list_bytes) * self.planes.size / trial.size


def encode_part(levels: Array, bound: int, period: int) -> tuple[bytes, SampleErrors]:
    """(pages, h, w, channels) `levels` become those that a reader will get.

    Planes that lie `period` apart are of one channel.
    """
    choices = _representations(levels, bound, period)
    best = choices[0]
    if len(choices) > 1:  # A list hides the spacing of levels, which can do harm, so each is tried.
        rows = _trial_rows(levels[0])
        best = min(choices, key=lambda choice: choice.estimated_size(rows))
    chunk, samples = best.code(best.planes)
    if not best.bound:
        return chunk, SampleErrors(count=levels.size)
    original = levels.copy()
    place_samples(samples, best.alphabets, levels)
    return chunk, SampleErrors.between(original, levels)


def _representations(levels: Array, bound: int, period: int) -> list[_Representation]:
    """Those worth a trial. One with a list is exact, and comes first so that it wins a tie."""
    choices = []
    if found := _few_colors(levels):
        colors, numbers = found
        choices.append(_Representation(numbers, 0, [Alphabet(0, len(colors) - 1)], colors))
    planes = np.moveaxis(levels, 3, 1).reshape(-1, *levels.shape[1:3])
    ranges, lists = [], []
    for channel in range(min(period, len(planes))):
        whole_range, listed = _alphabets(planes[channel::period])
        ranges.append(whole_range)
        lists.append(listed)
    if any(alphabet.listed is not None for alphabet in lists):
        choices.append(_Representation(planes, 0, lists))
    choices.append(_Representation(planes, bound, ranges))
    return choices


def _few_colors(levels: Array) -> tuple[Array, Array] | None:
    """The colours from dark to light, and each pixel's number among them. None if they are many."""
    channels = levels.shape[3]
    if not 1 < channels <= _MOST_COLOR_CHANNELS:
        return None
    shifts = _CHANNEL_BITS * np.arange(channels, dtype=np.uint64)
    keys = np.zeros(levels.shape[:3], np.uint64)
    for channel, shift in enumerate(shifts):
        keys += levels[..., channel].astype(np.uint64) << shift
    most = min(MAX_COLORS, keys.size // _PIXELS_PER_COLOR)
    glance = keys.ravel()[:: 1 + keys.size // _GLANCE_PIXELS]
    if len(np.unique(glance)) > most:
        return None
    used = np.unique(keys)
    if len(used) > most:
        return None
    colors = (used[:, None] >> shifts).astype(np.uint16)
    order = np.argsort(colors.sum(1), kind="stable")
    ranks = np.argsort(order).astype(np.uint16)
    return colors[order], ranks[np.searchsorted(used, keys)]


def _trial_rows(page: Array) -> slice:
    """The run of rows where the samples change most, and so no blank margin."""
    height, width, _ = page.shape
    wanted = max(int(height * _LEAST_TRIAL_SHARE), _TRIAL_PIXELS // width)
    count = max(min(wanted, int(height * _MOST_TRIAL_SHARE)), 1)
    changes = (page[:, 1:] != page[:, :-1]).sum((1, 2))
    top = int(np.convolve(changes, np.ones(count), "valid").argmax())
    return slice(top, top + count)


def _samples(levels: Array, alphabet: Alphabet) -> Array:
    """Each level's place in the alphabet."""
    if alphabet.listed is None:
        return levels - alphabet.low
    ranks = np.zeros(alphabet.listed[-1] + 1, np.int32)
    ranks[alphabet.listed] = np.arange(len(alphabet.listed))
    return ranks[levels]


def _alphabets(levels: Array) -> tuple[Alphabet, Alphabet]:
    """The whole range; and the list of the levels in use if that may pay, or else the range."""
    low = int(levels.min())
    counts = np.bincount((levels - low).ravel())
    used = np.flatnonzero(counts)
    whole_range = Alphabet(low, len(counts) - 1)
    if len(used) == len(counts):
        return whole_range, whole_range
    listed = Alphabet(low, len(used) - 1, used + low)
    # A sample saves the log of the spacing around its level. But one very common level, such as
    # padding, costs next to nothing either way.
    counted = np.minimum(counts[used], levels.size * _COMMON_LEVEL_SHARE)
    saved_bits = counted @ np.log2(np.gradient(used))
    pays = saved_bits > _WORTH_LISTING * levels.size + 8 * len(listed.pack())
    return whole_range, listed if pays else whole_range
