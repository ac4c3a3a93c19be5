"""Which features enter the dependency analysis (section 4.1 of Inki 2004)."""

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.gabor.quality import MIN_RELIABLE_SHARE, PARTLY_SOUND, too_few_sound

SELECTED_SHARE = 98 / 143  # the paper's
_SMALLEST_SHARE = 0.1  # of the features count as the smallest. The paper gives no number.
_MAX_POOR_SHARE = 1 / 5  # of the selected fits. Only in colour do photographs come near it.


def select_features(table: pd.DataFrame, eligible: Array, shape: tuple[int, int]) -> Array:
    """A mask of the paper's share of the features: the best fits, less the smallest.

    Photographs give fewer reliable fits than that share, so partly sound ones fill it. After them
    come the smallest, which fit any orientation well, with those whose width the patch cannot show.
    Last come the fits that describe nothing. Within each class, R² decides.
    """
    status = table["status"].to_numpy()
    area = (table["width"] * table["length"]).to_numpy()
    area_ranks = area.argsort().argsort()
    small = (area_ranks < _SMALLEST_SHARE * len(table)) | (status == "spot")
    odd_size = small | (table["width"].to_numpy() > max(shape))
    undescribed = ~np.isin(status, ["ok", "spot", *PARTLY_SOUND])
    # The last key decides first.
    order = np.lexsort((-table["r2"].to_numpy(), status != "ok", odd_size, undescribed))
    chosen = order[eligible[order]][: selection_size(len(table))]
    return np.isin(np.arange(len(table)), chosen)


def selection_size(components: int) -> int:
    return round(SELECTED_SHARE * components)


def selection_notes(selected: pd.DataFrame, kind: str) -> list[str]:
    """A note if too few of the selected fits are sound for their descriptors to mean much."""
    poor = selected["status"] == "poor fit"
    if selected["reliable"].mean() >= MIN_RELIABLE_SHARE and poor.mean() <= _MAX_POOR_SHARE:
        return []
    return [
        f"{too_few_sound(selected, f'selected {kind}')} The tuning and the product model say "
        "little about these images; the model `best` needs no Gabor fits."
    ]
