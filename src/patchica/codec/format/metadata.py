"""An image's metadata, as chunks."""

import json
import re
import zlib
from dataclasses import asdict, replace
from typing import Any, get_args

import numpy as np

from patchica.codec.format import container
from patchica.codec.format.container import ByteSource, Chunk, MalformedError, pack_chunk
from patchica.common.errors import InputError
from patchica.images.formats.stored import Alpha, Color, Metadata, Resolution, Unit

MAX_METADATA_BYTES = 250_000_000  # once inflated: what a forged file can make a reader hold
_BLOBS = {container.ICC: "icc_profile", container.EXIF: "exif", container.XMP: "xmp"}
_FIELDS = ("color", "alpha", "maximum", "no_data", "resolution", "native")  # kept as JSON
_NO_HEADER = -zlib.MAX_WBITS
_SUFFIX = re.compile(rb"[a-z0-9]{1,8}")  # It ends up in a file's name, so it must be harmless.
_WHITE_VALUES = range(1, 1 << 32)
_PALETTE_CHANNELS = (3, 4)  # RGB or RGBA
_BYTE_VALUES = 1 << 8


def pack_metadata(metadata: Metadata, name: str) -> bytes:
    """The chunks, deflated together if that is smaller."""
    values: dict[str, Any] = dict(vars(metadata))
    if metadata.resolution:
        values["resolution"] = asdict(metadata.resolution)
    fields = {key: values[key] for key in _FIELDS if values[key] not in (None, {})}
    chunks = {tag: values[key] for tag, key in _BLOBS.items()}
    if fields:
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        chunks[container.FIELDS] = text.encode(errors="backslashreplace")
    if metadata.palette:
        chunks[container.PALETTE] = _pack_palette(metadata.palette)
    inner = b"".join(pack_chunk(tag, bytes(data)) for tag, data in chunks.items() if data)
    if len(inner) > MAX_METADATA_BYTES:
        raise InputError(
            f"{name} has more than {MAX_METADATA_BYTES // 10**6} MB of metadata, the limit. "
            "Pass `strip=True`."
        )
    deflated = pack_chunk(container.METADATA, zlib.compress(inner, wbits=_NO_HEADER))
    suffix = pack_chunk(container.SUFFIX, metadata.suffix[1:].encode()) if metadata.suffix else b""
    return suffix + min(inner, deflated, key=len)


def unpack_metadata(chunks: list[Chunk]) -> Metadata:
    found = {chunk.tag: chunk.read() for chunk in chunks}
    try:
        if container.METADATA in found:
            inflater = zlib.decompressobj(_NO_HEADER)
            inner = inflater.decompress(found[container.METADATA], MAX_METADATA_BYTES + 1)
            _require(inflater.eof)
            for chunk in container.read_chunks(ByteSource.of_bytes(inner), 0, len(inner)):
                found[chunk.tag] = chunk.read()
        metadata = _from_fields(json.loads(found.get(container.FIELDS, "{}")))
        if container.PALETTE in found:
            metadata = replace(metadata, palette=_unpack_palette(found[container.PALETTE]))
        if container.SUFFIX in found:
            _require(_SUFFIX.fullmatch(found[container.SUFFIX]))
            metadata = replace(metadata, suffix="." + found[container.SUFFIX].decode())
    except (zlib.error, ValueError, TypeError, LookupError, RecursionError):
        raise MalformedError("its metadata") from None
    blobs: dict[str, Any] = {key: found.get(tag) for tag, key in _BLOBS.items()}
    return replace(metadata, **blobs)


def _from_fields(fields: dict[str, Any]) -> Metadata:
    known = {key: fields[key] for key in _FIELDS if key in fields}
    if "resolution" in known:
        resolution = known["resolution"] = Resolution(**known["resolution"])
        _require(0 < resolution.across < np.inf and 0 < resolution.down < np.inf)
        _require(resolution.unit in (None, *get_args(Unit)))
    metadata = Metadata(**known)
    _require(metadata.color in (None, *get_args(Color)))
    _require(metadata.alpha in (None, *get_args(Alpha)))
    _require(isinstance(metadata.no_data, int | None) and isinstance(metadata.native, dict))
    _require(metadata.maximum is None or metadata.maximum in _WHITE_VALUES)
    return metadata


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _pack_palette(palette: list[list[int]]) -> bytes:
    """A low byte is stored as its excess over the high one, which is 0 in a palette of 8 bits."""
    high, low = np.divmod(np.array(palette).T, _BYTE_VALUES)
    return bytes([len(high)]) + np.array([high, low - high]).astype(np.uint8).tobytes()


def _unpack_palette(data: bytes) -> list[list[int]]:
    channels = data[0]
    _require(channels in _PALETTE_CHANNELS and len(data) > 1)
    high, excess = np.frombuffer(data[1:], np.uint8).reshape(2, channels, -1)
    low = high + excess  # It wraps round, as the excess did.
    return (_BYTE_VALUES * high.astype(int) + low).T.tolist()
