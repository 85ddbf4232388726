import numpy as np
import pytest

from bayescox.bayes.inversion import Draw, endure, time_at

CUTS, RATE, SO_FAR = np.array([0.0, 1, 3, 4]), np.array([[1.0, 2, 4]]), np.array([[0.0, 1, 5]])


@pytest.mark.parametrize("guess", [-1, 0, 2])
@pytest.mark.parametrize(
    ("level", "time", "k"), [(0.5, 0.5, 0), (1, 1, 0), (2, 1.5, 1), (13, 5, 2)]
)
def test_the_time_of_a_level_on_paper(level, time, k, guess):
    assert time_at(float(level), (CUTS, RATE, SO_FAR), 0, 0, 2, guess) == (time, k)


# From 0.5 the hazard is 2 until 1, then 4 until 3, and then, in a second period, 24.
@pytest.mark.parametrize(
    ("resistance", "expected"), [(3.0, (1.5, 1, -1)), (15.0, (3.25, 2, -1)), (25.0, (3.5, 2, 4))]
)
def test_a_row_endures_across_periods(resistance, expected):
    effects = np.log([[1.0], [3.0]])
    draw = Draw(CUTS, np.array([0, 0, 1]), np.array([1, 1, 2]), RATE, SO_FAR, effects)
    found = endure.py_func(draw, 0, 2.0, np.ones(1), (0.5, 0), (3.5, 2), resistance)
    assert found == pytest.approx(expected)
