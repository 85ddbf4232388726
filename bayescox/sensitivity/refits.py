"""Fitting the model again with other choices. A `Refit` pickles, so any worker can run it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescox.bayes.approximation import approximate
from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.fitting import fit_problem
from bayescox.bayes.grid import Intervals
from bayescox.bayes.priors import Prior
from bayescox.bayes.problem import Problem
from bayescox.bayes.resolved_priors import Priors, match_priors, priors_that_apply
from bayescox.bayes.sampling import Settings
from bayescox.data.design import Design, build_design
from bayescox.data.formula import Formula
from bayescox.errors import listing
from bayescox.sensitivity.meanings import terms_lost, with_other_meanings
from bayescox.sensitivity.outcomes import Outcome, cox_ratios, normal_posterior
from bayescox.sensitivity.rows import without


class Model(NamedTuple):
    """Another formula, and the rows to fit it to."""

    formula: Formula
    frame: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Refit:
    """A fit to make: that of `design`, less any rows `left_out`, or that of another `model`.

    `inherited` are the base fit's priors, kept where the model still has their coefficient.
    `priors` are the scenario's own, which outrank them. `unchanged` is the base fit's problem, if
    only the priors differ from it.
    """

    design: Design
    inherited: dict[str, Prior]
    intervals: Intervals
    ties: str
    settings: Settings
    level: float
    priors: Priors = None
    left_out: np.ndarray | None = None
    model: Model | None = None
    unchanged: Problem | None = None

    def __call__(self) -> Outcome:
        fit = self.fit()
        outcome, before, after = Outcome.of(fit, "refit", self.level), self.design, fit.design
        if self.left_out is not None:
            outcome = outcome.noting(terms_lost(before.formula, after.formula))
        moved = with_other_meanings(before, after, self.left_out)
        return outcome.only(~outcome.names.isin(moved)).noting(
            f"Not shown, having another reference level or value: {listing(moved)}." * bool(moved)
        )

    def approximated(self) -> Outcome:
        """The outcome from the posterior's mode and its curvature there, with no sampling."""
        problem = self._problem()
        cox, found = problem.cox, approximate(problem)
        sd = np.sqrt(np.diag(found.slope_covariance)[: len(found.mode)])
        estimates = normal_posterior(found.mode, sd, self.level), cox_ratios(cox, self.level)
        return Outcome(cox.design.names, *estimates, "normal", cox.n, cox.n_events, healthy=True)

    def fit(self) -> BayesFit:
        return fit_problem(self._problem(), self.settings, progress=False)

    def _problem(self) -> Problem:
        design = self.design if self.left_out is None else without(self.design, self.left_out)
        if self.model is not None:
            design = build_design(*self.model, weights=design.weights_column, id=design.id_column)
        priors = priors_that_apply(design, self.inherited)
        if self.priors is not None:
            # By coefficient, since a prior for a whole term would yield to an inherited one.
            priors |= match_priors(design, self.priors)
        if self.unchanged is None:
            return Problem.of(design, priors, self.intervals, self.ties)
        return self.unchanged.with_priors(priors)
