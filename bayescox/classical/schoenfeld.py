"""Tests of proportional hazards: the score test (Grambsch and Therneau 1994) and an older one."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from bayescox.classical import residuals
from bayescox.classical.inference import chi_square_table, quadratic_form
from bayescox.classical.newton import inverse
from bayescox.classical.risk_sets import RiskSets
from bayescox.classical.sums import weighted_sum
from bayescox.classical.ties import JOINT
from bayescox.data.cohort import Cohort
from bayescox.errors import OptionError, check_choice

if TYPE_CHECKING:
    from bayescox.classical.cox_fit import CoxFit

TRANSFORMS = ("km", "rank", "identity", "log")


def transformed_time(cohort: Cohort, transform: str, times: np.ndarray) -> np.ndarray:
    """Event `times` on the scale that the test looks for a trend in."""
    check_choice("transform", transform, TRANSFORMS)
    if transform == "identity":
        return times
    if transform == "log":
        if (times == 0).any():
            raise OptionError('An event at time 0 has no log. Use transform="km" or "rank".')
        return np.log(times)
    if transform == "rank":
        return _mid_ranks(times, cohort.stop)
    pooled = RiskSets.of(cohort, np.zeros_like(cohort.stratum))
    survival = np.cumprod(1 - pooled.deaths / pooled.at_risk(np.ones(len(pooled.row))))
    return 1 - np.append(1, survival)[np.searchsorted(pooled.time, times)]


def _mid_ranks(times: np.ndarray, among: np.ndarray) -> np.ndarray:
    ordered = np.sort(among)
    return (np.searchsorted(ordered, times) + np.searchsorted(ordered, times, "right") + 1) / 2


def schoenfeld_test(fit: "CoxFit", transform: str) -> pd.DataFrame:
    """Test, for each term and for all, whether adding `x * g(t)` would improve the fit."""
    sets = fit.risk_data.sets
    trend = transformed_time(fit.design, transform, sets.time)
    trend = trend - np.average(trend, weights=sets.deaths)
    p = len(fit.design.names)
    score, cross, added = np.zeros(p), np.zeros((p, p)), np.zeros((p, p))
    for block in fit.moments():
        here, trend = np.split(trend, [len(block.sets.time)])
        events = block.sets.weights * block.sets.event * here[block.sets.last - 1]
        score += weighted_sum(events, block.episodes.x)
        score -= weighted_sum(block.sets.weighted_deaths * here, block.mean)
        cross += block.information(here)
        added += block.information(here**2)
    own = fit.maximum.at.information
    if fit.ties in JOINT:
        own = sum((block.information() for block in fit.moments()), np.zeros((p, p)))
    variance = added - cross @ inverse(own) @ cross

    def test(columns: np.ndarray) -> tuple[float, int]:
        kept = columns[fit.maximum.unbounded[columns] == 0]
        chisq, df = quadratic_form(score[kept], variance[np.ix_(kept, kept)], np.diag(added)[kept])
        return (chisq if df else np.nan), df

    every = np.arange(p)
    tests = {term.term.name: test(every[term.coefficients]) for term in fit.design.encoding.terms}
    return chi_square_table(tests | {"GLOBAL": test(every)}, "term")


def schoenfeld_correlation(fit: "CoxFit") -> pd.DataFrame:
    """Pearson's correlation of each Schoenfeld residual with the rank of its event time."""
    design, sets = fit.design, fit.risk_data.sets
    residuals.check_has_scores(fit, "schoenfeld_correlation()")
    if design.encoding.varies.any() or (design.weights != 1).any():
        raise OptionError(
            "schoenfeld_correlation() takes every event as one equal observation of a constant "
            "effect, so it is not offered with weights or tv() terms. Use schoenfeld_test()."
        )
    ranks = _mid_ranks(sets.time, design.stop[design.event])[sets.event_sets]
    values = np.concatenate([block.schoenfeld_residuals() for block in fit.moments()])
    df = fit.n_events - 2
    ranks -= ranks.mean()
    values -= values.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        r = ranks @ values / np.sqrt(ranks @ ranks * np.einsum("ij,ij->j", values, values))
        r = np.where(fit.maximum.unbounded == 0, np.clip(r, -1, 1), np.nan)
        t = r * np.sqrt(df / (1 - r**2))
    columns = {"r": r, "t": t, "df": df, "p": 2 * special.stdtr(df, -np.abs(t))}
    return pd.DataFrame(columns, design.names)
