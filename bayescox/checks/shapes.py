"""The shape that a fit gives to the effect of a measurement."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.data.formula import FACTOR_CALLS
from bayescox.errors import OptionError, check_choice, check_number

if TYPE_CHECKING:
    from bayescox.bayes.bayes_fit import BayesFit
    from bayescox.classical.cox_fit import CoxFit

_POINTS = 101
_SHOWN = (0.005, 0.995)


def fitted_shape(
    fit: "CoxFit | BayesFit",
    column: str,
    *,
    reference: float | None = None,
    at: Any = None,
    time: float | None = None,
    level: float = 0.95,
) -> tuple[pd.DataFrame, float]:
    """The hazard ratio of each value of a column to a reference, and that reference.

    The table has `value hr lower upper` over the central 99% of the values, through every term
    that uses the column. The reference is by default the median. `at` holds the columns that
    modify the effect, and a `tv()` effect needs a `time`.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(time, status) ~ ns(karno, 3)", bc.datasets.load("veteran"))
    >>> table, reference = fitted_shape(fit, "karno")
    >>> reference, table.set_index("value")["hr"][reference].round(9).item()
    (60.0, 1.0)
    """
    design = fit.design
    used = [name for name in design.frame if any(name in t.columns for t in design.formula.terms)]
    check_choice("column", column, used)
    factors = [v for v, coding in design.encoding.codings.items() if coding.levels is not None]
    if design.frame[column].dtype.kind not in "iuf" or any(
        column in v.columns and v.function in FACTOR_CALLS for v in factors
    ):
        raise OptionError(f"{column!r} is not a measurement. bc.plot.forest shows its levels.")
    values = design.frame[column].to_numpy(dtype=float)
    low, median, high = np.quantile(
        values, [_SHOWN[0], 0.5, _SHOWN[1]], weights=design.weights, method="inverted_cdf"
    )
    if low == high:
        low, high = values.min(), values.max()
    reference = median if reference is None else check_number("reference", reference)
    if pd.api.types.is_list_like(time):
        raise OptionError("time must be one time.")
    if time is None and any(
        column in term.columns and term.form.kind != "constant" for term in design.formula.terms
    ):
        raise OptionError(f"The effect of {column!r} changes with time. Give time=.")
    grid = np.union1d(np.linspace(low, high, _POINTS), [reference])
    ratios: Any = fit.hazard_ratio(
        {column: grid}, {column: reference}, at=at, times=time, level=level
    )
    table = ratios[["hr", "lower", "upper"]].reset_index(drop=True)
    table.insert(0, "value", grid)
    return table, float(reference)
