"""What the numbers of a `StoredImage` measure, for a job that computes with them and saves them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from patchica.common.arrays import Array


def none_marked(samples: Array, first_channel: int) -> Array:
    return np.array(False)


def equal_to(marker: float | None, samples: Array, first_channel: int) -> Array:
    return np.array(False) if marker is None else samples == marker


def _no_masks() -> Iterator[Array | None]:
    return repeat(None)


@dataclass(frozen=True)
class Quantity:
    """A physical value is `zero` + `scale` × the stored one."""

    # Where the file marks samples as missing. It takes the (H, W, n) channels of one picture and
    # the number of the first, and what it returns broadcasts to them.
    no_data: Callable[[Array, int], Array] = none_marked
    is_picture: bool = True  # and not another one's mask, flags or errors
    is_reduced: bool = False  # a thumbnail, or a level of a pyramid
    has_unnamed_alpha: bool = False
    scale: float = 1
    zero: float = 0
    sidecars: tuple[str, ...] = ()  # the names of other files that mark missing samples
    # For each page in turn, the (H, W, 1 or C) samples that are missing whatever their value.
    masks: Callable[[], Iterator[Array | None]] = _no_masks
