"""Training the denoiser, which `make test-device` runs since it needs PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from patchica.denoising.model import converted, read_denoiser, shipped_denoiser
from patchica.denoising.network import find_noise
from patchica.denoising.operations import NumpyOperations
from patchica.denoising.training.blank import COLOR, GREY, blank_network

torch = pytest.importorskip("torch", reason="`make test-device` installs PyTorch")


@pytest.mark.parametrize(("kind", "channels"), [("grey", 1), ("color", 3)])
def test_pytorch_computes_what_numpy_does(photo, kind, channels):
    from patchica.denoising.training.operations import TorchOperations

    network = getattr(shipped_denoiser(), kind)
    noise = np.random.default_rng(0).normal(size=(152, 80, channels))
    picture = (photo[:152, 200:280, :channels] / 25 + noise).astype(np.float32)
    tensors, batch = converted(network, torch.tensor), torch.tensor(picture[None])
    found = find_noise(tensors, batch, TorchOperations(torch.float32))[0].numpy()
    np.testing.assert_allclose(found, find_noise(network, picture, NumpyOperations()), atol=2e-3)


def test_the_command_trains_networks_that_denoise(photo, tmp_path):
    Image.fromarray(photo).save(tmp_path / "photo.png")
    output = tmp_path / "weights.npz"
    command = [sys.executable, "-m", "patchica.denoising.training", output, tmp_path]
    subprocess.run([*command, "--amount", "0.0012"], check=True)
    with output.open("rb") as file:
        denoiser = read_denoiser(file, "weights")
    for network, design in zip(denoiser, (GREY, COLOR), strict=True):
        rng = np.random.default_rng(0)
        blank = converted(blank_network(design, rng), np.float32)
        noise = rng.normal(size=(128, 128, design.channels))
        picture = (photo[:128, 150:278, : design.channels] / 25 + noise).astype(np.float32)
        before, after = (
            np.std(find_noise(each, picture, NumpyOperations()) - noise)
            for each in (blank, network)
        )
        assert after < 0.93 * before
