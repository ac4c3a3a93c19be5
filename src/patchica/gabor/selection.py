"""Which features enter the dependency analysis (section 4.1 of Inki 2004)."""

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.gabor.quality import PARTLY_SOUND

SELECTED_SHARE = 98 / 143  # the paper's
_SMALLEST_SHARE = 0.1


def select_features(table: pd.DataFrame, eligible: Array) -> Array:
    """A mask of the paper's share of the features: the best fits, less the smallest.

    Photographs give fewer reliable fits than that share, so partly sound ones fill it. After them
    come the smallest, which fit any orientation well, and last the fits that describe nothing.
    Within each class, R² decides.
    """
    status = table["status"].to_numpy()
    area = (table["width"] * table["length"]).to_numpy()
    small = (area.argsort().argsort() < _SMALLEST_SHARE * len(table)) | (status == "spot")
    undescribed = ~np.isin(status, ["ok", "spot", *PARTLY_SOUND])
    order = np.lexsort((-table["r2"].to_numpy(), status != "ok", small, undescribed))
    chosen = order[eligible[order]][: selection_size(len(table))]
    return np.isin(np.arange(len(table)), chosen)


def selection_size(components: int) -> int:
    return round(SELECTED_SHARE * components)
