"""What the codec's commands print about their results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from patchica.cli.folder_runs import describe_folder
from patchica.cli.summaries import aligned
from patchica.common.layouts import spelt_size

if TYPE_CHECKING:
    from patchica.images.formats.stored import Metadata
    from patchica.jobs.coding.compressing import Compressed
    from patchica.jobs.coding.decompressing import Decompressed
    from patchica.jobs.folder_runs import FolderRun

_PLAIN_COLORS = ("grey", "grey with alpha", "RGB", "RGBA")
_MOST_IMAGES = 8


def describe_compressed(file: "Compressed", lossy: bool) -> str:
    coded, errors = file.coded, file.coded.errors
    quality = "exact"
    if lossy:
        quality = (
            f"PSNR {errors.psnr(coded.peak):.2f} dB, largest error {errors.largest}, "
            f"RMS error {errors.rms:.3g}"
        )
    return f"Wrote {file.output}: {coded.size:,} bytes, {coded.bpp:.3f} bits a pixel, {quality}"


def describe_compressed_folder(run: "FolderRun[Compressed]", output: Path, lossy: bool) -> str:
    if not run.written:
        return describe_folder(run, output)
    before = sum(file.source_size for file in run.written)
    after = sum(file.coded.size for file in run.written)
    largest = max(file.coded.errors.largest for file in run.written)
    quality = f"largest error {largest}" if lossy else "exact"
    sizes = f"{before:,} bytes became {after:,} ({after / before:.1%}), {quality}"
    return f"{describe_folder(run, output)}\n{sizes}"


def describe_decompressed(file: "Decompressed") -> str:
    first, more = file.images[0], len(file.images) - 1
    pixels = _describe_pixels(
        first.header.shape, first.header.axes, first.header.dtype, first.metadata
    )
    return f"Wrote {file.output}: {pixels}" + (f"; and {more} more" if more else "")


def describe_pica(images: list[dict[str, Any]]) -> str:
    first, lines = images[0], {}
    for index, info in enumerate(images[:_MOST_IMAGES]):
        pixels = _describe_pixels(info["shape"], info["axes"], info["dtype"], info["metadata"])
        loss = _describe_loss(info["max_error"])
        lines[f"Image {index}" if len(images) > 1 else "Image"] = f"{pixels}, {loss}"
    if len(images) > _MOST_IMAGES:
        lines["Images"] = f"{len(images):,} in all"
    lines["Size"] = f"{first['bpp']:.3f} bits a pixel"
    if first["model"]:
        lines["Model"] = first["model"] + (", embedded" if first["model_embedded"] else "")
    metadata = first["metadata"]
    if metadata.suffix:
        lines["Format"] = metadata.suffix
    kept = {
        "resolution": metadata.resolution,
        "no-data value": metadata.no_data is not None,
        "ICC profile": metadata.icc_profile,
        "EXIF": metadata.exif,
        "XMP": metadata.xmp,
        "the format's own tags": metadata.native,
    }
    return aligned(**lines, Metadata=", ".join(name for name in kept if kept[name]) or "none")


def _describe_loss(max_error: int | None) -> str:
    if max_error is None:
        return "lossy"
    return f"off by at most {max_error}" if max_error else "exact"


def _describe_pixels(shape: tuple[int, ...], axes: str, dtype: Any, metadata: "Metadata") -> str:
    from patchica.images.formats.stored import page_shape, stack_shape

    height, width, channels = page_shape(shape, axes)
    pages = spelt_size(stack_shape(shape, axes))
    colors = channels - (metadata.alpha is not None)
    usual_colors = 3 if metadata.color == "rgb" else 1
    if metadata.palette:
        kind = "palette"
    elif channels <= len(_PLAIN_COLORS) and (metadata.color is None or colors == usual_colors):
        kind = _PLAIN_COLORS[channels - 1]
    else:
        kind = f"{channels} channels"
    sign = " signed" if dtype.kind == "i" else ""
    bits = metadata.maximum.bit_length() + bool(sign) if metadata.maximum else 8 * dtype.itemsize
    depth = "1 bit" if dtype.kind == "b" else f"{bits} bits"
    stack = f"{pages} pages of " if pages else ""
    return f"{stack}{width}×{height} pixels, {kind}, {depth}{sign}"
