"""From images to principal independent components, as Arlt and Brause (1998) rank them."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from patchica.common.errors import InputError, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Ranking, RankingOptions, Sampling
from patchica.common.threads import serial_blas
from patchica.images.cutting import prepared_picture
from patchica.images.sampling import Sample
from patchica.images.sources import Images, Source, gather_sources
from patchica.principal.components import Components
from patchica.principal.jackknife import Groups
from patchica.principal.measurements import Measurements, measure_patches
from patchica.report.paper_pages import RANKS
from patchica.results.basis import Basis
from patchica.results.ranks import Picture, RankFindings
from patchica.studies.bookkeeping import draw_enough, provenance, solution_notes, solver_for
from patchica.studies.rank_differences import entropy_difference, subspace_differences
from patchica.studies.rank_rates import Halves, compare_rates
from patchica.studies.saving import Saveable

_PICTURE_SIDE = 192


@dataclass(frozen=True, eq=False, repr=False)
class Ranks(RankFindings, Saveable):
    """The findings of `rank`, which can be saved, and show as the report in a notebook."""

    page = RANKS
    data_files = (
        *("basis.npz", "components.csv", "truncation.csv", "quantization.csv", "dropping.csv"),
        *("rate_distortion.csv", "results.json"),
    )

    def __repr__(self) -> str:
        return f"<Ranks of {len(self.components)} components>"


def rank(
    images: Images, *, progress: Progress = silent, **options: Unpack[RankingOptions]
) -> Ranks:
    """Rank the independent components of images, and measure what coding with them costs.

    Patches keep their mean, and nothing is normalised.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these
    progress : called with a stage's name and the share of it that is done
    options : those of `patchica rank`: order, patch_size, patches, seed, downscale, log, stretch,
        color, components, solver, fun, key, axes and skip_damaged
    """
    settings = Ranking(**options)
    gathered = gather_sources(images, settings)
    rng = np.random.default_rng(settings.seed)
    solver = solver_for(settings)
    with serial_blas:
        sample = draw_enough(gathered, settings, progress)
        patches, k = sample.patches, settings.components
        if not np.ptp(patches, axis=1).any():
            raise InputError("Every patch is flat. Use images with detail.")
        halves = Halves.of(sample, settings, rng)
        groups = Groups.of_images(sample.origins[:, 0], patches)
        measured = measure_patches(patches, k, rng, solver, progress, groups)
        curves, rates = compare_rates(sample, halves, settings, rng, progress)
        entropy = entropy_difference(measured, patches, groups)

    found = measured.components.ordered(settings.order)
    basis = _ranked_basis(found, sample, settings)
    results = {
        "entropy": {"pca": measured.pca_entropy.mean(), "ica": found.entropy.mean()},
        "events": int(found.two_valued.sum()),
        "rate_distortion": {
            "held_out": halves.parted_by,
            "training_patches": int(halves.training.sum()),
            "held_out_patches": int(halves.held_out.sum()),
            "rate_against_pca": {name: row["value"] for name, row in rates.items()},
        },
        "differences": {"entropy": entropy, **subspace_differences(measured, groups), **rates},
        **basis.meta,
    }
    warn_about(results["notes"])
    picture = example_picture(gathered.sources, sample, settings)
    table = _component_table(found, measured)
    return Ranks(basis, table, curves, measured, picture, results, input_files=gathered.files)


def example_picture(sources: list[Source], sample: Sample, settings: Sampling) -> Picture:
    """The middle of the first image that has detail. Masked pixels take the mean."""
    first = sources[sample.origins[np.ptp(sample.patches, axis=1) > 0, 0].min()]
    pixels, size = prepared_picture(first, first.pixels(), settings), settings.patch_size
    height, width = (min(side, _PICTURE_SIDE) // size * size for side in pixels.shape[:2])
    top, left = (len(pixels) - height) // 2, (pixels.shape[1] - width) // 2
    middle = pixels[top : top + height, left : left + width]
    return Picture(np.nan_to_num(middle, nan=float(np.nanmean(pixels))), size)


def _ranked_basis(found: Components, sample: Sample, settings: Ranking) -> Basis:
    transform, solution, count = found.transform, found.solution, len(sample.patches)
    notes = [*sample.notes, *solution_notes(solution, count)]
    if len(transform) < settings.dimension:
        notes.append(f"The patches have rank {len(transform)}, and give that many components.")
    if settings.order == "probability":
        notes += found.probability_notes
    meta = {
        "ica": {
            "components": len(transform),
            "converged": solution.converged,
            "iterations": solution.iterations,
        },
        "patches": {"sampled": count, "flat": 0, "used": count},
        "notes": notes,
        **provenance(settings, sample.images),
    }
    shape = (-1, *settings.shape)
    mean = transform.mean.reshape(settings.shape)
    return Basis(transform.basis.reshape(shape), transform.filters.reshape(shape), meta, mean)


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
