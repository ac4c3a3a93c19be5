"""Files that no encoder wrote, and whose checksums are right all the same."""

import zlib

import plain_decoder

from patchica.codec.format.container import pack_chunk


def sealed(data):
    width = 4 if data[4] == 1 else 6
    body = data[:5] + len(data).to_bytes(width) + data[5 + width : -4]
    return bytes(body) + zlib.crc32(body).to_bytes(4)


def changed_chunks(data, changes):
    chunks = plain_decoder.read_chunks(data[11:-4])
    body = b"".join(pack_chunk(tag, changes.get(tag, own)) for tag, own in chunks)
    return sealed(data[:11] + body + data[-4:])


def with_true_checks(data, arrays=None):
    """A file of one slab with the check that the plain decoder expects, and that one's image."""
    (image,), (check,) = plain_decoder.decode_all(data, arrays)
    return changed_chunks(data, {b"C": check}), image
