"""The same bits whatever runs the passes."""

import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from clearradius import CollaborativeClustering
from clearradius_site.numerics import blocks, cluster
from clearradius_site.numerics.compiled import kernel
from support.blobs import blobs
from support.owners import eventually
from support.servers import free_port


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
        LocalCluster(**settings, dashboard_address="127.0.0.1:0") as local,
        blocks.dask_cluster(local.scheduler_address),
    ):
        workers = set(blocks.map_blocks(os.getpid, range(40), lambda _: ()))
        np.testing.assert_array_equal(fits(tables), expected)
    assert len(workers) == 2 and os.getpid() not in workers


def process_ids():
    return set(blocks.map_blocks(os.getpid, range(8), lambda _: ()))


@pytest.mark.services
def test_passes_run_here_while_the_cluster_is_away_and_return_to_it(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(cluster, "_RECONNECT_SECONDS", 0)
    port = free_port()
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with blocks.dask_cluster(f"tcp://127.0.0.1:{port}"):
        assert process_ids() == {os.getpid()}
        for _ in range(2):
            with LocalCluster(**settings, scheduler_port=port):
                eventually(lambda: os.getpid() not in process_ids())
                interrupted = blocks.map_blocks(abs, range(-20, 0))
                assert next(interrupted) == 20
            assert list(interrupted) == list(range(19, 0, -1))
            assert process_ids() == {os.getpid()}


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    # This locator finds a folder only for code that was typed into IPython.
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "IPythonCacheLocator")
    assert kernel(lambda value: 2 * value)(21) == 42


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
