"""From two collections to their differences, with intervals over the images."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from patchica.basis.record import Basis
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.options import About, Options, about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Watched
from patchica.common.signatures import takes
from patchica.common.threads import map_in_order, serial_blas
from patchica.dependence.descriptors import cosines
from patchica.images.sources import ImageInput, Images, gather_sources
from patchica.jobs.analysis.paper import check_components
from patchica.jobs.difference.collection import Collection, require_images, require_patches
from patchica.jobs.difference.measures import DEPENDENCE, TUNING, Measure, Measured, measure
from patchica.jobs.difference.resampling import MIN_SUBSETS, Subsets, half_width_of_difference
from patchica.jobs.difference.result import Diff
from patchica.jobs.difference.settings import DiffSettings
from patchica.jobs.difference.summary import Change, CollectionCounts, DiffSummary, PairAgreement
from patchica.jobs.learning.patches import Patches
from patchica.jobs.learning.run import learn_basis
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


class _Side(NamedTuple):
    """What one collection gave."""

    whole: Measured
    parts: list[Measured]  # of its subsets
    subsets: Subsets


def _diff(
    given: dict[str, Images], settings: DiffSettings, progress: Progress, notes: list[str]
) -> Diff:
    images, collections, sides = {}, {}, {}
    for name, inputs in given.items():
        with _concerning(name, notes) as own_notes:
            images[name] = gather_sources(inputs, settings)
            own_notes += images[name].notes
            require_images(len(images[name].sources))
    for name in given:
        with _concerning(name, notes) as own_notes:
            reading = _named(progress, name)
            collections[name] = Collection.of(images[name], settings, reading, own_notes)

    shared = _shared_basis(collections, settings, progress)
    for name, collection in collections.items():
        with _concerning(name, notes) as own_notes:
            sides[name] = _measure_side(
                collection, shared, settings, _named(progress, name), own_notes
            )

    a, b = sides.values()
    matches, pairs = _matches(a.whole.basis, b.whole.basis), _pair_table(a, b)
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
            tuning=_changes(a, b, TUNING),
            dependence=_changes(a, b, DEPENDENCE),
            pairs={name: _agreement(pairs, name) for name in ("variance", "mean")},
            provenance=Provenance.of(notes, settings, uses),
        ),
        input_files=[file for each in images.values() for file in each.files],
    )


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
) -> _Side:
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
    return _Side(whole, parts, collection.subsets)


def _compared(
    a: _Side, b: _Side, values_of: Callable[[Measured], Any], from_fits: Array | bool = False
) -> dict[str, Array]:
    """The fields of a `Change`, for an array of measures."""
    of_a, of_b = (np.array(values_of(side.whole)) for side in (a, b))
    first, second = (
        side.subsets.uncertainty(np.array([values_of(part) for part in side.parts]), from_fits)
        for side in (a, b)
    )
    change, reach = of_b - of_a, half_width_of_difference(first, second)
    return {
        "a": of_a,
        "b": of_b,
        "difference": change,
        "low": change - reach,
        "high": change + reach,
    }


def _changes(a: _Side, b: _Side, measures: dict[str, Measure]) -> dict[str, Change]:
    from_fits = np.array([each.from_fits for each in measures.values()])
    compared = _compared(a, b, lambda found: [found.values[name] for name in measures], from_fits)
    rows = np.column_stack(list(compared.values())).tolist()
    return {
        name: Change(*(None if np.isnan(value) else value for value in row))
        for name, row in zip(measures, rows, strict=True)
    }


def _pair_table(a: _Side, b: _Side) -> pd.DataFrame:
    i, j = np.nonzero(~np.eye(len(a.whole.conditionals.mean), dtype=bool))
    statistics = {
        "variance": _compared(a, b, lambda found: found.conditionals.variance[i, j]),
        "mean": _compared(a, b, lambda found: found.conditionals.mean[i, j]),
    }
    columns = {
        f"{statistic}_{name}": values
        for statistic, compared in statistics.items()
        for name, values in compared.items()
    }
    return pd.DataFrame({"i": i, "j": j, **columns})


def _agreement(pairs: pd.DataFrame, statistic: str) -> PairAgreement:
    known = pairs.filter(like=statistic).dropna()
    if known.empty:
        return PairAgreement(None, None)
    of_a, of_b, _, low, high = known.to_numpy().T
    return PairAgreement(float(np.corrcoef(of_a, of_b)[0, 1]), float(np.mean(low * high > 0)))


def _matches(first: Basis, second: Basis) -> pd.DataFrame:
    """Each feature with at most one of the other basis, the most alike first."""
    k = len(first.basis)
    similarities = np.abs(cosines(np.concatenate([first.basis, second.basis]))[:k, k:])
    a, b = linear_sum_assignment(similarities, maximize=True)
    table = pd.DataFrame({"a": a, "b": b, "similarity": similarities[a, b]})
    return table.sort_values("similarity", ascending=False, kind="stable", ignore_index=True)


def _counts(collection: Collection, side: _Side) -> CollectionCounts:
    return CollectionCounts(
        images=sum(use.patches > 0 for use in collection.sample.images),
        resampled=side.subsets.units,
        subsets=len(side.parts),
        patches=len(collection.sample.patches),
        components=len(side.whole.fits),
        reliable=int(side.whole.fits["reliable"].sum()),
    )
