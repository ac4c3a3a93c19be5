"""Measuring and denoising an image, page by page."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress, share_of, silent
from patchica.common.threads import map_in_order, serial_blas
from patchica.denoising.estimation import NO_NOISE, measure_noise
from patchica.denoising.noise import GaussianNoise, Noise
from patchica.denoising.pictures import denoise_picture
from patchica.denoising.storing import Channel
from patchica.denoising.tiles import STAGE
from patchica.jobs.denoising import doubts
from patchica.jobs.denoising.channels import MeasuredImage, Page
from patchica.jobs.denoising.levels import NoiseLevel, noise_level
from patchica.jobs.denoising.settings import Denoising

_SMALL_PAGE = 1 << 18  # pixels. Such a page gets one thread, and a larger one gets all.
_BATCH = 1 << 22  # pixels of small pages that are read at a time
_DITHERED = (
    "is so faint that rounding would change its flux, so the result is dithered. For a smooth "
    "one, convert it to floats first."
)


class _Findings(NamedTuple):
    noises: list[Noise]  # of each page, and within it of each channel but alpha
    notes: list[str]


class PageWork:
    """Takes the pages of one image in order, and keeps what it finds in them."""

    def __init__(self, image: MeasuredImage, settings: Denoising, name: str) -> None:
        dtype, shape = image.stored.dtype, image.stored.shape
        if dtype.kind not in "iuf":
            raise InputError(f"{name} holds {dtype.name}. Only integers and floats are denoised.")
        if 0 in shape:
            raise InputError(f"{name} has shape {shape}, and so no pixels.")
        self.image, self._settings, self._name = image, settings, name
        self._findings = _Findings([], [])

    @property
    def level(self) -> NoiseLevel:
        return noise_level(self.image, self._findings.noises)

    @property
    def notes(self) -> list[str]:
        return [f"{self._name} {note}" for note in dict.fromkeys(self._findings.notes)]

    @serial_blas
    def measure(self, pages: Iterator[Page]) -> None:
        for page in pages:
            self._findings.notes.extend(doubts.about_alpha(self.image, page))
            for picture in self.image.pictures:
                missing = self.image.missing(page, picture)
                self._measure(page.samples[..., picture], missing, self._findings)

    def denoised(self, pages: Iterator[Page], progress: Progress) -> Iterator[Array]:
        for output, findings in self._on_threads(pages, progress):
            self._findings.noises.extend(findings.noises)
            self._findings.notes.extend(findings.notes)
            yield output

    def _on_threads(
        self, pages: Iterator[Page], progress: Progress
    ) -> Iterator[tuple[Array, _Findings]]:
        count, (height, width, _) = self.image.stored.page_count, self.image.stored.page_shape
        if count == 1 or height * width > _SMALL_PAGE:
            for index, page in enumerate(pages):
                yield self._denoise(page, share_of(progress, index, count))
            return
        done = 0
        while batch := list(islice(pages, _BATCH // (height * width))):
            for result in map_in_order(partial(self._denoise, progress=silent), batch):
                done += 1
                progress(STAGE, done / count)
                yield result

    @serial_blas
    def _denoise(self, page: Page, progress: Progress) -> tuple[Array, _Findings]:
        output = page.samples.copy() if page.output is None else page.output
        findings = _Findings([], list(doubts.about_alpha(self.image, page)))
        pictures = self.image.pictures
        for index, picture in enumerate(pictures):
            samples, clean = page.samples[..., picture], output[..., picture]
            missing = self.image.missing(page, picture)
            channels = [
                Channel(samples[..., c], missing[..., c], noise, clean[..., c])
                for c, noise in enumerate(self._measure(samples, missing, findings))
            ]
            if denoise_picture(channels, share_of(progress, index, len(pictures))):
                findings.notes.append(_DITHERED)
            self.image.step_off_marker(page, picture, clean)
        return output, findings

    def _measure(self, samples: Array, missing: Array, findings: _Findings) -> list[Noise]:
        """The noise of each channel of one picture, which also joins the findings."""
        sigma, quantity, count = self._settings.sigma, self.image.quantity, samples.shape[2]
        noises: list[Noise]
        if sigma is not None and not quantity.is_reduced:  # Averaging has lessened its noise.
            noises = [GaussianNoise(float(sigma) / abs(quantity.scale))] * count
            findings.notes.extend(doubts.about_sigma(noises[0].sigma, samples, missing))
        else:
            of_photons = self._settings.noise == "poisson"
            found = [
                measure_noise(samples[..., c], missing[..., c], of_photons) for c in range(count)
            ]
            findings.notes.extend(doubts.about_estimates(found, missing, of_photons))
            noises = [noise or NO_NOISE for noise in found]
        findings.noises.extend(noises)
        return noises
