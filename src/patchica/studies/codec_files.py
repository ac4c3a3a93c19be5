"""The codec, from file to file."""

from pathlib import Path

from patchica.codec.encoder.compression import codable, encode_to_target
from patchica.codec.encoder.picture import Encoded
from patchica.codec.format import container
from patchica.codec.format.decoder import decode
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.output import check_file, staged
from patchica.common.progress import Progress
from patchica.common.settings import Target
from patchica.images.metadata import Metadata, read_metadata
from patchica.images.reading import list_pages, read_image, what_reading_loses
from patchica.images.writing import check_image_suffix, write_image


def compress_file(
    source: Path,
    output: Path,
    target: Target,
    model: Path | None,
    embed_model: bool,
    force: bool,
    progress: Progress,
) -> Encoded:
    check_file(output, force, [source, model or source])
    image = codable(read_image(source), str(source))
    if (pages := len(list_pages(source))) > 1:
        raise InputError(f"{source} has {pages} pages, and a .pica file holds one. Split it first.")
    if loss := what_reading_loses(source):
        raise InputError(
            f"{source} has {loss}, which a .pica file can't hold. Convert it to RGB first."
        )
    encoded = encode_to_target(image, target, model, embed_model, read_metadata(source), progress)
    with staged(output) as draft:
        draft.write_bytes(encoded.data)
    return encoded


def decompress_file(source: Path, output: Path, model: Path | None, force: bool) -> Array:
    check_image_suffix(output)
    check_file(output, force, [source, model or source])
    contents = container.unpack(container.read_file(source), str(source))
    image = decode(contents, model, str(source))
    metadata = Metadata(contents.extras.get(container.ICC), contents.extras.get(container.EXIF))
    with staged(output) as draft:
        write_image(draft, output.suffix, image, metadata)
    return image
