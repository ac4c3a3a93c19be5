"""FITS headers as lists of cards. astropy would mend or refuse those that break the standard."""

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
BLOCK, CARD = 2880, 80
SCALING = ("BSCALE", "BZERO", "BLANK", "BUNIT")
NO_CHECKSUM = "0" * 16

_STORED = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_WARNING_FILTERS = threading.RLock()  # Threads would restore each other's.


@contextmanager
def quiet() -> Iterator[None]:
    """astropy warns about the odd cards that are kept here as they are."""
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        yield


@dataclass(frozen=True)
class Samples:
    """What a header says of its image."""

    shape: tuple[int, ...]
    stored: np.dtype[Any]
    dtype: np.dtype[Any]  # of the other sign than `stored`, where BZERO says just that
    no_data: int | None

    @classmethod
    def of(cls, cards: Sequence[str]) -> Self:
        axes = range(value_of(cards, "NAXIS"), 0, -1)
        shape = tuple(value_of(cards, f"NAXIS{axis}") for axis in axes)
        stored = np.dtype(_STORED[value_of(cards, "BITPIX")])
        dtype = stored.newbyteorder("=")
        if stored.kind == "f":
            return cls(shape, stored, dtype, None)
        other = np.dtype(f"{'u' if stored.kind == 'i' else 'i'}{stored.itemsize}")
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
    return (values.view(f"u{dtype.itemsize}") ^ (1 << (8 * dtype.itemsize - 1))).view(dtype)


def keyword(card: str) -> str:
    return card[:8].rstrip()


def value_of(cards: Sequence[str], name: str) -> Any:
    """None if the card is missing or cannot be parsed."""
    card = next((card for card in cards if keyword(card) == name), None)
    if card is None:
        return None
    with quiet():
        try:
            return fits.Card.fromstring(card).value
        except (fits.VerifyError, ValueError):
            return None


def with_value(cards: Sequence[str], name: str, text: str) -> list[str]:
    """With another string in that card, and its comment where it was."""
    changed = []
    for card in cards:
        if keyword(card) == name:
            start, comment = f"{name:8}= '{text:8}'", card.find("/")
            card = start if comment < 0 else (start.ljust(comment) + card[comment:])[:CARD].rstrip()
        changed.append(card)
    return changed


def split_cards(text: str) -> list[str]:
    cards = [text[start : start + CARD].rstrip(" ") for start in range(0, len(text), CARD)]
    ends = [index for index, card in enumerate(cards) if keyword(card).rstrip("\0") == "END"]
    return cards[: ends[0]] if ends else cards


def join_cards(cards: Sequence[str]) -> bytes:
    text = "".join(card.ljust(CARD) for card in [*cards, "END"])
    return text.encode("latin-1") + b" " * (-len(text) % BLOCK)


def cards_of(hdu: Any) -> list[str]:
    with quiet():
        return split_cards(hdu.header.tostring())


def plain_cards(
    shape: Sequence[int], dtype: np.dtype[Any], no_data: int | None, is_first: bool
) -> list[str]:
    """The header of an image of which nothing else is known."""
    nothing = np.broadcast_to(np.zeros((), dtype), shape)
    cards = cards_of(fits.PrimaryHDU(nothing) if is_first else fits.ImageHDU(nothing))
    if no_data is None or dtype.kind == "f":
        return cards
    blank = int(Samples.of(cards).to_stored(np.array([no_data], dtype))[0])
    return [*cards, fits.Card("BLANK", blank).image.rstrip()]


def empty_primary() -> list[str]:
    return cards_of(fits.PrimaryHDU())


def as_extension(header: Any) -> list[str]:
    """astropy gives a compressed primary image its old header, though it follows another HDU."""
    cards = split_cards(header.tostring())
    if "SIMPLE" not in header:
        return cards
    rest = [card for card in cards if keyword(card) not in ("SIMPLE", "EXTEND", "PCOUNT", "GCOUNT")]
    made = {keyword(card): card for card in cards_of(fits.ImageHDU())}
    mandatory = 2 + header["NAXIS"]
    return [made["XTENSION"], *rest[:mandatory], made["PCOUNT"], made["GCOUNT"], *rest[mandatory:]]
