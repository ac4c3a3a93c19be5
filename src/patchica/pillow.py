"""`import patchica.pillow` teaches Pillow to open and save `.pica` files.

`save` is exact unless it is given `max_error`, `quality`, `psnr` or `bpp`. It also takes `model`
and `embed_model`, as `patchica.compress` does, and `icc_profile`, `exif`, `xmp` and `dpi`. To open
a file that needs a model of your own, set `image.model` before its pixels are loaded.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image, ImageFile, ImagePalette, ImageSequence

import patchica
from patchica.codec.format.container import MAGIC
from patchica.codec.settings import ModelChoice, Target
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.formats.exif import EXIF_PREFIX, exif_of, upright
from patchica.images.formats.stored import (
    Metadata,
    Resolution,
    StoredImage,
    page_shape,
    page_view,
    stack_shape,
)

# By dtype and channels.
_MODES = {
    ("bool", 1): "1",
    ("uint8", 1): "L",
    ("uint8", 2): "LA",
    ("uint8", 3): "RGB",
    ("uint8", 4): "RGBA",
    ("uint16", 1): "I;16",
    ("int8", 1): "I",
    ("int16", 1): "I",
}
_SAVED_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16", "I;16L", "I;16B")
_RAW_DTYPES = {"I": "=i4", "I;16": "<u2"}  # of a mode's raw bytes; the other modes have uint8
_WHITE = 255
_TO_16_BITS = 257  # A palette of patchica's has 16 bits, and one of Pillow's 8.
_UNITS_PER_INCH = {
    "inch": 1,
    "meter": 0.0254,
    "centimeter": 2.54,
    "millimeter": 25.4,
    "micrometer": 25400,
}


class _Tile(NamedTuple):
    """A tile descriptor, with the fields that Pillow documents: how to load a part of an image."""

    codec_name: str
    extents: tuple[int, int, int, int]
    offset: int
    args: tuple[Any, ...]


class _UnreadableError(InputError, OSError):
    """Pillow's callers expect an `OSError`, and patchica's an `InputError`."""


@contextmanager
def _as_pillow_raises() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _UnreadableError(str(error)) from None


class PicaImageFile(ImageFile.ImageFile):
    """The pages of a stack are its frames."""

    format = "PICA"
    format_description = "patchica"
    model: ModelChoice = None

    def _open(self) -> None:
        """Read the header. Pillow requires this name of every `ImageFile`, and has no other way."""
        assert self.fp
        self._data: bytes = self.fp.read()
        with _as_pillow_raises():
            self._facts = facts = patchica.pica_info(self._data)
            height, width, channels = page_shape(facts["shape"], facts["axes"])
            self._stored_mode = _mode_of(facts, channels)
        self._stored_size = width, height
        self._frame = 0
        self._pages: Array | None = None
        self.n_frames = int(np.prod(stack_shape(facts["shape"], facts["axes"])))
        self.is_animated = self.n_frames > 1
        self.info.update(_info_of(facts["metadata"]))
        if self.mode == "P":
            colors = (np.array(facts["metadata"].palette) >> 8).astype(np.uint8)
            self.palette = ImagePalette.raw("RGB", colors[:, :3].tobytes())
            if colors.shape[1] == len("RGBA"):
                self.info["transparency"] = colors[:, 3].tobytes()
        self._expect_frame()

    @property
    def mode(self) -> str:
        """The file's, until a method such as `putalpha` changes the image in place."""
        return super().mode or self._stored_mode

    @property
    def size(self) -> tuple[int, int]:
        """The file's, until a method such as `thumbnail` changes the image in place."""
        return self._stored_size if super().size == (0, 0) else super().size

    def seek(self, frame: int) -> None:
        if not 0 <= frame < self.n_frames:
            raise EOFError("There is no such frame.")
        if frame != self._frame:
            self._frame = frame
            self._expect_frame()

    def tell(self) -> int:
        return self._frame

    def _expect_frame(self) -> None:
        self.fp = self.fp or io.BytesIO()  # Pillow needs one, and closes it after each frame.
        whole_frame: Any = _Tile("pica", (0, 0, *self.size), 0, (self,))
        self.tile = [whole_frame]

    def frame_bytes(self) -> bytes:
        """The current frame, as the raw bytes of its mode."""
        if self._pages is None:
            with _as_pillow_raises():
                whole = patchica.decompress(self._data, model=self.model)
            self._pages = page_view(whole, self._facts["axes"])
        page = self._pages[np.unravel_index(self._frame, self._pages.shape[:-3])]
        white = self._facts["metadata"].maximum
        if self._facts["metadata"].color == "inverted":
            page = page.copy()
            page[..., 0] = ~page[..., 0] if white is None else white - page[..., 0]
        if white and page.dtype == np.uint8 and self.mode != "P":  # as Pillow shows 2 or 4 bits
            page = np.rint(page * (_WHITE / white))
        if self.mode == "1":
            return np.packbits(page, axis=1).tobytes()
        return page.astype(_RAW_DTYPES.get(self.mode, "u1")).tobytes()


def _mode_of(facts: dict[str, Any], channels: int) -> str:
    metadata, dtype = facts["metadata"], facts["dtype"]
    mode = _MODES.get((dtype.name, channels))
    if facts["images"] > 1:
        raise InputError(f"The file holds {facts['images']} images. Use patchica.decompress.")
    if mode is None:
        raise InputError(
            f"Pillow has no mode for {channels} channels of {8 * dtype.itemsize} bits. Use "
            "patchica.decompress."
        )
    if metadata.palette and mode in ("1", "L"):
        return "P"
    if mode == "RGBA" and metadata.color == "cmyk":
        return "CMYK"
    if mode in ("LA", "RGBA") and metadata.alpha == "premultiplied":
        return mode[:-1] + "a"
    return mode


def _info_of(metadata: Metadata) -> dict[str, Any]:
    info: dict[str, Any] = {"icc_profile": metadata.icc_profile, "xmp": metadata.xmp}
    if metadata.exif:
        info["exif"] = EXIF_PREFIX + metadata.exif.removeprefix(EXIF_PREFIX)
    resolution = metadata.resolution
    if resolution and resolution.unit:
        units = _UNITS_PER_INCH[resolution.unit]
        info["dpi"] = resolution.across * units, resolution.down * units
    return {key: value for key, value in info.items() if value}


class _Decoder(ImageFile.PyDecoder):
    @property
    def pulls_fd(self) -> bool:
        """Pillow is not to feed it, as the image has read its file already."""
        return True

    def decode(self, buffer: Any) -> tuple[int, int]:
        (image,) = self.args
        self.set_as_raw(image.frame_bytes())
        return -1, 0  # finished, and without an error


def _save(image: Image.Image, file: IO[bytes], name: str | bytes) -> None:
    _save_frames([image], image.encoderinfo, file)


def _save_all(image: Image.Image, file: IO[bytes], name: str | bytes) -> None:
    options = image.encoderinfo
    current_frame = image.tell()
    sources = [image, *options.get("append_images", [])]
    frames = [frame.copy() for source in sources for frame in ImageSequence.Iterator(source)]
    image.seek(current_frame)
    _save_frames(frames, {"exif": exif_of(image)} | options, file)


def _save_frames(frames: list[Image.Image], options: dict[str, Any], file: IO[bytes]) -> None:
    from patchica.codec.encoder.compression import CodingRequest, to_bytes

    frames[0].load()  # This turns a TIFF upright, and removes its orientation tag.
    plain = [_plain(frame) for frame in frames]
    if len({(frame.mode, bytes(frame.getpalette("RGBA") or [])) for frame in plain}) > 1:
        if any(frame.mode not in ("P", "RGB", "RGBA") for frame in plain):
            raise InputError("The frames differ in mode. Convert them to one first.")
        plain = [frame.convert("RGBA") for frame in plain]
    if len({frame.size for frame in plain}) > 1:
        raise InputError("The frames differ in size. Save each in a file of its own.")
    pixels = np.stack([np.asarray(frame) for frame in plain])
    axes = "khwc"[: pixels.ndim]
    if len(frames) == 1:
        pixels, axes = pixels[0], axes[1:]
    info: dict[Any, Any] = {"exif": exif_of(frames[0])}
    metadata = _metadata_of(plain[0], info | frames[0].info | options)
    target = Target(**{option.name: options.get(option.name) for option in fields(Target)})
    request = CodingRequest(target, options.get("model"), options.get("embed_model", False))
    file.write(to_bytes(upright(StoredImage.of(pixels, axes, metadata)), request))


def _plain(image: Image.Image) -> Image.Image:
    """The image with any transparency in its pixels or its palette, and not in its `info`."""
    if image.mode == "P":
        image = image.copy()
        image.apply_transparency()
    elif image.mode == "PA" or (image.mode in ("1", "L", "RGB") and image.has_transparency_data):
        return image.convert("LA" if image.mode in ("1", "L") else "RGBA")
    if image.mode not in _SAVED_MODES:
        raise InputError(f"A .pica file can't hold the mode {image.mode}. Convert the image first.")
    return image


def _metadata_of(image: Image.Image, info: dict[Any, Any]) -> Metadata:
    exif, xmp, dpi = info["exif"], info.get("xmp"), info.get("dpi")
    resolution = None
    if dpi and min(dpi) > 0:
        resolution = Resolution(float(dpi[0]), float(dpi[1]), "inch")
    metadata = Metadata(
        color="cmyk" if image.mode == "CMYK" else None,
        resolution=resolution,
        icc_profile=info.get("icc_profile"),
        exif=exif.tobytes() if isinstance(exif, Image.Exif) else exif,
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
    )
    if image.mode != "P":
        return metadata
    mode = "RGBA" if image.has_transparency_data else "RGB"
    colors = np.reshape(image.getpalette(mode) or [0] * len(mode), (-1, len(mode)))
    return replace(metadata, color="palette", palette=(_TO_16_BITS * colors).tolist())


Image.register_open(PicaImageFile.format, PicaImageFile, lambda start: start.startswith(MAGIC))
Image.register_decoder("pica", _Decoder)
Image.register_save(PicaImageFile.format, _save)
Image.register_save_all(PicaImageFile.format, _save_all)
Image.register_extension(PicaImageFile.format, ".pica")
Image.register_mime(PicaImageFile.format, "image/x-pica")
