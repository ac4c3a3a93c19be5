"""Both comparisons behind one function."""

from dataclasses import dataclass

from patchica.common.settings import Watched
from patchica.common.signatures import takes
from patchica.images.sources import ImageInput
from patchica.jobs.coding.comparison.exact import compare_exact
from patchica.jobs.coding.comparison.lossy import compare_lossy
from patchica.jobs.coding.comparison.result import Comparison, ExactComparison
from patchica.jobs.coding.comparison.settings import ComparisonSettings


@dataclass(frozen=True)
class _Arguments(Watched, ComparisonSettings, ImageInput):
    """Those of `compare`."""


@takes(_Arguments)
def compare(arguments: _Arguments) -> Comparison | ExactComparison:
    """Code images with patchica and with standard codecs, and compare the sizes of the files.

    By default the rivals are JPEG, JPEG 2000, WebP and AVIF, on 8-bit images. Sizes are compared at
    equal PSNR, by Bjøntegaard's mean difference [1]_. With `exact`, the images may be all that
    `compress` takes.

    Returns
    -------
    Comparison or ExactComparison
        The latter with `exact`. It has the table ``sizes`` in place of ``curves``.

    References
    ----------
    .. [1] G. Bjøntegaard, "Calculation of Average PSNR Differences between RD-curves", ITU-T
       VCEG-M33, 2001.

    Examples
    --------
    >>> import patchica
    >>> image = patchica.read_image(patchica.sample_photographs()[0])[:64, :64]
    >>> sizes = patchica.compare(image, exact=True).sizes
    >>> sizes.query("max_error == 0")["codec"].tolist()
    ['patchica', 'PNG', 'JPEG XL', 'JPEG-LS']
    """
    job = compare_exact if arguments.exact else compare_lossy
    return job(arguments.images, arguments, arguments.progress)
