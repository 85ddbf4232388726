"""Joining a table of visits or diagnoses to the subjects, as start/stop rows."""

from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical.follow_up import check_followed, read_outcome, with_pieces
from bayescox.classical.sums import expand_ranges
from bayescox.data.cohort import complete_rows, named_columns
from bayescox.data.columns import as_categories, column_names, name_rows, select_columns
from bayescox.data.evaluation import Scope
from bayescox.data.outcome import merge_near_ties
from bayescox.data.syntax import Expression
from bayescox.errors import DataError, OptionError, listing, warn

MAX_ONSETS = 200


def merge_follow_up(
    outcome: str, data: Any, changes: Any, *, id: str, time: str, onsets: str | None = None
) -> pd.DataFrame:
    """Cut each subject's follow-up where a covariate changes, and carry its last value forward.

    A value recorded at a time applies just after it, so it never predicts an event at that time.
    Before a subject's first value a column is missing, unless `data` has it too. The result has
    `start stop event`, and repeats the other columns and the index of `data`.

    Parameters
    ----------
    outcome
        The left side of a formula, such as `"Surv(futime, status == 2)"`, read from `data`.
    data
        A row for each subject, or start/stop rows such as an earlier result.
    changes
        A row for each visit or diagnosis, in any order. A missing value changes nothing.
    id
        The column of subjects, in both tables. Changes of other subjects are passed over.
    time
        The column of `changes` that says when, on the outcome's scale.
    onsets
        A column of `changes` that says what began. Each of its labels becomes a column that is 0
        until its first time and 1 afterwards.

    Examples
    --------
    >>> import pandas as pd
    >>> import bayescox as bc
    >>> patients = pd.DataFrame({"id": [1, 2], "days": [400, 900], "died": [1, 0]})
    >>> illness = pd.DataFrame({"id": [1, 2], "day": [180, -30], "what": ["stroke", "gout"]})
    >>> outcome = "Surv(days, died)"
    >>> bc.merge_follow_up(outcome, patients, illness, id="id", time="day", onsets="what")
       id  start   stop  event  gout  stroke
    0   1    0.0  180.0  False     0       0
    0   1  180.0  400.0   True     0       1
    1   2    0.0  900.0  False     1       0
    """
    keys = named_columns(id=id, time=time, onsets=onsets)
    if len(set(keys)) < 2 + (onsets is not None):
        raise OptionError("id=, time= and any onsets= must each name a column of their own.")
    cohort = read_outcome("merge_follow_up", outcome, data, id)
    check_followed(cohort)
    changes = select_columns(changes, list(dict.fromkeys([*keys, *column_names(changes)])))
    changes = _dated(changes, id, time)
    own, subject = (cohort.subject_labels.get_indexer(t[id]) for t in (cohort.frame, changes))
    if not (known := subject >= 0).any():
        raise DataError(f"No {id!r} in changes is one of the data's. Is one of them text?")
    changes, subject = changes[known], subject[known]
    when, values = Scope(changes).numbers(Expression.of_column(time)), changes.drop(columns=keys)
    begun = pd.DataFrame() if onsets is None else _read_onsets(changes[onsets])
    if taken := [name for name in begun if name in (id, *values)]:
        raise DataError(f"{listing(taken)} is a column of changes and a label of {onsets!r}.")

    # Complex numbers sort by subject and then by time.
    start = np.zeros(cohort.n) if cohort.start is None else cohort.start
    times = np.concatenate([start, cohort.stop, when])
    times[times > 0] = merge_near_ties(times[times > 0])
    start, stop, when = np.split(times, [cohort.n, 2 * cohort.n])
    moments, moment = np.unique(subject + 1j * when, return_inverse=True)
    first = moments.searchsorted(own + 1j * start, "right")
    last = moments.searchsorted(own + 1j * stop)
    row, following = expand_ranges(first, last - first + 1)
    cuts, owner = np.append(moments.imag, np.nan), np.append(moments.real, -1)
    ends = following == last[row]
    columns = {
        "start": np.where(following == first[row], start[row], cuts[following - 1]),
        "stop": np.where(ends, stop[row], cuts[following]),
        "event": cohort.event[row] & ends,
    }
    result = with_pieces(cohort, data, row, columns, reserved=list(values) + list(begun))

    latest = np.where(owner[following - 1] == own[row], following - 1, -1)
    for name, column in [*values.items(), *begun.items()]:
        carried = _at_moments(column, moment).groupby(moments.real).ffill().reindex(latest)
        carried = carried.reset_index(drop=True)
        if name in result:
            carried = _over(carried, result[name].reset_index(drop=True), own[row], name in begun)
        result[name] = (carried.fillna(0).astype(int) if name in begun else carried).array
    return result


def _dated(changes: pd.DataFrame, id: str, time: str) -> pd.DataFrame:
    """The changes that say whose they are and when, with a warning of any others."""
    kept = changes.dropna(subset=[id, time])
    if kept.empty:
        raise DataError(f"No row of changes has both {id!r} and {time!r}.")
    if len(kept) < len(changes):
        warn(f"Of {len(changes):,} changes, dropped {complete_rows(changes[[id, time]])[1]}.")
    return kept


def _read_onsets(column: pd.Series) -> pd.DataFrame:
    """For each label, 1 in its rows and missing in the others."""
    named = column.notna().to_numpy()
    labels = as_categories(
        Scope(column[named].to_frame()).values(Expression.of_column(column.name))
    )
    if len(labels.categories) > MAX_ONSETS:
        raise DataError(
            f"{column.name!r} has {len(labels.categories):,} labels, and the limit is {MAX_ONSETS}."
        )
    marks = np.full((len(column), len(labels.categories)), np.nan)
    marks[named, labels.codes] = 1
    return pd.DataFrame(marks, column.index, labels.categories)


def _over(new: pd.Series, old: pd.Series, subject: np.ndarray, is_onset: bool) -> pd.Series:
    """The `new` values, and before the first of them a subject's value in the data."""
    if is_onset and not old.dropna().isin([0, 1]).all():
        raise DataError(f"{old.name!r} is a label of onsets, so in the data it must be 0 or 1.")
    if not is_onset and (old.groupby(subject).nunique(dropna=False) > 1).any():
        raise DataError(
            f"{old.name!r} already changes during follow-up. Put all its changes in one table."
        )
    merged = new.combine_first(old)
    declared = [side.cat.categories for side in (old, new) if side.dtype == "category"]
    if not declared:
        return merged
    levels = pd.unique(np.concatenate([*declared, merged.dropna().unique()]))
    return merged.astype(object).astype(pd.CategoricalDtype(levels))


def _at_moments(column: pd.Series, moment: np.ndarray) -> pd.Series:
    """The column's one value, if any, for each subject and time."""
    grouped = column.groupby(moment)
    if (torn := grouped.nunique().to_numpy()[moment] > 1).any():
        raise DataError(
            f"{column.name!r} has two values for one subject at one time, in "
            f"{name_rows(column.index, torn)} of changes. Keep one."
        )
    return grouped.first()
