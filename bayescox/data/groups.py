"""Rows grouped by the values of several variables, as strata and survival curves need."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayescox.data.columns import Text, Values, as_categories, as_numbers, find_levels, name_rows
from bayescox.data.evaluation import Scope
from bayescox.data.formula import variable_name
from bayescox.data.syntax import Expression
from bayescox.errors import DataError, listing

MAX_LEVELS = 500
ALL = pd.Index(["all"])
_SAMPLE = 5_000
_MAX_NUMERIC_LABELS = 10
_NUMBER = r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?"
# Among many labels, >90 or 7.5 mg or 2020-01-31 is also a measurement; the range 50-59 is not.
_MEASUREMENT = rf"[<>=≤≥~$£€ ]*{_NUMBER}\D{{0,8}}|\d+[-/]\d+[-/]\d+.*"


def read_variable(variable: Expression, scope: Scope) -> Values:
    """A variable's numbers, or its categories once they are seen to be a believable factor."""
    name = variable_name(variable)
    if variable.function is not None and variable.columns == (name,):
        _screen_levels(name, scope.frame[name])
    values = scope.values(variable)
    if isinstance(values, np.ndarray) and values.dtype != bool:
        return values
    if isinstance(values, Text):
        _check_not_numbers(variable, values, scope)
    with scope.explaining(variable):
        factor = as_categories(values)
    _check_levels(name, len(factor.categories), len(factor))
    return factor


def group_rows(
    variables: Sequence[Expression], scope: Scope, *, limited: bool = True
) -> pd.Categorical:
    """The combinations that occur, labelled like "sex=1, ph.ecog=0", or the one group "all".

    Groups that a result will list are `limited` and checked as a factor is; strata are not.
    """
    rows = len(scope.frame)
    codes, labels = np.zeros(rows, dtype=np.int8), ALL
    for place, variable in enumerate(variables):
        name, values = variable_name(variable), scope.integers(variable)
        if values is None:
            values = read_variable(variable, scope) if limited else scope.values(variable)
        if limited and isinstance(values, np.ndarray) and values.ndim == 1:
            _screen_levels(name, values)
        with scope.explaining(variable):
            factor = as_categories(values)
        levels = f"{name}=" + factor.categories
        if place == 0:
            codes, labels = factor.codes, levels
        else:
            cells = codes.astype(np.int64) * len(levels) + factor.codes
            codes, found = pd.factorize(cells, sort=True)
            labels = labels[found // len(levels)] + ", " + levels[found % len(levels)]
        if limited:
            _check_levels(":".join(map(variable_name, variables[: place + 1])), len(labels), rows)
    return pd.Categorical.from_codes(codes, labels, validate=False)


def thirds(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes for up to three groups, as equal as ties allow, and the upper ends of all but one."""
    distinct, place = np.unique(values, return_inverse=True)
    edges = distinct[:-1]
    if len(distinct) > 3:
        share = np.cumsum(np.bincount(place, weights))[:-1] / weights.sum()
        edges = np.unique([edges[np.abs(share - third).argmin()] for third in (1 / 3, 2 / 3)])
    return np.searchsorted(edges, values), edges


def stratify(variables: Sequence[Expression], scope: Scope) -> tuple[np.ndarray, pd.Index]:
    """Each row's stratum, and the strata's labels."""
    rows = len(scope.frame)
    if not variables:
        return np.zeros(rows, dtype=np.int64), ALL
    # Before a label is made for each of a million patient numbers.
    columns = (scope.frame[part.column] for part in variables if part.column)
    alone = any(column.iloc[:_SAMPLE].is_unique and column.is_unique for column in columns)
    groups = None if alone and rows > 1 else group_rows(variables, scope, limited=False)
    if groups is None or len(groups.categories) == rows > 1:
        raise DataError(
            f"Every row is its own stratum of {listing([part.label for part in variables])}, "
            "so there is nothing to compare it with. For subjects, use id= or cluster()."
        )
    return groups.codes.astype(np.int64), groups.categories


def _check_levels(name: str, levels: int, rows: int) -> None:
    """Refuse a factor or a grouping with so many levels that it cannot have been meant."""
    if levels > min(MAX_LEVELS, max(20, rows // 2)):
        raise DataError(
            f"{name!r} has {levels:,} levels in {rows:,} rows; the limit is {MAX_LEVELS}, with at "
            "least two rows a level. If it identifies subjects, remove it or use id= or "
            "cluster(). If it is a measurement, use it as a number or group it with cut()."
        )


def _screen_levels(name: str, values: np.ndarray | pd.Series) -> None:
    """`_check_levels` on a long column, before a label is made for each of its values."""
    if len(values) > _SAMPLE:
        sample = values.take(np.arange(0, len(values), len(values) // _SAMPLE))
        if len(pd.unique(sample)) > 2 * MAX_LEVELS:
            _check_levels(name, len(pd.unique(values)), len(values))


def _check_not_numbers(variable: Expression, values: Text, scope: Scope) -> None:
    """Refuse to make categories from text that is probably a column of numbers."""
    many = len(values.categories) > _MAX_NUMERIC_LABELS
    numeric = values.categories.str.fullmatch(_MEASUREMENT if many else _NUMBER)
    # Most of the rows may be "n/a", so among many labels the share of labels counts too.
    if not numeric.any() or max(numeric[values.codes].mean(), many * numeric.mean()) < 0.5:
        return
    as_factor = f"write factor({variable.text}) if these are categories"
    with scope.explaining(variable):
        as_numbers(values, fix=f"Correct those cells, or {as_factor}.")
    if many:
        raise DataError(
            f"{variable.label!r} holds numbers stored as text. Write as.numeric({variable.text}), "
            f"or {as_factor}."
        )


def match_levels(
    values: pd.Categorical, levels: pd.Index, what: str, index: pd.Index
) -> np.ndarray:
    """Each row's position among the `levels` that a model was fitted to."""
    codes = find_levels(levels, values)
    if (unseen := codes < 0).any():
        raise DataError(
            f"{what} is {listing(values[unseen].unique())} in {name_rows(index, unseen)} of the "
            f"new data, but the model knows only {listing(levels)}."
        )
    return codes
