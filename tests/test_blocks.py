from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from planted import mixed_sources
from threadpoolctl import threadpool_info, threadpool_limits

from patchica import ICA
from patchica.blocks.local import LocalBlocks
from patchica.common.threads import serial_blas

MATRIX = np.arange(60_000, dtype=np.float32).reshape(20_000, 3)


def blas_threads():
    return [info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"]


def test_sum_adds_each_result_over_all_rows():
    rows, totals = LocalBlocks.of(MATRIX).sum(lambda b: (len(b), b.sum(0, dtype=float)))
    assert rows == 20_000
    np.testing.assert_array_equal(totals, MATRIX.sum(0, dtype=float), strict=True)


@pytest.mark.parametrize("limit", [0, 100, 60_000])
def test_map_may_drop_rows(limit):
    kept = LocalBlocks.of(MATRIX).map(lambda block: block[block[:, 0] < limit])
    np.testing.assert_array_equal(kept.to_array(), MATRIX[MATRIX[:, 0] < limit])
    assert kept.sum(lambda block: (len(block),)) == (kept.rows,)


def test_a_pick_from_shuffled_blocks_is_a_random_subset():
    rng = np.random.default_rng(0)
    shuffled = LocalBlocks.of(MATRIX).shuffled(rng)
    np.testing.assert_array_equal(np.sort(shuffled.to_array(), axis=0), MATRIX)
    picked = shuffled.pick(5000, rng).to_array()
    assert 5000 <= len(picked) < 10_000
    assert picked.mean() == pytest.approx(MATRIX.mean(), rel=0.03)


def test_blocks_get_different_random_numbers():
    drawn = LocalBlocks.of(MATRIX).map_random(
        lambda block, rng: rng.random(block.shape), np.random.default_rng(0)
    )
    assert len(np.unique(drawn.to_array())) == MATRIX.size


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
