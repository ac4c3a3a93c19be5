"""Which module reads and writes a file. Each is imported on use, as astropy is slow to load."""

import re
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from patchica.common.errors import (
    DamagedFileError,
    InputError,
    UnfitFormatError,
    each_once,
    require_file,
)
from patchica.common.output import staged
from patchica.images.formats.pages import PageSequence
from patchica.images.formats.quantities import Quantity, equal_to
from patchica.images.formats.refusals import camera_raw, check_pages, damaged, forbidden
from patchica.images.formats.stored import StoredImage


class _FileFormat(NamedTuple):
    module: str  # below this package
    suffixes: str  # parted by spaces
    signature: bytes | None = None  # a pattern for the first bytes
    writer: str | None = "write"  # the module's function, if the format is written


_TIFF = rb"II[*+]\0|MM\0[*+]"
# ENVI's mark, or the size of an Analyze or NIfTI header, 348, in either byte order.
_OTHER_HDR = rb"ENVI\s|\x5c\x01\0\0|\0\0\x01\x5c"
_GZIP_OR_OTHER_ARCHIVE = rb"\x1f[\x8b\x9d]|BZh|PK|\xfd7zXZ"
_FORMATS = (
    _FileFormat("pictures.png", ".png .apng", rb"\x89PNG"),
    _FileFormat("tiff", ".tif .tiff .btf .tf2 .tf8 .gtif .gtiff .svs .scn .qptiff", _TIFF),
    _FileFormat("tiff", ".lsm .ndpi .stk", _TIFF, writer=None),
    _FileFormat("fits", ".fits .fit .fts", rb"SIMPLE "),
    _FileFormat("fits", ".fits.fz .fz .fits.gz .fit.gz .fts.gz", rb"SIMPLE ", writer=None),
    _FileFormat("pictures.jpeg", ".jpg .jpeg .jpe .jfif .mpo", rb"\xff\xd8\xff", writer=None),
    _FileFormat("pictures.jpeg2000", ".jp2", rb"\0\0\0\x0cjP  "),
    _FileFormat("pictures.jpeg2000", ".j2k .j2c", rb"\xff\x4f\xff\x51", "write_codestream"),
    _FileFormat("pictures.jpegxl", ".jxl", rb"\xff\x0a|\0\0\0\x0cJXL "),
    _FileFormat("pictures.webp", ".webp", rb"RIFF....WEBP"),
    _FileFormat("pictures.gif", ".gif", rb"GIF8"),
    _FileFormat("pictures.bmp", ".bmp", rb"BM.{12}.\0\0\0"),
    _FileFormat("pictures.tga", ".tga"),
    _FileFormat("pictures.netpbm", ".pbm .pgm .ppm .pnm .pam", rb"P[1-7][\s#]"),
    _FileFormat("pictures.netpbm", ".pfm", rb"P[Ff]\s", writer=None),
    _FileFormat("film", ".exr", rb"v/1\x01", writer=None),
    _FileFormat("film", ".hdr", rb"#\?", writer=None),
    _FileFormat("van_hateren", ".iml .imc"),
    _FileFormat("numpy_files", ".npy"),
    _FileFormat("numpy_files", ".mat", writer=None),
)
# Read only where they are named outright, as other kinds of file have some of these suffixes.
_RARE = _FileFormat(
    "film", ".cin .dds .dpx .ico .iff .pic .psb .psd .rgb .rla .sgi", rb"8BPS|SDPX|XPDS|DDS ", None
)
# What hides behind an image's suffix, and is neither read nor damaged.
_FOREIGN = {
    "a HEIC or AVIF file": rb"....ftyp",
    "a DICOM file": rb".{128}DICM",
    "a JPEG XR file": rb"II\xbc",
    "a PDF file": rb"%PDF",
    "a NumPy file": rb"\x93NUMPY",
    "the header of an ENVI, Analyze or NIfTI file": _OTHER_HDR,
}
_SIGNATURE_BYTES = 132  # DICOM's signature ends last.


def _suffixes(module: str) -> frozenset[str]:
    return frozenset(s for each in _FORMATS if each.module == module for s in each.suffixes.split())


STACK_SUFFIXES = _suffixes("numpy_files")
VAN_HATEREN_SUFFIXES = _suffixes("van_hateren")
IMAGE_SUFFIXES = frozenset(s for each in _FORMATS for s in each.suffixes.split()) - STACK_SUFFIXES
# Most of these open as TIFF, and would give a thumbnail or the sensor's mosaic.
RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc"),
    *(".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2"),
    *(".srf", ".srw", ".x3f"),
}
UNREAD_SUFFIXES = RAW_SUFFIXES | {".avif", ".heic", ".heif"}
_KNOWN_SUFFIXES = IMAGE_SUFFIXES | STACK_SUFFIXES | UNREAD_SUFFIXES
_NAMED = {suffix: each for each in (*_FORMATS, _RARE) for suffix in each.suffixes.split()}


def image_suffix(path: Path) -> str:
    """The end of the name that makes it an image's, as it is spelled there, or ""."""
    endings = "".join(path.suffixes[-2:]), path.suffix
    return next((ending for ending in endings if ending.lower() in _KNOWN_SUFFIXES), "")


def is_header_of_other_data(path: Path) -> bool:
    """Scientists' folders hold .hdr files that are no Radiance pictures."""
    return (
        path.suffix.lower() == ".hdr"
        and path.is_file()
        and bool(re.match(_OTHER_HDR, _start(path)))
    )


def list_pages(path: Path) -> list[PageSequence]:
    """The pictures of an image file, from its headers."""
    if not path.is_file():  # such as a broken link in a folder, which may be skipped
        raise DamagedFileError(f"{path} is not a file. Check the path.")
    sequences: list[PageSequence] = _module(_format_to_read(path).module).list_pages(path)
    check_pages(path, sum(sequence.count for sequence in sequences))
    return sequences


def is_tiff(path: Path) -> bool:
    return _format_to_read(path).module == "tiff"


def is_fits(path: Path) -> bool:
    return _format_to_read(path).module == "fits"


def read_stored(path: Path, strip: bool = False, axes: str | None = None) -> list[StoredImage]:
    """All the arrays of a file. `axes` are for a bare array; other files state their own."""
    own = _format_to_read(path)
    if own is _RARE:
        raise InputError(f"{path} is in no format that patchica compresses. Convert it to TIFF.")
    if own.module == "film":
        raise InputError(f"{path} has floating-point pixels, which a .pica file can't hold.")
    if own.module == "numpy_files":
        return [_module(own.module).read(path, axes)]
    return _module(own.module).read(path, strip)


def read_measured(path: Path, axes: str | None) -> tuple[list[StoredImage], list[Quantity]]:
    """All the arrays of a file, in any format that is read, and what each measures."""
    name = _format_to_read(path).module
    if name in ("tiff", "fits"):
        return _module(name).read_measured(path)
    images = _module(name).read(path) if name == "film" else read_stored(path, axes=axes)
    return images, [Quantity(partial(equal_to, image.metadata.no_data)) for image in images]


def reading_notes(path: Path, images: Sequence[StoredImage], axes: str | None) -> list[str]:
    """On what the images lack of their file, and on `axes` that had no use."""
    notes = []
    if lost := [name for image in images for name in image.not_kept]:
        notes.append(f"Not kept of {path}: {each_once(lost)}.")
    if axes and images[0].metadata.suffix != ".npy":
        notes.append(f"`axes` was not used for {path}, which states its own.")
    return notes


def is_written(suffix: str) -> bool:
    return suffix in _NAMED and _NAMED[suffix].writer is not None


def is_written_as(path: Path, suffix: str) -> bool:
    """Whether the name suits a file in the format of `suffix`."""
    return _named(path) == _named(Path("image" + suffix))


def check_written_format(path: Path) -> None:
    _writer(path)


def write_stored(draft: Path, name: Path, images: Sequence[StoredImage]) -> list[str]:
    """In the format that `name` has. Returns what that format could not hold."""
    module, function = _writer(name)
    return getattr(_module(module), function)(draft, images)


def save_stored(path: Path, images: Sequence[StoredImage], source: Path, force: bool) -> list[str]:
    """Write the file whole or not at all. Returns a note on what it lacks of `source`, if any."""
    with staged(path, force) as draft:
        try:
            lost = write_stored(draft, path, images)
        except UnfitFormatError as error:
            raise InputError(f"Cannot write {path}. {error}") from error
    return [f"{path} cannot hold {each_once(lost)}, which {source} has."] if lost else []


def _module(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name}")


def _writer(path: Path) -> tuple[str, str]:
    own = _named(path)
    if own is None or own.writer is None:
        first, *others = (each.suffixes.split()[0] for each in _FORMATS if each.writer)
        raise InputError(
            f"{path} must end in {first}, or in one of {', '.join(others)}. Other formats could "
            "lose data."
        )
    return own.module, own.writer


def _named(path: Path) -> _FileFormat | None:
    return _NAMED.get((image_suffix(path) or path.suffix).lower())


def _format_to_read(path: Path) -> _FileFormat:
    """By its signature, since files get misnamed; by its name, if its format has none."""
    require_file(path)
    suffix = path.suffix.lower()
    named = _named(path)
    if suffix in RAW_SUFFIXES:
        raise camera_raw(path)
    if named and suffix in STACK_SUFFIXES | VAN_HATEREN_SUFFIXES:
        return named
    start = _start(path)

    def starts_as(signature: bytes | None) -> bool:
        return bool(signature and re.match(signature, start, re.DOTALL))

    for candidate in (*_FORMATS, _RARE):
        if starts_as(candidate.signature):
            return candidate
    for kind, signature in _FOREIGN.items():
        if starts_as(signature):
            raise InputError(f"{path} is {kind}, and not read as an image. Convert it to TIFF.")
    if named is None:
        raise InputError(f"{path} is in no format that patchica reads. Convert it to TIFF.")
    is_packed_fits = named.module == "fits" and starts_as(_GZIP_OR_OTHER_ARCHIVE)
    if named.signature is None or named is _RARE or is_packed_fits:
        return named
    raise damaged(path, "it doesn't start as its suffix says" if start else "it is empty")


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_SIGNATURE_BYTES)
    except PermissionError as error:
        raise forbidden(path, error) from error
