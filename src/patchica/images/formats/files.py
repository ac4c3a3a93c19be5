"""Which module reads and writes a file. Each is imported on use, as astropy is slow to load."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from patchica.common.errors import DamagedFileError, InputError
from patchica.images.formats.stored import StoredImage


class _Format(NamedTuple):
    module: str
    suffixes: str
    signatures: tuple[bytes, ...] = ()
    writer: str | None = "write"


_FORMATS = (
    _Format("pictures.png", ".png .apng", (b"\x89PNG",)),
    _Format(
        "tiff",
        ".tif .tiff .btf .tf2 .tf8 .gtif .gtiff .svs .scn .qptiff",
        (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    ),
    _Format("tiff", ".lsm .ndpi .stk", writer=None),
    _Format("fits", ".fits .fit .fts", (b"SIMPLE ",)),
    _Format("fits", ".fits.fz .fz .fits.gz .fit.gz .fts.gz", writer=None),
    _Format("pictures.jpeg", ".jpg .jpeg .jpe .jfif .mpo", (b"\xff\xd8\xff",), writer=None),
    _Format("pictures.jpeg2000", ".jp2", (b"\0\0\0\x0cjP  ",)),
    _Format("pictures.jpeg2000", ".j2k .j2c", (b"\xff\x4f\xff\x51",), "write_codestream"),
    _Format("pictures.jpegxl", ".jxl", (b"\xff\x0a", b"\0\0\0\x0cJXL ")),
    _Format("pictures.webp", ".webp", (b"RIFF",)),
    _Format("pictures.gif", ".gif", (b"GIF8",)),
    _Format("pictures.bmp", ".bmp", (b"BM",)),
    _Format("pictures.tga", ".tga"),
    _Format("pictures.netpbm", ".pbm .pgm .ppm .pnm .pam", tuple(b"P%d" % n for n in range(1, 8))),
    _Format("pictures.netpbm", ".pfm", writer=None),
    _Format("van_hateren", ".iml .imc"),
    _Format("numpy_files", ".npy"),
    _Format("numpy_files", ".mat", writer=None),
)
_FLOAT_SUFFIXES = (".exr", ".hdr")
_UNREAD_SUFFIXES = (".avif", ".heic", ".heif")
_SIGNATURE_BYTES = 12


def image_suffix(path: Path) -> str:
    """The end of the name that makes it an image's, as it is spelled there, or ""."""
    from patchica.images.reading import RAW_SUFFIXES

    known = [suffix for each in _FORMATS for suffix in each.suffixes.split()]
    known += [*_FLOAT_SUFFIXES, *_UNREAD_SUFFIXES, *RAW_SUFFIXES]
    return next((path.name[-len(s) :] for s in known if path.name.lower().endswith(s)), "")


def read_stored(path: Path, strip: bool = False, axes: str | None = None) -> list[StoredImage]:
    """All the arrays of a file. `axes` are for a bare array; other files state their own."""
    own = _format_to_read(path)
    module = import_module(f"{__package__}.{own.module}")
    if own.module == "numpy_files":
        return [module.read(path, axes)]
    return module.read(path, strip)


def is_written_as(path: Path, suffix: str) -> bool:
    """Whether the name suits a file in the format of `suffix`."""
    return _named(path) == _named(Path("image" + suffix))


def check_written_format(path: Path) -> None:
    _writer(path)


def write_stored(draft: Path, name: Path, images: Sequence[StoredImage]) -> list[str]:
    """In the format that `name` has. Returns what that format could not hold."""
    module, function = _writer(name)
    return getattr(import_module(f"{__package__}.{module}"), function)(draft, images)


def _writer(path: Path) -> tuple[str, str]:
    own = _named(path)
    if own is None or own.writer is None:
        first, *others = (each.suffixes.split()[0] for each in _FORMATS if each.writer)
        raise InputError(
            f"{path} must end in {first}, or in one of {', '.join(others)}. Other formats could "
            "lose data."
        )
    return own.module, own.writer


def _named(path: Path) -> _Format | None:
    suffix = image_suffix(path).lower()
    return next((each for each in _FORMATS if suffix in each.suffixes.split()), None)


def _format_to_read(path: Path) -> _Format:
    """By its signature, since files get misnamed; by its name, if its format has none."""
    from patchica.images.reading import RAW_SUFFIXES, camera_raw

    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    suffix, named = path.suffix.lower(), _named(path)
    if suffix in RAW_SUFFIXES:
        raise camera_raw(path)
    if suffix in _FLOAT_SUFFIXES:
        raise InputError(f"{path} has floating-point pixels, which a .pica file can't hold.")
    if named and not named.signatures:
        return named
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    if signed := next((each for each in _FORMATS if start.startswith(each.signatures)), None):
        return signed
    if named:
        raise DamagedFileError(
            f"Cannot read {path} as an image (it doesn't start as its suffix says). Restore it "
            "from a copy."
        )
    raise InputError(f"{path} is in no format that patchica compresses. Convert it to TIFF.")
