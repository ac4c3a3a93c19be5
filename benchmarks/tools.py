"""What each part of the codec earns. Each row trains a model of its own from scratch."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.measuring import print_header, print_row
from patchica import ICA, Model, read_image, sample_photographs
from patchica.codec.encoder.errors import SampleErrors
from patchica.codec.encoder.picture import encode_picture
from patchica.codec.encoder.planes import without_alpha
from patchica.codec.encoder.quality import quality_step
from patchica.codec.encoder.tile_search import Effort
from patchica.codec.format.container import FRAME_BYTES
from patchica.codec.format.model import shipped_model
from patchica.codec.training.bases import principal_axes, sparsest_axes
from patchica.codec.training.blank import Design, blank_model
from patchica.codec.training.schedule import Schedule, train_model
from patchica.common.arrays import Array
from patchica.common.progress import silent
from patchica.common.threads import map_in_order, serial_blas
from patchica.images.finding import find_images
from patchica.images.preparing import to_picture
from patchica.jobs.coding.comparison.lossy import PSNR_RANGE
from patchica.jobs.coding.comparison.lossy_rivals import RIVALS
from patchica.principal.rate_distortion import rate_difference

_RANGES = (PSNR_RANGE, (42.0, 48.0))
# Our settings and JPEG 2000's, from which each curve is drawn.
_QUALITIES, _DECIBELS = (20, 40, 60, 80, 100), (26, 30, 34, 38, 42, 46, 52)
_PEAK = 255
_MIDDLE = np.s_[128:384, 128:384]
_SCALAR = ((0, 0, 0),)  # one state: a plain quantiser, whose step is twice the trellis's
_SCALAR_ERROR_WEIGHT = 2.0  # The data on which this was tuned is not recorded.
_ONLY_8X8 = Effort(modes_tried=(0, 2, 0, 0), error_weight=_SCALAR_ERROR_WEIGHT)


def _plain_ica(residuals: Array, basis: Array) -> Array:
    mixing = ICA(center=False, max_iter=150, tol=1e-2, random_state=0).fit(residuals).mixing_.T
    return mixing / np.linalg.norm(mixing, axis=1, keepdims=True)


def _variants() -> Iterator[tuple[str, Design, Schedule]]:
    design = Design(modes=(1, 1, 1, 1), states=_SCALAR)
    schedule = Schedule(effort=_ONLY_8X8, predict=False, dependent=False, filter_steps=0)
    yield "DCT of 8×8, context from neighbouring blocks", design, schedule
    for name, rotate in (
        ("PCA", principal_axes),
        ("plain ICA", _plain_ica),
        ("orthogonal ICA", sparsest_axes),
    ):
        yield f"{name} in its place", design, replace(schedule, rotate=rotate, keep_dct=False)
    schedule = replace(schedule, dependent=True)
    yield "+ the dependency context", design, replace(schedule, keep_dct=False)
    design = replace(design, modes=Design.modes)
    yield "+ a mixture: 31 bases and the DCT", design, schedule
    schedule = replace(schedule, predict=True)
    yield "+ prediction from the border", design, schedule
    schedule = replace(schedule, effort=replace(Schedule.effort, error_weight=_SCALAR_ERROR_WEIGHT))
    yield "+ blocks of 4×4, 16×16 and 32×32", design, schedule
    yield "+ trellis-coded quantisation", Design(), replace(schedule, effort=Schedule.effort)


def run(arguments: Namespace) -> None:
    files = [file for folder in arguments.others for file in find_images(folder).files]
    if not files:
        print("This takes training images: name their folders with --others.")
        return
    training = [without_alpha(read_image(file)) for file in files]
    colors = [read_image(file)[_MIDDLE] for file in find_images(arguments.images).files]
    greys = [np.rint(_PEAK * to_picture(image)).astype(np.uint8) for image in colors]
    print_header("Model", "28 to 42 dB", "42 to 48 dB")

    def report(name: str, images: list[Array], model: Model, effort: Effort) -> None:
        changes = map_in_order(lambda image: _against_jpeg_2000(image, model, effort), images)
        means = np.nanmean(np.array(list(changes), float), axis=0)
        print_row([name, *(f"{mean:+.1%}" for mean in means)])

    with serial_blas:
        for name, design, schedule in _variants():
            model = train_model(
                training, blank_model(design), schedule, np.random.default_rng(0), silent
            )
            report(name, greys, model, schedule.effort)

    shipped, quick = shipped_model(), Schedule.effort
    unfiltered = Model({name: a for name, a in shipped.arrays.items() if "layer" not in name})
    report("+ the default model's longer training", greys, unfiltered, quick)
    report("+ more modes tried at their true cost", greys, unfiltered, Effort())
    report("+ the filter: the whole codec", greys, shipped, Effort())
    fixed = Model({**shipped.arrays, "rate": np.zeros(1, np.int16)})
    report("The same without adapting probabilities", greys, fixed, Effort())
    samples = [read_image(file) for file in sample_photographs()]
    others = [image for image in samples if image.ndim == 2]
    report("Grey samples, without adapting probabilities", others, fixed, Effort())
    report("Grey samples, the whole codec", others, shipped, Effort())
    unguided = Model({**shipped.arrays, "slopes": np.zeros_like(shipped.arrays["slopes"])})
    report("RGB, without slopes from the first plane", colors, unguided, Effort())
    report("RGB, the whole codec", colors, shipped, Effort())


def _against_jpeg_2000(image: Array, model: Model, effort: Effort) -> list[float | None]:
    """Bjøntegaard's difference in size, in each range of PSNR."""
    pixels = np.atleast_3d(image)
    own = []
    for quality in _QUALITIES:
        chunks, decoded = encode_picture(pixels, quality_step(quality, _PEAK), model, effort)
        own.append((len(chunks) + FRAME_BYTES, SampleErrors.between(pixels, decoded).psnr(_PEAK)))
    rival = RIVALS["JPEG 2000"]
    theirs = []
    for data in (rival.encode(image, setting) for setting in _DECIBELS):
        errors = SampleErrors.between(image, rival.decode(data, image.ndim == 3))
        theirs.append((len(data), errors.psnr(_PEAK)))
    ours, reference = (pd.DataFrame(curve, columns=["rate", "psnr"]) for curve in (own, theirs))
    return [rate_difference(ours, reference, within) for within in _RANGES]
