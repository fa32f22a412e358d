import numpy as np
import pytest
from scipy.spatial.distance import cdist

from clearradius_site.numerics.neighbours import nearest_neighbours


@pytest.mark.parametrize(("records", "count"), [(7, 20), (64, 20), (700, 5), (700, 70)])
@pytest.mark.parametrize("values", [3, 1000])
def test_neighbours_are_as_near_as_a_full_search_finds(records, count, values):
    points = np.random.default_rng(0).integers(values, size=(records, 3)).astype(np.float32)
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    found = np.take_along_axis(distances, nearest_neighbours(points, count), axis=1)
    assert np.array_equal(found, np.sort(distances)[:, : min(count, records - 1)])
