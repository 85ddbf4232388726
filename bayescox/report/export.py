"""Result tables as CSV and Markdown files, in which text stays text."""

import csv
import io
import os
import re
from html import escape
from typing import Any

import pandas as pd

from bayescox.data.contrasts import Steps
from bayescox.data.files import as_path
from bayescox.errors import OptionError
from bayescox.report.output import write_text
from bayescox.report.tables import Escape, as_words, main_table

_STARTS_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# An underscore within a word is plain. The last three would make an address into a link.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")


def export_table(
    result: Any,
    path: str | os.PathLike[str],
    *,
    formatted: bool = False,
    level: float | None = None,
    per: Steps | None = None,
) -> None:
    """Write a result's table to a `.csv` or a Markdown (`.md`) file.

    Numbers stay numbers, and text stays text: in CSV a label that a spreadsheet would run as a
    formula gets a leading apostrophe, and in Markdown pipes, HTML and other markup are escaped.

    Parameters
    ----------
    result
        A fit, whose `summary()` is written; any result that has a `table`; or a pandas frame.
    path
        The file, which is replaced if it exists.
    formatted
        Whether to round, and to write each estimate with its interval in one cell, under a
        heading such as "HR (95% interval)". Otherwise every digit is kept.
    level
        Of a fit's intervals, or of those that a frame holds. By default the result's, or 0.95.
    per
        With `formatted`, the step that a measurement's ratio is for, such as `{"age": 10}`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(t, status) ~ Rx", bc.datasets.load("leukemia"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export_table(fit, path := pathlib.Path(folder, "table.md"), formatted=True)
    ...     print(path.read_text(), end="")
    | coefficient |    HR (95% interval) |      p |
    | :---------- | -------------------: | -----: |
    | Rx          | 4.82 (2.15 to 10.81) | <0.001 |
    """
    file = as_path(path)
    if (suffix := file.suffix.lower()) not in (".csv", ".md", ".markdown"):
        raise OptionError(f"{file} must end in .csv or .md, which says how to write it.")
    if per is not None and not formatted:
        raise OptionError("per= needs formatted=True. For the numbers, use fit.hazard_ratio(per=).")
    plain = _for_spreadsheet if suffix == ".csv" else _for_markdown
    table = as_words(result, level, per, plain) if formatted else main_table(result, level)[0]
    cells = [[v if formatted else _cell(v, plain) for v in column] for _, column in table.items()]
    labels = _labels(table.index)
    columns = [*([_cell(v, plain) for v in column] for _, column in labels.items()), *cells]
    header = [plain(_heading(name)) for name in [*labels.columns, *table.columns]]
    rows = [header, *map(list, zip(*columns, strict=True))]
    text = _csv(rows) if suffix == ".csv" else _markdown(rows, len(labels.columns))
    # Excel needs the mark to read anything but ASCII, and other readers are better without it.
    write_text(file, text, "utf-8-sig" if suffix == ".csv" and not text.isascii() else "utf-8")


def _labels(index: pd.Index) -> pd.DataFrame:
    """The index as columns; none, if it only counts the rows."""
    if index.name is None and index.equals(pd.RangeIndex(len(index))):
        return pd.DataFrame()
    names = ["" if name is None else name for name in index.names]
    return index.to_frame(
        index=False, name=list(range(len(names))) if len(names) > 1 else 0
    ).set_axis(names, axis=1)


def _heading(name: object) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _cell(value: Any, plain: Escape) -> Any:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    return value if pd.api.types.is_number(value) else plain(str(value))


def _for_spreadsheet(text: str) -> str:
    return f"'{text}" if _STARTS_FORMULA.match(text) else text


def _for_markdown(text: str) -> str:
    return escape(_MARKUP.sub(r"\\\g<0>", " ".join(text.splitlines())), quote=False)


def _csv(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    # Quoted, a label with a semicolon or a tab is one cell wherever those separate cells.
    csv.writer(text, quoting=csv.QUOTE_STRINGS, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _markdown(rows: list[list[Any]], labels: int) -> str:
    """A table whose first `labels` columns are set to the left, and the rest to the right."""
    columns = []
    for place, column in enumerate(zip(*rows, strict=True)):
        cells = ["" if cell is None else str(cell) for cell in column]
        width = max(3, *map(len, cells))
        pad = str.ljust if place < labels else str.rjust
        heading, *body = (pad(cell, width) for cell in cells)
        columns.append([heading, pad(":", width, "-"), *body])
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))
