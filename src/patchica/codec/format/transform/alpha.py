"""Alpha, kept exactly: each row less the one above it, deflated."""

import zlib

import numpy as np

from patchica.codec.format.container import MalformedError
from patchica.common.arrays import Array


def pack_alpha(alpha: Array) -> bytes:
    changes = np.diff(alpha, axis=0, prepend=np.zeros_like(alpha[:1]))
    return zlib.compress(changes.astype(alpha.dtype.newbyteorder(">")).tobytes())


def unpack_alpha(data: bytes, alpha: Array) -> None:
    """Fill `alpha`. One more byte is asked for, to notice a stream that is too long."""
    try:
        raw = zlib.decompressobj().decompress(data, alpha.nbytes + 1)
    except zlib.error:
        raw = b""
    if len(raw) != alpha.nbytes:
        raise MalformedError("its alpha channel")
    changes = np.frombuffer(raw, alpha.dtype.newbyteorder(">")).reshape(alpha.shape)
    np.cumsum(changes, axis=0, dtype=alpha.dtype, out=alpha)
