"""Follow-up as each subject lived it, from their own entry rather than from the origin of time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescox.classical.risk_sets import RiskSets
from bayescox.data.design import Design

# Beyond this, one event among the last few at risk would make any outcome common.
_SHARE_REMAINING = 0.05


def entry_times(design: Design) -> np.ndarray:
    """When each row's subject came under observation; the earliest time, if that is unknown."""
    if design.start is None:
        return np.zeros(design.n)
    if design.subject is not None:
        return pd.Series(design.start).groupby(design.subject).transform("min").to_numpy()
    return np.full(design.n, design.start.min()) if design.guess_split() else design.start


def risk_by_end(design: Design) -> float:
    """One less the Nelson-Aalen survival since entry, when a twentieth are still at risk."""
    if design.start is not None:
        entry = entry_times(design)
        design = replace(design, start=design.start - entry, stop=design.stop - entry)
    sets = RiskSets.of(design, np.zeros_like(design.stratum))
    at_risk = sets.at_risk(sets.weights)
    hazards = (sets.weighted_deaths / at_risk)[at_risk >= _SHARE_REMAINING * at_risk.max()]
    return float(-np.expm1(-hazards.sum()))
