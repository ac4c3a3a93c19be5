"""From images to principal independent components, as Arlt and Brause (1998) rank them."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from patchica.common.errors import InputError, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Ranking, RankingOptions, Sampling
from patchica.common.threads import serial_blas
from patchica.images.cutting import prepared_picture
from patchica.images.sampling import Sample
from patchica.images.sources import Images, Source, gather_sources
from patchica.images.splitting import split_sample
from patchica.principal.components import Components
from patchica.principal.measurements import Measurements, measure_patches
from patchica.principal.rate_distortion import rate_difference, rate_distortion_curves
from patchica.report.paper_pages import RANKS
from patchica.results.basis import Basis
from patchica.results.ranks import Picture, RankFindings
from patchica.studies.bookkeeping import draw_enough, provenance, solution_notes, solver_for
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
        training, held_out, parted_by = split_sample(sample, settings.patch_size, rng)
        if min(training.sum(), held_out.sum()) <= 2 * settings.full_rank:
            raise InputError(
                "Too few patches remain once a part of the images is held out. Use more or "
                "larger images, more --patches or a smaller --patch-size."
            )
        measured = measure_patches(patches, k, rng, solver, progress)
        curves = rate_distortion_curves(
            patches[training], patches[held_out], settings.shape, k, rng, solver, progress
        )

    found = measured.components.ordered(settings.order)
    basis = _ranked_basis(found, sample, settings)
    results = {
        "entropy": {"pca": measured.pca_entropy.mean(), "ica": found.entropy.mean()},
        "events": int(found.two_valued.sum()),
        "rate_distortion": {
            "held_out": parted_by,
            "training_patches": int(training.sum()),
            "held_out_patches": int(held_out.sum()),
            "rate_against_pca": _rates_against_pca(curves),
        },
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


def _rates_against_pca(curves: pd.DataFrame) -> dict[Any, float | None]:
    each = dict(iter(curves.groupby("transform", sort=False)))
    pca = each.pop("pca")
    return {name: rate_difference(curve, pca) for name, curve in each.items()}
