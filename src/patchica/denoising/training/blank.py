"""Networks before training: Gabor filters, as ICA finds them, and random weights for the rest."""

from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array, as_rows, unit_rows
from patchica.denoising.network import CELL, CELL_PIXELS, TAPS, Layer, Network, Round, in_cells

SIDE = 3 * CELL  # of a filter, in pixels

_TOP_FREQUENCY = 0.55  # cycles a pixel
_ENVELOPE = SIDE / 3.5  # its deviation in pixels
_COLOR_AXES = unit_rows(np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1.0]]))  # the opponent ones


class Design(NamedTuple):
    """The shape of a network. The last two have an entry for each scale."""

    channels: int
    scales: tuple[int, ...]  # of the rounds
    components: tuple[int, ...]
    evidence: tuple[int, ...]  # numbers at each place


GREY = Design(1, (0, 1, 2, 1, 0, 1, 0, 0), components=(64, 48, 32), evidence=(48, 80, 96))
COLOR = Design(3, (0, 1, 2, 1, 0, 0), components=(64, 48, 32), evidence=(48, 56, 56))


def blank_network(design: Design, rng: np.random.Generator) -> Network:
    last_scales = (0, *design.scales[:-1])
    return [
        _blank_round(design, scale, last_scale, rng)
        for scale, last_scale in zip(design.scales, last_scales, strict=True)
    ]


def analysis_and_synthesis(filters: Array) -> tuple[Array, Array]:
    """The weights that apply (count, 6, 6, channels) filters, and those of their transpose."""
    cells = in_cells(filters)
    return as_rows(cells), as_rows(cells[:, ::-1, ::-1].swapaxes(0, 3))


def _blank_round(design: Design, scale: int, last_scale: int, rng: np.random.Generator) -> Round:
    def random(outputs: int, inputs: int, gain: float) -> Layer:
        return Layer(rng.normal(0, gain / np.sqrt(inputs), (outputs, inputs)), np.zeros(outputs))

    count, width = design.components[scale], design.evidence[scale]
    analysis, synthesis = analysis_and_synthesis(_gabor_filters(count, design.channels, rng))
    redundancy = count / (CELL_PIXELS * design.channels)
    carry = None
    if last_scale < scale:
        carry = random(width, CELL_PIXELS * design.evidence[last_scale], 0.7)
    elif last_scale > scale:
        carry = random(CELL_PIXELS * width, design.evidence[last_scale], 0.5)
    return Round(
        scale,
        of_estimate=Layer(analysis),
        # Every second component starts out able to give back what earlier rounds took.
        of_noise=Layer(analysis * np.resize([0, -0.5], (count, 1))),
        energies=random(width, count, 0.5),
        carry=carry,
        neighbors=random(width, TAPS * width, 1.4),
        features=random(width, width, 0.3),
        shares=random(count, width, 0.3),
        synthesis=Layer(0.5 * synthesis / redundancy),
    )


def _gabor_filters(count: int, channels: int, rng: np.random.Generator) -> Array:
    """(count, 6, 6, channels), each of zero mean and unit length."""
    y, x = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2
    frequency, angle, phase = rng.random((3, count, 1, 1))
    across = x * np.cos(np.pi * angle) + y * np.sin(np.pi * angle)
    waves = np.cos(2 * np.pi * (_TOP_FREQUENCY * frequency**0.7 * across + phase))
    patterns = waves * np.exp(-(x**2 + y**2) / (2 * _ENVELOPE**2))
    patterns -= patterns.mean((1, 2), keepdims=True)
    filters = unit_rows(as_rows(patterns)).reshape(count, SIDE, SIDE, 1)
    if channels == 1:
        return filters
    return filters * np.resize(_COLOR_AXES, (count, 1, 1, channels))
