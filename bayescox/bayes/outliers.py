"""Rows whose covariates are so extreme that the posterior cannot follow the Cox fit.

The Cox fit reads a row only at event times, and only against others. The posterior counts all of
its time at risk, so a code such as 9999 can leave one unmoved and rule the other.
"""

import numpy as np

from bayescox.bayes.likelihood import Likelihood
from bayescox.classical.cox_fit import CoxFit
from bayescox.data.columns import name_rows
from bayescox.data.design import Design
from bayescox.errors import DataError

# In log hazard ratio to the average subject with an event.
_SUSPECT, _OVERFLOWS = 10, 600


def check_in_range(cox: CoxFit, likelihood: Likelihood) -> None:
    """Refuse rows whose hazards floating point cannot hold beside the others'."""
    # A vanishing hazard does no harm unless the row has the event.
    floor = np.where(cox.design.event, -_OVERFLOWS, -np.inf)
    if found := _outside(cox.design, likelihood, _finite_part(cox), floor, _OVERFLOWS):
        raise DataError(
            f"{found}: the hazard ratio to a typical row overflows. If that is a code for a "
            "missing value, make it missing. Otherwise transform the column, or centre it within "
            "strata."
        )


def extreme_value(cox: CoxFit, likelihood: Likelihood, posterior_mean: np.ndarray) -> str:
    """In words, the rows that either fit sets far from the rest; empty if there are none."""
    estimates = (_finite_part(cox), posterior_mean)
    found = (_outside(cox.design, likelihood, beta, -_SUSPECT, _SUSPECT) for beta in estimates)
    return next(filter(None, found), "")


def _finite_part(cox: CoxFit) -> np.ndarray:
    return np.where(cox.maximum.unbounded == 0, cox.maximum.parameters, 0)


def _outside(
    design: Design, likelihood: Likelihood, beta: np.ndarray, low: np.ndarray | float, high: float
) -> str:
    varying = likelihood.varying
    effects = varying.event_share @ (varying.basis @ beta)
    log_risk = beta @ likelihood.x + likelihood.z @ effects
    if not (beyond := (log_risk < low) | (log_risk > high)).any():
        return ""
    worst = np.abs(log_risk * beyond).argmax()
    parts = beta * likelihood.x[:, worst]
    parts[varying.source] = effects * likelihood.z[worst]
    name = design.names[np.abs(parts).argmax()]
    return f"{name!r} is extreme in {name_rows(design.frame.index, beyond)}"
