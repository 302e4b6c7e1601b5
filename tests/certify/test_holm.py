import numpy as np
from numpy.testing import assert_allclose

from suprema.certify._multiple import holm

PVALUES = np.array([0.04, 0.01, 0.011, 0.6])


def test_known_answers():
    assert_allclose(holm(PVALUES, 4), [0.08, 0.04, 0.04, 0.6])
    assert_allclose(holm(PVALUES, 10), [0.32, 0.1, 0.1, 1])
    assert_allclose(holm(PVALUES, 3, untested=1), [0.08, 1, 0.033, 0.6])
    assert_allclose(holm(PVALUES, 4, largest_factor=1.5), [0.06, 0.015, 0.0165, 0.6])
