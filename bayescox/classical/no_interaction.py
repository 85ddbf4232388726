"""The test that a stratified model's hazard ratios are the same in every stratum."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.episodes import Episodes
from bayescox.classical.inference import chi_square_table
from bayescox.classical.newton import Evaluation, Maximum, maximise
from bayescox.classical.restricted import restricted_logliks
from bayescox.classical.ties import evaluate, slopes
from bayescox.data.encoding import MAX_COEFFICIENTS

_ALIASED = 1e-9


def no_interaction_test(fit: CoxFit, level_of: np.ndarray) -> pd.DataFrame:
    """Likelihood-ratio tests against a term, or all (`GLOBAL`), having its own effect by level.

    `level_of` gives each stratum's level of the variable in question (Kleinbaum and Klein 2012,
    chapter 5). An effect that the risk sets of a level cannot estimate adds no degree of freedom.
    """
    design, p = fit.design, len(fit.design.names)
    if p == 0:
        return chi_square_table({}, "term")
    by_level = _ByLevel(fit, level_of)
    tested = {term.term.name: np.arange(p)[term.coefficients] for term in design.encoding.terms}
    tests = dict(zip([*tested, "GLOBAL"], by_level.tests(list(tested.values())), strict=True))
    return chi_square_table(tests, "term")


class _ByLevel:
    """The partial likelihood as a sum over levels, so that no product column is ever built."""

    def __init__(self, fit: CoxFit, level_of: np.ndarray) -> None:
        self._fit, self._level_of = fit, level_of
        self._levels = np.unique(level_of[fit.risk_data.sets.stratum])
        # Rows cut at every change in a function of time are too many to keep.
        varies = fit.design.encoding.varies.any()
        self._kept = {} if varies else {one: list(self._cut(one)) for one in self._levels}
        zero = np.zeros(len(fit.design.names))
        self._null = [self._evaluate(one, zero).information for one in self._levels]

    def _cut(self, level: int) -> Iterator[Episodes]:
        for block in self._fit.risk_data:
            if (times := self._level_of[block.sets.stratum] == level).any():
                yield block.restrict(times)

    def _evaluate(self, level: int, beta: np.ndarray) -> Evaluation:
        return evaluate(self._kept.get(level) or self._cut(level), self._fit.ties, beta)

    def tests(self, terms: list[np.ndarray]) -> list[tuple[float, int]]:
        """The statistic and degrees of freedom for freeing each term's coefficients, then all."""
        fit, p = self._fit, len(self._fit.design.names)
        freed = [self._estimable(columns) for columns in terms]
        every = self._estimable(np.arange(p))
        best = self._maximum(every)
        logliks = np.full(len(terms), best.at.loglik if len(terms) == 1 else np.nan)
        if len(terms) > 1 and self._kept and len(every) <= MAX_COEFFICIENTS:
            within = np.array([np.isin(own, every).all() for own in freed])
            marks = np.array([np.isin(every, own) for own in freed])[within]
            logliks[within] = restricted_logliks(partial(self._slopes, every), best, marks)
        for k in np.flatnonzero(np.isnan(logliks)):
            logliks[k] = self._maximum(freed[k]).at.loglik
        found = zip([*logliks, best.at.loglik], [*freed, every], strict=True)
        return [
            (max(2 * (top - fit.loglik), 0) * (len(own) > p), len(own) - p) for top, own in found
        ]

    def _maps(self, places: np.ndarray) -> np.ndarray:
        """Matrix l takes the parameters at these places to the coefficients of level l.

        The parameters are the common coefficients, and then each level's departures from them.
        """
        p = len(self._fit.design.names)
        owner, column = np.divmod(places, p)
        acts = (owner == 0) | (owner == 1 + np.arange(len(self._levels))[:, None])
        return np.eye(p)[:, column] * acts[:, None]

    def _sizes(self, places: np.ndarray) -> np.ndarray:
        return np.diag(self._fit.null.information).take(places, mode="wrap")

    def _estimable(self, columns: np.ndarray) -> np.ndarray:
        """The places of the common coefficients, and of the departures that these can have."""
        p = len(self._fit.design.names)
        places = np.append(np.arange(p), p * (1 + np.arange(len(self._levels))[:, None]) + columns)
        maps, size = self._maps(places), self._sizes(places)
        information = sum(m.T @ null @ m for m, null in zip(maps, self._null, strict=True))
        return places[_independent(information / np.sqrt(np.outer(size, size)), p)]

    def _maximum(self, places: np.ndarray) -> Maximum:
        fit, maps = self._fit, self._maps(places)

        def parts(values: np.ndarray) -> Iterable[Evaluation]:
            for level, matrix in zip(self._levels, maps, strict=True):
                yield self._evaluate(level, matrix @ values).through(matrix)

        start = np.zeros(len(places))
        start[: len(fit.design.names)] = fit.maximum.parameters * (not fit.maximum.unbounded.any())
        spread = np.sqrt(self._sizes(places) / fit.design.weights[fit.design.event].sum())
        return maximise(lambda values: Evaluation.total(parts(values)), start, spread)

    def _slopes(self, places: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loglik, score = np.zeros(len(points)), np.zeros(points.shape)
        for level, matrix in zip(self._levels, self._maps(places), strict=True):
            own, by_coefficient = slopes(self._kept[level], self._fit.ties, points @ matrix.T)
            loglik, score = loglik + own, score + by_coefficient @ matrix
        return loglik, score


def _independent(information: np.ndarray, known: int) -> list[int]:
    """The first `known` parameters, and the others that are not combinations of earlier ones."""
    left, kept = information.copy(), []
    for place in range(len(left)):
        if place < known or left[place, place] > _ALIASED:
            kept.append(place)
            left -= np.outer(left[place], left[place] / left[place, place])
    return kept
