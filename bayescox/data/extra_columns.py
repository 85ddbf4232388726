"""Columns and conditions that an option names, read from the user's table after a fit."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescox.data.columns import column_names, name_rows, select_columns, with_merged_labels
from bayescox.data.design import Design
from bayescox.data.evaluation import Scope
from bayescox.data.syntax import Expression, parse_expression, tokenize
from bayescox.errors import DataError, FormulaError, OptionError, listing


def read_expression(option: str, text: object, example: str) -> Expression:
    """Text in the language of formulas, which is walked and never executed."""
    if not (isinstance(text, str) and text.strip()):
        raise OptionError(f"{option} must be text, such as {example!r}, not {text!r}.")
    return parse_expression(text, tokenize(text))


def columns_of(design: Design, data: Any, names: Sequence[str]) -> pd.DataFrame:
    """Columns of the user's table, or without it of the fit's own, for all of its rows."""
    if data is None and (absent := [name for name in names if name not in design.frame]):
        raise DataError(
            f"The fit keeps only the columns that it used, and not {listing(absent)}. "
            "Pass the table that it was fitted to as data=."
        )
    return select_columns(design.frame if data is None else data, names)


def fitted_columns(design: Design, data: Any, names: Sequence[str]) -> pd.DataFrame:
    """The same columns for the fitted rows, once the table is seen to be the fitted one."""
    if data is None:
        return columns_of(design, data, names)
    present, total = column_names(data), design.n + design.dropped.rows
    fix = "Pass the table that was fitted, with its rows in the same order."
    if len(data) not in (total, design.n):
        raise DataError(f"data has {len(data):,} rows, and the fit was given {total:,}. {fix}")
    rows = design.source_rows if len(data) == total else slice(None)
    # Labels are left out, since the fit may have merged their spellings.
    kinds = design.frame.dtypes.items()
    shared = [name for name, dtype in kinds if dtype.kind in "biufmM" and name in present]
    for name, column in select_columns(data, shared).items():
        if (differs := column.iloc[rows].to_numpy() != design.frame[name].to_numpy()).any():
            where = name_rows(design.frame.index, differs)
            raise DataError(f"{name!r} in data is not what was fitted, in {where}. {fix}")
    return select_columns(data, names).iloc[rows] if names else design.frame[[]]


def evaluate(
    expression: Expression, data: Any, read: Callable[[Scope, Expression], Any] = Scope.numbers
) -> pd.Series:
    """A value for each row, by position; missing where a column that the expression reads is."""
    frame = select_columns(data, list(expression.columns))
    known = np.flatnonzero(frame.notna().all(axis=1))
    values = read(Scope(with_merged_labels(frame.iloc[known])), expression)
    if values.ndim != 1:
        raise FormulaError(f"{expression.text!r} must give one value for each row.")
    return pd.Series(values, known).reindex(range(len(frame)))


def satisfy(condition: Expression, frame: pd.DataFrame) -> np.ndarray:
    """Which rows meet a condition. As in R's `subset`, a row with a missing value does not."""
    values = evaluate(condition, frame).to_numpy()
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise FormulaError(
            f"{condition.text!r} must be true or false for each row. Write a comparison, such as "
            '"age < 70".'
        )
    return values == 1
