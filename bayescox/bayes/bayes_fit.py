"""The result of a Bayesian fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bayescox.bayes import pointwise, residuals
from bayescox.bayes.approximation import Approximation
from bayescox.bayes.baseline_curves import baseline_hazard
from bayescox.bayes.draws import pooled, summarise_ratios
from bayescox.bayes.hazards import Hazards
from bayescox.bayes.health import Health
from bayescox.bayes.model import state_model
from bayescox.bayes.outliers import extreme_value
from bayescox.bayes.over_time import ratio_bands, ratio_table
from bayescox.bayes.predictions.methods import Predictions
from bayescox.bayes.predictions.prior import PriorPredictive
from bayescox.bayes.priors import Prior
from bayescox.bayes.problem import Problem
from bayescox.bayes.sampling import Settings
from bayescox.classical.baseline import BaselineHazard
from bayescox.data.fitted import Fitted
from bayescox.display import Block, Printable, with_references
from bayescox.errors import OptionError, listing

_FEW_EVENTS_PER_STRATUM = 20


@dataclass(frozen=True, eq=False, repr=False)
class BayesFit(Predictions, Fitted, Printable):
    """A posterior and the Cox fit of the same design, as `bc.fit` returns them.

    `idata` is an ArviZ DataTree. Its `posterior` has `beta` and `hazard_ratio` over
    `coefficient`, and `log_baseline`, the log hazard per unit of time when every covariate and
    offset is zero, over `stratum` and `interval`. With `tv()` terms it also has `beta_t` and
    `hazard_ratio_t` over `varying` and `period`, and the group `time_varying` has their 95% bands.

    It predicts through methods such as `survival`, `hazard_ratio` and `adjusted_contrast`.
    """

    problem: Problem
    approximation: Approximation
    settings: Settings
    idata: xr.DataTree
    health: Health

    @property
    def cuts(self) -> np.ndarray:
        """The ends of the baseline's intervals, from the start of follow-up to its end."""
        return self.problem.grid.cuts.copy()

    @property
    def priors(self) -> dict[str, Prior]:
        """Every prior as resolved, defaults included."""
        return self.problem.priors.as_dict()

    @cached_property
    def model(self) -> pm.Model:
        """The PyMC model that was sampled."""
        return state_model(self.problem)

    def __getstate__(self) -> dict[str, Any]:
        # A PyMC model does not pickle, and is stated again when it is next read.
        return {name: value for name, value in vars(self).items() if name != "model"}

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Posterior hazard ratios: `coef sd hr lower upper prob_above_1 ess r_hat`.

        `coef` and `sd` are the mean and SD of the log hazard ratio, `hr` is the median, and the
        interval has equal tails.
        """
        table = summarise_ratios(pooled(self.idata, "beta"), self.design.names, level)
        return table.assign(ess=self.health.coefficient_ess, r_hat=self.health.coefficient_r_hat)

    def hazard_ratio_over_time(self, level: float = 0.95) -> pd.DataFrame:
        """The hazard ratio of each `tv()` column in each period.

        The columns are `coefficient start stop hr lower upper band_lower band_upper`. The interval
        is for one period at a time; the band holds the whole curve with probability `level`.
        """
        return ratio_table(ratio_bands(self.idata, self.problem.grid, level))

    def baseline_hazard(self, at: Any = "zero", *, level: float = 0.95) -> BaselineHazard:
        """The posterior cumulative hazard in each stratum, for the covariates `at`.

        `at` is `"zero"`, `"mean"` or one profile, as on the Cox fit. The `table` has
        `stratum time cumulative_hazard lower upper survival` at each cut.
        """
        return baseline_hazard(self, at, level)

    def prior_predictive(self, draws: int = 1000) -> PriorPredictive:
        """Draws from this model's priors alone, with the same methods of prediction."""
        return PriorPredictive.of(self.problem, self.model, draws, self.seed)

    def residuals(
        self, kind: str = "martingale", *, by_subject: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """Each row's residual with its interval: `residual lower upper`.

        The kinds are `"martingale"`, `"deviance"`, `"cox_snell"` and `"modified_cox_snell"`, as on
        the Cox fit. `by_subject` combines the rows of each `id`.
        """
        return residuals.residuals(self, kind, by_subject, level)

    def loo(self) -> Any:
        """ArviZ's leave-one-out estimate of predictive fit, leaving out one subject at a time."""
        return pointwise.loo(self)

    def with_log_likelihood(self) -> xr.DataTree:
        """A copy of `idata` with the groups that `az.loo` and `az.psense_summary` need."""
        return pointwise.with_log_likelihood(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, which `bc.load_fit` and ArviZ open.

        It holds the draws, and the patients' rows and index for the columns that the model uses.
        """
        from bayescox.bayes.saving import save_fit  # That module builds a BayesFit.

        save_fit(self, path)

    @cached_property
    def hazards(self) -> Hazards:
        """The log and cumulative hazards of any rows, draw by draw."""
        return Hazards.of(self.problem.likelihood, self.idata)

    @property
    def _draws(self) -> xr.DataTree:
        return self.idata.children["posterior"]

    @property
    def cautions(self) -> list[str]:
        """What a reader of the estimates must know."""
        return [*self.health.problems, *self._one_sided(), *self._far_from_cox()]

    def _one_sided(self) -> list[str]:
        infinite = self.design.names[self.cox.maximum.unbounded != 0]
        message = (
            f"The data bound {listing(infinite)} on one side only, as when a group has no events, "
            "and the Cox estimate is infinite. The posterior is finite because the prior sets the "
            "other end of the interval, so choose that prior with care."
        )
        return [message] if len(infinite) else []

    def _far_from_cox(self) -> list[str]:
        """With default priors the two fits should agree, so a gap is the model's doing."""
        likelihood, cox = self.problem.likelihood, self.cox.summary()
        strata, events = len(likelihood.events), likelihood.events.sum()
        sparse = strata >= 5 and events < _FEW_EVENTS_PER_STRATUM * strata
        given = self.problem.priors.given
        if (given and not sparse) or likelihood.varying.smooth_terms:
            return []
        mean = pooled(self.idata, "beta").mean(axis=0)
        gaps = ((mean - cox["coef"]) / cox["se"]).abs()
        gaps = gaps.drop(list(given), errors="ignore")
        apart = gaps.index[gaps > (0.5 if sparse else 1)]
        if not len(apart):
            return []
        if outlier := extreme_value(self.cox, likelihood, mean):
            cause = f"{outlier}. Check for a typing error, or a code for a missing value."
        elif sparse:
            cause = (
                f"{strata:,} strata with {events / strata:.1f} events each are too small to learn "
                "their own baselines. The Cox fit needs none: report it (fit.cox), or use fewer "
                "strata."
            )
        else:
            cause = "bc.compare_with_cox says why."
        return [
            f"The posterior of {listing(apart)} is up to {gaps.max():.1f} standard errors from the "
            f"Cox estimate. {cause}"
        ]

    def _describe(self) -> tuple[str, Sequence[Block]]:
        facts = self.design.facts() | {
            "Baseline": f"{len(self.cuts) - 1} intervals, smoothed",
            "Ties": self.cox.ties,
            "Sampler": repr(self.health),
            "Seed": str(self.seed),
        }
        table = with_references(self.summary(), self.design.encoding.references)
        priors: list[Block] = ["Priors, on the log scale:", self.problem.describe_priors()]
        return "Bayesian Cox model", [facts, table, *priors, *self.cautions]


def check_bayes_fit(fit: object) -> None:
    """Refuse anything but a posterior, for the functions that take one."""
    if not isinstance(fit, BayesFit):
        raise OptionError(f"This needs the result of bc.fit, not a {type(fit).__name__}.")
