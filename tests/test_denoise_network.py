"""The denoiser's forward pass against plain twins, its tiles, and its weights."""

import io
from importlib import resources

import numpy as np
import pytest
from scipy import ndimage
from threadpoolctl import threadpool_limits

import patchica
from patchica.denoising import tiles
from patchica.denoising.model import (
    Denoiser,
    converted,
    named_arrays,
    read_denoiser,
    write_denoiser,
)
from patchica.denoising.network import find_noise
from patchica.denoising.noise import PhotonNoise
from patchica.denoising.operations import NumpyOperations
from patchica.denoising.training.blank import Design, blank_network

SMALL = Design(3, (0, 1, 2, 1, 0), components=(5, 4, 3), evidence=(3, 4, 2))


class PlainOperations:
    """On whole maps, in float64."""

    def mix(self, maps, layer):
        return maps @ layer.weights.T + (0 if layer.bias is None else layer.bias)

    def convolve(self, maps, layer, repeat_edges=False):
        mode = "nearest" if repeat_edges else "constant"
        planes = [
            sum(
                ndimage.correlate(maps[..., c], kernel[..., c], mode=mode)
                for c in range(len(maps.T))
            )
            for kernel in layer.weights.reshape(len(layer.weights), 3, 3, -1)
        ]
        return np.dstack(planes) + (0 if layer.bias is None else layer.bias)

    def join(self, first, second):
        return np.concatenate([first, second], -1)

    def log_energy(self, maps):
        return np.log1p(maps**2)

    def rectify(self, maps):
        return maps.clip(0)

    def sigmoid(self, maps):
        return 1 / (1 + np.exp(-maps))

    def locally(self, function, *maps):
        return function(*maps)


@pytest.fixture(scope="module")
def network():
    rng = np.random.default_rng(0)
    return converted(blank_network(SMALL, rng), lambda w: w + rng.normal(0, 0.05, w.shape))


def test_the_pieces_give_what_the_whole_does(network):
    picture = np.random.default_rng(1).normal(0, 2, (296, 552, 3))
    single = converted(network, np.float32)
    found = find_noise(single, picture.astype(np.float32), NumpyOperations())
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, find_noise(network, picture, PlainOperations()), atol=1e-4)
    assert found.std() > 0.3


def test_offset_sign_and_flux_hold_for_any_weights(network):
    picture = np.zeros((256, 256, 3))
    picture[120:136, 120:136] = np.random.default_rng(1).normal(0, 2, (16, 16, 3))
    found = find_noise(network, picture, PlainOperations())
    other = find_noise(network, [5, -70, 900] - picture, PlainOperations())
    np.testing.assert_allclose(other, -found, atol=1e-9)
    assert np.abs(found.sum((0, 1))).max() < 1e-9 * np.abs(found).sum()


@pytest.mark.parametrize("channels", [1, slice(None)], ids=["grey", "color"])
def test_tiles_leave_no_seams(photo, monkeypatch, channels):
    clean = photo[:203, :317, channels]
    image = clean + np.random.default_rng(0).normal(0, 30, clean.shape)
    image[120:140, 100:160] = np.nan
    whole = patchica.denoise(image)
    monkeypatch.setattr(tiles, "_TILE", 96)
    differences = np.abs(patchica.denoise(image) - whole)
    assert 0 < np.nanmax(differences) < 0.005 * 30


def test_the_thread_count_changes_nothing(photo):
    image = photo[:200, :300, 0] + np.random.default_rng(0).normal(0, 9, (200, 300))
    with threadpool_limits(1):
        alone = patchica.denoise(image)
    assert np.array_equal(patchica.denoise(image), alone)


@pytest.mark.parametrize("photons", [0, 0.1, 0.5, 2, 30])
def test_the_inverse_of_anscombes_transform_is_unbiased(photons):
    noise = PhotonNoise(gain=-2, offset=7, sigma=0)
    values = 7 - 2.0 * np.random.default_rng(0).poisson(photons, 1_000_000)
    restored = noise.restored(noise.stabilized(values).mean())
    assert restored == pytest.approx(7 - 2 * photons, abs=0.06)


def test_weights_come_back_from_their_file(network):
    file = io.BytesIO()
    write_denoiser(file, Denoiser(network[:2], network), {})
    read = read_denoiser(file, "weights")
    assert [len(each) for each in read] == [2, 5]
    expected = named_arrays(converted(network, np.float16))
    np.testing.assert_equal(named_arrays(read.color), expected)


def test_the_shipped_weights_take_at_most_two_megabytes():
    assert len((resources.files("patchica.denoising") / "weights.npz").read_bytes()) <= 2_000_000
