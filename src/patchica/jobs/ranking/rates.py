"""Rates at equal error: transforms that are learned on half the images, and code the others."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress
from patchica.images.sampling import Sample
from patchica.images.splitting import split_sample
from patchica.jobs.contests import MIN_IMAGES, Contest, Difference
from patchica.jobs.fitting import solver_for
from patchica.jobs.ranking.settings import RankingSettings
from patchica.principal.jackknife import JackknifeGroups
from patchica.principal.rate_distortion import (
    learn_pca_and_ica,
    learn_transforms,
    rate_difference,
    rate_distortion_curves,
)

_STAGE = "Rate and distortion"
_LABELS = {"dct": "DCT", "ica": "ICA", "orthogonal_ica": "orthogonal ICA"}

# Plain ICA's rate depends more on the images that it learns from than on those that it codes. So
# it is learned again on other halves, each time from a part of the patches.
_REPEATS = 5
_REPEAT_PATCHES_PER_COMPONENT = 200


@dataclass(frozen=True)
class Halves:
    """Masks of the training and the held-out patches, and what parts them."""

    training: Array
    held_out: Array
    parted_by: str

    @classmethod
    def of(cls, sample: Sample, settings: RankingSettings, rng: np.random.Generator) -> "Halves":
        halves = cls(*split_sample(sample, settings.patch_size, rng))
        # A half with no more patches than dimensions would be singular, and twice that is scant.
        if min(halves.training.sum(), halves.held_out.sum()) <= 2 * settings.full_rank:
            raise InputError(
                "Too few patches remain once a part of the images is held out. Use more or "
                "larger images, more `patches` or a smaller `patch_size`."
            )
        return halves


def compare_rates(
    sample: Sample,
    halves: Halves,
    settings: RankingSettings,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[pd.DataFrame, dict[str, Difference]]:
    """The curves, and each transform's difference in rate from PCA."""
    progress(_STAGE, 0.0)
    training, held_out = sample.patches[halves.training], sample.patches[halves.held_out]
    k, solver = settings.components, solver_for(settings)
    transforms = learn_transforms(training, settings.shape, k, rng, solver)
    progress(_STAGE, 0.5)
    groups = JackknifeGroups.of_images(sample.origins[halves.held_out, 0], held_out)
    pixels, peak = settings.patch_size**2, float(np.ptp(sample.patches))
    curves = rate_distortion_curves(transforms, held_out, groups, pixels, peak)
    progress(_STAGE, 0.7)
    count = _REPEATS if groups.count >= MIN_IMAGES else 0
    attempts = [_repeat_ica(sample, settings, rng) for _ in range(count)]
    repeats = [change for change in attempts if change is not None]
    progress(_STAGE, 1.0)

    differences = {}
    for name, label in _LABELS.items():
        change, *left_out = (_against_pca(table, name) for table in curves)
        own_repeats = repeats if name == "ica" else []
        contest = Contest("Rate at equal error", label, "PCA")
        differences[name] = contest.judge(change, left_out, groups.images, own_repeats)
    return curves[0], differences


def _repeat_ica(
    sample: Sample, settings: RankingSettings, rng: np.random.Generator
) -> float | None:
    count = _REPEAT_PATCHES_PER_COMPONENT * settings.full_rank
    rows = rng.permutation(len(sample.patches))[:count]
    part = replace(sample, patches=sample.patches[rows], origins=sample.origins[rows])
    training, held_out, _ = split_sample(part, settings.patch_size, rng)
    learned = learn_pca_and_ica(
        part.patches[training],
        settings.components,
        rng,
        partial(solver_for(settings), polish=False),
    )
    coded = part.patches[held_out]
    as_one = JackknifeGroups.of_images(np.zeros(len(coded)), coded)
    (curves,) = rate_distortion_curves(learned, coded, as_one, pixels=1, peak=1.0)
    return _against_pca(curves, "ica")


def _against_pca(curves: pd.DataFrame, name: str) -> float | None:
    names = curves["transform"]
    return rate_difference(curves[names == name], curves[names == "pca"])
