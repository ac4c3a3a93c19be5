"""The first weights of the predictive coder's networks.

`python -m patchica.codec.training.predictive OUT.npy IMAGES...` trains them. The released ones are
part of the format, so others could only serve a later version of it.
"""

import sys
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from patchica.codec.format.predictive import network
from patchica.codec.format.predictive.layout import BATCH_SIZE, MAX_REFERENCES, WEIGHTS, WIDTHS
from patchica.codec.format.predictive.mixture import set_deltas, set_mixture
from patchica.codec.format.predictive.network import find_gradients, run_network, set_weights
from patchica.codec.format.predictive.planes import LOG_COLUMNS, Plan, code_planes, new_learner
from patchica.codec.format.rangecoder import WRITE, new_registers
from patchica.common.arrays import Array
from patchica.common.jit import kernel
from patchica.common.settings import Reading
from patchica.common.threads import map_in_order
from patchica.images.sources import gather_sources

# All constants of this file are those that the released weights were trained with. Nobody recorded
# how they were chosen.
_CROPS, _CROP_SIDE = 2500, 96
_KEPT_SHARE = 0.25  # of a crop's samples, as neighbours are much alike
_BOUNDS, _BOUND_SHARES = (0, 1, 2, 4), (0.76, 0.08, 0.08, 0.08)  # the `max_error` of the crops

# Initial weights have this spread, over the root of a layer's inputs. The last layer's are smaller.
_INITIAL_SPREAD, _LAST_LAYER_GAIN = 0.7, 0.1
_FIRST_ROUND_SHARE = 0.1  # of the crops and the steps

# Adam with weight decay. Its rate rises for the first steps, and then falls to 0.
_STEPS, _WARM_UP_STEPS = 60_000, 300
_EXAMPLES_PER_STEP = 32 * BATCH_SIZE
_RATE, _WEIGHT_DECAY = 4e-3, 0.02
_MEAN_RATE, _SQUARE_RATE = 0.1, 0.01  # 1 − β₁ and 1 − β₂

# Simulated recordings. A pair is the range of a uniform draw, and a blur is a σ in pixels.
_COLORS, _WHITE = 3, 255
_PLAIN_SHARE = 0.55  # of the crops with up to three planes, which stay as they are
_STACK_SHARE = 0.5  # of the others, which become slices of a stack
_OWN_COLOR_SHARE = 0.3  # of the slices, which show another colour than the last
_DRIFT = 0.5  # the standard deviation of the shift from slice to slice, in pixels
_DEFOCUS = (0, 0.6)  # the blur from slice to slice
_BLURRED_SHARE, _BLUR = 0.7, (0, 2.5)
_GAMMA, _SIGNAL_BITS = (1, 2.5), (6, 13)
_NOISE_BLUR = (0, 0.8)
_LOG2_SHOT_GAIN, _LOG2_READ_VARIANCE = (-9, 0), (-5, 4)

_INPUTS = WIDTHS[0]
_int64: Any = np.int64  # The coder computes in 64 bits, and its log has 32.


def train_networks(photographs: Sequence[Array], amount: float = 1.0) -> Array:
    """From 8-bit RGB photographs. The second round's examples come from the first's networks."""
    rng = np.random.default_rng(0)
    layers = [
        rng.normal(0, _INITIAL_SPREAD * inputs**-0.5, (MAX_REFERENCES + 1, inputs * units))
        for inputs, units in pairwise(WIDTHS)
    ]
    weights = _as_factors(np.hstack([*layers[:-1], _LAST_LAYER_GAIN * layers[-1]]))
    for share in (_FIRST_ROUND_SHARE * amount, amount):
        jobs = list(enumerate(rng.spawn(len(weights))))
        weights = np.array(list(map_in_order(partial(_train, photographs, weights, share), jobs)))
    return weights


def _as_factors(weights: Array) -> Array:
    """In the fixed point of the format."""
    factors = np.rint(weights * 2**network.FACTOR_BITS)
    return np.clip(factors, -network.MAX_FACTOR, network.MAX_FACTOR).astype(np.int16)


def _train(
    photographs: Sequence[Array], start: Array, amount: float, job: tuple[int, np.random.Generator]
) -> Array:
    """The network for one number of references: Adam, on the gradients of the coder itself."""
    references, rng = job
    crops = range(round(_CROPS * amount))
    examples = np.concatenate([_examples(photographs, references, start, rng) for _ in crops])
    weights = start[references] / 2**network.FACTOR_BITS
    learners = new_learner(start[references])
    mean, square = np.zeros(WEIGHTS), np.zeros(WEIGHTS)
    steps = round(_STEPS * amount)
    for step in range(steps):
        batch = rng.integers(len(examples), size=_EXAMPLES_PER_STEP)
        gradient = np.zeros(WEIGHTS)
        _add_gradients(learners, examples.take(batch, 0), gradient)
        mean += _MEAN_RATE * (gradient - mean)
        square += _SQUARE_RATE * (gradient**2 - square)
        rate = _RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
        weights += rate * (mean / (np.sqrt(square) + 1) - _WEIGHT_DECAY * weights)
        set_weights(learners[0], _as_factors(weights))
    return _as_factors(weights)


@kernel
def _add_gradients(learners: Array, examples: Array, gradient: Array) -> None:
    learner = learners[0]
    for number, example in enumerate(examples):
        learner.batched = number % BATCH_SIZE
        for index in range(_INPUTS):
            learner.activations[learner.batched, index] = example[index]
        low, high = _int64(example[_INPUTS]), _int64(example[_INPUTS + 1])
        scale = _int64(example[_INPUTS + 2])
        run_network(learner)
        set_mixture(learner, scale)
        set_deltas(learner, low, high, scale)
        if learner.batched == BATCH_SIZE - 1:
            find_gradients(learner)
            for index in range(WEIGHTS):
                gradient[index] += learner.gradients[index]


def _examples(
    photographs: Sequence[Array], references: int, weights: Array, rng: np.random.Generator
) -> Array:
    """Rows of the coder's log, from the last plane of one random crop."""
    planes = _scene(photographs[int(rng.integers(len(photographs)))], references + 1, rng)
    planes -= planes.min()
    bound = rng.choice(_BOUNDS, p=_BOUND_SHARES)
    plan = Plan(int(bound), tuple(range(1, references + 1)), (int(planes.max()),))
    log = np.zeros((len(planes), planes[0].size, LOG_COLUMNS), np.int32)
    code_planes((new_registers(WRITE), np.zeros(0, np.uint8)), planes, plan, weights, log)
    was_predicted = log[-1, :, -1] > 0  # A repeated sample has no scale.
    return log[-1, was_predicted & (rng.random(planes[0].size) < _KEPT_SHARE)]


def _scene(photograph: Array, count: int, rng: np.random.Generator) -> Array:
    """Planes of a crop: as it is, or as other optics and sensors would have recorded it."""
    top, left = (rng.integers(side - _CROP_SIDE) for side in photograph.shape[:2])
    crop = photograph[top : top + _CROP_SIDE, left : left + _CROP_SIDE]
    quarter_turns = int(rng.integers(4))
    colors = np.resize(rng.permutation(_COLORS), count)
    planes = np.moveaxis(np.rot90(crop, quarter_turns), 2, 0)[colors].astype(np.float64)
    if count <= _COLORS and rng.random() < _PLAIN_SHARE:
        return planes.astype(np.int32, order="C")
    if count > _COLORS or rng.random() < _STACK_SHARE:
        _make_stack(planes, rng)
    return _recorded(planes, rng)


def _make_stack(planes: Array, rng: np.random.Generator) -> None:
    """The planes before the last become slices that drift away and go out of focus."""
    drift = rng.normal(0, _DRIFT, 2)
    defocus = rng.uniform(*_DEFOCUS)
    for index in range(len(planes) - 1):
        source = planes[index if rng.random() < _OWN_COLOR_SHARE else -1]
        distance = len(planes) - 1 - index
        moved = ndimage.shift(source, distance * drift, order=1, mode="nearest")
        planes[index] = ndimage.gaussian_filter(moved, distance * defocus)


def _recorded(planes: Array, rng: np.random.Generator) -> Array:
    """Through a lens, and by a sensor with shot noise and read noise."""
    blur = rng.uniform(*_BLUR)
    if rng.random() >= _BLURRED_SHARE:
        blur = 0.0
    light = ndimage.gaussian_filter(planes, (0, blur, blur))
    light = (light / _WHITE) ** rng.uniform(*_GAMMA) * 2 ** rng.uniform(*_SIGNAL_BITS)
    white_noise = rng.normal(size=light.shape)
    noise_blur = rng.uniform(*_NOISE_BLUR)
    noise = ndimage.gaussian_filter(white_noise, (0, noise_blur, noise_blur))
    variance = light * 2 ** rng.uniform(*_LOG2_SHOT_GAIN) + 2 ** rng.uniform(*_LOG2_READ_VARIANCE)
    return np.rint(light + noise / noise.std() * np.sqrt(variance)).astype(np.int32, order="C")


if __name__ == "__main__":
    sources = gather_sources(sys.argv[2:], Reading()).sources
    np.save(Path(sys.argv[1]), train_networks([source.pixels() for source in sources]))
