"""What a TIFF directory says it is, and which picture each mask belongs to."""

from collections import defaultdict

from tifffile import FILETYPE, OFILETYPE, PHOTOMETRIC

from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import TiffVariant
from patchica.images.formats.tiff.layout import Address, Directory


def is_reduced(directory: Directory, variant: TiffVariant) -> bool:
    return bool(_subfile_type(directory, variant) & FILETYPE.REDUCEDIMAGE)


def is_mask(directory: Directory, variant: TiffVariant) -> bool:
    is_flagged = bool(_subfile_type(directory, variant) & FILETYPE.MASK)
    return is_flagged or directory.layout.photometric == PHOTOMETRIC.MASK


def masks_by_picture(directories: list[Directory], variant: TiffVariant) -> dict[int, Address]:
    """Under the pictures' offsets. n masks in a row belong to the last n pictures of their size."""
    pictures: dict[tuple[int, int], list[int]] = defaultdict(list)
    runs: dict[tuple[tuple[int, int], int], list[Address]] = defaultdict(list)
    for directory in directories:
        sides = directory.layout.sides
        if is_mask(directory, variant):
            runs[sides, len(pictures[sides])].append(directory.address)
        else:
            pictures[sides].append(directory.offset)
    masks: dict[int, Address] = {}
    for (sides, end), run in runs.items():
        for offset, mask in zip(pictures[sides][max(0, end - len(run)) : end], run, strict=False):
            masks.setdefault(offset, mask)
    return masks


def _subfile_type(directory: Directory, variant: TiffVariant) -> int:
    if variant.numbers(directory.tags, TagCode.OLD_SUBFILE_TYPE) == [OFILETYPE.REDUCEDIMAGE]:
        return FILETYPE.REDUCEDIMAGE
    return next(iter(variant.numbers(directory.tags, TagCode.NEW_SUBFILE_TYPE)), FILETYPE.UNDEFINED)
