"""The planes of one part, coded one after another with what the earlier ones taught."""

from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np

from patchica.codec.format.predictive.histograms import Histograms
from patchica.codec.format.predictive.layout import (
    LEARNER_DTYPE,
    WIDTHS,
    SamplePlane,
)
from patchica.codec.format.predictive.neighbors import placed_taps
from patchica.codec.format.predictive.network import set_weights
from patchica.codec.format.predictive.regression import Regression
from patchica.codec.format.predictive.walk import PlaneState, code_plane
from patchica.common.arrays import Array, aligned_zeros

LOG_COLUMNS = WIDTHS[0] + 3  # the network's inputs, the cell's two edges, and the scale
_OWN_LEARNERS = 4  # The channels from the fourth on share one.


@cache
def first_weights() -> Array:
    """The networks that a part starts from: a row for each number of references."""
    path = resources.files("patchica.codec.format") / "models" / "predictive.npy"
    with path.open("rb") as file:
        return np.load(file, allow_pickle=False)


@dataclass(frozen=True)
class Plan:
    """How planes are coded. SamplePlane i belongs to channel i modulo the number of channels."""

    bound: int  # the largest error allowed
    lags: tuple[int, ...]  # how many planes back each reference lies
    tops: tuple[int, ...]  # the largest sample of each channel


def new_learner(weights: Array) -> Array:
    """An array of one `Learner`, which is how a kernel takes it."""
    learner = aligned_zeros(1, LEARNER_DTYPE)
    set_weights(learner[0], weights)
    return learner


def code_planes(
    coder: tuple[Array, Array], samples: Array, plan: Plan, weights: Array, log: Array | None = None
) -> None:
    """Read or write the planes, as the range coder's registers say.

    `samples` is (planes, h, w) in int32, and ends up as a reader gets it. For training, `log`
    is (planes, h·w, LOG_COLUMNS) and receives a row for each predicted sample.
    """
    count, height, width = samples.shape
    flat = samples.reshape(-1)
    errors = np.zeros(samples.size, np.int32)
    learners: dict[tuple[int, int], Array] = {}
    log = np.zeros((count, 0, LOG_COLUMNS), np.int32) if log is None else log
    for index in range(count):
        channel = index % len(plan.tops)
        top = plan.tops[channel]
        if top == 0:
            continue
        lags = tuple(lag for lag in plan.lags if lag <= index)
        kind = len(lags), min(channel, _OWN_LEARNERS - 1)
        if kind not in learners:
            learners[kind] = new_learner(weights[len(lags)])
        plane = SamplePlane(flat, errors, index * height * width, height, width, top, plan.bound)
        state = PlaneState(
            placed_taps(lags, height, width),
            Regression.empty(width),
            Histograms.empty(width, top),
            np.zeros(width, np.int64),
            log[index],
        )
        code_plane(coder, learners[kind], plane, state)
