"""FITS headers as lists of cards, the lines of "KEYWORD = value / comment".

They are kept as text, since astropy would mend or refuse those that break the standard.
"""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from patchica.common.arrays import Array

SUFFIX = ".fits"
BLOCK_BYTES, CARD_BYTES, KEYWORD_BYTES = 2880, 80, 8
SCALING = ("BSCALE", "BZERO", "BLANK", "BUNIT")  # the keywords that say what the samples mean
NO_CHECKSUM = "0" * 16  # what the card holds while the sum is taken

_MIN_STRING_LENGTH = 8  # The standard's fixed format pads a shorter one.
_BITPIX_DTYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_WARNING_FILTERS = threading.RLock()  # The filters are global, so threads must take turns.


@contextmanager
def without_astropy_warnings() -> Iterator[None]:
    """astropy warns about the odd cards that are kept here as they are."""
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        yield


@dataclass(frozen=True)
class SampleFormat:
    """What a header says of its image."""

    shape: tuple[int, ...]
    stored: np.dtype[Any]
    dtype: np.dtype[Any]  # FITS has no uint16 or int8, but stores them with an offset in BZERO.
    no_data: int | None

    @classmethod
    def of(cls, cards: Sequence[str]) -> Self:
        axes = range(value_of(cards, "NAXIS"), 0, -1)
        shape = tuple(value_of(cards, f"NAXIS{axis}") for axis in axes)
        stored = np.dtype(_BITPIX_DTYPES[value_of(cards, "BITPIX")])
        dtype = stored.newbyteorder("=")
        if stored.kind == "f":
            return cls(shape, stored, dtype, None)
        other_kind = "u" if stored.kind == "i" else "i"
        other = np.dtype(f"{other_kind}{stored.itemsize}")
        zero = np.iinfo(other).min - np.iinfo(stored).min
        if value_of(cards, "BZERO") == zero and value_of(cards, "BSCALE") in (None, 1):
            dtype = other
        blank = value_of(cards, "BLANK")
        if isinstance(blank, float) and blank.is_integer():
            blank = int(blank)
        if not isinstance(blank, int) or not np.iinfo(stored).min <= blank <= np.iinfo(stored).max:
            return cls(shape, stored, dtype, None)
        return cls(shape, stored, dtype, blank + zero if dtype == other else blank)

    def from_stored(self, values: Array) -> Array:
        return _with_sign(values.astype(self.stored.newbyteorder("="), order="C"), self.dtype)

    def to_stored(self, values: Array) -> Array:
        values = values.astype(self.dtype, copy=False)
        return _with_sign(values, self.stored.newbyteorder("=")).astype(self.stored)


def _with_sign(values: Array, dtype: np.dtype[Any]) -> Array:
    """Adding half the range is the same as turning over the top bit."""
    if values.dtype == dtype:
        return values
    top_bit = 1 << (8 * dtype.itemsize - 1)
    return (values.view(f"u{dtype.itemsize}") ^ top_bit).view(dtype)


def keyword(card: str) -> str:
    return card[:KEYWORD_BYTES].rstrip()


def value_of(cards: Sequence[str], name: str) -> Any:
    """None if the card is missing or cannot be parsed."""
    card = next((card for card in cards if keyword(card) == name), None)
    if card is None:
        return None
    with without_astropy_warnings():
        try:
            return fits.Card.fromstring(card).value
        except (fits.VerifyError, ValueError):
            return None


def with_value(cards: Sequence[str], name: str, text: str) -> list[str]:
    """With another string in that card, and its comment where it was."""
    changed = []
    for card in cards:
        if keyword(card) == name:
            start = f"{name:{KEYWORD_BYTES}}= '{text:{_MIN_STRING_LENGTH}}'"
            comment_at = card.find("/")
            if comment_at < 0:
                card = start
            else:
                card = (start.ljust(comment_at) + card[comment_at:])[:CARD_BYTES].rstrip()
        changed.append(card)
    return changed


def split_cards(text: str) -> list[str]:
    cards = [
        text[start : start + CARD_BYTES].rstrip(" ") for start in range(0, len(text), CARD_BYTES)
    ]
    ends = [index for index, card in enumerate(cards) if keyword(card).rstrip("\0") == "END"]
    return cards[: ends[0]] if ends else cards


def join_cards(cards: Sequence[str]) -> bytes:
    text = "".join(card.ljust(CARD_BYTES) for card in [*cards, "END"])
    return text.encode("latin-1") + b" " * (-len(text) % BLOCK_BYTES)


def cards_of(hdu: Any) -> list[str]:
    with without_astropy_warnings():
        return split_cards(hdu.header.tostring())


def plain_cards(
    shape: Sequence[int], dtype: np.dtype[Any], no_data: int | None, is_first: bool
) -> list[str]:
    """The header of an image of which nothing else is known."""
    nothing = np.broadcast_to(np.zeros((), dtype), shape)
    cards = cards_of(fits.PrimaryHDU(nothing) if is_first else fits.ImageHDU(nothing))
    if no_data is None or dtype.kind == "f":
        return cards
    blank = int(SampleFormat.of(cards).to_stored(np.array([no_data], dtype))[0])
    return [*cards, fits.Card("BLANK", blank).image.rstrip()]


def empty_primary() -> list[str]:
    return cards_of(fits.PrimaryHDU())


def as_extension(header: Any) -> list[str]:
    """The cards of an image extension.

    For a primary image that was tile-compressed, astropy gives the primary header that it once
    had, though it now follows another HDU.
    """
    cards = split_cards(header.tostring())
    if "SIMPLE" not in header:
        return cards
    rest = [card for card in cards if keyword(card) not in ("SIMPLE", "EXTEND", "PCOUNT", "GCOUNT")]
    made = {keyword(card): card for card in cards_of(fits.ImageHDU())}
    mandatory = 2 + header["NAXIS"]  # BITPIX, NAXIS and each NAXISn
    return [made["XTENSION"], *rest[:mandatory], made["PCOUNT"], made["GCOUNT"], *rest[mandatory:]]
