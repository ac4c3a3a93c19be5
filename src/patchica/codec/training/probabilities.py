"""The logits that every tile starts from, fitted to the decisions of coded crops."""

from collections.abc import Sequence

import numpy as np

from patchica.codec.format.model import Model
from patchica.codec.format.transform.tiles import STORED_LOGIT_BITS, log_tile
from patchica.codec.training.blank import frozen
from patchica.codec.training.examples import Crop
from patchica.codec.training.harvest import descend
from patchica.common.arrays import Array
from patchica.common.threads import map_in_order

_MOST_DECISIONS = 120_000  # of one crop
_RUN = 32  # Decisions are shuffled in runs, which is nearly as good and far quicker.
_RATES = (0.25, 0.1)
_CAUTION, _TUNING_CAUTION = 4.0, 30.0  # These keep rare contexts near where they were.


def fit_logits(crops: Sequence[Crop], model: Model, blank: bool, rng: np.random.Generator) -> Array:
    log = np.concatenate(
        list(map_in_order(lambda c: log_tile(c.tile, model, _MOST_DECISIONS), crops))
    )
    runs = log[: len(log) // _RUN * _RUN].reshape(-1, _RUN, 6)
    logits = model.arrays["logits"] / 2**STORED_LOGIT_BITS
    squares = np.full(len(logits), _CAUTION if blank else _TUNING_CAUTION)
    for rate in _RATES:
        for part in np.array_split(rng.permutation(len(runs)), 16):
            descend(runs[part].reshape(-1, 6), logits, squares, rate)
    return frozen(logits, STORED_LOGIT_BITS, 2**14)
