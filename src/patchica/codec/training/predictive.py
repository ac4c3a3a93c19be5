"""The first weights of the predictive coder's networks.

`python -m patchica.codec.training.predictive OUT.npy IMAGES...` trains them. The released ones are
part of the format, so others could only serve a later version of it.
"""

import sys
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import ndimage

from patchica.codec.format.predictive import network
from patchica.codec.format.predictive.layout import BATCH, MAX_REFERENCES, WEIGHTS, WIDTHS
from patchica.codec.format.predictive.mixture import set_deltas, set_mixture
from patchica.codec.format.predictive.network import find_gradients, run_network, set_weights
from patchica.codec.format.predictive.planes import LOG_COLUMNS, Plan, code_planes, new_learner
from patchica.codec.format.rangecoder import WRITE, new_registers
from patchica.common.arrays import Array
from patchica.common.jit import kernel
from patchica.common.settings import Reading
from patchica.common.threads import map_in_order
from patchica.images.sources import gather_sources

_CROP, _KEPT_SHARE = 96, 0.25
_CROPS, _STEPS = 2500, 60_000
_EXAMPLES_PER_STEP = 32 * BATCH
_RATE = 4e-3
_INPUTS = WIDTHS[0]


def train_networks(photographs: Sequence[Array], amount: float = 1.0) -> Array:
    """From 8-bit RGB photographs. The second round's examples come from the first's networks."""
    rng = np.random.default_rng(0)
    layers = [
        rng.normal(0, 0.7 * n**-0.5, (MAX_REFERENCES + 1, n * m)) for n, m in pairwise(WIDTHS)
    ]
    weights = _frozen(np.hstack([*layers[:-1], 0.1 * layers[-1]]))
    for share in (0.1 * amount, amount):
        jobs = list(enumerate(rng.spawn(len(weights))))
        weights = np.array(list(map_in_order(partial(_train, photographs, weights, share), jobs)))
    return weights


def _frozen(weights: Array) -> Array:
    factors = np.rint(weights * 2**network.FACTOR_BITS)
    return np.clip(factors, -network.MAX_FACTOR, network.MAX_FACTOR).astype(np.int16)


def _train(
    photographs: Sequence[Array], start: Array, amount: float, job: tuple[int, np.random.Generator]
) -> Array:
    """Adam, on the gradients that the coder itself computes."""
    references, rng = job
    crops = range(round(_CROPS * amount))
    examples = np.concatenate([_examples(photographs, references, start, rng) for _ in crops])
    weights, learner = start[references] / 2**network.FACTOR_BITS, new_learner(start[references])
    mean, square, steps = np.zeros(WEIGHTS), np.zeros(WEIGHTS), round(_STEPS * amount)
    for step in range(steps):
        gradient, batch = np.zeros(WEIGHTS), rng.integers(len(examples), size=_EXAMPLES_PER_STEP)
        _add_gradients(learner, examples.take(batch, 0), gradient)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        rate = _RATE * min((step + 1) / 300, 1 - step / steps)
        weights += rate * (mean / (np.sqrt(square) + 1) - 0.02 * weights)
        set_weights(learner[0], _frozen(weights))
    return _frozen(weights)


@kernel
def _add_gradients(states: Array, examples: Array, gradient: Array) -> None:
    state = states[0]
    for number, example in enumerate(examples):
        state.batched = number % BATCH
        for index in range(_INPUTS):
            state.activations[state.batched, index] = example[index]
        low, high, scale = example[_INPUTS] + 0, example[_INPUTS + 1] + 0, example[_INPUTS + 2] + 0
        run_network(state)
        set_mixture(state, scale)
        set_deltas(state, low, high, scale)
        if state.batched == BATCH - 1:
            find_gradients(state)
            for index in range(WEIGHTS):
                gradient[index] += state.gradients[index]


def _examples(
    photographs: Sequence[Array], references: int, weights: Array, rng: np.random.Generator
) -> Array:
    planes = _scene(photographs[int(rng.integers(len(photographs)))], references + 1, rng)
    planes -= planes.min()
    bound = rng.choice([0, 1, 2, 4], p=[0.76, 0.08, 0.08, 0.08])
    plan = Plan(int(bound), tuple(range(1, references + 1)), (int(planes.max()),))
    log = np.zeros((len(planes), planes[0].size, LOG_COLUMNS), np.int32)
    code_planes((new_registers(WRITE), np.zeros(0, np.uint8)), planes, plan, weights, log)
    return log[-1, (log[-1, :, -1] > 0) & (rng.random(planes[0].size) < _KEPT_SHARE)]


def _scene(photograph: Array, count: int, rng: np.random.Generator) -> Array:
    """Planes of a crop: as it is, or as other optics and sensors would have recorded it."""
    top, left = (rng.integers(side - _CROP) for side in photograph.shape[:2])
    crop = np.rot90(photograph[top : top + _CROP, left : left + _CROP], int(rng.integers(4)))
    planes = np.moveaxis(crop, 2, 0)[np.resize(rng.permutation(3), count)].astype(np.float64)
    if count <= 3 and rng.random() < 0.55:
        return planes.astype(np.int32, order="C")
    if count > 3 or rng.random() < 0.5:  # a stack, which drifts and goes out of focus
        drift, blur = rng.normal(0, 0.5, 2), rng.uniform(0, 0.6)
        for index in range(count - 1):
            source = planes[index if rng.random() < 0.3 else -1]
            back = count - 1 - index
            moved = ndimage.shift(source, back * drift, order=1, mode="nearest")
            planes[index] = ndimage.gaussian_filter(moved, back * blur)
    sharpness = rng.uniform(0, 2.5) * (rng.random() < 0.7)
    light = ndimage.gaussian_filter(planes, (0, sharpness, sharpness))
    light = (light / 255) ** rng.uniform(1, 2.5) * 2 ** rng.uniform(6, 13)
    noise = ndimage.gaussian_filter(rng.normal(size=light.shape), (0, *[rng.uniform(0, 0.8)] * 2))
    spread = np.sqrt(light * 2 ** rng.uniform(-9, 0) + 2 ** rng.uniform(-5, 4))
    return np.rint(light + noise / noise.std() * spread).astype(np.int32, order="C")


if __name__ == "__main__":
    sources = gather_sources(sys.argv[2:], Reading()).sources
    np.save(Path(sys.argv[1]), train_networks([source.pixels() for source in sources]))
