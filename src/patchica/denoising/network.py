"""The forward pass, which NumPy runs and PyTorch trains.

Pictures are (..., H, W, channels), in units of their noise's deviation. They are worked on in
cells of 2×2 pixels, so a 3×3 convolution of cells applies filters of 6×6 at every second pixel.

A round splits the picture into components, tells from the energies of each one's partners which
share of it is noise, and adds that share to the noise found so far. Its evidence is handed on to
later rounds. Rounds at scale 1 and 2 see the picture halved once and twice.

Three things hold whatever the weights: an offset changes nothing, a negative gives the negative,
and the noise that is found adds up to zero, apart from what spills over the edges.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

CELL = 2  # pixels a side
CELL_PIXELS = CELL**2
TAPS = 3 * 3

_MOST_NOISE = 4.0  # deviations that a round may take from one component
_BILINEAR = np.array([[1, 3, 0], [0, 3, 1]]) / 4  # a cell's two rows, from three coarser ones

Tensor = Any  # an array of NumPy or of PyTorch


class Layer(NamedTuple):
    """A linear map. Those that take 3×3 places have them in row order, with channels fastest."""

    weights: Tensor  # (outputs, inputs)
    bias: Tensor | None = None


class Round(NamedTuple):
    """The weights of one round."""

    scale: int
    of_estimate: Layer  # A component is a filter's response to the picture as cleaned so far,
    of_noise: Layer  # plus another's to the noise found so far.
    energies: Layer  # from the log energies at one place to evidence
    carry: Layer | None  # from the last round's evidence, if that had another scale
    neighbors: Layer  # from the evidence at 3×3 places to features
    features: Layer  # from these back to evidence
    shares: Layer  # from evidence to the log odds that each component is noise
    synthesis: Layer  # from the components at 3×3 places to a cell


Network = Sequence[Round]  # Its scale starts at 0, and changes by at most 1 from round to round.


class Operations(Protocol):
    """What each library does in its own way."""

    def mix(self, maps: Tensor, layer: Layer) -> Tensor:
        """The layer at each place."""

    def convolve(self, maps: Tensor, layer: Layer, repeat_edges: bool = False) -> Tensor:
        """The layer on the 3×3 places around each. By default the maps are 0 outside."""

    def join(self, first: Tensor, second: Tensor) -> Tensor:
        """Along the last axis."""

    def log_energy(self, maps: Tensor) -> Tensor:
        """log(1 + x²)."""

    def rectify(self, maps: Tensor) -> Tensor:
        """max(x, 0). It may overwrite the maps."""

    def sigmoid(self, maps: Tensor) -> Tensor:
        """1 / (1 + exp(−x)). It may overwrite the maps."""

    def locally(
        self, function: Callable[..., Sequence[Tensor]], first: Tensor, *others: Tensor | None
    ) -> Sequence[Tensor]:
        """The function of these maps. It looks no further than 3 places of the first."""


def size_step(network: Network) -> int:
    """The sides of a picture must be multiples of this."""
    return CELL << max(each.scale for each in network)


def find_noise(network: Network, picture: Tensor, operations: Operations) -> Tensor:
    """What to subtract from the picture."""
    pyramid = [in_cells(picture)]
    for _ in range(max(each.scale for each in network)):
        pyramid.append(_halved(pyramid[-1]))
    noise = 0 * pyramid[0]
    evidence: dict[int, Tensor] = {}
    last_scale = 0
    for weights in network:
        scale, found = weights.scale, noise
        for _ in range(scale):
            found = _halved(found)
        carried = evidence[last_scale] if weights.carry else None
        more, evidence[scale] = operations.locally(
            partial(_run_round, weights, operations),
            pyramid[scale],
            found,
            evidence.get(scale),
            carried,
        )
        for _ in range(scale):
            more = _doubled(more, operations)
        noise = noise + more
        last_scale = scale
    return in_pixels(noise)


def _run_round(
    weights: Round,
    operations: Operations,
    noisy: Tensor,
    noise: Tensor,
    earlier: Tensor | None,
    carried: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Further noise, and the evidence. `earlier` is that of the last round at this scale."""
    mix, convolve = operations.mix, operations.convolve
    pictures = operations.join(noisy - noise, noise)
    components = convolve(pictures, _analysis(weights, operations), repeat_edges=True)

    evidence = mix(operations.log_energy(components), weights.energies)
    if earlier is not None:
        evidence += earlier
    if weights.carry and carried is not None:
        if carried.shape[-2] > noisy.shape[-2]:
            evidence += mix(in_cells(carried), weights.carry)
        else:
            evidence += in_pixels(mix(carried, weights.carry))
    features = operations.rectify(convolve(evidence, weights.neighbors))
    evidence = evidence + mix(features, weights.features)

    shares = operations.sigmoid(mix(evidence, weights.shares))
    parts = shares * components.clip(-_MOST_NOISE, _MOST_NOISE)
    return convolve(parts, _synthesis(weights)), evidence


def _analysis(weights: Round, operations: Operations) -> Layer:
    """The filters for both pictures. Those for the estimate are blind to each channel's mean."""
    count = len(weights.of_estimate.weights)
    filters = weights.of_estimate.weights.reshape(count, TAPS * CELL_PIXELS, -1)
    filters = filters - filters.mean(1, keepdims=True)
    both = operations.join(
        filters.reshape(count, TAPS, -1), weights.of_noise.weights.reshape(count, TAPS, -1)
    )
    return Layer(both.reshape(count, -1))


def _synthesis(weights: Round) -> Layer:
    """Each component's pattern adds up to zero, so that flux is moved and never lost."""
    outputs = len(weights.synthesis.weights)
    patterns = weights.synthesis.weights.reshape(CELL_PIXELS, outputs // CELL_PIXELS, TAPS, -1)
    patterns = patterns - patterns.mean((0, 2), keepdims=True)
    return Layer(patterns.reshape(outputs, -1))


def in_cells(maps: Tensor) -> Tensor:
    """(..., H, W, C) as (..., H / 2, W / 2, 4 C)."""
    *leading, height, width, _ = maps.shape
    rows, columns = height // CELL, width // CELL
    parted = maps.reshape(*leading, rows, CELL, columns, -1)
    return parted.swapaxes(-3, -2).reshape(*leading, rows, columns, -1)


def in_pixels(cells: Tensor) -> Tensor:
    """The inverse of `in_cells`."""
    *leading, rows, columns, _ = cells.shape
    parted = cells.reshape(*leading, rows, columns, CELL, -1)
    return parted.swapaxes(-3, -2).reshape(*leading, rows * CELL, columns * CELL, -1)


def _halved(cells: Tensor) -> Tensor:
    """Each cell becomes a pixel, scaled so that white noise keeps its deviation."""
    pixels = cells.reshape(*cells.shape[:-1], CELL_PIXELS, -1)
    return in_cells(sum(pixels[..., pixel, :] for pixel in range(CELL_PIXELS)) / CELL)


def _doubled(cells: Tensor, operations: Operations) -> Tensor:
    """Each pixel becomes a cell, in the units that `_halved` took."""
    channels = cells.shape[-1] // CELL_PIXELS
    weights = np.kron(np.kron(_BILINEAR, _BILINEAR), np.eye(channels)) / CELL
    layer = Layer(weights.astype(np.float32))
    return operations.convolve(in_pixels(cells), layer, repeat_edges=True)
