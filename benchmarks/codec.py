"""Warm encoding against AVIF and decoding against JPEG 2000, each at the same PSNR."""

import io
from argparse import Namespace
from bisect import bisect_left
from functools import partial

import numpy as np
from PIL import Image

import patchica
from benchmarks.measuring import best_time, print_header, print_row
from patchica.common.arrays import Array
from patchica.images.finding import find_images
from patchica.jobs.coding.comparison.lossy_rivals import RIVALS

_EVERY_NTH_IMAGE = 4
_AVIF_QUALITIES = range(0, 100, 4)


def run(arguments: Namespace) -> None:
    files = find_images(arguments.images).files[::_EVERY_NTH_IMAGE]
    print_header(
        "Images", "Quality", "Encoding", "To AVIF", "Decoding", "To JPEG 2000", "Worst of each"
    )
    for mode in ("L", "RGB"):
        images = [np.asarray(Image.open(file).convert(mode)) for file in files]
        for quality in (50, 75):
            times = np.array([_times(image, quality) for image in images])
            encode, avif, decode, jpeg_2000 = times.mean(0)
            ours, rivals = times[:, ::2], times[:, 1::2]
            worst = (ours / rivals).max(0)
            encoding = f"{encode:.2f} s", f"{encode / avif:.1f}"
            decoding = f"{1000 * decode:.0f} ms", f"{decode / jpeg_2000:.1f}"
            print_row([mode, quality, *encoding, *decoding, "{:.1f}, {:.1f}".format(*worst)])


def _times(image: Array, quality: int) -> list[float]:
    """The seconds of our encoder, AVIF's, our decoder and JPEG 2000's."""
    data = patchica.compress(image, quality=quality)
    error = np.square(image - patchica.decompress(data).astype(float)).mean()
    jpeg_2000_file = RIVALS["JPEG 2000"].encode(image, 10 * np.log10(255**2 / error))
    avif = RIVALS["AVIF"]

    def closeness(setting: int) -> float:
        decoded = avif.decode(avif.encode(image, setting), image.ndim == 3)
        return -np.square(image - decoded.astype(float)).mean()

    # The lowest quality at which AVIF is as close as we are, or else the highest.
    setting = _AVIF_QUALITIES[bisect_left(_AVIF_QUALITIES[:-1], -error, key=closeness)]
    return [
        best_time(partial(patchica.compress, image, quality=quality), 1),
        best_time(partial(avif.encode, image, setting), 2),
        best_time(partial(patchica.decompress, data), 5),
        best_time(lambda: Image.open(io.BytesIO(jpeg_2000_file)).load(), 5),
    ]
