"""The picture that each event adds, and which of a source's two values means "present".

On an unknown background, a primitive m at probability P gives the same data as −m at 1 − P.
"""

import numpy as np

from patchica.common.arrays import Array

# What errors of estimation may leave. The data behind these values is not on record.
_STRAY_ENERGY = 0.02  # the share of a non-negative primitive's energy that may be negative
_STRAY_BACKGROUND = 0.02  # the norm of a zero background, as a share of the faintest primitive's
_PIXEL_ERRORS = 4.0  # standard errors, by which a primitive's pixel must pass zero to count
_BACKGROUND_ERRORS = 2  # standard errors that the background's norm may have on top


def fit_primitives(data: Array, high: Array) -> tuple[Array, Array]:
    """Regress the data (rows, n) on its two-valued sources (rows, m).

    Returns
    -------
    changes : (m, n), how the data changes when a source goes from low to high
    polarity : (m,), 1 if high means present, −1 if low does, and 0 if the data doesn't say
    """
    if not high.shape[1]:  # as for photographs
        return np.zeros((0, data.shape[1])), np.zeros(0)
    design = np.column_stack([high, np.ones(len(high))])
    inverse = np.linalg.pinv(design.T @ design, hermitian=True)
    fitted = inverse @ (design.T @ data)
    changes, all_low = fitted[:-1], fitted[-1]
    noise = np.square(data - design @ fitted).mean(0)
    errors = _PIXEL_ERRORS * np.sqrt(np.diag(inverse)[:-1, None] * noise)

    # A primitive is taken to be non-negative, so present is the way in which the pixels rise.
    rises = np.square(np.maximum(changes - errors, 0)).sum(1)
    falls = np.square(np.maximum(-changes - errors, 0)).sum(1)
    polarity = np.zeros(len(changes))
    polarity[falls < _STRAY_ENERGY * rises] = 1
    polarity[rises < _STRAY_ENERGY * falls] = -1

    # Primitives of both signs are settled by the paper's own model, a zero background. Then the
    # picture with all sources low is the sum of the primitives that are present when low.
    weights_when_low = np.linalg.lstsq(-changes.T, all_low, rcond=None)[0]
    present_when_low = weights_when_low > 0.5  # nearer to 1 than to 0
    background = all_low + present_when_low @ changes
    stray = _STRAY_BACKGROUND * np.linalg.norm(changes, axis=1).min(initial=np.inf)
    chance = _BACKGROUND_ERRORS * np.sqrt(inverse[-1, -1] * noise.sum())
    if np.linalg.norm(background) < stray + chance:
        unsettled = polarity == 0
        polarity[unsettled] = np.where(present_when_low[unsettled], -1, 1)
    return changes, polarity


def probability_from_mean(mean_response: Array) -> Array:
    """Eq. 8, from the mean response of a unit-variance filter to the uncentred data."""
    return mean_response**2 / (1 + mean_response**2)
