"""CSV and TSV as people save them: from the text to its cells."""

import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayescox.data.cells import read_cells
from bayescox.data.layout import SAMPLE_ROWS, find_table
from bayescox.errors import DataError

# In order of preference: a comma is the likeliest to be part of a cell as well.
_SEPARATORS = ("\t", ";", "|", ",")
_SAMPLE_BYTES = 1_000_000
_BLOCK_BYTES = 2**23


def read_delimited(stream: io.BytesIO, decimal: str | None) -> pd.DataFrame:
    """The table in UTF-8 text, with each row labelled by the number that a spreadsheet shows.

    The stream is closed once it is split, so that a large file is not held beside its numbers.
    """
    try:
        with stream:
            separator = _find_separator(stream.getvalue())
            regular = _split_regular(stream.getvalue(), separator)
            grid, lengths = regular or _split(stream.getvalue().decode(), separator)
    except (csv.Error, pd.errors.ParserError):
        raise DataError(
            'a quotation mark (") opens a cell and never closes it. Remove the mark.'
        ) from None
    table, _ = find_table(grid, lengths)
    return read_cells(table, separator, decimal)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _start(content: bytes) -> str:
    return content[:_SAMPLE_BYTES].decode(errors="ignore")


def _find_separator(content: bytes) -> str:
    """The separator that gives the most rows one length."""
    text = _start(content)

    @functools.cache
    def regularity(separator: str) -> tuple[int, int]:
        rows = itertools.islice(filter(None, _rows(text, separator)), SAMPLE_ROWS)
        lengths = Counter(map(len, rows))
        return max(((n, length) for length, n in lengths.items() if length > 1), default=(0, 0))

    if not text.strip():
        raise DataError("there is no table: the file is empty.")
    best = max(_SEPARATORS, key=regularity)
    # Titles and labels are full of spaces, so they separate only where nothing else does.
    if regularity(best)[0] < 2 <= regularity(" ")[0]:
        return " "
    if regularity(best)[0] == 0:
        raise DataError("there is no table: no commas, semicolons or tabs separate its columns.")
    return best


def _split_regular(content: bytes, separator: str) -> tuple[pd.DataFrame, pd.Series] | None:
    """What `_split` gives, several times as fast, if each line is one row and all are as long."""
    # Quotes often end with the header, and a search for one byte is by far the quickest.
    quoted = content.rfind(b'"') + 1
    if (
        separator == " "
        or content.count(b'"', 0, quoted) % 2
        or content.find(b' "', 0, quoted) >= 0
    ):
        return None
    tail = content[-_SAMPLE_BYTES:]
    end = len(content) - len(tail) + len(tail.rstrip(b"\r\n"))
    names = [str(place) for place in range(len(next(_rows(_start(content), separator))))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(content)[:end]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if not names or len(table) != content.count(b"\n", 0, end) + 1:
        return None
    rows = pd.RangeIndex(1, len(table) + 1)
    cells = [_stripped(column) for column in table.columns]
    return pd.concat(cells, axis=1, ignore_index=True).set_axis(rows), pd.Series(len(names), rows)


def _stripped(column: pa.ChunkedArray) -> pd.Series:
    """The cells without surrounding space. A column of numbers has none, and is not copied."""
    # As signed bytes, spaces of every kind are at most 32.
    letters = (np.frombuffer(chunk.buffers()[2], np.int8) for chunk in column.chunks)
    cells = column.to_pandas()
    return cells if all(part.min(initial=127) > 32 for part in letters) else cells.str.strip()


def _split(text: str, separator: str) -> tuple[pd.DataFrame, pd.Series]:
    """Every row as text, and the number of cells that each one has."""
    lengths = np.fromiter(map(len, _rows(text, separator)), dtype=int)
    if lengths.max() * len(lengths) > 10 * len(text) + 100_000:
        raise DataError(f"row {lengths.argmax() + 1} has far more cells than the others.")
    grid = pd.read_csv(
        # A full first row, since the parser takes the table's width from it.
        io.StringIO(separator.join("x" * lengths.max()) + "\n" + text),
        sep=separator,
        header=None,
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    ).iloc[1:]
    grid = grid.apply(lambda column: column.str.strip())
    for _, column in grid.items():
        broken = column[column.str.contains("[\r\n]")]
        swallowing = broken.str.count(re.escape(separator)) >= max(2, np.median(lengths) - 1)
        if swallowing.any():
            raise DataError(
                f'a quotation mark (") in row {swallowing.idxmax()} joins it to the rows below. '
                "Remove the mark."
            )
    return grid, pd.Series(lengths, index=range(1, len(lengths) + 1))
