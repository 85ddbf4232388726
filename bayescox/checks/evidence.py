"""The evidence that each term's hazard ratio changes over time, calibrated on its absence.

Period by period the partial likelihood is close to Gaussian in the log hazard ratios. That gives
the Bayes factor of the model's random walk against a constant in closed form, and its
distribution when hazards are proportional. No sampling of the posterior is needed.
"""

from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescox.bayes.exposure import continued_rows
from bayescox.bayes.problem import Problem
from bayescox.classical import ties
from bayescox.classical.newton import ROUGHLY, Evaluation, inverse, maximise
from bayescox.classical.partial_likelihood import expected_by_row
from bayescox.data.design import Design
from bayescox.data.encoding import EncodedTerm

FALSE_ALARMS = 0.05
_NULL_DRAWS = 4_000
_SCALES = np.geomspace(1e-3, 20, 36)
# Wide enough for another term's walk to absorb any change, yet proper where events are few.
_FREE_SCALE = 30.0
# With about as many columns as subjects, the correction for overfitting would have no limit.
_LEAST_KEPT = 0.25


class Evidence(NamedTuple):
    """`p` is how often a constant effect gives so large a Bayes factor."""

    log_bayes_factor: float
    p: float
    scale: float

    @property
    def prob_varying(self) -> float:
        """The posterior probability of the walk, from even prior odds."""
        return float(special.expit(self.log_bayes_factor))

    @property
    def flagged(self) -> bool:
        return self.p < FALSE_ALARMS


def weigh_evidence(problem: Problem) -> dict[str, Evidence]:
    """The evidence for each term of a problem in which every term is smooth.

    Each term is judged with every other one free to vary. Those that do vary are first given
    their fitted curves, so that the Gaussian is taken where it is accurate.
    """
    periods = _PeriodLikelihood(problem)
    terms = problem.design.encoding.terms
    constant = periods.fitted({})
    found = {term.term.name: periods.weigh(term, constant) for term in terms}
    scales = {name: evidence.scale for name, evidence in found.items() if evidence.flagged}
    if not scales:
        return found
    varying = periods.fitted(scales)
    for term in terms:
        others = {name: scale for name, scale in scales.items() if name != term.term.name}
        if others:
            at = varying if len(others) == len(scales) else periods.fitted(others, varying)
            found[term.term.name] = periods.weigh(term, at)
    return found


class _Gaussian(NamedTuple):
    """The likelihood near `parameters`, which have a row for each column: a constant, then steps.

    `score` and its `variance` are net of the constants. `spread` is the covariance of all the
    parameters when every term is free to vary. These three have the rows end to end.
    """

    parameters: np.ndarray
    score: np.ndarray
    variance: np.ndarray
    spread: np.ndarray


class _PeriodLikelihood:
    """The Cox partial likelihood with a coefficient, per SD or per contrast, in each period."""

    def __init__(self, problem: Problem) -> None:
        self._problem, cox, walk = problem, problem.cox, problem.tv_walk
        (whole,) = cox.risk_data
        period = problem.grid.period[problem.grid.interval_of(whole.sets.time)]
        scaled, periods = replace(whole, x=whole.x / problem.priors.unit), np.unique(period)
        self._episodes = [scaled.restrict(period == m) for m in periods]
        # Steps are in units of their prior SD, so the prior is spherical with SD the scale.
        steps = walk.path.T * walk.step_sd
        self._basis = np.column_stack([np.ones(len(steps)), steps])[periods]
        self._shares = problem.likelihood.varying.event_share[periods]
        width = self._basis.shape[1]
        self._places = np.arange(len(cox.design.names) * width).reshape(-1, width)
        runs = ties.moments([whole], cox.ties, problem.default_mode)
        self._kept = _variance_kept(cox.design, expected_by_row(runs, cox.n))

    def _by_period(self, parameters: np.ndarray) -> list[Evaluation]:
        periods = zip(self._episodes, self._basis @ parameters.T, strict=True)
        return [
            ties.evaluate([episodes], self._problem.cox.ties, beta) for episodes, beta in periods
        ]

    def _joint(self, information: np.ndarray) -> np.ndarray:
        """The information in the parameters, from that in each period's coefficients."""
        basis, size = self._basis, self._places.size
        joint = np.tensordot(information, basis[:, :, None] * basis[:, None], (0, 0))
        return joint.transpose(0, 2, 1, 3).reshape(size, size)

    def _precision(self, scales: np.ndarray) -> np.ndarray:
        """The prior precision when each column's steps have these scales."""
        priors, constants = self._problem.priors, self._places[:, 0]
        precision = np.diag(np.repeat(scales**-2, self._places.shape[1]))
        default = priors.default_precision / np.outer(priors.unit, priors.unit)
        precision[np.ix_(constants, constants)] = default
        return precision

    def fitted(self, scales: dict[str, float], start: _Gaussian | None = None) -> _Gaussian:
        """The Gaussian at the mode when the named terms walk, with these scales."""
        problem, shape = self._problem, self._places.shape
        of_columns = np.full(shape[0], np.inf)
        for term in problem.design.encoding.terms:
            of_columns[term.coefficients] = scales.get(term.term.name, np.inf)
        prior = self._precision(of_columns)
        free = np.flatnonzero(prior.diagonal())

        @lru_cache(maxsize=1)
        def evaluate(*values: float) -> tuple[np.ndarray, Evaluation, np.ndarray]:
            parameters = np.bincount(free, values, len(prior)).reshape(shape)
            parts = self._by_period(parameters)
            score = np.column_stack([part.score for part in parts]) @ self._basis
            by_period = np.array([part.information for part in parts])
            loglik = sum(part.loglik for part in parts)
            return parameters, Evaluation(loglik, score.ravel(), self._joint(by_period)), by_period

        def posterior(values: np.ndarray) -> Evaluation:
            at, among = evaluate(*values)[1], np.ix_(free, free)
            at = Evaluation(at.loglik, at.score[free], at.information[among])
            return at.with_prior(values, prior[among])

        first = np.zeros(shape)
        first[:, 0] = problem.default_mode * problem.priors.unit
        values = (first if start is None else start.parameters).ravel()[free]
        mode = maximise(posterior, values, np.ones(len(free)), tolerance=ROUGHLY)
        parameters, at, by_period = evaluate(*mode.parameters)
        loose = self._precision(np.full(shape[0], _FREE_SCALE))
        spread = np.linalg.inv(self._joint(self._steadied(by_period)) + loose)
        score, variance = _net_of(at, self._places[:, 0], prior)
        return _Gaussian(parameters, score, variance / self._kept, spread)

    def _steadied(self, information: np.ndarray) -> np.ndarray:
        """Each period's information, with its covariances drawn towards those of all periods.

        Adjusting for many terms by the covariances of a few events would add noise, and cost
        power.
        """
        periods, p, _ = information.shape
        common = self._shares[:, None, None] * information.sum(axis=0)
        # A period's own covariances get half the weight when it has this many events.
        enough = 2 * (p - 1) ** 2
        trust = 1 / (1 + enough * periods / self._problem.likelihood.events.sum())
        return trust * information + (1 - trust) * common

    def weigh(self, term: EncodedTerm, at: _Gaussian) -> Evidence:
        """Integrate out everything but this term's steps, then integrate over their scale."""
        own = self._places[term.coefficients, 1:].ravel()
        # The term's scores, less their regression on those of the other terms.
        adjusted = np.linalg.solve(at.spread[np.ix_(own, own)], at.spread[own])
        score = adjusted @ at.score
        curvature, rotation = np.linalg.eigh(adjusted @ at.variance @ adjusted.T)
        informed = curvature > 1e-9
        z = (score @ rotation)[informed] / np.sqrt(curvature[informed])

        log_weight = self._problem.priors.others["tv_scale"].logp(_SCALES) + np.log(_SCALES)
        log_weight -= np.logaddexp.reduce(log_weight)
        signal = curvature[informed, None] * _SCALES**2
        squares = np.vstack([z**2, _null_squares(len(z))])
        by_scale = (
            squares @ (signal / (1 + signal)) - np.log1p(signal).sum(axis=0)
        ) / 2 + log_weight
        peak = by_scale.max(axis=1)
        log_factor = peak + np.log(np.exp(by_scale - peak[:, None]).sum(axis=1))
        p = np.mean(log_factor >= log_factor[0] - 1e-12)
        return Evidence(log_factor[0], p, _SCALES[by_scale[0].argmax()])


def _net_of(at: Evaluation, fitted: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores less their regression on those at the places `fitted`, and their variance."""
    among, cross = np.ix_(fitted, fitted), at.information[:, fitted]
    slopes = cross @ inverse(at.information[among] + prior[among])
    slopes[fitted] = np.eye(len(fitted))
    left = at.information - slopes @ cross.T
    return at.score - slopes @ at.score[fitted], left - left[:, fitted] @ slopes.T


def _variance_kept(design: Design, expected: np.ndarray) -> float:
    """The share of a score's variance that the information shows, once adjusted for other columns.

    The adjustment is a regression over the subjects, weighted by their expected events w. As in
    least squares it shrinks the residual variance by (n - columns) / n, here with Kish's effective
    n = sum(w)^2 / sum(w^2), and the score's true variance does not shrink with it. The sum of w^2
    has the same expectation as twice the sum of w over those who have the event, which is steadier.
    """
    expected, rows = design.weights * expected, np.flatnonzero(design.event)
    if design.subject is not None:
        rows = np.flatnonzero(np.isin(design.subject, design.subject[rows]))
    of_cases = expected[rows].sum()
    while design.subject is None and design.start is not None and len(rows):
        rows = continued_rows(design, design.start, rows)[1]
        of_cases += expected[rows].sum()
    effective_size = expected.sum() ** 2 / (2 * of_cases)
    return max(1 - (len(design.names) - 1) / effective_size, _LEAST_KEPT)


@cache
def _null_squares(count: int) -> np.ndarray:
    """Squared standard normal scores: a fixed sample, stratified in each column."""
    quantiles = special.chdtri(1, (np.arange(_NULL_DRAWS) + 0.5) / _NULL_DRAWS)
    return np.random.default_rng(0).permuted(np.tile(quantiles, (count, 1)), axis=1).T
