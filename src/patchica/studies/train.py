"""From images to a codec model."""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from patchica.codec.encoder.planes import without_alpha
from patchica.codec.format.headers import check_dtype, to_levels
from patchica.codec.format.model import Model, shipped_model
from patchica.codec.training.blank import Design, blank_model
from patchica.codec.training.examples import CROP
from patchica.codec.training.schedule import Recipe, train_model
from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_whole, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Reading, ReadingOptions
from patchica.common.threads import map_in_order, serial_blas
from patchica.images.copies import Copies, digest_of
from patchica.images.sources import Images, Source, gather_sources
from patchica.studies.bookkeeping import versions

_MOST_PIXELS = 48_000_000  # kept of all the images together
_MIN_SIDE, _MIN_PIXELS = 32, 128 * 128
_AMOUNTS = (0.01, 10)


def train(
    images: Images,
    *,
    from_scratch: bool = False,
    amount: float = 1.0,
    seed: int = 0,
    progress: Progress = silent,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Learn a codec model for a collection. Its `save` method writes it.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these, of 8 or 16 bits
    from_scratch : start from nothing, which takes many images, and not from the default model
    amount : multiplies the examples, and so the time
    progress : called with a stage's name and the share of it that is done
    reading : key and axes, for array files, and skip_damaged
    """
    require_whole("--seed", seed, 0)
    if not _AMOUNTS[0] <= amount <= _AMOUNTS[1]:
        raise InputError(f"--amount must be from {_AMOUNTS[0]} to {_AMOUNTS[1]}, not {amount}.")
    gathered, rng = gather_sources(images, Reading(**reading)), np.random.default_rng(seed)
    with serial_blas:
        pictures, inputs, copies = _read(gathered.sources, rng, progress)
        start = blank_model(Design()) if from_scratch else shipped_model()
        model = train_model(pictures, start, Recipe(amount=amount), rng, progress)
    settings = {"from_scratch": bool(from_scratch), "amount": float(amount), "seed": int(seed)}
    notes = [*gathered.notes, *copies.notes]
    warn_about(notes)
    meta = {"settings": settings, "versions": versions(), "inputs": inputs}
    return replace(model, meta=meta | {"notes": notes})


def _levels(pixels: Array, name: str) -> Array:
    check_dtype(pixels.dtype, name)
    return to_levels(pixels)


def _read(
    sources: list[Source], rng: np.random.Generator, progress: Progress
) -> tuple[list[Array], list[dict[str, Any]], Copies]:
    """A random window of each image that has room for blocks, small enough to keep them all."""
    sources = [
        sources[i] for i in np.sort(rng.permutation(len(sources))[: _MOST_PIXELS // CROP**2])
    ]
    side, places = math.isqrt(_MOST_PIXELS // len(sources)), rng.random((len(sources), 2))

    def read(index: int) -> tuple[Array, str, bytes]:
        source = sources[index]
        whole = np.asarray(source.pixels())  # The codec stores missing pixels too.
        pixels = without_alpha(_levels(whole, source.name))
        top, left = (places[index] * np.maximum(np.array(pixels.shape[:2]) - side, 0)).astype(int)
        window = pixels[top : top + side, left : left + side].copy()
        return window, source.sha256(whole), digest_of([pixels])

    pictures, inputs, copies = [], [], Copies()
    for index, (pixels, sha256, digest) in enumerate(map_in_order(read, range(len(sources)))):
        progress("Reading images", (index + 1) / len(sources))
        name = sources[index].name
        is_usable = min(pixels.shape[:2]) >= _MIN_SIDE and np.ptp(pixels, axis=(0, 1)).any()
        if is_usable and copies.is_new(name, digest):
            pictures.append(pixels)
            inputs.append({"name": name, "sha256": sha256})
    if sum(pixels[..., 0].size for pixels in pictures) < _MIN_PIXELS:
        raise InputError(
            f"Too little to train on. It takes {_MIN_PIXELS:,} pixels in images that are not flat "
            f"and have at least {_MIN_SIDE} a side."
        )
    return pictures, inputs, copies
