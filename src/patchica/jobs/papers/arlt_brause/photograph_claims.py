"""What Arlt and Brause (1998) claim of a photograph, and the rule by which each is judged."""

import math
from functools import partial

import numpy as np
import pandas as pd

from patchica.gabor.fitting import fit_bank
from patchica.jobs.papers.claims import Apart, Claim
from patchica.principal.measurements import Measurements
from patchica.principal.quantization import FULL_DEPTH
from patchica.principal.rate_distortion import rate_difference
from patchica.principal.subspaces import quantizer_curve

_COARSE_DEPTH = 6
_SMALL, _LARGE = 16, 20  # the two sizes k that the paper quantises


def _gabor_r2(measured: Measurements) -> float:
    basis = measured.components.transform.basis
    side = math.isqrt(basis.shape[1])
    return fit_bank(basis.reshape(-1, side, side))["r2"].median()


def _entropy_spread(measured: Measurements) -> float:
    entropy = measured.components.entropy
    return np.abs(entropy / entropy.mean() - 1).max()


def _detail_spread(measured: Measurements) -> float:
    detail = measured.components.ordered("energy").entropy[1:]
    return detail.std() / detail.mean()


def _virtual_variance_lead(measured: Measurements) -> float:
    areas = measured.truncation.mean()
    return areas["virtual_variance"] / areas[["entropy_decreasing", "entropy_increasing"]].min()


def _pca_lead(measured: Measurements) -> float:
    areas = measured.truncation.mean()
    return areas["energy"] / areas["pca"]


def _few_components(measured: Measurements) -> float:
    errors = measured.truncation.iloc[len(measured.pca_entropy) // 4]
    return errors["virtual_variance"] / errors["pca"]


def _at_depth(measured: Measurements, bits: int) -> pd.DataFrame:
    return measured.quantization[measured.quantization["bits"] == bits].set_index("k")


def _saving(column: str, reference: str, measured: Measurements) -> float:
    fine = _at_depth(measured, FULL_DEPTH)
    return 1 - (fine[column] / fine[reference]).mean()


def _saving_at_equal_error(measured: Measurements) -> float:
    changes = [
        rate_difference(quantizer_curve(rows, "ica"), quantizer_curve(rows, "pca"))
        for _, rows in measured.quantization.groupby("k")
    ]
    return -pd.Series(changes, dtype=float).mean()


def _dropping_cost(measured: Measurements) -> float:
    table = measured.dropping
    dropped = table["k"] - table["kept"]
    whole, one_less = table["ica_mse"][dropped == 0], table["ica_mse"][dropped == 1]
    return np.mean(one_less.to_numpy() / whole.to_numpy()) - 1


def _coarse_change(column: str, measured: Measurements) -> float:
    coarse, fine = (_at_depth(measured, bits)[column] for bits in (_COARSE_DEPTH, FULL_DEPTH))
    return (coarse / fine)[[_SMALL, _LARGE]].mean() - 1


def _larger_and_coarser(column: str, measured: Measurements) -> float:
    coarse, fine = (_at_depth(measured, bits)[column] for bits in (_COARSE_DEPTH, FULL_DEPTH))
    return coarse[_LARGE] / fine[_SMALL] - 1


_COMPONENT_CLAIMS: list[Claim[Measurements]] = [
    Claim(
        "gabor_r2",
        "4",
        "A photograph's primitives are like those in the literature",
        "Median R² of Gabor fits",
        _gabor_r2,
        evidence="figure-features",
        low=0.7,
    ),
    Claim(
        "two_valued",
        "4",
        "Its sources are not bimodal, so they have no probabilities",
        "Two-valued sources",
        lambda measured: measured.components.two_valued.sum(),
        evidence="table-photographs",
        published=0,
        high=0,
        style=".0f",
        discrete=True,
    ),
    Claim(
        "entropy_spread",
        "4",
        "All its components carry nearly the same information",
        "Largest departure of an entropy from their mean",
        _entropy_spread,
        evidence="figure-entropies",
        high=0.15,
        style=".0%",
    ),
    Claim(
        "detail_spread",
        "4",
        "All but the strongest component carry nearly the same information",
        "Standard deviation of the others' entropies, over their mean",
        _detail_spread,
        evidence="figure-entropies",
        high=0.1,
        style=".1%",
        apart=Apart.SECOND_MEASURE,
    ),
    Claim(
        "entropy_saving",
        "4",
        "Their entropy is just slightly smaller than whitened PCA's",
        "Saving in mean entropy",
        lambda measured: 1 - measured.components.entropy.mean() / measured.pca_entropy.mean(),
        evidence="figure-entropies",
        low=0,
        high=0.15,
        style=".1%",
    ),
    Claim(
        "pca_lead",
        "4",
        "For few components, PCA has the smallest error",
        "Area under the best ICA curve of Fig. 2, over that under PCA's",
        _pca_lead,
        evidence="figure-truncation",
        low=1,
        apart=Apart.THEOREM,
    ),
    Claim(
        "virtual_variance_lead",
        "4",
        "Virtual variance is a better order than entropy",
        "Area under its curve in Fig. 2, over that under the better entropy order's",
        _virtual_variance_lead,
        evidence="figure-truncation",
        high=1,
    ),
    Claim(
        "few_components",
        "4",
        "A few ICA components restore the image unacceptably",
        "Error with the first quarter by virtual variance, over PCA's",
        _few_components,
        evidence="figure-reconstructions",
        low=2,
        style=".1f",
    ),
]

_CODING_CLAIMS: list[Claim[Measurements]] = [
    Claim(
        "rate_saving",
        "5",
        "ICA codes the first k principal components in fewer bits",
        "Saving at equal error, between 5 and 8 bits, for k = 16 to 21",
        _saving_at_equal_error,
        evidence="figure-subspaces",
        low=0,
        style=".1%",
    ),
    Claim(
        "depth_saving",
        "5",
        "At one bit depth ICA takes fewer bits, whatever error it adds",
        "Saving at 8 bits, for k = 16 to 21",
        partial(_saving, "ica_rate", "pca_rate"),
        evidence="table-subspaces",
        low=0,
        style=".1%",
        apart=Apart.SECOND_MEASURE,
    ),
    Claim(
        "dropping_cost",
        "5",
        "Dropping to k′ < k by virtual variance adds little error",
        "Rise in error for k′ = k − 1",
        _dropping_cost,
        evidence="table-dropping",
        high=0.1,
        style=".1%",
    ),
    Claim(
        "extra",
        "5",
        "About one more ICA component fits into PCA's bits",
        "Extra components at 8 bits",
        lambda measured: _at_depth(measured, FULL_DEPTH)["extra"].mean(),
        evidence="table-subspaces",
        published=1,
        low=0.5,
        high=2,
        style=".1f",
    ),
    Claim(
        "extra_gain",
        "5",
        "The extra components lower the error by some 5%",
        "Fall in error that they bring",
        partial(_saving, "extra_mse", "pca_mse"),
        evidence="table-subspaces",
        published=0.05,
        low=0.025,
        style=".1%",
    ),
    Claim(
        "six_bit_error",
        "5",
        "Going from 8 to 6 bits hardly raises the error",
        "Rise in ICA's error from 8 to 6 bits, for k = 16 and 20",
        partial(_coarse_change, "ica_mse"),
        evidence="table-subspaces",
        high=0.1,
        style=".1%",
    ),
    Claim(
        "six_bit_saving",
        "5",
        "Going from 8 to 6 bits lowers the rate by about 43%",
        "Fall in ICA's rate from 8 to 6 bits, for k = 16 and 20",
        lambda measured: -_coarse_change("ica_rate", measured),
        evidence="table-subspaces",
        published=0.43,
        low=0.33,
        high=0.53,
        style=".0%",
    ),
    Claim(
        "six_bit_extra",
        "5",
        "At 6 bits, ICA still gains about one component",
        "Extra components at 6 bits",
        lambda measured: _at_depth(measured, _COARSE_DEPTH)["extra"][[_SMALL, _LARGE]].mean(),
        evidence="table-subspaces",
        published=1,
        low=0.5,
        high=2,
        style=".1f",
    ),
    Claim(
        "coarse_error",
        "5",
        "20 components at 6 bits have less error than 16 at 8 bits",
        "Change in ICA's error, from 16 at 8 bits to 20 at 6",
        partial(_larger_and_coarser, "ica_mse"),
        evidence="table-subspaces",
        published=-0.13,
        high=0,
        style=".0%",
    ),
    Claim(
        "coarse_rate",
        "5",
        "20 components at 6 bits take fewer bits than 16 at 8 bits",
        "Change in ICA's rate, from 16 at 8 bits to 20 at 6",
        partial(_larger_and_coarser, "ica_rate"),
        evidence="table-subspaces",
        published=-0.54,
        high=0,
        style=".0%",
    ),
]

PHOTOGRAPH_CLAIMS = [*_COMPONENT_CLAIMS, *_CODING_CLAIMS]
