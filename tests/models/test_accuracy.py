"""The check itself catches what it is meant to."""

import numpy as np
import pytest

from benchmarks.accuracy import require_distinct_items, worst_error


def test_a_small_item_is_not_hidden_by_a_large_one():
    reference = np.array([[3000.0, 4000.0], [3.0, 4.0]])
    result = np.array([[3000.0, 4000.0], [3.0, 5.0]])
    assert worst_error(result, reference) == pytest.approx(0.2)


def test_nan_is_an_infinite_error():
    assert worst_error(np.array([[1.0], [np.nan]]), np.ones((2, 1))) == np.inf


def test_shapes_do_not_broadcast():
    with pytest.raises(ValueError, match="shape"):
        worst_error(np.ones((1, 4)), np.ones((2, 4)))


def test_items_must_differ_by_ten_tolerances():
    reference = np.array([[1.0], [2.0], [2.1]])
    require_distinct_items(reference, 1e-3)
    with pytest.raises(ValueError, match="differ"):
        require_distinct_items(reference, 1e-2)
