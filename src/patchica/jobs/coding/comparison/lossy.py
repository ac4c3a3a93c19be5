"""Rate-distortion curves against JPEG, JPEG 2000, WebP and AVIF, from real files."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
from skimage.metrics import structural_similarity

from patchica.codec.encoder.compression import compress
from patchica.codec.encoder.planes import without_alpha
from patchica.codec.format.decoder import decompress
from patchica.codec.format.model import Model, chosen_model
from patchica.common.arrays import Array
from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order
from patchica.images.copies import Copies, digest_of
from patchica.images.preparing import to_picture
from patchica.images.sources import Images, ImageSource, gather_sources
from patchica.jobs.coding.comparison.crops import Crop, crops_at_equal_size
from patchica.jobs.coding.comparison.lossy_rivals import RIVALS, psnr
from patchica.jobs.coding.comparison.result import Comparison
from patchica.jobs.coding.comparison.settings import ComparisonSettings
from patchica.jobs.coding.comparison.summary import OURS, ImageRates, LossyChoices, LossySummary
from patchica.jobs.contests import Contest, Difference
from patchica.jobs.provenance import recorded, versions
from patchica.principal.rate_distortion import rate_difference

PSNR_RANGE = (28.0, 42.0)  # over which sizes are compared
_QUALITIES = (18, 32, 45, 58, 71, 84)  # These span that range on photographs.
_SHOWN_IMAGES = 4
_MIN_SIDE, _MAX_SIDE = 16, 16_383  # The latter is WebP's limit.


def compare_lossy(images: Images, settings: ComparisonSettings, progress: Progress) -> Comparison:
    gathered = gather_sources(images, settings)
    model, grey = chosen_model(settings.model), bool(settings.grey)

    def crops(source: ImageSource) -> list[Crop]:
        return crops_at_equal_size(source.name, _pixels(source, grey), model)

    with collected_notes(gathered.notes) as notes:
        sources = _distinct(gathered.sources, grey, notes)
        curves: list[pd.DataFrame] = []
        for source in sources:
            progress("Coding images", len(curves) / len(sources))
            curves.append(_curves(source, model, grey))
        progress("Coding images", 1.0)
        shown = list(map_in_order(crops, sources[:: math.ceil(len(sources) / _SHOWN_IMAGES)]))

    rates = [_rates(source.name, own) for source, own in zip(sources, curves, strict=True)]
    differences = {rival: _mean_difference(rival, rates) for rival in RIVALS}
    summary = LossySummary(
        rate_against={rival: difference.value for rival, difference in differences.items()},
        differences=differences,
        images=rates,
        notes=recorded(notes),
        settings=LossyChoices(model.id, grey),
        versions=versions("pillow"),
    )
    warn_about(notes)
    table = pd.concat(curves, ignore_index=True)
    return Comparison(table, shown, summary=summary, input_files=gathered.files)


def _distinct(sources: list[ImageSource], grey: bool, notes: list[str]) -> list[ImageSource]:
    """All are read here, so that a bad file shows before the long work."""
    digests = map_in_order(lambda source: digest_of([_pixels(source, grey)]), sources)
    copies, pairs = Copies(), zip(sources, digests, strict=True)
    distinct = [source for source, digest in pairs if copies.is_new(source.name, digest)]
    notes += copies.notes
    return distinct


def _pixels(source: ImageSource, grey: bool) -> Array:
    pixels = without_alpha(np.asarray(source.pixels()))
    if pixels.dtype != np.uint8:
        raise InputError(
            f"{source.name} has {pixels.dtype} pixels. The rivals take only 8 bits, "
            "except with `exact=True`."
        )
    if not _MIN_SIDE <= min(pixels.shape[:2]) <= max(pixels.shape[:2]) <= _MAX_SIDE:
        raise InputError(f"{source.name} must have {_MIN_SIDE} to {_MAX_SIDE:,} pixels a side.")
    if grey or pixels.shape[2] == 1:
        return np.rint(255 * to_picture(pixels)).astype(np.uint8)
    return np.ascontiguousarray(pixels)


def _curves(source: ImageSource, model: Model, grey: bool) -> pd.DataFrame:
    pixels = _pixels(source, grey)

    def measure(job: tuple[str, float]) -> tuple[object, ...]:
        codec, setting = job
        if codec == OURS:
            data = compress(pixels, quality=setting, model=model)
            decoded = decompress(data, model=model)
        else:
            data = RIVALS[codec].encode(pixels, setting)
            decoded = RIVALS[codec].decode(data, pixels.ndim == 3)
        ssim = structural_similarity(  # type: ignore[no-untyped-call]
            pixels.astype(np.float32),
            decoded.astype(np.float32),
            data_range=255,
            channel_axis=2 if pixels.ndim == 3 else None,
        )
        bpp = 8 * len(data) / (len(pixels) * pixels.shape[1])
        return source.name, codec, setting, len(data), bpp, psnr(pixels, decoded), ssim

    ladders = {OURS: _QUALITIES} | {name: rival.ladder for name, rival in RIVALS.items()}
    rows = map_in_order(measure, [(name, each) for name in ladders for each in ladders[name]])
    return pd.DataFrame(rows, columns=["image", "codec", "setting", "bytes", "bpp", "psnr", "ssim"])


def _rates(name: str, curves: pd.DataFrame) -> ImageRates:
    lossy = curves[np.isfinite(curves["psnr"])].rename(columns={"bytes": "rate"})
    ours = lossy[lossy["codec"] == OURS]
    against = {
        rival: rate_difference(ours, lossy[lossy["codec"] == rival], PSNR_RANGE) for rival in RIVALS
    }
    return ImageRates(name, against)


def _mean_difference(rival: str, images: Iterable[ImageRates]) -> Difference:
    changes = [image.against[rival] for image in images]
    known = np.array([change for change in changes if change is not None])
    return Contest("Size at equal PSNR", OURS, rival).judge_mean(known)
