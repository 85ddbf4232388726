"""A cohort with its covariates as a matrix: the one input of every regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayescox.data.cohort import Cohort, build_cohort
from bayescox.data.columns import name_rows, select_columns
from bayescox.data.encoding import Encoding, learn_encoding
from bayescox.data.evaluation import Scope
from bayescox.data.formula import Formula
from bayescox.data.groups import group_rows, match_levels
from bayescox.errors import DataError

MAX_OFFSET_RANGE = 200


class Profiles(NamedTuple):
    """New rows, encoded as the fitted rows were."""

    index: pd.Index
    x: np.ndarray
    offset: np.ndarray
    stratum: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Design(Cohort):
    """The log hazard ratio of row i at time t is `offset[i] + (x[i] * g(t)) @ coefficients`.

    `g` is `encoding.time_functions`, which is 1 for every coefficient outside a `tv()` term.
    """

    x: np.ndarray
    offset: np.ndarray
    encoding: Encoding

    @property
    def names(self) -> pd.Index:
        return self.encoding.names

    def with_formula(self, formula: Formula) -> "Design":
        """The design of another formula on exactly these rows."""
        design = build_design(formula, self.frame, weights=self.weights_column, id=self.id_column)
        return replace(design, dropped=self.dropped)

    def profiles(self, newdata: Any, *, stratified: bool = True) -> Profiles:
        """Encode new rows: a frame, or a dict of values or of lists of values.

        With `stratified=False` the strata's columns are not needed, and every stratum is 0.
        """
        formula = self.formula if stratified else replace(self.formula, strata=())
        scope = self.new_rows(newdata, formula.predictor_columns)
        stratum = self._strata_in(formula, scope)
        x, offset = self.encoding.encode(scope), _offset(formula, scope)
        return Profiles(scope.frame.index, x, offset, stratum)

    def strata_of(self, newdata: Any) -> np.ndarray:
        """The stratum of each new row, without encoding its covariates."""
        columns = sorted({name for part in self.formula.strata for name in part.columns})
        return self._strata_in(self.formula, self.new_rows(newdata, columns))

    def _strata_in(self, formula: Formula, scope: Scope) -> np.ndarray:
        if not formula.strata:
            return np.zeros(len(scope.frame), dtype=np.int64)
        groups = group_rows(formula.strata, scope, limited=False)
        return match_levels(groups, self.strata, "The stratum", scope.frame.index)

    def new_rows(self, newdata: Any, columns: Sequence[str]) -> Scope:
        """These columns of new rows, once none is seen to be missing."""
        frame = select_columns(as_frame(newdata), columns)
        if len(frame) == 0:
            raise DataError("The new data have no rows.")
        for name, missing in frame.isna().items():
            if missing.any():
                rows = name_rows(frame.index, missing.to_numpy())
                raise DataError(f"{name!r} is missing in {rows} of the new data.")
        return Scope(frame, self.encoding.learned, fitting=False)


def as_frame(newdata: Any) -> Any:
    """A frame from a frame, one of its rows, a dict of values or lists, or a list of dicts."""
    if isinstance(newdata, Mapping):
        newdata = dict(newdata)
    if isinstance(newdata, dict | pd.Series):
        if not any(pd.api.types.is_list_like(value) for _, value in newdata.items()):
            newdata = [newdata]
    elif not isinstance(newdata, list):
        return newdata
    try:
        return pd.DataFrame(newdata)
    except (ValueError, TypeError) as error:
        raise DataError(f"The new data do not make a table: {error}.") from None


def build_design(
    formula: str | Formula, data: Any, *, weights: str | None = None, id: str | None = None
) -> Design:
    """Validate `data` against `formula` and encode its covariates."""
    cohort = build_cohort(formula, data, weights=weights, id=id)
    _check_no_outcome_in_terms(cohort.formula)
    # Strata and offsets learn too, as in strata(cut(age, 3)), so they share the terms' scope.
    scope = Scope(cohort.frame)
    encoding, x = learn_encoding(cohort.formula, scope)
    for variable in cohort.formula.strata:
        if variable.column is None:
            scope.values(variable)
    offset = _offset(cohort.formula, scope)
    if cohort.formula.offsets and np.ptp(offset) > MAX_OFFSET_RANGE:
        raise DataError(
            f"The offset spans {np.ptp(offset):,.0f} on the log hazard scale. "
            "Did you mean offset(log(...))?"
        )
    for term in cohort.formula.terms:
        if term.form.kind == "log" and (at_zero := cohort.event & (cohort.stop == 0)).any():
            raise DataError(
                f"{term.text} needs the log of each event time, which is 0 in "
                f'{name_rows(cohort.frame.index, at_zero)}. Use form="linear" or breaks=.'
            )
    return Design(**vars(cohort), x=x, offset=offset, encoding=encoding)


def _check_no_outcome_in_terms(formula: Formula) -> None:
    # Start/stop rows may have a function of their own times, and so may an age scale.
    if formula.start is None and len(formula.stop.columns) == 1:
        for term in formula.terms:
            if formula.stop.columns[0] in term.columns:
                raise DataError(
                    f"{term.text!r} uses the time of the outcome, which is not known in advance. "
                    'For an effect that changes with time, write tv(x, form="log").'
                )


def _offset(formula: Formula, scope: Scope) -> np.ndarray:
    return sum((scope.numbers(part) for part in formula.offsets), np.zeros(len(scope.frame)))
