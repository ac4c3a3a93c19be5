"""ICA against PCA on all the sampled patches, with intervals over the images."""

import numpy as np

from patchica.common.arrays import Array
from patchica.jobs.contests import Contest, Difference
from patchica.principal.jackknife import JackknifeGroups, code_between_extremes
from patchica.principal.measurements import Measurements
from patchica.principal.quantization import FULL_DEPTH
from patchica.principal.transform import Transform

# For section 5's table: the column that is compared, and the one that it is compared with.
_SUBSPACE_CONTESTS = {
    "subspace_rate": ("Rate of k components at 8 bits", "ica_rate", "pca_rate"),
    "subspace_error": ("Error of k components at 8 bits", "ica_mse", "pca_mse"),
    "matched_error": ("Error at PCA's rate, at 8 bits", "matched_mse", "pca_mse"),
}


def entropy_difference(
    measured: Measurements, patches: Array, groups: JackknifeGroups
) -> Difference:
    def mean_entropy(transform: Transform) -> Array:
        weights = transform.filters.astype(np.float32) @ centered.T
        return code_between_extremes(weights.T, groups, FULL_DEPTH)[0].mean(1)

    centered = patches - measured.components.transform.mean.astype(np.float32)
    ica, pca = map(mean_entropy, (measured.components.transform, measured.orderings["pca"]))
    change, *left_out = ica / pca - 1
    return Contest("Mean entropy", "ICA", "whitened PCA").judge(change, left_out, groups.images)


def subspace_differences(measured: Measurements, groups: JackknifeGroups) -> dict[str, Difference]:
    """Means over the sizes k."""
    whole = measured.quantization[measured.quantization["bits"] == FULL_DEPTH]
    rows = {}
    for name, (measure, ica, pca) in _SUBSPACE_CONTESTS.items():
        change, *left_out = (
            (table[ica] / table[pca]).mean() - 1
            for table in (whole, *measured.left_out_quantization)
        )
        rows[name] = Contest(measure, "ICA", "PCA").judge(change, left_out, groups.images)
    return rows
