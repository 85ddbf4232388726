"""The formula function `days`, and the reading of dates that it needs."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayescox.data.columns import CellError, Values, as_categories
from bayescox.errors import listing

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_GAP = r"[-./, ]+"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
# Only whole dates pass: pandas would complete "March 2020" and read "today" as a date.
_YEAR_FIRST = rf"\d{{4}}{_GAP}(?:\d{{1,2}}|{_MONTH}){_GAP}\d{{1,2}}(?!\d)|\d{{8}}(?!\d)"
_BEFORE_YEAR = (
    rf"{_WEEKDAY}(?:\d{{1,2}}{_GAP}\d{{1,2}}{_GAP}|{_DAY}[-. /]*{_MONTH}[-./, ]*"
    rf"|{_MONTH}{_GAP}{_DAY}{_GAP})"
)
_WHOLE_DATE = rf"(?i)(?:{_YEAR_FIRST}|{_BEFORE_YEAR}\d{{4}}(?!\d))"
_SHORT_YEAR = re.compile(rf"(?i)^({_BEFORE_YEAR})(\d\d)(?![\d:])")
_SAS_TIME = re.compile(r"(?<=[A-Za-z]\d{4}):")
_NUMERIC_YEAR_LAST = rf"^(\d{{1,2}}){_GAP}(\d{{1,2}}){_GAP}\d{{2}}"


def days(
    earlier: Values | str,
    later: Values | str,
    order: str | None = None,
    since: float | None = None,
    *,
    state: dict[str, Any],
) -> Any:
    """Days from one date to another.

    `order` is "dmy" or "mdy" where the dates cannot tell. `since` is the first of the hundred
    years that a two-digit year may stand for.
    """
    if not isinstance(order, str | None) or order not in (None, "dmy", "mdy"):
        raise ValueError('order must be "dmy" or "mdy"')
    if not isinstance(since, float | None) or not (since is None or 1000 <= since <= 9000):
        raise ValueError("since must be a year, such as 1950")
    ends = [as_categories(end) if _is_yyyymmdd(end) else end for end in (earlier, later)]
    texts = [_as_text(end).categories for end in ends if isinstance(end, str | pd.Categorical)]
    labels = pd.Index([], dtype="str").append(texts)
    # New rows are too few to show an order, and must not be given another.
    state["order"] = _find_order(labels, order or state.get("order"))
    first, last = (_as_dates(end, state["order"] == "dmy", since) for end in ends)
    elapsed = (last - first) / np.timedelta64(1, "D")
    return elapsed.item() if isinstance(earlier, str) and isinstance(later, str) else elapsed


def _is_yyyymmdd(end: Values | str) -> bool:
    if not (isinstance(end, np.ndarray) and end.dtype == float):
        return False
    return bool(((end > 1e7) & (end < 1e8)).all())


def _as_text(end: pd.Categorical | str) -> pd.Categorical:
    return pd.Categorical([end]) if isinstance(end, str) else end


def _find_order(labels: pd.Index, order: str | None) -> str | None:
    labels = labels[labels.str.match(_NUMERIC_YEAR_LAST)]
    parts = labels.str.extract(_NUMERIC_YEAR_LAST).astype(float).to_numpy()
    needs = {"dmy": labels[parts[:, 0] > 12], "mdy": labels[parts[:, 1] > 12]}
    possible = {"dmy", "mdy"} if order is None else {order}
    possible -= {other for this, other in (("dmy", "mdy"), ("mdy", "dmy")) if len(needs[this])}
    if not possible:
        examples = listing([found[0] for found in needs.values() if len(found)])
        raise ValueError(f"one order of day and month does not fit all the dates: see {examples}")
    unclear = labels[parts[:, 0] != parts[:, 1]]
    if len(possible) == 2 and len(unclear):
        raise ValueError(
            f'{unclear[0]!r} could be day first or month first; add order="dmy" or order="mdy"'
        )
    return possible.pop() if len(possible) == 1 else None


def _as_dates(end: Values | str, day_first: bool, since: float | None) -> np.ndarray:
    if not isinstance(end, str | pd.Categorical):
        if np.asarray(end).dtype.kind != "M":
            raise ValueError("it needs two dates; if these count days, subtract one from the other")
        return end
    values = _as_text(end)
    labels = _with_centuries(values.categories, since).str.replace(_SAS_TIME, " ", regex=True)
    whole = labels.str.match(_WHOLE_DATE)
    # pandas would apply `dayfirst` to 2024-01-02 as well.
    swapped = day_first & labels.str.match(_NUMERIC_YEAR_LAST)
    dates = np.full(len(labels), "NaT", dtype="datetime64[us]")
    for flag in (False, True):
        chosen = whole & (swapped == flag)
        read = pd.to_datetime(
            labels[chosen], format="mixed", dayfirst=flag, errors="coerce", utc=True
        )
        dates[chosen] = read.tz_localize(None)
    if (faulty := np.isnat(dates)).any():
        if isinstance(end, str):
            raise ValueError(f"{end!r} is not a whole date, such as '2024-12-31'")
        problem = f"needs whole dates but has {listing(values.categories[faulty], limit=5)}"
        raise CellError(problem, faulty[values.codes], "Correct those cells.")
    return dates[values.codes]


def _with_centuries(labels: pd.Index, since: float | None) -> pd.Index:
    short = labels[labels.str.match(_SHORT_YEAR)]
    if short.empty:
        return labels
    if since is None:
        raise ValueError(
            f"{short[0]!r} has a two-digit year. If the year comes last, add since= with the "
            "earliest that it can be, such as since=1950"
        )
    first = int(since)
    return labels.str.replace(
        _SHORT_YEAR, lambda date: f"{date[1]}{first + (int(date[2]) - first) % 100}", regex=True
    )
