"""Which images of a TIFF file are pictures, and which of their pixels are missing."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tifffile import FILETYPE, PHOTOMETRIC

from patchica.common.arrays import Array
from patchica.images.formats.quantities import Quantity
from patchica.images.formats.refusals import unsupported
from patchica.images.formats.stored import StoredImage
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import Tag, TiffVariant, bytes_of
from patchica.images.formats.tiff.listing import subfile_type
from patchica.images.formats.tiff.native import NativeMetadata
from patchica.images.formats.tiff.selections import marked_no_data
from patchica.images.formats.tiff.sidecars import sidecar_mask, sidecar_names, sidecar_no_data


def quantities(path: Path, images: Sequence[StoredImage]) -> list[Quantity]:
    headers = [_Header(image) for image in images]
    mask_places = [index for index, header in enumerate(headers) if header.is_mask]
    markers, sidecars, found = sidecar_no_data(path), sidecar_names(path), []
    for index, (image, header) in enumerate(zip(images, headers, strict=True)):
        if header.native.photometric == PHOTOMETRIC.CIELAB:
            raise unsupported(path, "Lab colours, whose signed channels wrap around")
        sides = image.page_shape[:2]
        own = [at for at in mask_places if at > index and images[at].page_shape[:2] == sides]
        masks = [next(images[own[0]].pages()) == 0] if own else []
        if index == 0 and (in_sidecar := sidecar_mask(path, sides)) is not None:
            masks.append(in_sidecar[0])
        # GDAL gives the marker only once, for all levels of a pyramid.
        text = header.no_data or (headers[0].no_data if header.is_reduced else b"")
        is_rgba = (image.metadata.color, image.page_shape[2]) == ("rgb", 4)
        quantity = Quantity(
            partial(_no_data, markers, text, masks),
            is_picture=not header.is_mask,
            is_reduced=index > 0 and header.is_reduced,
            has_unnamed_alpha=is_rgba and header.native.extra_samples == [],
            sidecars=sidecars,
        )
        found.append(quantity)
    return found


class _Header:
    """What the first directory of an image says."""

    def __init__(self, image: StoredImage) -> None:
        self.native = NativeMetadata.from_json(image.metadata.native)
        tags: list[Tag] = self.native.tag_lists(image.page_count)[0]
        kind = subfile_type(tags, TiffVariant(">" if self.native.big_endian else "<"))
        self.is_mask = bool(kind & FILETYPE.MASK) or self.native.photometric == PHOTOMETRIC.MASK
        self.is_reduced = bool(kind & FILETYPE.REDUCEDIMAGE) or self.native.sub_ifd is not None
        whole = image.metadata.no_data
        self.no_data = bytes_of(tags, TagCode.GDAL_NODATA) if whole is None else b"%d" % whole


def _no_data(
    markers: dict[int, bytes], text: bytes, masks: list[Array], samples: Array, first_channel: int
) -> Array:
    missing = marked_no_data(samples, markers.get(first_channel, text))
    for mask in masks:
        missing = missing | mask
    return missing
