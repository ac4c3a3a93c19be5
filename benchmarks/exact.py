"""Exact coding against JPEG XL's encoder, each on two threads, and a large stack end to end."""

import math
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from threadpoolctl import threadpool_limits

import patchica
from benchmarks.measuring import best_time, print_header, print_row, run_command
from patchica.common.arrays import Array
from patchica.images.finding import find_images
from patchica.images.formats.files import read_stored
from patchica.images.formats.stored import StoredImage
from patchica.jobs.coding.comparison.exact_rivals import jpeg_xl, pictures

_THREADS, _REPEATS = 2, 2
_SIDE, _PAGE_COUNTS = 2048, (32, 256)  # of the large stacks: a quarter of a gigabyte, and two
_NOISE_LEVELS = 8  # enough to hide a repeat


def run(arguments: Namespace) -> None:
    print_header("Images", "Encoding", "To JPEG XL", "Decoding", "To JPEG XL", "Worst of each")
    for folder in filter(None, (arguments.images, arguments.science)):
        images = [read_stored(file)[0] for file in find_images(folder).files]
        with threadpool_limits(_THREADS):
            times = np.array([_times(image) for image in images])
        millions = sum(math.prod(image.shape) for image in images) / 1e6
        encoding, decoding, theirs = times.sum(0)
        cells = [Path(folder).name]
        for ours in (encoding, decoding):
            cells += [f"{millions / ours:.1f} M samples/s", f"{ours / theirs:.2f}"]
        worst_encoding, worst_decoding = (times[:, :2] / times[:, 2:]).max(0)
        print_row([*cells, f"{worst_encoding:.2f}, {worst_decoding:.2f}"])


def _times(image: StoredImage) -> list[float]:
    """The seconds to compress, to decompress, and for JPEG XL to compress."""
    array = image.array()
    pages = list(pictures(image))
    data = patchica.compress(array, axes=image.axes)
    return [
        best_time(partial(patchica.compress, array, axes=image.axes), _REPEATS),
        best_time(partial(patchica.decompress, data), _REPEATS),
        best_time(lambda: [jpeg_xl(page, 0, _THREADS) for page in pages], _REPEATS),
    ]


def large_stack(arguments: Namespace) -> None:
    if not arguments.science:
        print("This takes 16-bit images: name their folder with --science.")
        return
    arrays = (read_stored(file)[0].array() for file in find_images(arguments.science).files)
    tiles = [array for array in arrays if array.ndim == 2 and array.dtype == np.uint16]
    print_header("Stack", "compress", "decompress")
    for count in _PAGE_COUNTS:
        with TemporaryDirectory() as folder:
            source, packed, back = (Path(folder, name) for name in ("a.tif", "a.pica", "b.tif"))
            shape = count, _SIDE, _SIDE
            tifffile.imwrite(source, _pages(tiles, count), shape=shape, dtype=np.uint16)
            runs = [
                run_command("compress", source, "-o", packed),
                run_command("decompress", packed, "-o", back),
            ]
            pairs = zip(tifffile.memmap(back, mode="r"), _pages(tiles, count), strict=True)
            if not all(np.array_equal(*pair) for pair in pairs):
                raise RuntimeError("The stack did not come back exact.")
            cells = (f"{seconds:.0f} s, {megabytes:.0f} MB" for seconds, megabytes in runs)
            print_row([f"{source.stat().st_size / 1e9:.2f} GB", *cells])


def _pages(tiles: list[Array], count: int) -> Iterator[Array]:
    """Mosaics with fresh noise: LZMA would take exact repeats, which no camera gives."""
    random = np.random.default_rng(0)
    for tile in islice(cycle(tiles), count):
        mosaic = np.pad(tile, (0, _SIDE), "symmetric")[:_SIDE, :_SIDE]
        yield mosaic + random.integers(_NOISE_LEVELS, size=mosaic.shape, dtype=np.uint16)
