"""A design as a saved fit holds it: the user's rows, and what the formula made of them.

Every key below is part of the file format. When a class changes, the reading changes with it
and the keys stay.
"""

import ast
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from scipy.interpolate import BSpline

from bayescox.data.cohort import Dropped
from bayescox.data.design import Design
from bayescox.data.encoding import Coding, EncodedTerm, Encoding
from bayescox.data.evaluation import Scope
from bayescox.data.formula import Formula, Term
from bayescox.data.syntax import Expression, parse_expression, tokenize
from bayescox.data.time_forms import TimeForm
from bayescox.errors import DataError, warn

type Record = dict[str, Any]

_PER_ROW = ("start", "stop", "event", "weights", "stratum", "subject", "offset")
_PLAIN_LABELS = ("string", "bytes", "integer", "floating", "decimal", "boolean", "date", "time")


def store_design(design: Design) -> tuple[Record, dict[str, Any]]:
    """What goes into the file as JSON, and what goes in as netCDF variables."""
    record = {
        "formula": _store_formula(design.formula),
        "encoding": _store_encoding(design.encoding, design.formula),
        "weights": design.weights_column,
        "id": design.id_column,
        "strata": list(design.strata),
        "dropped_by_column": dict(design.dropped.by_column),
        "dropped_events": design.dropped.events,
        "dropped_gaps": design.dropped.gaps,
        "index_names": design.frame.index.names,
    }
    per_row = {name: getattr(design, name) for name in _PER_ROW}
    variables = {name: ("row", values) for name, values in per_row.items() if values is not None}
    return record, variables | {
        "source_row": ("row", design.source_rows),
        "rows_given": design.n + design.dropped.rows,
        "table": ("byte", _store_table(design.frame)),
        "column_check": ("coefficient", _column_check(design.x)[0]),
    }


def restore_design(record: Record, stored: xr.Dataset) -> Design:
    """The design as it was fitted, whatever levels and knots its rows would be given today."""
    formula = _restore_formula(record["formula"])
    encoding = _restore_encoding(record["encoding"], formula)
    frame = pa.ipc.open_file(pa.py_buffer(stored["table"].to_numpy())).read_pandas()
    frame.index.names = [tuple(n) if isinstance(n, list) else n for n in record["index_names"]]
    x = encoding.encode(Scope(frame, encoding.learned, fitting=False))
    check, size = _column_check(x)
    if not (np.abs(check - stored["column_check"].to_numpy()) <= 1e-8 * size).all():
        raise DataError("its formula no longer gives the covariates that were fitted")
    per_row: Record = {n: stored[n].to_numpy() if n in stored else None for n in _PER_ROW}
    _check_rows(per_row, len(frame), len(record["strata"]))
    by_column = {name: int(count) for name, count in record["dropped_by_column"].items()}
    if (given := int(stored["rows_given"])) > len(frame) + sum(by_column.values()):
        raise DataError("its counts of rows do not agree")
    dropped = np.delete(np.arange(given), stored["source_row"].to_numpy())
    events, gaps = (int(record.get(f"dropped_{name}", 0)) for name in ("events", "gaps"))
    return Design(
        **per_row,
        formula=formula,
        frame=frame,
        strata=pd.Index(record["strata"], dtype="str"),
        cluster=None,
        weights_column=record["weights"],
        id_column=record["id"],
        dropped=Dropped(len(dropped), by_column, dropped, events, gaps),
        x=x,
        encoding=encoding,
    )


def _check_rows(per_row: Record, rows: int, strata: int) -> None:
    """Compiled code indexes with these, and checks no bounds."""
    rules: Record = {
        "start": lambda start: (start >= 0) & (start < per_row["stop"]),
        "stop": lambda stop: stop >= 0,
        "event": lambda event: event.dtype == bool and event.any(),
        "weights": lambda weights: weights > 0,
        "stratum": lambda codes: np.array_equal(np.unique(codes), np.arange(strata)),
        "subject": lambda codes: (codes >= 0) & (codes < rows),
        "offset": np.isfinite,
    }
    for name, values in per_row.items():
        if values is not None and not (values.shape == (rows,) and np.all(rules[name](values))):
            raise DataError(f"its variable {name!r} is not that of a cohort of {rows:,} rows")


def _column_check(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weighted sum of each column, which spares the file a copy of them all, and its scale."""
    return np.cos(np.arange(len(x))) @ x, np.linalg.norm(x, axis=0)


def _store_table(frame: pd.DataFrame) -> np.ndarray:
    """Arrow keeps what netCDF would lose: names, category order, time zones, nullable types."""
    index = frame.index
    levels = [_storable(index.get_level_values(place)) for place in range(index.nlevels)]
    index = pd.MultiIndex.from_arrays(levels) if isinstance(index, pd.MultiIndex) else levels[0]
    frame = frame.set_axis(index).rename_axis(columns=None)
    # Notes that the user attached to the table are no part of the model, and may be private.
    frame.attrs = {}
    table, sink = pa.Table.from_pandas(frame), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), dtype=np.uint8)


def _storable(labels: pd.Index) -> pd.Index:
    if isinstance(labels, pd.CategoricalIndex):
        # The unused ones may name people who are not in the fit.
        labels = labels.remove_unused_categories()
    if labels.dtype == object and pd.api.types.infer_dtype(labels) not in _PLAIN_LABELS:
        warn("The table's index holds objects or values of several types. Saving it as text.")
        labels = labels.map(str)
    return labels.rename(None)


def _store_formula(formula: Formula) -> Record:
    """Part by part: `written` may have a `.`, and `str()` may reorder an interaction."""
    return {
        "written": formula.written,
        "outcome": [_store_expression(part) for part in formula.outcome],
        "terms": [
            {
                "variables": [_store_expression(variable) for variable in term.variables],
                "form": term.form.kind,
                "breaks": term.form.breaks,
            }
            for term in formula.terms
        ],
        "strata": [_store_expression(part) for part in formula.strata],
        "offsets": [_store_expression(part) for part in formula.offsets],
    }


def _restore_formula(record: Record) -> Formula:
    def parts(records: list[Record]) -> tuple[Expression, ...]:
        return tuple(map(_restore_expression, records))

    *start, stop, event = parts(record["outcome"])
    terms = (
        Term(parts(term["variables"]), TimeForm(term["form"], tuple(term["breaks"])))
        for term in record["terms"]
    )
    return Formula(
        start=start[0] if start else None,
        stop=stop,
        event=event,
        terms=tuple(terms),
        strata=parts(record["strata"]),
        offsets=parts(record["offsets"]),
        written=record["written"],
    )


def _store_expression(expression: Expression) -> Record:
    record = {"text": expression.text, "column": expression.column}
    if _restore_expression(record) != expression:
        raise DataError(
            f"{expression.text!r} has a line break inside a name or label, and cannot be saved. "
            "Rename it, and fit again."
        )
    return record


def _restore_expression(record: Record) -> Expression:
    text = str(record["text"])
    if record["column"] is None:
        return parse_expression(text, tokenize(text))
    # Through a `.` come names that no formula can spell, such as one with a back-tick.
    column = Expression.of_column(record["column"])
    return Expression(text, column.tree, column.key)


def _store_encoding(encoding: Encoding, formula: Formula) -> Record:
    nodes = {ast.dump(node): ast.unparse(node) for node in _nodes(formula)}
    compared = encoding.learned.get("labels", {})
    return {
        "variables": [
            {
                **_store_expression(variable),
                "labels": coding.labels,
                "levels": None if coding.levels is None else list(coding.levels),
            }
            for variable, coding in encoding.codings.items()
        ],
        "terms": [
            {"picks": term.picks, "labels": term.labels, "reference": term.reference}
            for term in encoding.terms
        ],
        # Keyed by their text, since `ast.dump` differs between versions of Python.
        "learned": {
            nodes[key]: {name: _store_value(value) for name, value in state.items()}
            for key, state in encoding.learned.items()
            if key in nodes
        },
        "compared": {nodes[key]: list(seen) for key, seen in compared.items() if key in nodes},
    }


def _restore_encoding(record: Record, formula: Formula) -> Encoding:
    codings = {
        _restore_expression(variable): Coding(
            tuple(variable["labels"]),
            None if variable["levels"] is None else pd.Index(variable["levels"], dtype="str"),
        )
        for variable in record["variables"]
    }
    terms, first = [], 0
    for term, columns in zip(formula.terms, record["terms"], strict=True):
        picks, labels = tuple(map(tuple, columns["picks"])), tuple(columns["labels"])
        span = slice(first, first + len(labels) * len(term.form.suffixes))
        reference = None if columns["reference"] is None else str(columns["reference"])
        terms.append(EncodedTerm(term, picks, labels, reference, span))
        first = span.stop
    keys = {ast.unparse(node): ast.dump(node) for node in _nodes(formula)}
    learned = {
        keys[text]: {name: _restore_value(value) for name, value in state.items()}
        for text, state in record["learned"].items()
    }
    learned["labels"] = {
        keys[text]: pd.Index(seen, dtype="str") for text, seen in record["compared"].items()
    }
    return Encoding(tuple(terms), codings, learned)


def _nodes(formula: Formula) -> Iterator[ast.expr]:
    variables = [variable for term in formula.terms for variable in term.variables]
    for part in [*variables, *formula.strata, *formula.offsets]:
        yield from (node for node in ast.walk(part.tree) if isinstance(node, ast.expr))


def _store_value(value: Any) -> Any:
    """Something that a function such as `ns` learned from the fitted rows."""
    match value:
        case BSpline():
            return {"knots": value.t.tolist(), "degree": value.k}
        case pd.Index():
            return {"labels": list(value)}
        case np.ndarray():
            return {"numbers": value.tolist()}
        case dict():
            return {"by_degree": list(value.items())}
    return value


def _restore_value(value: Any) -> Any:
    match value:
        case {"knots": knots, "degree": degree}:
            return BSpline(knots, np.eye(len(knots) - degree - 1), degree)
        case {"labels": labels}:
            return pd.Index(labels, dtype="str")
        case {"numbers": numbers}:
            return np.array(numbers, dtype=float)
        case {"by_degree": pairs}:
            return dict(pairs)
    return value
