"""What GIS programs say about a TIFF's missing pixels in the files beside it."""

import re
from pathlib import Path

from patchica.common.arrays import Array
from patchica.images.formats.refusals import damaged
from patchica.images.formats.tiff.samples import named_errors, opened

_MARKERS, _MASK = ".aux.xml", ".msk"
_BAND = re.compile(rb'<PAMRasterBand band="(\d+)"(.*?)</PAMRasterBand>', re.DOTALL)
_NO_DATA = re.compile(rb"<NoDataValue[^>]*>([^<]*)")


def sidecar_names(path: Path) -> tuple[str, ...]:
    names = path.name + _MARKERS, path.name + _MASK
    return tuple(name for name in names if path.with_name(name).is_file())


def sidecar_no_data(path: Path) -> dict[int, bytes]:
    """Each channel's marker in the .aux.xml file. In GDAL, it overrules the TIFF's own."""
    sidecar = path.with_name(path.name + _MARKERS)
    if not sidecar.is_file():
        return {}
    with named_errors(sidecar):
        bands = _BAND.findall(sidecar.read_bytes())
    return {int(band) - 1: found[1] for band, text in bands if (found := _NO_DATA.search(text))}


def sidecar_mask(path: Path, sides: tuple[int, int]) -> Array | None:
    """(1, H, W, 1): where the .msk file hides any band."""
    sidecar = path.with_name(path.name + _MASK)
    if not sidecar.is_file():
        return None
    with opened(sidecar) as file:
        page = file.pages.first
        if (page.imagelength, page.imagewidth) != sides:
            raise damaged(sidecar, f"it is not of the size of {path.name}")
        mask = page.asarray(squeeze=False)  # (planes, slices, rows, columns, interleaved channels)
        return mask.min(axis=(0, -1))[..., None] == 0
