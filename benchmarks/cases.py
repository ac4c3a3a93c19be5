"""A call of each public function and command, with the yardstick that it is timed against."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.restoration import denoise_nl_means
from sklearn.decomposition import PCA, MiniBatchDictionaryLearning
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.mixture import GaussianMixture

import patchica
from benchmarks.gabor import scipy_r2
from benchmarks.measuring import fit_scikit_learn
from patchica.common.arrays import Array
from patchica.jobs.coding.comparison.exact_rivals import jpeg_xl
from patchica.jobs.coding.comparison.lossy_rivals import RIVALS

_BASES = 4  # of a density
_SIGMA = 20
_AMOUNT = 0.05  # of the usual training, whose time hardly depends on the images
_QUALITY = 60  # for patchica and for AVIF, whose errors are then alike


class Peer(NamedTuple):
    name: str
    call: Callable[[], object]


class Case(NamedTuple):
    name: str
    call: Callable[[], object]
    yardstick: Peer | float  # or else how many operations its products take
    command: Sequence[object] = ()  # that does the same, without its `-o`
    output: str = "out"


@dataclass(frozen=True)
class Inputs:
    """Photographs in `folder`, with names from "a" or "b", and what the cases make of them."""

    folder: Path
    scratch: Path
    side: int
    count: int  # of the patches

    @cached_property
    def files(self) -> list[Path]:
        return sorted(self.folder.iterdir())

    @cached_property
    def image(self) -> Array:
        return patchica.read_image(self.files[0])

    @cached_property
    def raw(self) -> Array:
        return patchica.sample_patches(self.folder, self.side, self.count)

    @cached_property
    def white(self) -> Array:
        return patchica.PatchNormalizer().fit_transform(self.raw)

    @cached_property
    def basis(self) -> patchica.Basis:
        return patchica.learn(patches=self.raw)

    @property
    def fastica(self) -> Peer:
        """The least that a script would take for any job that runs ICA."""
        return Peer("FastICA alone", partial(fit_scikit_learn, self.white.astype(float), 0))


def all_cases(inputs: Inputs) -> Iterator[Case]:
    for group in (_reading, _estimators, _densities, _bases, _jobs, _denoising, _coding):
        yield from group(inputs)


def _reading(inputs: Inputs) -> Iterator[Case]:
    def by_pillow(file: Path, mode: str | None = None) -> Array:
        with Image.open(file) as image:
            return np.asarray(image.convert(mode))

    def by_scikit_learn() -> Array:
        each, shape = inputs.count // len(inputs.files), (inputs.side, inputs.side)
        images = (by_pillow(file, "F") for file in inputs.files)
        return np.vstack([extract_patches_2d(image, shape, max_patches=each) for image in images])

    first = inputs.files[0]
    yield Case(
        "read_image", partial(patchica.read_image, first), Peer("Pillow", partial(by_pillow, first))
    )
    sampling = partial(patchica.sample_patches, inputs.folder, inputs.side, inputs.count)
    yield Case("sample_patches", sampling, Peer("extract_patches_2d", by_scikit_learn))
    yield Case(
        "sample_photographs",
        patchica.sample_photographs,
        Peer(
            "Listing their folder", lambda: list(patchica.sample_photographs()[0].parent.iterdir())
        ),
    )


def _estimators(inputs: Inputs) -> Iterator[Case]:
    raw, white = inputs.raw, inputs.white
    rows, k = white.shape
    normalizer = patchica.PatchNormalizer().fit(raw)
    yield Case(
        "PatchNormalizer", partial(normalizer.fit, raw), (normalizer.n_iter_ + 1) * 3 * rows * k**2
    )
    pca = Peer("PCA", partial(PCA(k, whiten=True).fit(raw).transform, raw))
    yield Case("PatchNormalizer.transform", partial(normalizer.transform, raw), pca)
    for kind in (
        patchica.ICA,
        patchica.PrincipalICA,
        patchica.SubspaceICA,
        patchica.TopographicICA,
    ):
        yield Case(kind.__name__, partial(kind(random_state=0).fit, white), inputs.fastica)
    ours, theirs = patchica.ICA(random_state=0).fit(white), fit_scikit_learn(white, 0)
    for method in ("transform", "inverse_transform"):
        peer = Peer("FastICA", partial(getattr(theirs, method), white))
        yield Case(f"ICA.{method}", partial(getattr(ours, method), white), peer)
    rival = MiniBatchDictionaryLearning(2 * k, random_state=0)
    learning = Peer("MiniBatchDictionaryLearning", partial(rival.fit, white))
    yield Case(
        "OvercompleteICA", partial(patchica.OvercompleteICA(random_state=0).fit, white), learning
    )


def _densities(inputs: Inputs) -> Iterator[Case]:
    rows = inputs.raw + np.random.default_rng(0).random(inputs.raw.shape) / 255
    ours, theirs = (
        patchica.PatchDensity(_BASES, random_state=0),
        GaussianMixture(_BASES, random_state=0),
    )
    for name, method, argument in (
        ("PatchDensity", "fit", rows),
        ("PatchDensity.score_samples", "score_samples", rows),
        ("PatchDensity.sample", "sample", len(rows)),
    ):
        peer = Peer("GaussianMixture", partial(getattr(theirs, method), argument))
        yield Case(name, partial(getattr(ours, method), argument), peer)
    ours.save(file := inputs.scratch / "density.npz")
    yield Case("load_density", partial(patchica.load_density, file), _numpy_load(file))


def _bases(inputs: Inputs) -> Iterator[Case]:
    basis, image, raw = inputs.basis, inputs.image, inputs.raw
    per_patch, places = 2 * basis.filters.size, image.shape[0] * image.shape[1]
    yield Case("Basis.transform", partial(basis.transform, raw), per_patch * len(raw))
    responses = basis.transform(raw)
    yield Case(
        "Basis.inverse_transform", partial(basis.inverse_transform, responses), per_patch * len(raw)
    )
    yield Case("Basis.responses", partial(basis.responses, image), per_patch * places)
    yield Case("Basis.reconstruct", partial(basis.reconstruct, image), per_patch * places)
    basis.save(file := inputs.scratch / "basis.npz")
    yield Case(
        "load_basis", partial(patchica.load_basis, file), _numpy_load(file), ["info", file], ""
    )
    scipy = Peer("SciPy's least_squares", lambda: list(map(scipy_r2, basis.basis)))
    yield Case(
        "fit_gabors", partial(patchica.fit_gabors, basis.basis), scipy, ["gabor", file], "a.csv"
    )


def _jobs(inputs: Inputs) -> Iterator[Case]:
    folder, fastica = inputs.folder, inputs.fastica
    options = {"patch_size": inputs.side, "patches": inputs.count}
    flags = ["--patch-size", inputs.side, "--patches", inputs.count]

    def case(name: str, *arguments: object, output: str = "out") -> Case:
        call = partial(getattr(patchica, name), *arguments, **options)
        return Case(name, call, fastica, [name, *arguments, *flags], output)

    yield case("learn", folder, output="a.npz")
    yield case("analyze", folder)
    yield case("rank", folder)
    yield case("reproduce", "inki", folder)
    yield case("diff", *(str(folder / f"{half}*") for half in "ab"))
    likelihood = case("likelihood", folder)
    yield likelihood._replace(
        call=partial(likelihood.call, bases=_BASES),
        command=[*likelihood.command, "--bases", _BASES],
    )
    patchica.analyze(folder, **options).save(saved := inputs.scratch / "analysis")
    yield Case(
        "load_analysis", partial(patchica.load_analysis, saved), _numpy_load(saved / "analysis.npz")
    )


def _denoising(inputs: Inputs) -> Iterator[Case]:
    noise = np.random.default_rng(0).normal(0, _SIGMA, inputs.image.shape)
    noisy = (inputs.image + noise).astype(np.float32)
    imagecodecs.imwrite(file := inputs.scratch / "noisy.tif", noisy)
    means = partial(denoise_nl_means, noisy, h=0.6 * _SIGMA, sigma=_SIGMA, channel_axis=2)
    command = ["denoise", file, "--sigma", _SIGMA]
    yield Case(
        "denoise",
        partial(patchica.denoise, noisy, _SIGMA),
        Peer("Non-local means", means),
        command,
        "a.tif",
    )
    laplacian = Peer("The median of a Laplacian", lambda: np.median(np.abs(ndimage.laplace(noisy))))
    yield Case("estimate_noise", partial(patchica.estimate_noise, noisy), laplacian)


def _coding(inputs: Inputs) -> Iterator[Case]:
    image, first, avif = inputs.image, inputs.files[0], RIVALS["AVIF"]
    encoding = Peer("JPEG XL", partial(jpeg_xl, image, 0, threads=2))
    yield Case(
        "compress", partial(patchica.compress, image), encoding, ["compress", first], "a.pica"
    )
    (file := inputs.scratch / "exact.pica").write_bytes(data := patchica.compress(image))
    decoding = Peer("JPEG XL", partial(imagecodecs.jpegxl_decode, encoding.call(), numthreads=2))
    yield Case(
        "decompress", partial(patchica.decompress, data), decoding, ["decompress", file], "a.png"
    )
    header = Peer("Pillow's header", lambda: Image.open(io.BytesIO(first.read_bytes())).size)
    yield Case("pica_info", partial(patchica.pica_info, data), header)

    by_avif = Peer("AVIF", partial(avif.encode, image, _QUALITY))
    lossy = partial(patchica.compress, image, quality=_QUALITY)
    yield Case(
        "compress, lossy", lossy, by_avif, ["compress", first, "--quality", _QUALITY], "a.pica"
    )
    decoding = Peer("AVIF", partial(avif.decode, by_avif.call(), True))
    yield Case("decompress, lossy", partial(patchica.decompress, lossy()), decoding)
    once = by_avif._replace(name="One AVIF file")
    yield Case("compare", partial(patchica.compare, first), once, ["compare", first])
    training = partial(patchica.train, first, amount=_AMOUNT)
    yield Case("train", training, once, ["train", first, "--amount", _AMOUNT], "a.npz")
    training().save(model := inputs.scratch / "model.npz")
    yield Case("load_model", partial(patchica.load_model, model), _numpy_load(model))


def _numpy_load(file: Path) -> Peer:
    def load() -> dict[str, Array]:
        with np.load(file) as archive:
            return dict(archive)

    return Peer("np.load", load)
