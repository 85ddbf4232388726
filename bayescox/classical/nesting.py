"""The refusal of fits whose likelihoods cannot be compared."""

import numpy as np
import pandas as pd

from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.newton import inverse
from bayescox.classical.submodels import Fit
from bayescox.classical.sums import sum_by
from bayescox.data.design import Design
from bayescox.errors import DataError, OptionError, listing

# The share of a column's variance that may lie outside the larger model, for rounding.
_UNEXPLAINED = 1e-9


def right_side(design: Design) -> str:
    return str(design.formula).split(") ~ ", 1)[1]


def check_comparable(one: Fit, other: Fit) -> None:
    """Refuse two fits that are not likelihoods of the same data."""
    if type(one) is not type(other):
        raise OptionError("A partial likelihood from coxph cannot be compared with survreg's.")
    a, b = one.design, other.design
    pair = f"The fits of {right_side(a)!r} and {right_side(b)!r}"
    outcomes = [(a.start, b.start), (a.stop, b.stop), (a.event, b.event)]
    if not all(np.array_equal(*parts) for parts in outcomes):  # type: ignore[arg-type]
        if a.frame.index.equals(b.frame.index):
            raise DataError(f"{pair} have different outcomes. Give both the same Surv().")
        raise DataError(
            f"{pair} use different rows ({a.n:,} and {b.n:,}; dropped: {a.dropped} and "
            f"{b.dropped}). Fit both to the same complete rows, in the same order, or use "
            "bc.drop_terms, which keeps the rows fixed."
        )
    if not np.array_equal(a.weights, b.weights):
        raise DataError(f"{pair} have different weights. Give both the same weights=.")
    same_strata = np.array_equal(a.stratum, b.stratum) or np.array_equal(
        pd.factorize(a.stratum)[0], pd.factorize(b.stratum)[0]
    )
    if not same_strata:
        raise DataError(f"{pair} have different strata. Give both the same strata().")
    if isinstance(one, CoxFit) and isinstance(other, CoxFit) and one.ties != other.ties:
        raise OptionError(f"{pair} have ties={one.ties!r} and ties={other.ties!r}. Choose one.")


def check_nested(small: Fit, large: Fit) -> None:
    """Refuse unless every hazard that `small` can give, `large` can give too."""
    inner, outer = right_side(small.design), right_side(large.design)
    lacking = _outside(small.design, large.design)
    if [getattr(fit, "distribution", "") for fit in (small, large)] == ["weibull", "exponential"]:
        lacking.append("the Weibull shape")
    if lacking:
        raise OptionError(
            f"{inner!r} is not nested in {outer!r}, which lacks {listing(lacking)}. "
            "Compare such models by their .aic."
        )
    if len(small.maximum.parameters) == len(large.maximum.parameters):
        raise OptionError(f"{inner!r} and {outer!r} are the same model: there is nothing to test.")


def _outside(small: Design, large: Design) -> list[str]:
    """What `small` has that no combination of the columns of `large` and its strata matches."""
    twins = large.names.get_indexer(small.names)
    new = [j for j, k in enumerate(twins) if k < 0 or (small.x[:, j] != large.x[:, k]).any()]
    if not new and np.array_equal(small.offset, large.offset):
        return []
    x = np.column_stack([large.x, small.x[:, new], small.offset - large.offset])
    x -= x[0].copy()
    means = sum_by(large.stratum, x, len(large.strata)) / np.bincount(large.stratum)[:, None]
    size = x.var(axis=0) * len(x)
    x -= means[large.stratum]
    times = np.unique(large.stop[large.event])
    functions = [design.encoding.time_functions(times) for design in (large, small)]
    g = np.column_stack([functions[0], functions[1][:, new], np.ones(len(times))])
    # These are the inner products of x * g(t) over every pair of a row and an event time.
    products, size = (x.T @ x) * (g.T @ g), size * (g**2).sum(axis=0)
    p = len(large.names)
    explained = (products[:p, p:] * (inverse(products[:p, :p]) @ products[:p, p:])).sum(axis=0)
    outside = np.diag(products)[p:] - explained > _UNEXPLAINED * size[p:] + 1e-24 * len(x) * len(g)
    return list(np.array([*small.names[new], "the offset"], dtype=object)[outside])
