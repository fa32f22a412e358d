"""A space that version 0.1.0 stored places records as it did then, and keeps its fingerprint."""

import hashlib

import numpy as np
import pytest

from clearradius_site.summary.components_v1 import ComponentsV1
from clearradius_site.summary.space import Scaled
from clearradius_site.summary.summary import View

ARRAYS = {
    "centre": [1, 0, 2],
    "factor": [0.5, 1, 2],
    "powers": [0, 1, 0.5],
    "bounds": [[-3, -3, -3], [3, 3, 2]],
    "middle": [0.1, 0, -0.1],
    "basis": [[0.8, 0], [0.6, 0], [0, 1]],
    "grain": [[0, 0], [0, 0]],
    "trust": [0.9, 0.5],
    "back": [1, 1, 1],
    "radius": [2],
}


@pytest.mark.parametrize(
    ("lengths", "placed_by_the_release"),
    [
        ([], [[1.0745177444479563, 2.1], [-0.9386156672795987, -1.1189514164974599]]),
        (
            [1, 2, 1],
            [[0.7772055255492266, 1.8428107777883067], [-1.349504083665167, -1.4760889947749993]],
        ),
    ],
)
def test_records_are_placed_as_the_release_placed_them(lengths, placed_by_the_release):
    arrays = {name: np.array(each, float) for name, each in (ARRAYS | {"lengths": lengths}).items()}
    placed = ComponentsV1(**arrays).place(np.array([[3, 1, 9], [0, np.nan, 1.5]]))
    np.testing.assert_allclose(placed, placed_by_the_release, rtol=1e-12)


def test_a_classic_space_without_covariates_keeps_the_releases_fingerprint():
    centre, factor = np.array([[1.0, 2], [3, 4]])
    view = View(Scaled(centre, factor), np.zeros((0, 2)), np.zeros((0, 0)))
    assert view.fingerprint == hashlib.sha256(centre.tobytes() + factor.tobytes()).hexdigest()
