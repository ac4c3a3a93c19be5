"""The logits that every tile starts from, fitted to the decisions of coded crops."""

from collections.abc import Sequence

import numpy as np

from patchica.codec.format.model import Model
from patchica.codec.format.transform.decisions import LOG_COLUMNS
from patchica.codec.format.transform.logits import MAX_STORED_LOGIT, STORED_LOGIT_BITS
from patchica.codec.format.transform.tiles import log_tile
from patchica.codec.training.blank import to_fixed_point
from patchica.codec.training.examples import CodedCrop
from patchica.codec.training.loops import adagrad_pass
from patchica.common.arrays import Array
from patchica.common.threads import map_in_order

_MOST_DECISIONS = 120_000  # of one crop
_RUN = 32  # Decisions are shuffled in runs, which is nearly as good and far quicker.
_CHUNKS = 16  # Only one of them is copied at a time.
_EPOCH_RATES = (0.25, 0.1)
# Where Adagrad's sums of squares start. A higher one keeps rare contexts nearer to where they were.
_NEW_SQUARES, _ADAPTING_SQUARES = 4.0, 30.0


def fit_logits(
    crops: Sequence[CodedCrop], model: Model, from_scratch: bool, rng: np.random.Generator
) -> Array:
    def decisions(crop: CodedCrop) -> Array:
        return log_tile(crop.tile, model, _MOST_DECISIONS)

    log = np.concatenate(list(map_in_order(decisions, crops)))
    runs = log[: len(log) // _RUN * _RUN].reshape(-1, _RUN, LOG_COLUMNS)
    logits = model.arrays["logits"] / 2**STORED_LOGIT_BITS
    squares = np.full(len(logits), _NEW_SQUARES if from_scratch else _ADAPTING_SQUARES)
    for rate in _EPOCH_RATES:
        for chunk in np.array_split(rng.permutation(len(runs)), _CHUNKS):
            adagrad_pass(runs[chunk].reshape(-1, LOG_COLUMNS), logits, squares, rate)
    return to_fixed_point(logits, STORED_LOGIT_BITS, MAX_STORED_LOGIT)
