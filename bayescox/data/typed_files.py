"""Files whose columns already have names and types: Parquet, Stata, SPSS and SAS."""

import io
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from bayescox.data.columns import as_typed, level_name, tidy_label
from bayescox.errors import DataError

KINDS = {
    ".parquet": "a Parquet",
    ".pq": "a Parquet",
    ".dta": "a Stata",
    ".sav": "an SPSS",
    ".zsav": "an SPSS",
    ".por": "an SPSS",
    ".sas7bdat": "a SAS",
    ".xpt": "a SAS",
}
LABELLED = (".dta", ".sav", ".zsav", ".por")
_XPT_RECORD = 80


def read_typed(raw: bytes, suffix: str, labels: bool) -> pd.DataFrame:
    """The table in a file, with its rows numbered from 1."""
    try:
        if KINDS[suffix] == "a Parquet":
            table = _read_parquet(raw)
        else:
            table = _read_statistical(raw, suffix, labels)
    except (pa.ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
        raise DataError(
            f"the contents cannot be read as {KINDS[suffix]} file ({str(error).rstrip('. ')}). "
            "Export the table again, or save it as CSV."
        ) from None
    if table.empty:
        raise DataError("there are no rows of data.")
    table = table.rename(columns=lambda name: tidy_label(str(name)))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _read_parquet(raw: bytes) -> pd.DataFrame:
    table = pd.read_parquet(pa.BufferReader(raw))
    # pandas restores its own index, where a formula could not reach a patient's number.
    named = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(named) if named else table


def _read_statistical(raw: bytes, suffix: str, labels: bool) -> pd.DataFrame:
    """Not through pandas, which reads a 0 in an .xpt file as 5.4e-79."""
    import pyreadstat

    if suffix == ".xpt" and len(raw) % _XPT_RECORD:
        # The format does not state its number of rows, so part of a file would pass for all of it.
        raise ValueError("it does not end on a whole record, and may be cut short")
    readers: dict[str, Any] = {
        ".dta": pyreadstat.read_dta,
        ".sav": pyreadstat.read_sav,
        ".zsav": pyreadstat.read_sav,
        ".por": pyreadstat.read_por,
        ".sas7bdat": pyreadstat.read_sas7bdat,
        ".xpt": pyreadstat.read_xport,
    }
    try:
        table, about = readers[suffix](io.BytesIO(raw), dates_as_pandas_datetime=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from None
    # These programs have no missing text but the empty one.
    table = table.mask(table.isin([""])).infer_objects()
    for name, kind in about.readstat_variable_types.items():
        if kind == "float" and table[name].dtype == float:
            table[name] = as_typed(table[name])
    for name, meanings in about.variable_value_labels.items() if labels else ():
        table[name] = _labelled(table[name], meanings)
    return table


def _labelled(codes: pd.Series, meanings: Mapping[Any, str]) -> pd.Series:
    """Categories in the order of their codes. A measurement with a few labels stays a number."""
    found = sorted(codes.dropna().unique())
    if 2 * sum(code in meanings for code in found) < len(found):
        return codes
    names = {code: meanings.get(code, level_name(code)) for code in found}
    return codes.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values()))))
