"""What the Gabor fits to a filter bank found."""

from dataclasses import dataclass

import pandas as pd

from patchica.common.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class BankFindings:
    filters: Array  # (k, h, w) or (k, h, w, 3)
    features: pd.DataFrame
    origin: str
    kind: str = "filter"  # or "feature", for those of a patchica basis
