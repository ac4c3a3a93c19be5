"""The steps of each command that takes IMAGES: check the output, run the job, save its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import patchica
from patchica.cli.terminal import long_job
from patchica.common.errors import InputError
from patchica.common.output import check_file, check_folder

if TYPE_CHECKING:
    from patchica.report.saving import Saveable

WithReport = TypeVar("WithReport", bound="Saveable")
Archive = TypeVar("Archive", "patchica.Basis", "patchica.Model")


@dataclass(frozen=True)
class ImageCommand:
    """What was typed, besides the job's own options. A `job` takes the images and `progress`."""

    images: list[str] | None
    sample: bool
    output: Path
    force: bool
    other_inputs: Sequence[Path] = ()  # files besides the images, which no output may replace

    def into_folder(self, job: Callable[..., WithReport], kind: type["Saveable"]) -> WithReport:
        """`kind` is the class of the job's result, which knows the files that it will write."""
        with long_job(can_skip=True) as progress:
            places, files = self._chosen_images()
            check_folder(self.output, kind.output_files(), self.force, files)
            found = job(places, progress=progress)
            found.save(self.output, force=self.force, progress=progress)
        return found

    def into_file(self, job: Callable[..., Archive]) -> Archive:
        with long_job(can_skip=True) as progress:
            places, files = self._chosen_images()
            check_file(self.output, self.force, files)
            learned = job(places, progress=progress)
            learned.save(self.output, force=self.force)
        return learned

    def _chosen_images(self) -> tuple[list[str], list[Path]]:
        """What to pass to a job, and the files that this stands for."""
        from patchica.images.finding import find_images

        if self.sample and self.images:
            raise InputError("Give either IMAGES or --sample, not both.")
        if not (self.sample or self.images):
            raise InputError(
                "No images given. Name files, folders or glob patterns, or pass --sample."
            )
        places = self.images or [str(path) for path in patchica.sample_photographs()]
        files = [file for place in places for file in find_images(place).files]
        return places, [*files, *self.other_inputs]
