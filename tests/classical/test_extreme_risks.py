"""Risk sets that lie hundreds apart in log risk, against the same likelihood without the gap."""

import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.classical.interpolated_moments import pays

VETERAN = bc.datasets.load("veteran").assign(start=0.0)
LATE = "Surv(start, time, status) ~ karno + age + trt"


def assert_same_fit(one, other):
    np.testing.assert_allclose(one.summary(), other.summary(), rtol=1e-6)
    assert one.loglik == pytest.approx(other.loglik, abs=1e-8)


@pytest.mark.parametrize("ties", ["efron", "breslow", "exact", "marginal"])
def test_a_covariate_may_have_another_origin_in_each_stratum(ties):
    formula = "Surv(time, status) ~ karno + age + strata(trt)"
    moved = VETERAN.assign(karno=VETERAN["karno"] + 30_000 * VETERAN["trt"])
    one, other = (bc.coxph(formula, data, ties=ties) for data in (moved, VETERAN))
    assert_same_fit(one, other)
    np.testing.assert_allclose(bc.drop_terms(one), bc.drop_terms(other), rtol=1e-6)
    if ties == "efron":
        for ask in (bc.CoxFit.schoenfeld_test, bc.CoxFit.schoenfeld_correlation):
            np.testing.assert_allclose(ask(one), ask(other), rtol=1e-6)
        for kind in ("martingale", "dfbeta", "schoenfeld"):
            np.testing.assert_allclose(one.residuals(kind), other.residuals(kind), atol=1e-7)


@pytest.mark.parametrize("karno", [-1_800, -2_500, -9_999])
def test_a_late_entrant_certain_to_die_first_adds_nothing(karno):
    doomed = VETERAN[:1].assign(start=100.2, time=100.5, karno=karno)
    assert_same_fit(bc.coxph(LATE, pd.concat([VETERAN, doomed])), bc.coxph(LATE, VETERAN))


@pytest.mark.parametrize("drift", [500, 1_100, 3_000])
def test_a_drift_that_everyone_shares_leaves_conditional_survival_alone(drift):
    def predicted(by):
        rows = bc.split_follow_up("Surv(time, status)", VETERAN.drop(columns="start"), 100)
        rows["karno"] -= by * (rows["period"] - 1)
        fit = bc.coxph("Surv(start, stop, event) ~ karno + age", rows)
        return fit.survival({"karno": 60 - by, "age": 60}, 200, given=100)

    np.testing.assert_allclose(predicted(drift), predicted(0), rtol=1e-6)


def test_an_origin_in_each_stratum_leaves_a_continuous_change_of_effect_alone():
    baselines = dict.fromkeys(range(3), bc.datasets.Weibull(1.2, 2))
    rows = bc.simulate(2_000, {"x": 0.5, "z": 0.3}, baseline=baselines, seed=1)
    moved = rows.assign(x=rows["x"] + 5_000 * rows["stratum"].astype(int))
    formula = 'Surv(time, event) ~ x + tv(z, form="log") + strata(stratum)'
    one, other = (bc.coxph(formula, data) for data in (moved, rows))
    assert pays(one.risk_data)
    assert_same_fit(one, other)
    np.testing.assert_allclose(one.residuals("dfbeta"), other.residuals("dfbeta"), atol=1e-7)
