"""The choice of where rows go: to this machine's memory or disk, a cluster, or a device."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from array_api_compat import is_dask_array

from patchica.blocks.base import Backend, Blocks
from patchica.blocks.local import LocalBackend, LocalBlocks
from patchica.blocks.storage import InMemory, ScratchFile
from patchica.common.errors import InputError
from patchica.common.settings import Machines

# The modules for Dask and PyTorch are imported on use, as those are extras.


@contextmanager
def open_backend(machines: Machines, on_disk: bool) -> Iterator[Backend]:
    local = LocalBackend(ScratchFile if on_disk else InMemory)
    if machines.scheduler is not None:
        _require_extra("distributed", "scheduler", "dask")
        from patchica.blocks.cluster import connected

        with connected(machines.scheduler) as cluster:
            yield cluster
    elif machines.device is not None:
        _require_extra("torch", "device", "gpu")
        from patchica.blocks.device import DeviceBackend, opened

        with opened(machines.device) as device:
            yield DeviceBackend(device, local)
    else:
        yield local


@contextmanager
def blocks_of(matrix: Any, device: str | None) -> Iterator[Blocks]:
    """The blocks of a NumPy or Dask array. The latter goes to the current client, or to disk."""
    if is_dask_array(matrix):
        client = _current_client() if device is None else None
        if client is not None:
            from patchica.blocks.cluster import ClusterBlocks

            yield ClusterBlocks.of(client, matrix)
            return
        matrix = ScratchFile.stack(chunk.compute() for chunk in matrix.rechunk({1: -1}).blocks)
    if device is None:
        yield LocalBlocks.of(matrix)
        return
    _require_extra("torch", "device", "gpu")
    from patchica.blocks.device import DeviceBlocks, opened

    with opened(device) as target:
        yield DeviceBlocks.of(LocalBlocks.of(matrix), target)


def _current_client() -> Any:
    """None if there is no client. There can be none unless the user has imported `distributed`."""
    try:
        return sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return None


def _require_extra(module: str, option: str, extra: str) -> None:
    if not find_spec(module):
        raise InputError(f"`{option}` needs the extra {extra}: pip install 'patchica[{extra}]'")
