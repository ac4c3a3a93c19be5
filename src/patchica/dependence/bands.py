"""The product model with 95% bands about its curves."""

from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array
from patchica.common.intervals import jackknife_interval
from patchica.dependence.product import ProductModel, fit_product
from patchica.dependence.validation import Pairs, Predictions, fit_folds, predict_held_out

_POINTS = 101  # along a curve, and in its rug


@dataclass(frozen=True)
class Bands:
    """How certain the curves are. Each field is (descriptors, points)."""

    grids: Array  # even over each descriptor's range
    reaches: Array  # of the log curve's 95% band to either side, at those points
    rugs: Array  # evenly spaced quantiles of each descriptor


@dataclass(frozen=True)
class BandedModel(ProductModel):
    """A product model that knows how certain its curves are."""

    bands: Bands


def validated_product(pairs: Pairs, observed: Array) -> tuple[BandedModel, Predictions]:
    """The model of all pairs, and its predictions.

    Each fold's model lacks a fifth of the features, so the folds are a jackknife at no cost.
    """
    whole, parts = fit_folds(fit_product, pairs, observed)
    shares = np.linspace(0, 1, _POINTS)
    rugs = np.quantile(pairs.descriptors, shares, axis=0).T
    grids = np.linspace(whole.knots[:, 0], whole.knots[:, -1], _POINTS, axis=1)

    reaches = []
    for index, (grid, rug) in enumerate(zip(grids, rugs, strict=True)):
        # The link absorbs a curve's height, so only its departure from its own mean is compared.
        shapes = [part.log_curve(index, grid) - part.log_curve(index, rug).mean() for part in parts]
        reaches.append([jackknife_interval(0, point).high for point in np.transpose(shapes)])
    model = BandedModel(**vars(whole), bands=Bands(grids, np.array(reaches), rugs))
    return model, Predictions(whole.predict(pairs.descriptors), predict_held_out(parts, pairs))
