"""What a solver minimises. The steps, their schedule and the stopping rule serve any `Objective`.

`Independence` is that of ICA. The others are in `structured`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from patchica.blocks.arithmetic import column_sums
from patchica.blocks.base import Blocks, Sums
from patchica.blocks.rough import arithmetic_for
from patchica.common.arrays import Array
from patchica.ica.contrasts import Contrast, logcosh
from patchica.ica.geometry import Point, RotationPoint, turned

SomePoint = TypeVar("SomePoint", bound=Point)

# A component looks independent if it has this share of the ideal curvature with each of the others.
_INDEPENDENT_CURVATURE = 0.4
_INDEPENDENT_SHARE = 0.75  # of the components. A few may be Gaussian, or not yet separated.


class Objective(ABC, Generic[SomePoint]):
    """A mean over the rows of white data, as a function of the components' axes."""

    @abstractmethod
    def measure(self, white: Blocks, axes: Array) -> SomePoint:
        """One pass over the data."""

    def curvature(self, white: Blocks, point: SomePoint) -> Array:
        """The second derivative along each entry of a step. It may cost one more pass."""
        return point.ideal_curvature

    def moved(self, axes: Array, step: Array) -> Array:
        return turned(axes, step)


@dataclass(frozen=True)
class Independence(Objective[RotationPoint]):
    """The sum over the components of s·E G(y), for a contrast G and a sign s."""

    contrast: Contrast = logcosh
    signs: Array | None = None  # by default, each component's follows the way that it leans
    rough: bool = True  # whether the gradient may be off by about 10⁻⁵

    def measure(self, white: Blocks, axes: Array) -> RotationPoint:
        filters = axes.astype(np.float32, order="F") if self.rough else axes  # once for all blocks

        def sums(block: Array) -> Sums:
            quick = arithmetic_for(block, self.rough)
            if self.contrast is logcosh:
                return quick.tanh_sums(filters, block)
            y = quick.project(filters, block)
            g, slope = self.contrast(y)
            return quick.cross(g, y), column_sums(slope)

        products, mean_slope, *log_cosh = [total / white.rows for total in white.sum(sums)]
        return RotationPoint(axes, products, mean_slope, self.signs, *log_cosh)

    def curvature(self, white: Blocks, point: RotationPoint) -> Array:
        """Features of images that are active together are up to thirty times flatter than ideal."""
        axes = point.axes

        def sums(block: Array) -> Sums:
            y = arithmetic_for(block).project(axes, block)
            return (curvature_sums(y, *self.contrast(y)),)

        return point.signed_curvature(white.sum(sums)[0] / white.rows)


def is_near_sources(point: RotationPoint, curvature: Array) -> bool:
    """Whether most components look independent, so that there are no shallow optima."""
    shares = curvature / point.ideal_curvature
    np.fill_diagonal(shares, 1)
    return bool(np.mean(shares.min(1) > _INDEPENDENT_CURVATURE) >= _INDEPENDENT_SHARE)


def curvature_sums(y: Array, g: Array, slope: Array) -> Array:
    """(k, k): the second derivative of component i's own term, as it turns towards j."""
    return arithmetic_for(y).cross(slope, y * y) - column_sums(g * y)[:, None]
