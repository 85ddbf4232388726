"""What a column of the user's table holds: numbers, truth values, dates or categories.

Numbers are float arrays, truth values bool arrays and dates datetime64 arrays. Categories are
a `pandas.Categorical` whose levels are text.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayescox.errors import DataError, listing, suggestion, warn

# How R, SAS, Stata, SQL, pandas and spreadsheets write a missing value. "None" is a real label.
MISSING_MARKS = ("NA", ".", "#N/A", "#NULL!", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N")
# Past this, labels identify subjects or matched sets, and no table will list them in order.
_MAX_SORTED_LABELS = 50_000
_POWERS_OF_TEN = 10.0 ** np.arange(23)
_LARGEST_EXACT_INTEGER = 2**53
_FEW = 100
_INVISIBLE = re.compile("[\0\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
# Pairs such as Aa or b/B, but not the Roman numeral ii.
_GENOTYPE = r"(([a-hj-z])/?\2)+"

type Values = np.ndarray | pd.Categorical


class Text(pd.Categorical):
    """Categories that arrived as plain text, and so may be numbers with a typing error."""


class CellError(Exception):
    """A fault in some rows, raised where neither their labels nor the term's name is known."""

    def __init__(self, problem: str, rows: np.ndarray, fix: str = "") -> None:
        self.problem, self.rows, self.fix = problem, rows, fix

    def about(self, subject: str, index: pd.Index) -> DataError:
        where = name_rows(index, self.rows)
        return DataError(f"{subject!r} {self.problem} in {where}. {self.fix}".strip())


def name_rows(index: pd.Index, rows: np.ndarray) -> str:
    """The marked rows, by the labels that the user's table gives them."""
    labels = index[rows]
    return f"row{'s' * (len(labels) > 1)} {listing(labels, limit=5)}"


def is_frame(data: Any) -> bool:
    """Whether `data` is a pandas or polars frame."""
    return isinstance(data, pd.DataFrame) or hasattr(data, "get_column")


def column_names(data: Any) -> list[str]:
    """The column names of a pandas or polars frame."""
    if not is_frame(data):
        fix = " To open a file, use bc.read_table." * isinstance(data, str | PathLike)
        raise DataError(
            f"The data must be a pandas or polars frame, not {type(data).__name__}.{fix}"
        )
    names = data.columns
    return [str(name) for name in (names.tolist() if isinstance(names, pd.Index) else names)]


def check_present(names: Iterable[str], present: Sequence[str]) -> None:
    """Refuse a name that is not that of exactly one column."""
    for name in names:
        if name not in present:
            raise DataError(f"The data have no column {name!r}. {suggestion(name, present)}")
        if present.count(name) > 1:
            raise DataError(f"The data have more than one column named {name!r}. Rename one.")


def select_columns(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """A pandas frame of the named columns, with labels tidied and blank labels made missing."""
    present = column_names(data)
    check_present(names, present)
    if isinstance(data, pd.DataFrame):
        frame = data.take([present.index(name) for name in names], axis=1)
        if frame.columns.dtype != "str":
            frame = frame.set_axis(names, axis=1)
    else:
        frame = as_pandas(data, names)
    for name in _label_columns(frame):
        frame[name] = _tidy_column(frame[name])
    for name, dtype in zip(names, frame.dtypes.tolist(), strict=True):
        if dtype.kind == "f" and getattr(dtype, "itemsize", None) == 4:
            frame[name] = as_typed(frame[name])
    return frame


def as_typed(single: pd.Series) -> np.ndarray:
    """Single-precision numbers as the decimals of up to six digits that they were made from.

    Merely widened, a stored 1.2 would be above 1.2.
    """
    values = single.to_numpy(dtype=float, na_value=np.nan)
    decimals = _POWERS_OF_TEN.searchsorted(1e6 / np.maximum(np.abs(values), 1e-30)) - 1
    scale = _POWERS_OF_TEN[decimals.clip(0)]
    rounded = np.rint(values * scale) / scale
    return np.where(rounded.astype(np.float32) == values, rounded, values)


def _label_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that hold neither numbers, truth values nor dates."""
    types = zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)
    return [name for name, dtype in types if dtype.kind not in "biufmM"]


def as_pandas(data: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A pandas frame as it is, or a polars frame (only its columns `names`, if given) as one."""
    if isinstance(data, pd.DataFrame):
        return data
    names = data.columns if names is None else names
    columns = {name: _from_polars(data.get_column(name)) for name in names}
    return pd.DataFrame(columns, index=range(len(data)))


def _from_polars(column: Any) -> pd.Series:
    # Only a polars Enum states an order of levels; a Categorical's follows the rows.
    is_unordered = str(column.dtype).startswith("Categorical")
    return (column.cast(str) if is_unordered else column).to_pandas()


def _tidy_column(column: pd.Series) -> Any:
    """A column of objects, text or categories, as the plainest type that holds its values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        merged, levels = pd.factorize(_tidy_labels(column.cat.categories))
        return pd.Categorical.from_codes(_recode(column.array.codes, np.append(merged, -1)), levels)
    if column.dtype.kind != "U" and not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object)
        match pd.api.types.infer_dtype(column):
            case "decimal":
                return column.where(column.notna(), np.nan).astype(float).array
            case "complex":
                raise DataError(f"{column.name!r} holds complex numbers.")
        if (converted := column.convert_dtypes()).dtype.kind in "biufmM":
            return converted.array
    try:
        codes, found = pd.factorize(column)
    except TypeError:
        raise DataError(f"{column.name!r} holds lists or the like, not single values.") from None
    labels = _tidy_labels(found)
    if column.dtype == labels.dtype and labels.equals(found):
        return column.array
    return labels.array.take(codes, allow_fill=True)


def _tidy_labels(values: pd.Index) -> pd.Index:
    labels = level_names(values)
    untidy = labels.str.contains("^$|^ | $|  |[^ -~]")
    if not untidy.any():
        return labels
    tidied = labels.array.copy()
    tidied[untidy] = [tidy_label(label) or None for label in labels[untidy].tolist()]
    return pd.Index(tidied)


def tidy_label(label: str) -> str:
    """A label without stray spaces or unseen characters, each accent stored in one way."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", label).split()))


def _fold(labels: pd.Index) -> pd.Index:
    """Labels without what only the keyboard decides: case, width and a final full stop."""
    if labels.str.contains("[^ -~]").any():
        labels = labels.str.normalize("NFKC")
    return labels.str.lower().str.rstrip(".")


def with_merged_labels(frame: pd.DataFrame, exact: Collection[object] = ()) -> pd.DataFrame:
    """The frame with the spellings of each label made one, except in the columns `exact`."""
    frame = frame.copy(deep=False)
    for name in _label_columns(frame):
        if name not in exact:
            frame[name] = _merge_spellings(frame[name])
    return frame


def _merge_spellings(column: pd.Series) -> pd.Series:
    """A column in which labels that differ only in case take their commonest spelling.

    The levels of a categorical column were declared, so they stay apart, as do identifiers.
    """
    if column.iloc[: 2 * _MAX_SORTED_LABELS].nunique() > _MAX_SORTED_LABELS:
        return column
    if _fold(pd.Index(column.unique(), dtype="str")).is_unique:
        return column
    counts = column.value_counts(sort=False)
    counts = counts[counts > 0]
    labels = counts.index.astype("str")
    clashing = counts.set_axis(labels)[_fold(labels).duplicated(keep=False)].sort_index()
    spellings: dict[str, list[str]] = {}
    commonest_first = clashing.sort_values(ascending=False, kind="stable").index
    for folded, label in zip(_fold(commonest_first), commonest_first, strict=True):
        spellings.setdefault(folded, []).append(label)
    genotypes = [labels for folded, labels in spellings.items() if re.fullmatch(_GENOTYPE, folded)]
    if isinstance(column.dtype, pd.CategoricalDtype):
        if len(spellings) > len(genotypes):
            warn(
                f"The categories {listing(clashing.index)} of {column.name!r} differ only in "
                "letter case or the like, and count as separate groups. To merge them, make the "
                "column text."
            )
        return column
    if genotypes:
        raise DataError(
            f"{column.name!r} has the labels {listing(genotypes[0])}, which differ only in case "
            "and may be genotypes. Make the column categorical to keep them apart, or "
            "correct the spelling."
        )
    merged = {other: labels[0] for labels in spellings.values() for other in labels[1:]}
    if not merged:
        return column
    pairs = ", ".join(f"{other!r} as {label!r}" for other, label in list(merged.items())[:5])
    warn(f"{column.name!r} has labels that differ only in case or the like. Reading {pairs}.")
    return column.map(merged).fillna(column)


def read_column(column: pd.Series) -> Values:
    """The values of a column that has none missing."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _categorical(column.array.codes, dtype.categories)
    if dtype.kind == "b":
        return column.to_numpy(dtype=bool)
    if dtype.kind == "f":
        return column.to_numpy(dtype=float)
    if dtype.kind in "iu" and (whole := column.to_numpy()).max() <= _LARGEST_EXACT_INTEGER:
        return whole.astype(float)
    if dtype.kind == "m":
        return pd.TimedeltaIndex(column).to_numpy() / np.timedelta64(1, "D")
    if dtype.kind == "M":
        return pd.DatetimeIndex(column).tz_localize(None).to_numpy()
    return as_text(column)


def as_text(values: pd.Series | np.ndarray) -> Text:
    """Labels as categories: numbers first and by size, then the rest in alphabetical order."""
    codes, found = pd.factorize(values)
    labels = level_names(pd.Index(found))
    if len(labels) > _MAX_SORTED_LABELS:
        return Text.from_codes(codes, labels)
    ordered = pd.Index(sorted(labels.tolist(), key=_natural_order), dtype="str")
    return Text.from_codes(_recode(codes, ordered.get_indexer(labels)), ordered, validate=False)


def _recode(codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`new[codes]`, in the small type that pandas would otherwise convert it to."""
    return new.astype(np.min_scalar_type(-len(new) - 2)).take(codes)


def _natural_order(label: str) -> tuple[float, str, str]:
    number = float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label) else np.inf
    return number, label.casefold(), label


def level_name(value: object) -> str:
    """The label of a level, the same for 2 and 2.0."""
    if isinstance(value, float):
        exact = value.is_integer() and abs(value) <= _LARGEST_EXACT_INTEGER
        return str(int(value)) if exact else f"{value:.15g}"
    return str(value)


def level_names(values: pd.Index) -> pd.Index:
    """`level_name` of each value, without a loop where there may be a level for every row."""
    if values.dtype == "str":
        return values
    if len(values) < _FEW:
        return pd.Index([level_name(value) for value in values], dtype="str")
    if values.dtype == float and ((values % 1 == 0) & (abs(values) < _LARGEST_EXACT_INTEGER)).all():
        values = values.astype(np.int64)
    if values.dtype.kind in "iuU" or isinstance(values.dtype, pd.StringDtype):
        return values.astype("str")
    return pd.Index([level_name(value) for value in values], dtype="str")


def _categorical(codes: np.ndarray, levels: Any) -> pd.Categorical:
    """The categories that `codes` pick from `levels`, labelled, and without the unused."""
    used = np.bincount(codes, minlength=len(levels)) > 0
    labels = level_names(levels if used.all() else levels[used])
    if used.all() and labels.is_unique:
        return pd.Categorical.from_codes(codes, labels, validate=False)
    # Numbers that differ by rounding noise share a label, and so a level.
    merged, labels = pd.factorize(labels)
    codes = _recode(codes, merged[np.cumsum(used) - 1])
    return pd.Categorical.from_codes(codes, labels, validate=False)


def as_categories(values: Values) -> pd.Categorical:
    """Any values as categories, with no level that is unused."""
    if isinstance(values, pd.Categorical):
        return _categorical(values.codes, values.categories)
    if np.ndim(values) != 1:
        raise ValueError("a factor needs exactly one column")
    if values.dtype.kind in "bif" and len(values):
        # Small whole numbers are their own codes, which spares hashing every row.
        low, high = values.min(), values.max()
        if 0 <= low <= high < _FEW:
            codes = values.astype(np.int8)
            if values.dtype.kind != "f" or (codes == values).all():
                return _categorical(codes, pd.Index(np.arange(high + 1).astype(values.dtype)))
    codes, found = pd.factorize(values, sort=True, use_na_sentinel=False)
    return _categorical(codes, pd.Index(found))


def as_numbers(values: Any, fix: str = "Correct those cells.") -> np.ndarray:
    """Any values as floats; text must spell numbers."""
    if isinstance(values, pd.Categorical):
        numbers = pd.to_numeric(values.categories, errors="coerce").to_numpy(float)[values.codes]
        if (faulty := ~np.isfinite(numbers)).any():
            found = listing(values[faulty].unique(), limit=5)
            raise CellError(f"must be a number but has {found}", faulty, fix)
        return numbers
    if isinstance(values, str) and np.isnan(pd.to_numeric(values, errors="coerce")):
        raise ValueError(f"{values!r} is text, and a number is needed here")
    if np.asarray(values).dtype.kind == "M":
        raise ValueError("it holds dates; write days(earlier, later) for the time between two")
    return np.asarray(values, dtype=float)


def check_finite(values: Any) -> None:
    """Refuse numbers that are infinite or undefined."""
    if isinstance(values, np.ndarray) and values.dtype == float and not np.isfinite(values).all():
        faulty = ~np.isfinite(values).reshape(len(values), -1).all(axis=1)
        raise CellError("is infinite or undefined", faulty, "Correct or remove those rows.")


def find_level(levels: pd.Index, value: object) -> int:
    """The position of `value` among `levels`, or -1. Letter case counts only where it must."""
    return int(find_levels(levels, pd.Categorical([tidy_label(level_name(value))]))[0])


def find_levels(levels: pd.Index, values: pd.Categorical) -> np.ndarray:
    """`find_level` for each row."""
    places = levels.get_indexer(values.categories)
    if (unmatched := places < 0).any():
        folded = _fold(levels)
        distinct = np.flatnonzero(~folded.duplicated(keep=False))
        found = folded[distinct].get_indexer(_fold(values.categories[unmatched]))
        places[unmatched] = np.append(distinct, -1)[found]
    return places[values.codes]
