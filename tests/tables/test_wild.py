"""Codes and gross errors are blanked; real values never are."""

import numpy as np
import pytest
from sklearn import datasets

from clearradius_site.tables import table_from_data


def blanked(data, encoding=None):
    return np.isnan(table_from_data(data, name="X", encoding=encoding).values)


@pytest.mark.parametrize("records", [150, 40_000])
@pytest.mark.parametrize("share", [0, 0.05])
@pytest.mark.parametrize("code", [999999, -999, 999, 9998, 1e6, 123456, -1e30, 1e308, np.inf])
def test_a_code_is_blanked(records, share, code):
    data = np.random.default_rng(0).normal(100, 15, (records, 3))
    planted = np.zeros(data.shape, bool)
    planted[: max(1, int(share * records)), :2] = True
    data[planted] = code
    table = table_from_data(data, name="X")
    assert (np.isnan(table.values) == planted).all()
    assert (table.wild == planted[:, 0]).all()
    assert table.notes[0].wild == planted[:, 0].sum()
    assert (blanked(data, table.encoding) == planted).all()


@pytest.mark.parametrize(
    ("values", "wild"),
    [
        (np.arange(2700, 6300, 25), [9999, -999]),
        (np.arange(60, 200), [999] * 200 + [-99, 777777777, 54321]),
        ([1, 2, 3, 4, 5] * 20, [99, -9]),
        ([0, 1] * 20, [999]),
        (np.random.default_rng(0).lognormal(0, 2, 500), [999999, -999]),
    ],
)
def test_codes_beside_other_kinds_of_column(values, wild):
    found = blanked(np.r_[values, wild][:, None])
    assert found.ravel().tolist() == [False] * len(values) + [True] * len(wild)


def far_class(rng, records, distance):
    data = rng.normal(size=(records, 6))
    data[: records // 50, :4] += distance
    return data


REAL = {
    "blobs": lambda rng, n: (
        rng.uniform(-100, 100, (25, 8))[rng.integers(25, size=n)] + rng.normal(0, 2, (n, 8))
    ),
    "a small class 30 sd away": lambda rng, n: far_class(rng, n, 30),
    "the same in whole numbers": lambda rng, n: far_class(rng, n, 30).round(),
    "a small class 5,000 sd away": lambda rng, n: far_class(rng, n, 5_000),
    "zero-inflated counts": lambda rng, n: (
        rng.negative_binomial(1, 0.05, (n, 20)) * (rng.random((n, 20)) < 0.1)
    ),
    "zeros below large counts": lambda rng, n: (
        rng.poisson(50_000, (n, 3)) * (rng.random((n, 3)) < 0.95)
    ),
    "rare flags": lambda rng, n: np.eye(n, 3),
    "lab values": lambda rng, n: rng.lognormal(3, [0.5, 1, 2, 3] * 5, (n, 20)),
    "ages up to 99": lambda rng, n: np.r_[rng.integers(20, 70, n), 99][:, None],
    "one count of 99 among zeros": lambda rng, n: np.r_[np.zeros(n), 1, 99][:, None],
    "a long tail that ends in 9999": lambda rng, n: np.r_[np.geomspace(0.01, 6e3, n), 9999][
        :, None
    ],
    "around 999": lambda rng, n: rng.integers(998, 1001, (n, 2)),
}


@pytest.mark.parametrize("records", [200, 40_000])
@pytest.mark.parametrize("kind", REAL)
def test_real_values_stay(kind, records):
    data = REAL[kind](np.random.default_rng(1), records)
    found = blanked(data)
    assert found.shape == data.shape
    assert not found.any()


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_public_sets_stay_whole(name):
    assert not blanked(getattr(datasets, f"load_{name}")().data).any()


def test_later_records_are_held_to_the_first_ones():
    encoding = table_from_data(np.arange(100.0)[:, None], name="X").encoding
    later = [[150], [999], [-999], [1e300]]
    assert blanked(later, encoding).ravel().tolist() == [False, True, True, True]
