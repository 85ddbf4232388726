"""The groups of rows in which a predictive check compares the model with the data."""

from typing import Any

import numpy as np
import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.grid import span_labels
from bayescox.checks.residual_curves import risk_scores
from bayescox.data.columns import as_categories, column_names
from bayescox.data.design import Design
from bayescox.data.evaluation import Scope
from bayescox.data.extra_columns import fitted_columns
from bayescox.data.formula import variable_name
from bayescox.data.groups import group_rows, thirds
from bayescox.data.syntax import Expression, parse_expression, tokenize
from bayescox.errors import DataError, OptionError, listing

MAX_GROUPS = 30
_MAX_NUMERIC_LEVELS = 10
_RISK_LABELS = {1: ["all"], 2: ["low risk", "high risk"], 3: ["low risk", "mid risk", "high risk"]}


def choose_groups(fit: BayesFit, by: Any, data: Any) -> pd.Categorical:
    """Each row's group: by the values of `by`, or else by thirds of its fitted risk."""
    design = fit.design
    if by is None:
        return _by_risk(fit)
    names = [by] if isinstance(by, str) else by
    listed = isinstance(names, list | tuple) and len(names) > 0
    if not (listed and all(isinstance(name, str) and name.strip() for name in names)):
        raise OptionError('by must name a column, or several, such as "sex" or ["sex", "age"].')
    known = column_names(design.frame if data is None else data)
    variables = [
        Expression.of_column(name) if name in known else parse_expression(name, tokenize(name))
        for name in names
    ]
    frame = _columns(design, list(dict.fromkeys(c for v in variables for c in v.columns)), data)
    levels = {variable_name(v): _levels(v, frame, design.weights) for v in variables}
    groups = group_rows([Expression.of_column(n) for n in levels], Scope(pd.DataFrame(levels)))
    if len(groups.categories) > MAX_GROUPS:
        raise OptionError(
            f"by={by!r} makes {len(groups.categories):,} groups, and the limit is {MAX_GROUPS}. "
            "Merge levels, or check one column at a time."
        )
    return groups


def _columns(design: Design, names: list[str], data: Any) -> pd.DataFrame:
    """These columns, for the fitted rows."""
    formula = design.formula
    outcome = {*formula.stop.columns, *formula.event.columns} - set(formula.predictor_columns)
    outcome -= set(formula.start.columns if formula.start else ())
    if used := [name for name in names if name in outcome]:
        raise OptionError(
            f"by uses {listing(used)}, which is part of the outcome, so no model could fit those "
            "groups. Group by something that is known in advance."
        )
    return fitted_columns(design, data, names)


def _levels(variable: Expression, frame: pd.DataFrame, weights: np.ndarray) -> pd.Categorical:
    """A variable as categories. A measurement is cut in thirds, and "missing" is a level."""
    complete = frame[list(variable.columns)].notna().all(axis=1).to_numpy()
    if not complete.any():
        raise DataError(f"{variable.label!r} is missing in every fitted row.")
    scope = Scope(frame[complete])
    values = scope.values(variable)
    measured = isinstance(values, np.ndarray) and values.dtype == float and values.ndim == 1
    if measured and len(np.unique(values)) > _MAX_NUMERIC_LEVELS:
        found, edges = thirds(values, weights[complete])
        labels = span_labels(np.array([-np.inf, *edges, np.inf]))
    else:
        with scope.explaining(variable):
            factor = as_categories(values)
        found, labels = factor.codes, list(factor.categories)
    labels = list(dict.fromkeys([*labels, "missing"]))
    codes = np.full(len(frame), labels.index("missing"))
    codes[complete] = found
    return pd.Categorical.from_codes(codes, labels).remove_unused_categories()


def _by_risk(fit: BayesFit) -> pd.Categorical:
    design = fit.design
    codes, edges = thirds(risk_scores(fit), design.weights)
    if len(edges) == 0 and len(design.strata) <= MAX_GROUPS:
        return pd.Categorical.from_codes(design.stratum, design.strata)
    return pd.Categorical.from_codes(codes, _RISK_LABELS[len(edges) + 1])
