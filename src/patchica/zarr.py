"""A Zarr 3 codec. Zarr finds it by its entry point, so a reader needs no import of patchica."""

import asyncio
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
    """Stores each chunk as a `.pica` file. Pass it as `serializer`, with `compressors=None`.

    Parameters
    ----------
    max_error : no sample is off by more than this, however often its chunk is written to
    axes : as in `patchica.compress`; they change only the size
    """

    is_fixed_size = False

    max_error: int = 0
    axes: str | None = None

    def __post_init__(self) -> None:
        Target(max_error=self.max_error)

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

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        data = await asyncio.to_thread(self._encode, chunk_data.as_numpy_array(), chunk_spec)
        return chunk_spec.prototype.buffer.from_bytes(data)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        chunk = await asyncio.to_thread(patchica.decompress, chunk_data.to_bytes())
        dtype, shape = chunk_spec.dtype.to_native_dtype(), chunk_spec.shape
        if (chunk.shape, chunk.dtype) != (
            (1, 1, *shape)[-max(len(shape), 2) :],
            dtype.newbyteorder("="),
        ):
            raise InputError(
                f"A chunk holds {chunk.dtype} of shape {chunk.shape}, and the array's chunks are "
                f"{dtype} of shape {shape}."
            )
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk.reshape(shape))

    def _encode(self, chunk: Array, spec: ArraySpec) -> bytes:
        if self.max_error and chunk.dtype.kind != "b":
            chunk = _on_grid(chunk, int(self.max_error), int(spec.fill_value))
        return patchica.compress(np.atleast_2d(chunk), axes=self.axes)


def _on_grid(chunk: Array, bound: int, fill: int) -> Array:
    """The nearest of fixed levels, among which is the fill value.

    Zarr writes to a part of a chunk by decoding it and encoding it again. The errors of
    `compress(max_error=...)` would add up that way, while samples on a grid stay where they are.
    """
    limits, step = np.iinfo(chunk.dtype), 2 * bound + 1
    levels = fill + (chunk.astype(np.int32) - fill + bound) // step * step
    return np.clip(levels, limits.min, limits.max).astype(chunk.dtype)
