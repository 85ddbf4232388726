"""Each covariate's hazard ratio on its own, beside its ratio given all the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical.cox import coxph, fit_cox
from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.inference import wald_table
from bayescox.classical.newton import inverse
from bayescox.classical.submodels import columns_of, design_of, maximum_of
from bayescox.data.formula import Term
from bayescox.display import (
    Block,
    Printable,
    format_level,
    format_p,
    format_ratios,
    with_references,
)
from bayescox.errors import FormulaError, check_level

_KINDS = ("unadjusted", "adjusted")
_COLUMNS = ["hr", "lower", "upper", "p"]


@dataclass(frozen=True, eq=False, repr=False)
class HazardRatioTable(Printable):
    """Unadjusted and adjusted hazard ratios, as `bc.hazard_ratio_table` returns them.

    `table` has a row for each coefficient, and `hr lower upper p` twice: as `unadjusted_hr` and
    so on, then as `adjusted_hr` and so on. `fit` is the adjusted model.
    """

    table: pd.DataFrame
    fit: CoxFit
    level: float

    def formatted(self) -> pd.DataFrame:
        """The table as text for a paper, with a row for each reference level."""
        cells = {}
        for kind in _KINDS:
            heading = f"{kind} HR ({format_level(self.level)} CI)"
            cells[heading] = format_ratios(self.table, f"{kind}_")
            cells[f"{kind} p"] = [format_p(p) for p in self.table[f"{kind}_p"]]
        references = self.fit.design.encoding.references
        return with_references(pd.DataFrame(cells, self.table.index), references, slice(0, None, 2))

    def _describe(self) -> tuple[str, Sequence[Block]]:
        facts = self.fit.design.facts() | {"Ties": self.fit.ties}
        facts |= {"Standard errors": "robust"} if self.fit.robust else {}
        blocks: list[Block] = [facts, self.formatted(), *self.fit.cautions]
        return "Unadjusted and adjusted hazard ratios", blocks


def hazard_ratio_table(
    formula: str,
    data: Any,
    *,
    ties: str = "efron",
    weights: str | None = None,
    id: str | None = None,
    robust: bool | None = None,
    level: float = 0.95,
) -> HazardRatioTable:
    """Fit a Cox model for each covariate alone and one for all, with Wald intervals and tests.

    Every model has the same rows, strata and offsets, so adjustment is the only difference.
    Terms that share a column, as in `age + I(age^2)` or `age * sex`, stay together, since their
    coefficients would otherwise change meaning. The arguments are those of `coxph`.

    Examples
    --------
    >>> import bayescox as bc
    >>> leukemia = bc.datasets.load("leukemia")
    >>> ratios = bc.hazard_ratio_table("Surv(t, status) ~ Rx + logWBC", leukemia)
    >>> ratios.table.loc["Rx", ["unadjusted_hr", "adjusted_hr"]].round(2).tolist()
    [4.82, 4.0]
    """
    check_level(level)
    fit = coxph(formula, data, ties=ties, weights=weights, id=id, robust=robust)
    design = fit.design
    if not design.formula.terms:
        raise FormulaError("hazard_ratio_table needs covariates on the right of the formula.")
    alone = np.empty((len(design.names), len(_COLUMNS)))
    for family in term_families(design.formula.terms):
        alone[columns_of(design, family)] = _summary_of(fit, family, level)[_COLUMNS]
    names = [f"{kind}_{column}" for kind in _KINDS for column in _COLUMNS]
    table = pd.DataFrame(np.hstack([alone, fit.summary(level)[_COLUMNS]]), design.names, names)
    return HazardRatioTable(table, fit, level)


def _summary_of(fit: CoxFit, family: list[Term], level: float) -> pd.DataFrame:
    if fit.robust or fit.maximum.unbounded.any():
        return fit_cox(design_of(fit.design, family), fit.ties, fit.robust).summary(level)
    maximum = maximum_of(fit, family)
    se = np.sqrt(np.diag(inverse(maximum.at.information)))
    return wald_table(maximum.estimate, se, pd.RangeIndex(len(se)), level)


def term_families(terms: Sequence[Term]) -> list[list[Term]]:
    """The terms in groups, each in the formula's order, such that no two groups share a column."""
    families: list[set[str]] = []
    columns = {
        term: {name for v in term.variables if v.function != "strata" for name in v.columns}
        for term in terms
    }
    for own in columns.values():
        joined = own.union(*(family for family in families if family & own))
        families = [*(family for family in families if not family & own), joined]
    return [[term for term in terms if columns[term] & family] for family in families]
