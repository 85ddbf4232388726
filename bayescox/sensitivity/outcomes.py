"""What one scenario gave, and the table that sets scenarios side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import special

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.inference import normal_quantile
from bayescox.errors import BayesCoxError

POSTERIOR = ["coef", "sd", "hr", "lower", "upper", "prob_above_1"]
_COX = ["hr", "lower", "upper"]
_PER_SCENARIO = ["n", "n_events", "method", "ess", "r_hat", "divergences", "pareto_k", "healthy"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """The estimates of one scenario, small enough to send back from a worker.

    `posterior` and `cox` have a row for each of `names`, and the columns `POSTERIOR` and
    `hr lower upper`. `extra` holds a study's own columns: one value, or one for each name.
    """

    names: pd.Index
    posterior: np.ndarray
    cox: np.ndarray
    method: str
    n: float = np.nan
    n_events: float = np.nan
    ess: float = np.nan
    r_hat: float = np.nan
    divergences: float = np.nan
    pareto_k: float = np.nan
    healthy: bool = False
    note: str = ""
    extra: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: BayesFit, method: str, level: float) -> "Outcome":
        health = fit.health
        return cls(
            names=fit.design.names,
            posterior=fit.summary(level)[POSTERIOR].to_numpy(),
            cox=cox_ratios(fit.cox, level),
            method=method,
            n=fit.n,
            n_events=fit.n_events,
            ess=health.ess,
            r_hat=health.r_hat,
            divergences=health.divergences,
            healthy=health.ok,
            note=" ".join(fit.cautions),
        )

    @classmethod
    def failed(cls, names: pd.Index, error: BaseException) -> "Outcome":
        blank = np.full((len(names), len(POSTERIOR)), np.nan)
        kind = "" if isinstance(error, BayesCoxError) else f"{type(error).__name__}: "
        return cls(names, blank, blank[:, : len(_COX)], "failed", note=f"{kind}{error}")

    def estimate(self, coefficient: str) -> dict[str, float]:
        """One coefficient's posterior; missing values if the scenario does not have it."""
        if coefficient not in self.names:
            return dict.fromkeys(POSTERIOR, np.nan)
        return dict(zip(POSTERIOR, self.posterior[self.names.get_loc(coefficient)], strict=True))

    def only(self, kept: np.ndarray) -> "Outcome":
        """The marked coefficients alone."""
        return replace(
            self, names=self.names[kept], posterior=self.posterior[kept], cox=self.cox[kept]
        )

    def noting(self, *sentences: str) -> "Outcome":
        return replace(self, note=" ".join(filter(None, [*sentences, self.note])))

    def adding(self, **columns: object) -> "Outcome":
        return replace(self, extra={**self.extra, **columns})


def normal_posterior(coef: np.ndarray, sd: np.ndarray, level: float) -> np.ndarray:
    """The columns `POSTERIOR` of normal distributions."""
    reach = sd * normal_quantile(level)
    ratios = np.exp([coef, coef - reach, coef + reach])
    return np.column_stack([coef, sd, *ratios, special.ndtr(coef / sd)])


def cox_ratios(cox: CoxFit, level: float) -> np.ndarray:
    return cox.summary(level)[_COX].to_numpy()


def tabulate(outcomes: Mapping[str, Outcome]) -> pd.DataFrame:
    """A row for each coefficient of each scenario, the first of which is the base."""
    every = list(outcomes.values())
    base = every[0]
    sizes = [len(outcome.names) for outcome in every]
    names = np.concatenate([outcome.names.to_numpy() for outcome in every])
    columns = {"scenario": np.repeat(list(outcomes), sizes), "coefficient": names}
    columns |= zip(POSTERIOR, np.vstack([one.posterior for one in every]).T, strict=True)
    before = pd.Series(base.posterior[:, 0], base.names).reindex(names).to_numpy()
    columns["change"] = columns["coef"] - before
    with np.errstate(over="ignore"):
        columns["hr_change"] = np.expm1(columns["change"])
    for key in dict.fromkeys(key for outcome in every for key in outcome.extra):
        values = [one.extra.get(key) for one in every]
        cells = (
            v if isinstance(v, np.ndarray) else [v] * n for v, n in zip(values, sizes, strict=True)
        )
        columns[key] = pd.Series(list(chain.from_iterable(cells)))
    cox = np.vstack([outcome.cox for outcome in every])
    columns |= {f"cox_{name}": values for name, values in zip(_COX, cox.T, strict=True)}
    for key in [*_PER_SCENARIO, "note"]:
        columns[key] = pd.Series([getattr(one, key) for one in every]).repeat(sizes).to_numpy()
    return pd.DataFrame(columns).astype(dict.fromkeys(["n", "n_events", "divergences"], "Int64"))
