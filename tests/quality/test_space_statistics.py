"""Each statistic of a space, against values worked out by hand."""

import numpy as np
from numpy.testing import assert_allclose

from clearradius_site.summarise.adjustment import regress
from clearradius_site.summarise.column_statistics import SortedColumns, means, variances
from clearradius_site.summarise.grouping import signal_shares
from clearradius_site.summarise.logarithms import log_likelihood_gains, pole_distances
from clearradius_site.summarise.spaces import level_variances, rarities
from clearradius_site.summary.components import depths, with_blanks_expected, with_logarithms

BLANK = np.nan
COLUMNS = np.array([[1, 5, BLANK], [1, BLANK, BLANK], [1, 3, BLANK], [5, BLANK, BLANK]])


def test_means_and_variances_skip_blanks():
    assert_allclose(means(COLUMNS), [2, 4, 0])
    assert_allclose(variances(COLUMNS), [3, 1, 0])


def test_order_statistics_skip_blanks():
    columns = SortedColumns.of(COLUMNS)
    assert_allclose([columns.least, columns.most], [[1, 3, 0], [5, 5, 0]])
    assert_allclose(columns.share_at_least, [3 / 4, 1 / 2, 0])
    assert_allclose(columns.tie_chances, [3 / 6, 0, 0])
    assert_allclose(columns.step_from_end(np.array([True, False, True])), [4, 2, np.inf])


def test_the_pole_spaces_three_values_evenly_on_a_log_scale():
    # 1, 10 and 100 are even about a pole at 0, which is 10 below the middle value.
    low, middle, high = np.array([[1, 10, 100], [1, 2, 3], [1, 3, 4], [2, 2, 2]], float).T
    assert_allclose(pole_distances(low, middle, high), [10, np.inf, np.inf, 0])


def test_the_gain_of_a_logarithm_is_box_and_coxs():
    logs = np.array([[0.0], [0], [2], [2]])
    gain = log_likelihood_gains(np.expm1(logs), np.zeros((4, 0)))
    assert_allclose(gain, np.log(np.expm1(2) / 2) - 1)


def test_a_depth_compares_only_the_columns_that_a_record_has():
    counts = np.array([[2, 6, 50], [BLANK, 6, 50], [0, 0, 50]])
    assert_allclose(depths(counts, usual=np.array([1.0, 3, 0])), [2, 2, 1])


def test_counts_are_divided_by_their_depth_and_logged():
    rows, logged = np.array([[2.0, 6, 7, -1]]), np.array([True, True, False, True])
    points = with_logarithms(rows, logged, np.zeros(4), np.ones(4), np.array([1.0, 3, 0, 0]))
    assert_allclose(points, [[np.log(2), np.log(4), 7, -np.log(2)]])


def test_a_blank_takes_its_conditional_mean():
    # These loadings give the covariance [[5, 2], [2, 2]].
    points = np.array([[5, BLANK], [BLANK, 3], [BLANK, BLANK], [1, 9]])
    filled = with_blanks_expected(points, np.array([[2.0], [1]]))
    assert_allclose(filled, [[5, 2], [3, 3], [0, 0], [1, 9]])


def test_weights_of_levels_and_of_rare_counts():
    assert_allclose(level_variances(np.array([0.4, 0.9])), [0.24, 0.045])
    assert_allclose(rarities(np.array([9.0, 0]), np.array([9, 9])), [1, 1 + np.log(10)])


def test_regression_uses_the_records_that_have_each_column():
    batch = np.array([[0.0], [0], [1], [1]])
    columns = np.array([[1, 1, 3], [3, BLANK, 3], [11, 7, 4], [13, 9, 4]])
    centre, effects, residuals = regress(columns, batch)
    assert_allclose(centre, [2, 1, 3])
    assert_allclose(effects, [[10, 7, 1]])
    assert_allclose(residuals[:, :2], [[-1, 0], [1, BLANK], [-1, -1], [1, 1]], atol=1e-12)
    assert not residuals[:, 2].any()


def test_signal_is_what_exceeds_the_median_variance():
    assert_allclose(signal_shares(np.array([8.0, 2, 1])), [0.75, 0.05, 0.05])
