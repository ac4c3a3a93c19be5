"""Which images of a TIFF file are pictures, and which of their pixels are missing."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from tifffile import PHOTOMETRIC

from patchica.common.arrays import Array
from patchica.images.formats.exif import turned_upright
from patchica.images.formats.quantities import Quantity
from patchica.images.formats.refusals import unsupported
from patchica.images.formats.stored import StoredImage
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import bytes_of
from patchica.images.formats.tiff.layout import Address
from patchica.images.formats.tiff.masks import is_mask, is_reduced, masks_by_picture
from patchica.images.formats.tiff.reading import read_contents
from patchica.images.formats.tiff.samples import checked_page, opened
from patchica.images.formats.tiff.selections import PageSelection, hidden_pixels, marked_no_data
from patchica.images.formats.tiff.series import Series
from patchica.images.formats.tiff.sidecars import sidecar_mask, sidecar_names, sidecar_no_data


def read_measured(path: Path) -> tuple[list[StoredImage], list[Quantity]]:
    images, all_series, directories, variant = read_contents(path, strip=False)
    masks = masks_by_picture(directories, variant)
    markers, sidecars = sidecar_no_data(path), sidecar_names(path)
    # GDAL gives the marker only once, for all levels of a pyramid.
    first_text = bytes_of(directories[0].tags, TagCode.GDAL_NODATA)
    quantities = []
    for index, (image, series) in enumerate(zip(images, all_series, strict=True)):
        first = series.directories[0]
        if first.layout.photometric == PHOTOMETRIC.CIELAB:
            raise unsupported(path, "Lab colours, whose signed channels wrap around")
        is_level = index > 0 and (is_reduced(first, variant) or first.sub_ifd is not None)
        text = bytes_of(first.tags, TagCode.GDAL_NODATA) or (first_text if is_level else b"")
        in_sidecar = sidecar_mask(path, first.layout.sides) if index == 0 else None
        is_rgba = (image.metadata.color, image.page_shape[2]) == ("rgb", 4)
        quantity = Quantity(
            partial(_no_data, markers, text),
            is_picture=not is_mask(first, variant),
            is_reduced=is_level,
            has_unnamed_alpha=is_rgba and not first.layout.extra_samples,
            sidecars=sidecars,
            masks=partial(_page_masks, path, series, masks, in_sidecar),
        )
        quantities.append(quantity)
    return images, quantities


def _no_data(markers: dict[int, bytes], text: bytes, samples: Array, first_channel: int) -> Array:
    return marked_no_data(samples, markers.get(first_channel, text))


def _page_masks(
    path: Path, series: Series, masks: dict[int, Address], in_sidecar: Array | None
) -> Iterator[Array | None]:
    with opened(path) as file:
        for directory in series.directories:
            page, layout = checked_page(path, file, directory.address), directory.layout
            channels = list(range(layout.channels))
            for repeat, slices in product(range(series.repeats), layout.slabs):
                selection = PageSelection(directory.address, repeat, slices, channels)
                slab = hidden_pixels(path, page, selection, masks.get(directory.offset), in_sidecar)
                if slab is None:
                    yield from [None] * len(slices)
                else:
                    yield from (turned_upright(each, layout.orientation) for each in slab)
