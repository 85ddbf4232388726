"""The difference between two covariate profiles, from only the columns that matter to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescox.data.columns import column_names, level_name, select_columns
from bayescox.data.design import Design, Profiles, as_frame
from bayescox.data.encoding import Encoding
from bayescox.data.evaluation import Scope
from bayescox.data.groups import group_rows
from bayescox.data.prediction_times import as_times
from bayescox.errors import DataError, OptionError, check_choice, check_number, listing, suggestion

_PROBES = 101

type Columns = dict[str, pd.Series]
type Steps = Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Contrast:
    """Comparisons whose log hazard ratios at time t are `offset + (x * g(t)) @ coefficients`."""

    labels: pd.Index
    x: np.ndarray
    offset: np.ndarray

    def at_times(self, encoding: Encoding, times: Any) -> "Contrast":
        """Each comparison at each of `times`, with `g` multiplied into `x`."""
        if times is None:
            check_constant(encoding, self.x, "times=")
            return self
        times = as_times(times)
        x = (self.x[:, None] * time_functions(encoding, times)).reshape(-1, self.x.shape[1])
        return Contrast(self.labels.repeat(len(times)), x, self.offset.repeat(len(times)))


def check_constant(encoding: Encoding, x: np.ndarray, option: str, *, smooth: bool = False) -> None:
    """Refuse to combine coefficients that change with time when no time is given.

    `smooth` says whether smooth effects count; a Cox fit holds them constant.
    """
    varies = encoding.varies
    for term in encoding.terms:
        varies[term.coefficients] |= smooth and term.term.form.kind == "smooth"
    used = varies & x.any(axis=0)
    if varying := [term.term.name for term in encoding.terms if used[term.coefficients].any()]:
        raise OptionError(f"The effect of {listing(varying)} changes with time. Give {option}.")


def time_functions(encoding: Encoding, times: np.ndarray) -> np.ndarray:
    """The encoding's functions of time, at times that the user chose."""
    if (times == 0).any() and any(term.term.form.kind == "log" for term in encoding.terms):
        raise OptionError('An effect with form="log" has no value at time 0. Give a later time.')
    return encoding.time_functions(times)


def contrast(
    design: Design, profile: Any = None, reference: Any = None, *, per: Any = None, at: Any = None
) -> Contrast:
    """`profile` against `reference`, or an increase of `per`, with both sides holding `at`.

    Each maps columns to a value or to a list of values, one for each comparison.
    """
    shared = _read(design, at, "at")
    if per is not None and profile is None and reference is None:
        return _increase(design, per, shared)
    if per is not None or profile is None or reference is None:
        raise OptionError(
            'Give two profiles, as in ({"age": 70}, {"age": 60}), or else an increase, as in '
            'per={"age": 10}.'
        )
    one, other = _read(design, profile, "profile"), _read(design, reference, "reference")
    if lone := sorted(one.keys() ^ other.keys()):
        raise OptionError(
            f"Only one of the two profiles has {listing(lone)}. Give it in both, or in at= if "
            "they share the value."
        )
    if twice := [name for name in one if name in shared]:
        raise OptionError(f"{listing(twice)} is in the profiles and in at=. Give it once.")
    sides = _tables(one | shared, other | shared)
    return Contrast(_labels(*sides), *_difference(design, *sides))


def _read(design: Design, values: Any, option: str) -> Columns:
    """The predictors in a mapping, or in a frame or its row, which may hold other columns too."""
    known = design.formula.predictor_columns
    if values is None:
        return {}
    if isinstance(values, Mapping):
        for name in values:
            if name not in known:
                raise DataError(
                    f"{option} has {name!r}, which is not a column that the model's terms use. "
                    f"{suggestion(name, known)}"
                )
        listed = {k: v if pd.api.types.is_list_like(v) else [v] for k, v in values.items()}
        return {name: pd.Series(list(value)) for name, value in listed.items()}
    frame = as_frame(values)
    if not hasattr(frame, "columns"):
        raise OptionError(f'{option} must map columns to values, as in {{"age": 60}}.')
    frame = select_columns(frame, [name for name in known if name in column_names(frame)])
    return dict(frame.reset_index(drop=True).items())


def _tables(*sides: Columns) -> list[pd.DataFrame]:
    """The sides as frames of one length, with single values repeated."""
    lengths = {len(column) for side in sides for column in side.values()}
    if not lengths or 0 in lengths:
        raise OptionError("The profiles give no value for any column of the model.")
    if len(lengths - {1}) > 1:
        raise OptionError(
            f"The lists of values have lengths {listing(sorted(lengths - {1}))}. Give each column "
            "one value, or one for each comparison."
        )
    rows = np.arange(max(lengths))
    tables = [
        pd.DataFrame({k: v.iloc[rows % len(v)].reset_index(drop=True) for k, v in side.items()})
        for side in sides
    ]
    return [table[tables[0].columns] for table in tables]


def _labels(one: pd.DataFrame, other: pd.DataFrame) -> pd.Index:
    def spell(name: str, a: object, b: object) -> str:
        return f"{name}={' vs '.join(dict.fromkeys(map(level_name, (a, b))))}"

    rows = zip(one.itertuples(index=False), other.itertuples(index=False), strict=True)
    return pd.Index([", ".join(map(spell, one.columns, *pair)) for pair in rows], name="contrast")


def _difference(
    design: Design, one: pd.DataFrame, other: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    changed = {name for name in one if one[name].tolist() != other[name].tolist()}
    formula = design.formula
    parts = [(term.name, term.columns) for term in formula.terms]
    parts += [(part.text, frozenset(part.columns)) for part in (*formula.offsets, *formula.strata)]
    for name, columns in parts:
        if columns & changed and (absent := sorted(columns - set(one))):
            raise DataError(
                f"Through {name!r}, the effect of {listing(sorted(columns & changed))} depends on "
                f"{listing(absent)}. Give a value in at=, as in at={{{absent[0]!r}: ...}}."
            )
    for part in formula.strata:
        if changed.intersection(part.columns):
            scope = Scope(pd.concat([one, other]), design.encoding.learned, fitting=False)
            strata = group_rows([part], scope, limited=False)
            if np.diff(strata.codes.reshape(2, -1), axis=0).any():
                raise OptionError(
                    f"The profiles differ in strata({part.text}). Each stratum has its own "
                    "baseline, so there is no hazard ratio between two of them."
                )
    a, b = _encode(design, one), _encode(design, other)
    return a.x - b.x, a.offset - b.offset


def _encode(design: Design, given: pd.DataFrame) -> Profiles:
    """Encode rows, taking the columns that cancel from a fitted row."""
    frame = design.frame.iloc[np.zeros(len(given), dtype=int)].reset_index(drop=True)
    frame[list(given)] = given
    return design.profiles(frame, stratified=False)


def _increase(design: Design, per: Any, shared: Columns) -> Contrast:
    if not (isinstance(per, Mapping) and len(per) == 1):
        raise OptionError('per takes one column and its increase, as in per={"age": 10}.')
    _read(design, per, "per")
    ((name, step),) = per.items()
    check_number(f"The increase in {name!r}", step)
    start = shared.get(name, design.frame[name])
    factors = [v for v, coding in design.encoding.codings.items() if coding.levels is not None]
    if start.dtype.kind not in "iuf" or (
        name not in shared and any(name in variable.columns for variable in factors)
    ):
        raise OptionError(
            f"The model does not use {name!r} as a plain number, so per= does not apply. "
            f"Compare two values, as in ({{{name!r}: a}}, {{{name!r}: b}})."
        )
    start = start.astype(float)
    if name in shared:
        sides = _tables(shared | {name: start + step}, shared)
        return Contrast(_labels(*sides), *_difference(design, *sides))

    # No starting value is needed if every one in the data's range gives the same contrast.
    table = _tables({name: pd.Series([f"{step:+.10g}"])} | shared)[0]
    probes = np.tile(np.linspace(start.min(), start.max(), _PROBES), len(table))
    rows = table.loc[table.index.repeat(_PROBES)].reset_index(drop=True)
    shifts = np.maximum([float(step), -float(step)], 0)
    sides = [pd.DataFrame(dict(rows) | {name: probes + shift}) for shift in shifts]
    both = np.column_stack(_difference(design, *sides)).reshape(len(table), _PROBES, -1)
    if not np.allclose(both, both[:, :1], rtol=1e-7, atol=0):
        raise OptionError(
            f"The effect of {name!r} is not a straight line, so it depends on where the increase "
            f"starts. Give that in at=, as in at={{{name!r}: {start.median():.10g}}}."
        )
    labels = _labels(table, table).str.replace(f"{name}=", f"{name} ", n=1)
    return Contrast(labels, both[:, 0, :-1], both[:, 0, -1])


def read_steps(encoding: Encoding, per: Steps) -> tuple[np.ndarray, dict[str, str]]:
    """The power to raise each hazard ratio to, and what to add to the labels of those in `per`."""
    if not isinstance(per, Mapping):
        raise OptionError(f'per must name its terms, as in {{"age": 10}}, not be {per!r}.')
    measurements = [name for term in encoding.terms if not term.reference for name in term.names]
    for name, step in per.items():
        check_choice("per", name, measurements)
        check_number(f"per for {name!r}", step, above=0)
    notes = {name: f", per {float(step):,.10g}" for name, step in per.items()}
    return np.array([float(per.get(name, 1)) for name in encoding.names]), notes
