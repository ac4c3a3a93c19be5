"""`patchica.diff`: how often its intervals err, whether it finds a blur, and its time."""

import warnings
from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

import patchica
from benchmarks.measuring import print_header, print_row, timed
from patchica.common.arrays import Array
from patchica.images.finding import find_images

_SPLITS = 20
_SMALL = {"patch_size": 8, "patches": 60_000}
_BLUR = 1.0  # σ in pixels, along x


def calibration(arguments: Namespace) -> None:
    """Random halves of one collection, as they are and with the second one blurred."""
    images = [patchica.read_image(file) for file in find_images(arguments.images).files]
    print_header("Images a side", "Measures", "Variances", "Means", "Blur found")
    for count in (4, len(images) // 2):
        measures, pairs, blurs = [], [], []
        for seed in range(_SPLITS):
            order = np.random.default_rng(seed).permutation(len(images))
            a, b = ([images[i] for i in part[:count]] for part in np.array_split(order, 2))
            with warnings.catch_warnings(action="ignore", category=patchica.DataWarning):
                alike = patchica.diff(a, b, seed=seed, **_SMALL)
                blurred = patchica.diff(a, list(map(_blurred, b)), seed=seed, **_SMALL)
            table = pd.concat([alike.tuning, alike.dependence]).dropna()
            measures += list(table["low"] * table["high"] > 0)
            pairs.append([each.clear_share for each in alike.summary.pairs.values()])
            blurs.append(blurred.tuning.loc["anisotropy", "high"] < 0)
        shares = (np.mean(measures), *np.mean(pairs, axis=0))
        print_row([count, *(f"{share:.1%}" for share in shares), f"{sum(blurs)} of {_SPLITS}"])


def _blurred(image: Array) -> Array:
    return np.round(gaussian_filter1d(image.astype(float), _BLUR, axis=1)).astype(image.dtype)


def speed(arguments: Namespace) -> None:
    files = find_images(arguments.images).files
    print_header("Patch size", "Patches", "analyze of A", "diff", "Ratio")
    for size, patches in ((6, 20_000), (8, 60_000), (12, 200_000), (12, 1_000_000)):
        options = {"patch_size": size, "patches": patches}
        with warnings.catch_warnings(action="ignore", category=patchica.DataWarning):
            patchica.learn(files, patch_size=size, patches=10_000)  # Loads the compiled code.
            alone, _ = timed(partial(patchica.analyze, files[::2], **options))
            both, _ = timed(partial(patchica.diff, files[::2], files[1::2], **options))
        print_row([size, f"{patches:,}", f"{alone:.1f} s", f"{both:.1f} s", f"{both / alone:.1f}"])
