"""OpenEXR, Radiance HDR and the rarer formats of film and graphics, through OpenImageIO.

They are analysed and denoised, but not compressed or written.
imagecodecs and Pillow have no reader for EXR, and imagecodecs refuses a Radiance file whose
rows don't run from the top.
"""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import OpenImageIO

from patchica.common.errors import InputError
from patchica.common.layouts import RGB_CHANNELS
from patchica.common.settings import MAX_PIXELS
from patchica.images.formats.exif import turned_upright
from patchica.images.formats.pages import DecodedPage, PageSequence
from patchica.images.formats.refusals import check_pages, check_pixels, damaged, unsupported
from patchica.images.formats.stored import CHANNELS_WITH_ALPHA, Metadata, StoredImage

_COLORS = (("R", "G", "B"), ("RED", "GREEN", "BLUE"), ("Y",))
_ALPHAS = ("A", "ALPHA")
_MAIN_LAYER = re.compile(r"(.*\.)?(combined|beauty|rgba?)|", re.IGNORECASE)  # or the unnamed one
_EXR_OR_RADIANCE = b"v/1\x01", b"#?"  # their signatures
_HEADER_BYTES = 4096  # ample for the text that opens a Radiance file


class _Layer(NamedTuple):
    """The channels of one picture. An EXR file has parts, and each part may hold several layers."""

    part: int
    channels: list[int]


def read(path: Path) -> list[StoredImage]:
    """Each layer is an image, upright and without the file's metadata."""
    images = []
    for sequence in list_pages(path):
        (page,) = sequence.decode(path)
        samples = turned_upright(page.samples, page.orientation)
        channels = samples.shape[2]
        metadata = Metadata(
            color="rgb" if channels >= RGB_CHANNELS else "grey",
            alpha="straight" if channels in CHANNELS_WITH_ALPHA else None,
        )
        pixels, axes = (samples, "hwc") if channels > 1 else (samples[..., 0], "hw")
        image = StoredImage.of(pixels, axes, metadata)
        images.append(replace(image, not_kept=("its attributes and the names of its channels",)))
    return images


def list_pages(path: Path) -> list[PageSequence]:
    with _opened(path) as file:
        specs = [file.spec()]
        is_exr = file.format_name() == "openexr"
        # In other formats, further parts are the first one's layers or smaller copies.
        while is_exr and file.seek_subimage(len(specs), 0):
            specs.append(file.spec())
            check_pages(path, len(specs))
        file.geterror()  # An error that nobody fetched is printed at exit.
    for spec in specs:
        check_pixels(path, spec.width, spec.height)
        if spec.deep or spec.depth > 1:
            raise unsupported(path, "deep pixels or a volume")
    if is_exr:
        layers = _exr_layers([spec.channelnames for spec in specs])
    else:
        layers = [_only_layer(specs[0])]
    used = {(layer.part, channel) for layer in layers for channel in layer.channels}
    extra = [
        _Layer(part, [channel])
        for part, spec in enumerate(specs)
        for channel in range(spec.nchannels)
        if (part, channel) not in used
    ]
    return [
        PageSequence(partial(_pages, layer), origin=(0,), is_extra=layer in extra)
        for layer in [*layers, *extra]
    ]


def _only_layer(spec: Any) -> _Layer:
    colors = [0, 1, 2] if spec.nchannels >= 3 else [0]
    has_alpha = spec.alpha_channel >= len(colors)
    return _Layer(0, [*colors, spec.alpha_channel] if has_alpha else colors)


def _exr_layers(parts: list[tuple[str, ...]]) -> list[_Layer]:
    """Each part's finished picture. Without one, each colour layer counts, or else each channel."""
    layers = [_Layer(part, own) for part, names in enumerate(parts) for own in _color_layers(names)]
    return layers or [
        _Layer(part, [index]) for part, names in enumerate(parts) for index in range(len(names))
    ]


def _color_layers(names: tuple[str, ...]) -> list[list[int]]:
    """The channels of the grey or RGB layers that count, each with its alpha."""
    layers: dict[str, dict[str, int]] = {}
    for index, name in enumerate(names):
        layer, _, channel = name.rpartition(".")
        layers.setdefault(layer, {})[channel.upper()] = index
    found = {}
    for layer, channels in layers.items():
        colors = next((each for each in _COLORS if channels.keys() >= set(each)), ())
        is_vector = colors == ("Y",) and "X" in channels  # such as normals, whose Y is no luminance
        if colors and not is_vector:
            found[layer] = [channels[name] for name in (*colors, *_ALPHAS) if name in channels]
    main = [channels for layer, channels in found.items() if _MAIN_LAYER.fullmatch(layer)]
    return main or list(found.values())


def _pages(layer: _Layer, path: Path) -> Iterator[DecodedPage]:
    first, last = min(layer.channels), max(layer.channels)
    with _opened(path) as file:
        file.seek_subimage(layer.part, 0)
        spec = file.spec()
        types = {str(spec.channelformat(channel)) for channel in layer.channels}
        dtype = types.pop() if len(types) == 1 else "float"
        samples = file.read_image(layer.part, 0, first, last + 1, dtype)
        if samples is None or file.has_error:
            raise _refusal(path, file.geterror())
        orientation = spec.get("Orientation", 1)
    if layer.channels != list(range(first, last + 1)):
        samples = samples[..., [channel - first for channel in layer.channels]]
    yield DecodedPage(samples, orientation=orientation)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    config = OpenImageIO.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    try:
        file = OpenImageIO.ImageInput.open(str(path), config)
        if file is None:
            raise _refusal(path, OpenImageIO.geterror())
        with closing(file):
            yield file
    except UnicodeDecodeError as error:  # Names and messages quote the file's own bytes.
        raise damaged(path, "its header is garbled") from error


def _refusal(path: Path, error: str) -> InputError:
    """OpenImageIO tells only in words whether a file is damaged."""
    reason = error.strip().partition("\n")[0].rstrip(".") or "it is damaged"
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if b"FORMAT=32-bit_rle_xyze" in header:
        return unsupported(path, "XYZ colours")
    if re.search("header claims|may not exceed", error):
        return InputError(
            f"{path} is too large by its header, and the limit is {MAX_PIXELS // 10**6} "
            "megapixels. Crop it or cut it into tiles."
        )
    if re.search("subsampled|not supported", error, re.IGNORECASE):
        return unsupported(path, f"a rare feature ({reason})")
    if not header.startswith(_EXR_OR_RADIANCE):  # Of the others, it fails on some valid files too.
        return unsupported(path, f"a flaw or a rare feature ({reason})")
    return damaged(path, reason)
