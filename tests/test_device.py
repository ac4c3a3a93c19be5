"""The PyTorch path, on the device that `PATCHICA_DEVICE` names, by default the CPU."""

import os

import numpy as np
import pytest
from planted import (
    best_cosines,
    mixed_sources,
    sparse_mixture,
    subspace_sources,
    worst_match,
    worst_purity,
)
from source_kinds import check_the_hard_cases

import patchica
from patchica import ICA, InputError
from patchica.blocks.backends import blocks_of
from patchica.ica.contrasts import CONTRASTS
from patchica.ica.normalization import fit_normalization
from patchica.ica.objectives import Independence

torch = pytest.importorskip("torch", reason="`make test-device` installs PyTorch")

DEVICE = os.environ.get("PATCHICA_DEVICE", "cpu")


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    """NumPy can't read a tensor on a GPU, nor be mixed with one. And there are several blocks."""

    def refuse(*_, **__):
        raise TypeError("A tensor was handed to NumPy.")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    monkeypatch.setattr("patchica.blocks.device._BLOCK_VALUES", 1 << 16)


@pytest.mark.parametrize("fun", CONTRASTS)
def test_a_pass_gives_numpys_sums(fun):
    white, found = mixed_sources(4, 4, 20_000)[0].astype(np.float32), []
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((8, 8))).Q
    for device in (None, DEVICE):
        with blocks_of(white, device) as blocks:
            objective = Independence(CONTRASTS[fun])
            point = objective.measure(blocks, rotation)
            found.append([point.products, objective.curvature(blocks, point)])
    np.testing.assert_allclose(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("solver", ["lbfgs", "fastica", "hebbian"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "u2"])
def test_planted_sources_in_sorted_rows(solver, dtype):
    sources, mixed = mixed_sources(3, 3, rows=30_000)
    order, mixed = np.abs(sources[:, 0]).argsort(), (100 * mixed + 20_000).astype(dtype)
    ica = ICA(solver=solver, random_state=0, device=DEVICE).fit(mixed[order])
    assert isinstance(ica.components_, np.ndarray)
    assert worst_match(sources, ica.transform(mixed)) > 0.99


def test_planted_subspaces_and_atoms():
    sources, mixed = subspace_sources(4, 4)
    groups = patchica.SubspaceICA(random_state=0, device=DEVICE).fit(mixed)
    assert worst_purity(sources, 4, groups.transform(mixed), groups.groups_) > 0.99
    planted, _, mixed = sparse_mixture(24, 12, 8000, active=2)
    atoms = patchica.OvercompleteICA(24, random_state=0, device=DEVICE).fit(mixed)
    assert np.mean(best_cosines(planted, atoms.mixing_.T) > 0.95) > 0.9


@pytest.mark.parametrize("method", ["topographic", "overcomplete"])
def test_a_method_captures_as_much_as_here(photographs, method):
    options = {"method": method, "patch_size": 6, "patches": 12_000}
    here, there = (patchica.analyze(photographs, device=each, **options) for each in (None, DEVICE))
    here, there = here.summary, there.summary
    # With so few patches, the share that a structure captures varies by 0.1 between seeds.
    if method == "overcomplete":
        assert there.structure.code.active == pytest.approx(here.structure.code.active, rel=0.02)
    else:
        assert there.ica.objective == pytest.approx(here.ica.objective, rel=0.1)
        assert there.structure.share > 0.15


def test_the_hard_cases():
    check_the_hard_cases(lambda data, k: ICA(k, random_state=0, device=DEVICE).fit(data))


def test_the_whitening_is_numpys_also_with_repeated_patches(patches):
    crowded, fits = np.vstack([patches, np.tile(np.eye(1, 64, dtype="f4"), (900, 1))]), []
    for device in (None, DEVICE):
        with blocks_of(crowded, device) as blocks:
            fits.append(fit_normalization(blocks)[0])
    assert fits[0].repeated == fits[1].repeated >= 900
    here, there = (fit.inverse @ fit.inverse.T for fit in fits)
    np.testing.assert_allclose(there, here, atol=1e-4 * here.max())


def test_the_whole_analysis(photographs, analysis):
    found = patchica.analyze(photographs, patch_size=8, patches=20_000, device=DEVICE, runs=2)
    for part, name in (("ica", "objective"), ("activation", "coverage")):
        assert found.results[part][name] == pytest.approx(analysis.results[part][name], rel=0.02)
    assert found.results["dependence"]["variance"]["noise_floor"] < 0.2


@pytest.mark.parametrize("device", ["cuda:99", "abacus", "meta"])
def test_a_missing_device_is_an_error(device):
    with pytest.raises(InputError, match=f"cannot use the device {device}"):
        ICA(device=device).fit(mixed_sources(2, 0)[1])
