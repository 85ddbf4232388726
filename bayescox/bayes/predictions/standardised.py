"""Survival standardised to one population, and contrasts between two exposures (Robins 1986)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.bayes.integrals import Integrals, Quantity
from bayescox.bayes.predictions.answers import Answer, Form
from bayescox.bayes.predictions.histories import Histories
from bayescox.bayes.predictions.population import Population
from bayescox.classical.adjusted_survival import (
    covariate_settings,
    rows_under,
    setting_labels,
    times_of_means,
)
from bayescox.data.design import Design, Profiles
from bayescox.data.prediction_times import (
    check_prediction_size,
    one_given,
)
from bayescox.errors import OptionError, check_choice

if TYPE_CHECKING:
    from bayescox.bayes.predictions.methods import Predictions

# Each contrast, and its value when the exposure makes no difference.
CONTRASTS = {"risk_difference": 0, "risk_ratio": 1, "restricted_mean_difference": 0}

type Setting = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Standardised:
    """One population under several exposures, at the times asked for."""

    fit: "Predictions"
    population: Population
    labels: pd.Index
    groups: list[Profiles]
    given: float
    times: np.ndarray
    missing: np.ndarray

    @classmethod
    def of(
        cls,
        fit: "Predictions",
        settings: list[Setting],
        times: Any,
        given: Any,
        newdata: Any,
        weights: Any,
        bootstrap: Any,
        extrapolate: bool,
    ) -> "Standardised":
        design = fit.design
        population = Population.of(design, newdata, weights, bootstrap, set(settings[0]))
        groups = [design.profiles(rows_under(population.frame, one)) for one in settings]
        given, strata = one_given(given), [group.stratum for group in groups]
        times, missing = times_of_means(fit.cox, strata, times, given, extrapolate)
        check_prediction_size(len(groups) * len(fit.hazards), times)
        return cls(fit, population, setting_labels(settings), groups, given, times, missing)

    def survival(self, form: Form) -> Answer:
        return self._by_group("survival", 1 - self._risk(), form)

    def restricted_mean(self, form: Form) -> Answer:
        return self._by_group("restricted_mean", self._area(), form)

    def contrast(self, quantity: str | None, form: Form) -> Answer:
        """The first group against the second, in one of `CONTRASTS` or in each."""
        if quantity is not None:
            check_choice("quantity", quantity, CONTRASTS)
        names, found = [quantity] if quantity else list(CONTRASTS), {}
        if quantity != "restricted_mean_difference":
            risk = self._risk()
            with np.errstate(divide="ignore", invalid="ignore"):
                found = {"risk_difference": risk[0] - risk[1], "risk_ratio": risk[0] / risk[1]}
        if "restricted_mean_difference" in names:
            found["restricted_mean_difference"] = np.subtract(*self._area())
        values = np.array([found[name] for name in names])
        null = np.reshape([CONTRASTS[name] for name in names], (-1, 1, 1))
        axes = {"quantity": pd.Index(names), "time": self.times}
        return form.answer("estimate", axes, [values], {"prob_higher": lambda v: v > null})

    def _by_group(self, name: str, values: np.ndarray, form: Form) -> Answer:
        return form.answer(name, {"group": self.labels, "time": self.times}, [values])

    def _risk(self) -> np.ndarray:
        return self._means(Integrals.risk, 1)

    def _area(self) -> np.ndarray:
        return self._means(Integrals.area, self.times[:, None])

    def _means(self, quantity: Quantity, largest: float | np.ndarray) -> np.ndarray:
        def from_given(integrals: Integrals, people: Histories, times: np.ndarray) -> np.ndarray:
            return quantity(integrals, people.alive_at(self.given), times)

        means = self.population.means(self.fit, self.groups, from_given, self.times)
        means[self.missing] = np.nan
        return means.clip(0, largest)


def two_exposures(design: Design, profile: Any, reference: Any) -> list[Setting]:
    """The two sides of a contrast."""
    sides = (profile, reference)
    if not all(isinstance(side, Mapping) and side for side in sides) or (
        profile.keys() != reference.keys()
    ):
        raise OptionError(
            'Give two exposures that set the same columns, as in ({"trt": 2}, {"trt": 1}).'
        )
    settings = [setting for side in sides for setting in covariate_settings(design, side)]
    if len(settings) != 2:
        raise OptionError("Each exposure takes one value for each column, not a list of them.")
    return settings
