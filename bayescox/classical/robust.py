"""When rows are not independent counts, and which of them belong together."""

import numpy as np

from bayescox.classical.sums import sum_by
from bayescox.data.cohort import Cohort
from bayescox.errors import OptionError


def wants_robust(cohort: Cohort, robust: bool | None) -> bool:
    """The user's choice, or else R's rule: clusters, fractional weights or repeated events."""
    if robust is None:
        clustered = cohort.cluster is not None or cohort.has_recurrent_events
        return clustered or cohort.has_fractional_weights
    if robust not in (True, False):
        raise OptionError(f"robust must be True, False or None, not {robust!r}.")
    return bool(robust)


def independent_units(cohort: Cohort) -> np.ndarray:
    """A code for each row: its cluster, or else its subject, or else the row itself."""
    unit = cohort.subject if cohort.cluster is None else cohort.cluster
    return np.arange(cohort.n) if unit is None else unit


def score_variance(cohort: Cohort, shares: np.ndarray, *, copies: bool = False) -> np.ndarray:
    """The empirical variance of a score, from each row's weighted share of it.

    With `copies`, a row of weight 3 is three subjects rather than one.
    """
    if copies:
        shares = (shares.T / np.sqrt(cohort.weights)).T
    if cohort.cluster is not None or cohort.subject is not None:
        unit = independent_units(cohort)
        shares = sum_by(unit, shares, unit.max() + 1)
    return shares.T @ shares
