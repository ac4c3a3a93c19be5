"""What the tests of the readers share."""

import pickle

import numpy as np
import pytest

from patchica import InputError
from patchica.common.errors import DamagedFileError
from patchica.common.settings import Reading
from patchica.images.sources import gather_sources

SIDES = 21, 35  # odd, so that tiles, strips and packed rows end short


def noise(*shape, dtype="u1", seed=0):
    """Over the whole range of an integer type."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.random(shape) < 0.5 if dtype.kind == "b" else rng.random(shape).astype(dtype)


def smooth(channels=3):
    """What lossy codecs keep well."""
    rows, columns = np.indices(SIDES)
    planes = [60 + 3 * rows + columns, 200 - 2 * columns, 90 + 2 * rows, 30 + rows + columns]
    return np.dstack(planes[:channels]).astype(np.uint8).squeeze()


def at_full_scale(samples, bits):
    limits = np.iinfo(samples.dtype)
    white = 2 ** (bits - (limits.min < 0)) - 1
    scaled = np.rint(samples / white * limits.max).clip(limits.min, limits.max)
    return scaled.astype(samples.dtype)


def pictures(path, **reading):
    """All that an analysis would use. They are read last first, as a worker would get them."""
    sources = pickle.loads(pickle.dumps(gather_sources(path, Reading(**reading)).sources))
    return [source.pixels() for source in sources[::-1]][::-1]


def assert_pictures(path, expected, **reading):
    found = pictures(path, **reading)
    assert len(found) == len(expected)
    for pixels, truth in zip(found, expected, strict=True):
        np.testing.assert_array_equal(np.ma.getdata(pixels), np.ma.getdata(truth), strict=True)
        np.testing.assert_array_equal(np.ma.getmaskarray(pixels), np.ma.getmaskarray(truth))


def assert_refused(path, feature):
    """By name, and not as damaged, so that it isn't skipped."""
    with pytest.raises(InputError, match=feature) as caught:
        pictures(path, skip_damaged=True)
    assert not isinstance(caught.value, DamagedFileError)


def assert_cuts_are_noticed(path, cuts=12):
    """A file that lacks its end is called damaged, unless all of its pixels are still there."""
    data, whole = path.read_bytes(), pictures(path)
    noticed = 0
    for length in np.linspace(0, len(data) - 1, cuts).astype(int):
        path.write_bytes(data[:length])
        try:
            assert_pictures(path, whole)
        except DamagedFileError:
            noticed += 1
    assert noticed > 1
