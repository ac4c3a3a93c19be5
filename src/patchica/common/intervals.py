"""95% confidence intervals, so that a report names a winner only where the data has one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from patchica.common.arrays import Array

LEVEL = 0.95


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or −1 if the whole interval lies on that side of zero, and otherwise 0."""
        return int(self.low > 0) - int(self.high < 0)


def student_half_width(standard_error: Array | float, degrees_of_freedom: Array | float) -> Array:
    return np.asarray(stdtrit(degrees_of_freedom, (1 + LEVEL) / 2) * standard_error)


def student_interval(value: float, standard_error: float, degrees_of_freedom: float) -> Interval:
    """By Student's t distribution."""
    half_width = float(student_half_width(standard_error, degrees_of_freedom))
    return Interval(float(value), float(value) - half_width, float(value) + half_width)


def mean_interval(values: Array) -> Interval:
    """For the mean of two or more independent values, such as one for each image or seed."""
    count = len(values)
    return student_interval(values.mean(), values.std(ddof=1) / np.sqrt(count), count - 1)


def jackknife_interval(value: float, left_out: Array) -> Interval:
    """For a statistic, from its values with each independent group left out in turn."""
    count = len(left_out)
    return student_interval(value, np.sqrt((count - 1) * left_out.var()), count - 1)
