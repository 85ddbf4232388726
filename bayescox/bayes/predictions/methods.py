"""The questions that draws of the model can answer, as methods."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from bayescox.bayes.hazards import Hazards
from bayescox.bayes.predictions import curves, ratios
from bayescox.bayes.predictions.answers import Answer, Form
from bayescox.bayes.predictions.concordance import PosteriorConcordance, concordance
from bayescox.bayes.predictions.histories import Histories
from bayescox.bayes.predictions.standardised import Standardised, two_exposures
from bayescox.bayes.problem import Problem
from bayescox.bayes.sampling import Settings
from bayescox.classical.adjusted_survival import covariate_settings
from bayescox.classical.cox_fit import CoxFit
from bayescox.data.contrasts import contrast
from bayescox.data.design import Design

type Path = tuple[str, str] | None


class Predictions(ABC):
    """What a posterior and a prior predictive view share.

    Each method gives a table of medians and equal-tailed intervals, or with `as_draws=True` an
    `xarray.DataArray` over `chain`, `draw` and the table's keys. A time beyond the last follow-up
    gives a missing value and a warning, unless `extrapolate` continues the last hazard.
    """

    problem: Problem
    settings: Settings

    @property
    def design(self) -> Design:
        """The rows used, with their outcome and the columns of the model."""
        return self.problem.design

    @property
    def cox(self) -> CoxFit:
        """The exact partial-likelihood fit."""
        return self.problem.cox

    @property
    def seed(self) -> int:
        """The seed that repeats these draws, also when none was given."""
        return self.settings.seed

    @property
    @abstractmethod
    def hazards(self) -> Hazards: ...
    @property
    @abstractmethod
    def _draws(self) -> xr.DataTree:
        """The group of `idata` that `hazards` comes from."""

    def _form(self, level: float, as_draws: bool) -> Form:
        return Form(level, as_draws, *(self._draws[dim].to_numpy() for dim in ("chain", "draw")))

    def survival(
        self,
        newdata: Any,
        times: Any,
        *,
        given: Any = None,
        path: Path = None,
        id: str | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """Predicted survival with pointwise intervals: `row time survival lower upper`.

        `row` is the label of a row of `newdata`. With `given`, one time or one for each row, the
        prediction is for someone known to have survived that long. With `path`, the names of a
        start and a stop column, the rows are one person's covariates over time, or one person's
        for each value of the column `id`.

        Examples
        --------
        >>> import bayescox as bc
        >>> lung = bc.datasets.load("lung")
        >>> fit = bc.fit("Surv(time, status == 2) ~ age + factor(sex)", lung, seed=1)
        >>> fit.survival({"age": 60, "sex": 1}, 180)[["row", "time", "survival"]].round(1)
           row   time  survival
        0    0  180.0       0.7
        >>> dict(fit.survival({"age": 60, "sex": 1}, [90, 180], as_draws=True).sizes)
        {'chain': 4, 'draw': 1000, 'row': 1, 'time': 2}
        """
        people = Histories.of(self.design, newdata, given, path, id)
        form = self._form(level, as_draws)
        return curves.curve(self, "survival", people, times, extrapolate, form)

    def cumulative_hazard(
        self,
        newdata: Any,
        times: Any,
        *,
        given: Any = None,
        path: Path = None,
        id: str | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """Minus the log of `survival`: `row time cumulative_hazard lower upper`."""
        people = Histories.of(self.design, newdata, given, path, id)
        form = self._form(level, as_draws)
        return curves.curve(self, "cumulative_hazard", people, times, extrapolate, form)

    def hazard(
        self,
        newdata: Any,
        times: Any,
        *,
        path: Path = None,
        id: str | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """Events per unit of time among those still at risk: `row time hazard lower upper`.

        The arguments are those of `survival`. There is no `given`, since a hazard is already
        conditional on having survived.
        """
        people = Histories.of(self.design, newdata, None, path, id)
        return curves.hazard(self, people, times, extrapolate, self._form(level, as_draws))

    def restricted_mean(
        self,
        newdata: Any,
        times: Any,
        *,
        given: Any = None,
        path: Path = None,
        id: str | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """The mean time free of the event, up to each time: `row time restricted_mean lower upper`.

        This is the exact area under `survival` (Royston and Parmar 2013), from 0, or else from
        `given` or the start of the `path`.
        """
        people = Histories.of(self.design, newdata, given, path, id)
        form = self._form(level, as_draws)
        return curves.curve(self, "restricted_mean", people, times, extrapolate, form)

    def median_time(
        self,
        newdata: Any = None,
        *,
        path: Path = None,
        id: str | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """The time at which each row's survival is a half: `median lower upper prob_reached`.

        The row's covariates follow. `prob_reached` is the probability that this happens during
        follow-up. What is not reached is missing in the table, and infinite in the draws.
        """
        people = Histories.of(self.design, newdata, None, path, id)
        form = self._form(level, as_draws)
        return curves.time_left(
            self, "median", people, 0.5, np.zeros(len(people)), extrapolate, form, newdata
        )

    def quantile_time(
        self,
        newdata: Any,
        quantiles: Any = (0.25, 0.5, 0.75),
        *,
        path: Path = None,
        id: str | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """When each share has had the event: `row quantile time lower upper prob_reached`.

        What is not reached is shown as in `median_time`.
        """
        people = Histories.of(self.design, newdata, None, path, id)
        return curves.quantile_times(
            self, people, quantiles, extrapolate, self._form(level, as_draws)
        )

    def remaining_time(
        self,
        newdata: Any,
        given: Any,
        *,
        quantile: float = 0.5,
        path: Path = None,
        id: str | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """The median further time after surviving `given`: `remaining lower upper prob_reached`.

        The row's covariates follow. `given` is one time, or one for each row. `quantile=0.25`
        gives the time within which a quarter of them have the event.
        """
        people = Histories.of(self.design, newdata, given, path, id)
        form = self._form(level, as_draws)
        return curves.time_left(
            self, "remaining", people, quantile, people.origin, extrapolate, form, newdata
        )

    def adjusted_survival(
        self,
        by: Any = None,
        times: Any = None,
        *,
        given: Any = None,
        newdata: Any = None,
        weights: str | None = None,
        bootstrap: bool | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """Survival standardised to one population: `group time survival lower upper`.

        Each curve is the mean prediction for the fitted subjects, or for `newdata` with its column
        `weights`, with everyone given one value of `by`: a column, a list of them, or chosen
        values as in `{"age": [50, 70]}`. `bootstrap` says whether the population is a sample,
        whose own uncertainty the Bayesian bootstrap (Rubin 1981) then adds. By default the fitted
        subjects are, and `newdata` is not. With `given`, everyone is known to have survived that
        long.
        """
        settings, form = covariate_settings(self.design, by), self._form(level, as_draws)
        means = Standardised.of(
            self, settings, times, given, newdata, weights, bootstrap, extrapolate
        )
        return means.survival(form)

    def adjusted_restricted_mean(
        self,
        by: Any = None,
        times: Any = None,
        *,
        given: Any = None,
        newdata: Any = None,
        weights: str | None = None,
        bootstrap: bool | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """The area under `adjusted_survival`: `group time restricted_mean lower upper`."""
        settings, form = covariate_settings(self.design, by), self._form(level, as_draws)
        means = Standardised.of(
            self, settings, times, given, newdata, weights, bootstrap, extrapolate
        )
        return means.restricted_mean(form)

    def adjusted_contrast(
        self,
        profile: Any,
        reference: Any,
        times: Any,
        *,
        quantity: str | None = None,
        given: Any = None,
        newdata: Any = None,
        weights: str | None = None,
        bootstrap: bool | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """One population under two exposures: `quantity time estimate lower upper prob_higher`.

        The quantities are the `risk_difference`, the `risk_ratio` and the
        `restricted_mean_difference` of `profile` against `reference`, by standardisation (Robins
        1986). `prob_higher` is the probability that `profile` has the higher risk, or the higher
        restricted mean. The population and `given` are those of `adjusted_survival`. `quantity`
        asks for one of the three alone, which is quicker.

        Examples
        --------
        >>> import bayescox as bc
        >>> lung = bc.datasets.load("lung")
        >>> fit = bc.fit("Surv(time, status == 2) ~ age + factor(sex)", lung, seed=1)
        >>> table = fit.adjusted_contrast({"sex": 2}, {"sex": 1}, 365).set_index("quantity")
        >>> print(f"{table.loc['risk_difference', 'estimate']:.1f}")
        -0.2
        """
        settings, form = two_exposures(self.design, profile, reference), self._form(level, as_draws)
        means = Standardised.of(
            self, settings, times, given, newdata, weights, bootstrap, extrapolate
        )
        return means.contrast(quantity, form)

    def hazard_ratio(
        self,
        profile: Any = None,
        reference: Any = None,
        *,
        per: Any = None,
        at: Any = None,
        times: Any = None,
        below: float | None = None,
        above: float | None = None,
        between: tuple[float, float] | None = None,
        level: float = 0.95,
        extrapolate: bool = False,
        as_draws: bool = False,
    ) -> Answer:
        """The hazard ratio between two sets of covariates: `coef sd hr lower upper prob_above_1`.

        Compare `profile` with `reference`, as in `({"sex": 2}, {"sex": 1})`, or give an increase,
        as in `per={"age": 10}`. `at` holds the values that both sides share, and a list of values
        gives one row each. A `tv()` effect needs `times`, which adds a `time` column. `below`,
        `above` and `between` each add the probability that the hazard ratio lies there.
        """
        compared = contrast(self.design, profile, reference, per=per, at=at)
        ranges, form = ratios.read_ranges(below, above, between), self._form(level, as_draws)
        return ratios.hazard_ratio(self, compared, times, ranges, extrapolate, form)

    @cached_property
    def concordance(self) -> PosteriorConcordance:
        """Harrell's C within strata, as `.estimate`, `.se`, `.summary()` and `.draws`.

        The estimate is the mean over draws, each of which ranks the fitted rows by its own
        hazards. The error includes both the spread of the draws and the cohort's sampling error.
        """
        return concordance(self, self._form(0.95, True))
