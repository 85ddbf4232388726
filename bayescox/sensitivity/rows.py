"""Some rows of a fit, as a design of their own."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from bayescox.data.cohort import Dropped
from bayescox.data.design import Design
from bayescox.data.encoding import learn_encoding
from bayescox.data.evaluation import Scope
from bayescox.data.formula import Term
from bayescox.data.syntax import Expression
from bayescox.errors import DataError


def take(design: Design, rows: np.ndarray) -> Design:
    """The rows at these positions, in the same columns."""
    used, stratum = np.unique(design.stratum[rows], return_inverse=True)
    return replace(
        design,
        frame=design.frame.iloc[rows],
        start=None if design.start is None else design.start[rows],
        stop=design.stop[rows],
        event=design.event[rows],
        weights=design.weights[rows],
        stratum=stratum,
        strata=design.strata[used],
        subject=None if design.subject is None else pd.factorize(design.subject[rows])[0],
        dropped=Dropped(),
        x=np.asfortranarray(design.x[rows]),
        offset=design.offset[rows],
    )


def without(design: Design, rows: np.ndarray) -> Design:
    """The design less these rows, and less the levels and terms that go with them.

    Knots and scales stay those of all the rows, so coefficients keep their meaning.
    """
    kept = np.delete(np.arange(design.n), rows)
    if not design.event[kept].any():
        raise DataError(f"There are no events in these {len(kept):,} rows.")
    part = take(design, kept)
    scope = Scope(part.frame, copy.deepcopy(design.encoding.learned), fitting=False)

    @cache
    def varies(variable: Expression) -> bool:
        if variable.function == "strata":
            return len(part.strata) > 1
        values = scope.values(variable)
        values = values.codes if isinstance(values, pd.Categorical) else values
        return bool((values != values[0]).any())

    # What varies in an interaction keeps its effect, unless the rest multiplies it by zero.
    terms: dict[frozenset[Expression], Term] = {}
    for encoded in design.encoding.terms:
        left = tuple(filter(varies, encoded.term.variables))
        if left and (left == encoded.term.variables or part.x[:, encoded.coefficients].any()):
            terms.setdefault(frozenset(left), replace(encoded.term, variables=left))
    if not terms:
        raise DataError(f"No covariate varies among these {part.n:,} rows.")
    formula = design.formula.with_terms(terms.values())
    encoding, x = learn_encoding(formula, scope)
    return replace(part, formula=formula, encoding=encoding, x=x)
