"""The same bits whatever runs the passes."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from clearradius import CollaborativeClustering
from clearradius_site.numerics import blocks
from support.blobs import blobs


@pytest.fixture(scope="module")
def tables():
    return blobs(70_000, widths=(8, 8), spread=5)[0]


def fits(tables):
    together = CollaborativeClustering(3).fit(tables)
    alone = CollaborativeClustering(3, method="classic", max_rounds=30).fit(tables[:1])
    return np.hstack([together.memberships_, alone.memberships_])


@pytest.fixture(scope="module")
def expected(tables):
    return fits(tables)


@pytest.mark.parametrize("count", [1, 5])
def test_the_thread_count_changes_nothing(tables, expected, count, monkeypatch):
    with ThreadPoolExecutor(count) as threads:
        monkeypatch.setattr(blocks, "_local", lambda: blocks._Workers(threads, count))
        np.testing.assert_array_equal(fits(tables), expected)


@pytest.mark.services
def test_a_dask_cluster_of_two_processes_changes_nothing(tables, expected):
    from distributed import LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(**settings, dashboard_address="127.0.0.1:0") as cluster,
        blocks.dask_cluster(cluster.scheduler_address),
    ):
        workers = set(blocks.map_blocks(os.getpid, range(40), lambda _: ()))
        np.testing.assert_array_equal(fits(tables), expected)
    assert len(workers) == 2 and os.getpid() not in workers


def test_blas_is_limited_from_any_thread_and_put_back_by_the_last_to_leave():
    def counts():
        return {
            each["num_threads"]
            for each in blocks.single_threaded_blas._libraries.info()
            if each["user_api"] == "blas"
        }

    before = counts()
    with ThreadPoolExecutor(1) as other:
        for _ in range(2):
            first, second = blocks.single_threaded_blas(), blocks.single_threaded_blas()
            other.submit(first.__enter__).result()
            with second:
                other.submit(first.__exit__, None, None, None).result()
                assert counts() == {1}
            assert counts() == before
            with blocks.single_threaded_blas():
                assert counts() == {1}
