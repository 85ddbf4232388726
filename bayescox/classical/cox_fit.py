"""The result of a Cox fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescox.classical import (
    hazard_ratios,
    interpolated_moments,
    predictions,
    residuals,
    schoenfeld,
    ties,
)
from bayescox.classical.adjusted_survival import adjusted_survival
from bayescox.classical.baseline import BaselineHazard, baseline_hazard
from bayescox.classical.collinearity import variance_inflation
from bayescox.classical.concordance import Concordance, concordance_over
from bayescox.classical.episodes import RiskData
from bayescox.classical.hazard_curve import HazardCurve
from bayescox.classical.inference import (
    chi_square_table,
    criteria,
    quadratic_form,
    wald_table,
    with_infinities,
)
from bayescox.classical.newton import Evaluation, Maximum, inverse
from bayescox.classical.partial_likelihood import RiskMoments
from bayescox.classical.profile_likelihood import profile_intervals
from bayescox.classical.roc import TimeRoc, roc_of_fit
from bayescox.data.contrasts import contrast
from bayescox.data.design import Design
from bayescox.data.fitted import Fitted
from bayescox.display import Block, Printable, with_references
from bayescox.errors import listing


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(Fitted, Printable):
    """A Cox model at its maximum partial likelihood, as `bc.coxph` returns it.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(time, status == 2) ~ age + factor(sex)", bc.datasets.load("lung"))
    >>> print(fit.concordance)
    0.603 (standard error 0.025)
    >>> fit.hazard_ratio(per={"age": 10})["hr"].round(2).item()
    1.19
    >>> fit.survival({"age": 60, "sex": 2}, 365).round(2)
       row   time  survival  lower  upper
    0    0  365.0      0.54   0.45   0.65
    """

    risk_data: RiskData
    ties: str
    robust: bool
    null: Evaluation
    # Each column's typical SD within a risk set.
    spread: np.ndarray
    maximum: Maximum
    # Each row's expected events, where the fit's last evaluation had them.
    kept_expected: np.ndarray | None

    @property
    def design(self) -> Design:
        """The rows used, with their outcome and the columns of the model."""
        return self.risk_data.design

    @property
    def coef(self) -> pd.Series:
        """The log hazard ratios; infinite where the likelihood has no finite maximum."""
        return pd.Series(self.maximum.estimate, self.design.names, name="coef")

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of `coef`: the sandwich if the fit is `robust`."""
        variance = with_infinities(self.variance, self.maximum.unbounded != 0)
        return pd.DataFrame(variance, self.design.names, self.design.names)

    @cached_property
    def model_variance(self) -> np.ndarray:
        """The inverse of the information matrix."""
        # Towards infinity the curvature is rounding error, which must not be inverted.
        floor = 1e-12 * np.diag(self.null.information) * (self.maximum.unbounded != 0)
        return inverse(self.maximum.at.information + np.diag(floor))

    @cached_property
    def variance(self) -> np.ndarray:
        """The covariance of `maximum.parameters`, which are always finite."""
        return residuals.sandwich(self) if self.robust else self.model_variance

    @property
    def loglik(self) -> float:
        """The log partial likelihood at the estimate."""
        return self.maximum.at.loglik

    @property
    def loglik_null(self) -> float:
        """The log partial likelihood with every coefficient at zero."""
        return self.null.loglik

    @property
    def aic(self) -> float:
        """Akaike's criterion: `-2 loglik` plus twice the number of coefficients."""
        return criteria(self.loglik, len(self.maximum.parameters), self.n_events)[0]

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with the number of events as the sample size."""
        return criteria(self.loglik, len(self.maximum.parameters), self.n_events)[1]

    @property
    def tests(self) -> pd.DataFrame:
        """The likelihood-ratio, Wald and score tests that every coefficient is zero."""
        tests = {
            "likelihood_ratio": (2 * (self.loglik - self.loglik_null), len(self.design.names)),
            "wald": quadratic_form(self.maximum.estimate, self.variance),
            "score": quadratic_form(self.null.score, self.null.information),
        }
        return chi_square_table(tests, "test")

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Hazard ratios with Wald intervals and tests: `coef se hr lower upper z p`."""
        se = np.where(self.maximum.unbounded == 0, np.sqrt(np.diag(self.variance)), np.inf)
        return wald_table(self.maximum.estimate, se, self.design.names, level)

    def profile_intervals(self, coefficients: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """Hazard ratios with profile-likelihood intervals: `coef hr lower upper`.

        An interval holds the values that a likelihood-ratio test would not reject (Venzon and
        Moolgavkar 1988), so an infinite estimate still has one finite end. `coefficients` names
        some; the default is all.
        """
        return profile_intervals(self, coefficients, level)

    def hazard_ratio(
        self,
        profile: Any = None,
        reference: Any = None,
        *,
        per: Any = None,
        at: Any = None,
        times: Any = None,
        level: float = 0.95,
        extrapolate: bool = False,
    ) -> pd.DataFrame:
        """The hazard ratio between two sets of covariates: `coef se hr lower upper z p`.

        Compare `profile` with `reference`, as in `({"sex": 2}, {"sex": 1})`, or give an increase,
        as in `per={"age": 10}`. `at` holds the values that both sides share, and is needed only
        for columns that modify the effect. A list of values gives one row each. A `tv()` effect
        needs `times`, which adds a `time` column.
        """
        compared = contrast(self.design, profile, reference, per=per, at=at)
        return hazard_ratios.hazard_ratio(self, compared, times, level, extrapolate)

    def linear_predictor(
        self, newdata: Any = None, *, at: Any = "zero", time: Any = None
    ) -> pd.Series:
        """Each row's log hazard ratio to the covariates `at`, offset included.

        The rows are the fitted ones by default. `at` is as in `baseline_hazard`.
        A fit with a `tv()` term needs a `time`, or one for each row.
        """
        return hazard_ratios.linear_predictor(self, newdata, at, time)

    def baseline_hazard(self, at: Any = "zero") -> BaselineHazard:
        """Breslow's (1972) cumulative hazard in each stratum, for the covariates `at`.

        `at` is `"zero"` (numbers at 0, factors at their reference level), `"mean"` (numbers at
        their means instead) or one profile, such as `{"age": 60, "sex": 1}`.
        """
        return baseline_hazard(self, at)

    def survival(
        self,
        newdata: Any,
        times: Any,
        *,
        given: Any = None,
        level: float = 0.95,
        interval: str = "log",
        extrapolate: bool = False,
    ) -> pd.DataFrame:
        """Predicted survival with pointwise intervals: `row time survival lower upper`.

        `row` is the label of a row of `newdata`. With `given`, one time or one for each row, the
        prediction is for someone known to have survived that long. Intervals use the variance of
        Tsiatis (1981) on the `"log"`, `"log-log"` or `"plain"` scale. A time beyond the last
        follow-up gives a missing value and a warning, or with `extrapolate` the curve's last value.
        """
        return predictions.survival(self, newdata, times, given, level, interval, extrapolate)

    def median_time(self, newdata: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """The first time at which each row's predicted survival is a half: `median lower upper`.

        The ends are where the curve's intervals reach a half (Brookmeyer and Crowley 1982). What
        is not reached during follow-up is missing. The row's covariates follow.
        """
        return predictions.time_to_quantile(self, newdata, None, 0.5, level, "median")

    def remaining_time(
        self, newdata: Any, given: Any, *, quantile: float = 0.5, level: float = 0.95
    ) -> pd.DataFrame:
        """The median further time of those who have survived `given`: `remaining lower upper`.

        `given` is one time, or one for each row. `quantile=0.25` gives the time within which a
        quarter of them have the event.
        """
        return predictions.time_to_quantile(self, newdata, given, quantile, level, "remaining")

    def adjusted_survival(
        self,
        by: Any = None,
        times: Any = None,
        *,
        given: Any = None,
        newdata: Any = None,
        weights: str | None = None,
        level: float = 0.95,
        interval: str = "log",
        extrapolate: bool = False,
    ) -> pd.DataFrame:
        """Survival standardised to one population: `group time survival lower upper`.

        Each curve is the mean prediction for the fitted subjects, or for `newdata` with its column
        `weights`, with everyone given one value of `by`: a column, a list of them, or chosen
        values as in `{"age": [50, 70]}`. With `given`, everyone is known to have survived that
        long. Intervals take the population as fixed (Gail and Byar 1986).
        """
        return adjusted_survival(
            self, by, times, given, newdata, weights, level, interval, extrapolate
        )

    def residuals(
        self, kind: str = "martingale", *, by_subject: bool = False
    ) -> pd.Series | pd.DataFrame:
        """Residuals (Therneau and Grambsch 2000), with the index and order of the data.

        `"martingale"`, `"deviance"`, `"cox_snell"` and `"modified_cox_snell"` (1 added where
        censored) give a series. `"score"` and `"dfbeta"` have a column for each coefficient, as
        do `"schoenfeld"` and `"scaled_schoenfeld"`, whose rows are those of `event_times`.
        `by_subject` combines the rows of each `id`.
        """
        return residuals.residuals(self, kind, by_subject)

    @property
    def event_times(self) -> pd.Series:
        """The time of each row that ends in an event."""
        event = self.design.event
        return pd.Series(self.design.stop[event], self.design.frame.index[event], name="time")

    @cached_property
    def concordance(self) -> Concordance:
        """Harrell's C within strata, as `.estimate` and `.se`."""
        beta = self.maximum.parameters
        scores = ((block.sets, block.x @ beta + block.offset) for block in self.risk_data)
        return concordance_over(self.design, scores)

    def roc(self, times: Any, *, level: float = 0.95) -> TimeRoc:
        """ROC curves, `.curve`, and their areas, `.auc`, for having the event by each time.

        The marker is the predicted risk by that time. Censoring is allowed for by inverse
        probability weights (Uno and others 2007).
        """
        return roc_of_fit(self, times, level)

    def vif(self) -> pd.DataFrame:
        """Each term's generalised variance inflation factor (Fox and Monette 1992).

        The columns are `gvif df se_ratio`. The last is `gvif ** (1 / (2 df))`, the inflation of a
        standard error, which is comparable between terms.
        """
        return variance_inflation(self)

    def schoenfeld_test(self, transform: str = "km") -> pd.DataFrame:
        """Test proportional hazards for each term and for all: `chisq df p`.

        This is the exact score test for a trend in each coefficient (Grambsch and Therneau 1994)
        over time on the scale `"km"`, `"rank"`, `"identity"` or `"log"`.
        """
        return schoenfeld.schoenfeld_test(self, transform)

    def schoenfeld_correlation(self) -> pd.DataFrame:
        """The older test of proportional hazards (Harrell and Lee 1986): `r t df p`.

        This is Pearson's correlation of each coefficient's unscaled Schoenfeld residuals with the
        rank of the event time. Prefer `schoenfeld_test`, which allows for the other covariates.
        """
        return schoenfeld.schoenfeld_correlation(self)

    @cached_property
    def hazard_curve(self) -> HazardCurve:
        """The baseline hazard in the form that predictions use."""
        return HazardCurve(self)

    def moments(self) -> Iterator[RiskMoments]:
        """The risk sets' moments at the estimate, block by block."""
        return ties.moments(self.risk_data, self.ties, self.maximum.parameters)

    @property
    def cautions(self) -> list[str]:
        """What a reader of the estimates must know."""
        if not self.maximum.unbounded.any():
            return []
        infinite = self.design.names[self.maximum.unbounded != 0]
        return [
            f"The Cox estimate is infinite for {listing(infinite)}: the partial likelihood keeps "
            "rising, as when a group has no events. Wald intervals and tests do not apply there; "
            "the likelihood-ratio test does, and bc.fit gives a finite posterior."
        ]

    def _describe(self) -> tuple[str, Sequence[Block]]:
        facts = self.design.facts() | {"Ties": self.ties}
        # Every pair is ranked afresh whenever an effect changes, which printing must not wait for.
        quick = not interpolated_moments.pays(self.risk_data)
        facts["Concordance"] = str(self.concordance) if quick else "slow to find; see .concordance"
        notes = self.cautions
        if self.robust:
            facts["Standard errors"] = "robust"
            notes.append("The likelihood-ratio and score tests take the rows as independent.")
        smooth = [term.name for term in self.design.formula.terms if term.form.kind == "smooth"]
        if smooth:
            notes.append(f"This fit holds the smooth effect of {listing(smooth)} constant.")
        table = with_references(self.summary(), self.design.encoding.references)
        return "Cox proportional hazards fit", [facts, table, self.tests, *notes]
