"""The measures by which Gabor-like filters are compared with cells of the visual cortex."""

import numpy as np
import pandas as pd

# A Gaussian envelope of spread σ has a spectrum that falls to half its peak this far, over σ, away.
_HALF_HEIGHT = np.sqrt(2 * np.log(2)) / (2 * np.pi)


def with_tuning(fits: pd.DataFrame) -> pd.DataFrame:
    """Bandwidths are full widths at half amplitude. `nx` and `ny` are Ringach's (2002)."""
    nx, ny = fits["width"] * fits["frequency"], fits["length"] * fits["frequency"]
    band_pass = nx.where(nx > _HALF_HEIGHT)  # Otherwise the band reaches down to frequency 0.
    return fits.assign(
        frequency_bandwidth=np.log2((band_pass + _HALF_HEIGHT) / (band_pass - _HALF_HEIGHT)),
        orientation_bandwidth=2 * np.arctan(_HALF_HEIGHT / ny),
        aspect_ratio=fits["length"] / fits["width"],
        nx=nx,
        ny=ny,
    )
