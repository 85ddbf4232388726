"""Many searches of one likelihood that share their passes over the data.

Second derivatives cost far more than first, so each search starts from a guess at them and
corrects it as it goes, by the BFGS formula (Nocedal and Wright 2006, section 6.1).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# The log likelihood and the score at each row of a matrix of parameters.
type Slopes = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

TOGETHER = 16
MAX_PASSES = 20


class Searches(NamedTuple):
    """Where each search stands, and its guess at the inverse information there."""

    slopes: Slopes
    points: np.ndarray
    loglik: np.ndarray
    score: np.ndarray
    variance: np.ndarray

    @property
    def climb(self) -> np.ndarray:
        """The step to the peak of each search's quadratic."""
        return np.einsum("kij,kj->ki", self.variance, self.score)

    def move(self, steps: np.ndarray, going: np.ndarray) -> None:
        """Take the steps of those still `going`, and make each guess agree with its new score."""
        before = self.score.copy()
        self.points[going] += steps[going]
        self.loglik[going], self.score[going] = self.slopes(self.points[going])
        for k in np.flatnonzero(going):
            step, fall = steps[k], before[k] - self.score[k]
            implied, curvature = self.variance[k] @ fall, step @ fall
            part = np.outer(step, (1 + fall @ implied / curvature) / 2 * step - implied) / curvature
            self.variance[k] += part + part.T
