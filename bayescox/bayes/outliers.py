"""Rows whose covariates are so extreme that the posterior cannot follow the Cox fit.

The Cox fit reads a row only at event times, and only against others. The posterior counts all of
its time at risk, so a code such as 9999 can leave one unmoved and rule the other.
"""

import numpy as np

from bayescox.bayes.likelihood import Likelihood
from bayescox.classical.cox_fit import CoxFit
from bayescox.data.columns import name_rows
from bayescox.errors import DataError

# In log hazard ratio to the average subject with an event.
_SUSPECT, _OVERFLOWS = 10, 600


def extreme_value(cox: CoxFit, likelihood: Likelihood, limit: float = _SUSPECT) -> str:
    """In words, the rows that the Cox estimate puts beyond `limit`, and why; empty if none are."""
    design, varying = cox.design, likelihood.varying
    beta = np.where(cox.maximum.unbounded == 0, cox.maximum.parameters, 0)
    effects = varying.event_share @ (varying.basis @ beta)
    log_risk = beta @ likelihood.x + likelihood.z @ effects
    # A vanishing hazard does no harm unless the row has the event.
    beyond = np.where(design.event, np.abs(log_risk), log_risk)
    if beyond[worst := beyond.argmax()] <= limit:
        return ""
    parts = beta * likelihood.x[:, worst]
    parts[varying.source] = effects * likelihood.z[worst]
    name = design.names[np.abs(parts).argmax()]
    return f"{name!r} is extreme in {name_rows(design.frame.index, beyond > limit)}"


def check_in_range(cox: CoxFit, likelihood: Likelihood) -> None:
    """Refuse rows whose hazards floating point cannot hold beside the others'."""
    if found := extreme_value(cox, likelihood, _OVERFLOWS):
        raise DataError(
            f"{found}: the hazard ratio to a typical row overflows. If that is a code for a "
            "missing value, make it missing. Otherwise transform the column, or centre it within "
            "strata."
        )
