"""Whether a job's patches fit into the memory that it may use."""

import math
from contextlib import AbstractContextManager

from patchica.blocks.backends import open_backend
from patchica.blocks.base import Backend
from patchica.common.errors import InputError
from patchica.common.layouts import Shape
from patchica.common.settings import Machines

_DEFAULT_BYTES = 4e9  # Past this, patches go to disk unasked: a laptop can spare so much.

# Peak resident sizes, as `python -m benchmarks --only scale` measures them.
_BASE_BYTES = 550e6  # the libraries, a few images and a batch of patches
_BYTES_PER_PIXEL_PAIR = 64  # of the whitening
_BYTES_PER_PAIR = 2000  # of the dependency models
_COPIES = 4  # of the patches, during the whitening

_BYTES_PER_VALUE = 4  # Patches are float32.
_MEGABYTE = 1e6
_ROUNDED_TO_MEGABYTES = 10  # in a message, as the need is only an estimate


def backend_within_budget(
    machines: Machines, shape: Shape, count: int, *, components: int = 0, cuts_twice: bool = False
) -> AbstractContextManager[Backend]:
    """The backend, with the patches on disk if they would not fit in memory.

    There are `count` of this `shape`. A job that models the pairs of its `components` says how many
    it has; if they outnumber the pixels, their responses take more room than the patches. One
    that `cuts_twice` keeps the first responses while it whitens the second patches.
    """
    values = math.prod(shape)
    allowed = machines.memory_bytes
    least = _BASE_BYTES + max(_BYTES_PER_PIXEL_PAIR * values**2, _BYTES_PER_PAIR * components**2)
    if allowed is not None and allowed < least:
        megabytes = math.ceil(least / (_ROUNDED_TO_MEGABYTES * _MEGABYTE)) * _ROUNDED_TO_MEGABYTES
        raise InputError(
            f"`memory='{machines.memory}'` is too little: even with the patches on disk, this job "
            f"needs {megabytes}MB. Allow more, or use a smaller `patch_size`."
        )
    copies = _COPIES + 1 if cuts_twice else _COPIES
    with_patches = least + copies * _BYTES_PER_VALUE * max(values, components) * count
    return open_backend(machines, on_disk=with_patches > (allowed or _DEFAULT_BYTES))
