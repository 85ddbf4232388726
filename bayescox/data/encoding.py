"""The terms of a formula as columns of numbers, for the fitted rows and for new ones."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from bayescox.data.bases import State
from bayescox.data.columns import as_categories, as_numbers
from bayescox.data.evaluation import Scope
from bayescox.data.formula import Formula, Term, variable_name
from bayescox.data.groups import group_rows, match_levels, read_variable
from bayescox.data.syntax import Expression
from bayescox.errors import DataError, listing

MAX_COEFFICIENTS = 1_000
MAX_CELLS = 1_000_000_000


@dataclass(frozen=True)
class Coding:
    """How one variable becomes columns: a label for each, and a factor's levels."""

    labels: tuple[str, ...]
    levels: pd.Index | None = None

    def column(self, values: np.ndarray, place: int) -> np.ndarray:
        return values[:, place] if self.levels is None else values == place


@dataclass(frozen=True)
class EncodedTerm:
    """A term and its coefficients.

    `picks` has one entry per column of the term, naming a column of each of its variables.
    A time-varying term repeats each column once for each of its functions of time.
    """

    term: Term
    picks: tuple[tuple[int, ...], ...]
    labels: tuple[str, ...]
    reference: str | None
    coefficients: slice

    @property
    def names(self) -> list[str]:
        return [label + suffix for label in self.labels for suffix in self.term.form.suffixes]

    @property
    def leads(self) -> range:
        """The first coefficient of each of its columns."""
        return range(self.coefficients.start, self.coefficients.stop, len(self.term.form.suffixes))


@dataclass(frozen=True, eq=False)
class Encoding:
    """What the fitted rows taught about a formula's terms: levels, knots and columns."""

    terms: tuple[EncodedTerm, ...]
    codings: Mapping[Expression, Coding]
    learned: dict[str, State]

    @cached_property
    def names(self) -> pd.Index:
        """The names of the coefficients."""
        names = [name for term in self.terms for name in term.names]
        return pd.Index(names, name="coefficient", dtype="str")

    @property
    def references(self) -> dict[str, str]:
        """The reference level of each factor, keyed by the factor's first coefficient."""
        return {term.names[0]: term.reference for term in self.terms if term.reference}

    @property
    def varies(self) -> np.ndarray:
        """Which coefficients are multiplied by a function of time."""
        suffixes = [s for t in self.terms for _ in t.labels for s in t.term.form.suffixes]
        return np.array([suffix != "" for suffix in suffixes], dtype=bool)

    def is_basis(self, term: Term) -> bool:
        """Whether a term has a spline or a polynomial, whose coefficients mean nothing apart."""
        codings = (self.codings[variable] for variable in term.variables)
        return any(coding.levels is None and len(coding.labels) > 1 for coding in codings)

    def time_functions(self, times: np.ndarray) -> np.ndarray:
        """What multiplies each coefficient (columns) at each time (rows)."""
        blocks = [np.tile(t.term.form.functions(times), len(t.labels)) for t in self.terms]
        return np.hstack([np.empty((len(times), 0)), *blocks])

    def encode(self, scope: Scope) -> np.ndarray:
        """The design matrix of new rows."""
        values = {}
        for variable, coding in self.codings.items():
            is_strata = variable.function == "strata"
            found = _strata_as_factor(variable, scope) if is_strata else scope.values(variable)
            with scope.explaining(variable):
                found = as_numbers(found) if coding.levels is None else as_categories(found)
            if coding.levels is not None:
                name = repr(variable_name(variable))
                values[variable] = match_levels(found, coding.levels, name, scope.frame.index)
            else:
                values[variable] = found.reshape(len(found), -1)
        return self._assemble(values, len(scope.frame))

    def _assemble(self, values: Mapping[Expression, np.ndarray], n: int) -> np.ndarray:
        x = np.empty((n, len(self.names)), order="F")
        for place, column in enumerate(self._columns(values)):
            x[:, place] = column
        return x

    def _columns(self, values: Mapping[Expression, np.ndarray]) -> Iterator[np.ndarray]:
        for encoded in self.terms:
            for pick in encoded.picks:
                parts = zip(encoded.term.variables, pick, strict=True)
                column = reduce(
                    np.multiply, (self.codings[v].column(values[v], k) for v, k in parts)
                )
                yield from itertools.repeat(column, len(encoded.term.form.suffixes))


def learn_encoding(formula: Formula, scope: Scope) -> tuple[Encoding, np.ndarray]:
    """Work out the columns of each term, and return them with the design matrix."""
    codings, values = {}, {}
    least, rows = 0, len(scope.frame)
    for variable in dict.fromkeys(v for term in formula.terms for v in term.variables):
        codings[variable], values[variable] = _learn_variable(variable, scope)
        # Early, since hundreds of spline bases would fill the memory before they were counted.
        least += len(codings[variable].labels) - 1
        _check_size(least, rows)
    terms: list[EncodedTerm] = []
    for term in formula.terms:
        first = terms[-1].coefficients.stop if terms else 0
        terms.append(_encode_term(term, terms, codings, first))
    encoding = Encoding(tuple(terms), codings, scope.learned)
    _check_size(len(encoding.names), rows)
    if encoding.names.has_duplicates:
        repeated = listing(encoding.names[encoding.names.duplicated()])
        raise DataError(f"Two coefficients would be named {repeated}. Rename a column.")
    return encoding, encoding._assemble(values, rows)


def _check_size(coefficients: int, rows: int = 0) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise DataError(
            f"The model has more than {MAX_COEFFICIENTS:,} coefficients. Remove interactions, "
            "or merge levels."
        )
    if coefficients * rows > MAX_CELLS:
        raise DataError(f"Rows times coefficients is above the limit of {MAX_CELLS:,}.")


def _strata_as_factor(variable: Expression, scope: Scope) -> pd.Categorical:
    groups = group_rows(variable.arguments()[0], scope, limited=scope.fitting)
    prefix = f"{variable_name(variable)}="
    return groups.rename_categories(lambda label: label.removeprefix(prefix))


def _learn_variable(variable: Expression, scope: Scope) -> tuple[Coding, np.ndarray]:
    name = variable_name(variable)
    read = _strata_as_factor if variable.function == "strata" else read_variable
    values = read(variable, scope)
    if isinstance(values, pd.Categorical):
        levels = values.categories
        if len(levels) == 1:
            raise DataError(f"{name!r} is {levels[0]!r} in every complete row. Remove it.")
        return Coding(tuple(f"{name}[{level}]" for level in levels), levels), values.codes
    if values.dtype != float:
        with scope.explaining(variable):
            values = as_numbers(values)
    if values.ndim == 1:
        return Coding((name,)), values[:, None]
    return Coding(tuple(f"{name}[{place + 1}]" for place in range(values.shape[1]))), values


def _encode_term(
    term: Term, earlier: list[EncodedTerm], codings: Mapping[Expression, Coding], first: int
) -> EncodedTerm:
    """Columns by R's rule: a factor loses its first level if the rest of the term is present."""
    choices = []
    for variable in term.variables:
        rest = {other for other in term.variables if other is not variable}
        in_baseline = all(other.function == "strata" for other in rest)
        present = in_baseline or any(rest.issubset(other.term.variables) for other in earlier)
        skip = codings[variable].levels is not None and present
        choices.append(range(skip, len(codings[variable].labels)))
    # Every cell of a table of factors would add up to the constant, which the baseline holds.
    all_cells = all(codings[v].levels is not None for v in term.variables) and not any(
        choice.start for choice in choices
    )
    width = (math.prod(map(len, choices)) - all_cells) * len(term.form.suffixes)
    _check_size(first + width)
    picks = [pick[::-1] for pick in itertools.product(*choices[::-1])][all_cells:]

    def label(pick: tuple[int, ...]) -> str:
        return ":".join(codings[v].labels[k] for v, k in zip(term.variables, pick, strict=True))

    has_reference = all_cells or (len(choices) == 1 and choices[0].start == 1)
    reference = label((0,) * len(choices)) if has_reference else None
    labels = tuple(map(label, picks))
    return EncodedTerm(term, tuple(picks), labels, reference, slice(first, first + width))
