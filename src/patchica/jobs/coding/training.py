"""From images to a codec model."""

import math
from dataclasses import dataclass, replace

import numpy as np

from patchica.codec.encoder.planes import without_alpha
from patchica.codec.format.headers import check_dtype, to_levels
from patchica.codec.format.model import Model, shipped_model
from patchica.codec.training.blank import Design, blank_model
from patchica.codec.training.examples import CROP
from patchica.codec.training.schedule import Schedule, train_model
from patchica.common.arrays import Array
from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.progress import Progress
from patchica.common.records import as_json
from patchica.common.settings import Reading, Watched
from patchica.common.signatures import takes
from patchica.common.threads import map_in_order, serial_blas
from patchica.images.copies import Copies, digest_of
from patchica.images.sources import ImageInput, ImageSource, gather_sources
from patchica.jobs.coding.settings import TrainingSettings
from patchica.jobs.provenance import recorded, versions

_MOST_PIXELS = 48_000_000  # kept of all the images together
_MIN_SIDE = 32  # that of the largest block
_MIN_PIXELS = 128 * 128


@dataclass(frozen=True)
class TrainingInput:
    name: str
    sha256: str


@dataclass(frozen=True)
class TrainingSummary:
    """The `meta` of the model."""

    settings: TrainingSettings
    versions: dict[str, str]
    inputs: list[TrainingInput]
    notes: list[str]


@dataclass(frozen=True)
class _Arguments(Watched, Reading, TrainingSettings, ImageInput):
    """Those of `train`."""


@takes(_Arguments)
def train(arguments: _Arguments) -> Model:
    """Learn a codec model for a collection of 8- or 16-bit images.

    It serves lossy files of such images. Exact and bounded-error files need no model.

    Returns
    -------
    Model
        For `compress` and `decompress`. Its ``save`` method writes it.

    Examples
    --------
    >>> import patchica
    >>> brick = patchica.read_image(patchica.sample_photographs()[1])[:128, :128]
    >>> model = patchica.train(brick, amount=0.01)
    >>> data = patchica.compress(brick, quality=60, model=model)
    >>> patchica.pica_info(data)["model"] == model.id
    True
    """
    # The model records these two in their own types, also for `amount=1`.
    settings = arguments.only(
        TrainingSettings, amount=float(arguments.amount), from_scratch=bool(arguments.from_scratch)
    )
    images, rng = gather_sources(arguments.images, arguments), np.random.default_rng(settings.seed)
    with serial_blas, collected_notes(images.notes) as notes:
        pictures, inputs = _read(images.sources, rng, arguments.progress, notes)
        start = blank_model(Design()) if settings.from_scratch else shipped_model()
        schedule = Schedule(amount=settings.amount)
        model = train_model(pictures, start, schedule, rng, arguments.progress)
    warn_about(notes)
    summary = TrainingSummary(settings, versions(), inputs, recorded(notes))
    return replace(model, meta=as_json(summary))


def _levels(pixels: Array, name: str) -> Array:
    check_dtype(pixels.dtype, name)
    return to_levels(pixels)


def _read(
    sources: list[ImageSource], rng: np.random.Generator, progress: Progress, notes: list[str]
) -> tuple[list[Array], list[TrainingInput]]:
    """A random window of each image that has room for blocks, small enough to keep them all."""
    chosen = rng.permutation(len(sources))[: _MOST_PIXELS // CROP**2]
    sources = [sources[index] for index in np.sort(chosen)]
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
            inputs.append(TrainingInput(name, sha256))
    notes += copies.notes
    if sum(pixels[..., 0].size for pixels in pictures) < _MIN_PIXELS:
        raise InputError(
            f"Too little to train on. It takes {_MIN_PIXELS:,} pixels in images that are not flat "
            f"and have at least {_MIN_SIDE} a side."
        )
    return pictures, inputs
