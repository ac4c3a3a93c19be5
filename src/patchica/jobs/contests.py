"""A comparison of two methods on some images, and whether it has a winner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array
from patchica.common.intervals import Interval, jackknife_interval, student_interval

MIN_IMAGES = 3  # Two images that agree by chance would name a winner.
_ROUNDING = 1e-5  # Single precision parts two equal methods by less than this.


@dataclass(frozen=True)
class Difference:
    """The `measure` of `first` against that of `second`. Lower is better."""

    measure: str
    first: str
    second: str
    value: float | None  # first over second, less 1; None if they cannot be compared
    low: float | None  # its 95% interval; None if the images are too few
    high: float | None
    images: int
    winner: str | None
    finding: str  # the same as a phrase


@dataclass(frozen=True)
class Contest:
    """What a `Difference` compares."""

    measure: str
    first: str
    second: str

    def judge(
        self,
        change: float | None,
        left_out: Sequence[float | None],
        images: int,
        repeats: Sequence[float] = (),
    ) -> Difference:
        """`change` is the difference's value, and `left_out` the same without each of `images`.

        Those are independent images, or groups of them. `repeats` has the change in other runs,
        where what a method learns varies from run to run.
        """
        low = high = winner = None
        if change is None:
            finding = "no range of error in common"
        elif len(left_out) < MIN_IMAGES or None in left_out:
            finding = "too few images for an interval"
        else:
            # On a log scale, so that the interval stays above −100%.
            logs = jackknife_interval(np.log1p(change), np.log1p(np.array(left_out)))
            if repeats:
                logs = _widened(logs, np.log1p([change, *repeats]))
            low, high = np.expm1([logs.low, logs.high]).tolist()
            if abs(change) > _ROUNDING:
                winner = {-1: self.first, 0: None, 1: self.second}[logs.sign]
            finding = f"lower with {winner}" if winner else "no clear difference"
        value = None if change is None else float(change)
        return Difference(
            self.measure, self.first, self.second, value, low, high, images, winner, finding
        )

    def judge_mean(self, changes: Array) -> Difference:
        """For the mean of each independent image's own change."""
        count = len(changes)
        left_out = list((changes.sum() - changes) / (count - 1)) if count > 1 else []
        return self.judge(changes.mean() if count else None, left_out, count)


def _widened(interval: Interval, runs: Array) -> Interval:
    """With the spread of one run among these added. Independent errors add in squares."""
    between_runs = student_interval(0, runs.std(ddof=1), len(runs) - 1).high
    reach = float(np.hypot(interval.high - interval.value, between_runs))
    return Interval(interval.value, interval.value - reach, interval.value + reach)
