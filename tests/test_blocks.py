import math
import mmap
import os
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from planted import mixed_sources
from threadpoolctl import threadpool_info, threadpool_limits

import patchica
from patchica import ICA, InputError
from patchica.blocks import budget
from patchica.blocks.groups import split_matrix
from patchica.blocks.local import LocalBlocks
from patchica.blocks.storage import InMemory, ScratchFile
from patchica.blocks.summation import Total
from patchica.common.settings import Machines
from patchica.common.threads import feed_in_order, serial_blas

MATRIX = np.arange(600_000, dtype=np.float32).reshape(200_000, 3)


@pytest.fixture(params=[InMemory, ScratchFile])
def blocks(request, monkeypatch):
    monkeypatch.setattr("patchica.common.arrays.GROUP_VALUES", 60_000)
    return LocalBlocks.of_groups(split_matrix(MATRIX), request.param)


def blas_threads():
    return [info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"]


def test_sum_adds_each_result_over_all_rows(blocks):
    rows, totals = blocks.sum(lambda b: (len(b), b.sum(0, dtype=float)))
    assert rows == len(MATRIX)
    np.testing.assert_array_equal(totals, MATRIX.sum(0, dtype=float), strict=True)


def test_a_total_does_not_depend_on_who_added_which_group():
    terms = np.random.default_rng(0).standard_normal((60, 500)) * np.logspace(-4, 4, 60)[:, None]
    whole = Total()
    for worker in range(3):
        own = Total()
        for number, term in enumerate(terms[worker::3]):
            own.add_block(number, (term,))
        for number, term in enumerate(own.sums_and_errors()):
            whole.add_block(2 * worker + number, term)
    assert whole.sums()[0].tolist() == [math.fsum(column) for column in terms.T]


@pytest.mark.parametrize("limit", [0, 100, 600_000])
def test_map_may_drop_rows(blocks, limit):
    kept = blocks.map(lambda block: block[block[:, 0] < limit])
    np.testing.assert_array_equal(kept.to_array(), MATRIX[MATRIX[:, 0] < limit])
    assert kept.sum(lambda block: (len(block),)) == (kept.rows,)


def test_a_pick_from_sorted_rows_is_a_fair_subset(blocks):
    rng = np.random.default_rng(0)
    shuffled = blocks.shuffled(rng)
    np.testing.assert_array_equal(np.sort(shuffled.to_array(), axis=0), MATRIX)
    picked = shuffled.pick(40_000, rng).to_array()
    assert len(picked) == 40_000
    quantiles = np.quantile(picked / MATRIX.max(), [0.13, 0.55, 0.92])
    assert quantiles == pytest.approx([0.13, 0.55, 0.92], abs=0.005)


def test_blocks_get_different_random_numbers(blocks):
    drawn = blocks.map_random(lambda block, rng: rng.random(block.shape), np.random.default_rng(0))
    assert len(np.unique(drawn.to_array())) == MATRIX.size


def test_results_are_fed_in_order_however_long_they_take():
    seen, lengths = [], np.random.default_rng(0).integers(1, 100_000, 200).tolist()
    with threadpool_limits(4):
        feed_in_order(lambda n: len(np.sort(np.sin(np.arange(n)))), lengths, seen.append)
    assert seen == lengths


def test_numbers_do_not_depend_on_the_thread_count(patches):
    fits = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            fits.append(ICA(random_state=0).fit(patches).components_)
    np.testing.assert_array_equal(*fits)


def test_the_users_thread_limit_holds():
    with threadpool_limits(1), serial_blas as threads:
        assert threads == 1


def test_blas_is_left_as_it_was_by_concurrent_fits_and_by_errors():
    with threadpool_limits(2):
        before = blas_threads()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda seed: ICA().fit(mixed_sources(2, 2, seed=seed)[1]), range(8)))
        with pytest.raises(ZeroDivisionError):
            LocalBlocks.of(MATRIX).sum(lambda block: (1 / 0,))
        assert blas_threads() == before


def peak_of(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("mode", "order"), [("r", "C"), ("r", "F"), ("c", "C")])
def test_a_mapped_array_gives_the_same_fit_without_a_copy(tmp_path, monkeypatch, mode, order):
    monkeypatch.setattr("patchica.common.arrays.GROUP_VALUES", 1 << 16)
    mixed = np.asarray(mixed_sources(2, 2, rows=600_000)[1], order=order)
    np.save(tmp_path / "x.npy", mixed)
    mapped = np.load(tmp_path / "x.npy", mmap_mode=mode)
    if mode == "c":
        mapped[:, 0] = mixed[:, 0] = mixed[:, 0] + 1
    expected = ICA(random_state=0).fit(mixed)
    found, peak = peak_of(lambda: ICA(random_state=0).fit(mapped))
    assert peak < mixed.nbytes / 4
    np.testing.assert_allclose(found.components_, expected.components_, atol=1e-5)
    np.testing.assert_array_equal(mapped, mixed)


@pytest.mark.skipif(not hasattr(mmap, "MADV_HUGEPAGE"), reason="reads Linux's /proc")
def test_a_mapped_arrays_pages_do_not_stay_resident(tmp_path):
    def resident():
        with open("/proc/self/statm") as file:  # noqa: PTH123
            return int(file.read().split()[1]) * mmap.PAGESIZE

    np.save(tmp_path / "x.npy", np.ones((100_000, 128)))
    blocks, before = LocalBlocks.of(np.load(tmp_path / "x.npy", mmap_mode="r")), resident()
    assert blocks.sum(lambda block: (block.sum(),)) == (12_800_000,)
    assert resident() - before < 40e6


def test_patches_on_disk_give_the_same_basis_and_leave_nothing(photographs, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(budget, "_BASE_BYTES", 0)
    options, written, put = {"patch_size": 6, "patches": 30_000}, [], ScratchFile.put
    monkeypatch.setattr(ScratchFile, "put", lambda s, b: written.append(len(b)) or put(s, b))
    expected = patchica.learn(photographs, **options)
    assert not written
    found = patchica.learn(photographs, memory="1MB", **options)
    assert sum(written) > 30_000
    np.testing.assert_array_equal(found.basis, expected.basis)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_scratch_disk_is_named(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: open("/dev/full", "wb", 0))  # noqa: PTH123, SIM115
    with pytest.raises(InputError, match=r"No space left.* Set TMPDIR"):
        ScratchFile().put(MATRIX)


@pytest.mark.parametrize(
    ("text", "size"), [("1GB", 1e9), ("1.5 gb", 1.5e9), ("800M", 8e8), ("1GiB", 2**30), (77, 77)]
)
def test_sizes(text, size):
    assert Machines(memory=text).memory_bytes == size


def test_many_images_take_no_more_memory_than_a_few(tmp_path):
    image = np.random.default_rng(0).integers(0, 255, (300, 400), np.uint8)
    for index in range(200):
        (tmp_path / f"{index}.pgm").write_bytes(
            b"P5 400 300 255\n" + np.roll(image, index).tobytes()
        )
    files = sorted(tmp_path.iterdir())
    few, many = (
        peak_of(lambda some=some: patchica.sample_patches(some, count=20_000))[1]
        for some in (files[:10], files)
    )
    assert many < 1.1 * few


def test_a_sample_has_distinct_rows_from_all_over(blocks):
    sample = blocks.sample(5000, np.random.default_rng(0)).to_array()
    assert len(sample) == pytest.approx(5000, abs=10)
    assert (np.diff(sample[:, 0]) > 0).all()
    np.testing.assert_array_equal(sample, MATRIX[sample[:, 0].astype(int) // 3])
    assert np.histogram(sample[:, 0], 50)[0].min() > 60


def test_a_pick_of_a_pick_is_made_of_stretches(blocks):
    rng = np.random.default_rng(0)
    first = blocks.pick(40_000, rng)
    second = first.pick(8000, rng).to_array()[:, 0]
    assert np.isin(second, first.to_array()[:, 0]).all()
    assert (len(second), np.count_nonzero(np.diff(second) != 3)) == (8000, 1)
