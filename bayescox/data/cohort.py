"""The rows that an analysis uses: who is followed, when, and in which stratum."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayescox.data.columns import column_names, name_rows, select_columns, with_merged_labels
from bayescox.data.evaluation import Scope
from bayescox.data.formula import Formula, parse_formula
from bayescox.data.groups import group_rows, stratify
from bayescox.data.outcome import check_no_overlap, read_event, read_times
from bayescox.data.syntax import Expression
from bayescox.errors import BayesCoxError, DataError, OptionError, warn

_CHANCE_JOINS = 0.01
# Shares of late starts that continue a censored row: what raises doubt, and what gaps may leave.
_MANY_JOINS, _NEARLY_ALL_JOINS = 0.5, 0.95


@dataclass(frozen=True)
class Dropped:
    """The rows left out for missing values, in all and by column.

    `events` is how many of them are known to end in one. `gaps` is the number of subjects who
    lose some of their rows and keep others.
    """

    rows: int = 0
    by_column: Mapping[str, int] = field(default_factory=dict)
    positions: np.ndarray = field(default_factory=lambda: np.zeros(0, int), compare=False)
    events: int = 0
    gaps: int = 0

    def __str__(self) -> str:
        columns = ", ".join(f"{name}: {count:,}" for name, count in self.by_column.items())
        text = f"{self.rows:,} with missing values ({columns})" if self.rows else "none"
        if self.events:
            text += f", losing {self.events:,} event{'s' * (self.events > 1)}"
        if self.gaps:
            text += f", with gaps left in the follow-up of {self.gaps:,} subject"
        return text + "s" * (self.gaps > 1)

    def sentence(self, total: int) -> str:
        return f"Of {total:,} rows, dropped {self}."


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Validated follow-up, one entry per complete row and in the table's order.

    A row is at risk on (start, stop]. With no `start` it is at risk on [0, stop].
    """

    formula: Formula
    frame: pd.DataFrame
    start: np.ndarray | None
    stop: np.ndarray
    event: np.ndarray
    weights: np.ndarray
    stratum: np.ndarray
    strata: pd.Index
    subject: np.ndarray | None
    cluster: np.ndarray | None
    weights_column: str | None
    id_column: str | None
    dropped: Dropped

    @property
    def n(self) -> int:
        return len(self.stop)

    @property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.event))

    @property
    def n_subjects(self) -> int:
        return self.n if self.subject is None else int(self.subject.max()) + 1

    @property
    def subject_labels(self) -> pd.Index:
        """The value of `id` for each code of `subject`."""
        return pd.Index(self.frame[self.id_column].drop_duplicates())

    @property
    def source_rows(self) -> np.ndarray:
        """The position of each row in the user's table, whose index may have duplicates."""
        return np.delete(np.arange(self.n + self.dropped.rows), self.dropped.positions)

    @property
    def has_fractional_weights(self) -> bool:
        return self.weights_column is not None and bool((self.weights % 1 != 0).any())

    @property
    def has_recurrent_events(self) -> bool:
        return self.subject is not None and int(np.bincount(self.subject[self.event]).max()) > 1

    @property
    def has_split_follow_up(self) -> bool:
        """Whether a subject has several rows, or with no `id`, whether the times suggest it.

        Split follow-up shows as late starts that are other rows' stops. Delayed entry gives a few
        of those by chance.
        """
        if self.start is None or self.subject is not None:
            return self.n_subjects < self.n
        return _share_continuing(self.start, self.stop) > _CHANCE_JOINS

    def guess_split(self) -> bool:
        """Whether rows with no `id` are split follow-up, rather than people who enter late.

        Missing rows leave gaps in the one, and ages in whole years mimic it in the other, so
        this warns where it could be either.
        """
        if self.start is None:
            return False
        share = _share_continuing(self.start, self.stop[~self.event])
        if _MANY_JOINS < share < 1:
            guess = "split follow-up" if share >= _NEARLY_ALL_JOINS else "separate people"
            warn(
                f"{int(100 * share)}% of the rows that start late start where a censored row ends. "
                f"They are taken as {guess}. Fit with id= to settle it; if each row is one person, "
                "any column that numbers the rows will do."
            )
        return share >= _NEARLY_ALL_JOINS

    def facts(self) -> dict[str, str]:
        """What every printed result says about its data."""
        facts = {"Formula": str(self.formula), "Rows": f"{self.n:,}"}
        if self.subject is not None:
            facts["Subjects"] = f"{self.n_subjects:,}"
        facts["Events"] = f"{self.n_events:,}"
        if self.formula.strata:
            facts["Strata"] = f"{len(self.strata):,}"
        if self.weights_column is not None:
            facts["Weights"] = f"{self.weights_column} (total {self.weights.sum():,.10g})"
        return facts | {"Rows dropped": str(self.dropped)}


def _share_continuing(start: np.ndarray, ends: np.ndarray) -> float:
    """The share of the late starts that can each be paired with an end at the same time."""
    times, starting = np.unique(start[start > start.min()], return_counts=True)
    ends = np.sort(ends)
    ending = np.searchsorted(ends, times, side="right") - np.searchsorted(ends, times)
    return float(np.minimum(starting, ending).sum() / max(starting.sum(), 1))


def build_cohort(
    formula: str | Formula, data: Any, *, weights: str | None = None, id: str | None = None
) -> Cohort:
    """Take the complete rows of `data` and check their follow-up."""
    extras = named_columns(weights=weights, id=id)
    if not isinstance(formula, Formula):
        formula = parse_formula(formula, column_names(data), extras)
    given = select_columns(data, list(dict.fromkeys([*formula.columns, *extras])))
    frame, dropped = complete_rows(given)
    # Identifiers are compared exactly; "ab1" and "AB1" may well be two people.
    identifiers = {id, *(formula.cluster.columns if formula.cluster else ())}
    frame = with_merged_labels(frame, identifiers)

    scope = Scope(frame)
    start, stop = read_times(formula, scope)
    event = read_event(formula.event, scope)
    if dropped.rows:
        dropped = with_losses(dropped, given, scope, formula.event, id)
        warn(dropped.sentence(len(given)))
    subject = None if id is None else pd.factorize(frame[id])[0]
    if subject is not None:
        check_no_overlap(start, stop, subject, frame[id])
    stratum, strata = stratify(formula.strata, scope)
    return Cohort(
        formula=formula,
        frame=frame,
        start=start,
        stop=stop,
        event=event,
        weights=np.ones(len(frame)) if weights is None else read_weights(weights, scope),
        stratum=stratum,
        strata=strata,
        subject=subject,
        cluster=None if formula.cluster is None else _read_cluster(formula.cluster, scope),
        weights_column=weights,
        id_column=id,
        dropped=dropped,
    )


def named_columns(**options: object) -> list[str]:
    """The columns that options such as `id=` name."""
    for option, value in options.items():
        if not isinstance(value, str | None):
            raise OptionError(f"{option}= takes the name of a column, not {type(value).__name__}.")
    return [value for value in options.values() if isinstance(value, str)]


def complete_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, Dropped]:
    if len(frame) == 0:
        raise DataError("The data have no rows.")
    missing = frame.isna().to_numpy()
    if not missing.any():
        return frame, Dropped()
    incomplete = missing.any(axis=1)
    counts = zip(frame.columns, missing.sum(axis=0).tolist(), strict=True)
    by_column = {name: count for name, count in counts if count}
    dropped = Dropped(int(incomplete.sum()), by_column, np.flatnonzero(incomplete))
    if incomplete.all():
        raise DataError(f"No row is complete: the data have {dropped}.")
    return frame[~incomplete], dropped


def with_losses(
    dropped: Dropped, given: pd.DataFrame, kept: Scope, event: Expression, id: str | None
) -> Dropped:
    """With the events lost, and the subjects left with gaps, among the rows `given`."""
    lost = given.iloc[dropped.positions]
    gaps = 0 if id is None else lost[id][lost[id].isin(kept.frame[id])].nunique()
    return replace(dropped, events=_count_events(event, lost, kept), gaps=gaps)


def _count_events(event: Expression, lost: pd.DataFrame, fitted: Scope) -> int:
    known = lost[list(event.columns)].dropna()
    # A status that cannot be read is no reason to refuse a row that is dropped anyway.
    with suppress(BayesCoxError):
        if len(known):
            return int(np.sum(Scope(known, fitted.learned, fitting=False).values(event) == 1))
    return 0


def read_weights(column: str, scope: Scope) -> np.ndarray:
    """A positive number for each row."""
    weights = scope.numbers(Expression.of_column(column)).copy()
    if (faulty := weights <= 0).any():
        raise DataError(
            f"The weights in {column!r} must be positive, and are not in "
            f"{name_rows(scope.frame.index, faulty)}. Remove rows that should not count."
        )
    return weights


def _read_cluster(expression: Expression, scope: Scope) -> np.ndarray:
    if expression.column is None:
        codes = group_rows([expression], scope, limited=False).codes.astype(np.int64)
    else:
        codes = pd.factorize(scope.frame[expression.column])[0]
    if codes.max() == 0:
        raise DataError(f"cluster({expression.text}) has one cluster; robust errors need many.")
    return codes
