"""The table of any result, as numbers or as text for a paper."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any

import pandas as pd

from bayescox.data.contrasts import Steps, read_steps
from bayescox.data.encoding import Encoding
from bayescox.display import format_level, format_number, format_p, format_ratio, with_references
from bayescox.errors import OptionError, check_level

type Escape = Callable[[str], str]

# The name of a column of hazard ratios, and with it the start of its limits' names.
_RATIO = re.compile(r"hr|(\w+)_hr|hr_(early|late)")
_OWNERS = {"bayes": "posterior", "cox": "Cox"}
# What a paper leaves out of a model's table.
_WORKINGS = r"coef|se|sd|z|ess|r_hat|gap\w*|sd_ratio"


def format_table(
    result: Any, *, level: float | None = None, per: Steps | None = None
) -> pd.DataFrame:
    """A result's table as text for a paper, with each estimate and its interval in one cell.

    The table of a model has its reference levels, and only its hazard ratios and their p-values
    or probabilities. Any other keeps all its columns. The arguments are those of `export_table`.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(time, status == 2) ~ factor(sex)", bc.datasets.load("lung"))
    >>> format_table(fit)  # doctest: +NORMALIZE_WHITESPACE
                   HR (95% interval)      p
    coefficient
    sex[1]                 reference
    sex[2]       0.59 (0.42 to 0.82)  0.001
    """
    return as_words(result, level, per, str)


def main_table(result: Any, level: float | None) -> tuple[pd.DataFrame, float]:
    """The main table of a result, and the level of its intervals."""
    result = getattr(result, "comparison", result) if _is_result(result) else result
    own = getattr(result, "level", None) if _is_result(result) else None
    if level is not None:
        check_level(level)
        if own not in (None, level):
            raise OptionError(
                f"This result has {format_level(own)} intervals. Pass level={level} to the "
                "function that made it."
            )
    level = own or level or 0.95
    if isinstance(result, pd.DataFrame | pd.Series):
        return pd.DataFrame(result), level
    if _is_result(result):
        if hasattr(result, "table"):
            return result.table, level
        if hasattr(result, "summary"):
            takes_level = "level" in signature(result.summary).parameters
            return (result.summary(level) if takes_level else result.summary()), level
        if hasattr(result, "path"):
            return result.path, level
    raise OptionError(
        f"A {type(result).__name__} has no one table to export. Pass a pandas frame, a fit, or a "
        "result that has a .table."
    )


def as_words(result: Any, level: float | None, per: Steps | None, escape: Escape) -> pd.DataFrame:
    """The formatted table. Every cell that is not a plain number has been through `escape`."""
    table, level = main_table(result, level)
    encoding = _encoding_of(result, table)
    notes: dict[str, str] = {}
    if per is not None:
        if encoding is None:
            raise OptionError("per= applies to a model's table of hazard ratios.")
        powers, notes = read_steps(encoding, per)
        ratios = [name for hr, (_, *limits) in _intervals(table).items() for name in (hr, *limits)]
        table = table.assign(**{name: table[name] ** powers for name in ratios})
    if _is_result(result) and hasattr(result, "formatted"):
        words = (replace(result, table=table) if notes else result).formatted().map(escape)
    elif encoding is not None:
        table = table[[name for name in table if not re.fullmatch(_WORKINGS, name)]]
        words = with_references(_spell(table, level, escape), encoding.references)
        words = words.rename_axis(table.index.name)
    else:
        words = _spell(table, level, escape)
    return (
        words.rename(index={name: name + note for name, note in notes.items()}) if notes else words
    )


def _encoding_of(result: Any, table: pd.DataFrame) -> Encoding | None:
    """The model's encoding, if the table has a hazard ratio for each of its coefficients."""
    design = getattr(getattr(result, "fit", result), "design", None) if _is_result(result) else None
    if design is None or not table.index.equals(getattr(design, "names", None)):
        return None
    return design.encoding if any(_RATIO.fullmatch(str(name)) for name in table) else None


def _is_result(value: object) -> bool:
    """Whether attributes are a result's own; those of a frame may be its columns."""
    return type(value).__module__.startswith("bayescox.")


def _spell(table: pd.DataFrame, level: float, escape: Escape) -> pd.DataFrame:
    intervals = _intervals(table)
    limits = {limit for _, *pair in intervals.values() for limit in pair}
    headings, columns = [], []
    for name, column in table.items():
        if name in intervals:
            title, lower, upper = intervals[name]
            spell = format_ratio if _RATIO.fullmatch(name) else _format_interval
            rows = table[[name, lower, upper]].to_numpy(dtype=float, na_value=float("nan"))
            headings.append(f"{title} ({format_level(level)} interval)")
            columns.append(["" if pd.isna(row[0]) else escape(spell(*row)) for row in rows])
        elif name not in limits:
            headings.append(name)
            columns.append([_cell(value, str(name), escape) for value in column])
    words = pd.DataFrame(dict(enumerate(columns)), table.index, dtype=object)
    return words.set_axis(headings, axis=1)


def _intervals(table: pd.DataFrame) -> dict[str, tuple[str, str, str]]:
    """The title and the limits' columns of each estimate that has an interval."""
    numeric = table.select_dtypes("number").columns
    names = [name for name in numeric if isinstance(name, str)] if numeric.is_unique else []
    found = {}
    for name, following in zip(names, [*names[1:], None], strict=False):
        if match := _RATIO.fullmatch(name):
            owner = match[1] or match[2] or ""
            prefix = f"{owner}_" * bool(owner)
            title = f"{_OWNERS.get(owner, owner)} HR".strip()
            found[name] = (title, f"{prefix}lower", f"{prefix}upper")
        elif following == "lower" and "hr" not in names:
            found[name] = (name, "lower", "upper")
    return {name: parts for name, parts in found.items() if set(parts[1:]) <= set(names)}


def _format_interval(*values: float) -> str:
    spell: Callable[[float], str] = format_number
    width = values[2] - values[1]
    sizes = sorted(map(abs, values))
    if sizes[0] >= 10 and 100 <= sizes[-1] < 1e9 and width > 0:
        # Beside 190, a limit of 78.904 would claim digits that the estimate lacks.
        spell = f"{{:z,.{min(max(1 - math.floor(math.log10(width)), 0), 3)}f}}".format
    estimate, lower, upper = (spell(value) or "NA" for value in values)
    return f"{estimate} ({lower} to {upper})"


def _cell(value: Any, column: str, escape: Escape) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if pd.api.types.is_integer(value):
        return str(value)
    if not pd.api.types.is_float(value):
        return escape(str(value))
    if column == "p" or column.endswith("_p") or column.startswith("prob_"):
        return ">0.999" if value > 0.999 else format_p(value)
    # Without its commas a large number is one in every spreadsheet.
    return format_number(value).replace(",", "")
