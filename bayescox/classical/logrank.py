"""The log-rank test and its weighted relatives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical.grouped import group_sizes, merge_alike, read_groups
from bayescox.classical.inference import chi_square_p, chi_square_table, quadratic_form
from bayescox.classical.risk_sets import RiskSets
from bayescox.classical.robust import score_variance, wants_robust
from bayescox.classical.sums import gram
from bayescox.data.cohort import Cohort, build_cohort
from bayescox.display import Block, Printable
from bayescox.errors import (
    DataError,
    FormulaError,
    OptionError,
    check_choice,
    check_number,
    listing,
)

# The power of the number at risk that weights each event time.
_POWERS = {"fleming-harrington": 0.0, "tarone-ware": 0.5, "gehan-wilcoxon": 1.0}


@dataclass(frozen=True, eq=False, repr=False)
class LogRank(Printable):
    """A comparison of survival between groups, as `bc.logrank` returns it.

    `table` has a row for each group: `n observed expected`, then `pearson`, which is
    (O - E)^2 / E, and `chisq`, which is (O - E)^2 / V and tests that group against the rest.
    In a weighted test the events carry the weights of their times. `cov` is the covariance of
    observed less expected.
    """

    chisq: float
    df: int
    table: pd.DataFrame
    cov: pd.DataFrame
    name: str
    robust: bool
    cohort: Cohort

    @property
    def p(self) -> float:
        """The p-value of `chisq` on `df` degrees of freedom."""
        return float(chi_square_p(self.chisq, self.df))

    def _describe(self) -> tuple[str, Sequence[Block]]:
        facts = self.cohort.facts() | ({"Variance": "robust"} if self.robust else {})
        test = chi_square_table({"all groups": (self.chisq, self.df)}, "test")
        return self.name, [facts, self.table, test]


def logrank(
    formula: str,
    data: Any,
    *,
    method: str = "fleming-harrington",
    rho: float = 0,
    gamma: float = 0,
    weights: str | None = None,
    id: str | None = None,
    robust: bool | None = None,
) -> LogRank:
    """Test whether groups share one survival curve (Mantel 1966).

    Each group's events are set against those expected from its share of the risk sets.

    Parameters
    ----------
    formula
        Such as `"Surv(time, status == 2) ~ sex"`. Each combination of the values on the right is
        a group, and groups are compared within any `strata()`.
    method, rho, gamma
        How event times are weighted. `"fleming-harrington"` uses `S^rho * (1 - S)^gamma`, where
        S is the stratum's Kaplan-Meier estimate just before the time: the defaults give the
        log-rank test, and `rho=1` the Peto-Peto test. `"gehan-wilcoxon"` uses the number at
        risk, and `"tarone-ware"` its square root.
    weights, id
        The columns of case weights and of subjects. A whole weight counts as that many rows.
    robust
        Whether to use the variance of the robust score test (Lin and Wei 1989) in place of the
        hypergeometric one. By default it is used with `cluster()`, with weights that are not
        whole numbers, and when an `id` has several events.

    Examples
    --------
    >>> import bayescox as bc
    >>> test = bc.logrank("Surv(time, status == 2) ~ sex", bc.datasets.load("lung"))
    >>> round(test.chisq, 2), test.df, round(test.p, 4)
    (10.33, 1, 0.0013)
    """
    return logrank_of(
        build_cohort(formula, data, weights=weights, id=id), robust, method, rho, gamma
    )


def logrank_of(
    cohort: Cohort,
    robust: bool | None,
    method: str = "fleming-harrington",
    rho: float = 0.0,
    gamma: float = 0.0,
) -> LogRank:
    """The test on rows that have already been read."""
    name = _name_test(method, rho, gamma)
    groups = read_groups(cohort, "logrank")
    _check_groups(cohort, groups.categories)
    robust = wants_robust(cohort, robust)
    if cohort.has_fractional_weights and not robust:
        raise OptionError(
            f"The weights in {cohort.weights_column!r} are not whole numbers, so the "
            "hypergeometric variance does not apply. Leave out robust=False."
        )

    rows, codes = (cohort, groups.codes) if robust else merge_alike(cohort, groups.codes)
    sets, labels = RiskSets.of(rows), groups.categories.rename("group")
    group, events = codes[sets.row], sets.weighted_deaths
    share, total = np.empty((len(events), len(labels)), order="F"), sets.at_risk(sets.weights)
    for code in range(len(labels)):
        share[:, code] = sets.at_risk(sets.weights * (group == code)) / total
    emphasis = total ** _POWERS[method] * _fleming_harrington(sets, events / total, rho, gamma)
    observed = np.bincount(group, sets.weights * sets.event * emphasis[sets.last - 1], len(labels))
    expected = (emphasis * events) @ share

    spread = emphasis**2 * events
    if robust:
        variance = score_variance(cohort, _shares(sets, group, share, emphasis, total, cohort.n))
    else:
        spread *= (total - events) / np.maximum(total - 1, 1)
        variance = np.diag(spread @ share) - gram(share, spread)
    size = np.maximum(spread @ share, np.diag(variance))
    seen = size > 0
    chisq, df = quadratic_form((observed - expected)[seen], variance[seen][:, seen], size[seen])
    if df == 0:
        raise DataError(
            f"The groups {listing(labels)} cannot be compared: no event that has any weight falls "
            f"when two of them are at risk{' in one stratum' * bool(cohort.formula.strata)} "
            "and somebody survives."
        )
    squared = (observed - expected) ** 2
    columns = {
        "n": group_sizes(cohort, groups),
        "observed": observed,
        "expected": expected,
        "pearson": squared / np.where(expected > 0, expected, np.nan),
        "chisq": squared / np.where(np.diag(variance) > 1e-12 * size, np.diag(variance), np.nan),
    }
    table, cov = pd.DataFrame(columns, labels), pd.DataFrame(variance, labels, labels)
    return LogRank(chisq, df, table, cov, name, robust, cohort)


def _fleming_harrington(sets: RiskSets, hazard: np.ndarray, rho: float, gamma: float) -> np.ndarray:
    if rho == gamma == 0:
        return np.ones(len(hazard))
    survival = pd.Series(np.maximum(1 - hazard, 0)).groupby(sets.stratum).cumprod()
    before = survival.groupby(sets.stratum).shift(fill_value=1.0).to_numpy()
    return before**rho * (1 - before) ** gamma


def _shares(
    sets: RiskSets,
    group: np.ndarray,
    share: np.ndarray,
    emphasis: np.ndarray,
    total: np.ndarray,
    n: int,
) -> np.ndarray:
    """Each row's weighted part of observed less expected, with a column for each group."""
    increment = emphasis * sets.weighted_deaths / total
    parts = sets.accumulate(increment[:, None] * share)
    parts[sets.events] -= (emphasis[:, None] * share)[sets.event_sets]
    # The groups' shares add up to 1, so the row's total is minus its martingale residual.
    parts[np.arange(len(group)), group] -= parts.sum(axis=1)
    parts *= sets.weights[:, None]
    return sets.per_row(parts, n)


def _name_test(method: str, rho: float, gamma: float) -> str:
    check_choice("method", method, _POWERS)
    for option, value in {"rho": rho, "gamma": gamma}.items():
        check_number(option, value, least=0)
    if rho == gamma == 0:
        return f"{method.title()} test" if _POWERS[method] else "Log-rank test"
    if _POWERS[method]:
        raise OptionError(f'rho and gamma belong to method="fleming-harrington", not {method!r}.')
    return f"Fleming-Harrington test (rho = {rho:g}, gamma = {gamma:g})"


def _check_groups(cohort: Cohort, labels: pd.Index) -> None:
    if not cohort.formula.terms:
        raise FormulaError("logrank needs groups to compare, as in Surv(time, event) ~ arm.")
    if len(labels) == 1:
        raise DataError(f"Every complete row has {labels[0]}, so there are no groups to compare.")
