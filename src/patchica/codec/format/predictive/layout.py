"""The predictive coder's fixed sizes, and the records that its loops share.

Fractions are fixed-point integers throughout the package.
"""

from typing import Any, NamedTuple

import numpy as np

from patchica.common.arrays import Array

# One record of LEARNER_DTYPE: all that the coder has learnt so far, and room for the sample at
# hand. Compiled code passes it as a single pointer, with its fields at fixed offsets.
Learner = Any

TAPS = 32  # the neighbours that a sample is predicted from
MAX_REFERENCES = 3  # the earlier planes that some of them may lie in
FRACTION_BITS = 4  # the fractional bits of predictions, errors and scales

# The regression is solved anew for each run of samples in a row.
RUN_LENGTH = 16

# The network: the widths of its inputs and layers, and how many samples it learns from at once.
WIDTHS = (96, 32, 32, 32)
BATCH_SIZE = 32
LAYERS = len(WIDTHS) - 1
# All layers' units lie in one array, and so do their weights. These are where each layer starts.
UNIT_STARTS = tuple(sum(WIDTHS[:layer]) for layer in range(LAYERS + 2))
WEIGHT_STARTS = tuple(
    sum(WIDTHS[lower] * WIDTHS[lower + 1] for lower in range(layer)) for layer in range(LAYERS + 1)
)
UNITS, WEIGHTS = UNIT_STARTS[-1], WEIGHT_STARTS[-1]
COMPONENTS = 3  # of the mixture that its outputs describe

# The values that a sample may repeat, and how many of them come from hash tables.
CANDIDATES, HASHES = 5, 2
CONTEXT_BITS = 15  # of the number of a candidate's counter
SLOT_BITS = 16  # of a place in a hash table

# The experts whose odds are mixed in a decision: four histograms, the mixture and the candidates.
HISTOGRAMS, EXPERTS = 4, 6
BY_VALUE, BY_NEAR_VALUE, FROM_LEFT, FROM_ABOVE, MIXTURE, BY_CANDIDATES = range(EXPERTS)
# An expert has a weight for each stage of the bisection, and for each of its own contexts.
STAGES, MIXER_CONTEXTS = 12, 8


def record_dtype(**fields: tuple[type, int | tuple[int, ...]]) -> np.dtype[Any]:
    return np.dtype([(name, *field) for name, field in fields.items()], align=True)


LEARNER_DTYPE = record_dtype(
    # The network. Weights are by input and then unit.
    weights=(np.int32, WEIGHTS),
    gradients=(np.int32, WEIGHTS),
    forward=(np.int16, WEIGHTS),  # their leading bits, with the inputs in pairs
    backward=(np.int16, WEIGHTS),  # the first weights, transposed, with the units in pairs
    activations=(np.int16, (BATCH_SIZE, UNITS)),
    deltas=(np.int16, (BATCH_SIZE, UNITS)),  # the gradient with respect to each unit
    paired_activations=(np.int16, BATCH_SIZE * UNITS),
    paired_deltas=(np.int16, BATCH_SIZE * UNITS),
    sums=(np.int32, max(WIDTHS)),
    # The sample at hand, for each of its taps.
    near=(np.int32, TAPS),  # the tap's sample
    errors=(np.int32, TAPS),  # what the regression missed there
    centers=(np.int32, TAPS),  # the sample of the tap's plane at the place being coded
    differences=(np.int32, TAPS),  # the tap's sample less its parent's
    # The regression of the run at hand.
    coefficients=(np.int32, TAPS),
    residuals=(np.int64, TAPS),
    rows=(np.int16, (RUN_LENGTH, TAPS)),
    paired_rows=(np.int16, RUN_LENGTH * TAPS),
    products=(np.int32, TAPS * TAPS),
    # The mixture.
    shares=(np.int64, COMPONENTS),  # the mixing proportions
    means=(np.int64, COMPONENTS),
    inverse_widths=(np.int64, COMPONENTS),
    width=(np.int64, ()),  # the components' mean width
    masses=(np.int64, COMPONENTS),
    mean_gradients=(np.int64, COMPONENTS),
    width_gradients=(np.int64, COMPONENTS),
    # The candidates.
    candidates=(np.int64, CANDIDATES),
    contexts=(np.int64, CANDIDATES),
    chances=(np.int64, CANDIDATES),  # of being the sample
    candidate_masses=(np.int64, CANDIDATES),
    hashes=(np.int64, HASHES),
    repeats=(np.int64, HASHES),  # how often in a row a slot has had its value
    counters=(np.int32, CANDIDATES << CONTEXT_BITS),
    slots=(np.int32, HASHES << SLOT_BITS),
    # The histograms and the mixer.
    trees=(np.int64, HISTOGRAMS),  # where each histogram of this sample starts
    totals=(np.int64, HISTOGRAMS),
    shifts=(np.int64, HISTOGRAMS),  # from a value to its bin
    below=(np.int64, (3, EXPERTS)),  # the mass below the interval, its split and its end
    logits=(np.int64, EXPERTS),
    mixer_contexts=(np.int64, EXPERTS),
    mixer=(np.int64, (STAGES, EXPERTS, MIXER_CONTEXTS)),
    # How many samples the network has seen, and how many of them wait in the batch.
    seen=(np.int64, ()),
    batched=(np.int64, ()),
)


class SamplePlane(NamedTuple):
    """One channel of one page of a part, whose samples run from 0 to `top`."""

    samples: Array  # flat, of the whole part
    errors: Array  # the same, of the regression
    start: int  # of this plane in those two
    height: int
    width: int
    top: int
    bound: int  # the largest error allowed
