"""The network's operations in PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

from patchica.denoising.network import Layer, Tensor


@dataclass(frozen=True)
class TorchOperations:
    """On batches of maps. bfloat16 halves the time, on a processor that has it."""

    dtype: Any = torch.bfloat16

    def mix(self, maps: Tensor, layer: Layer) -> Tensor:
        return functional.linear(*self._cast(maps, *layer))

    def convolve(self, maps: Tensor, layer: Layer, repeat_edges: bool = False) -> Tensor:
        maps, weights, bias = self._cast(maps, *layer)
        planes = maps.permute(0, 3, 1, 2)
        kernels = weights.reshape(len(weights), 3, 3, -1).permute(0, 3, 1, 2)
        if repeat_edges:
            planes = functional.pad(planes, (1, 1, 1, 1), mode="replicate")
        convolved = functional.conv2d(planes, kernels, bias, padding=0 if repeat_edges else 1)
        return convolved.permute(0, 2, 3, 1)

    def join(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.cat([first, second], -1)

    def log_energy(self, maps: Tensor) -> Tensor:
        return torch.log(1 + maps * maps)

    def rectify(self, maps: Tensor) -> Tensor:
        return torch.relu(maps)

    def sigmoid(self, maps: Tensor) -> Tensor:
        return torch.sigmoid(maps)

    def locally(
        self, function: Callable[..., Sequence[Tensor]], first: Tensor, *others: Tensor | None
    ) -> Sequence[Tensor]:
        return function(first, *others)

    def _cast(self, *arrays: Tensor | None) -> list[Any]:
        return [None if each is None else torch.as_tensor(each).to(self.dtype) for each in arrays]
