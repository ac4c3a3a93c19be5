"""From two collections to their differences, with intervals over the images."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Annotated

import numpy as np
import pandas as pd

from patchica.basis.record import Basis
from patchica.blocks.local import LocalBlocks
from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.options import About, Options, about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Watched
from patchica.common.signatures import takes
from patchica.common.threads import map_in_order, serial_blas
from patchica.images.sources import ImageInput, Images, ImageSet, gather_sources
from patchica.jobs.analysis.paper import check_components
from patchica.jobs.difference.collection import Collection, require_images, require_patches
from patchica.jobs.difference.comparing import Side, agreement, changes, match_features, pair_table
from patchica.jobs.difference.measures import DEPENDENCE, TUNING, Measured, measure
from patchica.jobs.difference.resampling import MIN_SUBSETS
from patchica.jobs.difference.result import Diff
from patchica.jobs.difference.settings import DiffSettings
from patchica.jobs.difference.summary import CollectionCounts, DiffSummary
from patchica.jobs.learning.patches import Patches
from patchica.jobs.learning.separating import learn_basis
from patchica.jobs.provenance import Provenance

# A subset keeps all its patches up to the larger of these. Past it, the intervals grow a little
# wide, and the time stays under four times that of `analyze`.
_SUBSET_PATCHES_PER_COMPONENT, _SUBSET_SHARE_OF_PATCHES = 250, 1 / 16

_IMAGES = about(ImageInput, "images")


@dataclass(frozen=True)
class _Collections(Options):
    images_a: Annotated[Images, About(f"One collection. {_IMAGES.meaning}", takes=_IMAGES.takes)]
    images_b: Annotated[Images, About("The other collection.", takes=_IMAGES.takes)]


@dataclass(frozen=True)
class _Arguments(Watched, DiffSettings, _Collections):
    """Those of `diff`."""


@takes(_Arguments)
def diff(arguments: _Arguments) -> Diff:
    """Measure how two collections of images differ in their components and dependencies.

    Each collection gets a basis of its own, which starts from one that was learned from both. The
    dependencies are compared in that shared basis. The 95% intervals come from learning again on
    random subsets of each collection's images [1]_, so each needs three or more.

    Returns
    -------
    Diff
        The tables and the bases. Its ``save`` method writes them with a report.

    See Also
    --------
    analyze : Describes one collection in full.

    References
    ----------
    .. [1] J. Shao and C. F. J. Wu, "A General Theory for Jackknife Variance Estimation", The
       Annals of Statistics, 1989.

    Examples
    --------
    >>> import patchica
    >>> photographs = patchica.sample_photographs()
    >>> found = patchica.diff(photographs[:4], photographs[4:], patch_size=4, patches=8000)
    >>> list(found.tuning.columns)
    ['a', 'b', 'difference', 'low', 'high']
    """
    settings = arguments.only(DiffSettings, threshold=float(arguments.threshold))
    check_components(settings.dimension, settings)
    require_patches(settings.patches_each, settings.dimension, "`patches` gives", "more `patches`")
    given = {"A": arguments.images_a, "B": arguments.images_b}
    with serial_blas, collected_notes() as notes:
        found = _diff(given, settings, arguments.progress, notes)
    warn_about(notes)
    return found


def _diff(
    given: dict[str, Images], settings: DiffSettings, progress: Progress, notes: list[str]
) -> Diff:
    images, sides = {}, {}
    for name, inputs in given.items():
        with _concerning(name, notes) as own_notes:
            images[name] = gather_sources(inputs, settings)
            own_notes += images[name].notes
            require_images(len(images[name].sources))
    settings, collections = _cut_at_one_scale(images, settings, progress, notes)
    shared = _shared_basis(collections, settings, progress)
    for name, collection in collections.items():
        with _concerning(name, notes) as own_notes:
            sides[name] = _measure_side(
                collection, shared, settings, _named(progress, name), own_notes
            )

    a, b = sides.values()
    matches, pairs = match_features(a.whole.basis, b.whole.basis), pair_table(a, b)
    uses = [
        replace(use, name=f"{name}/{use.name}")
        for name, collection in collections.items()
        for use in collection.sample.images
    ]
    fits = pd.concat({"a": a.whole.fits, "b": b.whole.fits}, names=["collection", "component"])
    return Diff(
        basis_a=a.whole.basis,
        basis_b=b.whole.basis,
        shared_basis=shared,
        features=fits.reset_index(),
        matches=matches,
        pairs=pairs,
        summary=DiffSummary(
            collections={name.lower(): _counts(collections[name], sides[name]) for name in given},
            median_similarity=float(matches["similarity"].median()),
            tuning=changes(a, b, TUNING),
            dependence=changes(a, b, DEPENDENCE),
            pairs={name: agreement(pairs, name) for name in ("variance", "mean")},
            provenance=Provenance.of(notes, settings, uses),
        ),
        input_files=[file for each in images.values() for file in each.files],
    )


def _cut_at_one_scale(
    images: dict[str, ImageSet], settings: DiffSettings, progress: Progress, notes: list[str]
) -> tuple[DiffSettings, dict[str, Collection]]:
    """Left to itself, "auto" would make a difference of two sizes of image.

    So all images get the factor that it gives their median, which the settings then have.
    """
    earlier_notes, collections = len(notes), {}
    for name, own in images.items():
        with _concerning(name, notes) as own_notes:
            collections[name] = Collection.of(own, settings, _named(progress, name), own_notes)
    factors = [use.downscale for each in collections.values() for use in each.sample.images]
    settings = replace(settings, downscale=median_low(factors))
    if len(set(factors)) == 1:
        return settings, collections
    del notes[earlier_notes:], collections
    return _cut_at_one_scale(images, settings, progress, notes)


@contextmanager
def _concerning(name: str, notes: list[str]) -> Iterator[list[str]]:
    """Notes and errors within it say which collection they are about."""
    own: list[str] = []
    try:
        yield own
    except InputError as error:
        raise type(error)(f"Collection {name}: {error}") from error
    finally:
        notes += [f"Collection {name}: {note}" for note in own]


def _named(progress: Progress, name: str) -> Progress:
    return lambda stage, done: progress(f"{name}: {stage}", done)


def _shared_basis(
    collections: dict[str, Collection], settings: DiffSettings, progress: Progress
) -> Basis:
    """From equally many patches of each. It only sets the axes, so half of them will do."""
    samples = [each.sample for each in collections.values()]
    count = min(settings.patches_each // 2, *(len(sample.patches) for sample in samples))
    mixed = np.stack([sample.patches[:count] for sample in samples], axis=1)
    if not settings.normalize:  # Or else the collection with the larger units would decide.
        mixed /= np.std(mixed, axis=2, dtype=np.float64).mean(0)[:, None]
    inputs = [use for sample in samples for use in sample.images]
    patches = Patches(LocalBlocks.of(mixed.reshape(2 * count, -1)), settings.shape, inputs, [])
    return learn_basis(patches, settings, _named(progress, "Both"), notes=[]).basis


def _measure_side(
    collection: Collection,
    shared: Basis,
    settings: DiffSettings,
    progress: Progress,
    notes: list[str],
) -> Side:
    whole = measure(collection.patches(), shared, settings, progress, notes)
    most = max(
        _SUBSET_PATCHES_PER_COMPONENT * settings.dimension,
        int(_SUBSET_SHARE_OF_PATCHES * settings.patches),
    )

    def measure_subset(subset: tuple[int, ...]) -> Measured | None:
        try:
            return measure(collection.patches(subset, most), shared, settings, silent, notes=[])
        except InputError:  # Such as when it drew only small images, or only graphics.
            return None

    drawn = collection.subsets.draw(settings.resamples, np.random.default_rng(settings.seed))
    parts = []
    for done, part in enumerate(map_in_order(measure_subset, drawn), 1):
        if part is not None:
            parts.append(part)
        progress("Resampling images", done / len(drawn))
    failed = f"{len(drawn) - len(parts)} of {len(drawn)} subsets of its images gave no basis"
    if len(parts) < MIN_SUBSETS:
        raise InputError(f"{failed}. Use more images, of like size and with detail.")
    if len(parts) < len(drawn):
        notes.append(f"{failed}, so the intervals may be too narrow.")
    return Side(whole, parts, collection.subsets)


def _counts(collection: Collection, side: Side) -> CollectionCounts:
    return CollectionCounts(
        images=sum(use.patches > 0 for use in collection.sample.images),
        resampled=side.subsets.units,
        subsets=len(side.parts),
        patches=len(collection.sample.patches),
        components=len(side.whole.fits),
        reliable=int(side.whole.fits["reliable"].sum()),
    )
