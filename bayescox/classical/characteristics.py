"""The table of baseline characteristics by group that opens most clinical papers."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescox.classical.inference import chi_square_p
from bayescox.data.cohort import Dropped, complete_rows, named_columns
from bayescox.data.columns import (
    as_categories,
    column_names,
    select_columns,
    with_merged_labels,
)
from bayescox.data.evaluation import Scope
from bayescox.data.formula import Formula, parse_formula, variable_name
from bayescox.data.groups import group_rows, read_variable
from bayescox.data.syntax import Expression, tokenize
from bayescox.display import Block, Printable, format_p
from bayescox.errors import DataError, FormulaError, OptionError, listing, warn

MAX_GROUPS = 50
_EXAMPLE = "arm ~ age + factor(stage)"
_COLUMNS = ["variable", "level", "group", "n", "percent", "mean", "sd", "median", "q1", "q3"]
_SMALL_EXPECTED = 5

type Test = tuple[str, float, float, float, float]


@dataclass(frozen=True, eq=False, repr=False)
class BaselineTable(Printable):
    """Characteristics by group, as `bc.baseline_table` returns them.

    `table` has a row for each `variable`, `level` and `group`, the group "all" included: `n` and
    `percent` for a category, and `n mean sd median q1 q3` for a number, whose level is blank.
    `tests` has a row for each variable: `test statistic df df2 p`.
    """

    table: pd.DataFrame
    tests: pd.DataFrame
    sizes: pd.Series
    missing: pd.Series
    dropped: Dropped
    sparse: tuple[str, ...]

    def formatted(self) -> pd.DataFrame:
        """The table as text for a paper: mean (SD) or count (%), with a column for each group."""
        rows = {"n": {group: f"{size:,}" for group, size in self.sizes.items()}}
        for name, block in self.table.groupby("variable", sort=False):
            spread = block["sd"].max()
            digits = int(np.clip(2 - np.floor(np.log10(spread)), 0, 12)) if spread > 0 else 1
            labels = [f"{name}[{level}]" if level else name for level in block["level"]]
            for label, row in zip(labels, block.itertuples(), strict=True):
                if row.level:
                    cell = f"{row.n:,} ({row.percent:.1f}%)"
                else:
                    cell = f"{row.mean:,.{digits}f} ({row.sd:,.{digits}f})"
                known = cell.replace("(nan)", "").strip() if row.n or row.percent == 0 else ""
                rows.setdefault(label, {})[row.group] = known
            if name in self.tests.index:
                rows[labels[0]]["p"] = format_p(self.tests.loc[name, "p"])
            if self.missing.any():
                rows[labels[0]]["missing"] = f"{self.missing[name]:,}"
        return pd.DataFrame.from_dict(rows, orient="index").fillna("")

    def _describe(self) -> tuple[str, Sequence[Block]]:
        notes = ["Cells are mean (SD) or count (%)."]
        if len(self.tests):
            notes[0] += " Tests are Welch's for means and Pearson's chi-square for counts."
        if self.sparse:
            notes.append(
                f"Some expected counts are below {_SMALL_EXPECTED} for {listing(self.sparse)}, "
                "so the chi-square p-value is rough there."
            )
        facts = {"Rows dropped": str(self.dropped)}
        return "Baseline characteristics", [facts, self.formatted(), *notes]


def baseline_table(
    formula: str,
    data: Any,
    *,
    id: str | None = None,
    start: str | None = None,
    complete_cases: bool = False,
) -> BaselineTable:
    """Describe variables by group, and test whether the groups differ.

    Text, truth values, 0/1 columns and `factor()` are counted, and compared by Pearson's
    chi-square without a continuity correction. Other numbers are averaged, and compared by
    Welch's (1947) t test, first group less second, or his (1951) F test for more groups.

    Parameters
    ----------
    formula
        The group on the left and the variables on the right: `"arm ~ age + factor(stage)"`, or
        `"arm ~ ."` for every other column. With nothing on the left there are no groups.
    data
        A pandas or polars frame.
    id
        The column that names the subject, if a subject has several rows. Each then counts once.
    start
        The column of times that says which of a subject's rows is the first. By default it is
        the first in `data`.
    complete_cases
        Whether to drop every row with a missing value, as a model of these variables does.
        Otherwise each variable is described on the rows that have it.

    Examples
    --------
    >>> import bayescox as bc
    >>> table = bc.baseline_table("sex ~ age", bc.datasets.load("lung"))
    >>> table.formatted().loc["age"].tolist()
    ['62.45 (9.07)', '63.34 (9.14)', '61.08 (8.85)', '0.064']
    """
    ids = named_columns(id=id, start=start)
    if start is not None and id is None:
        raise OptionError("start= picks one row for each subject, so it needs id=.")
    by, parsed = _parse(formula, column_names(data), ids)
    variables = [term.variables[0] for term in parsed.terms]
    group_columns = [name for part in by for name in part.columns]
    columns = list(dict.fromkeys([*group_columns, *parsed.predictor_columns, *ids]))
    required = columns if complete_cases else [*group_columns, *ids]
    frame, dropped = _rows_to_describe(select_columns(data, columns), required, id, start)
    groups = group_rows(by, Scope(frame))
    if len(groups.categories) > MAX_GROUPS:
        raise DataError(
            f"{by[0].label!r} makes {len(groups.categories):,} groups, and the limit is "
            f"{MAX_GROUPS}. Group a measurement with cut()."
        )
    labels = ["all", *(groups.categories if by else [])]

    rows, tests, missing, sparse = [], {}, {}, []
    holes = frame.isna().to_numpy()
    for variable in variables:
        name = variable_name(variable)
        known = ~holes[:, np.isin(list(frame), variable.columns)].any(axis=1)
        missing[name], group = int((~known).sum()), groups.codes[known]
        if not known.any():
            raise DataError(f"{name!r} is missing in every row. Remove it.")
        values = _read(variable, Scope(frame if known.all() else frame[known]))
        if isinstance(values, pd.Categorical):
            counts = _cross(values, group, len(groups.categories))
            rows += [(name, *row) for row in _count_rows(counts, values.categories, labels)]
            tests[name], is_sparse = _pearson(counts)
            sparse += [name] * is_sparse
        else:
            parts = [values, *(values[group == g] for g in range(len(labels) - 1))]
            summaries = np.array([_summarise(part) for part in parts])
            for label, (n, *rest) in zip(labels, summaries, strict=True):
                rows.append((name, "", label, int(n), np.nan, *rest))
            tests[name] = _welch(*summaries[1:, :3].T)
    results = pd.DataFrame.from_dict(
        tests if by else {}, orient="index", columns=["test", "statistic", "df", "df2", "p"]
    )
    sizes = [len(frame), *np.bincount(groups.codes)][: len(labels)]
    return BaselineTable(
        table=pd.DataFrame(rows, columns=_COLUMNS),
        tests=results.rename_axis("variable"),
        sizes=pd.Series(sizes, pd.Index(labels, name="group"), name="n"),
        missing=pd.Series(missing, name="missing"),
        dropped=dropped,
        sparse=tuple(sparse),
    )


def _parse(
    formula: str, columns: Sequence[str], ids: list[str]
) -> tuple[list[Expression], Formula]:
    """The grouping variable, if there is one, and a formula whose terms are the variables."""
    tildes = [t for t in tokenize(formula) if t.text == "~"] if isinstance(formula, str) else []
    if len(tildes) != 1:
        raise FormulaError(
            f"The formula comes first, with a group, one ~ and variables: {_EXAMPLE}."
        )
    left, right = formula[: tildes[0].start].strip() or "1", formula[tildes[0].end :]
    if left.startswith("Surv("):
        raise FormulaError(
            f"baseline_table takes a group on the left, not Surv(): {_EXAMPLE}, or "
            "status == 2 ~ age to compare by outcome."
        )
    # The group stands in for the outcome, so that "." leaves it out.
    parsed = parse_formula(f"Surv(1, {left}) ~ {right}", columns, ids)
    plain = [t for t in parsed.terms if len(t.variables) == 1 and t.form.kind == "constant"]
    others = parsed.start or parsed.strata or parsed.offsets or parsed.cluster
    # In a formula, + means "and"; here it would silently add two columns up.
    summed = isinstance(parsed.event.tree, ast.BinOp)
    if others or summed or not plain or len(plain) < len(parsed.terms):
        raise FormulaError(
            f"baseline_table takes one group and plain variables joined by +, as in {_EXAMPLE}: "
            "no interactions, strata(), offset(), cluster() or tv()."
        )
    return [] if left == "1" else [parsed.event], parsed


def _rows_to_describe(
    frame: pd.DataFrame, required: list[str], id: str | None, start: str | None
) -> tuple[pd.DataFrame, Dropped]:
    """Each subject's first row, if it has the `required` columns, with spellings merged."""
    if id is not None:
        frame = _first_rows(frame, id, start)
    needed = frame.loc[:, frame.columns.isin(required)]
    _, dropped = complete_rows(needed)
    if dropped.rows:
        warn(dropped.sentence(len(frame)))
        frame = frame[needed.notna().all(axis=1).to_numpy()]
    return with_merged_labels(frame, [id]), dropped


def _first_rows(frame: pd.DataFrame, id: str, start: str | None) -> pd.DataFrame:
    if start is not None:
        if frame[start].dtype.kind not in "iufmM":
            raise DataError(f"start= needs numbers or dates, and {start!r} has neither.")
        frame = frame.sort_values(start, kind="stable")
    elif (changing := frame.groupby(id).nunique().max() > 1).any():
        warn(
            f"Some subjects' rows differ in {listing(changing.index[changing])}, and the first in "
            "the table is described. Name the column of their times with start=."
        )
    return frame[(~frame[id].duplicated() | frame[id].isna()).to_numpy()]


def _read(variable: Expression, scope: Scope) -> np.ndarray | pd.Categorical:
    values = read_variable(variable, scope)
    if isinstance(values, pd.Categorical):
        return values
    numbers = scope.numbers(variable)
    return numbers if ((numbers != 0) & (numbers != 1)).any() else as_categories(numbers)


def _cross(values: pd.Categorical, group: np.ndarray, count: int) -> np.ndarray:
    """The counts, with a row for each level and a column for each group."""
    cells = values.codes.astype(np.int64) * count + group
    return np.bincount(cells, minlength=len(values.categories) * count).reshape(-1, count)


def _count_rows(counts: np.ndarray, levels: pd.Index, labels: list[str]) -> list[tuple]:
    counts = np.column_stack([counts.sum(axis=1), counts])
    percents = 100 * counts / np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)
    return [
        (level, label, counts[i, j], percents[i, j], *[np.nan] * 5)
        for i, level in enumerate(levels)
        for j, label in enumerate(labels)
    ]


def _summarise(values: np.ndarray) -> list[float]:
    """The count, mean, standard deviation, median and quartiles."""
    if len(values) == 0:
        return [0, *[np.nan] * 5]
    # One sort is several times faster than np.quantile.
    ordered = np.sort(values)
    sd = ordered.std(ddof=1) * (ordered[0] < ordered[-1]) if len(values) > 1 else np.nan
    places = np.array([0.5, 0.25, 0.75]) * (len(values) - 1)
    low, high = ordered[places.astype(int)], ordered[np.ceil(places).astype(int)]
    return [len(values), ordered.mean(), sd, *(low + places % 1 * (high - low))]


def _pearson(counts: np.ndarray) -> tuple[Test, bool]:
    """The test of independence, and whether any expected count is small."""
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    chisq = ((counts - expected) ** 2 / expected).sum() if df else np.nan
    test = ("chi-square", chisq, df, np.nan, float(chi_square_p(chisq, df)))
    return test, bool(df and expected.min() < _SMALL_EXPECTED)


def _welch(n: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> Test:
    """The test of equal means; missing where a group is too small or too uniform for it."""
    k, mean, variance, n = int((n > 0).sum()), mean[n > 0], (sd**2 / n)[n > 0], n[n > 0]
    if k == 2 and variance.sum() > 0:
        t = (mean[0] - mean[1]) / np.sqrt(variance.sum())
        df = variance.sum() ** 2 / (variance**2 / (n - 1)).sum()
        return "Welch t", t, df, np.nan, 2 * special.stdtr(df, -abs(t))
    if k > 2 and (variance > 0).all():
        share = 1 / variance / (1 / variance).sum()
        imbalance = ((1 - share) ** 2 / (n - 1)).sum() / (k**2 - 1)
        between = ((mean - share @ mean) ** 2 / variance).sum() / (k - 1)
        f, df2 = between / (1 + 2 * (k - 2) * imbalance), 1 / (3 * imbalance)
        return "Welch F", f, k - 1, df2, special.fdtrc(k - 1, df2, f)
    return "Welch F" if k > 2 else "Welch t", np.nan, np.nan, np.nan, np.nan
