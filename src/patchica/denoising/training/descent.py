"""Gradient descent on the error that is left after denoising."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from patchica.common.arrays import Array
from patchica.denoising.model import converted, named_arrays
from patchica.denoising.network import Network, Tensor, find_noise
from patchica.denoising.training.blank import Design, blank_network
from patchica.denoising.training.examples import Examples
from patchica.denoising.training.operations import TorchOperations

_SEED = 0
_CROPS = 6  # in each step
_RATE = 0.003
_WARM_UP_STEPS = 50
_FALLING_SHARE = 0.9  # of the steps, over which the rate falls to zero
_WEIGHT_DECAY = 0.03
_MOMENTUM = 0.9
_LONGEST_GRADIENT = 1.0
# The loss is a logarithm, as PSNR is. This share of the noise's variance is added first, or flat
# crops would count for more than they do in a whole picture.
_ERROR_FLOOR = 0.08
_STEPS_PER_REPORT = 500


def parameter(array: Array) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, requires_grad=True)


def train_network(design: Design, photographs: Sequence[Array], steps: int) -> Network:
    """On one thread, as more gain little on so small a batch."""
    torch.set_num_threads(1)
    rng = np.random.default_rng(_SEED)
    network = converted(blank_network(design, rng), parameter)
    descend(
        partial(find_noise, network, operations=TorchOperations()),
        list(named_arrays(network).values()),
        Examples(photographs, design.channels),
        steps,
        rng,
    )
    return converted(network, lambda tensor: tensor.detach().numpy())


def descend(
    noise_in: Callable[[Tensor], Tensor],
    parameters: Sequence[Tensor],
    examples: Examples,
    steps: int,
    rng: np.random.Generator,
) -> None:
    """Change the parameters so that `noise_in` finds the noise that is added to the examples."""
    optimizers = [
        torch.optim.Muon(
            [each for each in parameters if each.ndim == 2],
            weight_decay=_WEIGHT_DECAY,
            momentum=_MOMENTUM,
            adjust_lr_fn="match_rms_adamw",
        ),
        torch.optim.Adam([each for each in parameters if each.ndim != 2], fused=True),
    ]
    generator = torch.Generator().manual_seed(int(rng.integers(2**32)))
    losses = []
    for step in range(1, steps + 1):
        clean = torch.from_numpy(examples.draw(_CROPS, rng))
        noise = torch.randn(clean.shape, generator=generator)
        errors = (noise_in(clean + noise) - noise).square().mean((1, 2, 3))
        loss = torch.log(errors + _ERROR_FLOOR).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, _LONGEST_GRADIENT, error_if_nonfinite=True)

        rate = _RATE * min(step / _WARM_UP_STEPS, 1, (steps + 1 - step) / (_FALLING_SHARE * steps))
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
        if step % _STEPS_PER_REPORT == 0 or step == steps:
            recent = np.mean(losses[-_STEPS_PER_REPORT:])
            logging.getLogger("patchica").info("Step %d of %d: loss %.4f", step, steps, recent)
