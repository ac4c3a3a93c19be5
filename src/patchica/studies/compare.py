"""Rate-distortion curves against JPEG, JPEG 2000, WebP and AVIF, from real files."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter
from skimage.metrics import structural_similarity

from patchica.codec.encoder.compression import compress
from patchica.codec.encoder.planes import without_alpha
from patchica.codec.format.decoder import decompress
from patchica.codec.format.model import Model, ModelChoice, chosen_model
from patchica.common.arrays import Array
from patchica.common.errors import InputError, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Reading, ReadingOptions
from patchica.common.threads import map_in_order
from patchica.images.copies import Copies, digest_of
from patchica.images.preparing import to_picture
from patchica.images.sources import Images, Source, gather_sources
from patchica.principal.rate_distortion import rate_difference
from patchica.report.codec_pages import COMPARISON
from patchica.results.comparisons import OURS, PSNR_RANGE, ComparisonFindings, Sighting
from patchica.results.differences import Contest
from patchica.studies.bookkeeping import versions
from patchica.studies.compare_exact import ExactComparison, compare_exact
from patchica.studies.rivals import RIVALS
from patchica.studies.saving import Saveable

_QUALITIES = (18, 32, 45, 58, 71, 84)
_SHOWN_QUALITY, _SHOWN_IMAGES, _CROP = 32, 4, 128
_SIDES = (16, 16_383)  # WebP's limit


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ComparisonFindings, Saveable):
    """The findings of `compare`, which can be saved, and show as the report in a notebook."""

    page = COMPARISON
    data_files = ("curves.csv", "results.json")


def compare(
    images: Images,
    *,
    model: ModelChoice = None,
    grey: bool = False,
    exact: bool = False,
    max_error: int | None = None,
    progress: Progress = silent,
    **reading: Unpack[ReadingOptions],
) -> Comparison | ExactComparison:
    """Code 8-bit images with patchica and four standard codecs, and compare sizes at equal PSNR.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these
    model : a `Model` or its path; by default the one that ships
    grey : code only the luma
    exact : compare exact sizes with PNG, JPEG XL and JPEG-LS instead, on all that `compress` takes
    max_error : the bound at which `exact` also compares with JPEG-LS; by default 2
    progress : called with a stage's name and the share of it that is done
    reading : key and axes, for array files, and skip_damaged
    """
    if exact and (grey or model is not None):
        raise InputError(
            "--exact codes images as they are, without a model. Leave out --grey and --model."
        )
    if exact:
        return compare_exact(images, max_error, Reading(**reading), progress)
    if max_error is not None:
        raise InputError("--max-error is a part of the exact comparison. Pass --exact too.")
    gathered = gather_sources(images, Reading(**reading))
    chosen, copies = chosen_model(model), Copies()
    # All are read first, so that a bad file shows before the long work.
    digests = map_in_order(lambda source: digest_of([_pixels(source, grey)]), gathered.sources)
    pairs = zip(gathered.sources, digests, strict=True)
    sources = [source for source, digest in pairs if copies.is_new(source.name, digest)]
    notes = [*gathered.notes, *copies.notes]
    curves: list[pd.DataFrame] = []
    for source in sources:
        progress("Coding images", len(curves) / len(sources))
        curves.append(_curves(source, chosen, grey))
    progress("Coding images", 1.0)
    shown = sources[:: -(-len(sources) // _SHOWN_IMAGES)]
    sightings = list(map_in_order(partial(_at_equal_size, model=chosen, grey=grey), shown))

    each = [{"name": s.name, **_differences(c)} for s, c in zip(sources, curves, strict=True)]
    differences = {name: _mean_difference(name, each) for name in RIVALS}
    results = {
        "rate_against": {name: row["value"] for name, row in differences.items()},
        "differences": differences,
        "images": each,
        "notes": notes,
        "settings": {"model": chosen.id, "grey": bool(grey)},
        "versions": versions("pillow"),
    }
    warn_about(notes)
    table = pd.concat(curves, ignore_index=True)
    return Comparison(table, sightings, results, input_files=gathered.files)


def _pixels(source: Source, grey: bool) -> Array:
    pixels = without_alpha(np.asarray(source.pixels()))
    if pixels.dtype != np.uint8:
        raise InputError(
            f"{source.name} has {pixels.dtype} pixels. The rivals take only 8 bits, "
            "except with --exact."
        )
    if not _SIDES[0] <= min(pixels.shape[:2]) <= max(pixels.shape[:2]) <= _SIDES[1]:
        raise InputError(f"{source.name} must have {_SIDES[0]} to {_SIDES[1]:,} pixels a side.")
    if grey or pixels.shape[2] == 1:
        return np.rint(255 * to_picture(pixels)).astype(np.uint8)
    return np.ascontiguousarray(pixels)


def _curves(source: Source, model: Model, grey: bool) -> pd.DataFrame:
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
        return source.name, codec, setting, len(data), bpp, _psnr(pixels, decoded), ssim

    ladders = {OURS: _QUALITIES} | {name: rival.ladder for name, rival in RIVALS.items()}
    rows = map_in_order(measure, [(name, each) for name in ladders for each in ladders[name]])
    return pd.DataFrame(rows, columns=["image", "codec", "setting", "bytes", "bpp", "psnr", "ssim"])


def _psnr(pixels: Array, decoded: Array) -> float:
    error = np.square(pixels - decoded.astype(np.float32)).mean(dtype=np.float64)
    return float(10 * np.log10(255**2 / error)) if error else np.inf


def _differences(curves: pd.DataFrame) -> dict[str, Any]:
    lossy = curves[np.isfinite(curves["psnr"])].rename(columns={"bytes": "rate"})
    ours = lossy[lossy["codec"] == OURS]
    return {
        name: rate_difference(ours, lossy[lossy["codec"] == name], PSNR_RANGE) for name in RIVALS
    }


def _mean_difference(rival: str, images: Iterable[dict[str, Any]]) -> dict[str, Any]:
    changes = np.array([image[rival] for image in images if image[rival] is not None])
    return Contest("Size at equal PSNR", OURS, rival).judge_mean(changes)


def _at_equal_size(source: Source, model: Model, grey: bool) -> list[Sighting]:
    """A detailed part of the original, of our file, and of the rivals' next larger ones."""
    pixels = _pixels(source, grey)
    data = compress(pixels, quality=_SHOWN_QUALITY, model=model)
    files = {OURS: (data, decompress(data, model=model))}
    for name, rival in RIVALS.items():
        theirs = rival.encode_to_size(pixels, len(data))
        files[name] = theirs, rival.decode(theirs, pixels.ndim == 3)

    detail = uniform_filter(np.abs(np.gradient(to_picture(pixels))).sum(0), _CROP, mode="constant")
    top, left = (
        max(0, int(at) - _CROP // 2) for at in np.unravel_index(detail.argmax(), detail.shape)
    )
    part = np.s_[top : top + _CROP, left : left + _CROP]
    crops = [
        Sighting(n, len(d), _psnr(pixels, seen), seen[part].copy())
        for n, (d, seen) in files.items()
    ]
    return [Sighting(source.name, pixels.size, np.inf, pixels[part].copy()), *crops]
