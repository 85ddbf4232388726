"""Finding the table among a file's cells: under its titles, and above its totals."""

import re

import numpy as np
import pandas as pd

from bayescox.data.columns import MISSING_MARKS, name_rows, tidy_label
from bayescox.errors import DataError, warn

SAMPLE_ROWS = 200
_MAX_FOOTER_ROWS = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[\d\s.,/:-]*")
_SUMMARY = re.compile(
    r"(?i)\W*((grand )?totals?|sum|mean|average|median|count|minimum|maximum|iqr|std?\W*dev\w*"
    r"|standard deviation|(?P<name>min|max|sd|sem?))( ?\(.*\))?\W*"
)


def find_table(grid: pd.DataFrame, lengths: pd.Series) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows under the header, with its names, and the place of each column in `grid`.

    `grid` holds every row as text, and `lengths` the number of cells that each has in the file.
    """
    grid = grid[(grid != "").any(axis=1)]
    if grid.empty:
        raise DataError("there is no table: every cell is empty.")
    place = _find_header(grid.head(SAMPLE_ROWS).to_numpy(dtype=object))
    header, body = grid.iloc[place], grid.iloc[place + 1 :]
    # Exports that were joined, or printed in pages, repeat the header and even the title.
    for _, line in grid.iloc[: place + 1].iterrows():
        first = (line != "").idxmax()
        alike = body[body[first].str.lstrip("\ufeff") == line[first]].drop(columns=first)
        if len(repeats := alike.index[(alike == line.drop(first)).all(axis=1)]):
            body = body.drop(repeats)
    body = _without_footer(_without_units(body))
    if body.empty:
        raise DataError("there is a header but no rows of data.")
    width, lengths = lengths[header.name], lengths[body.index]
    if (lengths == width + 1).all() and body[0].is_unique and (body[width] != "").any():
        # R's write.table gives the row names no heading.
        header, width = header.shift(fill_value=""), width + 1
    if (long := (body.iloc[:, width:] != "").any(axis=1).to_numpy()).any():
        raise DataError(
            f"the header in row {header.name} has {width} cells, and there are more in "
            f"{name_rows(body.index, long)}. Put quotes around a cell that holds the separator, "
            "as a decimal comma may."
        )
    named = (header != "").to_numpy()
    if (short := (lengths <= np.flatnonzero(named)[-1]).to_numpy()).any():
        warn(
            f"The file has fewer cells in {name_rows(body.index, short)} than in its header. "
            "Reading the last columns there as missing."
        )
    names = [tidy_label(name) or f"column {place + 1}" for place, name in enumerate(header)]
    places = np.flatnonzero(named | (body != "").any().to_numpy())
    return body.set_axis(names, axis=1).iloc[:, places], places


def _numbers_and_words(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    numbers = np.vectorize(lambda cell: bool(_NUMBER_OR_DATE.fullmatch(cell)), [bool])(cells)
    return numbers, ~numbers & ~np.isin(cells, ["", *MISSING_MARKS])


def _find_header(cells: np.ndarray) -> int:
    """The position of the row with the most names, down to the row where the numbers start."""
    filled = cells != ""
    numbers, names = _numbers_and_words(cells)
    widest = np.median(filled[len(cells) // 2 :].sum(axis=1))
    like_data = numbers.any(axis=1) & (filled.sum(axis=1) > max(widest / 2, min(widest - 1, 2)))
    starts = np.flatnonzero(like_data[:-1] & like_data[1:])
    scores = names[: starts[0] + 1 if len(starts) else None].sum(axis=1)
    place = int(scores.argmax())
    below = numbers[place + 1 :].sum(axis=0) > filled[place + 1 :].sum(axis=0) / 2
    too_few = 2 * filled[place].sum() <= widest
    if too_few or (below.any() and not names[place, below].any()):
        raise DataError("there is no header. Add a first row that names the columns.")
    return place


def _without_units(body: pd.DataFrame) -> pd.DataFrame:
    """The table without a second header, which has words wherever numbers follow."""
    numbers, words = _numbers_and_words(body.head(SAMPLE_ROWS).to_numpy(dtype=object))
    numeric = numbers[1:].any(axis=0) & ~words[1:].any(axis=0)
    if numeric.sum() < 2 or numbers[0].any() or not words[0, numeric].any():
        return body
    warn(f"Leaving out row {body.index[0]} of the file, as units or a second header.")
    return body.iloc[1:]


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """The table without the totals and notes that people put under it."""
    end, summaries = len(body), []
    while end > max(1, len(body) - _MAX_FOOTER_ROWS):
        row = body.iloc[end - 1]
        filled = row[row != ""]
        word, column = filled.iloc[0], body[filled.index[0]]
        is_note = len(filled) == 1 and len(row) > 2 and not _NUMBER_OR_DATE.fullmatch(word)
        summary = _SUMMARY.fullmatch(word)
        if not (is_note or (summary and (column == word).sum() == 1)):
            break
        end -= 1
        if summary and not is_note:
            summaries.append((end, summary["name"]))
    # By itself, "Max" or "SD" is more likely a patient.
    if len(summaries) == 1 and summaries[0][1]:
        end = summaries[0][0] + 1
    if end < len(body):
        rows = name_rows(body.index, np.arange(end, len(body)))
        warn(f"Leaving out {rows} at the end of the file, as totals or notes.")
    return body.iloc[:end]
