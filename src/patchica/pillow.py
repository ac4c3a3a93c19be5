"""`import patchica.pillow` teaches Pillow to open and save `.pica` files.

`save` takes `quality`, `psnr`, `bpp`, `model` and `embed_model`, as `patchica.compress` does. To
open a file that needs a model of your own, set `image.model` before its pixels are loaded.
"""

from typing import IO, TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageFile, ImageOps

import patchica
from patchica.codec.format.container import MAGIC
from patchica.common.errors import InputError
from patchica.images.metadata import exif_of, upright_exif

if TYPE_CHECKING:
    from patchica.codec.format.model import ModelChoice

_MODES = {(1, 1): "L", (1, 2): "LA", (1, 3): "RGB", (1, 4): "RGBA", (2, 1): "I;16"}
_OPTIONS = ("quality", "psnr", "bpp", "model", "embed_model")


class PicaImageFile(ImageFile.ImageFile):
    format = "PICA"
    format_description = "patchica"
    model: "ModelChoice" = None

    def _open(self) -> None:
        assert self.fp
        self._data: bytes = self.fp.read()
        info = patchica.pica_info(self._data)
        height, width, channels = [*info["shape"], 1][:3]
        if (kind := (info["dtype"].itemsize, channels)) not in _MODES:
            raise InputError(
                f"Pillow has no mode for {channels} channels of 16 bits. Use patchica.decompress."
            )
        self._size, self._mode = (width, height), _MODES[kind]
        self.info.update({key: info[key] for key in ("icc_profile", "exif") if info[key]})
        if "exif" in self.info:
            self.info["exif"] = b"Exif\0\0" + self.info["exif"].removeprefix(b"Exif\0\0")
        self.tile = [ImageFile._Tile("pica", (0, 0, width, height), 0, (self,))]


class _Decoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: Any) -> tuple[int, int]:
        (owner,) = self.args
        pixels = patchica.decompress(owner._data, model=owner.model)
        self.set_as_raw(pixels.astype(pixels.dtype.newbyteorder("<")).tobytes())
        return -1, 0


def _save(image: Image.Image, file: IO[bytes], name: str | bytes) -> None:
    asked = image.encoderinfo
    exif = asked.get("exif", exif_of(image))
    profile = asked.get("icc_profile", image.info.get("icc_profile"))
    upright = ImageOps.exif_transpose(image)
    if image.mode in ("1", "L", "P", "PA", "RGB"):
        mode = "L" if image.mode in ("1", "L") else "RGB"
        upright = upright.convert(mode + "A" * image.has_transparency_data)
    elif image.mode not in ("LA", "RGBA", "I;16", "I;16L", "I;16B"):
        raise InputError(f"A .pica file can't hold the mode {image.mode}. Convert the image first.")
    data = patchica.compress(
        np.asarray(upright),
        icc_profile=profile,
        exif=upright_exif(exif.tobytes() if isinstance(exif, Image.Exif) else exif),
        **{option: asked[option] for option in _OPTIONS if option in asked},
    )
    file.write(data)


Image.register_open(PicaImageFile.format, PicaImageFile, lambda start: start.startswith(MAGIC))
Image.register_decoder("pica", _Decoder)
Image.register_save(PicaImageFile.format, _save)
Image.register_extension(PicaImageFile.format, ".pica")
Image.register_mime(PicaImageFile.format, "image/x-pica")
