"""Completing the follow-up of dropouts from posterior draws, and analysing the completed data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numba
import numpy as np

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.draws import pooled
from bayescox.bayes.exposure import Exposure
from bayescox.bayes.hazards import Hazards
from bayescox.bayes.integrals import Integrals
from bayescox.bayes.inversion import Draw, endure
from bayescox.bayes.kernels import integrate
from bayescox.bayes.likelihood import Likelihood, RiskTotals
from bayescox.bayes.row_blocks import rows_of
from bayescox.classical.episodes import RiskData
from bayescox.classical.newton import inverse, maximise
from bayescox.classical.sums import sum_by
from bayescox.classical.ties import evaluate
from bayescox.data.design import Design
from bayescox.errors import DataError
from bayescox.sensitivity.outcomes import Outcome
from bayescox.sensitivity.refits import Refit
from bayescox.sensitivity.rows import take
from bayescox.sensitivity.study import MANY_EVENTS

MAX_DROPOUTS = 2_000_000
# A Newton step that moves no log hazard ratio by more than this ends within 5% of its length.
_SHORT_STEP = 0.1
# Orders in which a dropout can meet its degrees of luck: enough that sharing one does not show.
_ORDERS = 4_096
# Forecasts stand in for Cox fits once this many fits have set their mean to this many SEs.
_FEWEST_FITS, _FORECAST_ERROR = 4, 0.015
# With fewer, the risk sets' means change too much between imputations for forecasts to pay.
_EVENTS_PER_CELL = 10


@dataclass(frozen=True, eq=False)
class Imputer:
    """Follows the last rows of `design`, one for each dropout, on to their planned `end`.

    `chosen` marks those whose hazard is multiplied, and `hazards` has one draw an imputation.
    The random numbers do not depend on the factor, so that a sweep is smooth.
    """

    design: Design
    end: np.ndarray
    chosen: np.ndarray
    hazards: Hazards
    seed: int

    @classmethod
    def of(
        cls,
        fit: BayesFit,
        dropout: np.ndarray,
        end: np.ndarray,
        chosen: np.ndarray,
        count: int,
        seed: int,
    ) -> "Imputer":
        """From a value for each fitted row. A row of weight w is w subjects, imputed apart."""
        design = fit.design
        if (total := design.weights[dropout].sum()) > MAX_DROPOUTS:
            raise DataError(f"There are {total:,.0f} dropouts; the limit is {MAX_DROPOUTS:,}.")
        dropouts = np.repeat(np.flatnonzero(dropout), design.weights[dropout].astype(int))
        rows = np.append(np.flatnonzero(~dropout), dropouts)
        ordered = replace(take(design, rows), weights=np.where(dropout, 1, design.weights)[rows])
        # Centred on the whole posterior, so that the pooled estimate owes less to the thinning.
        few = fit.hazards.thinned(count)
        parts = (few.beta, few.effects, few.baseline)
        whole = fit.hazards.mean()
        centres = (whole.beta, whole.effects, whole.baseline)
        moved = (part + (to - part.mean(axis=0)) for part, to in zip(parts, centres, strict=True))
        return cls(ordered, end[dropouts], chosen[dropouts], Hazards(few.likelihood, *moved), seed)

    @property
    def own(self) -> slice:
        """The dropouts' rows."""
        return slice(self.design.n - len(self.end), None)

    @cached_property
    def _clock(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The event times, and the last of them that each dropout saw and was planned to see."""
        design, origin = self.design, self.hazards.likelihood.grid.cuts[0]
        times = np.append(origin, np.unique(design.stop[design.event]))
        left, last = (times[1:].searchsorted(t, "right") for t in (design.stop[self.own], self.end))
        return times, left, last

    def followed(self, factor: float, others: float) -> Iterator["FollowUp"]:
        """What becomes of the dropouts, once for each draw."""
        hazards, (times, left, last) = self.hazards, self._clock
        count, rng = len(hazards), np.random.default_rng(self.seed)
        x, z, offset = hazards.centred(rows_of(self.design, self.own))
        x, offset = (
            np.ascontiguousarray(x.T),
            offset + np.log(np.where(self.chosen, factor, others)),
        )
        start, stop = times[left], times[last]
        planned = Exposure.of(hazards.likelihood.grid, self.design.stratum[self.own], start, stop)
        # A Latin hypercube: over the imputations, each subject meets every degree of luck once.
        ranks = np.tile(np.arange(count) / count, (min(_ORDERS, len(z)), 1))
        ranks, turn = rng.permuted(ranks, axis=1).T, rng.random(len(z))
        for rank, beta, draw in zip(
            ranks, hazards.beta, Integrals(hazards).each_draw(), strict=True
        ):
            luck = np.resize(rank, len(z)) + turn
            resistance = -np.log(np.floor(luck) + 1 - luck)
            rows = (np.exp(beta @ x + offset), z, start, stop, resistance)
            exposure = planned._replace(
                spans=planned.spans.copy(), unexposed=planned.unexposed.copy()
            )
            found = FollowUp(np.empty(len(z)), np.empty(len(z), dtype=bool), exposure)
            _follow(draw, rows, found.time, found.event, *exposure[:2])
            yield found

    def completed(self, factor: float, others: float) -> Iterator[Design]:
        """The data with every dropout followed up, once for each draw.

        Events are imputed at observed event times, so they are as coarse as the recorded ones.
        """
        design, own, (times, left, _) = self.design, self.own, self._clock
        for time, ended, _ in self.followed(factor, others):
            stop, event = design.stop.copy(), design.event.copy()
            stop[own], event[own] = self.end, ended
            # A search for sorted values stays in the processor's cache.
            rows = np.flatnonzero(ended)[np.argsort(time[ended])]
            stop[own][rows] = times[np.maximum(times.searchsorted(time[rows]), left[rows] + 1)]
            yield replace(design, stop=stop, event=event)


class FollowUp(NamedTuple):
    """When each dropout's imputed follow-up ends, whether in the event, and its time at risk."""

    time: np.ndarray
    event: np.ndarray
    exposure: Exposure


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _follow(
    draw: Draw,
    rows: tuple[np.ndarray, ...],
    time: np.ndarray,
    event: np.ndarray,
    spans: np.ndarray,
    unexposed: np.ndarray,
) -> None:
    """Fill in each row's `time` and `event`, and cut its planned exposure short there."""
    risk, z, start, stop, resistance = rows
    for i in range(len(risk)):
        opens, closes = (start[i], np.int64(spans[i, 1])), (stop[i], np.int64(spans[i, 2]))
        time[i], k, left = endure(draw, spans[i, 0], risk[i], z[i], opens, closes, resistance[i])
        event[i], spans[i, 2], unexposed[i, 1] = left < 0, k, draw.cuts[k + 1] - time[i]


class Estimates(NamedTuple):
    """The estimates and variances from each completed data set (rows) of each coefficient."""

    centre: np.ndarray
    variance: np.ndarray

    @property
    def total_variance(self) -> np.ndarray:
        """Rubin's rule: the mean variance within imputations, plus that between them."""
        return self.variance.mean(axis=0) + self.centre.var(axis=0, ddof=1)


class Analyses(NamedTuple):
    """The Cox fits of the completed data sets, alone and combined with the priors."""

    cox: Estimates
    posterior: Estimates
    events: float


def analyse(
    imputer: Imputer, factors: tuple[float, float], ties: str, prior: tuple[np.ndarray, np.ndarray]
) -> Analyses:
    """Normal approximations for each completed data set, under a `prior` mean and precision.

    With many events, the estimates are forecast from the scores of the imputed follow-up. Cox
    fits then go on only until they have measured the forecasts' common error.
    """
    (mean, precision), count = prior, len(imputer.hazards)
    latest = imputer.design.encoding.time_functions(imputer.end.max(keepdims=True))[0]
    reach = np.ptp(imputer.design.x, axis=0) * np.maximum(np.abs(latest), 1)
    beta, information, events = np.zeros((count, len(mean))), [], []
    start, forecast = np.zeros(len(mean)), None
    enough = max(MANY_EVENTS, _EVENTS_PER_CELL * imputer.hazards.baseline[0].size)
    for place, design in enumerate(imputer.completed(*factors)):
        beta[place], curvature, finite = _cox(design, ties, start, reach)
        start, done = beta[place] * finite, place + 1
        information.append(curvature)
        events.append(design.weights @ design.event)
        if place == 0 and finite.all() and imputer.design.n_events > enough:
            scores, imputed = _scores(imputer, factors, design, ties, start)
            forecast = scores @ inverse(curvature)
        if forecast is not None and finite.all() and done < count:
            errors = beta[:done] - forecast[:done]
            beta[done:] = forecast[done:] + errors.mean(axis=0)
            allowed = done * _FORECAST_ERROR**2 * np.diag(inverse(curvature))
            if done >= _FEWEST_FITS and (errors.var(axis=0, ddof=1) < allowed).all():
                events = list(events[0] + imputed - imputed[0])
                break
            start = beta[done].copy()

    def combined(curvature: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        covariance = inverse(curvature + precision)
        centres = (estimates @ curvature + precision @ mean) @ covariance
        variances = np.diag(inverse(curvature)), np.diag(covariance)
        return np.array(np.broadcast_arrays(estimates, variances[0], centres, variances[1]))

    own = map(combined, information, beta[:, None])
    parts = np.concatenate([*own, combined(np.mean(information, axis=0), beta[done:])], axis=1)
    return Analyses(Estimates(*parts[:2]), Estimates(*parts[2:]), float(np.mean(events)))


def _cox(
    design: Design, ties: str, start: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The estimate, its information, and which coefficients have a finite maximum."""
    likelihood = partial(evaluate, RiskData(design), ties)
    at = likelihood(start)
    # On large data one Newton step leads from one imputation's estimate to the next.
    beta = start + inverse(at.information) @ at.score
    if (np.abs(beta - start) * reach < _SHORT_STEP).all():
        return beta, at.information, np.ones(len(beta), dtype=bool)
    maximum = maximise(likelihood, start, reach, at)
    return maximum.parameters, maximum.at.information, maximum.unbounded == 0


def _scores(
    imputer: Imputer, factors: tuple[float, float], design: Design, ties: str, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What each imputation's follow-up adds to the score at `beta`, and to the events.

    The baseline and the risk sets' means are held at those of one completed `design`, on the
    fit's grid. The score is then a sum over the dropouts alone, with nothing to sort.
    """
    data = Likelihood.of(design, imputer.hazards.likelihood.grid, ties)
    slopes, own = data.to_slopes @ beta, imputer.own
    totals = RiskTotals(data, slopes)
    hazard, (mean_x, mean_z) = data.events / totals.divisor, totals.means()
    x, z = np.ascontiguousarray(data.x[:, own]), data.z[own]
    risk, period = np.exp(beta @ x + data.offset[own]), data.grid.period
    scores, events = [], []
    for _, event, exposure in imputer.followed(*factors):
        cumulative, at_risk, z_expected = integrate(risk, hazard, totals.effects, z, *exposure)
        stratum, _, last = exposure.spans.T
        excess = np.bincount(stratum * len(period) + last, event, hazard.size).reshape(hazard.shape)
        excess -= hazard * at_risk
        of_x = x @ (event - risk * cumulative) - np.tensordot(excess, mean_x)
        of_z = sum_by(period, -np.einsum("sk,skj->kj", excess, mean_z), len(z_expected))
        if z.size:
            of_z += sum_by(period[last], z * event[:, None], len(z_expected)) - z_expected
        scores.append(np.append(of_x, of_z) @ data.to_slopes)
        events.append(np.count_nonzero(event))
    return np.array(scores), np.array(events)


class Samples(NamedTuple):
    """The full fits of the completed data sets: their outcomes, Cox estimates and draws."""

    outcomes: list[Outcome]
    cox: Estimates
    beta: np.ndarray
    events: float


def sample(imputer: Imputer, factors: tuple[float, float], refit: Refit) -> Samples:
    """Draws from each completed data set's posterior, about four fits' worth in all."""
    outcomes, cox, draws, events = [], [], [], []
    for place, design in enumerate(imputer.completed(*factors)):
        settings = replace(refit.settings, seed=refit.settings.seed + place)
        fit = replace(refit, design=design, settings=settings).fit()
        outcomes.append(Outcome.of(fit, "refit", refit.level))
        cox.append([fit.cox.maximum.estimate, np.diag(fit.cox.model_variance)])
        draws.append(pooled(fit.idata, "beta")[:: max(len(imputer.hazards) // 4, 1)])
        events.append(design.weights @ design.event)
    estimates = Estimates(*np.moveaxis(np.array(cox), 1, 0))
    return Samples(outcomes, estimates, np.array(draws), float(np.mean(events)))
