"""The weights of the denoiser, and their file."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import resources
from typing import IO, Any, NamedTuple

import numpy as np

from patchica.common.archives import ArchiveFormat
from patchica.common.arrays import Array
from patchica.denoising.network import Layer, Network, Round, Tensor

_FORMAT = ArchiveFormat("patchica-denoiser", "denoiser", version=1, max_bytes=10**8)
_LAYER_NAMES = Round._fields[1:]


class Denoiser(NamedTuple):
    """A network for one channel, and one for three."""

    grey: Network
    color: Network


def converted(network: Network, convert: Callable[[Tensor], Tensor]) -> Network:
    """The same network, with each array passed through a function."""

    def layer_of(layer: Layer | None) -> Any:
        return layer and Layer(*(None if array is None else convert(array) for array in layer))

    return [Round(scale, *map(layer_of, layers)) for scale, *layers in network]


def named_arrays(network: Network) -> dict[str, Tensor]:
    """By names such as "3.shares.bias"."""
    return {
        f"{index}.{name}.{part}": array
        for index, weights in enumerate(network)
        for name in _LAYER_NAMES
        for part, array in zip(Layer._fields, getattr(weights, name) or (), strict=False)
        if array is not None
    }


def write_denoiser(file: IO[bytes], denoiser: Denoiser, training: Mapping[str, Any]) -> None:
    """In float16. `training` says how it was made."""
    networks = denoiser._asdict()
    scales = {kind: [each.scale for each in network] for kind, network in networks.items()}
    arrays: dict[str, Any] = {
        f"{kind}.{name}": array.astype(np.float16)
        for kind, network in networks.items()
        for name, array in named_arrays(network).items()
    }
    meta = _FORMAT.stamped({"scales": scales, "training": training})
    np.savez_compressed(file, meta=meta, **arrays)


def read_denoiser(file: IO[bytes], name: str) -> Denoiser:
    return _FORMAT.read(file, name, _from_archive)


@cache
def shipped_denoiser() -> Denoiser:
    with (resources.files(__package__) / "weights.npz").open("rb") as file:
        return read_denoiser(file, "The denoiser's weights.npz")


def _from_archive(arrays: Mapping[str, Array], meta: Any) -> Denoiser:
    def layer(name: str) -> Any:
        parts = [arrays.get(f"{name}.{part}") for part in Layer._fields]
        return None if parts[0] is None else Layer(*parts)

    def network(kind: str) -> Network:
        rounds = [
            Round(scale, *(layer(f"{kind}.{index}.{name}") for name in _LAYER_NAMES))
            for index, scale in enumerate(meta["scales"][kind])
        ]
        return converted(rounds, lambda array: array.astype(np.float32))

    return Denoiser(*map(network, Denoiser._fields))
