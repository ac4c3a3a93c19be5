"""From images to principal independent components, as Arlt and Brause (1998) rank them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from patchica.basis.record import Basis
from patchica.common.arrays import has_detail
from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.progress import Progress
from patchica.common.records import as_json
from patchica.common.settings import Watched
from patchica.common.signatures import takes
from patchica.common.threads import serial_blas
from patchica.images.sources import ImageInput, ImageSet, gather_sources
from patchica.jobs.fitting import Convergence, draw_enough, solution_notes, solver_for
from patchica.jobs.provenance import Provenance
from patchica.jobs.ranking.differences import entropy_difference, subspace_differences
from patchica.jobs.ranking.picture import example_picture
from patchica.jobs.ranking.rates import Halves, compare_rates
from patchica.jobs.ranking.result import Ranks
from patchica.jobs.ranking.settings import RankingSettings
from patchica.jobs.ranking.summary import (
    HeldOutRates,
    MeanEntropies,
    RankedBasisSummary,
    RankedPatches,
    RankingSummary,
)
from patchica.principal.components import Components
from patchica.principal.jackknife import JackknifeGroups
from patchica.principal.measurements import Measurements, measure_patches


@dataclass(frozen=True)
class _Arguments(Watched, RankingSettings, ImageInput):
    """Those of `rank`."""


@takes(_Arguments)
def rank(arguments: _Arguments) -> Ranks:
    """Rank the independent components of images, and measure what coding with them costs.

    As in Arlt and Brause (1998) [1]_, patches keep their mean, and nothing is normalised.

    Returns
    -------
    Ranks
        The ranked basis and the tables. Its ``save`` method writes them with a report.

    See Also
    --------
    PrincipalICA : The same ranking, for any matrix.

    References
    ----------
    .. [1] B. Arlt and R. Brause, "The Principal Independent Components of Images", 1998.

    Examples
    --------
    >>> import patchica
    >>> patchica.rank(patchica.sample_photographs(), patch_size=3, patches=3000, order="entropy")
    <Ranks of 9 components>
    """
    settings = arguments.only(RankingSettings)
    images = gather_sources(arguments.images, settings)
    with serial_blas, collected_notes(images.notes) as notes:
        ranks = _rank(images, settings, arguments.progress, notes)
    warn_about(notes)
    return ranks


def _rank(
    images: ImageSet, settings: RankingSettings, progress: Progress, notes: list[str]
) -> Ranks:
    rng = np.random.default_rng(settings.seed)
    sample = draw_enough(images, settings, progress, notes)
    patches, count = sample.patches, len(sample.patches)
    if not has_detail(patches).any():
        raise InputError("Every patch is flat. Use images with detail.")
    halves = Halves.of(sample, settings, rng)
    notes += sample.remarks
    groups = JackknifeGroups.of_images(sample.origins[:, 0], patches)
    solver = solver_for(settings)
    measured = measure_patches(patches, settings.components, rng, solver, progress, groups)
    found = measured.components.ordered(settings.order)
    notes += _component_notes(found, count, settings)
    curves, rates = compare_rates(sample, halves, settings, rng, progress)

    transform, solution = found.transform, found.solution
    of_basis = RankedBasisSummary(
        ica=Convergence(len(transform), solution.converged, solution.iterations),
        patches=RankedPatches(sampled=count, flat=0, used=count),
        provenance=Provenance.of(notes, settings, sample.images),
    )
    summary = RankingSummary(
        entropy=MeanEntropies(pca=measured.pca_entropy.mean(), ica=found.entropy.mean()),
        events=int(found.two_valued.sum()),
        rate_distortion=HeldOutRates(
            held_out=halves.parted_by,
            training_patches=int(halves.training.sum()),
            held_out_patches=int(halves.held_out.sum()),
            rate_against_pca={name: difference.value for name, difference in rates.items()},
        ),
        differences={
            "entropy": entropy_difference(measured, patches, groups),
            **subspace_differences(measured, groups),
            **rates,
        },
        basis=of_basis,
    )
    basis = Basis(
        basis=transform.basis.reshape(-1, *settings.shape),
        filters=transform.filters.reshape(-1, *settings.shape),
        meta=as_json(of_basis),
        mean=transform.mean.reshape(settings.shape),
    )
    return Ranks(
        basis=basis,
        components=_component_table(found, measured),
        rate_distortion=curves,
        measurements=measured,
        picture=example_picture(images.sources, sample, settings),
        summary=summary,
        input_files=images.files,
    )


def _component_notes(found: Components, patches: int, settings: RankingSettings) -> list[str]:
    k = len(found.transform)
    notes = list(solution_notes(found.solution, patches, k))
    if k < settings.dimension:
        notes.append(f"The patches have rank {k}, and give that many components.")
    if settings.order == "probability":
        notes += found.probability_notes
    return notes


def _component_table(found: Components, measured: Measurements) -> pd.DataFrame:
    columns = {
        "energy": found.transform.energy,
        "explained_variance": found.transform.energy / measured.variance,
        "virtual_variance": found.transform.virtual_variance,
        "entropy": found.entropy,
        "probability": found.probability,
        "eq8_probability": found.eq8_probability,
        "pca_variance": measured.orderings["pca"].energy,
        "pca_entropy": measured.pca_entropy,
    }
    return pd.DataFrame(columns).rename_axis("component").reset_index()
