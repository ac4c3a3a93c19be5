"""What is lost by keeping only the first components (Arlt and Brause, section 4)."""

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.principal.components import Components
from patchica.principal.transform import Transform


def orderings(components: Components, pca: Transform) -> dict[str, Transform]:
    """PCA, and the independent components in each order."""
    rankings = {
        "energy": components.ranking("energy"),
        "virtual_variance": components.ranking("virtual-variance"),
        "entropy_decreasing": components.ranking("entropy"),
        "entropy_increasing": components.ranking("entropy")[::-1],
    }
    if np.isfinite(components.probability).any():
        rankings["probability"] = components.ranking("probability")
    return {"pca": pca} | {name: components.transform[order] for name, order in rankings.items()}


def truncation_errors(transforms: dict[str, Transform], variance: float) -> pd.DataFrame:
    """The mean squared error of a pixel against `kept`, for patches of this total variance.

    The weights are white, so each dropped component costs exactly its energy.
    """
    errors = {
        name: np.maximum(variance - np.cumsum([0, *each.energy]), 0) / len(each.mean)
        for name, each in transforms.items()
    }
    return pd.DataFrame(errors).rename_axis("kept").reset_index()


def reconstruct_picture(picture: Array, transform: Transform, size: int) -> Array:
    """Code each tile of a picture whose sides are multiples of `size`."""
    rows, columns = len(picture) // size, picture.shape[1] // size
    tiles = picture.reshape(rows, size, columns, size, -1).swapaxes(1, 2)
    coded = transform.decode(transform.encode(tiles.reshape(rows * columns, -1)))
    return coded.reshape(tiles.shape).swapaxes(1, 2).reshape(picture.shape)
