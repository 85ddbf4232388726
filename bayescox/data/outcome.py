"""The left side of a formula: when each row is at risk, and whether it ends in an event."""

import re

import numpy as np
import pandas as pd

from bayescox.data.columns import MISSING_MARKS, as_categories, name_rows
from bayescox.data.evaluation import Scope
from bayescox.data.formula import Formula
from bayescox.data.syntax import Expression
from bayescox.errors import DataError, listing

TIME_TOLERANCE = 1e-9
_NAMED_FOR_CENSORING = re.compile(r"cnsr|censor|(?<![a-z])cens(?![a-z])", re.IGNORECASE)
_NO_STATUS = (*MISSING_MARKS, "N/A", "n/a", "?")
_NOISE_ABOUT_ZERO = 1e-12
_BLOCK = 2**15


def read_times(formula: Formula, scope: Scope) -> tuple[np.ndarray | None, np.ndarray]:
    """Each row's start (None under plain right censoring) and stop."""
    parts = formula.outcome[:-1]
    times = np.array([scope.numbers(part) for part in parts])
    if (least := times.min()) <= 0 and not _are_whole(times):
        # No relative tolerance can tell that 0.3 - 0.1 - 0.2 is 0.
        times[np.abs(times) < _NOISE_ABOUT_ZERO * np.median(times[-1])] = 0
    for part, values in zip(parts, times, strict=True):
        if least < 0 and (negative := values < 0).any():
            raise DataError(
                f"{part.label!r} is negative in {name_rows(scope.frame.index, negative)}. "
                "Times count from an origin at or before the start of follow-up."
            )
    # A time of -0.0 would print with its sign.
    times = merge_near_ties(np.abs(times, out=times) if least <= 0 else times)
    if formula.start is None:
        return None, times[0]
    if (empty := times[0] >= times[1]).any():
        raise DataError(
            f"{formula.start.label!r} is not before {formula.stop.label!r} in "
            f"{name_rows(scope.frame.index, empty)}. Correct or remove those rows."
        )
    return times[0], times[1]


def merge_near_ties(times: np.ndarray) -> np.ndarray:
    """Give times that differ only by rounding noise the smallest of their values."""
    if _are_whole(times):
        return times
    ordered = np.sort(times, axis=None)
    close = ordered[:-1] >= ordered[1:] * (1 - TIME_TOLERANCE)
    noisy = ordered[1:][close & (ordered[:-1] != ordered[1:])]
    if len(noisy):
        # Looking up every row is slow, so a table of last bits first rules out nearly all.
        suspect = np.zeros(2**16, dtype=bool)
        suspect[noisy.view(np.uint64).astype(np.uint16)] = True
        rows = np.flatnonzero(suspect.take(times.view(np.uint64).astype(np.uint16)))
        kept = ordered[np.append(True, ~close)]
        times.flat[rows] = kept[np.searchsorted(kept, times.flat[rows], side="right") - 1]
    return times


def _are_whole(times: np.ndarray) -> bool:
    """Whether all are whole numbers, and small enough that the tolerance joins no two."""
    # In blocks, since the first one settles it for most other times.
    blocks = (times[..., first : first + _BLOCK] for first in range(0, times.shape[-1], _BLOCK))
    return all((np.rint(part) == part).all() and part.max() * TIME_TOLERANCE < 1 for part in blocks)


def read_event(expression: Expression, scope: Scope) -> np.ndarray:
    """Which rows end in the event. Only truth values and 0/1 are taken without a comparison."""
    whole, name = scope.integers(expression), expression.text
    values = scope.values(expression) if whole is None else whole
    if expression.column and _NAMED_FOR_CENSORING.search(name):
        raise DataError(
            f"{expression.label!r} is named as if it marked censoring. Say which value is the "
            f"event: {name} == 0 if 1 means censored, or {name} == 1 if 1 means the event."
        )
    check_no_missing_as_text(expression, scope.frame)
    is_number = values.dtype.kind in "if"
    if values.ndim == 1 and (values.dtype == bool or (is_number and _are_binary(values))):
        event = values.astype(bool)
        if not event.any():
            raise DataError(
                f"There are no events: {name} holds for none of the {len(event):,} complete rows."
            )
        return event
    with scope.explaining(expression):
        levels = list(as_categories(values).categories)
    found = [float(level) for level in levels] if is_number else levels
    raise DataError(
        f"{expression.label!r} has the value{'s' * (len(found) > 1)} {listing(found)}. Say which "
        f"is the event, for example Surv(time, {name} == {listing(found[-1:])})."
    )


def _are_binary(values: np.ndarray) -> bool:
    return np.count_nonzero(values == 1) == np.count_nonzero(values)


def check_no_missing_as_text(expression: Expression, frame: pd.DataFrame) -> None:
    """Refuse a status of "NA", which `status == "dead"` would count as censored."""
    for name in expression.columns:
        if frame[name].dtype.kind == "O":
            marks = [label for label in frame[name].unique() if label in _NO_STATUS]
            if marks:
                raise DataError(
                    f"{name!r} has the text {listing(marks)} in "
                    f"{name_rows(frame.index, frame[name].isin(marks).to_numpy())}. Make those "
                    "cells missing, or give them a status."
                )


def check_no_overlap(
    start: np.ndarray | None, stop: np.ndarray, subject: np.ndarray, ids: pd.Series
) -> None:
    """Refuse a subject who is at risk in two rows at once."""
    order = np.lexsort((stop, subject))
    earlier, later = order[:-1], order[1:]
    overlap = subject[earlier] == subject[later]
    if start is not None:
        overlap &= start[later] < stop[earlier]
    if overlap.any():
        rows = np.union1d(earlier[overlap], later[overlap])
        raise DataError(
            f"Follow-up overlaps for {ids.name} {listing(ids.iloc[rows].unique(), limit=5)}, in "
            f"{name_rows(ids.index, rows)}. One subject's rows must be separate stretches of "
            "Surv(start, stop, event). For related rows, such as two eyes, use cluster()."
        )
