"""A SciPy sparse matrix gives the table of the dense one, without being made dense."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from clearradius_site.tables import table_from_data


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_equals_dense(layout):
    rng = np.random.default_rng(0)
    data = rng.poisson([0.1, 0.4, 0, 0.7, 5, 9], (200, 6)).astype(float)
    data[:, 0], data[:, 5] = data[:, 0] > 0, -data[:, 5]
    data[3], data[7, 1] = np.nan, np.nan
    dense, table = table_from_data(data, name="X"), table_from_data(layout(data), name="X")
    assert [f[:7] for f in table.encoding.features] == [f[:7] for f in dense.encoding.features]
    for rows in (slice(None), np.array([7, 3, 0]), dense.present):
        np.testing.assert_array_equal(table.with_gaps(rows), dense.with_gaps(rows))
    np.testing.assert_array_equal(table.present, dense.present)
    later = table_from_data(layout(data[:5]), name="X", encoding=dense.encoding)
    np.testing.assert_array_equal(later.rows(slice(None)), dense.rows(slice(5)))


def test_only_the_rows_that_are_asked_for_become_dense():
    matrix = sparse.random_array(
        (100_000, 500), density=0.001, random_state=np.random.default_rng(0)
    )
    tracemalloc.start()
    block = table_from_data(matrix, name="X").rows(slice(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(block, matrix.tocsr()[:100].toarray(), rtol=1e-6)
    assert peak < 10_000_000  # The dense matrix would take 200 MB even in single precision.
