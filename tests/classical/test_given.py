"""Curves of groups, for those who have survived to a time. R's are from reference/given.R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayescox as bc
from tests.classical.oracle import read_cases

VETERAN = bc.datasets.load("veteran")
BAND = ["survival", "lower", "upper"]


@pytest.mark.parametrize("case", read_cases("given"), ids=str)
def test_against_r(case):
    expected, data = case.expected, case.data()
    times, given = expected["times"], expected["given"]
    table = bc.kaplan_meier(case.formula, data, **case.options).survival(times, given=given)
    assert_allclose(table[["survival", "lower"]].T, [expected["survival"], expected["lower"]])
    hazard = bc.nelson_aalen(case.formula, data, **case.options)
    table = hazard.cumulative_hazard(times, given=given)
    assert_allclose(table["cumulative_hazard"], expected["cumulative_hazard"])
    fit = bc.coxph(f"{case.formula} + karno", data, **case.options)
    table = fit.adjusted_survival(
        "trt", times, given=given, newdata=data if case.name == "entry" else None
    )
    assert_allclose(table["survival"], expected["adjusted"], rtol=1e-6)


@pytest.mark.parametrize("case", read_cases("given"), ids=str)
def test_medians_and_restricted_means_against_r(case):
    expected, curves = case.expected, bc.kaplan_meier(case.formula, case.data(), **case.options)
    given = expected["given"]
    assert_allclose(curves.quantiles(0.5, given=given)["time"], expected["median"])
    table = curves.restricted_mean(expected["times"][1], given=given)
    assert_allclose(table["restricted_mean"], expected["restricted_mean"])
    # R's error of a restricted mean ignores clusters.
    if case.name != "robust":
        assert_allclose(table["se"], expected["restricted_se"])


def test_without_censoring_a_restricted_mean_is_a_mean_of_clustered_times():
    rows = VETERAN.assign(status=1)
    curves = bc.kaplan_meier("Surv(time, status) ~ trt + cluster(age)", rows)
    table = curves.restricted_mean([0.5, 200, 100]).set_index(["group", "time"])
    for (group, horizon), found in table.iterrows():
        own = rows[rows["trt"] == int(group[-1])]
        lived = own["time"].clip(upper=horizon)
        shares = (lived - lived.mean()).groupby(own["age"]).sum() / len(own)
        assert_allclose(found[["restricted_mean", "se"]], [lived.mean(), np.hypot.reduce(shares)])


def test_a_restricted_mean_beyond_follow_up_is_missing_unless_extrapolated():
    curves = bc.kaplan_meier("Surv(t, d) ~ 1", pd.DataFrame({"t": [1, 2], "d": [1, 0]}))
    with pytest.warns(bc.BayesCoxWarning, match="ends before time 4"):
        assert_allclose(curves.restricted_mean([2, 4])["restricted_mean"], [1.5, np.nan])
    assert curves.restricted_mean(4, extrapolate=True)["restricted_mean"].item() == 2.5


def test_an_event_at_the_given_time_is_survived_and_an_early_zero_is_forgotten():
    rows = pd.DataFrame({"a": [0, 1, 1, 1, 1], "b": [1, 2, 3, 4, 5], "d": [1, 1, 1, 0, 0]})
    with pytest.warns(bc.BayesCoxWarning, match="given="):
        curves = bc.kaplan_meier("Surv(a, b, d) ~ 1", rows)
    assert_allclose(curves.survival([1, 2, 3], given=2)["survival"], [1, 1, 2 / 3])
    assert curves.survival(5, given=4)["survival"].item() == 1
    with pytest.warns(bc.BayesCoxWarning, match="ends before time 7"):
        assert np.isnan(curves.survival(7, given=6)["survival"].item())
    with pytest.raises(bc.OptionError, match="one time"):
        curves.survival(3, given=[1, 2])


def test_a_population_of_one_has_that_row_s_conditional_curve():
    fit = bc.coxph("Surv(time, status) ~ tv(karno, breaks=[20, 90]) + strata(trt)", VETERAN)
    row, times = {"karno": 60, "trt": 2}, [200, 10, 30, 80]
    found = fit.adjusted_survival(times=times, given=30, newdata=row)
    assert_allclose(found[BAND], fit.survival(row, times, given=30)[BAND])
    assert_allclose(fit.adjusted_survival(given=30)[["time", *BAND]][:1], [[30, 1, 1, 1]])
