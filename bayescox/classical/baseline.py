"""The baseline hazard of a Cox fit (Breslow 1972), with Efron's correction if the fit has it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.data.design import Design
from bayescox.data.prediction_times import thin_times
from bayescox.display import Block, Printable
from bayescox.errors import OptionError, check_choice

if TYPE_CHECKING:
    from bayescox.classical.cox_fit import CoxFit

_SHOWN_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class BaselineHazard(Printable):
    """A cumulative hazard, and the covariates and offset that it is for.

    `table` has `stratum time cumulative_hazard survival` at each event time. A posterior's is at
    each cut, and adds the hazard's `lower upper`. `covariates` has the value that multiplies each
    coefficient.
    """

    table: pd.DataFrame
    covariates: pd.Series
    offset: float

    def _describe(self) -> tuple[str, Sequence[Block]]:
        facts = {"At": spell_values(self.covariates, self.offset), "Times": f"{len(self.table):,}"}
        rows = thin_times(np.arange(len(self.table)), _SHOWN_ROWS)
        note = "Some rows are shown; .table has all." * (len(self.table) > _SHOWN_ROWS)
        shown = self.table.iloc[rows].reset_index(drop=True)
        return "Baseline cumulative hazard", [facts, shown, note]


def spell_values(covariates: pd.Series, offset: float = 0) -> str:
    values = [f"{name} = {value:.6g}" for name, value in covariates.items()]
    return ", ".join(values + [f"offset = {offset:.6g}"] * (offset != 0)) or "no covariates"


def reference_values(design: Design, at: Any) -> tuple[np.ndarray, float]:
    """The design row and the offset that `"zero"`, `"mean"` or one profile stands for."""
    if not isinstance(at, str):
        profile = design.profiles(at, stratified=False)
        if len(profile.index) != 1:
            raise OptionError(f"at must be one profile, not {len(profile.index):,}.")
        return profile.x[0], float(profile.offset[0])
    check_choice("at", at, ("zero", "mean"))
    if at == "zero":
        return np.zeros(len(design.names)), 0.0
    share = design.weights / design.weights.sum()
    # Nobody is 40% female, so indicators stay at their reference level, as in R.
    indicator = [((column == 0) | (np.abs(column) == 1)).all() for column in design.x.T]
    return np.where(indicator, 0, share @ design.x), float(share @ design.offset)


def out_of_range() -> OptionError:
    """The refusal of a baseline that overflows or vanishes."""
    return OptionError(
        "Those covariate values are so far from the data that the hazard is out of the range "
        'of floating point. Use at="mean", or give a profile.'
    )


def baseline_hazard(fit: "CoxFit", at: Any) -> BaselineHazard:
    """The cumulative hazard of each stratum at the covariates `at`."""
    design, sets = fit.design, fit.risk_data.sets
    x, offset = reference_values(design, at)
    effects = (x - fit.risk_data.centre) * fit.maximum.parameters
    varying = design.encoding.varies.any()
    log_risk = design.encoding.time_functions(sets.time) @ effects if varying else effects.sum()
    log_hazard = np.concatenate([np.log(block.hazard) - block.shift for block in fit.moments()])
    log_hazard += log_risk + offset
    if abs(log_hazard.max()) > 700:
        raise out_of_range()
    cumulative = sets.running(np.exp(log_hazard))
    table = {
        "stratum": pd.Categorical.from_codes(sets.stratum, design.strata),
        "time": sets.time,
        "cumulative_hazard": cumulative,
        "survival": np.exp(-cumulative),
    }
    return BaselineHazard(pd.DataFrame(table), pd.Series(x, design.names, name="value"), offset)
