"""`denoise` against BM3D: quality, speed and memory; and what it does to faint spots and photons.

The bm3d package is for non-commercial use, so nothing installs it. Without it, its figures are
left out.
"""

import tempfile
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

import patchica
from benchmarks.measuring import best_time, print_header, print_row, run_command
from patchica.common.arrays import Array

SIGMAS = 15, 25, 50

_HAS_BM3D = find_spec("bm3d") is not None
_SPOT_PITCH, _SPOTS_A_SIDE, _SPOT_WIDTH = 32, 24, 1.5  # The width is a deviation, in pixels.


def read_folder(folder: str) -> list[Array]:
    return [patchica.read_image(path) for path in sorted(Path(folder).glob("*.png"))]


def psnr(clean: Array, estimate: Array, peak: float = 255) -> float:
    return float(10 * np.log10(peak**2 / np.mean(np.square(estimate - clean))))


def mean_psnr(denoise: Callable[[Array, float], Array], images: list[Array], sigma: float) -> str:
    """Neither the noisy pictures nor the results are clipped or rounded."""
    rng = np.random.default_rng(0)
    scores = [
        psnr(each, denoise(each + rng.normal(0, sigma, each.shape), sigma)) for each in images
    ]
    return f"{np.mean(scores):.2f}"


def by_bm3d(noisy: Array, sigma: float) -> Array:
    import bm3d

    return 255 * (bm3d.bm3d if noisy.ndim == 2 else bm3d.bm3d_rgb)(noisy / 255, sigma / 255)


def quality(arguments: Namespace) -> None:
    methods = {"patchica": patchica.denoise, "σ estimated": lambda y, _: patchica.denoise(y)}
    if _HAS_BM3D:
        methods["bm3d"] = by_bm3d
    print_header("Images", "Method", *(f"σ = {sigma}" for sigma in SIGMAS))
    for folder in filter(None, (arguments.bsd68, arguments.images)):
        images, name = read_folder(folder), Path(folder).name
        for method, denoise in methods.items():
            print_row([name, method, *(mean_psnr(denoise, images, sigma) for sigma in SIGMAS)])
        changes = [np.std(patchica.denoise(each.astype(float)) - each) for each in images]
        change = f"RMS change: median {np.median(changes):.2f}, at most {max(changes):.2f}"
        print_row([name, "without noise", change])


def speed(arguments: Namespace) -> None:
    rng = np.random.default_rng(0)
    photograph = read_folder(arguments.images)[0][:512, :512]
    print_header("512×512", "σ given", "σ estimated", "bm3d", "Ratio")
    for name, clean in {"Grey": photograph.mean(2), "RGB": photograph}.items():
        noisy = clean + rng.normal(0, 25, clean.shape)
        own = [best_time(partial(patchica.denoise, noisy, sigma), 7) for sigma in (25, None)]
        peer = best_time(partial(by_bm3d, noisy, 25), 2) if _HAS_BM3D else np.nan
        print_row([name, *(f"{each:.3f} s" for each in (*own, peer)), f"{peer / own[0]:.1f}"])

    print()
    print_header("The command, on a 16-bit TIFF", "Time", "A megapixel", "Peak memory")
    shapes = (1000, 1500), (2000, 3000), (4000, 6000), (4000, 6000, 3), (1000, 64, 64)
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "noisy.tif"), Path(folder, "clean.tif")
        for shape in shapes:
            tifffile.imwrite(source, rng.integers(1000, 2000, shape, np.uint16))
            seconds, megabytes = run_command("denoise", source, "-o", output, "--force")
            megapixels = np.prod([side for side in shape if side != 3]) / 1e6
            rate = f"{seconds / megapixels:.2f} s"
            print_row(["×".join(map(str, shape)), f"{seconds:.1f} s", rate, f"{megabytes:.0f} MB"])


def spots(arguments: Namespace) -> None:
    """Gaussian spots on a flat ground, with the noise estimated."""
    rng = np.random.default_rng(0)
    print(f"Of pure noise, {patchica.denoise(rng.normal(size=(1024, 1024))).std():.1%} is left.\n")
    print_header("Peak / σ", "Peak kept", "Flux within 3 px", "Within 6 px", "Shift", "Noisy shift")
    for peak in (0.5, 1, 2, 3, 5, 10, 30):
        shifts = rng.uniform(-0.5, 0.5, (2, _SPOTS_A_SIDE**2, 1, 1))
        y, x = np.indices((_SPOT_PITCH, _SPOT_PITCH))[:, None] - _SPOT_PITCH // 2 - shifts
        profiles = np.exp(-(x**2 + y**2) / (2 * _SPOT_WIDTH**2))
        noisy = peak * profiles + rng.normal(size=profiles.shape)
        mosaic = np.block([list(row) for row in np.split(noisy, _SPOTS_A_SIDE)])
        rows = np.vsplit(patchica.denoise(mosaic), _SPOTS_A_SIDE)
        clean = np.concatenate([np.hsplit(row, _SPOTS_A_SIDE) for row in rows])
        apertures = [np.hypot(x, y) <= radius for radius in (0.7, 3, 6)]
        kept = [
            f"{clean[inside].sum() / (peak * profiles[inside].sum()):.0%}" for inside in apertures
        ]
        print_row([peak, *kept, *(f"{_median_shift(each, shifts):.2f}" for each in (clean, noisy))])


def _median_shift(cuts: Array, shifts: Array) -> float:
    """In pixels, from each spot's true place to the best match of its profile within 4."""
    width = 0, _SPOT_WIDTH, _SPOT_WIDTH
    matches = ndimage.gaussian_filter(cuts, width)
    offsets = np.linspace(-4, 4, 81)
    grid = np.array(np.meshgrid(offsets, offsets)).reshape(2, -1)
    found = [
        grid[:, ndimage.map_coordinates(each, grid + _SPOT_PITCH // 2).argmax()] for each in matches
    ]
    return float(np.median(np.hypot(*(np.transpose(found) - shifts[..., 0, 0]))))


def photons(arguments: Namespace) -> None:
    """Photon noise with a gain of 3, an offset of 100 and no read noise."""
    rng = np.random.default_rng(0)
    images = [each.mean(2) / 255 for each in read_folder(arguments.images)]
    print_header("Photons in white", "Noisy", "gaussian", "poisson", "Gain / true", "Flux / true")
    for peak in (1, 10, 100, 1000):
        rows = []
        for image in images:
            counts = 100.0 + 3 * rng.poisson(peak * image)
            with warnings.catch_warnings(action="ignore", category=patchica.DataWarning):
                as_gaussian = patchica.denoise(counts)  # which advises the other
            results = counts, as_gaussian, patchica.denoise(counts, noise="poisson")
            pictures = [(each - 100) / (3 * peak) for each in results]
            gain = patchica.estimate_noise(counts, noise="poisson").gain / 3
            flux = pictures[-1].sum() / image.sum()
            rows.append([*(psnr(image, each, 1) for each in pictures), gain, flux])
        *scores, gains, fluxes = np.transpose(rows)
        ranges = [f"{np.nanmin(each):.3f} to {np.nanmax(each):.3f}" for each in (gains, fluxes)]
        print_row([peak, *(f"{each.mean():.2f} dB" for each in scores), *ranges])
