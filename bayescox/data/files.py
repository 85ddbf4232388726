"""Opening the user's table, whichever program saved it."""

import io
import os
from os import PathLike
from pathlib import Path

import chardet
import pandas as pd

from bayescox.data import typed_files, workbooks
from bayescox.data.delimited import read_delimited
from bayescox.errors import DataError, OptionError, check_choice

DECIMAL_MARKS = (".", ",")
# A table of numbers has too few words to tell one single-byte code page from another.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHER_FORMATS = {
    "an R": (".rds", ".rda", ".rdata"),
    "an Arrow": (".feather", ".arrow"),
    "a JSON": (".json", ".jsonl"),
    "a compressed": (".zip", ".gz", ".bz2", ".xz", ".7z"),
}


def read_table(
    path: str | PathLike[str],
    *,
    decimal: str | None = None,
    sheet: str | None = None,
    labels: bool = False,
) -> pd.DataFrame:
    r"""Read a CSV, TSV, Excel, Parquet, Stata, SPSS or SAS file into a pandas frame.

    The name's ending says which it is. In a text file the separator, the decimal mark and the
    encoding (Unicode or Western Windows) are worked out, and dates stay text, for `days()`. There
    and in a sheet, blank rows, titles above the header and repeats of the header are left out;
    empty cells, `NA` and `.` are missing, and `None` is a label.

    Parameters
    ----------
    path
        The file.
    decimal
        `"."` or `","`, for a file whose numbers, such as 1,234, could be read either way.
    sheet
        The name of the sheet, for a workbook in which several have contents.
    labels
        Whether Stata's and SPSS's value labels replace their codes, as categories.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("Trial 7;;\ntime;dose;drug\n12;0,5;None\n30;NA;aspirin\n")
    ...     read_table(path)
       time  dose     drug
    0    12   0.5     None
    1    30   NaN  aspirin
    """
    return read_numbered_rows(path, decimal, sheet, labels).reset_index(drop=True)


def read_numbered_rows(
    path: str | PathLike[str],
    decimal: str | None = None,
    sheet: str | None = None,
    labels: bool = False,
) -> pd.DataFrame:
    """`read_table`, with each row labelled by the number that its own program shows for it."""
    file = as_path(path)
    suffix = file.suffix.lower()
    if decimal is not None:
        check_choice("decimal", decimal, DECIMAL_MARKS)
    if sheet is not None and suffix not in workbooks.KINDS:
        raise OptionError(f"sheet= is for a workbook, and {file} is not one.")
    if not isinstance(labels, bool) or (labels and suffix not in typed_files.LABELLED):
        raise OptionError("labels= is True or False, and is for Stata and SPSS files.")
    for kind, suffixes in _OTHER_FORMATS.items():
        if suffix in suffixes:
            raise DataError(f"{file} is {kind} file, which cannot be read. Save the table as CSV.")
    is_text = suffix not in workbooks.KINDS | typed_files.KINDS
    content = io.BytesIO(read_text(file).encode()) if is_text else read_bytes(file)
    try:
        if isinstance(content, io.BytesIO):
            return read_delimited(content, decimal)
        if suffix in workbooks.KINDS:
            return workbooks.read_workbook(content, suffix, sheet, decimal)
        return typed_files.read_typed(content, suffix, labels)
    except DataError as error:
        raise DataError(f"In {file}, {error}") from None


def as_path(path: str | PathLike[str]) -> Path:
    """The file that a user names, with `~` as their home."""
    if not isinstance(path, str | PathLike):
        raise OptionError(f"path must be the name of a file, not {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)


def read_bytes(path: Path) -> bytes:
    """The contents of a file that a user names."""
    try:
        return as_path(path).read_bytes()
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    """The text of a file that a user names."""
    raw = read_bytes(path)
    found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)
    try:
        return raw.decode(found["encoding"] or "")
    except (LookupError, UnicodeError):
        raise DataError(f"{path} is not a text file. Save it as text, in UTF-8.") from None
