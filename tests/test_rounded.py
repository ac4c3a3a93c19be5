"""Products in 16-bit integers, against those of float64."""

import os
import subprocess
import sys

import numpy as np
import pytest
from planted import mixed_sources, worst_match

from patchica import ICA
from patchica.blocks import rough, rounded, rounded_tanh
from patchica.ica.geometry import random_rotation

SHAPES = [(1, 1), (7, 17), (191, 80), (193, 143), (600, 96)]


def laplacian(*shape, seed=0):
    return (np.random.default_rng(seed).laplace(size=shape) / np.sqrt(2)).astype(np.float32)


def lengths(matrix, axis):
    return np.linalg.norm(matrix.astype(float), axis=axis)


@pytest.mark.parametrize(("rows", "columns"), SHAPES)
def test_a_product_is_off_by_a_small_share_of_its_own_two_lengths(rows, columns):
    rng = np.random.default_rng(1)
    block = laplacian(rows, columns) * np.float32(10) ** rng.integers(-8, 8, (rows, 1), np.int8)
    filters = laplacian(columns + 3, columns, seed=2)
    error = rounded.project(filters, block) - block.astype(float) @ filters.T
    assert (np.abs(error) < 1e-4 * np.outer(lengths(block, 1), lengths(filters, 1))).all()

    other = laplacian(rows, 5) * np.float32(10) ** np.arange(-8, 12, 4, np.int8)
    error = rounded.cross(block, other) - block.astype(float).T @ other
    assert (np.abs(error) < 1e-4 * np.outer(lengths(block, 0), lengths(other, 0))).all()


@pytest.mark.parametrize("value", [0, 1, -1e6])
def test_no_sum_overflows_where_all_terms_agree(value):
    block, filters = np.full((400, 300), value, np.float32), np.full((300, 300), 300**-0.5)
    np.testing.assert_allclose(rounded.cross(block, block), 400 * value**2, rtol=1e-3)
    for found, expected in zip(
        rounded_tanh.tanh_sums(filters, block),
        rough.PLAIN.tanh_sums(filters, block.astype(float)),
        strict=False,
    ):
        np.testing.assert_allclose(found, expected, rtol=5e-3, atol=1e-3)


@pytest.mark.parametrize(("rows", "columns"), [(0, 90), *SHAPES])
@pytest.mark.parametrize("spike", [1, 300])
def test_the_fused_pass_gives_the_plain_sums(rows, columns, spike):
    block = laplacian(rows, columns)
    block[rows // 2 :][:1] *= spike
    filters = random_rotation(columns, np.random.default_rng(0))
    y = block @ filters.T
    g = np.tanh(y)
    plain = g.T @ y, (1 - g * g).sum(0), (np.logaddexp(y, -y) - np.log(2)).sum(0)
    for found, expected in zip(rounded_tanh.tanh_sums(filters, block), plain, strict=True):
        np.testing.assert_allclose(
            found, expected, atol=4e-3 * (rows + spike**2) ** 0.5 * spike**0.5
        )


def test_blocks_may_have_any_layout_and_stay_as_they_are():
    block, filters = laplacian(50, 200), laplacian(3, 100)
    block.flags.writeable = False
    expected = rounded.project(filters, block[:, ::2].copy())
    for view in (block[:, ::2], np.asfortranarray(block[:, ::2])):
        np.testing.assert_array_equal(rounded.project(filters, view), expected)


@pytest.mark.parametrize("tol", [1e-3, 1e-5])
def test_a_wide_fit_meets_its_tolerance_in_exact_arithmetic(tol):
    sources, mixed = mixed_sources(45, 45, rows=20_000)
    y = ICA(tol=tol, random_state=0).fit_transform(mixed)
    assert worst_match(sources, y) > 0.99
    g = np.tanh(y)
    signed = np.sign((1 - g * g - g * y).mean(0))[:, None] * g.T @ y / len(y)
    assert np.abs(signed - signed.T).max() / 2 < tol


@pytest.mark.slow
def test_narrower_registers_give_the_same_products(tmp_path):
    if rough.arithmetic_for(laplacian(1, 100)) is rough.PLAIN:
        pytest.skip("needs AVX2")
    code = """
import numpy as np
from patchica.blocks import rounded, rounded_tanh
block = np.load("block.npy")
assert rounded.TILE_ROWS == 4
np.save("found.npy", [rounded.cross(block, block), rounded_tanh.tanh_sums(np.eye(90), block)[0]])
"""
    np.save(tmp_path / "block.npy", block := laplacian(301, 90))
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    environment = os.environ | older | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    expected = block.T @ block, np.tanh(block).T @ block
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), expected, atol=0.06)
