"""From images to a FITS file. astropy's own writers need all samples at once, or mend cards."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from patchica.common.errors import InputError
from patchica.images.formats.fits.headers import (
    BLOCK_BYTES,
    CARD_BYTES,
    NO_CHECKSUM,
    SUFFIX,
    SampleFormat,
    empty_primary,
    join_cards,
    keyword,
    plain_cards,
    value_of,
    with_value,
)
from patchica.images.formats.losses import names_of_metadata
from patchica.images.formats.stored import MAX_UINT32, StoredImage

_DTYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
_WORD_BYTES = 4  # A checksum adds up words of this size.
_PUNCTUATION = frozenset(b":;<=>?@[\\]^_`")  # what lies between ASCII's digits and letters

_PlannedHdu = tuple[list[str], bytes | StoredImage]  # the cards and the data


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Returns what FITS could not hold. Channels become the planes of a cube."""
    for image in images:
        if image.dtype.kind != "b" and image.dtype.str[1:] not in _DTYPES:
            raise InputError(f"FITS cannot hold {image.dtype}. Write the image as .npy.")
    try:
        hdus = _hdus(images)
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise InputError(
            "The FITS headers that were stored with the image are malformed. Write it in another "
            "format, such as .npy, or compress its source again."
        ) from error
    with path.open("wb") as file:
        for cards, content in hdus:
            if isinstance(content, bytes):
                filler = b" " if value_of(cards, "XTENSION") == "TABLE" else b"\0"
                file.write(join_cards(cards) + content + filler * (-len(content) % BLOCK_BYTES))
            else:
                _write_image(file, cards, content)
    return list(dict.fromkeys(name for image in images for name in _left_out(image)))


def _hdus(images: Sequence[StoredImage]) -> list[_PlannedHdu]:
    hdus: list[_PlannedHdu] = []
    for index, image in enumerate(images):
        native = image.metadata.native if image.metadata.suffix == SUFFIX else {}
        if set(native) - {"before", "header", "after"}:
            raise ValueError("unknown entries")
        height, width, channels = image.page_shape
        planes = (channels,) if "c" in image.axes else ()
        shape = (*image.stack_shape, *planes, height, width)
        dtype = np.dtype(np.uint8) if image.dtype.kind == "b" else image.dtype
        hdus += [_hdu_without_image(entry) for entry in native.get("before", [])]
        if "header" in native:
            cards = _checked(native["header"])
        else:
            cards = plain_cards(shape, dtype, image.metadata.no_data, is_first=index == 0)
        samples = SampleFormat.of(cards)
        if (samples.shape, samples.dtype) != (shape, dtype):
            raise ValueError("the header is that of another image")
        hdus.append((cards, image))
        hdus += [_hdu_without_image(entry) for entry in native.get("after", [])]
    if keyword(hdus[0][0][0]) == "XTENSION":
        hdus.insert(0, (empty_primary(), b""))
    if [keyword(cards[0]) for cards, _ in hdus] != ["SIMPLE"] + ["XTENSION"] * (len(hdus) - 1):
        raise ValueError("the HDUs are out of order")
    return hdus


def _hdu_without_image(entry: Any) -> _PlannedHdu:
    return _checked(entry["header"]), str.encode(entry["data"], "latin-1")


def _checked(cards: Any) -> list[str]:
    if not isinstance(cards, list) or not cards:
        raise ValueError("no cards")
    if any(
        len(str.encode(card, "latin-1")) > CARD_BYTES or keyword(card) == "END" for card in cards
    ):
        raise ValueError("not a card")
    return cards


def _write_image(file: IO[bytes], cards: list[str], image: StoredImage) -> None:
    start = file.tell()
    file.write(join_cards(cards))
    has_sums = any(keyword(card) in ("CHECKSUM", "DATASUM") for card in cards)
    total = size = 0
    for data in _planes(image, SampleFormat.of(cards)):
        file.write(data)
        if has_sums:
            total += _word_sum(data, size)
        size += len(data)
    file.write(bytes(-size % BLOCK_BYTES))
    if has_sums:
        file.seek(start)
        file.write(join_cards(_with_sums(cards, _fold(total))))
        file.seek(0, os.SEEK_END)


def _planes(image: StoredImage, samples: SampleFormat) -> Iterator[bytes]:
    for _, page in zip(range(image.page_count), image.pages(), strict=True):
        for channel in range(page.shape[2]):
            yield samples.to_stored(page[::-1, :, channel]).tobytes()


def _with_sums(cards: list[str], data_sum: int) -> list[str]:
    if str(value_of(cards, "DATASUM")).strip() != str(data_sum):
        cards = with_value(cards, "DATASUM", str(data_sum))
    cards = with_value(cards, "CHECKSUM", NO_CHECKSUM)
    total = _fold(data_sum + _word_sum(join_cards(cards), 0))
    return with_value(cards, "CHECKSUM", _as_characters(MAX_UINT32 - total))


def _word_sum(data: bytes, position: int) -> int:
    """The sum of the big-endian words. `data` lies at `position`, and may start or end mid-word."""
    lacking_before = position % _WORD_BYTES
    lacking_after = -(position + len(data)) % _WORD_BYTES
    words = np.frombuffer(bytes(lacking_before) + data + bytes(lacking_after), ">u4")
    return int(words.sum(dtype=np.uint64))


def _fold(total: int) -> int:
    """In ones' complement, carries come back in at the bottom."""
    while total > MAX_UINT32:
        total = (total & MAX_UINT32) + (total >> (8 * _WORD_BYTES))
    return total


def _as_characters(value: int) -> str:
    """The FITS standard's appendix J: each byte is the sum of four letters or digits."""
    columns = [_four_characters(byte) for byte in value.to_bytes(_WORD_BYTES)]
    text = "".join(chr(code) for row in zip(*columns, strict=True) for code in row)
    return text[-1] + text[:-1]  # The value starts one byte before a word does.


def _four_characters(byte: int) -> list[int]:
    codes = [ord("0") + byte // 4] * 4
    codes[0] += byte % 4
    for first in (0, 2):
        while _PUNCTUATION.intersection(codes[first : first + 2]):
            codes[first] += 1
            codes[first + 1] -= 1
    return codes


def _left_out(image: StoredImage) -> list[str]:
    metadata = replace(image.metadata, no_data=None)
    if metadata.suffix == SUFFIX:
        metadata = replace(metadata, native={})
    names = names_of_metadata(metadata)
    if image.page_shape[2] > 1:
        names.append("the meaning of the channels, which become planes of a cube")
    if image.dtype.kind == "b":
        names.append("the depth of 1 bit (the samples become bytes of 0 and 1)")
    return names
