"""The result of an exponential or Weibull fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical.inference import (
    chi_square_table,
    criteria,
    normal_quantile,
    quadratic_form,
    wald_table,
    with_infinities,
)
from bayescox.classical.newton import Maximum, inverse
from bayescox.classical.robust import score_variance
from bayescox.classical.weibull import WeibullLikelihood
from bayescox.data.design import Design
from bayescox.data.fitted import Fitted
from bayescox.data.prediction_times import (
    as_times,
    beyond_follow_up,
    check_prediction_size,
    survival_table,
)
from bayescox.display import Block, Printable, format_ratio, with_references
from bayescox.errors import listing


@dataclass(frozen=True, eq=False, repr=False)
class ParametricFit(Fitted, Printable):
    """An exponential or Weibull model at its maximum likelihood, as `bc.survreg` returns it."""

    design: Design
    distribution: str
    robust: bool
    likelihood: WeibullLikelihood
    maximum: Maximum
    loglik_null: float

    @property
    def shape(self) -> float:
        """The hazard is proportional to `t ** (shape - 1)`."""
        return float(self.maximum.parameters[-1]) if self.likelihood.free else 1.0

    @property
    def scale(self) -> float:
        """The scale of log time, `1 / shape`."""
        return 1 / self.shape

    @property
    def coef(self) -> pd.Series:
        """The intercept and the log time ratios; infinite where there is no finite maximum."""
        return self.summary()["coef"].iloc[: self._slopes.stop]

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of the rows of `summary()`: the sandwich if the fit is `robust`."""
        return pd.DataFrame(self._on_log_time[1], self._names, self._names, copy=True)

    @cached_property
    def variance(self) -> np.ndarray:
        """The covariance of `maximum.parameters`, which are always finite."""
        bread = inverse(self.maximum.at.information)
        if not self.robust:
            return bread
        shares = self.likelihood.score_shares(self.maximum.parameters)
        return bread @ score_variance(self.design, shares) @ bread

    @property
    def loglik(self) -> float:
        """The full log likelihood at the estimate, which a Cox fit's cannot be compared with."""
        return self.maximum.at.loglik

    @property
    def aic(self) -> float:
        """Akaike's criterion: `-2 loglik` plus twice the number of parameters."""
        return criteria(self.loglik, len(self.maximum.parameters), self.n_events)[0]

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with the number of events as the sample size."""
        return criteria(self.loglik, len(self.maximum.parameters), self.n_events)[1]

    @property
    def tests(self) -> pd.DataFrame:
        """The likelihood-ratio and Wald tests that every time ratio is 1."""
        ratio = (2 * (self.loglik - self.loglik_null), len(self.design.names))
        return chi_square_table({"likelihood_ratio": ratio, "wald": self.wald(slice(None))}, "test")

    def wald(self, coefficients: slice) -> tuple[float, int]:
        """The Wald statistic, and its degrees of freedom, for a run of the log time ratios."""
        estimate, cov = self._on_log_time
        places = np.arange(len(estimate))[self._slopes][coefficients]
        return quadratic_form(estimate[places], cov[np.ix_(places, places)])

    def summary(self) -> pd.DataFrame:
        """The model for log time, with the intercept and `log(scale)`: `coef se z p`."""
        estimate, cov = self._on_log_time
        table = wald_table(estimate, np.sqrt(np.diag(cov)), self._names, 0.95)
        return table[["coef", "se", "z", "p"]]

    def time_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """The factors by which survival times stretch: `coef se time_ratio lower upper z p`."""
        estimate, cov = self._on_log_time
        se = np.sqrt(np.diag(cov))
        table = wald_table(estimate[self._slopes], se[self._slopes], self.design.names, level)
        return table.rename(columns={"hr": "time_ratio"})

    def hazard_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """The same effects as hazard ratios: `coef se hr lower upper z p`.

        The standard errors allow for the uncertainty of the shape.
        """
        se = np.where(self.maximum.unbounded == 0, np.sqrt(np.diag(self.variance)), np.inf)
        coef = self.maximum.estimate[self._slopes]
        return wald_table(coef, se[self._slopes], self.design.names, level)

    def survival(
        self, newdata: Any, times: Any, *, level: float = 0.95, extrapolate: bool = False
    ) -> pd.DataFrame:
        """Predicted survival from time 0: `row time survival lower upper`.

        Intervals are symmetric in the log cumulative hazard. Beyond the last follow-up the
        prediction is missing unless `extrapolate` is set.
        """
        times, new, model = as_times(times), self.design.profiles(newdata), self.likelihood
        check_prediction_size(len(new.index), times)
        x = np.column_stack([np.ones(len(new.index)), new.x - model.centre])
        clock = np.log(np.where(times > 0, times, 1)) - new.offset[:, None] - model.clock_centre
        fixed = slice(x.shape[1])
        log_hazard = (x @ self.maximum.parameters[fixed])[:, None] + self.shape * clock
        variance = (x @ self.variance[fixed, fixed] * x).sum(axis=1, keepdims=True)
        if model.free:
            cross = x @ self.variance[fixed, -1:]
            variance = variance + clock * (2 * cross + clock * self.variance[-1, -1])
        reach = normal_quantile(level) * np.sqrt(np.maximum(variance, 0))
        with np.errstate(over="ignore"):
            values = np.exp(-np.exp([log_hazard, log_hazard + reach, log_hazard - reach]))
        values[:, :, times == 0] = 1
        values[:, beyond_follow_up(self.design, new.stratum, times, extrapolate)] = np.nan
        return survival_table(new.index, times, values)

    @property
    def cautions(self) -> list[str]:
        """What a reader of the estimates must know."""
        infinite = self.design.names[self.maximum.unbounded[self._slopes] != 0]
        if infinite.empty:
            return []
        return [
            f"The estimate is infinite for {listing(infinite)}: the likelihood keeps rising, as "
            "when a group has no events. Wald intervals and tests do not apply there; the "
            "likelihood-ratio test does."
        ]

    @property
    def _slopes(self) -> slice:
        return slice(1, 1 + len(self.design.names))

    @cached_property
    def _names(self) -> pd.Index:
        names = ["(Intercept)", *self.design.names, *["log(scale)"] * self.likelihood.free]
        return pd.Index(names, name="coefficient")

    @cached_property
    def _on_log_time(self) -> tuple[np.ndarray, np.ndarray]:
        """The parameters of the model for log time, and their covariance by the delta method."""
        model, maximum = self.likelihood, self.maximum
        jacobian = -np.eye(len(self._names)) / self.shape
        jacobian[0, self._slopes] = model.centre / self.shape
        estimate = jacobian @ maximum.parameters
        movement = jacobian @ maximum.escape
        infinite = movement != 0
        infinite[0] = abs(movement[0]) * self.shape > 1e-3
        if model.free:
            jacobian[:-1, -1] = -estimate[:-1] / self.shape
            estimate[-1] = -np.log(self.shape)
        estimate[0] += model.clock_centre
        cov = jacobian @ self.variance @ jacobian.T
        estimate[infinite] = np.copysign(np.inf, movement[infinite])
        return estimate, with_infinities(cov, infinite)

    def _describe(self) -> tuple[str, Sequence[Block]]:
        facts, notes = self.design.facts(), self.cautions
        if self.likelihood.free:
            reach = normal_quantile(0.95) * np.sqrt(self.variance[-1, -1]) / self.shape
            facts["Shape"] = format_ratio(*self.shape * np.exp([0, -reach, reach]))
        facts["Intercept"] = f"{self.coef.iloc[0]:.4g} on log time"
        facts["Log likelihood"] = f"{self.loglik:,.2f}"
        if self.robust:
            facts["Standard errors"] = "robust"
            notes.append("The likelihood-ratio test takes the rows as independent.")
        blocks: list[Block] = [facts]
        if len(self.design.names):
            references = self.design.encoding.references
            blocks += ["Time ratios", with_references(self.time_ratios(), references)]
            blocks += ["Hazard ratios", with_references(self.hazard_ratios(), references)]
            blocks.append(self.tests)
        return f"{self.distribution.capitalize()} regression", [*blocks, *notes]
