"""What the writers of PNG and the other picture formats share."""

import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError, UnfitFormatError
from patchica.images.formats.exif import EXIF_PREFIX
from patchica.images.formats.losses import native_names
from patchica.images.formats.pictures.reading import (
    MAX_PALETTE_COLORS,
    METERS_PER_INCH,
    RawChunk,
    maximum_of,
)
from patchica.images.formats.stored import (
    MAX_INT32,
    MAX_UINT8,
    MAX_UINT16,
    MAX_UINT32,
    Metadata,
    Resolution,
    StoredImage,
)

_METERS = {
    "inch": METERS_PER_INCH,
    "centimeter": 1e-2,
    "millimeter": 1e-3,
    "micrometer": 1e-6,
    "meter": 1.0,
}
_TYPE_BYTES = 4  # of a chunk or a box
_LARGEST_DENOMINATOR = 10_000  # of a pixel's aspect ratio, where it must be a fraction
_DENSITY_TOLERANCE = 2e-4  # 72 dpi is always rounded by nearly so much, to whole pixels a metre.
_FIELD_NAMES = {
    "maximum": "that {} is white",
    "no_data": "that {} marks missing or transparent samples",
    "resolution": "the resolution",
    "icc_profile": "the ICC profile",
    "exif": "the EXIF data",
    "xmp": "the XMP data",
}


@dataclass(frozen=True)
class FormatLimits:
    """What a format can hold."""

    name: str
    suffixes: Collection[str]  # of the sources whose `native` it reads
    dtypes: Collection[str]
    channels: Collection[int]
    longest_side: int
    features: Collection[str] = ()  # palette, premultiplied, other colors, animation, stack

    def refusal(self, what: str, cure: str = ".tif") -> InputError:
        return UnfitFormatError(f"A {self.name} file cannot hold {what}. Write it as {cure}.")

    def only_image(self, images: Sequence[StoredImage]) -> tuple[StoredImage, list[str]]:
        if len(images) != 1:
            raise self.refusal(f"{len(images)} separate images")
        return self.fitted(images[0])

    def fitted(self, image: StoredImage) -> tuple[StoredImage, list[str]]:
        """The same picture, with only the `native` that this format reads; and what that cost."""
        self._check(image)
        lost = []
        if image.metadata.color == "inverted":
            image = _inverted(image)
            lost.append("that 0 is white (the samples are inverted instead)")
        metadata = image.metadata
        native = dict(metadata.native)
        if "animation" in native and "animation" not in self.features:
            del native["animation"]
            lost.append("the frames' timing")
        if metadata.suffix not in self.suffixes:
            others = {key: value for key, value in native.items() if key != "animation"}
            lost += native_names(replace(metadata, native=others))
            native = {key: value for key, value in native.items() if key == "animation"}
        exif = metadata.exif and metadata.exif.removeprefix(EXIF_PREFIX)
        return replace(image, metadata=replace(metadata, exif=exif, native=native)), lost

    def pages(self, image: StoredImage) -> Iterator[Array]:
        """The pages, refused if a value exceeds the declared depth, where it would wrap round."""
        metadata = image.metadata
        top = len(metadata.palette) - 1 if metadata.palette else metadata.maximum
        for page in image.pages():
            if top is not None and int(page.max()) > top:
                raise self.refusal(f"the value {page.max()} where the largest should be {top}")
            if top is not None and int(page.min()) < -top - 1:
                raise self.refusal(f"the value {page.min()} where the least should be {-top - 1}")
            # imagecodecs checks the strides even of axes of length 1.
            yield page.ravel().reshape(page.shape)

    def _check(self, image: StoredImage) -> None:
        height, width, channels = image.page_shape
        metadata = image.metadata
        color = image.metadata.color
        if image.dtype.name not in self.dtypes:
            raise self.refusal(f"{image.dtype.name} samples")
        if channels not in self.channels or (image.dtype == bool and channels > 1):
            raise self.refusal(f"{channels}-channel pixels of {image.dtype.name}")
        if max(height, width) > self.longest_side:
            raise self.refusal(f"more than {self.longest_side:,} pixels a side")
        if len(image.stack_shape) > 1:
            raise self.refusal("a hyperstack")
        animated = "animation" in self.features and "animation" in metadata.native
        if image.page_count > 1 and not animated and "stack" not in self.features:
            raise self.refusal(f"a stack of {image.page_count:,} pages")
        if metadata.alpha == "premultiplied" and "premultiplied" not in self.features:
            raise self.refusal("premultiplied alpha")
        if metadata.palette and ("palette" not in self.features or channels > 1):
            raise self.refusal("this image's palette")
        is_deep = len(metadata.palette or []) > MAX_PALETTE_COLORS or image.dtype.itemsize > 1
        if metadata.palette and is_deep:
            raise self.refusal("palette indices of more than 8 bits")
        if color is not None and "other colors" not in self.features:
            if color == "cmyk":
                raise self.refusal("CMYK pixels")
            expected = (3 if color == "rgb" else 1) + metadata.alpha_channels
            if color == "other" or channels != expected:
                raise self.refusal(f"{channels} channels that are neither grey nor RGB")


def fields_left_out(metadata: Metadata, held: Collection[str]) -> list[str]:
    """Names the fields that are set, but for those that the file holds."""
    values = {field: getattr(metadata, field) for field in _FIELD_NAMES if field not in held}
    return [
        _FIELD_NAMES[field].format(value) for field, value in values.items() if value is not None
    ]


def depth_of(image: StoredImage) -> tuple[int, list[str]]:
    """The bits of a sample, and the fields that this depth holds: `maximum` or none."""
    if image.dtype == bool:
        return 1, []
    full = 8 * image.dtype.itemsize
    maximum = image.metadata.maximum
    for bits in range(full - 7, full):  # With fewer, a reader would choose a narrower dtype.
        if maximum == maximum_of(bits, image.dtype):
            return bits, ["maximum"]
    return full, []


@contextmanager
def checking_native() -> Iterator[None]:
    """`native` comes from a .pica file and may hold anything. Any slip in it is one message."""
    try:
        yield
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error) as e:
        raise InputError(
            "The image's stored metadata is malformed. Compress the original again."
        ) from e


def stored_chunks(native: dict[str, Any], key: str, reserved: Collection[bytes]) -> list[RawChunk]:
    """The chunks or boxes under `key`. None may have a `reserved` type, which lays out pixels."""
    with checking_native():
        chunks = [
            (kind.encode("latin-1"), text.encode("latin-1")) for kind, text in native.get(key, [])
        ]
        if any(len(kind) != _TYPE_BYTES or kind in reserved for kind, _ in chunks):
            raise ValueError(key)
    return chunks


def animation_timing(image: StoredImage) -> tuple[list[tuple[int, int]], int]:
    """Each frame's delay, as a fraction of a second, and the number of plays (0 for ever)."""
    with checking_native():
        animation = image.metadata.native["animation"]
        delays = [(count, per_second) for count, per_second in animation["delays"]]
        numbers = [animation["plays"], *(number for delay in delays for number in delay)]
        if not all(type(number) is int and 0 <= number <= MAX_UINT32 for number in numbers):
            raise ValueError(numbers)
        if len(delays) != image.page_count or not all(per_second for _, per_second in delays):
            raise ValueError(delays)
    return delays, animation["plays"]


def delays_in_ticks(
    delays: list[tuple[int, int]], rate: int, most: int
) -> tuple[list[int], list[str]]:
    """In whole ticks, of which a second has `rate`, up to `most`; and what rounding loses."""
    exact = [Fraction(*delay) * rate for delay in delays]
    rounded = [min(round(count), most) for count in exact]
    return rounded, [] if rounded == exact else ["the frames' exact timing"]


def narrow_palette(palette: list[list[int]]) -> tuple[Array, list[str]]:
    """RGBA of 8 bits, and what that loses."""
    with checking_native():
        wide = np.array([[*color, MAX_UINT16][:4] for color in palette], np.uint16).reshape(-1, 4)
    colors = (wide >> 8).astype(np.uint8)
    low = wide & MAX_UINT8
    # Some programs widen 8 bits by a shift, and others by repeating them.
    exact = ((low == 0) | (low == colors)).all()
    return colors, [] if exact else ["the low 8 bits of the palette's colours"]


def in_meters(resolution: Resolution) -> tuple[float, float]:
    meters = _METERS[resolution.unit] if resolution.unit else 1
    return resolution.across / meters, resolution.down / meters


def whole_density(resolution: Resolution) -> tuple[tuple[int, int] | None, list[str]]:
    """Whole pixels for each metre, or a ratio of whole numbers."""
    exact = in_meters(resolution)
    if not all(0 < density < MAX_INT32 for density in exact):
        return None, ["the resolution"]
    across, down = round(exact[0]), round(exact[1])
    if resolution.unit is None and (across, down) != exact:
        ratio = Fraction(exact[0] / exact[1]).limit_denominator(_LARGEST_DENOMINATOR)
        density = ratio.as_integer_ratio() if 0 < ratio.numerator <= MAX_INT32 else None
        return density, ["the exact resolution"]
    if not across or not down:
        return None, ["the resolution"]
    close = np.allclose((across, down), exact, rtol=_DENSITY_TOLERANCE, atol=0)
    return (across, down), [] if close else ["the exact resolution"]


def _inverted(image: StoredImage) -> StoredImage:
    metadata = image.metadata
    white = 1 if image.dtype == bool else metadata.maximum or int(np.iinfo(image.dtype).max)
    if image.dtype.kind == "i":
        white = -1  # the sum of the least and the largest value
    greys = image.page_shape[2] - metadata.alpha_channels

    def pages() -> Iterator[Array]:
        for page in image.pages():
            inverted = page.copy()
            inverted[..., :greys] = white - page[..., :greys]
            yield inverted

    no_data = None if metadata.no_data is None else white - metadata.no_data
    return replace(image, pages=pages, metadata=replace(metadata, color="grey", no_data=no_data))
