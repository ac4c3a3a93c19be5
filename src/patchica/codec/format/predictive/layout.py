"""The predictive coder's fixed sizes, and the records that its loops share.

A record is one pointer with fixed offsets, which costs nothing to pass between functions. The
sizes and rates of this package were chosen on the training photographs, micrographs, CT and MR.
"""

from typing import Any, NamedTuple

import numpy as np

from patchica.common.arrays import Array

Record = Any

TAPS = 32  # the neighbours that a sample is predicted from
MAX_REFERENCES = 3  # the earlier planes that some of them may lie in
FRACTION_BITS = 4  # of predictions, errors and scales

# The regression is solved anew for each run of samples in a row.
RUN = 16

# The network: the widths of its inputs and layers, and how many samples it learns from at once.
WIDTHS = (96, 32, 32, 32)
LAYERS, BATCH = len(WIDTHS) - 1, 32
UNIT_STARTS = tuple(sum(WIDTHS[:layer]) for layer in range(LAYERS + 2))
WEIGHT_STARTS = tuple(
    sum(WIDTHS[lower] * WIDTHS[lower + 1] for lower in range(layer)) for layer in range(LAYERS + 1)
)
UNITS, WEIGHTS = UNIT_STARTS[-1], WEIGHT_STARTS[-1]
COMPONENTS = 3

CANDIDATES, HASHES, CONTEXT_BITS, SLOT_BITS = 5, 2, 15, 16

# The voices in a decision: four histograms, the mixture and the candidates.
HISTOGRAMS, VOICES = 4, 6
BY_VALUE, BY_NEAR_VALUE, FROM_LEFT, FROM_ABOVE, SMOOTH, REPEATED = range(VOICES)
STAGES, CHOICES = 12, 8  # A voice has a weight for each.


def _record(**fields: tuple[type, int | tuple[int, ...]]) -> np.dtype[Any]:
    return np.dtype([(name, *field) for name, field in fields.items()], align=True)


LEARNER = _record(
    # The network. Weights are by input and then unit.
    weights=(np.int32, WEIGHTS),
    gradients=(np.int32, WEIGHTS),
    forward=(np.int16, WEIGHTS),  # their leading bits, with the inputs in pairs
    backward=(np.int16, WEIGHTS),  # the first weights, transposed, with the units in pairs
    activations=(np.int16, (BATCH, UNITS)),
    deltas=(np.int16, (BATCH, UNITS)),
    paired_activations=(np.int16, BATCH * UNITS),
    paired_deltas=(np.int16, BATCH * UNITS),
    sums=(np.int32, max(WIDTHS)),
    # The sample at hand.
    near=(np.int32, TAPS),
    errors=(np.int32, TAPS),
    centers=(np.int32, TAPS),
    differences=(np.int32, TAPS),
    # The regression of the run at hand.
    coefficients=(np.int32, TAPS),
    residuals=(np.int64, TAPS),
    rows=(np.int16, (RUN, TAPS)),
    paired_rows=(np.int16, RUN * TAPS),
    products=(np.int32, TAPS * TAPS),
    # The mixture.
    shares=(np.int64, COMPONENTS),
    means=(np.int64, COMPONENTS),
    sharpness=(np.int64, COMPONENTS),
    width=(np.int64, ()),
    masses=(np.int64, COMPONENTS),
    pulls=(np.int64, COMPONENTS),
    stretches=(np.int64, COMPONENTS),
    # The candidates.
    candidates=(np.int64, CANDIDATES),
    contexts=(np.int64, CANDIDATES),
    chances=(np.int64, CANDIDATES),
    candidate_masses=(np.int64, CANDIDATES),
    hashes=(np.int64, HASHES),
    repeats=(np.int64, HASHES),
    counters=(np.int32, CANDIDATES << CONTEXT_BITS),
    slots=(np.int32, HASHES << SLOT_BITS),
    # The histograms and the mixer.
    trees=(np.int64, HISTOGRAMS),
    totals=(np.int64, HISTOGRAMS),
    shifts=(np.int64, HISTOGRAMS),
    below=(np.int64, (3, VOICES)),
    logits=(np.int64, VOICES),
    choices=(np.int64, VOICES),
    mixer=(np.int64, (STAGES, VOICES, CHOICES)),
    # How many samples the network has seen, and how many of them wait in the batch.
    seen=(np.int64, ()),
    batched=(np.int64, ()),
)


def aligned_zeros(count: int, dtype: Any) -> Array:
    """Lanes load much quicker where they lie within one cache line."""
    size = count * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype)


class Plane(NamedTuple):
    """One plane of a part, whose samples run from 0 to `top`."""

    samples: Array  # flat, of the whole part
    errors: Array  # the same, of the regression
    start: int
    height: int
    width: int
    top: int
    bound: int  # the largest error allowed
