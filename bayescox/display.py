"""How results print, as text in a terminal and as HTML in a notebook."""

import math
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

_WIDTH = 100
# Beyond these a number gets an exponent, and has no say in its column's decimals.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-5, 1e9
# More digits of these would be Monte Carlo noise.
_DECIMALS = {"ess": 0, "prob_above_1": 3}

type Block = str | Mapping[str, str] | pd.DataFrame


class Printable:
    """A result that describes itself once, as a title and blocks, and prints in both forms.

    A block is a paragraph, a mapping of short facts, or a table. Numbers in a table are
    rounded here, for display only.
    """

    def _describe(self) -> tuple[str, Sequence[Block]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        title, blocks = self._describe()
        return "\n\n".join([title, *(as_text(block) for block in blocks if len(block))])

    def _repr_html_(self) -> str:
        title, blocks = self._describe()
        body = "\n".join(as_html(block) for block in blocks if len(block))
        return f"<div>\n<p><strong>{escape(title)}</strong></p>\n{body}\n</div>"


def as_text(block: Block) -> str:
    if isinstance(block, str):
        return textwrap.fill(block, _WIDTH)
    if isinstance(block, pd.DataFrame):
        return _rounded(block).to_string(index_names=False, index=_has_labels(block))
    width = max(map(len, block)) + 2
    return "\n".join(
        textwrap.fill(
            value, _WIDTH, initial_indent=name.ljust(width), subsequent_indent=" " * width
        )
        for name, value in block.items()
    )


def as_html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    if isinstance(block, pd.DataFrame):
        return _rounded(block).to_html(index_names=False, index=_has_labels(block), border=0)
    left = 'style="text-align: left"'
    rows = (
        f"<tr><th {left}>{escape(name)}</th><td {left}>{escape(value)}</td></tr>"
        for name, value in block.items()
    )
    return f'<table class="facts">{"".join(rows)}</table>'


def _has_labels(table: pd.DataFrame) -> bool:
    return not isinstance(table.index, pd.RangeIndex)


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    def cells(column: pd.Series) -> pd.Series:
        name = str(column.name)
        spell = format_p if name == "p" or name.endswith("_p") else _column_format(column)
        return column.map(lambda value: spell(value) if isinstance(value, float) else str(value))

    return table.apply(cells)


def _column_format(column: pd.Series) -> Callable[[float], str]:
    """One number of decimals for a whole column, enough for its smallest value."""

    def is_plain(value: float) -> bool:
        return value == 0 or _SMALLEST_PLAIN <= abs(value) < _LARGEST_PLAIN

    sizes = [abs(v) for v in column if isinstance(v, float) and v != 0 and is_plain(v)]
    if column.name in _DECIMALS:
        decimals = _DECIMALS[str(column.name)]
    elif not sizes:
        decimals = 3
    elif all(round(size, 1) == size for size in sizes):
        decimals = 0 if all(size.is_integer() for size in sizes) else 1
    elif (least := min(sizes)) < 0.001:
        decimals = 1 - math.floor(math.log10(least))
    else:
        decimals = 3 if least < 100 else 1
    return lambda value: f"{value:z,.{decimals}f}" if is_plain(value) else format_number(value)


def format_number(value: float) -> str:
    """Three decimals, or three significant digits for the very small and very large."""
    if math.isnan(value):
        return ""
    if value == 0 or 0.001 <= abs(value) < 100:
        return f"{value:.3f}"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def format_p(value: float) -> str:
    """A p-value as journals print it."""
    return "" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def format_ratio(estimate: float, lower: float, upper: float) -> str:
    """A ratio and its interval, with enough digits to show the interval's width.

    >>> format_ratio(0.5754, 0.4142, 0.7994), format_ratio(1.00023, 1.00004, 1.00042)
    ('0.58 (0.41 to 0.80)', '1.00023 (1.00004 to 1.00042)')
    >>> format_ratio(math.inf, 0, math.inf)
    '∞ (0 to ∞)'
    """
    if not (1e-3 < lower < upper < 1e4):
        hr, low, high = ("∞" if r == math.inf else f"{r:.3g}" for r in (estimate, lower, upper))
        return f"{hr} (no interval)" if math.isnan(lower) else f"{hr} ({low} to {high})"
    digits = min(max(2, 1 - math.floor(math.log10(min(upper - lower, 10 * lower)))), 12)
    return f"{estimate:.{digits}f} ({lower:.{digits}f} to {upper:.{digits}f})"


def format_ratios(table: pd.DataFrame, prefix: str, estimate: str | None = None) -> list[str]:
    """`format_ratio` of each row's `hr lower upper`, whose names have this prefix."""
    columns = [estimate or f"{prefix}hr", f"{prefix}lower", f"{prefix}upper"]
    return [format_ratio(*row) for row in table[columns].to_numpy()]


def format_level(level: float) -> str:
    return f"{100 * level:.10g}%"


def with_references(
    table: pd.DataFrame, references: Mapping[str, str], columns: slice = slice(1)
) -> pd.DataFrame:
    """`table` with a row for each reference level, above the coefficient that keys it.

    The row says "reference" in the `columns` at these places.
    """
    order: list[str] = []
    for name in table.index:
        order += [references[name], name] if name in references else [name]
    shown = table.astype(object).reindex(order, fill_value="")
    shown.loc[~shown.index.isin(table.index), shown.columns[columns]] = "reference"
    return shown


def progress_bar(name: str, total: int, delay: float, wanted: bool) -> Any:
    """A bar that appears after `delay` seconds in a terminal or a notebook, and never in a log."""
    from tqdm import tqdm

    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    # With None, tqdm asks the stream whether it is a terminal.
    disable = True if not wanted or sys.stderr is None else False if in_notebook else None
    return tqdm(desc=name, total=total, leave=False, delay=delay, disable=disable)
