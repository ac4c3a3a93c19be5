"""Areas of one value, such as padding, saturation and scale bars. They have no noise."""

import numpy as np
from scipy import ndimage

from patchica.common.arrays import Array

_PROBE = 4  # pixels a side. Noise that is clipped to half makes one in 65,000 of these flat.
_AREA = 2 * _PROBE - 1  # The smallest square that always holds a probe.


def missing_or_near_flats(channel: Array, missing: Array, reach: int) -> Array:
    """The pixels that are missing, or within about `reach` pixels of a flat area."""
    flat = _flat_probes(channel, missing)
    if not flat.any():
        return missing
    flat = np.pad(flat, (0, 1))  # for the rows and columns that fill no probe
    near = ndimage.maximum_filter(flat, 1 + 2 * (reach // _PROBE))
    return missing | near.repeat(_PROBE, 0).repeat(_PROBE, 1)[: len(missing), : missing.shape[1]]


def in_flat_areas(channel: Array, missing: Array) -> Array:
    """The pixels of all flat squares of 7×7. The channel is of floats."""
    if not _flat_probes(channel, missing).any():
        return np.zeros(channel.shape, bool)
    lowest = ndimage.minimum_filter(np.where(missing, -np.inf, channel), _AREA)
    return ndimage.maximum_filter(lowest == ndimage.maximum_filter(channel, _AREA), _AREA)


def _flat_probes(channel: Array, missing: Array) -> Array:
    rows, columns = np.array(channel.shape) // _PROBE * _PROBE
    corners = channel[:rows:_PROBE, :columns:_PROBE]
    flat = np.ones(corners.shape, bool)
    for down, across in np.ndindex(_PROBE, _PROBE):
        place = slice(down, rows, _PROBE), slice(across, columns, _PROBE)
        flat &= (channel[place] == corners) & ~missing[place]
        if not flat.any():
            break
    return flat
