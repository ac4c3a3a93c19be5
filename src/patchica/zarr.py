"""A Zarr 3 codec. Zarr finds it by its entry point, so a reader needs no import of patchica."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

import patchica
from patchica.codec.format.headers import check_dtype
from patchica.codec.settings import Target
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.formats.axes import chosen_axes

_NAME = "patchica.pica"


@dataclass(frozen=True)
class PicaCodec(ArrayBytesCodec):
    """Stores each chunk of a Zarr array as a ``.pica`` file.

    Pass it as the array's ``serializer``, with ``compressors=None``.

    Parameters
    ----------
    max_error : int, default=0
        No sample is off by more than this, however often its chunk is written to.
    axes : str, optional
        A letter for each axis, as in `patchica.compress`. They change only the stored size.

    Examples
    --------
    >>> import numpy as np
    >>> import zarr
    >>> from patchica.zarr import PicaCodec
    >>> stack = np.arange(512, dtype=np.uint16).reshape(2, 16, 16)
    >>> array = zarr.create_array(
    ...     {}, data=stack, chunks=(1, 16, 16), compressors=None, serializer=PicaCodec()
    ... )
    >>> np.array_equal(array[:], stack)
    True
    """

    is_fixed_size = False

    max_error: int = 0
    axes: str | None = None

    def __post_init__(self) -> None:
        Target(max_error=self.max_error)  # It refuses a value that is out of range.

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data.get("configuration", {}))

    def to_dict(self) -> dict[str, Any]:
        configuration = {"max_error": int(self.max_error), "axes": self.axes}
        return {"name": _NAME, "configuration": configuration}

    def evolve_from_array_spec(self, array_spec: ArraySpec) -> Self:
        """Refuses an array when it is made, and not at its first write."""
        check_dtype(array_spec.dtype.to_native_dtype(), "The array")
        if self.axes is not None:
            chosen_axes(self.axes, array_spec.shape, "the array")
        return self

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("The size depends on the samples.")

    async def encode(
        self, chunks_and_specs: Iterable[tuple[NDBuffer | None, ArraySpec]]
    ) -> Iterable[Buffer | None]:
        jobs = [asyncio.to_thread(self._encode, chunk, spec) for chunk, spec in chunks_and_specs]
        return await asyncio.gather(*jobs)

    async def decode(
        self, chunks_and_specs: Iterable[tuple[Buffer | None, ArraySpec]]
    ) -> Iterable[NDBuffer | None]:
        jobs = [asyncio.to_thread(_decode, data, spec) for data, spec in chunks_and_specs]
        return await asyncio.gather(*jobs)

    def _encode(self, chunk: NDBuffer | None, spec: ArraySpec) -> Buffer | None:
        if chunk is None:  # Zarr leaves out a chunk that holds only the fill value.
            return None
        samples = chunk.as_numpy_array()
        if self.max_error and samples.dtype.kind != "b":
            samples = _on_grid(samples, int(self.max_error), int(spec.fill_value))
        data = patchica.compress(np.atleast_2d(samples), axes=self.axes)
        return spec.prototype.buffer.from_bytes(data)


def _decode(data: Buffer | None, spec: ArraySpec) -> NDBuffer | None:
    if data is None:
        return None
    samples = patchica.decompress(data.to_bytes())
    dtype = spec.dtype.to_native_dtype()
    stored_shape = (1,) * max(2 - len(spec.shape), 0) + spec.shape  # as `atleast_2d` made it
    if samples.shape != stored_shape or samples.dtype != dtype.newbyteorder("="):
        raise InputError(
            f"A chunk holds {samples.dtype} of shape {samples.shape}, and the array's chunks are "
            f"{dtype} of shape {spec.shape}."
        )
    return spec.prototype.nd_buffer.from_numpy_array(samples.reshape(spec.shape))


def _on_grid(chunk: Array, bound: int, fill: int) -> Array:
    """Round each sample to a grid of values that are 2·bound + 1 apart and include `fill`.

    Zarr writes to a part of a chunk by decoding it and encoding it again. The errors of
    `compress(max_error=...)` would add up that way, while samples on a grid stay where they are.
    """
    limits = np.iinfo(chunk.dtype)
    step = 2 * bound + 1
    levels = fill + (chunk.astype(np.int32) - fill + bound) // step * step
    return np.clip(levels, limits.min, limits.max).astype(chunk.dtype)
