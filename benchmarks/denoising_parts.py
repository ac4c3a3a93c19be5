"""What each part of the denoiser earns: simpler ones, each trained for the same steps.

It needs PyTorch, and trains on the folders of --others.
"""

import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import linalg

import patchica
from benchmarks.denoising import SIGMAS, mean_psnr, read_folder
from benchmarks.measuring import print_header, print_row
from patchica.common.arrays import Array
from patchica.denoising.model import converted, named_arrays
from patchica.denoising.network import TAPS, Layer, Network, Tensor, find_noise, in_cells, in_pixels
from patchica.denoising.operations import NumpyOperations
from patchica.denoising.training.blank import GREY, SIDE, Design, analysis_and_synthesis
from patchica.denoising.training.examples import Examples, read_photographs

_STEPS = 2000
_COMPONENTS = SIDE**2 - 1
_STEEP = 5  # multiplies the fixed bases' weights, which have far to go in few steps
_DESIGNS = {
    "Learned filters, and a hidden layer of evidence": Design(1, (0,), (_COMPONENTS,), (48,)),
    "64 components": Design(1, (0,), (64,), (48,)),
    "Two rounds": Design(1, (0, 0), (64,), (48,)),
    "Four rounds": Design(1, (0, 0, 0, 0), (64,), (48,)),
    "Four more rounds at coarser scales": GREY,
}


def run(arguments: Namespace) -> None:
    if not (arguments.bsd68 and arguments.others):
        print("This needs --bsd68 and --others.")
        return
    from patchica.denoising.training.descent import train_network

    paths = [path for folder in arguments.others for path in sorted(Path(folder).glob("*.png"))]
    photographs, images = read_photographs(paths), read_folder(arguments.bsd68)

    def report(name: str, weights: int, noise_in: Callable[[Array], Array]) -> None:
        denoise = partial(_denoise, noise_in)
        print_row([name, f"{weights:,}", *(mean_psnr(denoise, images, each) for each in SIGMAS)])

    print_header("Denoiser", "Trained weights", *(f"σ = {sigma}" for sigma in SIGMAS))
    examples = Examples(photographs, channels=1)
    filters = _ica_filters(examples)
    report("A fixed ICA basis, with plain shrinkage", *_shrinkage(filters, examples, False))
    report("The dependencies", *_shrinkage(filters, examples, True))
    for name, design in _DESIGNS.items():
        network = train_network(design, photographs, _STEPS)
        report(name, _size(network), partial(find_noise, network, operations=NumpyOperations()))


def _size(network: Network) -> int:
    return sum(named_arrays(converted(network, np.size)).values())


def _denoise(noise_in: Callable[[Array], Array], noisy: Array, sigma: float) -> Array:
    height, width = noisy.shape
    padded = np.pad(noisy - noisy.mean(), ((0, -height % 8), (0, -width % 8)), "reflect")
    found = noise_in((padded[..., None] / sigma).astype(np.float32))
    return noisy - sigma * found[:height, :width, 0]


def _ica_filters(examples: Examples) -> Array:
    """Made orthogonal, as in sparse code shrinkage, so that white noise stays white."""
    crops = examples.draw(1000, np.random.default_rng(0))[..., 0]
    crops /= crops.std((1, 2), keepdims=True).clip(1)
    with warnings.catch_warnings(action="ignore", category=patchica.DataWarning):  # on flat crops
        patches = patchica.sample_patches(list(crops), SIDE)
    ica = patchica.ICA(_COMPONENTS, random_state=0).fit(patches - patches.mean(1, keepdims=True))
    return linalg.polar(ica.components_)[0].reshape(-1, SIDE, SIDE, 1).astype(np.float32)


def _shrinkage(
    filters: Array, examples: Examples, with_partners: bool
) -> tuple[int, Callable[[Array], Array]]:
    """Each share follows the component's own energy, or also all others' at 3×3 places."""
    from patchica.denoising.training.descent import descend, parameter
    from patchica.denoising.training.operations import TorchOperations

    analysis, synthesis = analysis_and_synthesis(filters)
    start = [np.full((1, _COMPONENTS), -0.3), np.full(_COMPONENTS, 0.5)]
    if with_partners:
        start.append(np.zeros((_COMPONENTS, TAPS * _COMPONENTS)))

    def noise_in(picture: Tensor, weights: list[Tensor], operations: Tensor) -> Tensor:
        slope, bias, *partners = weights
        components = operations.convolve(in_cells(picture), Layer(analysis), repeat_edges=True)
        energies = operations.log_energy(components)
        odds = _STEEP * (slope * energies + bias)
        if partners:
            odds = odds + operations.convolve(energies, Layer(partners[0]))
        parts = operations.sigmoid(odds) * components
        return in_pixels(operations.convolve(parts, Layer(synthesis / TAPS)))

    weights = [parameter(each) for each in start]
    in_training = partial(noise_in, weights=weights, operations=TorchOperations())
    descend(in_training, weights, examples, _STEPS, np.random.default_rng(0))
    trained = [each.detach().numpy() for each in weights]
    size = sum(each.size for each in trained)
    return size, partial(noise_in, weights=trained, operations=NumpyOperations())
