"""Exact and bounded-error sizes against PNG, JPEG XL and JPEG-LS, from real files."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd

from patchica.codec.encoder.compression import CodingRequest, write_images
from patchica.codec.settings import Target
from patchica.common.arrays import Array
from patchica.common.errors import DamagedFileError, InputError, collected_notes, warn_about
from patchica.common.progress import Progress
from patchica.common.settings import Reading
from patchica.images.arrays import array_shapes, choose_array, read_array
from patchica.images.copies import Copies, digest_of
from patchica.images.formats.axes import array_image
from patchica.images.formats.files import read_stored
from patchica.images.formats.stored import Metadata, StoredImage
from patchica.images.sources import Images, list_inputs, short_names
from patchica.jobs.coding.comparison.exact_rivals import BOUNDED_RIVALS, EXACT_RIVALS, rival_sizes
from patchica.jobs.coding.comparison.result import ExactComparison
from patchica.jobs.coding.comparison.settings import ComparisonSettings
from patchica.jobs.coding.comparison.summary import (
    OURS,
    ExactChoices,
    ExactSummary,
    SizeRow,
    SizeTable,
)
from patchica.jobs.contests import Contest, Difference
from patchica.jobs.provenance import recorded, versions


def compare_exact(
    images: Images, settings: ComparisonSettings, progress: Progress
) -> ExactComparison:
    inputs, left_out = list_inputs(images)
    names = short_names([item for item in inputs.values() if isinstance(item, Path)])
    named = [
        (names[item] if isinstance(item, Path) else f"array {key}", item)
        for key, item in inputs.items()
    ]
    with collected_notes(left_out) as notes:
        sizes = _sizes(named, settings, progress, notes)
    exact, bounded = sizes[sizes["max_error"] == 0], sizes[sizes["max_error"] > 0]
    summary = ExactSummary(
        tables=[
            _table("Exact", exact, list(EXACT_RIVALS)),
            _table(f"Off by at most {settings.bound}", bounded, list(BOUNDED_RIVALS)),
        ],
        notes=recorded(notes),
        settings=ExactChoices(settings.bound),
        versions=versions("imagecodecs"),
    )
    warn_about(notes)
    return ExactComparison(sizes, summary=summary, input_files=[path.absolute() for path in names])


def _sizes(
    inputs: list[tuple[str, Path | Array]],
    settings: ComparisonSettings,
    progress: Progress,
    notes: list[str],
) -> pd.DataFrame:
    rows, skipped, copies = [], [], Copies()
    for done, (name, item) in enumerate(inputs):
        progress("Coding images", done / len(inputs))
        try:
            stored = _read(item, name, settings)
            if copies.is_new(name, digest_of(page for image in stored for page in image.pages())):
                rows += list(_measure(name, stored, settings.bound))
        except DamagedFileError:
            if not settings.skip_damaged:
                raise
            skipped.append(name)
    progress("Coding images", 1.0)
    if not rows:
        raise InputError(f"All the files are damaged, such as {skipped[0]}.")
    notes += copies.notes
    if skipped:
        notes.append(f"Skipped as damaged: {', '.join(skipped)}.")
    sizes = pd.DataFrame(rows, columns=["image", "codec", "max_error", "samples", "bytes"])
    return sizes.assign(bits=8 * sizes["bytes"] / sizes["samples"])


def _read(item: Path | Array, name: str, reading: Reading) -> list[StoredImage]:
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
            ours = write_images(file, images, CodingRequest(Target(max_error=error)), name).size
        for codec, size in ({OURS: ours} | rival_sizes(images, rivals, error)).items():
            yield name, codec, error, samples, size


def _table(title: str, sizes: pd.DataFrame, rivals: list[str]) -> SizeTable:
    def row(name: str, own: pd.DataFrame) -> SizeRow:
        sums = own.groupby("codec")[["bytes", "samples"]].sum()
        bits = dict(zip(sums.index, 8 * sums["bytes"] / sums["samples"], strict=True))
        return SizeRow(name, bits, {rival: bits[OURS] / bits[rival] - 1 for rival in rivals})

    by_image = sizes.pivot_table("bytes", "image", "codec", aggfunc="sum")
    return SizeTable(
        title=title,
        codecs=[OURS, *rivals],
        rivals=rivals,
        images=[row(str(name), own) for name, own in sizes.groupby("image", sort=False)],
        total=row("All together", sizes),
        differences={rival: _total_difference(title, by_image, rival) for rival in rivals},
        mean_differences={rival: _mean_difference(title, by_image, rival) for rival in rivals},
    )


def _total_difference(title: str, by_image: pd.DataFrame, rival: str) -> Difference:
    ours, theirs = by_image[OURS], by_image[rival]
    left_out = (ours.sum() - ours) / (theirs.sum() - theirs) - 1 if len(by_image) > 1 else []
    contest = Contest(f"Total size, {title.lower()}", OURS, rival)
    return contest.judge(ours.sum() / theirs.sum() - 1, list(left_out), len(by_image))


def _mean_difference(title: str, by_image: pd.DataFrame, rival: str) -> Difference:
    """A total may rest on one large file. Here all count alike."""
    contest = Contest(f"Size of an image, {title.lower()}", OURS, rival)
    return contest.judge_mean((by_image[OURS] / by_image[rival] - 1).to_numpy())
