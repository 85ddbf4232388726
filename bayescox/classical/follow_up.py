"""Cutting follow-up into periods, or ending it early, as a new table that any fit can use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical.sums import expand_ranges
from bayescox.data.cohort import Cohort, build_cohort
from bayescox.data.columns import as_pandas, column_names, name_rows
from bayescox.data.outcome import TIME_TOLERANCE
from bayescox.data.prediction_times import as_times
from bayescox.errors import DataError, FormulaError, OptionError, listing

MAX_ROWS = 50_000_000


def split_follow_up(
    outcome: str, data: Any, breaks: Any = None, *, end: float | None = None, id: str = "id"
) -> pd.DataFrame:
    """Cut each row's follow-up at the times in `breaks`, and censor it at `end`.

    An event at a break belongs to the period that ends there, and one at `end` still counts.
    Rows that enter at `end` or later are left out, and so, with a warning, are rows whose outcome
    is missing. The other columns and the index are repeated for each piece of a row.

    Parameters
    ----------
    outcome
        The left side of a formula, such as `"Surv(time, status == 2)"`. The columns that it
        reads give way to `start stop event`; `start` is left out if follow-up is from time 0
        and there are no `breaks`.
    breaks
        One time or several. They add the column `period`, which counts from 1.
    id
        The column of subjects. If there are `breaks` and the data lack it, it numbers the rows.

    Examples
    --------
    >>> import bayescox as bc
    >>> lung = bc.datasets.load("lung")
    >>> split = bc.split_follow_up("Surv(time, status == 2)", lung, 180, end=365)
    >>> split[["id", "period", "start", "stop", "event"]].head(4)
       id  period  start   stop  event
    0   1       1    0.0  180.0  False
    0   1       2  180.0  306.0   True
    1   2       1    0.0  180.0  False
    1   2       2  180.0  365.0  False
    """
    if not isinstance(id, str):
        raise OptionError(f"id= takes the name of a column, not {type(id).__name__}.")
    edges, cohort = _read_edges(breaks, end), read_outcome("split_follow_up", outcome, data)
    row, period, columns = _pieces(cohort, edges)
    if breaks is not None:
        check_followed(cohort)
        has_id = id in column_names(data) and id not in cohort.formula.columns
        numbers = {} if has_id else {id: cohort.source_rows[row] + 1}
        columns = numbers | {"period": period + 1} | columns
    elif cohort.start is None:
        del columns["start"]
    return with_pieces(cohort, data, row, columns)


def read_outcome(caller: str, outcome: str, data: Any, id: str | None = None) -> Cohort:
    """The follow-up that the left side of a formula describes."""
    if not isinstance(outcome, str) or "~" in outcome:
        raise FormulaError(f'{caller} takes the outcome alone, such as "Surv(time, event)".')
    return build_cohort(f"{outcome} ~ 1", data, id=id)


def with_pieces(
    cohort: Cohort,
    data: Any,
    row: np.ndarray,
    columns: dict[str, np.ndarray],
    reserved: Sequence[str] = (),
) -> pd.DataFrame:
    """These rows of the cohort's `data`, with `columns` in place of those of the outcome."""
    table = as_pandas(data)
    table = table.drop(columns=[name for name in table if str(name) in cohort.formula.columns])
    if taken := [name for name in columns if name in table or name in reserved]:
        raise DataError(f"The result needs the name {listing(taken)}. Rename that in the data.")
    return table.iloc[cohort.source_rows[row]].assign(**columns)


def _read_edges(breaks: Any, end: Any) -> np.ndarray:
    """Where the periods begin and end."""
    if breaks is None and end is None:
        raise OptionError("Give breaks to cut follow-up at, or an end for it, or both.")
    cuts = np.zeros(0) if breaks is None else as_times(breaks, "breaks")
    last = [np.inf] if end is None else as_times(end, "end")
    edges = np.concatenate([[0], cuts, last])
    if len(last) > 1 or (np.diff(edges) <= 0).any():
        given = listing(edges[1:][np.isfinite(edges[1:])])
        raise OptionError(f"The breaks, and then one end, must be rising times above 0: {given}.")
    return edges


def _pieces(
    cohort: Cohort, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Each piece's row and period, and its `start stop event`."""
    start = np.zeros(cohort.n) if cohort.start is None else cohort.start
    # A time within rounding noise of an edge is on it, and leaves no sliver beyond.
    first = np.searchsorted(edges[1:], start * (1 + TIME_TOLERANCE), "right")
    last = np.maximum(np.searchsorted(edges[1:], cohort.stop * (1 - TIME_TOLERANCE)), first)
    count = np.minimum(last + 1, len(edges) - 1) - first
    if count.sum() > MAX_ROWS:
        raise OptionError(
            f"That makes {count.sum():,} rows, and the limit is {MAX_ROWS:,}. Use fewer breaks."
        )
    row, period = expand_ranges(first, count)
    columns = {
        "start": np.maximum(start[row], edges[period]),
        "stop": np.minimum(cohort.stop[row], edges[period + 1]),
        "event": cohort.event[row] & (period == last[row]),
    }
    return row, period, columns


def check_followed(cohort: Cohort) -> None:
    """Refuse follow-up of no length."""
    if (empty := cohort.stop == 0).any():
        raise DataError(
            f"Follow-up is 0 in {name_rows(cohort.frame.index, empty)}, which a start/stop row "
            f"cannot hold. Give those a small time, as in pmax({cohort.formula.stop.text}, 0.5)."
        )
