"""A model with some of its terms left out, fitted without reading or sorting the rows again."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayescox.classical.cox import fit_cox
from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.newton import Maximum, inverse, maximise
from bayescox.classical.parametric import fit_parametric
from bayescox.classical.parametric_fit import ParametricFit
from bayescox.classical.restricted import restricted_logliks
from bayescox.classical.searches import Slopes
from bayescox.classical.ties import evaluate, shares_passes, slopes
from bayescox.data.design import Design
from bayescox.data.formula import Term

type Fit = CoxFit | ParametricFit
type Model = frozenset[Term]


def design_of(design: Design, terms: Collection[Term]) -> Design:
    """The design of some of the terms, in the formula's order and on the same rows."""
    formula = design.formula
    return design.with_formula(formula.with_terms(t for t in formula.terms if t in terms))


def columns_of(design: Design, terms: Collection[Term]) -> np.ndarray:
    """Which of the coefficients belong to the terms."""
    chosen = np.zeros(len(design.names), dtype=bool)
    for encoded in design.encoding.terms:
        chosen[encoded.coefficients] = encoded.term in terms
    return chosen


def quick_logliks(fit: Fit, models: Sequence[Model]) -> dict[Model, tuple[int, float]]:
    """The number of parameters and highest log likelihood of those models that need no refit."""
    design, size = fit.design, len(fit.maximum.parameters)
    likelihood: Slopes
    if isinstance(fit, ParametricFit):
        likelihood, first = fit.likelihood.slopes, 1
    elif not shares_passes(fit.risk_data, fit.ties):
        return {}
    else:
        likelihood, first = partial(slopes, fit.risk_data, fit.ties), 0
    models = [m for m in models if len(m) < len(design.formula.terms) and _keep_their_columns(m)]
    free = np.ones((len(models), size), dtype=bool)
    for row, model in zip(free, models, strict=True):
        row[first : first + len(design.names)] = columns_of(design, model)
    found = zip(models, free, restricted_logliks(likelihood, fit.maximum, free), strict=True)
    return {m: (int(row.sum()), float(loglik)) for m, row, loglik in found if np.isfinite(loglik)}


def maximum_of(fit: Fit, terms: Collection[Term]) -> Maximum:
    """The maximum of the likelihood with only these of the fit's terms."""
    design, best = fit.design, fit.maximum
    if isinstance(fit, ParametricFit):
        return fit_parametric(design_of(design, terms), fit.distribution).maximum
    if best.unbounded.any() or design.encoding.varies.any() or not _keep_their_columns(terms):
        return fit_cox(design_of(design, terms), fit.ties, robust=False).maximum
    kept = columns_of(design, terms)
    if kept.all():
        return best
    whole = fit.risk_data.whole
    blocks = [replace(whole, x=whole.x.compress(kept, axis=1))]
    likelihood = partial(evaluate, blocks, fit.ties)
    # Start where the full model's quadratic approximation peaks once the others are held at 0.
    information = best.at.information[kept]
    start = inverse(information[:, kept]) @ information @ best.parameters
    with np.errstate(all="ignore"):
        at = likelihood(start)
    spread = fit.spread[kept]
    if at.is_finite and at.loglik >= fit.loglik_null:
        return maximise(likelihood, start, spread, at)
    return maximise(likelihood, np.zeros(len(start)), spread)


def _keep_their_columns(terms: Collection[Term]) -> bool:
    """Whether every interaction has its parts. If not, its factors may need more columns."""
    present = {frozenset(term.variables) for term in terms}
    parts = {whole - {variable} for whole in present for variable in whole}
    return all(part in present or not part for part in parts)
