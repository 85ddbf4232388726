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
from bayescox.data.encoding import Encoding
from bayescox.data.formula import Formula, variable_name
from bayescox.data.syntax import Expression
from bayescox.errors import listing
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
            outcome = outcome.noting(_terms_lost(before.formula, after.formula))
        moved = _with_other_references(before.encoding, after.encoding)
        return outcome.only(~outcome.names.isin(moved)).noting(
            f"Not shown, having another reference level: {listing(moved)}." * bool(moved)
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


def _terms_lost(before: Formula, after: Formula) -> str:
    gone = [term.name for term in before.terms if term not in after.terms]
    if new := [term.name for term in after.terms if term not in before.terms]:
        return f"In these rows {listing(gone)} come down to {listing(new)}."
    return f"Left out, being constant in these rows: {listing(gone)}." * bool(gone)


def _with_other_references(before: Encoding, after: Encoding) -> list[str]:
    """The coefficients whose meaning changes, because a factor has another first level."""
    was = {variable_name(variable): label for variable, label in _first_levels(before).items()}
    recoded = {
        v for v, new in _first_levels(after).items() if was.get(variable_name(v), new) != new
    }
    # A main effect is for the reference level of whatever it interacts with.
    touched = [set(t.term.variables) for t in after.terms if recoded & set(t.term.variables)]
    moved = (t for t in after.terms if any(set(t.term.variables) <= whole for whole in touched))
    return [name for term in moved for name in term.names]


def _first_levels(encoding: Encoding) -> dict[Expression, str]:
    return {
        v: coding.labels[0] for v, coding in encoding.codings.items() if coding.levels is not None
    }
