"""One collection's patches, and those of subsets of its images."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array, has_detail
from patchica.common.errors import InputError
from patchica.common.layouts import Shape
from patchica.common.progress import Progress
from patchica.images.cutting import Cutting
from patchica.images.sampling import Sample, draw_sample
from patchica.images.sources import FileSource, ImageSet
from patchica.jobs.contests import MIN_IMAGES
from patchica.jobs.difference.resampling import Subsets
from patchica.jobs.difference.settings import DiffSettings
from patchica.jobs.fitting import MIN_PATCHES_PER_COMPONENT
from patchica.jobs.learning.patches import Patches

# A subset has about a third of its collection's patches, and fewer by chance.
_SUBSET_MARGIN = 4


def require_images(count: int, kind: str = "") -> None:
    if count < MIN_IMAGES:
        raise InputError(
            f"It has {count} {kind}image{'s' if count != 1 else ''}, too few to resample: "
            f"intervals take {MIN_IMAGES} or more. Use more images, or cut a large one into tiles."
        )


def require_patches(count: int, k: int, origin: str, cure: str) -> None:
    needed = _SUBSET_MARGIN * MIN_PATCHES_PER_COMPONENT * k
    if count < needed:
        raise InputError(
            f"Too few patches to resample: {k} components need {needed:,} from each collection, "
            f"and {origin} {count:,}. Use {cure}, a smaller `patch_size` or fewer `components`."
        )


@dataclass(frozen=True)
class Collection:
    sample: Sample
    shape: Shape  # of a patch
    units: Array  # for each patch, the number of its image or file; −1 if that has no detail

    @classmethod
    def of(
        cls, images: ImageSet, settings: DiffSettings, progress: Progress, notes: list[str]
    ) -> Self:
        """Adds to `notes` what the user should know."""
        sample = draw_sample(images, Cutting.of(settings, patches=settings.patches_each), progress)
        notes += sample.left_out
        image, detailed = sample.origins[:, 0], has_detail(sample.patches)
        require_images(len(np.unique(image[detailed])), "distinct, detailed ")
        k = settings.dimension
        require_patches(int(detailed.sum()), k, "its images have", "more or larger images")
        notes += sample.remarks

        # The pages of a stack are alike, so they stay together if there are files enough.
        owners = [each.path if isinstance(each, FileSource) else each for each in images.sources]
        numbers = {owner: number for number, owner in enumerate(dict.fromkeys(owners))}
        units = np.array([numbers[owner] for owner in owners])[image]
        if len(np.unique(units[detailed])) < MIN_IMAGES:
            units = image
            notes.append(
                "Its pages are resampled one by one. If neighbours are alike, as in a volume or a "
                f"video, the intervals are too narrow: use {MIN_IMAGES} or more files."
            )
        usable = np.unique(units[detailed])
        units = np.where(np.isin(units, usable), np.searchsorted(usable, units), -1)
        return cls(sample, settings.shape, units)

    @property
    def subsets(self) -> Subsets:
        return Subsets(int(self.units.max()) + 1)

    def patches(self, subset: tuple[int, ...] | None = None, most: int | None = None) -> Patches:
        """Of all the units, or of a subset. They are in random order, so any first ones will do."""
        rows = slice(most) if subset is None else np.flatnonzero(np.isin(self.units, subset))[:most]
        blocks = LocalBlocks.of(self.sample.patches[rows])
        return Patches(blocks, self.shape, self.sample.images, remarks=[])
