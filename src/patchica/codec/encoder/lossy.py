"""Lossy coding of an image, page by page, each to the target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.codec.encoder.errors import SampleErrors
from patchica.codec.encoder.picture import encode_picture
from patchica.codec.encoder.planes import without_alpha
from patchica.codec.encoder.quality import nearest_step, quality_step
from patchica.codec.encoder.slabs import packed_slab, restore
from patchica.codec.encoder.survey import span, spikes, spread
from patchica.codec.encoder.targets import EncodedPage, meet_bpp, meet_psnr
from patchica.codec.encoder.tile_search import Effort
from patchica.codec.format import container
from patchica.codec.format.container import pack_chunk
from patchica.codec.format.headers import ImageHeader
from patchica.codec.format.model import Model
from patchica.codec.format.packing import check_of
from patchica.codec.format.transform.layout import STEP_OF_ONE_GREY_LEVEL
from patchica.codec.settings import GOOD_QUALITY, Target
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress, share_of
from patchica.images.formats.stored import StoredImage

# A search's first guesses: the step over the RMS error, and a photograph's bits a pixel at
# GOOD_QUALITY. The data behind them is not recorded. The middle 256×256 of GB82's photographs give
# means of 3.0 and 2.0 at that quality.
_STEP_PER_ERROR, _BPP_AT_GOOD_QUALITY = 1.8, 2.25

# A hole is filled with the mean of a window of this side. A little of the picture's median is mixed
# in, which settles the holes that have no neighbour left.
_FILL_SIDE, _MEDIAN_WEIGHT = 5, 1e-3


@dataclass(frozen=True)
class LossyCoder:
    header: ImageHeader
    groups: list[slice]  # the channels of each picture
    no_data: int | None
    model: Model
    overhead: float  # the bits a pixel that the file takes beside its pages

    def encode_pages(
        self, pages: Iterator[Array], target: Target, progress: Progress
    ) -> Iterator[tuple[bytes, SampleErrors]]:
        for index, page in enumerate(pages):
            lossy = self._meet(page, target, share_of(progress, index, self.header.page_count))
            exact = None  # Graphics may take fewer bytes without any loss.
            if target.bpp is None:
                exact = packed_slab(page[None], self.header, len(lossy.data))
            if exact:
                yield exact, SampleErrors(count=page.size)
            else:
                yield lossy.data, lossy.errors

    def check_psnr(self, pages: Iterator[Array], psnr: float, name: str) -> None:
        """Refuse a target that a flat picture would meet on every page."""
        allowed = self._allowed_error(psnr)
        widest = 0.0
        for page in pages:
            for group in self.groups:
                widest = max(widest, spread(without_alpha(page[..., group])))
            if widest >= allowed:
                return
        if widest:
            raise InputError(
                f"{name} would be lost: with a peak of {self.header.peak}, `psnr={psnr:g}` allows "
                f"an RMS error of {allowed:.4g}, which exceeds the spread of its values, "
                f"{widest:.4g}. Use `max_error`, `quality`, or a PSNR "
                f"well above {20 * math.log10(self.header.peak / widest):.0f}."
            )

    def _allowed_error(self, psnr: float) -> float:
        return self.header.peak * 10 ** (-psnr / 20)

    def _meet(self, page: Array, target: Target, progress: Progress) -> EncodedPage:
        # No-data values and hot pixels are spared: they are stored exactly, beside the picture.
        spared = page == self.no_data
        if target.bpp is None:  # Hot pixels take bytes that no step could win back.
            for group in self.groups:
                colors = without_alpha(page[..., group])
                without_alpha(spared[..., group])[spikes(colors)] = True
        filled = self._filled(page, spared)
        encode = partial(self._encode, page, filled, spared, progress)
        pixels = page[..., 0].size

        def at_step(step: int) -> EncodedPage:
            return encode([step] * len(self.groups))

        if target.psnr is not None:
            guess = _STEP_PER_ERROR * STEP_OF_ONE_GREY_LEVEL * self._allowed_error(target.psnr)
            return meet_psnr(at_step, target.psnr, nearest_step(guess), pixels)
        spans = [span(without_alpha(filled[..., group])) for group in self.groups]
        quality = GOOD_QUALITY if target.quality is None else target.quality
        steps = [quality_step(quality, each) for each in spans]
        if target.bpp is not None:
            guess = max(steps) * math.sqrt(_BPP_AT_GOOD_QUALITY / target.bpp)
            return meet_bpp(at_step, target.bpp, nearest_step(guess), pixels)
        return encode(steps)

    def _filled(self, page: Array, spared: Array) -> Array:
        """The page with its spared samples smoothed over, so that they cost the picture nothing."""
        if not spared.any():
            return page
        from scipy.ndimage import uniform_filter

        filled = page.copy()
        window = (_FILL_SIDE, _FILL_SIDE, 1)
        for group in self.groups:
            colors, holes = without_alpha(filled[..., group]), without_alpha(spared[..., group])
            if holes.all():
                continue
            shares = uniform_filter(~holes, window, np.float32)[holes]
            sums = uniform_filter(colors * ~holes, window, np.float32)[holes]
            means = (sums + _MEDIAN_WEIGHT * np.median(colors[~holes])) / (shares + _MEDIAN_WEIGHT)
            colors[holes] = np.clip(np.rint(means), 0, self.header.peak)
        return filled

    def _encode(
        self, page: Array, filled: Array, spared: Array, progress: Progress, steps: list[int]
    ) -> EncodedPage:
        chunks = []
        decoded = np.empty(page.shape, page.dtype)
        for index, (group, step) in enumerate(zip(self.groups, steps, strict=True)):
            own = share_of(progress, index, len(steps))
            data, decoded[..., group] = encode_picture(
                filled[..., group], step, self.model, Effort(), own
            )
            chunks.append(data)
        np.minimum(decoded, self.header.peak, out=decoded)
        # A sample that the loss turned into the no-data value is restored too.
        chunks.append(restore(page, decoded, spared | (decoded == self.no_data)))
        data = b"".join([*chunks, pack_chunk(container.CHECK, check_of(decoded))])

        errors = SampleErrors()
        for group in self.groups:  # Alpha is exact, and would flatter the mean.
            errors += SampleErrors.between(
                without_alpha(page[..., group]), without_alpha(decoded[..., group])
            )
        bpp = self.overhead + 8 * len(data) / page[..., 0].size
        return EncodedPage(data, errors, errors.psnr(self.header.peak), bpp)


def picture_groups(image: StoredImage) -> list[slice]:
    """Grey and RGB, with or without alpha, are one picture. Other channels are each their own."""
    channels, color = image.page_shape[2], image.metadata.color
    if color is None:
        together = channels == 3 or (channels <= 4 and image.axes.endswith("c"))
    else:
        colors = channels if image.metadata.alpha is None else channels - 1
        together = colors == (3 if color == "rgb" else 1)
    return [slice(0, channels)] if together else [slice(c, c + 1) for c in range(channels)]
