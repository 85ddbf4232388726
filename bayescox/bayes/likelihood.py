"""The collapsed Poisson likelihood of a design on a grid: its data, and its derivatives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayescox.bayes.exposure import Exposure, time_at_risk
from bayescox.bayes.grid import Grid
from bayescox.bayes.kernels import integrate
from bayescox.bayes.varying import VaryingColumns
from bayescox.classical.newton import Evaluation
from bayescox.classical.sums import gram, sum_by
from bayescox.data.design import Design


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The data as the Poisson likelihood needs them.

    The log hazard of row i in interval k, which lies in period m, is

        baseline[stratum[i], k] + beta @ x[:, i] + offset[i] + effects[m] @ z[i]

    `z` holds the columns of `tv()` terms, whose rows of `x` are zero. Covariates and offset are
    centred on their means over events, so `beta @ x` and the offset add up to nothing over
    events. `offset` also carries the log of the row's weight. A *cell* is a stratum in an
    interval, and the *slopes* are `beta` followed by `effects`, period by period.
    """

    grid: Grid
    varying: VaryingColumns
    exposure: Exposure
    events: np.ndarray
    x: np.ndarray
    z: np.ndarray
    offset: np.ndarray
    z_over_events: np.ndarray
    x_centre: np.ndarray
    z_centre: np.ndarray
    offset_centre: float

    @classmethod
    def of(cls, design: Design, grid: Grid, ties: str) -> "Likelihood":
        varying = VaryingColumns.of(design, grid)
        counts = design.weights * design.event
        centre = counts @ design.x / counts.sum()
        offset_centre = counts @ design.offset / counts.sum()
        x = np.subtract(design.x.T, centre[:, None], order="C")
        z = np.ascontiguousarray(x[varying.source].T)
        x[varying.owns] = 0

        rows = np.flatnonzero(design.event)
        interval = grid.interval_of(design.stop[rows])
        strata, intervals = len(design.strata), len(grid.width)
        cell = design.stratum[rows] * intervals + interval
        weighted_z = z[rows] * counts[rows, None]
        return cls(
            grid=grid,
            varying=varying,
            exposure=Exposure.of(grid, design.stratum, *time_at_risk(design, grid, ties)),
            events=np.bincount(cell, counts[rows], strata * intervals).reshape(strata, intervals),
            x=x,
            z=z,
            offset=design.offset - offset_centre + np.log(design.weights),
            z_over_events=sum_by(grid.period[interval], weighted_z, grid.period[-1] + 1),
            x_centre=centre * ~varying.owns,
            z_centre=centre[varying.source],
            offset_centre=offset_centre,
        )

    @cached_property
    def to_slopes(self) -> np.ndarray:
        """The matrix from the coefficients to the slopes."""
        periods, q, p = self.varying.basis.shape
        return np.vstack([np.eye(p), self.varying.basis.reshape(periods * q, p)])

    def by_slope(self, of_x: np.ndarray, of_z: np.ndarray) -> np.ndarray:
        """Each cell's values for the columns of `x` and `z`, under the slopes that act there."""
        in_period = np.eye(len(self.z_over_events))[self.grid.period]
        spread = in_period[:, :, None] * of_z[:, :, None, :]
        return np.concatenate(
            [of_x, spread.reshape(*self.events.shape, self.z_over_events.size)], 2
        )

    @cached_property
    def person_time(self) -> np.ndarray:
        """The time at risk in each interval, with each row counted by its weight and offset."""
        return RiskTotals(self, np.zeros(len(self.to_slopes))).at_risk.sum(axis=0)

    @property
    def crude_log_rate(self) -> float:
        """The log of events per unit of time at risk."""
        return float(np.log(self.events.sum() / self.person_time.sum()))

    def with_free_baseline(self, beta: np.ndarray) -> Evaluation:
        """The log likelihood of the coefficients, each cell's hazard being its best value."""
        totals = RiskTotals(self, self.to_slopes @ beta)
        at, cross = totals.evaluate(self.events / totals.divisor)
        cross = cross.reshape(self.events.size, cross.shape[2])
        absorbed = gram(cross, 1 / np.maximum(self.events.ravel(), 1))
        return replace(at, information=at.information - absorbed).through(self.to_slopes)


class RiskTotals:
    """Sums over the rows at fixed slopes, for any baseline hazard.

    `at_risk` is each cell's risk-weighted time at risk. The kernel is linear in the risk, so
    weighting the risk by a column gives that column's moments.
    """

    def __init__(self, likelihood: Likelihood, slopes: np.ndarray) -> None:
        beta, effects = np.split(slopes, [len(likelihood.x)])
        self._data, self.effects = likelihood, effects.reshape(likelihood.z_over_events.shape)
        self._risk = np.exp(beta @ likelihood.x + likelihood.offset)
        self.at_risk = np.maximum(self._integrate(self._risk, likelihood.events)[1], 0)
        # Running sums leave rounding noise where nobody is at risk.
        size = self.at_risk / likelihood.grid.width
        self.occupied = size > 1e-14 * size.max(axis=1, keepdims=True)
        self.divisor = np.where(self.occupied, self.at_risk, np.inf)

    def _integrate(
        self, risk: np.ndarray, hazard: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return integrate(risk, hazard, self.effects, self._data.z, *self._data.exposure)

    @property
    def rough_hazard(self) -> np.ndarray:
        """Each cell's best hazard at these slopes, kept above zero where it has no events."""
        return np.maximum(self._data.events, 0.1) / self.divisor

    def expected(self, hazard: np.ndarray) -> np.ndarray:
        """Each row's expected number of events."""
        return self._risk * self._integrate(self._risk, hazard)[0]

    def _moments(self, columns: np.ndarray, hazard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each column, its sum in each cell, and its expected products with `z` by period."""
        sums = np.zeros((*hazard.shape, len(columns)))
        products = np.zeros((len(columns), *self.effects.shape))
        for j, column in enumerate(columns):
            if column.any():
                _, sums[:, :, j], products[j] = self._integrate(self._risk * column, hazard)
        return sums, products

    def means(self) -> tuple[np.ndarray, np.ndarray]:
        """The risk-weighted means of `x` and of `z` in each cell."""
        data, divisor = self._data, self.divisor[:, :, None]
        of_x, of_z = (self._moments(columns, data.events)[0] for columns in (data.x, data.z.T))
        return of_x / divisor, of_z / divisor

    def evaluate(self, hazard: np.ndarray) -> tuple[Evaluation, np.ndarray]:
        """The log likelihood of the slopes, and their information with each cell's log hazard."""
        data, p = self._data, len(self._data.x)
        periods, q = data.z_over_events.shape
        cumulative, _, z_expected = self._integrate(self._risk, hazard)
        expected = self._risk * cumulative
        # Ties moved before a cut can leave an interval with events and no time at risk.
        over_events = special.xlogy(data.events * (hazard > 0), hazard).sum()
        loglik = over_events + (data.z_over_events * self.effects).sum() - expected.sum()
        score = np.append(-data.x @ expected, data.z_over_events - z_expected)

        of_x, x_with_z = self._moments(data.x, hazard)
        of_z, z_with_z = self._moments(data.z.T, hazard)
        x_with_z = x_with_z.reshape(p, periods * q)
        z_with_z = np.einsum("amb,mn->manb", z_with_z, np.eye(periods)).reshape(2 * [periods * q])
        information = np.block([[gram(data.x.T, expected), x_with_z], [x_with_z.T, z_with_z]])
        cross = hazard[:, :, None] * data.by_slope(of_x, of_z)
        return Evaluation(float(loglik), score, information), cross
