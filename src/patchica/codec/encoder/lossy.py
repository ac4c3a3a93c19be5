"""Lossy coding of an image, page by page, each to the target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.codec.encoder.errors import Errors
from patchica.codec.encoder.picture import encode_picture
from patchica.codec.encoder.planes import without_alpha
from patchica.codec.encoder.quality import bounded, quality_step
from patchica.codec.encoder.searching import Effort
from patchica.codec.encoder.slabs import packed_slab, restore
from patchica.codec.encoder.survey import span, spikes, spread
from patchica.codec.encoder.targets import Trial, meet_bpp, meet_psnr
from patchica.codec.format import container
from patchica.codec.format.container import pack_chunk
from patchica.codec.format.headers import ImageHeader
from patchica.codec.format.model import Model
from patchica.codec.format.packing import check_of
from patchica.codec.format.transform.layout import STEP_OF_ONE_LEVEL
from patchica.codec.settings import GOOD_QUALITY, Target
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress, share_of
from patchica.images.formats.stored import StoredImage

_FILL_SIDE = 5
_STEP_PER_ERROR = 1.8  # the first guess at the step for an RMS error
_BPP_AT_GOOD = 2.25  # and at the size of a photograph at a good quality


@dataclass(frozen=True)
class LossyCoder:
    header: ImageHeader
    groups: list[slice]  # the channels of each picture
    no_data: int | None
    model: Model
    overhead: float  # the bits a pixel that the file takes beside its pages

    def encode_pages(
        self, pages: Iterator[Array], target: Target, progress: Progress
    ) -> Iterator[tuple[bytes, Errors]]:
        for index, page in enumerate(pages):
            trial = self._meet(page, target, share_of(progress, index, self.header.page_count))
            if target.bpp is None and (
                packed := packed_slab(page[None], self.header, len(trial.data))
            ):
                yield packed, Errors(count=page.size)
            else:
                yield trial.data, trial.errors

    def check_psnr(self, pages: Iterator[Array], psnr: float, name: str) -> None:
        """Refuse a target that a flat picture would meet on every page."""
        allowed, most = self._allowed_error(psnr), 0.0
        for page in pages:
            most = max(most, *(spread(without_alpha(page[..., group])) for group in self.groups))
            if most >= allowed:
                return
        if most:
            raise InputError(
                f"{name} would be lost: with a peak of {self.header.peak}, --psnr {psnr:g} allows "
                f"an RMS error of {allowed:.4g}, which exceeds the spread of its values, "
                f"{most:.4g}. Use --max-error, --quality, or a PSNR "
                f"well above {20 * math.log10(self.header.peak / most):.0f}."
            )

    def _allowed_error(self, psnr: float) -> float:
        return self.header.peak * 10 ** (-psnr / 20)

    def _meet(self, page: Array, target: Target, progress: Progress) -> Trial:
        spared = page == self.no_data
        if target.bpp is None:  # They take bytes that no step could win back.
            for group in self.groups:
                colors = without_alpha(page[..., group])
                without_alpha(spared[..., group])[spikes(colors)] = True
        filled = self._filled(page, spared)
        encode, pixels = partial(self._encode, page, filled, spared, progress), page[..., 0].size

        def at_step(step: int) -> Trial:
            return encode([step] * len(self.groups))

        if target.psnr is not None:
            guess = _STEP_PER_ERROR * STEP_OF_ONE_LEVEL * self._allowed_error(target.psnr)
            return meet_psnr(at_step, target.psnr, bounded(guess), pixels)
        spans = [span(without_alpha(filled[..., group])) for group in self.groups]
        quality = GOOD_QUALITY if target.quality is None else target.quality
        steps = [quality_step(quality, each) for each in spans]
        if target.bpp is not None:
            guess = max(steps) * math.sqrt(_BPP_AT_GOOD / target.bpp)
            return meet_bpp(at_step, target.bpp, bounded(guess), pixels)
        return encode(steps)

    def _filled(self, page: Array, spared: Array) -> Array:
        """Spared samples come back exactly anyway, so they take their surroundings' place."""
        if not spared.any():
            return page
        from scipy.ndimage import uniform_filter

        filled, window = page.copy(), (_FILL_SIDE, _FILL_SIDE, 1)
        for group in self.groups:
            colors, holes = without_alpha(filled[..., group]), without_alpha(spared[..., group])
            if holes.all():
                continue
            shares = uniform_filter(~holes, window, np.float32)[holes]
            sums = uniform_filter(colors * ~holes, window, np.float32)[holes]
            # A little of the median settles the places that have no neighbour left.
            means = (sums + 1e-3 * np.median(colors[~holes])) / (shares + 1e-3)
            colors[holes] = np.clip(np.rint(means), 0, self.header.peak)
        return filled

    def _encode(
        self, page: Array, filled: Array, spared: Array, progress: Progress, steps: list[int]
    ) -> Trial:
        chunks, decoded = [], np.empty(page.shape, page.dtype)
        for index, (group, step) in enumerate(zip(self.groups, steps, strict=True)):
            own = share_of(progress, index, len(steps))
            data, decoded[..., group] = encode_picture(
                filled[..., group], step, self.model, Effort(), own
            )
            chunks.append(data)
        np.minimum(decoded, self.header.peak, out=decoded)
        chunks.append(restore(page, decoded, spared | (decoded == self.no_data)))
        data = b"".join([*chunks, pack_chunk(container.CHECK, check_of(decoded))])

        errors = Errors()
        for group in self.groups:  # Alpha is exact, and would flatter the mean.
            errors += Errors.between(
                without_alpha(page[..., group]), without_alpha(decoded[..., group])
            )
        bpp = self.overhead + 8 * len(data) / page[..., 0].size
        return Trial(data, errors, errors.psnr(self.header.peak), bpp)


def picture_groups(image: StoredImage) -> list[slice]:
    """Grey and RGB, with or without alpha, are one picture. Other channels are each their own."""
    channels, color = image.page_shape[2], image.metadata.color
    if color is None:
        together = channels == 3 or (channels <= 4 and image.axes.endswith("c"))
    else:
        colors = channels - (image.metadata.alpha is not None)
        together = colors == (3 if color == "rgb" else 1)
    return [slice(0, channels)] if together else [slice(c, c + 1) for c in range(channels)]
