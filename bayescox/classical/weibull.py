"""The likelihood of exponential and Weibull regression, with delayed entry.

A row's cumulative hazard is `exp(level + x @ beta + shape * (log t - offset))`, and the
exponential model has shape 1. In these parameters the log likelihood of right-censored data is
concave, so Newton's method converges from anywhere.
"""

import numpy as np

from bayescox.classical.newton import Evaluation
from bayescox.classical.sums import gram, sum_by, weighted_sum
from bayescox.data.design import Design


class WeibullLikelihood:
    """A function of the level, the log hazard ratios and, if it is `free`, the shape.

    `columns` holds what each parameter multiplies, less `centre`, its mean over the events.
    A coefficient can run to infinity only along a direction that leaves the events' hazards
    alone, so with this centre the level stays finite.
    """

    def __init__(self, design: Design, x: np.ndarray, free: bool) -> None:
        self.free, self.weights, self.event = free, design.weights, design.event
        followed = design.stop > 0
        log_time = np.log(np.where(followed, design.stop, design.stop.max()))
        clock = log_time - design.offset
        counted = design.weights * design.event
        self.events = counted.sum()
        self.centre = weighted_sum(counted, x) / self.events
        self.clock_centre = weighted_sum(counted, clock) / self.events
        self._clock = clock - self.clock_centre
        self.columns = np.empty((design.n, 1 + x.shape[1] + free), order="F")
        self.columns[:, 0] = 1
        np.subtract(x, self.centre, out=self.columns[:, 1 : 1 + x.shape[1]])
        if free:
            self.columns[:, -1] = self._clock
        self._log_times = weighted_sum(counted, log_time)
        # A row with no follow-up gathers no hazard.
        self._exposed = followed.astype(float)
        start = np.zeros(0) if design.start is None else design.start
        self._late = np.flatnonzero(start > 0)
        self._log_entry = np.log(start[self._late] / design.stop[self._late])

    def _hazards(
        self, parameters: np.ndarray, linear: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's expected events, and for late entries the hazard gathered before entry."""
        shape = parameters[-1] if self.free else 1.0
        linear = np.einsum("ij,j->i", self.columns, parameters) if linear is None else linear
        expected = np.exp(linear if self.free else linear + self._clock) * self._exposed
        missed = expected[self._late] * np.exp(shape * self._log_entry)
        expected[self._late] *= -np.expm1(shape * self._log_entry)
        return expected, missed

    def start(self) -> np.ndarray:
        """The parameters of a constant hazard at the crude event rate."""
        parameters = np.zeros(self.columns.shape[1])
        parameters[-1] = self.free
        parameters[0] = np.log(
            self.events / weighted_sum(self.weights, self._hazards(parameters)[0])
        )
        return parameters

    def _level(
        self, parameters: np.ndarray, linear: np.ndarray | None = None
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """The log likelihood, and the score but for its term `-expected @ columns`.

        Then `expected`, weighted, and what late entry adds to its slope in the shape.
        """
        expected, missed = self._hazards(parameters, linear)
        expected *= self.weights
        entry = -self.weights[self._late] * missed * self._log_entry
        # Every other column adds up to zero over the events.
        loglik = self.events * parameters[0] - self._log_times - expected.sum()
        score = np.zeros(len(parameters))
        score[0] = self.events
        if self.free:
            loglik += self.events * np.log(parameters[-1])
            score[-1] = self.events / parameters[-1] - entry.sum()
        return float(loglik), score, expected, entry

    def __call__(self, parameters: np.ndarray) -> Evaluation:
        loglik, score, expected, entry = self._level(parameters)
        information = gram(self.columns, expected)
        score -= information[0]
        if self.free:
            if len(entry):
                cross = weighted_sum(sum_by(self._late, entry, len(expected)), self.columns)
                information[-1] += cross
                information[:, -1] += cross
            information[-1, -1] += self.events / parameters[-1] ** 2
            information[-1, -1] += weighted_sum(entry, self._log_entry)
        return Evaluation(loglik, score, information)

    def slopes(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood and score at each row of `points`, in two passes over `columns`."""
        loglik, score = np.empty(len(points)), np.empty(points.shape)
        by_row = points @ self.columns.T
        for k, parameters in enumerate(points):
            loglik[k], score[k], by_row[k], _ = self._level(parameters, by_row[k])
        return loglik, score - by_row @ self.columns

    def score_shares(self, parameters: np.ndarray) -> np.ndarray:
        """Each row's weighted share of the score."""
        expected, missed = self._hazards(parameters)
        shares = (self.event - expected)[:, None] * self.columns
        if self.free:
            shares[:, -1] += self.event / parameters[-1]
            shares[self._late, -1] += missed * self._log_entry
        shares *= self.weights[:, None]
        return shares
