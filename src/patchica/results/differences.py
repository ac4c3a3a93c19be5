"""A comparison of two methods on some images, and whether it has a winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.intervals import Interval, jackknife_interval, student_interval

MIN_IMAGES = 3  # Two images that agree by chance would name a winner.
_ROUNDING = 1e-5  # Single precision parts two equal methods by less than this.


@dataclass(frozen=True)
class Contest:
    """The `measure` of `first` against that of `second`. Lower is better."""

    measure: str
    first: str
    second: str

    def judge(
        self,
        change: float | None,
        left_out: Sequence[float | None],
        images: int,
        repeats: Sequence[float] = (),
    ) -> dict[str, Any]:
        """A row of `differences` in `results.json`.

        Parameters
        ----------
        change : first over second, less 1; None if they cannot be compared
        left_out : the same without each independent image, or group of images
        images : how many those are
        repeats : the change in other runs, where what a method learns varies from run to run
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
        return vars(self) | {
            "value": None if change is None else float(change),
            "low": low,
            "high": high,
            "images": images,
            "winner": winner,
            "finding": finding,
        }

    def judge_mean(self, changes: Array) -> dict[str, Any]:
        """For the mean of each independent image's own change."""
        count = len(changes)
        left_out = list((changes.sum() - changes) / (count - 1)) if count > 1 else []
        return self.judge(changes.mean() if count else None, left_out, count)


def _widened(interval: Interval, runs: Array) -> Interval:
    """With the spread of one run among these added. Independent errors add in squares."""
    between_runs = student_interval(0, runs.std(ddof=1), len(runs) - 1).high
    reach = float(np.hypot(interval.high - interval.value, between_runs))
    return Interval(interval.value, interval.value - reach, interval.value + reach)
