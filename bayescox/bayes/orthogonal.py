"""The combinations of coefficients that can sensibly have independent default priors.

Independent priors on `age` and `age^2` would shrink both hard, and differently for each origin
of age. So each column is made orthogonal to its lower-order terms first.
"""

import ast
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.newton import inverse
from bayescox.classical.risk_sets import RiskSets
from bayescox.classical.sums import gram, sum_by
from bayescox.data.design import Design
from bayescox.data.encoding import EncodedTerm

_CAP = 1.5


class Orthogonal(NamedTuple):
    """A matrix from the coefficients to those of the orthogonal columns, and each one's unit.

    That is a contrast between its few values, or else about an SD.
    """

    combination: np.ndarray
    unit: np.ndarray
    is_contrast: np.ndarray


def orthogonalise(cox: CoxFit) -> Orthogonal:
    design = cox.design
    loading, unit, is_contrast = _regress_on_lower_terms(design, cox.risk_data.sets)
    combination, unit = _over_time(design, loading, unit)
    # An outlier or a long tail can inflate an SD without informing the fit, and the prior would
    # then be anything but weak. So the unit is capped by the spread that the Cox fit sees.
    undo = np.linalg.inv(combination)
    information = np.einsum("ji,jk,ki->i", undo, cox.maximum.at.information, undo, optimize=True)
    cap = _CAP * np.sqrt(np.abs(information) / design.weights[design.event].sum())
    capped = ~is_contrast & (cox.maximum.unbounded == 0)
    return Orthogonal(combination, np.where(capped, np.minimum(unit, cap), unit), is_contrast)


def _over_time(
    design: Design, loading: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same for every coefficient, given those for the first of each `tv()` column."""
    identity = np.eye(len(unit))
    if not design.encoding.varies.any():
        return identity + loading, unit

    counts = design.weights[design.event] / design.weights[design.event].sum()
    functions = design.encoding.time_functions(design.stop[design.event])
    typical = counts @ functions
    lead = np.concatenate(
        [np.repeat(term.leads, len(term.term.form.suffixes)) for term in design.encoding.terms]
    )
    # Row j of `average` gives the effect of column j at a typical event time.
    average = (np.arange(len(lead))[:, None] == lead) * typical
    combination, unit = identity + loading[lead] @ average, unit[lead]
    for term in design.encoding.terms:
        if term.term.form.kind in ("log", "linear"):
            level = np.array(term.leads)
            combination[level, level + 1] = typical[level + 1]
            combination[level + 1] = identity[level + 1]
            unit[level + 1] *= np.sqrt(counts @ (functions - typical)[:, level + 1] ** 2)
    return combination, unit


def _regress_on_lower_terms(design: Design, sets: RiskSets) -> tuple[np.ndarray, ...]:
    """How much of each orthogonal column (rows) the later columns hold, their units, and which
    of those are contrasts.

    Rows count by the events that they were at risk for, which neither the time unit nor the
    splitting of rows can change.
    """
    p = len(design.names)
    loading, unit, is_contrast = np.eye(p), np.ones(p), np.zeros(p, dtype=bool)
    weights = sets.per_row(sets.weights * sets.accumulate(sets.weighted_deaths), design.n)
    weights /= weights.sum()
    if design.formula.strata:
        shares = np.maximum(np.bincount(design.stratum, weights), 1e-300)[:, None]
        means = sum_by(design.stratum, design.x * weights[:, None], len(shares)) / shares
        x = design.x - means[design.stratum]
    else:
        x = design.x - weights @ design.x
    covariance = gram(x, weights)

    terms = sorted(design.encoding.terms, key=_complexity)
    for place, term in enumerate(terms):
        below = [other for other in terms[:place] if other.term.columns <= term.term.columns]
        lower = [j for other in below for j in other.leads]
        for j in term.leads:
            residual, variance = design.x[:, j], covariance[j, j]
            if lower:
                slopes = inverse(covariance[np.ix_(lower, lower)]) @ covariance[lower, j]
                loading[:, j] += loading[:, lower] @ slopes
                residual = x[:, j] - x[:, lower] @ slopes
                variance = weights @ residual**2
            few = _has_few_values(design.x[:, j], 2 ** len(term.term.variables))
            is_contrast[j : j + len(term.term.form.suffixes)] = few
            unit[j] = np.ptp(residual) if few else np.sqrt(variance)
            if term.term.variables[0].function == "poly":
                lower = [*lower, j]
    return loading - np.eye(p), unit, is_contrast


def _complexity(term: EncodedTerm) -> tuple[int, int, list[str]]:
    variables = term.term.variables
    size = sum(1 for variable in variables for _ in ast.walk(variable.tree))
    return len(variables), size, sorted(variable.key for variable in variables)


def _has_few_values(column: np.ndarray, most: int) -> bool:
    return all(len(pd.unique(part)) <= most for part in (column[:100], column))
