"""Whether a job's patches fit into the memory that it may use."""

import math
from contextlib import AbstractContextManager

from patchica.blocks.backends import open_backend
from patchica.blocks.base import Backend
from patchica.common.errors import InputError
from patchica.common.settings import Machines, Sampling

_DEFAULT_BYTES = 4e9  # Past this, patches go to disk unasked.

# Peak resident sizes, as `python -m benchmarks --only scale` measures them.
_BASE_BYTES = 550e6  # the libraries, a few images and a batch of patches
_BYTES_PER_PIXEL_PAIR = 64  # of the whitening
_BYTES_PER_PAIR = 2000  # of the dependency models
_COPIES = 4  # of the patches, during the whitening


def backend_within_budget(
    machines: Machines, settings: Sampling, pairs: int = 0
) -> AbstractContextManager[Backend]:
    """For a job that will also model this many pairs of components."""
    values, allowed = math.prod(settings.shape), machines.memory_bytes
    least = _BASE_BYTES + max(_BYTES_PER_PIXEL_PAIR * values**2, _BYTES_PER_PAIR * pairs)
    if allowed is not None and allowed < least:
        raise InputError(
            f"`memory={machines.memory!r}` is too little: even with the patches on disk, this job "
            f"needs {math.ceil(least / 1e7) * 10}MB. Allow more, or use a smaller `patch_size`."
        )
    in_memory = least + _COPIES * 4 * values * settings.patches
    return open_backend(machines, on_disk=in_memory > (allowed or _DEFAULT_BYTES))
