"""The picture that each event adds, and which of a source's two values means "present".

On an unknown background, a primitive m at probability P gives the same data as −m at 1 − P.
"""

import numpy as np

from patchica.common.arrays import Array

# What errors of estimation may leave: the share of a non-negative primitive's energy that is
# negative, and the share of a primitive that is in a zero background.
_STRAY_ENERGY = 0.02
_STRAY_BACKGROUND = 0.02
_STANDARD_ERRORS = 4.0


def fit_primitives(data: Array, high: Array) -> tuple[Array, Array]:
    """Regress the data (rows, n) on its two-valued sources (rows, m).

    Returns
    -------
    steps : (m, n), how the data changes when a source goes from low to high
    polarity : (m,), 1 if high means present, −1 if low does, and 0 if the data doesn't say
    """
    design = np.column_stack([high, np.ones(len(high))])
    inverse = np.linalg.pinv(design.T @ design, hermitian=True)
    fitted = inverse @ (design.T @ data)
    steps, all_low = fitted[:-1], fitted[-1]
    noise = np.square(data - design @ fitted).mean(0)
    errors = _STANDARD_ERRORS * np.sqrt(np.diag(inverse)[:-1, None] * noise)

    rises, falls = (np.square(np.maximum(sign * steps - errors, 0)).sum(1) for sign in (1, -1))
    polarity = (falls < _STRAY_ENERGY * rises).astype(float) - (rises < _STRAY_ENERGY * falls)

    # Primitives of both signs are settled by the paper's own model, a zero background. Then the
    # picture with all sources low is the sum of the primitives that are present when low.
    when_low = np.linalg.lstsq(-steps.T, all_low, rcond=None)[0]
    background = all_low + (when_low > 0.5) @ steps
    allowed = _STRAY_BACKGROUND * np.linalg.norm(steps, axis=1).min(initial=np.inf)
    if np.linalg.norm(background) < allowed + 2 * np.sqrt(inverse[-1, -1] * noise.sum()):
        polarity = np.where(polarity == 0, np.where(when_low > 0.5, -1.0, 1.0), polarity)
    return steps, polarity


def probability_from_mean(mean_response: Array) -> Array:
    """Eq. 8, from the mean response of a unit-variance filter to the uncentred data."""
    return mean_response**2 / (1 + mean_response**2)
