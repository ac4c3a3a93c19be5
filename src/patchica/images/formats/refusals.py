"""Why a file is not read. Only `damaged` ones may be skipped, so a valid file never gets that."""

from pathlib import Path

from patchica.common.errors import DamagedFileError, InputError
from patchica.common.settings import MAX_PAGES, MAX_PIXELS


def damaged(path: Path, reason: str) -> DamagedFileError:
    return DamagedFileError(f"Cannot read {path} as an image ({reason}). Restore it from a copy.")


def unsupported(path: Path, what: str) -> InputError:
    return InputError(
        f"{path} has {what}, which patchica cannot read. Convert it to a plain grey or RGB TIFF."
    )


def forbidden(path: Path, error: PermissionError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.")


def camera_raw(path: Path) -> InputError:
    return InputError(f"{path} is a camera RAW file. Develop it to a 16-bit TIFF first.")


def check_pixels(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{path} has {width}×{height} pixels, and the limit is {MAX_PIXELS // 10**6} "
            "megapixels. Crop it or cut it into tiles."
        )


def check_pages(path: Path, count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"{path} has more than {MAX_PAGES:,} images, the limit. Split it.")
