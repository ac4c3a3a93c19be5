"""The standard codecs, all through Pillow and behind one interface."""

import io
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from patchica.common.arrays import Array


@dataclass(frozen=True)
class LossyRival:
    """`options` takes a setting, which raises the quality, and whether the image is in colour."""

    format: str
    options: Callable[[float, bool], dict[str, Any]]
    ladder: tuple[float, ...]  # settings from about 28 to 42 dB
    settings: Sequence[float]  # all, for a search

    def encode(self, pixels: Array, setting: float) -> bytes:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, self.format, **self.options(setting, pixels.ndim == 3))
        return file.getvalue()

    def encode_to_size(self, pixels: Array, size: int) -> bytes:
        """The lowest setting whose file is at least this large, or else the highest."""
        index = bisect_left(
            self.settings[:-1], size, key=lambda setting: len(self.encode(pixels, setting))
        )
        return self.encode(pixels, self.settings[index])

    @staticmethod
    def decode(data: bytes, color: bool) -> Array:
        with Image.open(io.BytesIO(data)) as image:
            return np.asarray(image.convert("RGB" if color else "L"))


def psnr(pixels: Array, decoded: Array) -> float:
    """Of 8-bit pixels, in decibels."""
    error = np.square(pixels - decoded.astype(np.float32)).mean(dtype=np.float64)
    return float(10 * np.log10(255**2 / error)) if error else np.inf


RIVALS = {
    "JPEG": LossyRival(
        "JPEG",
        lambda quality, _: {"quality": int(quality), "optimize": True},
        (8, 20, 45, 75, 90, 97),
        range(1, 101),
    ),
    "JPEG 2000": LossyRival(
        "JPEG2000",
        lambda decibels, color: {
            "quality_mode": "dB",
            "quality_layers": [decibels],
            "irreversible": True,
            "no_jp2": True,
            "mct": int(color),
        },
        (26, 30, 34, 38, 42, 48),
        np.arange(18, 60, 0.05).tolist(),
    ),
    "WebP": LossyRival(
        "WEBP",
        lambda quality, _: {"quality": quality, "method": 6},
        (2, 15, 45, 78, 90, 99),
        range(101),
    ),
    "AVIF": LossyRival(
        "AVIF",
        lambda quality, color: {
            "quality": int(quality),
            "speed": 6,
            "autotiling": True,
            "subsampling": "4:4:4" if color else "4:0:0",
            "advanced": {"tune": "psnr"},
        },
        (10, 26, 42, 58, 75, 90),
        range(100),
    ),
}
