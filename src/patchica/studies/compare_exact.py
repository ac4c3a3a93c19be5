"""Exact and bounded-error sizes against PNG, JPEG XL and JPEG-LS, from real files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd

from patchica.codec.encoder.compression import Request, write_images
from patchica.common.errors import DamagedFileError, InputError, warn_about
from patchica.common.progress import Progress
from patchica.common.settings import Reading, Target
from patchica.images.arrays import array_shapes, choose_array, read_array
from patchica.images.copies import Copies, digest_of
from patchica.images.formats.axes import array_image
from patchica.images.formats.files import read_stored
from patchica.images.formats.stored import Metadata, StoredImage
from patchica.images.sources import Images, list_inputs, short_names
from patchica.report.codec_pages import EXACT_COMPARISON
from patchica.results.comparisons import OURS, ExactFindings
from patchica.results.differences import Contest
from patchica.studies.bookkeeping import versions
from patchica.studies.exact_rivals import BOUNDED_RIVALS, EXACT_RIVALS, MAX_BOUND, rival_sizes
from patchica.studies.saving import Saveable

_USUAL_BOUND = 2


@dataclass(frozen=True, eq=False, repr=False)
class ExactComparison(ExactFindings, Saveable):
    """The findings of `compare(exact=True)`, which can be saved, and show in a notebook."""

    page = EXACT_COMPARISON
    data_files = ("sizes.csv", "results.json")


def compare_exact(
    images: Images, max_error: int | None, reading: Reading, progress: Progress
) -> ExactComparison:
    bound = Target(max_error=_USUAL_BOUND if max_error is None else max_error).max_error or 0
    if not 1 <= bound <= MAX_BOUND:
        raise InputError(f"--max-error must be from 1 to {MAX_BOUND} here, as for JPEG-LS.")
    inputs, notes = list_inputs(images)
    names = short_names([item for item in inputs.values() if isinstance(item, Path)])
    rows, skipped, copies = [], [], Copies()
    for done, (key, item) in enumerate(inputs.items()):
        progress("Coding images", done / len(inputs))
        name = names[item] if isinstance(item, Path) else f"array {key}"
        try:
            stored = _read(item, name, reading)
            if copies.is_new(name, digest_of(page for image in stored for page in image.pages())):
                rows += list(_measure(name, stored, bound))
        except DamagedFileError:
            if not reading.skip_damaged:
                raise
            skipped.append(name)
    progress("Coding images", 1.0)
    if not rows:
        raise InputError(f"All the files are damaged, such as {skipped[0]}.")
    notes += copies.notes
    if skipped:
        notes.append(f"Skipped as damaged: {', '.join(skipped)}.")

    sizes = pd.DataFrame(rows, columns=["image", "codec", "max_error", "samples", "bytes"])
    sizes["bits"] = 8 * sizes["bytes"] / sizes["samples"]
    results = {
        "tables": [
            _table("Exact", sizes[sizes["max_error"] == 0], list(EXACT_RIVALS)),
            _table(f"Off by at most {bound}", sizes[sizes["max_error"] > 0], list(BOUNDED_RIVALS)),
        ],
        "notes": notes,
        "settings": {"max_error": int(bound)},
        "versions": versions("imagecodecs"),
    }
    warn_about(notes)
    return ExactComparison(sizes, results, input_files=tuple(path.absolute() for path in names))


def _read(item: Any, name: str, reading: Reading) -> list[StoredImage]:
    """Without metadata, as the rivals have none."""
    if not isinstance(item, Path):
        return [array_image(item, reading.axes, name)]
    if reading.key is not None and item.suffix.lower() == ".mat":
        key = choose_array(item, array_shapes(item), reading.key, [])
        return [array_image(read_array(item, key), reading.axes, name)]
    return [replace(image, metadata=Metadata()) for image in read_stored(item, True, reading.axes)]


def _measure(name: str, images: list[StoredImage], bound: int) -> Iterator[tuple[Any, ...]]:
    samples = sum(math.prod(image.shape) for image in images)
    for error, rivals in ((0, EXACT_RIVALS), (bound, BOUNDED_RIVALS)):
        with TemporaryFile() as file:
            ours = write_images(file, images, Request(Target(max_error=error)), name).size
        for codec, size in ({OURS: ours} | rival_sizes(images, rivals, error)).items():
            yield name, codec, error, samples, size


def _table(title: str, sizes: pd.DataFrame, rivals: list[str]) -> dict[str, Any]:
    def row(name: object, own: pd.DataFrame) -> dict[str, Any]:
        sums = own.groupby("codec")[["bytes", "samples"]].sum()
        bits = (8 * sums["bytes"] / sums["samples"]).to_dict()
        against = {rival: bits[OURS] / bits[rival] - 1 for rival in rivals}
        return {"name": name, "bits": bits, "against": against}

    by_image = sizes.pivot_table("bytes", "image", "codec", aggfunc="sum")
    return {
        "title": title,
        "codecs": [OURS, *rivals],
        "rivals": rivals,
        "images": [row(name, own) for name, own in sizes.groupby("image", sort=False)],
        "total": row("All together", sizes),
        "differences": {rival: _total_difference(title, by_image, rival) for rival in rivals},
        "mean_differences": {rival: _mean_difference(title, by_image, rival) for rival in rivals},
    }


def _total_difference(title: str, by_image: pd.DataFrame, rival: str) -> dict[str, Any]:
    ours, theirs = by_image[OURS], by_image[rival]
    left_out = (ours.sum() - ours) / (theirs.sum() - theirs) - 1 if len(by_image) > 1 else []
    contest = Contest(f"Total size, {title.lower()}", OURS, rival)
    return contest.judge(ours.sum() / theirs.sum() - 1, list(left_out), len(by_image))


def _mean_difference(title: str, by_image: pd.DataFrame, rival: str) -> dict[str, Any]:
    """A total may rest on one large file. Here all count alike."""
    contest = Contest(f"Size of an image, {title.lower()}", OURS, rival)
    return contest.judge_mean((by_image[OURS] / by_image[rival] - 1).to_numpy())
